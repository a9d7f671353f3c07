"""The entry point: parses arguments, runs one command, and turns failures into exit codes."""

import atexit
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from evaluators.problem import ProblemError
from evolve.cli.arguments import Parser, Version
from evolve.cli.output import Output
from evolve.engine.garbage import seldom_collected
from evolve.engine.interrupts import Interrupt
from evolve.errors import EvolveError
from pool_store.errors import Refused, StoreError

INTERRUPTED = 130
# Each module has `add(commands)`, and imports what is heavy only when one of its commands runs.
COMMANDS = {
    "evolve.cli.searching": ("run", "resume"),
    "evolve.cli.asking": ("start", "ask", "tell"),
    "evolve.cli.speedup": ("speedup",),
    "evolve.cli.agents": ("mcp", "skill"),
    "evolve.cli.check": ("check",),
    "evolve.cli.starters": ("new", "problems"),
    "evolve.cli.reading": ("show", "export"),
    "evolve.cli.steer": ("steer",),
    "evolve.cli.creativity": ("creativity",),
    "evolve.cli.report": ("report",),
    "evolve.cli.compare": ("compare",),
    "evolve.cli.study": ("study", "write-up"),
}


def build_parser(command: str | None = None) -> Parser:
    """The parser of every command, or a quicker one that is sure to know only `command`."""
    parser = Parser(
        prog="evolve",
        description="Evolve programs with a language model. Start with: evolve run bin_packing",
    )
    parser.add_argument("--version", action=Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    needed = [module for module, names in COMMANDS.items() if command in names]
    for module in needed or COMMANDS:
        import_module(module).add(commands)
    return parser


@seldom_collected()
def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command, and returns its exit code."""
    # As numpy loads, each thread of its OpenBLAS would spin for 2**28 cycles, waiting for work.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    words = sys.argv[1:] if argv is None else argv
    arguments = build_parser(words[0] if words else None).parse_args(words)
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
