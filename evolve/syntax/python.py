"""Reading Python a definition at a time, so that what an edit left alone is not read again."""

import ast
import re
import warnings
from bisect import bisect_right
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from functools import lru_cache
from operator import attrgetter, itemgetter
from typing import Any

from evolve.syntax.fragments import Fragments, fragments_of

# A search for a newline is far quicker than one for `^`.
_BEFORE_AN_OPENING = re.compile(r"\n(?=@|def |class |async def )")
_DEFINED = re.compile(r"(?:def |class |self\.)(\w+)")
# Blanks out what separates names in code. Splitting at blanks is far quicker than a search.
_BLANKS = bytes(c if c > 127 or f"_{c:c}".isidentifier() else ord(" ") for c in range(256))
_KINDS = [
    kind for kind in vars(ast).values() if isinstance(kind, type) and issubclass(kind, ast.AST)
]
_BARE = {kind: kind.__name__ for kind in _KINDS if not kind._fields} | {type(None): "None"}
# The name of each other kind of node and a getter of its fields, which gives several as a tuple.
_SHAPES = {
    kind: (kind.__name__, attrgetter(*kind._fields), len(kind._fields) > 1)
    for kind in _KINDS
    if kind._fields and kind is not ast.Constant
}
_STATEMENTS = frozenset(ast.stmt.__subclasses__())
_CACHED_CHARACTERS = 20_000
_CACHED_PIECES = 512
# Pieces are parsed this many at a time and then walked, which suits the processor's caches.
_BATCH = 32
# Half-open ranges of line numbers.
Spans = tuple[tuple[int, int], ...]


@dataclass(eq=False, slots=True)
class Piece:
    """Some top-level code, and what reading it gave.

    `fragments` stays None for code nested too deeply to follow.
    """

    text: str
    spans: Spans
    own: Set[str]
    docstrings: bool
    is_read: bool = False
    canonical: str = ""
    fragments: Fragments | None = None


_cached_piece = lru_cache(maxsize=_CACHED_PIECES)(Piece)


def parse_python(text: str) -> ast.Module | None:
    """The syntax tree of a text, or None if it is not Python."""
    with warnings.catch_warnings(action="ignore"):
        return _parse(text)


def _parse(text: str) -> ast.Module | None:
    try:
        return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def canonical(tree: ast.Module, docstrings: bool = False) -> str:
    """Equal for two programs exactly when they differ only in comments, docstrings and layout."""
    parts: list[str] = []
    stack: list[Any] = tree.body[::-1] if docstrings else _undocumented(tree.body)[::-1]
    while stack:
        node = stack.pop()
        kind = type(node)
        if kind is ast.Name:
            parts.append(f"${node.id}")
        elif kind in _SHAPES:
            name, fields, several = _SHAPES[kind]
            parts.append(name)
            stack += fields(node) if several else (fields(node),)
        elif kind in _BARE:
            parts.append(_BARE[kind])
        elif kind is list:
            if node and type(node[0]) in _STATEMENTS and not docstrings:
                node = _undocumented(node)
            parts.append(f"{len(node)}")
            stack += node
        elif kind is ast.Constant:
            # `repr` refuses integers of over 4,300 digits.
            parts.append(hex(node.value) if type(node.value) is int else f"={node.value!r}")
        else:
            parts.append(repr(node))
    parts.append("")
    return "\0".join(parts)


def own_names(text: str) -> set[str]:
    """The functions, classes and attributes that a program is free to rename."""
    return set(_DEFINED.findall(text))


def read(text: str, spans: Spans, own: Set[str], docstrings: bool) -> list[Piece] | None:
    """None if the text is not Python. Only lines within `spans` give features."""
    pieces = [_piece(chunk, within, own, docstrings) for chunk, within in _chunks(text, spans)]
    if _read_all(pieces):
        return pieces
    # A cut inside a string leaves a chunk that does not parse.
    whole = [_piece(text, _within(spans, 0, text.count("\n") + 2), own, docstrings)]
    return whole if _read_all(whole) else None


def _chunks(text: str, spans: Spans) -> Iterator[tuple[str, Spans]]:
    """The text cut before each top-level definition, with the parts of `spans` in each chunk."""
    start = line = 0
    decorated = text.startswith("@")
    for found in _BEFORE_AN_OPENING.finditer(text):
        cut = found.end()
        if not decorated:
            chunk = text[start:cut]
            end = line + chunk.count("\n")
            yield chunk, _within(spans, line, end + 2)
            start, line = cut, end
        decorated = text[cut] == "@"
    yield text[start:], _within(spans, line, line + text.count("\n", start) + 2)


def _within(spans: Spans, line: int, end: int) -> Spans:
    """The parts of `spans` after `line` and before `end`, counted from `line`."""
    if spans and spans[0][0] <= line + 1 and end <= spans[0][1]:
        return ((1, end - line),)
    found = []
    for at in range(bisect_right(spans, line + 1, key=itemgetter(1)), len(spans)):
        start, stop = spans[at]
        if start >= end:
            break
        found.append((max(start - line, 1), min(stop, end) - line))
    return tuple(found)


def _piece(text: str, spans: Spans, own: Set[str], docstrings: bool) -> Piece:
    if len(text) >= _CACHED_CHARACTERS:
        return Piece(text, spans, own, docstrings)
    # Only the names that it mentions, so that renaming elsewhere does not miss the cache.
    return _cached_piece(text, spans, _words(text) & own, docstrings)


@lru_cache(maxsize=_CACHED_PIECES)
def _words(text: str) -> frozenset[str]:
    return frozenset(text.encode("utf-8", "replace").translate(_BLANKS).decode().split())


def _read_all(pieces: Sequence[Piece]) -> bool:
    """Reads those that are new. Returns whether all are Python."""
    new = [piece for piece in pieces if not piece.is_read]
    return all(_read_batch(new[at : at + _BATCH]) for at in range(0, len(new), _BATCH))


def _read_batch(pieces: Sequence[Piece]) -> bool:
    trees = {}
    with warnings.catch_warnings(action="ignore"):
        for piece in pieces:
            if (tree := _parse(piece.text)) is None:
                break
            trees[piece] = tree
    for piece, tree in trees.items():
        piece.fragments = _fragments(piece, tree)
    for piece, tree in trees.items():
        piece.canonical, piece.is_read = canonical(tree, piece.docstrings), True
    return all(piece.is_read for piece in pieces)


def _fragments(piece: Piece, tree: ast.Module) -> Fragments | None:
    lines = {line for span in piece.spans for line in range(*span)}
    try:
        return fragments_of(tree, lines, piece.own)
    except RecursionError:
        return None


def _undocumented(block: list[Any]) -> list[Any]:
    return [
        node for node in block if type(node) is not ast.Expr or type(node.value) is not ast.Constant
    ]
