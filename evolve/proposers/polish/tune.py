"""Tuning a program's numbers with CMA-ES, which only ranks scores and so copes with jumps."""

import asyncio
import importlib
import math
import statistics
from collections.abc import Callable, Sequence

import numpy as np

from evolve.proposers.base import Proposal, Request
from evolve.proposers.polish.constants import Constant, find_constants, with_values
from evolve.proposers.polish.source import Files
from evolve.proposers.polish.step import merit_of
from pool_store.records import FREE_ORIGINS, Candidate

# The optimiser needs about as many evaluations as the square of this to learn anything.
MOST_CONSTANTS = 16
EVALUATIONS_EACH = 40
# In generations: how long a tuning goes on without a gain, and when it is first judged.
PATIENCE, TRIAL = 6, 3
# A reply's numbers are a first guess, and its tuning is the one most likely to pay.
REPLY_PATIENCE = 12
STEP_SIZES = (0.7, 0.25)


class Tune:
    """Changes a program's constants and nothing else. `lead` gives the merit of the best so far."""

    name = "tune"

    def __init__(self, sign: int, lead: Callable[[], float]) -> None:
        self._sign, self._lead = sign, lead

    def size(self, parent: Candidate) -> int:
        return EVALUATIONS_EACH * min(len(tunable(parent.files)), MOST_CONSTANTS)

    async def propose(self, request: Request) -> Proposal | None:
        assert request.parent and request.parent.score is not None
        constants = tunable(request.files)
        request.random.shuffle(constants)
        constants = sorted(constants, key=lambda each: not each.bounds)[:MOST_CONSTANTS]
        constants.sort(key=lambda each: each.span)
        values = await self._optimise(request, constants, self._sign * request.parent.score)
        if values is None:
            return None
        pairs = ((each.value, each.spelt(new)) for each, new in zip(constants, values, strict=True))
        plan = ", ".join(f"{old} → {new}" for old, new in pairs if old != float(new))
        return Proposal(with_values(request.files, constants, values), plan)

    async def _optimise(
        self, request: Request, constants: Sequence[Constant], start: float
    ) -> list[float] | None:
        """The best values found, if they beat the `start` merit."""
        # It takes a second to import, which neither other commands nor the event loop should pay.
        cmaes = await asyncio.to_thread(importlib.import_module, "cmaes")
        assert request.parent
        # Numbers that have been tuned before are nearer their best than a guess is.
        step = request.random.choice(STEP_SIZES) if request.parent.origin == self.name else 0.7
        optimiser = cmaes.CMA(np.zeros(len(constants)), step, seed=request.random.getrandbits(32))
        patience = PATIENCE if request.parent.origin in FREE_ORIGINS else REPLY_PATIENCE
        progress, found, left = _Progress(start, patience), None, request.evaluations
        while left > 0 and not (progress.is_over(self._lead()) or optimiser.should_stop()):
            points = [optimiser.ask() for _ in range(min(left, optimiser.population_size))]
            left -= len(points)
            values = [list(map(value_at, constants, point)) for point in points]
            variants = (with_values(request.files, constants, each) for each in values)
            merits = await asyncio.gather(*(merit_of(request, v, self._sign) for v in variants))
            if max(merits) > progress.best:
                found = values[merits.index(max(merits))]
            progress.note(merits)
            if left:
                optimiser.tell([(p, -merit) for p, merit in zip(points, merits, strict=True)])
        return found


class _Progress:
    """Says when a tuning is not worth going on with."""

    def __init__(self, start: float, patience: int) -> None:
        self.start = self.best = start
        self._patience = patience
        self._generations = self._stale = self._flat = 0
        self._spread = 0.0

    def note(self, merits: Sequence[float]) -> None:
        self._generations += 1
        self._stale = 0 if max(merits) > self.best else self._stale + 1
        self._flat = self._flat + 1 if len(set(merits)) == 1 else 0
        self.best = max(self.best, *merits)
        if valid := [each for each in merits if each > -math.inf]:
            self._spread = self.best - statistics.median_high(valid)

    def is_over(self, lead: float) -> bool:
        reach = 2 * max(self.best - self.start, self._spread)
        hopeless = self._generations >= TRIAL and self.best + reach < lead
        return hopeless or self._flat >= 2 or self._stale >= self._patience


def tunable(files: Files) -> list[Constant]:
    """The constants worth tuning: the likes of `i + 1` only where there is nothing else."""
    constants = find_constants(files)
    return [each for each in constants if not each.minor] or constants


def value_at(constant: Constant, x: float) -> float:
    """The constant's value at a coordinate of the optimiser. At 0 it is as written."""
    x = max(-30.0, min(x, 30.0))
    if not constant.bounds:
        # A factor for each unit while far from zero, and yet a way through zero.
        scale = max(abs(constant.value) / 4, 2 * constant.integer) or 1.0
        return scale * math.sinh(math.asinh(constant.value / scale) + x)
    low, high = constant.bounds
    wide = low > 0 and high >= 100 * low
    ends = (low, high, min(max(constant.value, low), high))
    low, high, start = map(math.log, ends) if wide else ends
    # Folded at the ends, so that the optimiser meets no plateau beyond them.
    share = 1 - abs(((start - low) / (high - low) + x / 2.5) % 2 - 1)
    return (math.exp if wide else float)(low + share * (high - low))
