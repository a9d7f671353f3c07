"""Compiling a program before its process starts, since a fresh process takes twice as long.

Nothing here runs it. Whatever is unusual is left to the program's own process to report.
"""

import marshal
import re
import warnings
from contextlib import suppress
from functools import lru_cache
from itertools import pairwise

# This bounds the time, memory and stack that a program can cost the evaluator's process.
MOST_CHARACTERS = 20_000
_REMEMBERED = 1024
_DEFINITION = re.compile(r"\n(?:@.*\n)*(?:def|class) ")
_DECLARED_ENCODING = re.compile(r"(?:.*\n)?.*coding[:=]")
# With any of these, one part of a file can change what another means, or its line numbers.
_BINDING_WORDS = ("global", "__future__", "__annotat", "\r")
# Some whole lines, and how many come before them.
Part = tuple[str, int]


class Compiler:
    """Compiles the files of one working folder. What variants share is compiled once."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._seen: set[int] = set()
        warnings.filterwarnings("error", category=SyntaxWarning, module=re.escape(folder))

    def compile(self, name: str, source: str) -> list[bytes] | None:
        """Marshalled code that, run in this order, does what the file does."""
        if len(source) > MOST_CHARACTERS or _DECLARED_ENCODING.match(source):
            return None
        path = f"{self._folder}/{name}"
        # A cut inside a string leaves a part that does not parse.
        for parts in (self._worth_cutting(source), [(source, 0)]):
            with suppress(SyntaxError, Warning, ValueError, RecursionError, MemoryError):
                return [_compiled(text, line, path) for text, line in parts]
        return None

    def _worth_cutting(self, source: str) -> list[Part]:
        """Parts take longer to compile than the whole, so most of them must have come before."""
        parts = _parts(source)
        familiar = sum(len(part[0]) for part in parts if hash(part) in self._seen)
        if len(self._seen) > _REMEMBERED:
            self._seen.clear()
        self._seen.update(map(hash, parts))
        return parts if 2 * familiar > len(source) else [(source, 0)]


def _parts(source: str) -> list[Part]:
    """The source, cut before each top-level definition."""
    if any(word in source for word in _BINDING_WORDS):
        return [(source, 0)]
    cuts = [0, *(found.start() + 1 for found in _DEFINITION.finditer(source)), len(source)]
    parts, line = [], 0
    for start, end in pairwise(cuts):
        parts.append((source[start:end], line))
        line += source.count("\n", start, end)
    return parts


@lru_cache(maxsize=_REMEMBERED)
def _compiled(text: str, line: int, path: str) -> bytes:
    return marshal.dumps(compile("\n" * line + text, path, "exec", dont_inherit=True, optimize=0))
