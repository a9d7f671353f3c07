"""Evaluations that the next prompt should wait for, since it would otherwise be stale."""

import time

from evolve.proposers.base import Request

# The wait is at most this share of the time that the reply took, and at most so many seconds.
SHARE, MOST_SECONDS = 0.25, 30.0
# With more results than this on their way, any prompt sees one that is only moments old.
MOST_AWAITED = 8


class AwaitedResults:
    """A result is awaited if its parent was quick to evaluate beside the time of a reply."""

    def __init__(self) -> None:
        self._deadlines: dict[int, float] = {}

    def expect(self, request: Request, reply_seconds: float) -> None:
        """The request has its reply, which is now to be evaluated."""
        allowed = min(SHARE * reply_seconds, MOST_SECONDS)
        if request.parent is None or request.parent.seconds < allowed:
            self._deadlines[request.number] = time.monotonic() + allowed

    def arrived(self, request: Request) -> None:
        """The request's candidate is known to the search."""
        self._deadlines.pop(request.number, None)

    def __len__(self) -> int:
        """How many calls are held back."""
        now = time.monotonic()
        self._deadlines = {number: at for number, at in self._deadlines.items() if at > now}
        return min(MOST_AWAITED, len(self._deadlines))
