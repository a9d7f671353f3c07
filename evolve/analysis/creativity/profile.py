"""What a run's stored figures say about its creativity. Free, and safe during a live run."""

from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evolve.analysis.creativity.conclusion import Conclusion, conclude, is_proposed
from evolve.analysis.creativity.entropy import entropy
from evolve.analysis.creativity.ideas import FIELDS, NEW_IDEA, Idea, grouped, summarised
from evolve.novelty import measurements
from evolve.runs.stored import StoredRun
from evolve.strategies.pool import ranks
from evolve.text import number
from pool_store.records import FREE_ORIGINS

# Exploration is a share of this many of the latest candidates.
WINDOW = 20
METHODS = {
    "structure": "structure added to the nearest earlier programs (a proxy)",
    "embedding": "angle to the nearest earlier program, embedded by {}",
    "judge": "judged by {} against the nearest earlier programs",
}
Series = list[tuple[int, float]]


@dataclass(frozen=True)
class Rating:
    """One valid program. None means that the figure is missing, which is not 0."""

    id: int
    p_creativity: float | None
    impact: float
    reason: str | None = None
    h_creativity: float | None = None
    h_reason: str | None = None
    idea: int | None = None
    origin: str = "model"


@dataclass(frozen=True, kw_only=True)
class Profile:
    """`candidates` are the valid programs, seeds included. A series pairs ids with values.

    Free steps are among them and in their parents' `ideas`, but in no mean or share. `correlation`
    is Spearman's, of P-creativity and impact. It and `feasibility` are None while there is too
    little to compute them from.
    """

    measure: str
    method: str
    candidates: list[Rating]
    impact_method: str
    feasibility: float | None
    correlation: float | None
    exploration: Series
    exploration_method: str
    entropy: Series
    entropy_method: str
    ideas: list[Idea]
    conclusion: Conclusion
    h_method: str | None = None

    @property
    def compared(self) -> list[Rating]:
        """The programs that were rated on their own merit: neither seeds nor free steps."""
        return _compared(self.candidates)


def profile(
    run: StoredRun, measure: str | None = None, models: Mapping[str, str] | None = None
) -> Profile:
    """By default the run's own measure. `models` says whose figures to read, by measure."""
    measure = measure or run.settings.measure
    epoch = run.counters.epoch
    rows = list(run.reader.outline(*FIELDS, "digest", "p_creativity", epoch=epoch))
    valid = [row for row in rows if row.status == "ok"]
    model, human_judge = (_model(run, each, models or {}) for each in (measure, "human"))
    verdicts = measurements.figures(run.reader, measure, model)
    human = measurements.figures(run.reader, "human", human_judge)
    impact, impact_method = _impact(run, valid)
    own = {
        row.id: (row.p_creativity, None) if measure == "structure" else _told(verdicts.get(row.id))
        for row in valid
    }
    # A program without its paid rating still has an idea.
    novelty = {r.id: r.p_creativity if own[r.id][0] is None else own[r.id][0] for r in valid}
    idea_of = grouped(rows, novelty)
    ratings = {
        id: Rating(
            id, value, impact(row.score), why, *_told(human.get(id)), idea_of[id], row.origin
        )
        for row, (id, (value, why)) in zip(valid, own.items(), strict=True)
    }
    steps, asked = _steps(rows, ratings), sum(map(is_proposed, rows))
    ideas, (groups, what) = summarised(rows, idea_of, run.sign), pools(run, valid)
    return Profile(
        measure=measure,
        method=METHODS[measure].format(model or "no model yet"),
        candidates=list(ratings.values()),
        impact_method=impact_method,
        feasibility=len(steps) / asked if asked else None,
        correlation=_correlation(_compared(ratings.values())),
        exploration=_exploration(steps),
        exploration_method=(
            f"share of the last {WINDOW} valid candidates with P-creativity of {NEW_IDEA:g} or "
            "more; a duplicate counts as 0"
        ),
        entropy=[(id, entropy([idea_of[each] for each in members])) for id, members in groups],
        entropy_method=f"nats, over {what}, clustered by idea",
        ideas=ideas,
        conclusion=conclude(rows, ideas, novelty, run.sign, run.problem["target"]),
        h_method=human_judge and f"judged by {human_judge} against the nearest human solutions",
    )


