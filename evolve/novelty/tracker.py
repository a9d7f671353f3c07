"""Measuring the novelty of each valid program while a search runs."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from evolve.models.budget import BudgetSpent
from evolve.models.types import ProviderError
from evolve.novelty import measurements
from evolve.novelty.embedder import VECTOR, unpacked
from evolve.novelty.features import FeatureCache
from evolve.novelty.member import Member
from evolve.novelty.raters import Novelty, Rater
from evolve.novelty.structural import Predecessors, novelty_added
from evolve.settings import Settings
from evolve.syntax.structure import Features
from pool_store.reader import Reader
from pool_store.records import FREE_ORIGINS, Candidate, Measurement, amended

# A pool is recorded again once this share of it is new, so a large one costs no more to keep.
TURNOVER = 1 / 16
# Comparing more would hold up the event loop for over a millisecond.
MANY_FEATURES = 4000


class StoredMembers:
    """Makes members, of stored candidates with the run's own paid figures too."""

    def __init__(self, reader: Reader, sign: int, settings: Settings) -> None:
        self.reader = reader
        self.measure = settings.measure
        self._sign = sign
        self._figures: dict[int, Measurement] = {}
        self._vectors: dict[int, Measurement] = {}
        if self.measure == "embedding":
            self._figures = measurements.figures(reader, "embedding", settings.embedding_model)
            self._vectors = measurements.figures(reader, VECTOR, settings.embedding_model)
        elif self.measure == "judge":
            # The judge can change when a run is resumed; the latest has the last word.
            for judge in (*measurements.models_of(reader, "judge"), settings.judge):
                self._figures |= measurements.figures(reader, "judge", judge)

    def load(self, ids: Iterable[int]) -> list[Member]:
        """Stored candidates as the members they were."""
        ids = list(ids)
        found = self.reader.by_id(ids)
        return [self.member(found[id], self._paid(id)) for id in ids]

    def member(self, candidate: Candidate, paid: Novelty | None) -> Member:
        """A `paid` measure replaces the structural one in the objective."""
        assert candidate.score is not None
        merit = self._sign * candidate.score
        if paid is None:
            return Member(candidate, merit, candidate.p_creativity, sign=self._sign)
        judged = self.measure == "judge"
        return Member(candidate, merit, paid.p_creativity, paid.embedding, judged, self._sign)

    def _paid(self, id: int) -> Novelty | None:
        if self.measure == "structure":
            return None
        figure, vector = self._figures.get(id), self._vectors.get(id)
        return Novelty(figure.value if figure else None, unpacked(vector) if vector else None)


class NoveltyTracker:
    """Rates each valid program against all before it: by structure, and by a paid `rater` too."""

    def __init__(
        self,
        members: StoredMembers,
        features: FeatureCache,
        epoch: int,
        rater: Rater | None,
        say: Callable[[str], None],
    ) -> None:
        self._members = members
        self._rater = rater
        self._say = say
        self._features = features
        self._earlier: Predecessors[tuple[int, str | None]] = Predecessors()
        self._known: set[int] = set()
        self._warned: set[str] = set()
        self._counted: set[int] = set()
        fields = ("digest", "signature", "behaviour", "plan", "origin")
        rows = members.reader.outline(*fields, status="ok", epoch=epoch)
        for row in (row for row in rows if row.origin not in FREE_ORIGINS):
            self._count(row)
            if rater:
                rater.recall(row)

    async def measure(self, candidate: Candidate) -> tuple[Candidate, Member | None]:
        """The candidate with its P-creativity, and the member that it makes if it is valid."""
        if candidate.status != "ok":
            return candidate, None
        candidate = amended(candidate, p_creativity=await self._structural(candidate))
        paid = await self._rated(self._rater, candidate) if self._rater else None
        return candidate, self._members.member(candidate, paid)

    def unrated(self, candidate: Candidate) -> Member:
        """The member that a free step makes. It is no idea, so it has no P-creativity."""
        paid = None if self._members.measure == "structure" else Novelty(None)
        return self._members.member(candidate, paid)

    def census(self, after: int, members: Sequence[Member]) -> list[Measurement]:
        """The pool's members after a candidate, if they have changed, for entropy over time."""
        ids = {member.id for member in members}
        if not ids or len(ids - self._counted) < TURNOVER * len(ids):
            return []
        self._counted = ids
        return [Measurement(after, measurements.CENSUS, None, {"members": sorted(ids)})]

    async def _structural(self, candidate: Candidate) -> float:
        assert candidate.signature is not None
        own = await self._features.of(candidate.digest, candidate.files)
        repeats = self._earlier.repeats(candidate.behaviour)
        nearest = [] if repeats else self._earlier.nearest(candidate.signature)
        # Before any wait, so that of two like programs in flight only the first is new.
        self._count(candidate)
        # Free steps are no predecessors, but what one gave a program is not that program's idea.
        relatives = (candidate.parent, candidate.partner)
        nearest += [(id, None) for id in relatives if id is not None and id not in self._known]
        if repeats:
            return 0.0
        earlier = await self._recalled(nearest)
        if len(own) > MANY_FEATURES:
            return await asyncio.to_thread(novelty_added, own, earlier)
        return novelty_added(own, earlier)

    def _count(self, row: Any) -> None:
        self._earlier.add((row.id, row.digest), row.signature, row.behaviour)
        self._known.add(row.id)

    async def _recalled(self, programs: Sequence[tuple[int, str | None]]) -> list[Features]:
        """Those that are not in memory, as after a resume, are analysed again on the workers."""
        held = {id: self._features.get(digest) for id, digest in programs}
        found = [features for features in held.values() if features is not None]
        if missing := [id for id, features in held.items() if features is None]:
            stored = await asyncio.to_thread(self._members.reader.by_id, missing)
            jobs = (
                self._features.of(each.digest, each.files) for each in stored.values() if each.files
            )
            found += await asyncio.gather(*jobs)
        return found

    async def _rated(self, rater: Rater, candidate: Candidate) -> Novelty:
        """The candidate has been paid for, so it is kept whatever becomes of its rating."""
        try:
            novelty = await rater.rate(candidate)
        except (BudgetSpent, ProviderError) as error:
            self._warn(type(error).__name__, candidate, str(error))
            return Novelty(None)
        if novelty.p_creativity is None:
            self._warn("unreadable", candidate, f"the {self._members.measure} gave no rating")
        return novelty

    def _warn(self, kind: str, candidate: Candidate, why: str) -> None:
        if kind not in self._warned:
            self._warned.add(kind)
            self._say(f"Warning: the P-creativity of candidate {candidate.id} is missing: {why}")
