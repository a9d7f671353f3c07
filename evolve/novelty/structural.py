"""The free measure of P-creativity: how much structure a program adds to those before it."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from operator import and_
from typing import Generic, TypeVar

from evolve.novelty.index import MAX_CREATIVITY, NoveltyIndex, behaviour_key
from evolve.syntax.structure import Features, Structure

Behaviour = Sequence[float] | None
Key = TypeVar("Key")
NEIGHBOURS = 8
# Sizes in features, of which a line of code has about three.
SHORT_PROGRAM, LONG_PROGRAM = 30, 400
# What a program that is all new rates at least, however short: the rubric's new method.
ALL_NEW = 3.0


class Predecessors(Generic[Key]):
    """The valid programs so far, among which a new one finds those to be rated against."""

    def __init__(self) -> None:
        self._index = NoveltyIndex()
        # Each signature is indexed once, so that tuned copies cannot fill a neighbourhood.
        self._signatures: list[bytes] = []
        self._latest: dict[bytes, Key] = {}
        self._behaviours: set[int] = set()

    def add(self, key: Key, signature: bytes, behaviour: Behaviour) -> None:
        """Counts a program among them."""
        if signature not in self._latest:
            self._index.add(len(self._signatures), signature)
            self._signatures.append(signature)
        self._latest[signature] = key
        if behaviour:
            self._behaviours.add(behaviour_key(behaviour))

    def repeats(self, behaviour: Behaviour) -> bool:
        """Whether one of them has this behaviour."""
        return bool(behaviour and behaviour_key(behaviour) in self._behaviours)

    def nearest(self, signature: bytes) -> list[Key]:
        """The keys of the few that are nearest in structure."""
        found = self._index.nearest(signature, NEIGHBOURS)
        return [self._latest[self._signatures[at]] for at, _ in found]


def novelty_added(own: Features, earlier: Sequence[Features]) -> float:
    """A rating from 0 to 4 of the features in `own` that the `earlier` programs lack.

    A feature that none of them has counts whole. One that is only missing from the closest counts
    half, since that is a known part put to a new use. What was deleted does not count. The first
    program is 4 by convention.
    """
    if not earlier:
        return MAX_CREATIVITY
    # A bit is set for each feature lacked. Integers combine far sooner than small arrays do.
    lacking = [
        int.from_bytes((each.take(each.searchsorted(own), mode="clip") != own).tobytes())
        for each in earlier
    ]
    added = (reduce(and_, lacking).bit_count() + min(map(int.bit_count, lacking))) / 2
    # A longer program must add more, but only up to a point: a method is no longer for being in it.
    enough = 2 * math.sqrt(min(len(own), LONG_PROGRAM) + SHORT_PROGRAM)
    by_amount = MAX_CREATIVITY * (1 - math.pow(0.5, added / enough))
    return round(max(by_amount, ALL_NEW * added / len(own)), 3)


def ratings(programs: Iterable[tuple[Structure, Behaviour]]) -> Iterator[float]:
    """What a live run would rate these programs, in this order."""
    earlier: Predecessors[Features] = Predecessors()
    for structure, behaviour in programs:
        nearest = earlier.nearest(structure.signature)
        yield 0.0 if earlier.repeats(behaviour) else novelty_added(structure.features, nearest)
        earlier.add(structure.features, structure.signature, behaviour)
