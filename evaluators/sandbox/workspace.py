"""A candidate's working folder, written from outside through a descriptor.

The candidate may have planted links in it, so no path here is ever followed through one.
"""

import contextlib
import os
import stat
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from evaluators.problem import Problem, ProblemError
from evaluators.sandbox.protocol import MB, TEMPORARY, WORK
from evaluators.sandbox.scratch import FOLDER
from evaluators.sandbox.snapshot import SavedFile, Snapshot
from evaluators.seeds import included, seed_folder

MAX_FOLDER_MB = 256
_SKIPPED = {".git", ".hg", ".svn", "__pycache__", ".tox", ".hypothesis", ".ipynb_checkpoints"}
# The year 2000. With one time in every evaluation, a restored build is still up to date.
_READ_ONLY_TIME_NS = 946_684_800 * 10**9


@dataclass(frozen=True)
class Template:
    """What every evaluation starts with. `files` is None unless the seed is a folder."""

    files: Mapping[str, tuple[bytes, int]] | None
    links: Mapping[str, str]

    @classmethod
    def of(
        cls, problem: Problem, secrets: Sequence[Path], packages: Sequence[Path] = ()
    ) -> "Template":
        """`packages` are linked into the working folder, where Python finds them."""
        folder = seed_folder(problem)
        files = copied_files(folder.resolve(), secrets, set(problem.exclude)) if folder else None
        links = {f"{WORK}/{package.name}": str(package) for package in packages}
        return cls(files, links | dict(_links(problem)))

    @property
    def size(self) -> int:
        """About the room that the files take."""
        return sum(len(content) + 8192 for content, _ in (self.files or {}).values())


def _links(problem: Problem) -> Iterator[tuple[str, str]]:
    for name in problem.data:
        if not Path(name).expanduser().is_absolute():
            path = problem.path(name)
            place = os.path.normpath(os.path.join(WORK, name))
            if place == WORK:
                yield from ((f"{WORK}/{item.name}", str(item)) for item in path.iterdir())
            elif place != "." and not place.startswith("../") and place != "..":
                yield place, str(path)


def copied_files(
    root: Path, secrets: Sequence[Path], exclude: set[str]
) -> dict[str, tuple[bytes, int]]:
    """The content and mode of each file of a seed folder that a candidate's copy holds."""
    hidden = [secret.resolve() for secret in secrets]
    hidden = [secret for secret in hidden if not root.is_relative_to(secret)]
    files = {}
    room = MAX_FOLDER_MB * MB
    for folder, folders, names in os.walk(root):
        folders[:], names = (included(each, folder, root, exclude) for each in (folders, names))
        folders[:] = [name for name in folders if not _is_clutter(Path(folder, name))]
        for path in (Path(folder, name) for name in names):
            real = Path(os.path.realpath(path))
            parts = real.relative_to(root).parts if real.is_relative_to(root) else None
            if parts is None or not real.is_file() or any(map(_is_private, parts)):
                continue
            if any(map(real.is_relative_to, hidden)):
                continue
            status = real.stat()
            if (room := room - status.st_size) < 0:
                raise ProblemError(
                    f"the seed folder {root} holds more than {MAX_FOLDER_MB} MB; "
                    "move large files out and declare them as `data`"
                )
            mode = 0o755 if status.st_mode & stat.S_IXUSR else 0o644
            files[path.relative_to(root).as_posix()] = (real.read_bytes(), mode)
    return files


def _is_private(name: str) -> bool:
    return name in _SKIPPED or name == ".env" or name.startswith(".env.")


def _is_clutter(folder: Path) -> bool:
    cache = folder.name.startswith(".") and folder.name.endswith("_cache")
    marks = ("pyvenv.cfg", "CACHEDIR.TAG")
    return cache or _is_private(folder.name) or any((folder / mark).exists() for mark in marks)


def inside(name: str) -> str:
    """A name's place in the scratch folder. Raises ValueError if it leaves the working folder."""
    parts = [part for part in name.split("/") if part not in ("", ".")]
    if name.startswith("/") or ".." in parts or not parts or "\0" in name:
        raise ValueError(f"{name!r} is not a relative path inside the working folder")
    return "/".join([WORK, *parts])


