"""When a search should ask for no more."""

import asyncio
import math

from evolve.engine.state import SearchState

# After this many passes in a row, the proposers are taken to have nothing more.
MOST_PASSES = 200


class Control:
    """How any part of a search stops it, or tells the scheduler to look again."""

    def __init__(self) -> None:
        self.changed = asyncio.Event()
        self.reason: str | None = None
        self.failure: BaseException | None = None

    def stop(self, reason: str) -> None:
        """Nothing new starts, and what is under way is finished."""
        self.reason = self.reason or reason
        self.changed.set()

    def fail(self, error: BaseException) -> None:
        """As `stop`, but the search then raises the first such error."""
        self.reason, self.failure = "error", self.failure or error
        self.changed.set()


def steps_left(state: SearchState) -> float:
    """How many more steps could end, within the budgets that count only those that have."""
    settings, counters = state.settings, state.counters
    return min(
        (settings.patience or math.inf) - (counters.finished - counters.improved_at),
        (settings.max_evaluations or math.inf) - counters.evaluations,
    )


def spent_budget(state: SearchState) -> str | None:
    """The budget or goal that is reached, counting the requests that are open."""
    settings, counters, best = state.settings, state.counters, state.population.best
    goal = settings.stop_at
    if best and goal is not None and best.merit >= state.population.sign * goal:
        return "stop_at"
    spent = (
        ("max_time", counters.seconds, settings.max_time),
        ("max_candidates", counters.proposed + len(state.open), settings.candidate_limit),
        ("patience", counters.finished - counters.improved_at, settings.patience),
        ("max_evaluations", counters.evaluations, settings.max_evaluations),
        ("idle", state.passes, MOST_PASSES),
    )
    for name, used, most in spent:
        if most is not None and used >= most:
            return name
    return None
