"""Line numbers that a model copied from the prompt into its code."""

import re
from collections.abc import Sequence
from itertools import pairwise

from evolve.syntax.regions import EditError, lines_of

_NUMBERED = re.compile(r" *(\d{1,9})(?: ?([|:]) ?|(\t)|\s*$)")


def unnumbered(text: str, current: Sequence[str], code: bool, first: int = 1) -> str:
    """The text without copied numbers, but with those of its own lists, tables and dicts.

    `current` are the file's lines, and `first` is the line where the text is to go.
    """
    if not text.lstrip()[:1].isdigit():
        return text
    lines = [line.removesuffix("\n") for line in lines_of(text)]
    found = [_NUMBERED.match(line) for line in lines if line.strip()]
    numbered = [match for match in found if match]
    if not found or len(numbered) < len(found) or not _copied(numbered, current, code, first):
        return text
    return "".join(_NUMBERED.sub("", line, count=1) + "\n" for line in lines)


def _copied(found: list[re.Match[str]], current: Sequence[str], code: bool, first: int) -> bool:
    numbers = [int(match[1]) for match in found]
    rests = [match.string[match.end() :].strip() for match in found]
    for number, rest in zip(numbers, rests, strict=True):
        if rest and 0 < number <= len(current) and current[number - 1].strip() == rest:
            return True
    signs = {match[2] or match[3] for match in found} - {None}
    own = {match[2] or match[3] for line in current if (match := _NUMBERED.match(line))}
    counting = len(numbers) > 1 and all(b == a + 1 for a, b in pairwise(numbers))
    ours = all(match[2] == "|" for match in found) and numbers[0] == first
    there = _NUMBERED.match("".join(current[first - 1 : first]))
    if ours and "|" in own and not (there and int(there[1]) == first):
        raise EditError("the numbers could be the program's own text; write no line numbers")
    if not signs or signs & own:
        return False
    data = signs != {"|"} and all(rest.endswith(",") for rest in rests[:-1])
    return ours or (code and counting and not data)
