"""A process that compiles programs, which a fresh one would take twice as long to do.

It runs none of them. A few lines can cost the compiler gigabytes, so it has a limit of its own,
and whatever is unusual is left to the program's process.
"""

import marshal
import os
import re
import resource
import warnings
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from opcode import opmap
from types import CodeType

# An answer must fit in one datagram.
MOST_BYTES = 100_000
_MEMORY_BYTES = 64 << 20
_REMEMBERED = 1024
_DEFINITION = re.compile(r"\n(?:@.*\n)*(?:def|class) ")
_DECLARED_ENCODING = re.compile(r"(?:.*\n)?.*coding[:=]")
# With any of these, one part of a file can change what another means, or its line numbers.
_BINDING_WORDS = ("global", "__future__", "__annotat", "\r")
# Some whole lines, and how many come before them.
Part = tuple[str, int]


class Compiler:
    """What variants of a program share is compiled once."""

    def __init__(self) -> None:
        self._seen: set[int] = set()

    def compile(self, path: str, source: str) -> list[bytes] | None:
        """Marshalled code that, run in this order, does what the file does."""
        if _DECLARED_ENCODING.match(source):
            return None
        parts = self._worth_cutting(source)
        # A cut inside a string leaves a part that does not parse.
        if parts and None not in (codes := [_part(*part, path) for part in parts]):
            return list(filter(None, codes))
        whole = _compiled(source, path)
        return [marshal.dumps(whole)] if whole else None

    def _worth_cutting(self, source: str) -> list[Part]:
        """Parts take longer to compile than the whole, so most of them must have come before."""
        parts = _parts(source)
        familiar = sum(len(part[0]) for part in parts if hash(part) in self._seen)
        if len(self._seen) > _REMEMBERED:
            self._seen.clear()
        self._seen.update(map(hash, parts))
        return parts if 2 * familiar > len(source) else []


def _parts(source: str) -> list[Part]:
    """The source, cut before each top-level definition."""
    if any(word in source for word in _BINDING_WORDS):
        return []
    cuts = [0, *(found.start() + 1 for found in _DEFINITION.finditer(source)), len(source)]
    parts, line = [], 0
    for start, end in pairwise(cuts):
        parts.append((source[start:end], line))
        line += source.count("\n", start, end)
    return parts


@lru_cache(maxsize=_REMEMBERED)
def _part(text: str, line: int, path: str) -> bytes | None:
    """None also if it could notice that equal constants in two parts are not one object."""
    code = _compiled("\n" * line + text, path)
    if code is None or any(map(_tests_identity, _within(code))):
        return None
    return marshal.dumps(code)


def _compiled(text: str, path: str) -> CodeType | None:
    """None also for code with a constant set, whose order `marshal` would change."""
    try:
        code = compile(text, path, "exec")
    except (SyntaxError, ValueError, RecursionError):
        return None
    constants = (constant for each in _within(code) for constant in each.co_consts)
    return None if "{" in text and frozenset in map(type, constants) else code


def _within(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if type(constant) is CodeType:
            yield from _within(constant)


def _tests_identity(code: CodeType) -> bool:
    return opmap["IS_OP"] in code.co_code[::2] or "id" in code.co_names


def main() -> None:
    """Answers each path and source that comes on standard input. A failure ends it."""
    resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_BYTES, _MEMORY_BYTES))
    warnings.simplefilter("error", SyntaxWarning)
    compiler = Compiler()
    while request := os.read(0, MOST_BYTES):
        answer = marshal.dumps(compiler.compile(*marshal.loads(request)))
        os.write(0, answer if len(answer) <= MOST_BYTES else marshal.dumps(None))


if __name__ == "__main__":
    main()
