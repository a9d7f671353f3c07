"""Storing a prompt without repeating the programs and instructions that the run already holds."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pool_store.records import is_storable

# A message's `content` may be stored as `pieces`: texts, and [digest] for one kept in `blobs`.
Stored = Sequence[Mapping[str, Any]]

_FENCE = re.compile(r"\n(```.*\n?)")
# Anything shorter is not worth a row of its own.
_LEAST_CHARACTERS = 500
_MOST_INSTRUCTIONS = 8000


def split(prompt: Stored, blob: Callable[[str], str]) -> Stored:
    """The prompt with its long pieces handed to `blob`, which returns each one's digest."""

    def stored(message: Mapping[str, Any]) -> Mapping[str, Any]:
        # A blob would lose what a database rejects, where JSON keeps it.
        if not isinstance(text := message.get("content"), str) or not is_storable(text):
            return message
        # A short system message recurs whole. A long one holds files, which come and go.
        recurs = message.get("role") == "system" and len(text) < _MOST_INSTRUCTIONS
        cut = [text] if recurs else _cut(text)
        pieces = [each if len(each) < _LEAST_CHARACTERS else [blob(each)] for each in cut]
        return {**message, "content": None, "pieces": pieces}

    return [stored(message) for message in prompt]


def _cut(text: str) -> list[str]:
    """Before and after each line of a code fence, so that a piece is often a whole file."""
    pieces = _FENCE.split(text)
    pieces[:-1:2] = [before + "\n" for before in pieces[:-1:2]]
    return pieces


def digests(prompt: Stored) -> set[str]:
    """The blobs that a stored prompt refers to."""
    pieces = (piece for message in prompt for piece in message.get("pieces", ()))
    return {piece[0] for piece in pieces if isinstance(piece, list)}


def joined(prompt: Stored, texts: Mapping[str, str]) -> list[dict[str, Any]]:
    """The prompt as it was sent. `texts` holds its blobs, by digest."""
    messages = [dict(message) for message in prompt]
    for message in messages:
        if pieces := message.pop("pieces", None):
            message["content"] = "".join(p if isinstance(p, str) else texts[p[0]] for p in pieces)
    return messages
