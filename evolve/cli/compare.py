"""`evolve compare`."""

from argparse import Namespace
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evolve import config
from evolve.analysis.compare.arms import NOT_OFFERED, read_arms, read_seeds
from evolve.cli import arguments as flags
from evolve.cli.output import Output
from evolve.errors import UsageError

if TYPE_CHECKING:
    from evolve.analysis.compare.plan import Cell
    from evolve.engine.monitor import Monitor

DEFAULT_SEEDS = "1-5"


def add(commands: flags.Commands) -> None:
    """Adds `compare`."""
    parser = commands.add_parser(
        "compare",
        help="compare settings over seeds, at equal budget",
        usage="%(prog)s PROBLEM... --arm NAME[:KEY=VALUE,...]... --out DIR [settings]",
        description="Settings apply to every arm, and budgets to each run. The same command again "
        "continues the comparison. With --out alone, it prints the table of the finished runs.",
    )
    parser.add_argument("problems", nargs="*", metavar="PROBLEM", help="a path or a built-in name")
    parser.add_argument(
        "--arm",
        action="append",
        metavar="NAME[:KEY=VALUE,...]",
        help="a name and its own settings, as in plain:novelty_weight=0; repeat for each arm",
    )
    parser.add_argument("--seeds", help=f"such as 1,2,3 (default: {DEFAULT_SEEDS})")
    parser.add_argument("--out", metavar="DIR", help="the comparison's folder")
    flags.add_config(parser)
    flags.add_json(parser)
    flags.add_settings(parser, (n for n in config.OPTIONS if n not in ("out", *NOT_OFFERED)))
    parser.set_defaults(handler=compare)


def compare(arguments: Namespace, output: Output) -> None:
    """Runs each arm on each seed, and prints the comparison."""
    given = flags.given_settings(arguments)
    if "out" not in given:
        raise UsageError("name the comparison's folder with --out DIR")
    folder = Path(given.pop("out"))
    if arguments.problems or arguments.arm or arguments.seeds or given:
        _run(arguments, given, folder, output)
    _show(folder, output)


def _run(arguments: Namespace, given: Mapping[str, Any], folder: Path, output: Output) -> None:
    if not (arguments.problems and arguments.arm):
        raise UsageError(
            "a comparison needs a problem and arms, as in: evolve compare bin_packing "
            "--arm default --arm plain:novelty_weight=0 --out DIR"
        )
    arms = read_arms(arguments.arm, given)
    seeds = read_seeds(DEFAULT_SEEDS if arguments.seeds is None else arguments.seeds)

    from evolve.analysis.compare.runner import run_comparison

    run_comparison(folder, arguments.problems, arms, seeds, lambda *run: _watcher(output, *run))


def _watcher(output: Output, cell: "Cell", position: int, total: int) -> "Monitor":
    from evolve.console.progress import outcome_line
    from evolve.engine.monitor import Monitor
    from pool_store.records import Candidate

    class Leaders(Monitor):
        def started(self) -> None:
            output.advice = "The same command continues the comparison."

        def say(self, message: str) -> None:
            # A closed pipe is no reason to stop a paid search.
            with suppress(OSError):
                output.say(message)

        def scored(self, candidate: Candidate, leads: bool) -> None:
            if leads:
                self.say(f"  {outcome_line(candidate, leads)}")

    watcher = Leaders()
    watcher.say(f"Run {position} of {total}: {cell.problem}, {cell.arm}, seed {cell.seed}")
    return watcher


def _show(folder: Path, output: Output) -> None:
    from evolve.analysis.compare import table
    from evolve.analysis.compare.figures import figures, finished_results
    from evolve.analysis.compare.plan import Plan

    problems = [figures(results) for results in finished_results(folder)]
    finished = sum(len(arm.seeds) for problem in problems for arm in problem.arms)
    planned = len(list(Plan.stored(folder).cells(folder)))
    output.document = {
        "out": str(folder),
        "finished": finished,
        "planned": planned,
        "problems": [asdict(problem) for problem in problems],
    }
    for line in table.lines(problems):
        output.line(line)
    output.line(f"{finished} of {planned} runs are finished, in {folder}")
