"""A valid program with what its novelty is measured by."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import final

import numpy as np
from numpy.typing import NDArray

from evolve.novelty.index import behaviour_key
from pool_store.records import Candidate

Vector = NDArray[np.float64]


@final
@dataclass(frozen=True, eq=False)
class Member:
    """A valid candidate. `merit` is its score, signed so that more is always better.

    `p_creativity`, from 0 to 4, is by the run's own measure. Within a pool an `embedding` replaces
    structure in the distances, and a `judged` P-creativity replaces the distances altogether.
    """

    candidate: Candidate
    merit: float
    p_creativity: float | None = None
    embedding: Vector | None = field(default=None, repr=False)
    judged: bool = False
    # What turned the score into the merit: 1 or -1.
    sign: int = 1

    @cached_property
    def id(self) -> int:
        return self.candidate.id

    @cached_property
    def behaviour(self) -> Vector:
        return np.array(self.candidate.behaviour or (), dtype=float)

    @cached_property
    def behaviour_key(self) -> int | None:
        """Equal for the same behaviour or, without one, the same score on every case and in all."""
        if self.candidate.behaviour:
            return behaviour_key(self.candidate.behaviour)
        return behaviour_key((self.merit, *self.candidate.cases)) if self.candidate.cases else None

    @cached_property
    def cases(self) -> Vector:
        """The score on each case, signed like `merit`. It is empty if the problem gives none."""
        return np.array([self.sign * each for each in self.candidate.cases or ()], dtype=float)

    @cached_property
    def length(self) -> int:
        """The number of characters in the program."""
        return sum(map(len, self.candidate.files.values()))
