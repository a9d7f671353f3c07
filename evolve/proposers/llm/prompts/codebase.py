"""Choosing which files of a program a prompt shows, and where."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePosixPath
from random import Random

from evolve.problem.task import Task
from evolve.proposers.base import Request
from evolve.proposers.llm.prompts import readonly
from evolve.proposers.llm.prompts.mentions import Places, described_in, imported_by, paths_in
from evolve.proposers.llm.prompts.views import FileView, new_lines

# In characters, as all room is here. Less of a file than this is of no use.
LEAST_PART = 1500
# For files that nothing names, once a profile has said where to look.
SPARE_BESIDE_PROFILE = 24_000
OUTLINE_ROOM = 12_000


@dataclass(frozen=True)
class Listing:
    """The files of one prompt. The `stable` ones are as in the seed, and in most other prompts."""

    stable: Sequence[FileView] = ()
    varying: Sequence[FileView] = ()
    outlined: Sequence[FileView] = ()
    outline: str = ""
    # What the model asked to read and cannot.
    missing: Sequence[str] = ()


class Codebase:
    """A problem's files. `spare` is the most room that those which nothing names may take."""

    def __init__(self, task: Task, spare: int) -> None:
        self._task = task
        self._spare = spare
        self._pinned = readonly.pinned_files(task)
        self._seed = task.seeds[0] if task.seeds else task.blank

    def listing(self, request: Request, room: int, random: Callable[[], Random]) -> Listing:
        """What matters most to the request, in about `room` characters."""
        files = {**self._readable, **request.files}
        views = {path: FileView(path, text, path in request.files) for path, text in files.items()}
        if not self._task.problem.editable:
            pinned = [view for view in views.values() if not view.editable]
            return Listing(pinned, [views[path] for path in request.files])
        profile = paths_in(request.baseline.feedback, files) if request.baseline else {}
        usual, changed = [*self._pinned, *self._described, *profile], self._changed(request)
        named = _joined(self._named(request, files, changed), profile)
        if named.keys().isdisjoint(request.files):
            named[random().choice(sorted(request.files))] = []
        spare = min(self._spare, room * 3 // 5, SPARE_BESIDE_PROFILE if profile else room)
        usual += (filler := self._filler(usual, spare, profiled=bool(profile)))
        outline_room = min(room // 6, OUTLINE_ROOM)
        shown = _fitted(views, named, filler, room - outline_room)
        stable = {p for p in usual if p in shown and not shown[p].part and p not in changed}
        # Whatever else this request shows, the outline stays the same, so that it too is cached.
        rest = [view for path, view in views.items() if path not in stable and path not in changed]
        return Listing(
            sorted((shown[path] for path in stable), key=lambda view: (view.editable, view.path)),
            [replace(v, changed=p in changed) for p, v in sorted(shown.items()) if p not in stable],
            [views[path] for path in sorted(request.files) if path not in shown],
            _outline(sorted(rest, key=lambda view: (not view.editable, view.path)), outline_room),
            [name for name in request.wanted if not paths_in(name, files)],
        )

    def _changed(self, request: Request) -> Places:
        seed = request.baseline.files if request.baseline else self._seed
        return {
            path: [at + 1 for at in new_lines(text, seed.get(path, ""))]
            for path, text in request.files.items()
            if text != seed.get(path)
        }

    def _named(self, request: Request, files: Mapping[str, str], changed: Places) -> Places:
        """The files that this request needs, the most needed first. An error ends at its cause."""
        error = (request.failed and request.failed.error) or ""
        return _joined(
            paths_in("\n".join([*request.wanted, *reversed(error.split("\n"))]), files),
            {path: [] for path in [*self._pinned, *self._described] if path in files},
            paths_in(request.parent.feedback if request.parent else "", files),
            changed,
        )

    @cached_property
    def _readable(self) -> Mapping[str, str]:
        found = readonly.source_files(self._task) | self._pinned
        return {path: text for path, text in found.items() if path not in self._seed}

    @cached_property
    def _described(self) -> list[str]:
        description = self._task.problem.description
        found = [*described_in(description, self._seed), *paths_in(description, self._readable)]
        return list(dict.fromkeys(found))

    @cached_property
    def _imports(self) -> Mapping[str, set[str]]:
        return {path: imported_by(text) for path, text in {**self._readable, **self._seed}.items()}

    def _filler(self, named: Iterable[str], room: int, profiled: bool) -> list[str]:
        """The named files' helpers, the rest of the program and some tests, while there is room.

        Beside a profile, only what the named files import and the tests that import them.
        """
        files, named = {**self._readable, **self._seed}, set(named)
        centre = (named & self._seed.keys()) or self._seed.keys()
        rest = sorted(files.keys() - named, key=lambda path: (len(files[path]), path))
        tests = [path for path in rest if path not in self._seed and _is_test(path)]
        stems = set(map(_stem, centre))
        related = [path for path in tests if stems & self._imports[path]]
        tests = _within(related if profiled else [*related, *tests], files, room // 8)
        others = [] if profiled else [path for path in rest if path in self._seed]

        def helpers(users: Iterable[str]) -> list[str]:
            used = set().union(*(self._imports[path] for path in users))
            return [path for path in rest if _stem(path) in used]

        return _within([*helpers(centre), *others, *helpers(others), *tests], files, room)


def _stem(path: str) -> str:
    return PurePosixPath(path).stem


def _is_test(path: str) -> bool:
    return bool(re.search(r"(^|[/_.])(tests?|spec)[/_.]", path))


def _within(paths: Iterable[str], files: Mapping[str, str], room: int) -> list[str]:
    kept = []
    for path in dict.fromkeys(paths):
        if (size := FileView(path, files[path]).size) <= room:
            kept.append(path)
            room -= size
    return kept


def _joined(*groups: Places) -> Places:
    lines: Places = {}
    for group in groups:
        for path, more in group.items():
            lines.setdefault(path, []).extend(more)
    return lines


def _fitted(
    views: Mapping[str, FileView], named: Places, filler: list[str], room: int
) -> dict[str, FileView]:
    """A named file that is too long is shown in part. One editable file is always shown."""
    shown: dict[str, FileView] = {}
    for path in dict.fromkeys([*named, *filter(views.__contains__, filler)]):
        view = views[path]
        needed = view.editable and not any(each.editable for each in shown.values())
        if view.size > room:
            if path not in named or (room < 2 * LEAST_PART and not needed):
                continue
            view = view.around(named[path], max(room * 2 // 3, LEAST_PART))
        shown[path] = view
        room -= view.size
    return shown


def _outline(views: Sequence[FileView], room: int) -> str:
    """A line for each file. Where room is short the read-only ones lose their names first."""
    lines = [view.heading for view in views]
    room -= sum(map(len, lines))
    for at, view in enumerate(views):
        if not _is_test(view.path) and 0 < len(view.outline) <= room:
            lines[at] += f": {view.outline}"
            room -= len(view.outline)
    while room < 0 and lines:
        room += len(lines.pop())
    more = [f"and {len(views) - len(lines)} more"] * (len(lines) < len(views))
    return "\n".join([*lines, *more])
