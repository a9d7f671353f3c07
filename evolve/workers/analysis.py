"""Analysing programs in other processes, so that a large one never holds up an event loop."""

import asyncio
import os
import socket
import subprocess
import sys
from collections import deque
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from evaluators.cores import cores
from evolve.syntax.structure import Structure, analyse
from evolve.workers.link import Link

# Shorter programs are analysed sooner than they are sent.
SHORT_CHARACTERS = 600
# Programs up to this long are analysed in a tenth of the time that a process takes to start.
_QUICK_CHARACTERS = 15_000
# Another process starts when each has this much waiting. Few are better, since each has a cache.
BACKLOG_CHARACTERS = 500_000
_ROOT = Path(__file__).resolve().parents[2]
_BOOT = (
    "import sys; sys.path.append(sys.argv[1]); "
    "from evolve.workers.analysis_server import main; main(int(sys.argv[2]))"
)


def is_short(files: Mapping[str, str]) -> bool:
    """Whether a program is best analysed on the spot."""
    return _size(files) < SHORT_CHARACTERS


class AnalysisPool:
    """The processes that analyse programs on one machine. They start as they are needed."""

    def __init__(self) -> None:
        self._processes: list[_AnalysisProcess] = []
        self._most = cores()

    async def analyse(self, files: Mapping[str, str], entries: Collection[str]) -> Structure:
        """What `structure.analyse` gives, without waiting on this thread."""
        if is_short(files):
            return analyse(files, entries)
        with suppress(OSError):
            first, process = not self._processes, self._least_busy()
            # The first is the seed, for which the whole search waits.
            if first and _size(files) < _QUICK_CHARACTERS:
                return analyse(files, entries)
            return await process.analyse(files, entries)
        # The process was killed, or none could start. A paid reply is not lost over that.
        return await asyncio.to_thread(analyse, files, entries)

    async def close(self) -> None:
        """Ends the processes."""
        await asyncio.gather(*(process.close() for process in self._processes))

    def _least_busy(self) -> "_AnalysisProcess":
        self._processes = [process for process in self._processes if not process.ended]
        for process in self._processes:
            if process.backlog < BACKLOG_CHARACTERS:
                return process
        if len(self._processes) < self._most:
            self._processes.append(_AnalysisProcess())
        return min(self._processes, key=lambda process: process.backlog)


class _AnalysisProcess:
    """It answers in the order of asking, and ends when its socket closes."""

    def __init__(self) -> None:
        self.backlog = 0
        self.ended = False
        self._waiting: deque[asyncio.Future[Structure | Exception]] = deque()
        near, far = socket.socketpair()
        with far:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _BOOT, _ROOT, str(far.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
                pass_fds=[far.fileno()],
                start_new_session=True,
            )
        self._link = asyncio.create_task(Link.over(near))
        self._listener = asyncio.create_task(self._listen())

    async def analyse(self, files: Mapping[str, str], entries: Collection[str]) -> Structure:
        self.backlog += _size(files)
        try:
            link = await asyncio.shield(self._link)
            if self.ended:
                raise ChildProcessError
            self._waiting.append(answer := asyncio.get_running_loop().create_future())
            link.send(dict(files), entries)
            outcome: Structure | Exception = await answer
        finally:
            self.backlog -= _size(files)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    async def close(self) -> None:
        self._process.kill()
        await self._listener

    async def _listen(self) -> None:
        link = await self._link
        async for (outcome,) in link.messages():
            self._answer(outcome)
        self.ended = True
        while self._waiting:
            self._answer(ChildProcessError())
        link.close()
        self._process.kill()
        self._process.wait()

    def _answer(self, outcome: Structure | Exception) -> None:
        if not (answer := self._waiting.popleft()).cancelled():
            answer.set_result(outcome)


def _size(files: Mapping[str, str]) -> int:
    return sum(map(len, files.values()))
