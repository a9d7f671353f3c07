"""What an evaluator's process prints, kept apart for each job."""

import asyncio
import contextlib
import mmap
import os
from collections import deque

from evaluators.excerpt import Excerpt

# All that a pipe holds, so that no read ends within a mark.
_CHUNK = 16 * mmap.PAGESIZE


class Printed:
    """Reads the process's output, where `mark` ends a job, since the next may follow at once.

    The mark is random, as an evaluator may print what a program wrote.
    """

    def __init__(self, pipe: int, size: int) -> None:
        self.mark = os.urandom(16)
        self.ended = False
        self._pipe, self._size = pipe, size
        self._jobs = deque([Excerpt(size)])
        self._loop = asyncio.get_running_loop()
        os.set_blocking(pipe, False)
        self._loop.add_reader(pipe, self._read)

    def take(self) -> str:
        """The output of the oldest job, or what there is of it."""
        if len(self._jobs) == 1 and not self.ended:
            self._read()
        if len(self._jobs) == 1:
            self._jobs.append(Excerpt(self._size))
        return self._jobs.popleft().text()

    def stop(self) -> None:
        """Lets go of the pipe, which its owner then closes."""
        self.ended = True
        self._loop.remove_reader(self._pipe)

    def _read(self) -> None:
        with contextlib.suppress(BlockingIOError):
            if not (chunk := os.read(self._pipe, _CHUNK)):
                self.stop()
            rest, *later = chunk.split(self.mark)
            self._jobs[-1].add(rest)
            for start in later:
                self._jobs.append(Excerpt(self._size))
                self._jobs[-1].add(start)
