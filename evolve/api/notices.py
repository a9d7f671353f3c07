"""What a search tells someone who started it from Python, in a script or a notebook."""

import re
import sys
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from evolve import config
from evolve.console.copilot import Copilot
from evolve.console.progress import RECENT_OUTCOMES, Trail
from evolve.engine.monitor import Monitor, Snapshot
from evolve.errors import EvolveError
from evolve.problem.task import Task
from evolve.runs.folder import RunFolder, plain_errors
from evolve.settings import Settings
from evolve.text import cause, number, printable
from pool_store.records import Candidate

REFRESH_SECONDS = 0.5
NOTEBOOK_LINES = 25
_FLAG = re.compile(r"(?<![\w-])--([a-z][a-z-]*[a-z])(?![\w-])")
_PHRASES = {
    "pass --rescore": "pass rescore=True",
    "use --rescore": "use rescore=True",
    "with evolve resume,": "with resume=True,",
    "--price 3,15": "price=(3, 15)",
}


def in_python(message: str) -> str:
    """A message with the names of arguments in place of flags."""
    for phrase, ours in _PHRASES.items():
        message = message.replace(phrase, ours)

    def argument(flag: re.Match[str]) -> str:
        name = flag[1].replace("-", "_")
        return name if name in (*config.OPTIONS, "unset", "divergent", "equivalence") else flag[0]

    return _FLAG.sub(argument, message)


@contextmanager
def python_errors() -> Iterator[None]:
    """Every failure leaves as an EvolveError that names arguments."""
    try:
        with plain_errors():
            yield
    except EvolveError as error:
        error.args = (in_python(str(error)),)
        raise


class Silence(Monitor):
    """Says nothing, but still asks the co-pilot's questions."""

    def __init__(self) -> None:
        self._copilot = Copilot()

    def consult(self, snapshot: Snapshot) -> str | None:
        return self._copilot.consult(snapshot)


class Notices(Silence):
    """Warnings, failures and each new best, on standard error."""

    def say(self, message: str) -> None:
        self._print(in_python(message))

    def scored(self, candidate: Candidate, leads: bool) -> None:
        if leads:
            self._print(f"best so far: {number(candidate.score)} (candidate {candidate.id})")
        elif candidate.status not in ("ok", "duplicate"):
            why = in_python(cause(candidate.error))
            self._print(f"candidate {candidate.id} failed ({candidate.status}): {why}")

    def _print(self, text: str) -> None:
        print(f"evolve: {printable(text)}", file=sys.stderr, flush=True)


class NotebookView(Notices):
    """The terminal's live view as one output of a notebook's cell, redrawn in place."""

    def __init__(self, task: Task, settings: Settings) -> None:
        from IPython.display import display

        super().__init__()
        self._task, self._settings = task, settings
        self._handle: Any = display({"text/plain": "Starting…"}, raw=True, display_id=True)
        self._recent: deque[Candidate] = deque(maxlen=RECENT_OUTCOMES)
        self._trail = Trail()
        self._drawn = (0.0, -1)

    def scored(self, candidate: Candidate, leads: bool) -> None:
        self._recent.append(candidate)

    def show(self, snapshot: Snapshot) -> None:
        from evolve.console.live import render

        self._trail.note(snapshot)
        when, finished = self._drawn
        if snapshot.finished != finished or time.monotonic() - when >= REFRESH_SECONDS:
            self._drawn = time.monotonic(), snapshot.finished
            view = self._task, self._settings, snapshot, self._trail, list(self._recent)
            self._handle.update(render(*view, NOTEBOOK_LINES))


def monitor_for(quiet: bool, task: Task, settings: Settings, folder: RunFolder) -> Monitor:
    """The monitor that suits where Python is running."""
    if quiet:
        return Silence()
    from rich.console import Console

    return NotebookView(task, settings) if Console().is_jupyter else Notices()
