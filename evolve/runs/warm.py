"""The warm start from which a stored candidate was evaluated."""

from typing import TYPE_CHECKING

from pool_store.records import Candidate, Measurement

if TYPE_CHECKING:
    from pool_store.reader import Reader

_MEASURE = "warm start"


def warm_start_of(reader: "Reader", candidate: Candidate) -> str | None:
    """Its parent's construction. A rescored program had that of its original."""
    if candidate.parent is None:
        stored = reader.measurements(_MEASURE).get(candidate.id)
        return str(stored.detail["construction"]) if stored else None
    parent = reader.by_id([candidate.parent])[candidate.parent]
    return warm_start_of(reader, parent) if candidate.origin == "rescore" else parent.construction


def seed_warm_start(seed: Candidate, construction: str | None) -> list[Measurement]:
    """The record, if any is due, by which a seed keeps a warm start that no parent holds."""
    detail = {"construction": construction}
    return [Measurement(seed.id, _MEASURE, None, detail)] if construction else []