def spearman(first: Sequence[float], second: Sequence[float]) -> float | None:
    """None for fewer than three pairs, or if either side is constant."""
    if len(first) < 3 or len(set(first)) < 2 or len(set(second)) < 2:
        return None
    return float(np.corrcoef(ranks(np.array(first)), ranks(np.array(second)))[0, 1])


def pools(run: StoredRun, valid: Sequence[Any]) -> tuple[list[tuple[int, list[int]]], str]:
    """The pool after each candidate that changed it, and what these groups are.

    `valid` are rows with an `id` and an `origin`.
    """
    known = {row.id for row in valid}
    census = run.reader.measurements(measurements.CENSUS).items()
    recorded = [(id, each.detail["members"]) for id, each in census]
    # Members of another epoch, or stored since `valid` was read, are not known.
    if recorded := [(id, ids) for id, ids in recorded if known.issuperset(ids)]:
        return recorded, "the pool"
    size = run.settings.pool_size
    own = [row.id for row in valid if row.origin not in FREE_ORIGINS]
    windows = [(id, own[max(0, at + 1 - size) : at + 1]) for at, id in enumerate(own)]
    return windows, f"the last {size} valid programs"


def _compared(ratings: Iterable[Rating]) -> list[Rating]:
    return [each for each in ratings if each.origin != "seed" and each.origin not in FREE_ORIGINS]


def _model(run: StoredRun, measure: str, chosen: Mapping[str, str]) -> str | None:
    if measure == "structure":
        return None
    return chosen.get(measure) or next(reversed(measurements.models_of(run.reader, measure)), None)


def _told(figure: Any) -> tuple[float | None, str | None]:
    return (figure.value, figure.detail.get("reason")) if figure else (None, None)


def _impact(run: StoredRun, valid: Sequence[Any]) -> tuple[Callable[[float], float], str]:
    if not valid:
        return lambda score: 0.0, "no valid program yet"
    sign, target = run.sign, run.problem["target"]
    seeds = [sign * row.score for row in valid if row.origin == "seed"]
    start = max(seeds, default=sign * valid[0].score)
    if target is not None and sign * target > start:
        end, goal = sign * target, "the target"
    else:
        end = max(sign * row.score for row in valid)
        why = "there is no target" if target is None else "the start already meets the target"
        goal = f"the run's best, as {why}"

    def impact(score: float) -> float:
        # Halved, so that the difference of two huge scores stays finite.
        gain, span = sign * score / 2 - start / 2, end / 2 - start / 2
        return min(1.0, max(0.0, gain / span)) if span else 0.0

    origin = "the seed's score" if seeds else "the first valid score"
    return impact, f"from {origin} ({number(sign * start)}) to {goal} ({number(sign * end)})"


def _steps(rows: Sequence[Any], ratings: Mapping[int, Rating]) -> list[tuple[int, float | None]]:
    """The proposed programs that are valid or repeat a valid one, with their P-creativity."""
    digests = {row.digest for row in rows if row.status == "ok"}
    return [
        (row.id, ratings[row.id].p_creativity if row.status == "ok" else 0.0)
        for row in rows
        if is_proposed(row)
        and (row.status == "ok" or (row.status == "duplicate" and row.digest in digests))
    ]


def _exploration(steps: Sequence[tuple[int, float | None]]) -> Series:
    window: deque[bool] = deque(maxlen=WINDOW)
    series = []
    for id, p_creativity in steps:
        if p_creativity is not None:
            window.append(p_creativity >= NEW_IDEA)
            series.append((id, sum(window) / len(window)))
    return series


def _correlation(ratings: Sequence[Rating]) -> float | None:
    pairs = [(each.p_creativity, each.impact) for each in ratings if each.p_creativity is not None]
    return spearman([pair[0] for pair in pairs], [pair[1] for pair in pairs])
