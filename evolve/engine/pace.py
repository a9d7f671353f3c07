"""How quickly a search's steps end, which tells how many must be under way."""

import time
from collections import deque

# Long enough for a step's two commits, and far shorter than a real model's reply.
WINDOW_SECONDS = 0.15


class Pace:
    """Very quick steps mostly wait for their commits, so it takes many to keep the workers busy."""

    def __init__(self) -> None:
        self._ends: deque[float] = deque()

    def note(self, step: object) -> None:
        """A step has ended."""
        self._ends.append(time.monotonic())

    @property
    def places(self) -> int:
        """How many steps can be under way at this pace, with none taking longer than the window."""
        since = time.monotonic() - WINDOW_SECONDS
        while self._ends and self._ends[0] < since:
            self._ends.popleft()
        return len(self._ends)
