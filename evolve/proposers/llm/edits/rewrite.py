"""Putting a rewrite into a file, whether it gives the region or the whole file."""

import ast
import re
from collections.abc import Set
from itertools import filterfalse

from evolve.proposers.llm.edits.definitions import definitions, missing
from evolve.proposers.llm.edits.discarded import IMPORT, completed
from evolve.proposers.llm.edits.indentation import indent_of, moved, tab_width, uses_tabs
from evolve.proposers.llm.edits.placeholders import check_unabridged
from evolve.syntax.python import canonical, parse_python
from evolve.syntax.regions import EditError, Layout, lines_of, marker_in
from evolve.syntax.tokens import is_code

_CONSTANT = re.compile(r"^(\w+)(?:: [^=\n]+)? ?=(?!=)|^#define (\w+)", re.MULTILINE)


def rewritten(layout: Layout, text: str, path: str) -> str:
    """The file after a rewrite, which never changes the frozen text."""
    lines = lines_of(text)
    unmarked = list(filterfalse(marker_in, lines))
    if not any(line.strip() for line in unmarked):
        raise EditError("the code fence is empty")
    if not layout.marked:
        regions: tuple[str, ...] = ("".join(unmarked),)
    elif len(lines) - len(unmarked) == 2 * len(layout.regions):
        regions = Layout.of(text).regions
    elif len(layout.regions) > 1:
        raise EditError(
            f"the file has {len(layout.regions)} evolvable blocks: give the whole file with all "
            "its EVOLVE-BLOCK markers, or use EDIT"
        )
    else:
        regions = (_region(unmarked, layout, path),)
    old, new = "".join(layout.regions), "".join(regions)
    check_unabridged(old, new, whole=True, surrounded=layout.marked)
    if is_code(path) and (lost := missing(new, old) - definitions("".join(layout.frozen))):
        raise EditError(
            f"one fence replaces everything, so {min(lost)} would be lost though it is still "
            "called; write all of the code, or use EDIT"
        )
    if layout.filled(regions) == text:
        return text
    return completed("".join(unmarked), layout, regions, path)


def _region(lines: list[str], layout: Layout, path: str) -> str:
    """Models often repeat the frozen text around the region, leaving out only the markers."""
    before, after = lines_of(layout.frozen[0])[:-1], lines_of(layout.frozen[1])[1:]
    own = lines_of(layout.regions[0])
    given = len(lines)
    lines = _without(lines, before, own, sure=False)
    sure = len(lines) < given
    lines = _without(lines[::-1], after[::-1], own[::-1], sure)[::-1]
    code = is_code(path)
    opening = next((line for line in reversed(before) if line.strip()), "")
    if code and indent_of(own) and definitions(opening) and opening in lines:
        lines = lines[lines.index(opening) + 1 :]
    if path.endswith(".py") and not indent_of(own):
        lines = _without_statements(lines, layout)
    _check_single(lines, own, before + after, code)
    if not any(line.strip() for line in lines):
        raise EditError("the code is all from outside the EVOLVE-BLOCK markers; change the block")
    have, wanted = indent_of(lines), indent_of(own)
    if have == wanted or not code or len(lines) < given:
        return "".join(lines)
    whole = before + own + after
    tabs = uses_tabs(whole)
    return moved("".join(lines), have, wanted, tabs, tab_width(lines if tabs else whole))


def _without(lines: list[str], frozen: list[str], own: list[str], sure: bool) -> list[str]:
    """The lines without a copy of `frozen` at their start.

    A closing brace that ends both the region and the file is the region's, unless it comes
    twice, or it is `sure` that the whole file was given.
    """
    count = _repeated(lines, frozen)
    if count and _repeated(own, frozen) and not (sure or _repeated(lines[count:], frozen)):
        return lines
    return lines[count:]


def _repeated(lines: list[str], frozen: list[str]) -> int:
    """How many of the first lines repeat all of `frozen`, blank lines aside; else 0."""
    wanted = [line.rstrip() for line in frozen if line.strip()]
    written = [number for number, line in enumerate(lines) if line.strip()][: len(wanted)]
    if [lines[number].rstrip() for number in written] != wanted:
        return 0
    count = written[-1] + 1 if written else 0
    for line in reversed(frozen):
        if line.strip() or count == len(lines) or lines[count].strip():
            break
        count += 1
    return count


def _without_statements(lines: list[str], layout: Layout) -> list[str]:
    """Drops frozen functions and constants that were retyped with other comments or layout."""
    text, frozen = "".join(lines), "".join(layout.frozen)
    if not _significant(lines_of(frozen)) & _significant(lines):
        return lines
    trees = [parse_python(each) for each in (text, frozen, layout.regions[0])]
    new, fixed, old = ({node: _shape(node) for node in tree.body} if tree else {} for tree in trees)
    copies, dropped = set(fixed.values()) - set(old.values()), set[int]()
    for node, shape in new.items():
        if shape in copies and not isinstance(node, ast.Import | ast.ImportFrom):
            first = min(each.lineno for each in [node, *getattr(node, "decorator_list", [])])
            dropped.update(range(first, (node.end_lineno or first) + 1))
    kept = "".join(line for number, line in enumerate(lines, 1) if number not in dropped)
    return lines_of(kept.strip("\n") + "\n") if dropped else lines


def _shape(node: ast.stmt) -> str:
    return canonical(ast.Module([node], []))


def _check_single(lines: list[str], own: list[str], frozen: list[str], code: bool) -> None:
    """What is left of the frozen text was changed, or could not be told from the region."""
    theirs = _significant(frozen) - _significant(own)
    copies = theirs & _significant(lines)
    doubled: Set[str] = {
        line for line in copies if line.endswith((":", "{")) and not line[0].isspace()
    }
    if len(copies) > 1 and 2 * len(copies) >= len(theirs):
        doubled = copies
    if code:
        names = [_names("".join(each)) for each in (lines, frozen, own)]
        doubled = (names[0] & names[1]) - names[2] or doubled
    if doubled:
        raise EditError(
            f"{min(doubled).strip()[:60]!r} is outside the EVOLVE-BLOCK markers and cannot "
            "change; give only the code that goes between the markers"
        )


def _significant(lines: list[str]) -> set[str]:
    """Lines that would hardly be written twice by chance."""
    wordy = (line.rstrip() for line in lines if len(re.findall(r"\w", line)) > 6)
    return {line for line in wordy if not IMPORT.match(line) and not marker_in(line)}


def _names(text: str) -> frozenset[str]:
    """What is defined or assigned at the margin."""
    outer = "".join(line for line in lines_of(text) if not line[0].isspace())
    return definitions(outer) | {a or b for a, b in _CONSTANT.findall(outer)}
