"""Beginning and resuming a run, as the command line and Python both do."""

import pickle
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evaluators.formats.source import TaskFiles
from evaluators.recipe import Recipe
from evolve import config
from evolve.compat.defaults import defaults
from evolve.compat.endpoint import literal_key
from evolve.engine.garbage import seldom_collected
from evolve.engine.launch import uses_ray
from evolve.engine.monitor import Monitor
from evolve.engine.plugins import Plugins
from evolve.engine.runtime import Runtime
from evolve.engine.setup import Resumed, Setup
from evolve.errors import UsageError
from evolve.problem.identity import data_parts
from evolve.problem.task import Task, TaskSource, load_task
from evolve.runs.folder import PICKLE, RunFolder
from evolve.runs.stored import StoredRun
from evolve.settings import NO_MODEL, Settings
from pool_store.records import Header

if TYPE_CHECKING:
    from evolve.engine.search import OpenSearch

# Makes the monitor, once it is known what there is to watch.
Watch = Callable[[Task, Settings, RunFolder], Monitor]


@dataclass(frozen=True)
class Resumption:
    """How a stored run goes on. `source` is where the problem is now, if not where it was.

    A `new_config` replaces that of another tool's task, and its settings the stored ones. The
    settings in `unset` return to their defaults.
    """

    source: TaskSource | None = None
    rescore: bool = False
    new_config: str | None = None
    unset: Sequence[str] = ()
    plugins: Plugins = field(default_factory=Plugins)
    check_seed: bool = True


def begin(
    source: TaskSource, given: Mapping[str, Any], watch: Watch, plugins: Plugins | None = None
) -> RunFolder:
    """Searches in a new run."""
    with new_run(source, given, watch, plugins or Plugins()) as setup:
        run_search(setup)
    return setup.folder


def resume(
    folder: RunFolder, given: Mapping[str, Any], watch: Watch, how: Resumption | None = None
) -> None:
    """Goes on searching in a stored run."""
    with stored_run(folder, given, watch, how or Resumption()) as setup:
        run_search(setup)


@seldom_collected()
def run_search(setup: Setup) -> None:
    """Searches until a budget is spent."""
    with open_search(setup) as search:
        search.run()


@contextmanager
def open_search(setup: Setup, serve: bool = False) -> Iterator["OpenSearch"]:
    """A search that will only `serve` ask and tell has no proposers, and so opens no model."""
    # A cluster is not started before the checks, and an evaluator's model must be open first.
    at_once = not (uses_ray(setup.settings) or setup.task.problem.model_calls)
    with ExitStack() as stack:
        runtime = stack.enter_context(Runtime())
        ready = stack.enter_context(setup.launch(runtime)) if at_once else None
        # These bring most of the engine and its libraries, while the first sandbox starts.
        with setup.task.off_the_path():
            from evolve.engine.opening import open_resources
            from evolve.engine.wiring import Wiring

        search = Wiring(setup, open_resources(setup, serve, stack, runtime, ready), serve).search()
        setup.monitor.started()
        yield search


def existing(given: Mapping[str, Any]) -> RunFolder | None:
    """The run in the folder that `out` names, if there is one yet."""
    if "out" not in given:
        raise UsageError("name the run's folder with --out")
    return RunFolder.found(given["out"], given.get("db"))


@contextmanager
def new_run(
    source: TaskSource,
    given: Mapping[str, Any],
    watch: Watch,
    plugins: Plugins,
    outside: bool = False,
) -> Iterator[Setup]:
    """A run that someone `outside`, an agent or a plug-in proposes for has no default model."""
    task = load_task(source, given.get("set", {}))
    if outside or plugins.proposers or given.get("agent"):
        given = {"model": (NO_MODEL,), **given}
    adopted, notices = _adopted(task, given)
    settings = config.layered(adopted, given)
    with task.off_the_path():
        folder = RunFolder.new(settings.out, settings.db, task.name)
        monitor = watch(task, settings, folder)
    with _introduced(task, notices, settings, monitor):
        yield Setup(task, settings, folder, monitor, plugins)


@contextmanager
def stored_run(
    folder: RunFolder, given: Mapping[str, Any], watch: Watch, how: Resumption
) -> Iterator[Setup]:
    """Holds the run's lock."""
    from evolve.engine.consistency import check_fingerprint

    given = {name: value for name, value in given.items() if name != "out"}
    with closing(folder.writer()) as writer, closing(folder.reader()) as reader:
        run = StoredRun(folder, reader)
        kept = config.without(run.header.settings, how.unset)
        settings = config.resumed(kept, given)
        task = task_of(run.header, folder, settings, _foreign(run.header, how) or how.source)
        notices: tuple[str, ...] = ()
        if how.new_config:
            adopted, notices = _adopted(task, given)
            if "model" in adopted:
                kept = {name: kept[name] for name in kept.keys() - config.ENDPOINT}
            settings = config.resumed(kept, config.merged(adopted, given))
        if not how.rescore:
            check_fingerprint(run, task)
        with task.off_the_path():
            monitor = watch(task, settings, folder)
        resumed = Resumed(run, writer, how.rescore, how.check_seed)
        with _introduced(task, notices, settings, monitor):
            yield Setup(task, settings, folder, monitor, how.plugins, resumed)


def _adopted(task: Task, given: Mapping[str, Any]) -> tuple[Mapping[str, Any], tuple[str, ...]]:
    """The settings in another tool's config, and what to say about them."""
    if task.foreign is None:
        return {}, ()
    found = defaults(task.foreign.reading, given)
    if found.objection:
        raise UsageError(found.objection)
    return found.settings, found.notices


def _introduced(
    task: Task, notices: tuple[str, ...], settings: Settings, monitor: Monitor
) -> AbstractContextManager[None]:
    if task.foreign is None:
        return nullcontext()
    for notice in (*task.foreign.notices, *notices):
        monitor.say(notice)
    return literal_key(task.foreign.reading.models, settings)


def _foreign(header: Header, how: Resumption) -> TaskFiles | None:
    """The files that the run began with, wherever their folder is now."""
    names = header.problem.get("foreign_files")
    if not names or not isinstance(how.source, str | Path | None):
        if how.new_config:
            raise UsageError("a YAML config is for another tool's task; this run's is TOML")
        return None
    if how.new_config:
        names = {**names, "config": str(Path(how.new_config).expanduser().absolute())}
    place = Path(how.source or header.problem["source"]).expanduser()
    return TaskFiles.named(place.parent if place.is_file() else place, names)


def task_of(
    header: Header, folder: RunFolder, settings: Settings, source: TaskSource | None
) -> Task:
    """The stored run's problem, loaded again."""
    if source := source or header.problem["source"]:
        return replace(load_task(source, settings.set), name=header.problem["name"])
    try:
        recipe = Recipe(pickled=(folder.path / PICKLE).read_bytes())
        problem = recipe.load()
    except (OSError, pickle.UnpicklingError, ImportError, AttributeError, TypeError) as error:
        raise UsageError(
            f"this run's problem was defined in Python and cannot be loaded again ({error}). "
            "Continue it with evolve.search(problem, out=..., resume=True)."
        ) from error
    # The code is as it was stored, but its data lies outside the run.
    fingerprint = {**header.problem["fingerprint"], **data_parts(problem)}
    return Task(header.problem["name"], None, recipe, problem, fingerprint)
