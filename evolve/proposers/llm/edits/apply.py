"""Applying a reply to its parent: all of it as it was meant, or none."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import pairwise

from evaluators.seeds import MAX_PROGRAM_BYTES
from evolve.proposers.llm.edits.changes import Change, Edit, Hunk, LineEdit, Rewrite, Substitution
from evolve.proposers.llm.edits.definitions import in_prose
from evolve.proposers.llm.edits.drafts import TWO_VERSIONS, bare_code, choose, is_version, quotes
from evolve.proposers.llm.edits.fences import LONGER_FENCE
from evolve.proposers.llm.edits.indentation import margins, moved, tab_width
from evolve.proposers.llm.edits.locate import Splice, span_of
from evolve.proposers.llm.edits.numbering import unnumbered
from evolve.proposers.llm.edits.parse import Parsed
from evolve.proposers.llm.edits.placeholders import check_unabridged
from evolve.proposers.llm.edits.rewrite import rewritten
from evolve.proposers.llm.edits.targets import target_of
from evolve.syntax.regions import EditError, Layout, lines_of
from evolve.syntax.tokens import is_code

# Reply after reply edits the same few parents. The lists are shared, so they must not be changed.
_parent_lines = lru_cache(maxsize=8)(lines_of)


def apply(
    parsed: Parsed, parent: Mapping[str, str], editable: Sequence[str] = ()
) -> dict[str, str]:
    """The child's files. `editable` holds a folder seed's globs, which new files must match."""
    changes = parsed.changes or bare_code(parsed.prose, parent)
    by_file: dict[str | None, list[Change]] = defaultdict(list)
    for change in changes:
        by_file[target_of(change, parent, editable)].append(change)
    if not editable:
        _check_one_file(changes, *parent)
    child = dict(parent)
    for path, own in by_file.items():
        try:
            if path:
                child[path] = _changed(parent.get(path, ""), own, path)
        except EditError as error:
            raise EditError(f"{path}: {error}" if editable else str(error)) from None
    unnamed = [change for change in by_file.pop(None, []) if isinstance(change, Rewrite)]
    before, after = "".join(parent.values()), "".join(child.values())
    if not by_file or any(is_version(one, before) and not quotes(one, after) for one in unnamed):
        raise EditError(f"name the file to change, as in ```REPLACE {next(iter(parent))}")
    if clash := next((a for a in by_file for b in child if _nested(str(a), b)), None):
        raise EditError(f"{clash} would be both a file and a folder")
    if len(after.encode("utf-8", "replace")) > MAX_PROGRAM_BYTES:
        raise EditError(f"the program would exceed {MAX_PROGRAM_BYTES:,} bytes")
    return child


def _nested(one: str, other: str) -> bool:
    return one.startswith(f"{other}/") or other.startswith(f"{one}/")


def _check_one_file(changes: Sequence[Change], path: str, *_: str) -> None:
    """Models invent a name for the one file, which does no harm until they invent a second."""
    if len({change.label.name for change in changes if "." in change.label.name}) > 1:
        raise EditError(f"the program is the one file {path}; put all of the code in it")


def _changed(text: str, changes: list[Change], path: str) -> str:
    layout = Layout.of(text)
    for change in changes:
        _check_fence(change, text, path)
    meant = _meant(changes, layout, path)
    if isinstance(meant[0], Rewrite):
        code = unnumbered(meant[0].text, lines_of(text), is_code(path))
        result = rewritten(layout, code, path)
    else:
        result = _edited(text, [each for each in meant if not isinstance(each, Rewrite)], path)
    if "\0" in result:
        raise EditError("the code contains a NUL character")
    if not result.strip():
        raise EditError("the change leaves the program empty")
    check_frozen(layout, result)
    _check_unused(changes, meant, layout, result)
    return result


def _meant(changes: list[Change], layout: Layout, path: str) -> Sequence[Change]:
    """The edits, or else one rewrite. A diff beside either only illustrates it."""
    rewrites = [change for change in changes if isinstance(change, Rewrite)]
    edits = [change for change in changes if isinstance(change, LineEdit | Substitution)]
    hunks = [change for change in changes if isinstance(change, Hunk)]
    explicit = any(rewrite.explicit for rewrite in rewrites)
    if edits and explicit:
        raise EditError("use either REPLACE or smaller edits in one reply, not both")
    if edits or (hunks and not explicit):
        return edits or hunks
    return [choose(rewrites, layout, path)]


def _check_unused(
    changes: list[Change], meant: Sequence[Change], layout: Layout, result: str
) -> None:
    """What was passed over must not be a second change, or the final version after a draft."""
    if len(changes) == 1:
        return
    lines, current = {line.strip() for line in lines_of(result)}, layout.filled(layout.regions)
    for change in changes:
        if isinstance(change, Hunk) and not isinstance(meant[0], Hunk):
            old, new = ({x.strip() for x in lines_of(part)} for part in (change.old, change.text))
            if not new - old <= lines or (new <= old and (old - new) & lines):
                raise EditError("use either a diff or another form in one reply, not both")
    for change in changes[changes.index(meant[-1]) + 1 :]:
        if not isinstance(change, Rewrite) or quotes(change, current):
            continue
        if is_version(change, "".join(layout.regions)) and not quotes(change, result):
            raise EditError(TWO_VERSIONS)


def _check_fence(change: Change, text: str, path: str) -> None:
    """In prose, a string or a comment, the fence that ended a change may have been its text."""
    if not isinstance(change, LineEdit | Rewrite) or not change.overrun:
        return
    start = change.first - 1 if isinstance(change, LineEdit) else 0
    head = "".join(lines_of(text)[:start]) + change.text
    tail = "".join(lines_of(text)[change.last :]) if isinstance(change, LineEdit) else ""
    if in_prose(path, head, change.overrun + tail):
        raise EditError(f"it is unclear which fence ends the change; {LONGER_FENCE}")


def check_frozen(before: Layout, result: str) -> None:
    """Refuses a text that differs from `before` outside its evolvable regions."""
    try:
        intact = Layout.of(result).frozen == before.frozen
    except EditError:
        intact = False
    if not intact and not before.marked:
        raise EditError("do not add EVOLVE-BLOCK markers")
    if not intact:
        raise EditError(
            "only the lines between EVOLVE-BLOCK-START and EVOLVE-BLOCK-END may change; "
            "leave the markers and everything outside them as they are"
        )


def _edited(text: str, edits: list[Edit], path: str) -> str:
    lines = _parent_lines(text)
    try:
        return _spliced(lines, [span_of(edit, lines, path) for edit in edits], path)
    except EditError:
        searches = [edit for edit in edits if isinstance(edit, Substitution)]
        if len(searches) < max(2, len(edits)):
            raise
    if len({"".join(edit.lines).partition("\n=======\n")[0] for edit in searches}) < len(edits):
        raise EditError(TWO_VERSIONS)
    # Models also write blocks that search for what an earlier block put there.
    for edit in edits:
        lines = lines_of(_spliced(lines, [span_of(edit, lines, path)], path))
    return "".join(lines)


def _spliced(lines: list[str], spans: list[Splice], path: str) -> str:
    spans = sorted(set(spans))
    for one, other in pairwise(spans):
        if other.start < one.stop or other[:2] == one[:2]:
            raise EditError(f"two edits overlap at line {other.start + 1}")
    result = list(lines)
    for span in reversed(spans):
        check_unabridged("".join(lines[span.start : span.stop]), span.text, whole=False)
        result[span.start : span.stop] = [_with_tabs(span, lines, path)]
    return "".join(result)


def _with_tabs(span: Splice, lines: list[str], path: str) -> str:
    """Models write spaces from habit, even into code that is indented with tabs only."""
    start, stop, text = span
    wanted = margins(lines[start:stop])
    if "\t" not in "".join(wanted):
        return text
    have = margins(lines_of(text))
    if not any(have) or "\t" in "".join(have):
        return text
    mixed = any(each.startswith("  ") for each in margins(lines))
    if mixed or in_prose(path, "".join(lines[:start]), "".join(lines[start:])):
        return text
    level, rest = divmod(len(have[0]), len(wanted[0])) if wanted[0] else (0, 0)
    width = tab_width(lines_of(text))
    if level > 1 and not rest and len(set(have)) == 1:
        width = level
    if any(len(each) % width for each in have):
        return text
    return moved(text, "", "", tabs=True, width=width)
