"""What a search is made from."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from evolve.engine.launch import Ready, launched
from evolve.engine.monitor import Monitor
from evolve.engine.plugins import Plugins
from evolve.engine.runtime import Runtime
from evolve.problem.task import Task
from evolve.runs.folder import RunFolder
from evolve.runs.stored import StoredRun
from evolve.settings import Settings
from pool_store.records import Record

if TYPE_CHECKING:
    from evolve.models.task_model import TaskModel
    from pool_store.writer import Writer


@dataclass(frozen=True)
class Resumed:
    """A stored run whose lock is held. `check_seed` is off only where nothing will be scored."""

    run: StoredRun
    writer: "Writer"
    rescore: bool = False
    check_seed: bool = True


@dataclass(frozen=True)
class Setup:
    """A search that is yet to be opened. A new run inherits the `earlier` calls and events."""

    task: Task
    settings: Settings
    folder: RunFolder
    monitor: Monitor
    plugins: Plugins = field(default_factory=Plugins)
    resumed: Resumed | None = None
    earlier: Sequence[Record] = ()

    def launch(
        self, runtime: Runtime, model: "TaskModel | None" = None
    ) -> AbstractContextManager[Ready]:
        """Starts its workers."""
        hidden = [self.folder.path]
        return launched(runtime, self.task, self.settings, self.monitor.say, hidden, model)
