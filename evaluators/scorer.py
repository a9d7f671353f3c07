"""Scoring jobs, several at once, each in an evaluator process with a sandbox of its own."""

import asyncio
import socket
import sys
from collections.abc import Sequence
from dataclasses import replace
from heapq import heappop, heappush
from itertools import count
from pathlib import Path
from typing import Self

from evaluators.isolation import Isolation
from evaluators.jobs import Evaluation, Job, Limits
from evaluators.model_client import AnswerQuery
from evaluators.problem import ProblemError
from evaluators.process import briefly
from evaluators.recipe import Recipe
from evaluators.sandbox.protocol import zygote_socket
from evaluators.slot import Displaced, Slot
from evaluators.space import TemporaryFolderFull, require_space
from evaluators.verdict import fault

_CLOSE_SECONDS = 0.25


class Scorer:
    """Evaluates up to `slots` jobs at once. No candidate can read a path in `hidden`.

    Evaluator processes start as they are needed, and are kept until one hangs or crashes.
    While jobs are quick, each process is sent its next ones ahead of time.
    `answer` serves `program.model`, and `evaluate` raises whatever it does.
    """

    def __init__(
        self,
        recipe: Recipe,
        limits: Limits,
        slots: int,
        hidden: Sequence[Path] = (),
        answer: AnswerQuery | None = None,
    ) -> None:
        if slots < 1:
            raise ValueError("a scorer needs at least one slot")
        self._answer = answer
        self._recipe = recipe
        self._limits = limits
        self._hidden = [Path(path).absolute() for path in hidden]
        # Processes that may yet be started, and those that have been.
        self._vacancies = slots
        self._slots: set[Slot] = set()
        # How many jobs each process holds, once it has loaded the problem.
        self._held: dict[Slot, int] = {}
        # A heap by order of arrival. Each is given a slot, or None for the right to open one.
        self._waiting: list[tuple[int, asyncio.Future[Slot | None]]] = []
        self._arrivals = count()
        self._unplaced = 0
        self._isolation: Isolation | None = None
        self._zygote: socket.socket | None = None
        self._closed = False

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def start(self) -> Isolation:
        """Load the problem in a first evaluator process, or raise ProblemError."""
        if self._isolation is None:
            await self._release(await self._take(next(self._arrivals)))
        assert self._isolation is not None
        return self._isolation

    async def evaluate(self, job: Job) -> Evaluation:
        """The verdict on a job. Nothing that a program or an evaluator does makes this raise.

        A machine that can give no verdict raises TemporaryFolderFull.
        """
        arrival = next(self._arrivals)
        while True:
            try:
                slot = await self._take(arrival)
            except TemporaryFolderFull:
                raise
            except ProblemError as error:
                self._check_open()
                return replace(fault(str(error)), node=socket.gethostname())
            try:
                evaluation = await slot.evaluate(job)
            except Displaced:
                continue
            finally:
                await self._release(slot)
            self._check_open()  # A job cut short by `close` has no verdict.
            return evaluation

    async def close(self) -> None:
        self._closed = True
        if self._zygote:
            self._zygote.close()
        # A busy slot is closed by the jobs that hold it, which wake when its process dies.
        for slot in self._slots:
            slot.process.kill()
        idle = [slot for slot, jobs in self._held.items() if not jobs]
        self._held.update(dict.fromkeys(idle, 1))
        await asyncio.gather(*map(self._release, idle))
        await briefly(lambda: not self._slots, _CLOSE_SECONDS)

    async def _take(self, arrival: int) -> Slot:
        """A slot that counts this job among those that it holds."""
        while True:
            self._check_open()
            slot = await self._place(arrival) or await self._open()
            # If it holds other jobs, one of them may be to blame for its end.
            if self._held[slot] > 1 or slot.process.running:
                return slot
            slot.process.kill()
            await self._release(slot)

    async def _place(self, arrival: int) -> Slot | None:
        place: asyncio.Future[Slot | None] = asyncio.get_running_loop().create_future()
        heappush(self._waiting, (arrival, place))
        self._dispatch()
        self._unplaced += 1
        try:
            if place.done() and self._unplaced > 1:
                await asyncio.sleep(0)  # Earlier jobs have yet to wake, and go first.
            return await place
        except asyncio.CancelledError:
            if place.done() and not place.cancelled():
                await self._release(place.result())
            raise
        finally:
            self._unplaced -= 1

    def _dispatch(self) -> None:
        """An idle slot is best, then a new one, then a place behind a quick job."""
        while self._waiting:
            if self._waiting[0][1].cancelled():
                heappop(self._waiting)
            elif (slot := self._least_held()) and not (self._held[slot] and self._vacancies):
                self._held[slot] += 1
                heappop(self._waiting)[1].set_result(slot)
            elif self._vacancies:
                self._vacancies -= 1
                heappop(self._waiting)[1].set_result(None)
            else:
                return

    def _least_held(self) -> Slot | None:
        held = self._held
        with_room = (slot for slot in held if held[slot] < slot.depth and not slot.process.killed)
        return min(with_room, key=held.__getitem__, default=None)

    def _check_open(self) -> None:
        if self._closed:
            raise RuntimeError("this scorer is closed")

    async def _open(self) -> Slot:
        slot = None
        try:
            slot = self._launch()
            isolation = await slot.load(self._recipe, self._hidden)
            self._isolation = self._isolation or isolation
            if lost := set(isolation.unprotected) - set(self._isolation.unprotected):
                raise ProblemError(f"a new sandbox would leave open: {'; '.join(sorted(lost))}")
        except BaseException:
            await self._vacate(slot)
            raise
        self._held[slot] = 1
        return slot

    def _launch(self) -> Slot:
        self._check_open()
        try:
            if sys.platform == "linux":
                self._zygote = self._zygote or zygote_socket()
            slot = Slot(self._limits, self._answer, self._zygote)
        except OSError as error:
            require_space(error)
            raise ProblemError(f"the evaluator's process cannot start: {error}") from error
        self._slots.add(slot)
        return slot

    async def _release(self, slot: Slot | None) -> None:
        """Gives back what `_place` gave."""
        if slot:
            self._held[slot] -= 1
        if slot and (self._held[slot] or not slot.process.killed):
            self._dispatch()
        else:
            await self._vacate(slot)

    async def _vacate(self, slot: Slot | None) -> None:
        try:
            if slot:
                self._held.pop(slot, None)
                await slot.process.close()
        finally:
            self._slots.discard(slot)
            self._vacancies += 1
            self._dispatch()
