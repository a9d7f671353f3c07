"""A bounded pool whose members are ranked by score and novelty."""

from collections.abc import Iterable
from dataclasses import dataclass
from operator import attrgetter
from random import Random
from typing import NamedTuple

import numpy as np

from evolve.novelty.distances import Distances
from evolve.novelty.member import Member, Vector
from evolve.strategies.cases import Leads, Lexicase, comparable

# A lead on some cases shows that a difference is useful, so it counts for more than a distance.
LEAD_WORTH = 3
_id, _merit = attrgetter("id"), attrgetter("merit")


@dataclass(frozen=True)
class Standing:
    """`score_rank` and `novelty` are ranks within the pool, from 0 (lowest) to 1."""

    member: Member
    score_rank: float
    novelty: float
    fitness: float


class _Ranking(NamedTuple):
    """The members' positions, the fittest first, and each one's figures by its position."""

    order: list[int]
    score_rank: Vector
    novelty: Vector
    fitness: Vector


class Pool:
    """At most `size` members. A newcomer replaces the least fit, but never the best."""

    def __init__(self, size: int, novelty_weight: float, members: Iterable[Member] = ()) -> None:
        self.size = size
        self.weight = novelty_weight
        self.members: list[Member] = []
        self._table: Distances | Leads = Leads()
        self._best: Member | None = None
        self._ranking: _Ranking | None = None
        self._lexicase: Lexicase | None = None
        # Twins stay here, since the members of a stored pool or of several islands may be such.
        for member in members:
            self._compete(member)

    @property
    def best(self) -> Member:
        """The member with the best score; of equals, the earliest."""
        self._best = self._best or max(self.members, key=_by_score)
        return self._best

    def admit(self, member: Member) -> None:
        """The newcomer is ranked with the members; the least fit of them all leaves.

        Unless the weight is 0, it has only a member of the same behaviour to beat, if there is one.
        """
        if member.id in map(_id, self.members):
            return
        if member.candidate.origin == "simplify":
            # It is the best in its parent's place, though it may only tie with it.
            for parent in [m for m in self.members if m.id == member.candidate.parent]:
                self._remove(parent)
        if twin := self._twin_of(member):
            if (member.merit, -member.length) <= (twin.merit, -twin.length):
                return
            self._remove(twin)
        self._compete(member)

    def specialist(self, random: Random) -> Member | None:
        """A member that excels on some of the cases, by lot; None without cases or weight."""
        if self._lexicase is None and self.weight and comparable(self.members):
            self._lexicase = Lexicase(self.members)
        return self._lexicase.draw(random) if self._lexicase else None

    def fittest(self) -> list[Member]:
        """The members, the fittest first. Ties go to the better score, then to the earlier."""
        return [self.members[at] for at in self._ranked().order]

    def standings(self) -> list[Standing]:
        """The `fittest`, with their ranks."""
        order, *figures = self._ranked()
        rows = list(zip(self.members, *(each.tolist() for each in figures), strict=True))
        return [Standing(*rows[at]) for at in order]

    def _ranked(self) -> _Ranking:
        if self._ranking is None:
            score_rank = ranks(np.fromiter(map(_merit, self.members), float))
            table = self._fit_table(self.members)
            novelty = ranks(table.novelty(self.members))
            weights = 1 - self.weight, self.weight * (LEAD_WORTH if type(table) is Leads else 1)
            fitness = ((weights[0] * score_rank + weights[1] * novelty) / sum(weights)).round(9)
            ids = np.fromiter(map(_id, self.members), int)
            order = np.lexsort((ids, -score_rank, -fitness))
            self._ranking = _Ranking(order.tolist(), score_rank, novelty, fitness)
        return self._ranking

    def _twin_of(self, member: Member) -> Member | None:
        if not self.weight or member.behaviour_key is None:
            return None
        return next((m for m in self.members if m.behaviour_key == member.behaviour_key), None)

    def _compete(self, member: Member) -> None:
        if len(self.members) == self.size and self._is_hopeless(member):
            return
        before = self._ranking, self._lexicase
        self._fit_table([*self.members, member]).add(member, self.members)
        self.members.append(member)
        self._best = self._best and max(self._best, member, key=_by_score)
        self._ranking = self._lexicase = None
        if len(self.members) > self.size:
            second, last = (self.members[at] for at in self._ranked().order[-2:])
            lowest = second if last is self.best else last
            self._remove(lowest)
            if lowest is member:
                self._ranking, self._lexicase = before

    def _is_hopeless(self, member: Member) -> bool:
        """Whether it is sure to rank last, as most free variants are, and need not be ranked."""
        if member.merit >= min(map(_merit, self.members)):
            return False
        if not self.weight:
            return True
        return _by_leads([*self.members, member]) and bool((member.cases <= self.best.cases).all())

    def _remove(self, member: Member) -> None:
        self._table.remove(self.members.index(member))
        self.members.remove(member)
        if member is self._best:
            self._best = None
        self._ranking = self._lexicase = None

    def _fit_table(self, ranked: list[Member]) -> Distances | Leads:
        """The members' table, of the kind that can rank these."""
        kind = Leads if _by_leads(ranked) else Distances
        if not isinstance(self._table, kind):
            self._table = kind()
            for at, member in enumerate(self.members):
                self._table.add(member, self.members[:at])
        return self._table


def _by_score(member: Member) -> tuple[float, int]:
    return member.merit, -member.id


def _by_leads(members: list[Member]) -> bool:
    """Whether the cases measure novelty. A paid measure was asked for, and so comes first."""
    return comparable(members) and not any(m.judged or m.embedding is not None for m in members)


def ranks(values: Vector) -> Vector:
    """From 0 for the least to 1 for the greatest; equal values share their mean rank."""
    if len(values) < 2:
        return np.ones(len(values))
    ordered = np.sort(values)
    below, through = ordered.searchsorted(values), ordered.searchsorted(values, side="right")
    return (below + through - 1) / (2 * (len(values) - 1))