class Workspace:
    """The files of one evaluation: the editable `files`, or what `saved` holds in their place."""

    def __init__(
        self,
        scratch: int,
        template: Template,
        files: Mapping[str, str],
        saved: Snapshot | None = None,
    ) -> None:
        self._scratch = scratch
        self._originals: dict[str, tuple[bytes, int, int] | None] = {}
        given = {inside(name): text for name, text in files.items()}
        seeded = {inside(name): file for name, file in (template.files or {}).items()}
        for folder in (WORK, TEMPORARY):
            os.mkdir(folder, dir_fd=scratch)
        for place, text in given.items() if saved is None else ():
            mode = seeded[place][1] if place in seeded else 0o644
            self._create(place, text.encode(errors="replace"), mode)
        # Only the evaluator can put a read-only file's name in a snapshot, to make it writable.
        for place in seeded.keys() - given.keys() - set(map(inside, saved or ())):
            content, mode = seeded[place]
            status = self._create(place, content, mode & 0o555, _READ_ONLY_TIME_NS)
            self._originals[place] = (content, status.st_ino, status.st_ctime_ns)
        for name, file in sorted((saved or {}).items()):
            self._put_back(inside(name), file)
        for place, target in sorted(template.links.items()):
            # The name may be taken by the seed, or lie within data that is linked already.
            taken = contextlib.suppress(FileExistsError, NotADirectoryError)
            with taken, _Parent(self._scratch, place) as (parent, name):
                os.symlink(target, name, dir_fd=parent)

    @property
    def read_only(self) -> list[str]:
        """The seed folder's files that the program may not change."""
        return [place.removeprefix(f"{WORK}/") for place in self._originals]

    def write(self, name: str, content: bytes) -> None:
        """Put a file in the working folder, in the place of any other."""
        place = inside(name)
        if place in self._originals:
            raise ValueError(f"{name!r} is a read-only file of the seed folder")
        with (
            _Parent(self._scratch, place) as (parent, leaf),
            contextlib.suppress(FileNotFoundError),
        ):
            os.unlink(leaf, dir_fd=parent)
        self._create(place, content, 0o644)

    def altered(self) -> str | None:
        """A read-only file that has been changed or swapped, even if it was then put back."""
        for place, original in self._originals.items():
            if self._inspect(place) != original:
                return place.removeprefix(f"{WORK}/")
        return None

    def _inspect(self, place: str) -> tuple[bytes, int, int] | None:
        with contextlib.suppress(OSError), _Parent(self._scratch, place) as (parent, name):
            flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
            descriptor = os.open(name, flags, dir_fd=parent)
            try:
                status = os.fstat(descriptor)
                return os.read(descriptor, status.st_size), status.st_ino, status.st_ctime_ns
            finally:
                os.close(descriptor)
        return None

    def _put_back(self, place: str, file: SavedFile) -> None:
        if stat.S_ISREG(file.mode):
            self._create(place, file.content, file.mode & 0o777, file.mtime_ns)
            return
        with _Parent(self._scratch, place) as (parent, name), contextlib.suppress(FileExistsError):
            if stat.S_ISLNK(file.mode):
                os.symlink(file.content, name, dir_fd=parent)
            else:
                os.mkdir(name, dir_fd=parent)

    def _create(self, place: str, content: bytes, mode: int, mtime_ns: int = 0) -> os.stat_result:
        with _Parent(self._scratch, place) as (parent, name):
            descriptor = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode, dir_fd=parent)
        try:
            unwritten = memoryview(content)
            while unwritten:
                unwritten = unwritten[os.write(descriptor, unwritten) :]
            if mtime_ns:
                os.utime(descriptor, ns=(mtime_ns, mtime_ns))
            return os.fstat(descriptor)
        finally:
            os.close(descriptor)


class _Parent:
    """Opens the folder that holds a place, making what is missing and following no link."""

    def __init__(self, scratch: int, place: str) -> None:
        *folders, self._name = place.split("/")
        self._folder = os.dup(scratch)
        for folder in folders:
            outer = self._folder
            try:
                self._folder = _opened(folder, outer)
            finally:
                os.close(outer)

    def __enter__(self) -> tuple[int, str]:
        return self._folder, self._name

    def __exit__(self, *exception: object) -> None:
        os.close(self._folder)


def _opened(folder: str, parent: int) -> int:
    try:
        return os.open(folder, FOLDER, dir_fd=parent)
    except FileNotFoundError:
        os.mkdir(folder, dir_fd=parent)
        return os.open(folder, FOLDER, dir_fd=parent)
