"""Useful difference: being good on the cases where the others are not."""

from collections.abc import Sequence
from random import Random

import numpy as np

from evolve.novelty.member import Member, Vector

# Lexicase selection has nearly always ended by then, unless the members left are alike.
MOST_DRAWN_CASES = 64


def comparable(members: Sequence[Member]) -> bool:
    """Whether all have a score for each of the same several cases."""
    count = len(members[0].candidate.cases or ()) if members else 0
    return count > 1 and all(len(member.cases) == count for member in members)


class Leads:
    """How far each member of a pool is ahead of each other, over the cases on which it is ahead."""

    def __init__(self) -> None:
        self._table = np.zeros((0, 0))

    def add(self, member: Member, others: list[Member]) -> None:
        """Appends a member to the `others`, who are those in the table."""
        count = len(others)
        grown = np.zeros((count + 1, count + 1))
        grown[:count, :count] = self._table
        if others:
            # Divided first, so that no sum overflows.
            parts = 2 * len(member.cases)
            ahead = member.cases / parts - np.array([other.cases for other in others]) / parts
            grown[count, :count] = np.maximum(ahead, 0).sum(axis=1)
            grown[:count, count] = np.maximum(-ahead, 0).sum(axis=1)
        self._table = grown

    def remove(self, position: int) -> None:
        """Forgets the member at a position."""
        kept = np.arange(len(self._table)) != position
        self._table = self._table[kept][:, kept]

    def novelty(self, members: list[Member]) -> Vector:
        """Each member's least lead over a better member: 0 if one is as good on every case."""
        place = np.lexsort(([m.id for m in members], [-m.merit for m in members])).argsort()
        least: Vector = np.where(place < place[:, None], self._table, np.inf).min(axis=1)
        return least


class Lexicase:
    """Epsilon-lexicase selection (La Cava et al., 2016) among comparable members."""

    def __init__(self, members: Sequence[Member]) -> None:
        self._members = list(members)
        # Quartered, so that no difference overflows.
        self._scores = np.array([member.cases for member in members]).T / 4
        self._tolerances = _middle(np.abs(self._scores - _middle(self._scores)))[:, 0]

    def draw(self, random: Random) -> Member:
        """Takes the cases in a random order, and keeps those near the best on each."""
        left, count = list(range(len(self._members))), len(self._scores)
        for case in random.sample(range(count), min(count, MOST_DRAWN_CASES)):
            scores = self._scores[case].tolist()
            enough = max(scores[at] for at in left) - float(self._tolerances[case])
            left = [at for at in left if scores[at] >= enough]
            if len(left) == 1:
                break
        return self._members[random.choice(left)]


def _middle(rows: Vector) -> Vector:
    """The lower median of each row, as a column. Of two members, it tolerates nothing."""
    return np.sort(rows)[:, [(rows.shape[1] - 1) // 2]]
