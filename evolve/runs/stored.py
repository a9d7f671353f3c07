"""A stored run as the commands and reports read it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from evolve import config
from evolve.novelty.member import Member
from evolve.runs.folder import RunFolder
from evolve.runs.outputs import diff
from evolve.runs.state import Counters, SavedState
from evolve.settings import Settings
from evolve.strategies import pareto
from evolve.strategies.pool import Pool, Standing
from pool_store.records import Candidate, Header, Spend

if TYPE_CHECKING:
    from pool_store.reader import Reader


@dataclass(frozen=True)
class StoredRun:
    """A run opened for reading. Its header is read once, so its figures agree while it goes on."""

    folder: RunFolder
    reader: "Reader"

    @classmethod
    def at(cls, folder: RunFolder) -> "StoredRun":
        return cls(folder, folder.reader())

    @cached_property
    def header(self) -> Header:
        return self.reader.header()

    @property
    def problem(self) -> Mapping[str, Any]:
        """See `Task.summary`."""
        return self.header.problem

    @cached_property
    def state(self) -> SavedState:
        """Where the search had got to at its last commit."""
        return SavedState.of(self.header)

    @property
    def counters(self) -> Counters:
        """How far the search has come."""
        return self.state.counters

    @property
    def evaluations(self) -> int:
        """How often the search ran the evaluator. Version 1 did not count, so its rows tell."""
        if self.state.version > 1:
            return self.counters.evaluations
        rows = self.reader.outline("node", "samples")
        return sum(1 + len(row.samples) * (len(row.samples) > 1) for row in rows if row.node)

    @cached_property
    def settings(self) -> Settings:
        """The settings of its latest start or resume."""
        return config.layered(config.stored(self.header.settings))

    @property
    def sign(self) -> int:
        return 1 if self.problem["direction"] == "maximize" else -1

    @cached_property
    def best(self) -> Candidate | None:
        return self._fetched(self.state.population.best)

    @cached_property
    def baseline(self) -> Candidate | None:
        """The best of the seeds."""
        return self._fetched(self.state.population.baseline)

    @cached_property
    def spend(self) -> Spend:
        parts = self.reader.spend().values()
        return Spend(*(sum(getattr(part, name) for part in parts) for name in vars(Spend())))

    @property
    def cost(self) -> float | None:
        return None if self.spend.unpriced else float(self.spend.cost)

    @cached_property
    def pool_ids(self) -> set[int]:
        """The ids of the pool's members."""
        return set(self.state.pool)

    def standings(self) -> list[Standing]:
        """The pool, the fittest first, with novelty by structure and behaviour."""
        found = self.reader.by_id(self.pool_ids).values()
        members = [Member(each, self.sign * (each.score or 0.0), sign=self.sign) for each in found]
        return Pool(len(members), self.settings.novelty_weight, members).standings()

    def front(self) -> list[int]:
        """The ids on the Pareto front of the whole history; none without objectives."""
        front: list[Any] = []
        if objectives := self.problem["objectives"]:
            for row in self.reader.outline("metrics", status="ok", epoch=self.counters.epoch):
                front = pareto.advance(front, row, objectives)
        return [row.id for row in front]

    def change(self, candidate: Candidate) -> str:
        """The diff from the program that the candidate's reply edited."""
        call = self.reader.call_for(candidate.id)
        id = call.request["base"] if call else candidate.parent
        base = None if id is None else self.reader.candidate(id)
        return diff(base.files if base else {}, candidate.files) if candidate.files else ""

    def _fetched(self, id: int | None) -> Candidate | None:
        return None if id is None else self.reader.candidate(id)
