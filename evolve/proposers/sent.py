"""The prompts that a run has sent, so that it never pays for one twice."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import count

from evolve.models.types import Message
from evolve.syntax.digests import digest


def prompt_digest(messages: Sequence[Mapping[str, str]]) -> str:
    """What a prompt is known by."""
    return _digest(*[message["content"] for message in messages])


# A prompt is looked up before it is sent, and again when its reply is stored.
@lru_cache(maxsize=64)
def _digest(*contents: str) -> str:
    return digest("\0".join(contents))


class SentPrompts:
    """The digests of the prompts that were answered, or are being answered."""

    def __init__(self) -> None:
        self._digests: set[str] = set()
        # For a prompt that recurs, how many of its variants are known to be taken.
        self._repeats: dict[str, int] = {}

    def recall(self, digests: Iterable[str]) -> None:
        """Takes in prompts that an earlier process sent."""
        self._digests.update(digests)

    def new(
        self, messages: list[Message], variant: Callable[[int], list[Message]]
    ) -> list[Message]:
        """The messages, or else the first `variant` that was never sent. It now counts as sent."""
        key = first = prompt_digest(messages)
        repeats, tried = count(self._repeats.get(first, 0) + 1), set()
        # The user's own template may run out of variants.
        while key in self._digests and key not in tried:
            tried.add(key)
            self._repeats[first] = repeat = next(repeats)
            key = prompt_digest(messages := variant(repeat))
        self._digests.add(key)
        return messages
