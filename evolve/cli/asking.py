"""`evolve start`, `ask` and `tell`: an agent or a person proposes, with no server and no key."""

import json
import shlex
import sys
from argparse import SUPPRESS, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from evaluators.seeds import Files, decode, folder_files, is_editable, read_folder
from evolve import config
from evolve.cli import arguments as flags
from evolve.cli.output import Output
from evolve.cli.reading import stored_run
from evolve.errors import UsageError

if TYPE_CHECKING:
    from evolve.engine.client import RunClient
    from evolve.engine.start import Watch
    from evolve.runs.stored import StoredRun


def add(commands: flags.Commands) -> None:
    """Adds the three commands."""
    parser = commands.add_parser(
        "start",
        help="create a run for ask and tell",
        usage="%(prog)s PROBLEM [EVALUATOR] --out DIR [settings]",
        description="Scores the seed and exits. On an existing run, it changes the settings.",
    )
    flags.add_problem(parser)
    flags.add_settings(parser, config.OPTIONS)
    parser.set_defaults(handler=start)

    parser = commands.add_parser("ask", help="get the next request: a prompt and its files")
    flags.add_run_folder(parser)
    flags.add_json(parser)
    parser.set_defaults(handler=ask)

    parser = commands.add_parser("tell", help="answer a request, and see how the answer scores")
    flags.add_run_folder(parser)
    parser.add_argument("id", metavar="ID", help="the request's id")
    parser.add_argument(
        "reply", metavar="FILE", help="a reply, - for standard input, or a folder of changed files"
    )
    # For the MCP server: standard input holds the changed files as JSON, and none is left out.
    parser.add_argument("--files-as-json", action="store_true", help=SUPPRESS)
    flags.add_json(parser)
    parser.set_defaults(handler=tell)


def start(arguments: Namespace, output: Output) -> None:
    """Creates the run, or opens it with new settings."""
    from evolve.engine.client import RunClient
    from evolve.engine.plugins import Plugins
    from evolve.runs.findings import outcome, score_text
    from evolve.runs.stored import StoredRun

    problem, given = flags.given_problem(arguments), flags.given_settings(arguments)
    client = RunClient.started(problem, given, _warnings(output), Plugins())
    client.close(finish=False)
    run = StoredRun.at(client.folder)
    output.document = outcome(run)
    if run.best:
        output.line(f"Best so far: {score_text(run.best.score, run.best.samples)}")
    output.line(f"Get a request with: evolve ask {shlex.quote(str(run.folder.path))}")


def ask(arguments: Namespace, output: Output) -> None:
    """Prints a new request."""
    run = stored_run(arguments)
    with _client(run, output, scoring=False) as client:
        output.document = request = client.ask()
    for message in request["messages"]:
        output.line(f"{message['content']}\n")
    folder = shlex.quote(str(run.folder.path))
    output.line(f"Request {request['id']}. Answer with: evolve tell {folder} {request['id']} FILE")


def tell(arguments: Namespace, output: Output) -> None:
    """Prints the candidate. One that fails is still an answer, so the exit code is 0."""
    from evolve.console.progress import outcome_line
    from evolve.runs.exported import brief_row

    run = stored_run(arguments)
    reply = (
        json.load(sys.stdin) if arguments.files_as_json else _reply(arguments.reply, run, output)
    )
    with _client(run, output, scoring=True) as client:
        candidate = client.tell(arguments.id, reply)
    now = stored_run(arguments)
    output.document = brief_row(now, candidate)
    output.line(outcome_line(candidate, bool(now.best and now.best.id == candidate.id)))
    for said in filter(None, (candidate.error, candidate.feedback)):
        output.line(said)


@contextmanager
def _client(run: "StoredRun", output: Output, scoring: bool) -> Iterator["RunClient"]:
    from evolve.engine.client import RunClient
    from evolve.engine.start import Resumption

    client = RunClient(run.folder, {}, _warnings(output), Resumption(check_seed=scoring))
    try:
        yield client
    finally:
        client.close(finish=False)


def _warnings(output: Output) -> "Watch":
    from evolve.engine.monitor import Monitor

    class Warnings(Monitor):
        def say(self, message: str) -> None:
            output.say(message)

    return lambda *_: Warnings()


def _reply(name: str, run: "StoredRun", output: Output) -> str | Files:
    from evolve.engine.client import MAX_REPLY_BYTES, check_size

    path = Path(name)
    if name != "-" and path.is_dir():
        editable = run.problem["editable"] or [run.problem["filename"]]
        if lost := ", ".join(_lost_changes(path, editable, run.problem["seed_folder"])):
            output.say(f"Warning: these are not editable, so their changes are ignored: {lost}")
        return read_folder(path, editable)
    try:
        with sys.stdin.buffer if name == "-" else path.open("rb") as file:
            raw = file.read(MAX_REPLY_BYTES + 1)
    except OSError as error:
        raise UsageError(f"cannot read {name}: {error.strerror}") from error
    check_size(len(raw))
    return decode(raw)


def _lost_changes(folder: Path, editable: list[str], seed: str | None) -> Iterator[str]:
    """The source files that may not change, yet are new or unlike the seed's."""
    from evolve.speedup.repository import SOURCES

    kinds = {*SOURCES, *(Path(glob).suffix for glob in editable)} - {""}
    for name in folder_files(folder):
        ignored = Path(name).suffix in kinds and not is_editable(name, editable)
        if ignored and not (seed and _same(folder / name, Path(seed, name))):
            yield name


def _same(first: Path, second: Path) -> bool:
    try:
        return first.read_bytes().splitlines() == second.read_bytes().splitlines()
    except OSError:
        return False
