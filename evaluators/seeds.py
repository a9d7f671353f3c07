"""Reading the programs that a search starts from."""

import codecs
import json
import os
import re
from collections.abc import Collection, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from evaluators.problem import Problem, ProblemError

MAX_PROGRAM_BYTES = 1_000_000
MAX_FOLDER_FILES = 5_000
Files = dict[str, str]


def clean(text: str) -> str:
    """Text as any editor may have saved it, with no BOM, plain newlines and a final one."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    return text if not text or text.endswith("\n") else text + "\n"


def decode(raw: bytes) -> str:
    """The text of a user's prose, in which a wrong guess at the encoding does little harm."""
    from bs4 import UnicodeDammit

    # The library looks for a byte order mark only where some text follows it.
    if raw in (b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        return ""
    return UnicodeDammit(raw, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def read_text(path: Path) -> str:
    """A program, template or settings file as clean text, exactly as it was written."""
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_PROGRAM_BYTES + 1)
    except OSError as error:
        raise ProblemError(f"cannot read {path}: {error.strerror}") from error
    if len(raw) > MAX_PROGRAM_BYTES:
        raise ProblemError(f"{path} is larger than the limit of {MAX_PROGRAM_BYTES:,} bytes")
    # Only a byte order mark counts: a wrong guess would change a program's strings unnoticed.
    encoding = json.detect_encoding(raw)
    text = raw.decode(encoding, "replace")
    if "\0" in text or encoding.endswith(("-le", "-be")):
        raise ProblemError(f"{path} is a binary file, not text")
    if text != raw.decode(encoding, "ignore"):
        line = text.partition("\ufffd")[0].count("\n") + 1
        raise ProblemError(f"{path}, line {line}: this is not UTF-8; save it as UTF-8")
    return clean(text)


def seed_folder(problem: Problem) -> Path | None:
    """The folder that a program of several files starts from, if the seed is one."""
    if isinstance(problem.seed, str | os.PathLike) and problem.path(problem.seed).is_dir():
        return problem.path(problem.seed)
    return None


def main_name(problem: Problem) -> str:
    """What the file of a one-file program is called."""
    paths = _paths(problem)
    return paths[0].name if paths else problem.filename


def read_seeds(problem: Problem) -> list[Files]:
    """The files of each seed; none when the search starts from the description alone."""
    if folder := seed_folder(problem):
        return [read_folder(folder, problem.editable, problem.exclude)]
    if problem.editable:
        raise ProblemError("editable names files in a seed folder, but the seed is not a folder")
    code = [problem.seed_code] if isinstance(problem.seed_code, str) else problem.seed_code or []
    if not all(isinstance(text, str) for text in code):
        raise ProblemError("seed_code must be text, or a list of texts")
    if any(len(text) > MAX_PROGRAM_BYTES for text in code):
        raise ProblemError(f"seed_code is larger than the limit of {MAX_PROGRAM_BYTES:,} bytes")
    texts = [*map(clean, code), *map(read_text, _paths(problem))]
    return [{main_name(problem): text} for text in texts]


def _paths(problem: Problem) -> list[Path]:
    seeds = [problem.seed] if isinstance(problem.seed, str | os.PathLike) else problem.seed or []
    if any("\n" in str(seed) for seed in seeds):
        raise ProblemError("seed is a file's path; pass the code itself as seed_code")
    return [problem.path(seed) for seed in seeds]


def read_folder(folder: Path, editable: Sequence[str], exclude: Collection[str] = ()) -> Files:
    """The files of a folder that may change."""
    if not editable:
        raise ProblemError('a seed folder needs editable=[...], such as ["src/*.py"]')
    names = [name for name in folder_files(folder, exclude) if is_editable(name, editable)]
    if not names:
        raise ProblemError(f"no file in {folder} matches {', '.join(editable)}")
    if sum((folder / name).stat().st_size for name in names) > MAX_PROGRAM_BYTES:
        raise ProblemError(
            f"the editable files in {folder} exceed the limit of {MAX_PROGRAM_BYTES:,} bytes"
        )
    return {name: read_text(folder / name) for name in names}


def folder_files(folder: Path, exclude: Collection[str] = ()) -> Iterator[str]:
    """Relative paths in order, without hidden files, caches and links."""
    count = 0
    for root, folders, names in os.walk(folder):
        folders[:], names = (included(each, root, folder, exclude) for each in (folders, names))
        folders[:] = sorted(name for name in folders if _is_source(name))
        for path in (Path(root, name) for name in sorted(names) if _is_source(name)):
            count += 1
            if count > MAX_FOLDER_FILES:
                raise ProblemError(f"{folder} holds more than {MAX_FOLDER_FILES:,} files")
            if path.is_file() and not path.is_symlink():
                yield path.relative_to(folder).as_posix()


def included(names: list[str], parent: str, seed: Path, exclude: Collection[str]) -> list[str]:
    """Those of the names in a seed's subfolder that `Problem.exclude` does not list."""
    within = Path(parent).relative_to(seed)
    return [name for name in names if (within / name).as_posix() not in exclude]


def _is_source(name: str) -> bool:
    return not name.startswith(".") and name not in ("__pycache__", "node_modules")


def is_editable(path: str, globs: Sequence[str]) -> bool:
    """Whether a glob matches: `*` stays within one folder and `**` crosses any number."""
    parts = path.split("/")
    patterns = (re.sub(r"^\./", "", glob).split("/") for glob in globs)
    return all(map(_is_source, parts)) and any(_matches(parts, glob) for glob in patterns)


def _matches(parts: list[str], pattern: list[str]) -> bool:
    if not parts or not pattern:
        return not parts and not pattern
    if pattern[0] == "**":
        rest = pattern[1:] or ["*"]
        return any(_matches(parts[skip:], rest) for skip in range(len(parts)))
    return fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])
