"""Starting workers and models, for a search or for a single check."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from evaluators.isolation import Isolation
from evaluators.seeds import Files
from evolve.engine.runtime import Runtime
from evolve.errors import UsageError
from evolve.problem.task import Task
from evolve.settings import Settings
from evolve.workers.base import Workers
from evolve.workers.local import LocalWorkers

if TYPE_CHECKING:
    from evolve.models.task_model import TaskModel

Say = Callable[[str], None]


@dataclass(frozen=True)
class Ahead:
    """What a search does while its first sandbox starts: it analyses its `seed`, and `warms_up`."""

    seed: Files
    warms_up: Callable[[], None]


@contextmanager
def workers_for(
    runtime: Runtime,
    task: Task,
    settings: Settings,
    say: Say,
    hidden: Sequence[Path] = (),
    model: "TaskModel | None" = None,
    ahead: Ahead | None = None,
) -> Iterator[tuple[Workers, Isolation]]:
    """Workers that have started, and how well they isolate a candidate."""
    workers = _workers(task, settings, say, hidden, model, ahead.seed if ahead else {})
    try:
        isolation = runtime.run(workers.start(), ahead.warms_up if ahead else None)
        _check_isolation(isolation, settings, say)
        yield workers, isolation
    finally:
        runtime.run(workers.close())


def _workers(
    task: Task,
    settings: Settings,
    say: Say,
    hidden: Sequence[Path],
    model: "TaskModel | None",
    seed: Files,
) -> Workers:
    if settings.ray in (None, "", "off"):
        return LocalWorkers(task, settings, hidden, model.answer if model else None, seed)
    from evolve.workers.cluster.workers import RayWorkers

    return RayWorkers(task, settings, say, hidden)


def _check_isolation(isolation: Isolation, settings: Settings, say: Say) -> None:
    if isolation.unprotected:
        gaps = f"the sandbox is incomplete here. Not protected: {'; '.join(isolation.unprotected)}"
        if settings.require_isolation:
            raise UsageError(f"--require-isolation was given, but {gaps}")
        say(f"Warning: {gaps}.")
