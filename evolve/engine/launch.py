"""Starting workers, for a search or for a single check."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from evaluators.isolation import Isolation
from evolve.engine.runtime import Runtime
from evolve.errors import UsageError
from evolve.problem.task import Task
from evolve.settings import Settings
from evolve.workers.base import Workers
from evolve.workers.local import LocalWorkers

if TYPE_CHECKING:
    from evolve.models.task_model import TaskModel

Say = Callable[[str], None]
# Waits for workers to have started, and gives them with how well they isolate a candidate.
Ready = Callable[[], tuple[Workers, Isolation]]


@contextmanager
def workers_for(
    runtime: Runtime,
    task: Task,
    settings: Settings,
    say: Say,
    hidden: Sequence[Path] = (),
    model: "TaskModel | None" = None,
) -> Iterator[tuple[Workers, Isolation]]:
    """Workers that have started, and how well they isolate a candidate."""
    with launched(runtime, task, settings, say, hidden, model) as ready:
        yield ready()


@contextmanager
def launched(
    runtime: Runtime,
    task: Task,
    settings: Settings,
    say: Say,
    hidden: Sequence[Path],
    model: "TaskModel | None",
) -> Iterator[Ready]:
    """Workers that start in the background."""
    workers = _workers(task, settings, say, hidden, model)

    def ready() -> tuple[Workers, Isolation]:
        isolation = runtime.wait(starting)
        _check_isolation(isolation, settings, say)
        return workers, isolation

    with ExitStack() as stack:
        stack.callback(lambda: runtime.run(workers.close()))
        starting = runtime.start(workers.start())
        stack.callback(runtime.abandon, starting)
        yield ready


def uses_ray(settings: Settings) -> bool:
    """Whether programs are evaluated on a Ray cluster."""
    return settings.ray not in (None, "", "off")


def _workers(
    task: Task, settings: Settings, say: Say, hidden: Sequence[Path], model: "TaskModel | None"
) -> Workers:
    if not uses_ray(settings):
        return LocalWorkers(task, settings, hidden, model.answer if model else None)
    from evolve.workers.cluster.workers import RayWorkers

    return RayWorkers(task, settings, say, hidden)


def _check_isolation(isolation: Isolation, settings: Settings, say: Say) -> None:
    if isolation.unprotected:
        gaps = f"the sandbox is incomplete here. Not protected: {'; '.join(isolation.unprotected)}"
        if settings.require_isolation:
            raise UsageError(f"--require-isolation was given, but {gaps}")
        say(f"Warning: {gaps}.")
