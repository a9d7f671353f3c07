"""`evolve run` and `evolve resume`."""

import shlex
from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from evolve import config
from evolve.cli import arguments as flags
from evolve.cli.output import Output
from evolve.engine.garbage import IMPORTED_OBJECTS, seldom_collected
from evolve.errors import EvolveError
from pool_store.errors import StoreError

if TYPE_CHECKING:
    from evolve.engine.start import Watch
    from evolve.runs.folder import RunFolder


def add(commands: flags.Commands) -> None:
    """Adds `run` and `resume`."""
    parser = commands.add_parser(
        "run", help="start a search", usage="%(prog)s PROBLEM [EVALUATOR] [settings]"
    )
    flags.add_problem(parser)
    parser.add_argument(
        "--resume", action="store_true", help="continue the run in --out if it is there already"
    )
    flags.add_settings(parser, config.OPTIONS)
    parser.set_defaults(handler=run)

    parser = commands.add_parser(
        "resume",
        help="continue a run",
        usage="%(prog)s DIR [settings]",
        description="Settings keep their stored values unless given. Budgets are totals.",
    )
    parser.add_argument("folder", metavar="DIR", help="the run's folder")
    parser.add_argument("--problem", metavar="PATH", help="where the problem is, if it has moved")
    parser.add_argument(
        "--rescore", action="store_true", help="evaluate stored programs again, as after a change"
    )
    parser.add_argument(
        "--unset",
        action="append",
        default=[],
        metavar="NAME",
        help="return a stored setting, such as max-cost, to its default",
    )
    flags.add_config(parser, foreign=True)
    flags.add_json(parser)
    flags.add_settings(parser, (n for n in config.OPTIONS if n not in config.FIXED_ON_RESUME))
    parser.set_defaults(handler=resume)


@seldom_collected(IMPORTED_OBJECTS)
def run(arguments: Namespace, output: Output) -> int:
    """Starts a search, and returns the exit code."""
    from evolve.engine import start

    given = flags.given_settings(arguments)
    problem = flags.given_problem(arguments)
    if arguments.resume and (folder := start.existing(given)):
        how = start.Resumption(problem)
        return watched(lambda watch: start.resume(folder, given, watch, how), output)
    return watched(lambda watch: start.begin(problem, given, watch), output)


@seldom_collected(IMPORTED_OBJECTS)
def resume(arguments: Namespace, output: Output) -> int:
    """Continues a search, and returns the exit code."""
    from evolve.engine import start
    from evolve.runs.folder import RunFolder

    given = flags.given_settings(arguments)
    folder = RunFolder.existing(arguments.folder, given.get("db"))
    how = start.Resumption(
        arguments.problem, arguments.rescore, arguments.foreign_config, arguments.unset
    )
    return watched(lambda watch: start.resume(folder, given, watch, how), output)


def watched(search: "Callable[[Watch], object]", output: Output) -> int:
    """Runs a search in view, and ends with its result however it stops."""
    from evolve.cli.display import Display

    display = Display(output)
    try:
        with display:
            search(display.watching)
    except (KeyboardInterrupt, EvolveError, StoreError):
        if display.began:
            output.advice = f"Continue with: evolve resume {shlex.quote(str(display.folder.path))}"
            with suppress(EvolveError, StoreError):
                _conclude(display.folder, output)
        raise
    return 0 if _conclude(display.folder, output) else output.fail("no program was valid", 1)


def _conclude(folder: "RunFolder", output: Output) -> bool:
    from evolve.runs.findings import outcome
    from evolve.runs.stored import StoredRun

    stored = StoredRun.at(folder)
    if output.as_json:
        output.document = outcome(stored)
    else:
        from evolve.cli.summary import show_result

        show_result(stored, output)
    return stored.best is not None
