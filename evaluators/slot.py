"""One evaluator process with its sandbox, and the clock of the job that it is on."""

import asyncio
import math
import os
import socket
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from evaluators.excerpt import shorten
from evaluators.failures import overtime
from evaluators.isolation import Isolation
from evaluators.jobs import Evaluation, Job, Limits
from evaluators.model_client import AnswerQuery, ModelQuery
from evaluators.problem import ProblemError
from evaluators.process import EvaluatorProcess
from evaluators.recipe import Recipe
from evaluators.space import TemporaryFolderFull
from evaluators.verdict import failure, fault

LOAD_SECONDS = 300.0
# Time for the evaluator process to report a program's timeout itself, and so be kept.
GRACE_SECONDS = 1.0
# With jobs this quick a process would often wait for the coordinator, so it is sent several.
QUICK_SECONDS = 0.05
DEPTH = 3


class Displaced(Exception):
    """The job in front turned out slow or ended the process, and this one has no verdict yet."""


class Slot:
    """It scores one job at a time, in the order of asking."""

    def __init__(
        self, limits: Limits, answer: AnswerQuery | None, zygote: socket.socket | None
    ) -> None:
        self._answer = answer
        self._limits = limits
        self._numbers = count()
        # The jobs that have been sent. Each learns whether its turn has come, or never will.
        self._line: dict[int, asyncio.Future[bool]] = {}
        self._started = 0.0
        self._quick = False
        self.process = EvaluatorProcess(limits.output_kb * 1024, zygote)

    @property
    def depth(self) -> int:
        """How many jobs it should hold just now, with the one that it is on."""
        # A model's answers come the way that jobs do, and must not find one in front of them.
        return DEPTH if self._quick and not self._answer else 1

    async def load(self, recipe: Recipe, hidden: Sequence[Path]) -> Isolation:
        process, path = self.process, [os.path.abspath(entry) for entry in sys.path]
        process.send((path, recipe, self._limits, list(hidden), process.printed.mark))
        try:
            reply = await process.receive(time.monotonic() + LOAD_SECONDS)
        except TimeoutError:
            reply = f"the problem did not load within {LOAD_SECONDS:g} s"
        except EOFError:
            reply = f"the evaluator's process {await process.ending()} while loading the problem"
            reply = f"{reply}\n{shorten(process.printed.take(), 2000)}".strip()
        if not isinstance(reply, Isolation):
            raise reply if isinstance(reply, TemporaryFolderFull) else ProblemError(reply)
        process.printed.take()
        return reply

    async def evaluate(self, job: Job) -> Evaluation:
        """The verdict. Raises Displaced if the job is better placed anew."""
        number = self._send(job)
        try:
            if not await self._line[number]:
                raise Displaced
            evaluation = await self._verdict(job)
            printed = self.process.printed.take()
        except BaseException:
            # A job that the process may have begun can only be ended with it.
            self._take_back()
            if number in self._line:
                self.process.kill()
            raise
        finally:
            self._leave(number)
        self._quick = evaluation.seconds < QUICK_SECONDS
        if not (evaluation.output or printed):
            return evaluation
        output = shorten(evaluation.output + printed, self._limits.output_kb * 1024)
        return replace(evaluation, output=output)

    def _send(self, job: Job) -> int:
        if self.process.killed or len(self._line) >= self.depth:
            raise Displaced
        self.process.send(job if type(job.files) is dict else replace(job, files=dict(job.files)))
        self.process.tickets.give(number := next(self._numbers))
        self._line[number] = asyncio.get_running_loop().create_future()
        if len(self._line) == 1:
            self._begin_first()
        return number

    def _begin_first(self) -> None:
        self._started = time.monotonic()
        _tell(next(iter(self._line.values())), True)

    def _take_back(self) -> None:
        """Displaces the jobs behind the first that the process has not begun."""
        for number in self.process.tickets.take_back():
            if number == next(iter(self._line), None):
                self.process.tickets.give(number)
            elif number in self._line:
                _tell(self._line.pop(number), False)

    def _leave(self, number: int) -> None:
        first = number == next(iter(self._line), None)
        if self._line.pop(number, None) and self.process.killed:
            for later in [other for other in self._line if other > number]:
                _tell(self._line.pop(later), False)
        elif first and self._line:
            self._begin_first()

    async def _verdict(self, job: Job) -> Evaluation:
        try:
            return await self._judge(job)
        except TimeoutError:
            hung = self.process.running
        except EOFError:
            hung = False
        if self.process.killed:
            raise Displaced
        evaluation = self._blame(job, None if hung else await self.process.ending())
        self.process.kill()
        seconds = time.monotonic() - self._started
        return replace(evaluation, seconds=seconds, node=socket.gethostname())

    def _blame(self, job: Job, ending: str | None) -> Evaluation:
        """The verdict for a process that gave none. With no `ending`, it hangs."""
        scoreboard, timeout = self.process.scoreboard, job.seconds(self._limits)
        if ruling := scoreboard.ruling:
            return failure(ruling.status, str(ruling), ruling.evaluator_fault)
        if ending:
            return fault(f"the evaluator's process {ending}")
        slow = scoreboard.waited < timeout / 2
        return failure("timeout", overtime(timeout, scoreboard.waited, slow), slow)

    async def _judge(self, job: Job) -> Evaluation:
        seconds = allowance = job.seconds(self._limits) + GRACE_SECONDS
        # The evaluator's process says when time goes on something other than this job.
        while isinstance(reply := await self._receive(seconds), str | ModelQuery):
            if isinstance(reply, ModelQuery):
                await self._relay(job, reply)
            else:
                self._started = time.monotonic()
                seconds = {"load": LOAD_SECONDS, "queue": math.inf, "restart": allowance}[reply]
        if isinstance(reply, TemporaryFolderFull):
            raise reply
        outcome: tuple[Evaluation, bool] = reply
        evaluation, broken = outcome
        if broken:
            self.process.kill()
        return evaluation

    async def _receive(self, seconds: float) -> Any:
        if self._quick or len(self._line) > 1:
            with suppress(TimeoutError):
                return await self.process.receive(self._started + min(seconds, QUICK_SECONDS))
            self._quick = False
            self._take_back()
        return await self.process.receive(self._started + seconds)

    async def _relay(self, job: Job, query: ModelQuery) -> None:
        """Has the evaluator's prompts answered, with the job's clock stopped."""
        if self._answer is None:
            raise ProblemError("this problem calls a model, and none was opened for it")
        start = time.monotonic()
        answers = await self._answer(job, query)
        self._started += time.monotonic() - start
        self.process.send(answers)


def _tell(turn: asyncio.Future[bool], come: bool) -> None:
    if not turn.cancelled():
        turn.set_result(come)
