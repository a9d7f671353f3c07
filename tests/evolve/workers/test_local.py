"""How many sandboxes the in-process workers fill."""

import asyncio

import pytest

from evaluators.jobs import Evaluation
from evolve import Problem
from evolve.problem.task import load_task
from evolve.settings import Settings
from evolve.workers import local


class CountingScorer:
    def __init__(self, recipe, limits, slots, hidden, answer):
        self.vacancies = asyncio.Semaphore(slots)
        self.running = self.peak = 0

    async def evaluate(self, seconds):
        async with self.vacancies:
            self.running += 1
            self.peak = max(self.peak, self.running)
            await asyncio.sleep(0)
            self.running -= 1
        return Evaluation("ok", 1.0, seconds=seconds)


def peak_after(history, monkeypatch, noisy=False, **settings):
    """The most evaluations at once, after a history of evaluations that took these times."""
    monkeypatch.setattr(local, "Scorer", CountingScorer)
    monkeypatch.setattr(local, "cores", lambda: 2)
    problem = Problem(description="Any.", seed_code="x = 1", evaluate=len, noisy=noisy)
    workers = local.LocalWorkers(load_task(problem, {}), Settings(**settings))

    async def work():
        for seconds in history:
            await workers.evaluate(seconds)
        await asyncio.gather(*(workers.evaluate(0.0) for _ in range(8)))

    asyncio.run(work())
    return workers._scorer.peak


QUICK = [0.01] * local.QUICK_STREAK


@pytest.mark.parametrize(
    ("history", "peak"), [([], 2), (QUICK, 3), ([*QUICK, 1.0], 2), ([1.0, *QUICK], 3)]
)
def test_cores_are_shared_only_while_evaluations_are_quick(history, peak, monkeypatch):
    assert peak_after(history, monkeypatch) == peak


def test_a_noisy_problem_never_shares_a_core(monkeypatch):
    assert peak_after(QUICK, monkeypatch, noisy=True) == 2


def test_the_users_own_limit_holds(monkeypatch):
    assert peak_after(QUICK, monkeypatch, evaluations=3) == 3
