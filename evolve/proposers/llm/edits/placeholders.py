"""Lines such as `# ... rest unchanged`, which would silently delete what they stand for."""

import re
from collections.abc import Set
from difflib import SequenceMatcher

from evolve.proposers.llm.edits.definitions import definitions
from evolve.syntax.regions import EditError

_OPENERS = ("#", "//", "/*", "--", "<!--", ";", "%", "[", "(", "<", '"""')
# A remark on a line of its own, or in place of a body.
_REMARK = re.compile(
    r"(?:(?:.*[:{] )?(?:pass|\.\.\.) +|.*\{ ?(?=/\*))?"
    rf"(?:{'|'.join(map(re.escape, _OPENERS))}|(?=\.\.\.|…))(.*)"
)
_ELLIPSIS = re.compile(r"\.\.\.|…")
_CUES = {
    *("unchanged", "same", "existing", "previous", "original", "before", "omitted", "snip"),
    *("rest", "remainder", "remaining", "unmodified", "brevity", "changes", "other", "etc"),
}
_FILLERS = {
    *("the", "of", "as", "is", "are", "and", "all", "for", "from", "in", "to", "your", "this"),
    *("no", "here", "goes", "go", "keep", "kept", "left", "leave", "remain", "remains", "stay"),
    *("stays", "above", "below", "everything", "else", "code", "file", "program", "function"),
    *("functions", "method", "methods", "class", "classes", "body", "implementation", "logic"),
    *("helper", "helpers", "imports", "lines", "loop", "setup", "version", "part", "parts"),
    *("text", "prompt", "instructions", "content", "definitions", "constants", "exactly", "it"),
}
# Phrases that point at code, so that the words beside them may name what that code does.
_POINTER = re.compile(
    r"\b(?:unchanged|unmodified|omitted|(?:as|like) (?:before|above)|(?:remain|stay)s? the same"
    r"|same as (?:the )?(?:original|parent))(?: here)?\W*$"
    r"|^\W*(?:(?:keep|the|your|all|rest|of) )*(?:existing|previous|original|unchanged)\b"
    r".*\b(?:code|logic|steps|implementation|here)\W*$"
    r"|^\W*keep (?:the |all )?existing\b"
)
# A comment that gives a condition or a reason is about what the program does.
_CLAUSE = re.compile(r"\b(?:if|when|unless|while|until|so|but|because|since|must|should|not)\b")


def check_unabridged(old: str, new: str, whole: bool, surrounded: bool = False) -> None:
    """Refuses `new` if a placeholder stands where it drops lines of `old`.

    `whole` says that `new` is a rewrite. One that is `surrounded` by frozen text may well begin
    or end with a placeholder for that text.
    """
    after = _stripped_lines(new)
    if not (doubtful := _maybe_remarks(after)):
        return
    before, names = _stripped_lines(old), {name.lower() for name in definitions(old)}
    unknown = doubtful.difference(before)
    found = [at for at, line in enumerate(after) if line in unknown and stands_in(line, names)]
    if not found:
        return
    lost = definitions(old) - definitions(new) if whole else frozenset()
    steps = SequenceMatcher(None, before, after).get_opcodes()
    for at in found:
        _, start, stop, first, last = next(step for step in steps if step[3] <= at < step[4])
        plain = _is_plain(after[at], names)
        edge = at in (0, len(after) - 1) and (surrounded or not whole)
        # Lines written beside a doubtful placeholder may be the successors of those dropped.
        written = 0 if plain and not edge else last - first - 1
        if stop - start > written or (lost and plain):
            raise EditError(
                f"{after[at][:60]!r} cannot stand for unchanged code, and "
                f"{min(lost) if lost else repr(before[start][:60])} would be lost; "
                "write all of the code, or use EDIT on the lines that change"
            )


def _stripped_lines(text: str) -> list[str]:
    return list(filter(None, map(str.strip, text.split("\n"))))


def _maybe_remarks(lines: list[str]) -> set[str]:
    """All the lines that `_REMARK` could match, found in a fraction of its time."""
    starts = (*_OPENERS, "…")
    return {
        line
        for line in lines
        if line.startswith(starts) or "pass " in line or "..." in line or "/*" in line
    }


def stands_in(line: str, names: Set[str] = frozenset()) -> bool:
    """Whether a stripped line may stand for code, such as the functions called `names`."""
    return bool(_remark(line)) and (_is_stock(line, names) or _points_at_code(line, names))


def _is_plain(line: str, names: Set[str]) -> bool:
    """Whether a placeholder could hardly be meant as a comment."""
    return _is_stock(line, names) and bool(re.search(r"\.\.\.|…|\b(?:rest|remain)", line, re.I))


def _is_stock(line: str, names: Set[str]) -> bool:
    """An ordinary comment says something about the problem, and so has words of its own."""
    remark = _remark(line)
    words = set(re.findall(r"\w+", remark))
    strange = _strange(remark, names)
    if _ELLIPSIS.match(remark.lstrip(" ([")):
        return not words or (strange <= 4 and bool(words & _CUES or _ELLIPSIS.search(line[-7:])))
    explicit = re.search(r"rest of .*(?:unchanged|the same|as before|\.\.\.|…)|brevity", line, re.I)
    return bool(words & _CUES) and strange <= (3 if explicit else 0)


def _points_at_code(line: str, names: Set[str]) -> bool:
    remark = _remark(line)
    if _ELLIPSIS.match(remark.lstrip(" ([")) and _ELLIPSIS.search(remark[-7:]):
        return _strange(remark, names) <= 8
    pointer = _POINTER.search(remark) and not _CLAUSE.search(remark)
    return bool(pointer) and _strange(remark, names) <= 3


def _remark(line: str) -> str:
    found = _REMARK.fullmatch(line) if len(line) < 200 else None
    return found[1].lower() if found else ""


def _strange(remark: str, names: Set[str]) -> int:
    return len(set(re.findall(r"\w+", remark)) - _CUES - _FILLERS - names)
