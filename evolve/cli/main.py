"""The entry point: parses arguments, runs one command, and turns failures into exit codes."""

import atexit
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version

from evaluators.problem import ProblemError
from evolve.cli.arguments import Parser
from evolve.cli.output import Output
from evolve.engine.garbage import seldom_collected
from evolve.engine.interrupts import Interrupt
from evolve.errors import EvolveError
from pool_store.errors import Refused, StoreError

INTERRUPTED = 130
# Each has `add(commands)`, and imports what is heavy only when its command runs.
COMMANDS = (
    "evolve.cli.searching",
    "evolve.cli.asking",
    "evolve.cli.speedup",
    "evolve.cli.agents",
    "evolve.cli.check",
    "evolve.cli.starters",
    "evolve.cli.reading",
    "evolve.cli.steer",
    "evolve.cli.creativity",
    "evolve.cli.report",
    "evolve.cli.compare",
    "evolve.cli.study",
)


def build_parser() -> Parser:
    """The parser of every command."""
    parser = Parser(
        prog="evolve",
        description="Evolve programs with a language model. Start with: evolve run bin_packing",
    )
    parser.add_argument("--version", action="version", version=version("evolve-search"))
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in COMMANDS:
        import_module(module).add(commands)
    return parser


@seldom_collected()
def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command, and returns its exit code."""
    arguments = build_parser().parse_args(argv)
    # Whatever is committed survives even this.
    interrupt = Interrupt(insist=lambda: os._exit(INTERRUPTED))
    # A search started in the background of a script inherits SIGINT ignored.
    for name in (signal.SIGINT, signal.SIGTERM):
        signal.signal(name, interrupt)
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:
        signal.signal(signal.SIGHUP, interrupt)
    with Output(getattr(arguments, "json", False)) as output:
        try:
            code: int = arguments.handler(arguments, output) or 0
            sys.stdout.flush()
            return code
        except KeyboardInterrupt:
            # As Python exits it restores the default handler, and a further signal would kill.
            atexit.register(signal.signal, signal.SIGINT, signal.SIG_IGN)
            return output.fail("interrupted", INTERRUPTED)
        except (ProblemError, Refused) as error:
            return output.fail(str(error), 2)
        except (EvolveError, StoreError) as error:
            return output.fail(str(error), getattr(error, "exit_code", 1))
        except BrokenPipeError:
            # The reader has what it wanted, as with `| head`.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 0
