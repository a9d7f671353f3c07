"""A search's progress in plain text."""

from bisect import bisect_right

from evaluators.problem import RATING
from evolve.engine.monitor import Snapshot
from evolve.settings import Settings
from evolve.text import cause, duration, number, one_line
from pool_store.records import Candidate

BARS = "▁▂▃▄▅▆▇█"
CURVE_WIDTH = 48
RECENT_OUTCOMES = 5


class Trail:
    """The best merit over the time that this process has been searching."""

    def __init__(self) -> None:
        self.first: Snapshot | None = None
        self._points: list[tuple[float, float]] = []

    def note(self, snapshot: Snapshot) -> None:
        self.first = self.first or snapshot
        if not self._points and snapshot.baseline:
            self._points.append((self.first.seconds, snapshot.baseline.merit))
        if snapshot.best and (not self._points or snapshot.best.merit > self._points[-1][1]):
            self._points.append((snapshot.seconds, snapshot.best.merit))

    def curve(self, now: float) -> str:
        points = list(self._points)
        if not points:
            return ""
        (start, low), high = points[0], points[-1][1]
        times = [start + (now - start) * (n + 1) / CURVE_WIDTH for n in range(CURVE_WIDTH - 1)]
        merits = [points[bisect_right(points, t, key=lambda p: p[0]) - 1][1] for t in times]
        # Halved, since the difference of two scores may overflow.
        span = (high / 2 - low / 2) or 1.0
        heights = [(merit / 2 - low / 2) / span for merit in [*merits, high]]
        return "".join(BARS[round(height * (len(BARS) - 1))] for height in heights)


def share_done(settings: Settings, now: Snapshot) -> float:
    """Of whichever budget is nearest its end."""
    used = [
        (now.finished, now.limit),
        (now.seconds, settings.max_time),
        (now.evaluations, settings.max_evaluations),
        (now.cost or 0.0, settings.max_cost),
    ]
    return max((min(1.0, spent / limit) for spent, limit in used if limit), default=0.0)


def time_left(settings: Settings, first: Snapshot, now: Snapshot) -> str:
    """An estimate in words, from the share of the budgets spent between two snapshots."""
    done, since = share_done(settings, now), share_done(settings, first)
    if now.paused:
        return "paused"
    if done <= since:
        return "estimating time left"
    return f"{duration((1 - done) * (now.seconds - first.seconds) / (done - since))} left"


def outcome_line(candidate: Candidate, leads: bool = False) -> str:
    """One line on how a candidate fared."""
    label = candidate.operator or candidate.origin
    if candidate.status != "ok":
        return f"{candidate.id:>4} {label:<8} {candidate.status:<9} {cause(candidate.error, 100)}"
    news = "[model-judged]  " * (RATING in candidate.metrics) + "best so far  " * leads
    score, plan = number(candidate.score), one_line(candidate.plan, 100)
    return f"{candidate.id:>4} {label:<8} {'ok':<9} {score:<10} {news}{plan}".rstrip()
