"""One evaluator process with its sandbox, and the clock of the job that it is on."""

import asyncio
import os
import socket
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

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
    """The process was ended over another job, and this one has no verdict yet."""


class Slot:
    """It scores one job at a time, in the order of asking."""

    def __init__(
        self, limits: Limits, answer: AnswerQuery | None, zygote: socket.socket | None
    ) -> None:
        self._answer = answer
        self._limits = limits
        self._loop = asyncio.get_running_loop()
        self._turn = asyncio.Lock()
        self._started = 0.0
        self._quick = False
        self.process = EvaluatorProcess(limits.output_kb * 1024, zygote)

    @property
    def depth(self) -> int:
        """How many jobs it should hold just now, with the one that it is on."""
        overdue = self._turn.locked() and time.monotonic() - self._started > QUICK_SECONDS
        # A model's answers come the way that jobs do, and must not find one in front of them.
        return DEPTH if self._quick and not overdue and not self._answer else 1

    async def load(self, recipe: Recipe, hidden: Sequence[Path]) -> Isolation:
        process, path = self.process, [os.path.abspath(entry) for entry in sys.path]
        process.send((path, recipe, self._limits, list(hidden), process.printed.mark))
        try:
            async with asyncio.timeout(LOAD_SECONDS):
                reply = await process.receive()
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
        """The verdict. If this raises, the process is of no more use."""
        self.process.send(job if type(job.files) is dict else replace(job, files=dict(job.files)))
        try:
            async with self._turn:
                self._started = time.monotonic()
                evaluation = await self._verdict(job)
                printed = self.process.printed.take()
        except BaseException:
            self.process.kill()
            raise
        self._quick = evaluation.seconds < QUICK_SECONDS
        if not (evaluation.output or printed):
            return evaluation
        output = shorten(evaluation.output + printed, self._limits.output_kb * 1024)
        return replace(evaluation, output=output)

    async def _verdict(self, job: Job) -> Evaluation:
        if self.process.killed:
            raise Displaced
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
        allowance = job.seconds(self._limits) + GRACE_SECONDS
        async with asyncio.timeout(allowance) as limit:
            # The evaluator's process says when time goes on something other than this job.
            while isinstance(reply := await self.process.receive(), str | ModelQuery):
                if isinstance(reply, ModelQuery):
                    await self._relay(job, reply, limit)
                    continue
                self._started = time.monotonic()
                seconds = {"load": LOAD_SECONDS, "queue": None, "restart": allowance}[reply]
                limit.reschedule(seconds and self._loop.time() + seconds)
        if isinstance(reply, TemporaryFolderFull):
            raise reply
        outcome: tuple[Evaluation, bool] = reply
        evaluation, broken = outcome
        if broken:
            self.process.kill()
        return evaluation

    async def _relay(self, job: Job, query: ModelQuery, limit: asyncio.Timeout) -> None:
        """Has the evaluator's prompts answered, with the job's clock stopped."""
        if self._answer is None:
            raise ProblemError("this problem calls a model, and none was opened for it")
        start, deadline = self._loop.time(), limit.when()
        limit.reschedule(None)
        answers = await self._answer(job, query)
        waited = self._loop.time() - start
        self._started += waited
        limit.reschedule(deadline and deadline + waited)
        self.process.send(answers)
