"""Telling what a Python program computes from the plumbing around it."""

import re
from collections.abc import Mapping

from evolve.syntax.memo import Memo

# Features, as `Expressions` spells them, that pass values on, guard them or put them into words.
# The tests and arithmetic inside such statements are features of their own.
_PLUMBING = re.compile(
    r"getattr|hasattr|isinstance|JoinedStr|FormattedValue|\b(str|print)\(\)"
    r"|^(And|Or|Not|If|IfExp|Try|Raise|Return|Await|store|call)\d*[>(]"
)


def substance(counts: Mapping[str, int]) -> Mapping[str, int]:
    """The features that are not plumbing, or all of them if nothing else is left.

    The words of long strings count only where they are most of the program, as in a prompt.
    """
    words = sum([count for each, count in counts.items() if "(" not in each and ">" not in each])
    kept = {each: count for each, count in counts.items() if not _IS_PLUMBING[each]}
    if 0 < 2 * words < sum(counts.values()):
        kept = {each: count for each, count in kept.items() if "(" in each or ">" in each}
    return kept or counts


_IS_PLUMBING: Memo[str, bool] = Memo(lambda feature: bool(_PLUMBING.search(feature)), len)
