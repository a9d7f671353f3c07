"""How novel each member of a pool is among the others."""

import numpy as np

from evolve.novelty.index import mismatches
from evolve.novelty.member import Member, Vector
from evolve.syntax import structure

_SPARE = 8


class Distances:
    """The distances between a pool's members in form and in behaviour; NaN where there is none."""

    def __init__(self) -> None:
        # It has rows and columns to spare, so that a member comes and goes without a copy.
        self._table = np.zeros((2, 0, 0))
        self._count = 0
        self._has_behaviours = False

    def add(self, member: Member, others: list[Member]) -> None:
        """Appends a member to the `others`, who are those in the table."""
        count = len(others)
        if count == self._table.shape[1]:
            room = [(0, 0), (0, _SPARE), (0, _SPARE)]
            self._table = np.pad(self._table, room, constant_values=np.nan)
        self._has_behaviours |= bool(member.candidate.behaviour)
        form = self._table[0]
        form[count, :count] = form[:count, count] = _form_distances(member, others)
        # No member is its own neighbour.
        form[count, count] = np.inf
        if self._has_behaviours:
            behaviour, distances = self._table[1], _behaviour_distances(member, others)
            behaviour[count, :count] = behaviour[:count, count] = distances
            behaviour[count, count] = np.nan
        self._count = count + 1

    def remove(self, position: int) -> None:
        """Forgets the member at a position."""
        self._count -= 1
        if position < self._count:
            self._table[:, position:-1] = self._table[:, position + 1 :]
            self._table[:, :, position:-1] = self._table[:, :, position + 1 :]

    def novelty(self, members: list[Member]) -> Vector:
        """Each member's distance to its nearest neighbour, as the pool is now."""
        if any(m.p_creativity is not None for m in members if m.judged):
            verdicts = np.array([m.p_creativity if m.judged else None for m in members], float)
            # A missing verdict is no reason to rank a program first or last.
            return np.where(np.isnan(verdicts), np.nanmedian(verdicts), verdicts)
        distances = self._table[0, : len(members), : len(members)]
        if self._has_behaviours:
            distances = _blended(distances, self._table[1, : len(members), : len(members)])
        nearest: Vector = distances.min(axis=1, initial=np.inf)
        return nearest


def _blended(form: Vector, behaviour: Vector) -> Vector:
    # Behaviours have no natural scale, so the pool's own spread serves as one.
    spread = np.fmax.reduce(behaviour, axis=None, initial=0.0) or 1.0
    blend = np.where(np.isnan(behaviour), form, (form + behaviour / spread) / 2)
    blend[behaviour == 0] = 0.0
    return blend


def _form_distances(member: Member, others: list[Member]) -> Vector:
    signatures = b"".join([other.candidate.signature or b"" for other in others])
    table = structure.as_vector(signatures).reshape(len(others), structure.SIGNATURE_BYTES)
    own = structure.as_vector(member.candidate.signature or b"")
    distances: Vector = mismatches(table, own) / structure.SIGNATURE_BYTES
    if member.embedding is not None:
        for at, other in enumerate(others):
            if other.embedding is not None:
                distances[at] = 1 - float(member.embedding @ other.embedding)
    return distances


def _behaviour_distances(member: Member, others: list[Member]) -> Vector:
    """The mean relative difference, which weighs every case alike whatever its size."""
    distances = np.full(len(others), np.nan)
    own = member.behaviour
    if not len(own):
        return distances
    if alike := [at for at, other in enumerate(others) if len(other.behaviour) == len(own)]:
        table = np.array([others[at].behaviour for at in alike]) / 2
        sizes = np.abs(table) + np.abs(own / 2)
        distances[alike] = (np.abs(table - own / 2) / np.where(sizes, sizes, 1)).mean(axis=1)
        distances[[at for at in alike if others[at].behaviour_key == member.behaviour_key]] = 0
    return distances
