"""Scoring jobs, several at once, each in an evaluator process with a sandbox of its own."""

import asyncio
import socket
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

from evaluators.isolation import Isolation
from evaluators.jobs import Evaluation, Job, Limits
from evaluators.model_client import AnswerQuery
from evaluators.problem import ProblemError
from evaluators.recipe import Recipe
from evaluators.sandbox.protocol import zygote_socket
from evaluators.slot import Slot
from evaluators.space import TemporaryFolderFull, require_space
from evaluators.verdict import fault

_CLOSE_SECONDS = 0.25


class Scorer:
    """Evaluates up to `slots` jobs at once. No candidate can read a path in `hidden`.

    Evaluator processes start as they are needed, and are kept until one hangs or crashes.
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
        self._vacancies = asyncio.Semaphore(slots)
        self._slots: set[Slot] = set()
        self._idle: list[Slot] = []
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
            self._idle.append(await self._open())
        assert self._isolation is not None
        return self._isolation

    async def evaluate(self, job: Job) -> Evaluation:
        """The verdict on a job. Nothing that a program or an evaluator does makes this raise.

        A machine that can give no verdict raises TemporaryFolderFull.
        """
        async with self._vacancies:
            try:
                slot = await self._take()
            except TemporaryFolderFull:
                raise
            except ProblemError as error:
                self._check_open()
                return replace(fault(str(error)), node=socket.gethostname())
            try:
                evaluation = await slot.evaluate(job)
            except BaseException:
                slot.kill()
                raise
            finally:
                await self._release(slot)
            self._check_open()  # A job cut short by `close` has no verdict.
            return evaluation

    async def close(self) -> None:
        self._closed = True
        if self._zygote:
            self._zygote.close()
        idle, self._idle = self._idle, []
        # A busy slot is closed by the job that holds it, which wakes when its process dies.
        for slot in self._slots:
            slot.kill()
        await asyncio.gather(*map(self._release, idle))
        deadline = time.monotonic() + _CLOSE_SECONDS
        while self._slots and time.monotonic() < deadline:
            await asyncio.sleep(0.002)

    async def _take(self) -> Slot:
        while self._idle:
            slot = self._idle.pop()
            if slot.usable:
                return slot
            await self._release(slot)
        return await self._open()

    def _check_open(self) -> None:
        if self._closed:
            raise RuntimeError("this scorer is closed")

    async def _open(self) -> Slot:
        self._check_open()
        try:
            if sys.platform == "linux":
                self._zygote = self._zygote or zygote_socket()
            slot = Slot(self._limits, self._answer, self._zygote)
        except OSError as error:
            require_space(error)
            raise ProblemError(f"the evaluator's process cannot start: {error}") from error
        self._slots.add(slot)
        try:
            isolation = await slot.load(self._recipe, self._hidden)
            self._isolation = self._isolation or isolation
            if lost := set(isolation.unprotected) - set(self._isolation.unprotected):
                raise ProblemError(f"a new sandbox would leave open: {'; '.join(sorted(lost))}")
        except BaseException:
            slot.kill()
            await self._release(slot)
            raise
        return slot

    async def _release(self, slot: Slot) -> None:
        if slot.usable:
            self._idle.append(slot)
            return
        try:
            await slot.close()
        finally:
            self._slots.discard(slot)
