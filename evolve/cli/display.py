"""A running search on the terminal: a live view, or plain lines where there is no terminal."""

from collections import deque
from contextlib import suppress
from typing import TYPE_CHECKING, Self

from evolve.cli.output import Output
from evolve.console.copilot import Copilot
from evolve.console.progress import RECENT_OUTCOMES, Trail, outcome_line
from evolve.engine.garbage import keep_imports
from evolve.engine.monitor import Monitor, Snapshot
from evolve.problem.task import Task
from evolve.runs.folder import RunFolder
from evolve.settings import Settings
from evolve.text import printable
from pool_store.records import Candidate

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.live import Live


class Display(Monitor):
    """The monitor of a search that was started from the command line."""

    folder: RunFolder

    def __init__(self, output: Output) -> None:
        self.began = False
        self._output = output
        self._on_terminal = not output.as_json and output.console.is_interactive
        self._live: Live | None = None
        self._snapshot: Snapshot | None = None
        self._recent: deque[Candidate] = deque(maxlen=RECENT_OUTCOMES)
        self._trail = Trail()
        self._copilot = Copilot()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._hide()

    def watching(self, task: Task, settings: Settings, folder: RunFolder) -> Self:
        self._task, self._settings, self.folder = task, settings, folder
        return self

    def started(self) -> None:
        self.began = True
        keep_imports()
        models = ", ".join(self._settings.proposers) or "no model"
        self._line(f"Searching {self._task.name} with {models}; saving to {self.folder.path}")

    def say(self, message: str) -> None:
        if self._live:
            self._output.line(message, "yellow")
        else:
            with suppress(OSError):
                self._output.say(message)

    def scored(self, candidate: Candidate, leads: bool) -> None:
        self._recent.append(candidate)
        if not self._on_terminal:
            self._line(outcome_line(candidate, leads))

    def show(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._trail.note(snapshot)
        if self._on_terminal and self._live is None:
            from rich.live import Live

            self._live = Live(
                console=self._output.console,
                get_renderable=self._render,
                refresh_per_second=2,
                transient=True,
            )
            self._live.start()

    def consult(self, snapshot: Snapshot) -> str | None:
        self._hide()
        return self._copilot.consult(snapshot)

    def _render(self) -> "RenderableType":
        from evolve.console.live import render

        assert self._snapshot
        recent, height = list(self._recent), self._output.console.height
        return render(self._task, self._settings, self._snapshot, self._trail, recent, height)

    def _line(self, text: str) -> None:
        # A closed pipe is no reason to stop a paid search.
        if not self._output.as_json:
            with suppress(OSError):
                print(printable(text), flush=True)

    def _hide(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None
