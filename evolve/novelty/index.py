"""Finding a program's nearest predecessors in a long history."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from evolve.syntax.structure import SIGNATURE_BYTES, as_vector

MAX_CREATIVITY = 4.0
# A first pass over this many bytes of each signature picks the few to compare in full.
_COARSE_BYTES = 48
_SHORTLIST = 256


class NoveltyIndex:
    """The valid programs so far, at about 300 bytes each whatever their length."""

    def __init__(self) -> None:
        self._ids: list[int] = []
        self._signatures = np.zeros((64, SIGNATURE_BYTES), dtype=np.uint8)
        self._coarse = np.zeros((_COARSE_BYTES, 64), dtype=np.uint8)

    def add(self, id: int, signature: bytes) -> None:
        """Indexes a program's signature."""
        size = len(self._ids)
        if size == len(self._signatures):
            self._signatures = np.concatenate([self._signatures, np.zeros_like(self._signatures)])
            self._coarse = np.concatenate([self._coarse, np.zeros_like(self._coarse)], axis=1)
        self._signatures[size] = as_vector(signature)
        self._coarse[:, size] = self._signatures[size, :_COARSE_BYTES]
        self._ids.append(id)

    def nearest(self, signature: bytes, count: int) -> list[tuple[int, float]]:
        """Ids with their structural distance, the nearest first."""
        vector = as_vector(signature)
        rows = self._shortlist(vector)
        differences = mismatches(self._signatures.take(rows, axis=0), vector)
        order = differences.argsort(kind="stable")[:count]
        found = zip(rows[order].tolist(), differences[order].tolist(), strict=True)
        return [(self._ids[row], difference / SIGNATURE_BYTES) for row, difference in found]

    def _shortlist(self, vector: NDArray[np.uint8]) -> NDArray[np.intp]:
        size = len(self._ids)
        if size <= _SHORTLIST:
            return np.arange(size)
        unequal = self._coarse[:, :size] != vector[:_COARSE_BYTES, None]
        differences = unequal.view(np.uint8).sum(axis=0, dtype=np.uint8)
        cutoff = int(np.bincount(differences).cumsum().searchsorted(_SHORTLIST))
        closer = (differences < cutoff).nonzero()[0]
        # Of the rows that tie, the latest are the likeliest relatives.
        tied = (differences == cutoff).nonzero()[0][len(closer) - _SHORTLIST :]
        return np.concatenate([closer, tied])


def mismatches(table: NDArray[np.uint8], vector: NDArray[np.uint8]) -> NDArray[np.uint16]:
    """How many bytes of each row differ from the vector's. They are counted eight at a time."""
    counts = np.bitwise_count((table != vector).view(np.uint64))
    totals: NDArray[np.uint16] = counts.sum(axis=1, dtype=np.uint16)
    return totals


def behaviour_key(behaviour: Sequence[float]) -> int:
    """Equal for behaviours that differ only by rounding error, in all but rare cases."""
    fractions, exponents = np.frexp(np.asarray(behaviour, dtype=float))
    # Of bytes, since Python hashes -1 and -2 alike. Adding 0 makes -0 into 0.
    return hash((np.ldexp(np.round(fractions * 2**40), exponents - 40) + 0.0).tobytes())
