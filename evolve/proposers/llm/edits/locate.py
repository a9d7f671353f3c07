"""Finding the one place in a file that an edit is for."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from evolve.proposers.llm.edits.changes import Edit, Hunk, LineEdit, Substitution
from evolve.proposers.llm.edits.definitions import in_prose
from evolve.proposers.llm.edits.indentation import margin, margins, moved, tab_width, uses_tabs
from evolve.proposers.llm.edits.numbering import unnumbered
from evolve.syntax.regions import EditError, lines_of
from evolve.syntax.tokens import is_code

MAX_DIVIDERS = 50
_DIVIDER = re.compile(r"\s*={5,9}\s*$")
_EXACT_DIVIDER = "======="
_UNCLEAR = "a line of = signs could be the divider or the program's own text; use EDIT here"
# Anywhere but inside a name or a number.
_EDGE = r"(?!(?<=\w)\w|(?<=\d)\.\d|(?<=\d\.)\d)"

# The end of a statement's line. Elsewhere than after punctuation, `//` may be a division.
_LINE_END = r"(?=\s*$|\s+#|(?<=[;,{}])\s*/[/*])"


class Splice(NamedTuple):
    """Lines `start` up to `stop`, counted from 0, and the text that takes their place."""

    start: int
    stop: int
    text: str


def span_of(edit: Edit, lines: list[str], path: str) -> Splice:
    """Where an edit goes in the lines of the file at `path`."""
    if isinstance(edit, Substitution):
        return _substituted(edit, lines, path)
    if isinstance(edit, Hunk):
        return _patched(edit, lines)
    return _numbered(edit, lines, is_code(path))


def _numbered(edit: LineEdit, lines: list[str], code: bool) -> Splice:
    if not 1 <= edit.first <= edit.last <= len(lines):
        raise EditError(
            f"EDIT {edit.first} {edit.last} is out of range: the lines are 1 to {len(lines)}, "
            "and the first number may not exceed the second"
        )
    return Splice(edit.first - 1, edit.last, unnumbered(edit.text, lines, code, edit.first))


def _patched(hunk: Hunk, lines: list[str]) -> Splice:
    if not hunk.old:
        start = hunk.start if lines else 0
        if start is None or start > len(lines) or (lines and not start):
            raise EditError("a hunk that only adds lines needs the lines around them")
        return Splice(start, start, hunk.text)
    spans = _line_matches(lines, hunk.old, hunk.text)
    # A line number is believed only where the text bears it out.
    return _only([span for span in spans if span.start == hunk.start] or spans, hunk.old, "diff's")


def _substituted(edit: Substitution, lines: list[str], path: str) -> Splice:
    block, code = list(edit.lines), is_code(path)
    dividers = _dividers(block)
    readings = {at: _matches(block[:at], block[at + 1 :], lines, code) for at in dividers}
    viable = [at for at in dividers if readings[at]] or dividers[:1]
    at = viable[-1]
    if len(viable) > 1 and not "".join(block[viable[-2] + 1 : at]).strip():
        raise EditError(_UNCLEAR)
    start, stop, text = _only(readings[at], "".join(block[:at]), "SEARCH")
    head, tail = "".join(lines[:start]), "".join(lines[stop:])
    # If the file goes on with this very line, what follows it was probably miscopied.
    if (at != dividers[-1] and tail.startswith(block[at])) or head.endswith("< SEARCH\n"):
        raise EditError(_UNCLEAR)
    # Models often close the replacement with a second divider, which is never code.
    if at < dividers[-1] == len(block) - 1:
        ((_, _, text),) = _matches(block[:at], block[at + 1 : -1], lines, code)
        if in_prose(path, head + text, tail):
            raise EditError(_UNCLEAR)
    return Splice(start, stop, text)


def _dividers(block: list[str]) -> list[int]:
    dividers = [at for at, line in enumerate(block) if _DIVIDER.match(line)]
    dividers = [at for at in dividers if block[at].rstrip() == _EXACT_DIVIDER] or dividers
    if not dividers:
        raise EditError("a SEARCH block lacks its ======= line")
    if len(dividers) > MAX_DIVIDERS:
        raise EditError(_UNCLEAR)
    return dividers


def _matches(old: list[str], new: list[str], lines: list[str], code: bool) -> list[Splice]:
    search = unnumbered("".join(old), lines, code, 0)
    if not search.strip():
        return [] if lines else [Splice(0, 0, "".join(new))]
    first = re.match(r"\s*(\d{1,9})", "".join(old)) if search != "".join(old) else None
    text = unnumbered("".join(new), lines, code, int(first[1]) if first else 0)
    return _line_matches(lines, search, text) or _inline_matches(lines, search, text, code)


def _only(spans: list[Splice], search: str, kind: str) -> Splice:
    first = search.strip().partition("\n")[0].strip()[:80]
    if len(spans) == 1:
        return spans[0]
    if not first:
        raise EditError(f"the {kind} text is empty; quote the lines to replace")
    if not spans:
        raise EditError(
            f"the {kind} text starting {first!r} is not in the program; copy it exactly"
        )
    raise EditError(
        f"the {kind} text starting {first!r} matches {len(spans)} places; "
        "add neighbouring lines so that it matches one"
    )


def _line_matches(lines: list[str], search: str, text: str) -> list[Splice]:
    """Exact matches if there are any, else those that differ in indentation or blank edges."""
    have = list(map(str.rstrip, lines))
    old, new = [line.rstrip() for line in lines_of(search)], lines_of(text)
    spans = list(_windows(have, old, text))
    if spans or not any(old):
        return spans
    for edge in (0, -1):
        while not old[edge]:
            del old[edge]
            if new and not new[edge].strip():
                del new[edge]
    text = "".join(new)
    return list(_windows(have, old, text)) or list(_shifted(have, old, text))


def _windows(have: list[str], old: list[str], text: str) -> Iterator[Splice]:
    start = -1
    for _ in range(have.count(old[0])):
        start = have.index(old[0], start + 1)
        if have[start : start + len(old)] == old:
            yield Splice(start, start + len(old), text)


def _shifted(have: list[str], old: list[str], text: str) -> Iterator[Splice]:
    tabs = uses_tabs(have)
    usual = tab_width(old + lines_of(text) if tabs else have)
    bare = [line.lstrip() for line in have]
    for start, stop, _ in _windows(bare, [line.lstrip() for line in old], text):
        pairs = list(zip(margins(old), margins(have[start:stop]), strict=True))
        for width in (usual, 4, 2, 8, 3):
            if len({len(a.expandtabs(width)) - len(b.expandtabs(width)) for a, b in pairs}) == 1:
                yield Splice(start, stop, moved(text, *pairs[0], tabs, width))
                break


def _inline_matches(lines: list[str], search: str, text: str, code: bool) -> list[Splice]:
    """Part of one line, but never part of a name or a number."""
    if "\n" in search.strip():
        return []
    (indent,), quoted = margins(lines_of(search)), re.escape(search.strip())
    whole = re.compile(rf"^[ \t]*({quoted}){_LINE_END}")
    # Indented text quotes a whole line, of which only a closing comment may be left out.
    part = whole if indent not in ("", " ") else re.compile(f"{_EDGE}({quoted}){_EDGE}", re.ASCII)
    places = [(at, found) for at, line in enumerate(lines) for found in part.finditer(line)]
    if len(places) != 1:
        return [Splice(at, at + 1, text) for at, _ in places]
    at, found = places[0]
    before, after = lines[at][: found.start(1)], lines[at][found.end(1) :]
    if whole.match(lines[at]) and margin(lines[at]) == indent:
        return [Splice(at, at + 1, text.rstrip() + after)]
    if code and sum(not _DIVIDER.match(line) for line in lines_of(text.strip())) > 1:
        raise EditError(
            f"the SEARCH text {search.strip()[:80]!r} is part of a line, which several lines "
            "cannot replace; copy the whole line with its indentation"
        )
    return [Splice(at, at + 1, before + text.strip() + after)]
