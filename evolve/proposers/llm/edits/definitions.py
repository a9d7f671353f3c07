"""What a piece of code defines and quotes, in any language and even if it does not compile."""

import re
from functools import lru_cache

from pygments.token import Comment, String

from evolve.syntax.tokens import lexer_for

_KEYWORD = r"\b(?:def|class|fn|func|function) +(\w+)"
# A C function has no keyword: at the margin, a type and a name, its parameters and a brace.
_C_FUNCTION = r"(?:[\w:<>,*&]+ ){1,6}[*&]*(\w+) ?\([^;{}]{0,400}\)\s{0,9}\{"
# It takes the newline before it, which is found far sooner than the start of a line is.
_DEFINITION = re.compile(
    rf"\n(?:[ \t]*+(?:(?:async|pub|export|static|local|default) )*{_KEYWORD}|{_C_FUNCTION})"
)


@lru_cache(maxsize=16)
def definitions(text: str) -> frozenset[str]:
    """The names of the functions and classes that the text defines."""
    return frozenset(keyword or plain for keyword, plain in _DEFINITION.findall(f"\n{text}"))


def calls(text: str) -> set[str]:
    """The names that the text calls, other than as methods."""
    return set(re.findall(r"(?<![\w.])(\w+)\(", _DEFINITION.sub("\n", f"\n{text}")))


def missing(text: str, current: str) -> frozenset[str]:
    """What `current` defines and `text` still calls, but mentions in no other way."""
    if not (lost := definitions(current) - definitions(text)):
        return lost
    lost &= calls(text)
    code = re.sub(r"(?:#|//).*", "", text)
    return (lost & calls(code)) - set(re.findall(r"\b(\w+)\b(?!\()", code))


def in_prose(path: str, head: str, tail: str) -> bool:
    """Whether a line between `head` and `tail` would be prose, a string or a comment."""
    if not (lexer := lexer_for(path)):
        return True
    tokens = lexer.get_tokens_unprocessed(f"{head}line\n{tail}")
    kind = next((kind for at, kind, value in tokens if at + len(value) > len(head)), String)
    return kind in String or kind in Comment
