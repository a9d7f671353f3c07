"""How many evaluations the free steps may spend, and spending them."""

import asyncio
from collections.abc import Callable

from evaluators.jobs import Evaluation, Job
from evolve.engine.evaluation import Measurer
from evolve.engine.state import SearchState
from evolve.errors import UsageError
from evolve.problem.task import Task
from evolve.settings import Settings
from pool_store.records import Candidate, amended

UNLIMITED = 2**31
# A variant is ended once it has taken this many times as long as its parent, and a little more.
SLOWER, GRACE_SECONDS = 5, 2.0
# A reply's free steps take about this many timeouts at most, unless the seed is as slow.
TIMEOUTS = 2
# Shorter times vary with the load, and would make a run unrepeatable if they set the price.
JITTER_SECONDS = 0.25
# No step achieves anything with fewer evaluations than this, except where each is a search itself.
FEWEST = 10
SPENT = Evaluation("invalid", error="no evaluation was left for it")


def check_polish(task: Task, settings: Settings) -> None:
    """Refuses free steps that would not be free."""
    if task.problem.plan and settings.polish:
        raise UsageError("--polish cannot be used where a model rates each program, at a cost")


def runs_alone(task: Task, settings: Settings) -> bool:
    """Whether a search with nobody to propose is left to the free steps."""
    limited = settings.max_evaluations is not None or settings.max_time is not None
    return limited and settings.polish != 0 and not task.problem.plan


class Allowance:
    """What replies have earned, or if the free steps are `alone` all that the budgets leave."""

    def __init__(self, state: SearchState, per_reply: int, alone: bool, timeout: float) -> None:
        self.per_reply = per_reply
        # A budget that was set for replies is not spent on free steps that nobody asked for.
        self.alone = alone and bool(per_reply or not (state.counters.proposed or state.open))
        self.saved = state.polish
        self.reserved = 0
        self._state, self._timeout = state, timeout
        if not per_reply:
            self.saved.credit = 0

    @property
    def left(self) -> int:
        """The evaluations that are allowed, and that no step has reserved yet."""
        return min(self.in_budget, UNLIMITED if self.alone else self.saved.credit - self.reserved)

    @property
    def in_budget(self) -> int:
        """What --max-evaluations leaves, after the steps and the replies that are under way."""
        counters, most = self._state.counters, self._state.settings.max_evaluations
        unscored = len(self._state.open) + counters.proposed - counters.finished
        return UNLIMITED if most is None else most - counters.evaluations - unscored - self.reserved

    @property
    def is_promised(self) -> bool:
        """Whether the steps and replies under way will use up --max-evaluations."""
        return self.per_reply > 0 and self.in_budget <= 0

    def price(self, program: Candidate) -> int:
        """What one evaluation of its variants takes from the credit: 1, unless it is very slow.

        The user chose the number with the seed in mind, and a model may write a program that
        takes a thousand times as long.
        """
        if self.alone or not self.per_reply:
            return 1
        seed = self._state.population.baseline
        usual = seed.candidate.seconds if seed else 0.0
        unit = TIMEOUTS * max(usual, self._timeout / self.per_reply, JITTER_SECONDS)
        return max(1, int(program.seconds / unit))

    def affords(self, program: Candidate) -> bool:
        """Whether a reply earns enough evaluations of this program to improve it."""
        return self.per_reply // self.price(program) >= min(FEWEST, self.per_reply // 4)

    def spend(self, count: int, price: int) -> None:
        """Turns reserved evaluations into spent ones."""
        self.reserved -= count
        self.saved.evaluations += count
        self.saved.credit = max(0, self.saved.credit - count * price)


class StepEvaluations:
    """The evaluations of one step. It remembers their verdicts, so that none is paid for twice."""

    def __init__(
        self, allowance: Allowance, measurer: Measurer, count: int, step: int, parent: Candidate
    ) -> None:
        self.left = min(count, allowance.left)
        # Once this says no, the step gets no further variant, and has to propose what it has.
        self.goes_on: Callable[[], bool] = lambda: True
        self.spent, self.seconds, self.effort = 0, 0.0, 0.0
        self._allowance, self._measurer, self._step = allowance, measurer, step
        self._timeout = SLOWER * parent.seconds + GRACE_SECONDS
        self._price = allowance.price(parent)
        self._verdicts: dict[object, asyncio.Future[Evaluation]] = {}
        allowance.reserved += self.left

    def take(self, count: int) -> bool:
        """Spends evaluations that the caller will run, if that many are left."""
        if count > self.left:
            return False
        self.left -= count
        self.spent += count
        self._allowance.spend(count, self._price)
        return True

    async def evaluate(self, job: Job) -> Evaluation:
        """The verdict on a job, or `SPENT`."""
        key = (job.kind, *sorted(job.files.items()))
        if key in self._verdicts:
            return await self._verdicts[key]
        if not ((job.kind != "search" or self.goes_on()) and self.take(1)):
            return SPENT
        known = self._verdicts[key] = asyncio.get_running_loop().create_future()
        timeout = self._timeout if job.kind == "search" and job.effort == 1 else None
        seed = self._measurer.seed_for(-self._step, f"variant {self.spent}")
        verdict = await self._measurer.run(amended(job, seed=seed, timeout=timeout))
        self.seconds += verdict.seconds
        self.effort += job.effort
        # It is cancelled if another of the step's evaluations has raised.
        if not known.done():
            known.set_result(verdict)
        return verdict

    def release(self) -> None:
        """Gives back what was not spent."""
        self._allowance.reserved -= self.left
        self.left = 0
        for verdict in self._verdicts.values():
            verdict.cancel()
