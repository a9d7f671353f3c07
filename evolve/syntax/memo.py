"""Remembering the results of a function that takes hardly longer than a look-up."""

from collections.abc import Callable
from typing import TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")
MOST_BYTES = 2**22
# What an entry takes besides its text.
_ENTRY_BYTES = 300


class Memo(dict[Key, Value]):
    """`memo[key]` is `compute(key)`. When it is full, it forgets everything.

    It is quicker than `lru_cache`, and bounded in bytes, since a key can be as long as a program.
    """

    def __init__(self, compute: Callable[[Key], Value], length: Callable[[Key], int]) -> None:
        self._compute, self._length = compute, length
        self._bytes = 0

    def __missing__(self, key: Key) -> Value:
        if self._bytes > MOST_BYTES:
            self.clear()
            self._bytes = 0
        self._bytes += _ENTRY_BYTES + self._length(key)
        value = self[key] = self._compute(key)
        return value
