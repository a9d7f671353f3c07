"""A problem that has been found, loaded and checked."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evaluators.formats.source import NamedFiles, TaskFiles, find
from evaluators.jobs import Limits
from evaluators.problem import Problem, StrPath
from evaluators.recipe import Recipe
from evaluators.seeds import Files, main_name, read_folder, read_seeds, read_text, seed_folder
from evolve.errors import UsageError
from evolve.problem import catalog, identity
from evolve.problem.data import FolderWatch, folder_parts
from evolve.settings import Settings
from evolve.syntax.regions import EditError, Layout
from evolve.syntax.structure import entry_points

if TYPE_CHECKING:
    from evolve.compat.foreign import Foreign

TaskSource = Problem | StrPath | NamedFiles | TaskFiles
_PATH_BEFORE_LOADING = tuple(sys.path)


@dataclass(frozen=True)
class Task:
    """`source` finds the problem again; it is None for one that was passed as an object.

    `foreign` is set for a task in another tool's format.
    """

    name: str
    source: str | None
    recipe: Recipe
    problem: Problem
    fingerprint: Mapping[str, str]
    foreign: "Foreign | None" = None

    @cached_property
    def seeds(self) -> list[Files]:
        seeds = read_seeds(self.problem)
        for files in seeds:
            check_markers(files)
        return seeds

    @cached_property
    def entries(self) -> set[str]:
        return entry_points(self.seeds)

    @property
    def built_in(self) -> bool:
        """Whether the problem is one of ours, named rather than found by path."""
        return self.source in catalog.built_in()

    @property
    def watched(self) -> list[Path]:
        """The fingerprinted files that an evaluator may read again while the run goes on."""
        folder = self.foreign.source.folder if self.foreign else Path(self.problem.folder)
        kept = self.recipe.path if self.recipe.text is not None else None
        paths = (Path(os.path.normpath(folder.absolute() / part)) for part in self.fingerprint)
        return [path for path in paths if path != kept and path.is_file()]

    def watch(self) -> identity.FileWatch:
        """A watch on the evaluator's files and data from now on."""
        return identity.FileWatch(self.watched, FolderWatch(self.problem, self.fingerprint))

    @contextmanager
    def off_the_path(self) -> Iterator[None]:
        """For our own late imports, since a `csv.py` beside the problem would pass for Python's."""
        folder = str(self.recipe.path.parent) if self.recipe.path else None
        if folder is None or folder in _PATH_BEFORE_LOADING:
            yield
            return
        # The problem's file may have added its folder again.
        found = [pair for pair in enumerate(sys.path) if os.path.abspath(pair[1]) == folder]
        for place, _ in reversed(found):
            del sys.path[place]
        try:
            yield
        finally:
            for place, entry in found:
                sys.path.insert(place, entry)

    @property
    def blank(self) -> Files:
        return {main_name(self.problem): ""}

    @property
    def sign(self) -> int:
        return 1 if self.problem.direction == "maximize" else -1

    def limits(self, settings: Settings) -> Limits:
        return Limits(
            timeout=settings.timeout or self.problem.timeout or Limits.timeout,
            memory_mb=settings.memory_mb or self.problem.memory_mb or Limits.memory_mb,
            processes=settings.processes,
            scratch_mb=settings.scratch_mb,
            output_kb=settings.output_kb,
            result_mb=settings.result_mb,
        )

    def polish(self, settings: Settings) -> int:
        """The free evaluations that each reply earns."""
        if settings.polish is not None:
            return settings.polish
        # A rating has to be paid for, and the control stands for the model alone.
        return 0 if self.problem.plan or settings.strategy == "best-of-n" else self.problem.polish

    def summary(self) -> dict[str, Any]:
        """What a run stores, so that it can be read without the problem's code."""
        problem, folder = self.problem, seed_folder(self.problem)
        humans = problem.human_solutions
        return {
            "name": self.name,
            "source": self.source,
            "description": problem.description,
            "direction": problem.direction,
            "target": None if problem.target is None else float(problem.target),
            "objectives": dict(problem.objectives),
            "noisy": problem.noisy,
            "model_judged": problem.plan is not None,
            "plan": problem.plan,
            "plan_weight": float(problem.plan_weight),
            "drafted": bool(problem.drafted),
            "criteria": list(problem.criteria),
            "human_solutions": humans and str(problem.path(humans)),
            "filename": main_name(problem),
            "editable": list(problem.editable),
            "exclude": list(problem.exclude),
            "seed_folder": folder and str(folder),
            "fingerprint": dict(self.fingerprint),
            "foreign_files": self.foreign and self.foreign.source.names(),
        }


def load_task(source: TaskSource, parameters: Mapping[str, Any]) -> Task:
    """The task for a Problem, a path, a built-in name or another tool's files."""
    if isinstance(source, Problem):
        if parameters:
            raise UsageError("set passes parameters to a problem's file, not to a Problem object")
        plan = {"the plan": f"{source.plan_weight:g} {source.plan or ''}"}
        name = folder.name if (folder := seed_folder(source)) else "search"
        return Task(name, None, Recipe.of(source), source, identity.fingerprint(source, []) | plan)
    if isinstance(source, str | os.PathLike) and catalog.is_foreign(os.fspath(source)):
        source = NamedFiles(os.fspath(source))
    if isinstance(source, NamedFiles | TaskFiles):
        return _foreign_task(find(source) if isinstance(source, NamedFiles) else source, parameters)
    if not isinstance(source, str | os.PathLike):
        raise UsageError(f"a problem is a Problem, a path or a built-in name, not {source!r}")
    path = catalog.locate(os.fspath(source))
    recipe = Recipe.pinned(path, parameters)
    with identity.files_read(path.parent) as read:
        problem = recipe.load()
    name = path.parent.name if path.name == "problem.py" else path.stem
    # A built-in problem is stored by name, which outlives a new installation.
    where = name if catalog.built_in().get(name) == path else str(path)
    return Task(name, where, recipe, problem, identity.fingerprint(problem, {path, *read}))


def _foreign_task(source: TaskFiles, parameters: Mapping[str, Any]) -> Task:
    from evolve.compat.foreign import load_foreign

    foreign = load_foreign(source, parameters)
    recipe, folder = Recipe(source.evaluator, plan=foreign.reading.plan), source.folder
    problem = recipe.load()
    fingerprint = {**foreign.fingerprint, **folder_parts(problem)}
    return Task(source.root.name, str(folder), recipe, problem, fingerprint, foreign)


def read_program(task: Task, path: Path) -> Files:
    """A program of this problem, from its file or folder."""
    if not task.problem.editable:
        return {main_name(task.problem): read_text(path)}
    if not path.is_dir():
        raise UsageError(f"this problem's program is a folder, and {path} is not one")
    return read_folder(path, task.problem.editable)


def check_markers(files: Files) -> None:
    """Refuses a program whose EVOLVE-BLOCK markers do not pair up."""
    for path, text in files.items():
        try:
            Layout.of(text)
        except EditError as error:
            raise UsageError(f"{path}, {error}") from error
