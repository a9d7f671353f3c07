"""The things a run stores. Each is written once and never changes."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

T = TypeVar("T", bound="DataclassInstance")

# The origins of the steps that cost evaluations alone, of which a run may have very many.
FREE_ORIGINS = frozenset({"tune", "mutate", "continue", "merge", "simplify"})


def join_files(files: Mapping[str, str]) -> str:
    """A program as one text: the file itself, or each of several under its name."""
    if len(files) == 1:
        return next(iter(files.values()))
    return "\n".join(f"==> {path} <==\n{text}" for path, text in sorted(files.items()))


def is_storable(text: str) -> bool:
    """Whether the text is free of NULs and lone surrogates. Encoding is quicker than searching."""
    try:
        return b"\0" not in text.encode()
    except UnicodeEncodeError:
        return False


def amended(original: T, /, **changes: Any) -> T:
    """`dataclasses.replace` without `__init__`, which is slow in a wide, frozen dataclass."""
    fields, values = original.__dataclass_fields__, original.__dict__
    if len(values) > len(fields):
        # The rest are cached properties, which the changes may outdate.
        values = {name: values[name] for name in fields}
    if len(values := values | changes) > len(fields):
        raise TypeError(f"{type(original).__name__} has no field {min(values.keys() - fields)}")
    copy = object.__new__(type(original))
    object.__setattr__(copy, "__dict__", values)
    return copy


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """A program and its verdict. `files` is empty when the reply could not be applied.

    `origin` is `seed`, `user`, `rescore` or the name of a proposer, such as `model`. Scores compare
    only within an `epoch`: a new one starts when the run is rescored under a changed evaluator.
    """

    id: int
    status: str
    origin: str = "model"
    epoch: int = 0
    parent: int | None = None
    partner: int | None = None
    repair_of: int | None = None
    model: str | None = None
    operator: str | None = None
    plan: str = ""
    files: Mapping[str, str] = field(default_factory=dict, repr=False)
    score: float | None = None
    samples: Sequence[float] = ()
    metrics: Mapping[str, Any] = field(default_factory=dict)
    private: Mapping[str, Any] = field(default_factory=dict, repr=False)
    feedback: str = field(default="", repr=False)
    behaviour: Sequence[float] | None = field(default=None, repr=False)
    cases: Sequence[float] | None = field(default=None, repr=False)
    construction: str | None = field(default=None, repr=False)
    error: str | None = None
    evaluator_fault: bool = False
    output: str = field(default="", repr=False)
    node: str | None = None
    seconds: float = 0.0
    tokens: int = 0
    cost: float | None = 0.0
    digest: str | None = field(default=None, repr=False)
    signature: bytes | None = field(default=None, repr=False)
    p_creativity: float | None = None
    created: float = field(default_factory=time.time, repr=False)

    @property
    def code(self) -> str | None:
        return join_files(self.files) if self.files else None


@dataclass(frozen=True, kw_only=True)
class Call:
    """One paid reply. Its `key` is unique in the run, so that nothing is bought twice.

    A reply that was asked to write a program has its `candidate` id, and in `request` whatever
    the engine needs to apply it after a crash.
    """

    key: str
    purpose: str
    model: str
    prompt: Sequence[Mapping[str, str]]
    reply: str
    prompt_tokens: int
    reply_tokens: int
    cost: float | None
    truncated: bool = False
    logprob: float | None = None
    candidate: int | None = None
    request: Mapping[str, Any] = field(default_factory=dict)
    created: float = field(default_factory=time.time)


@dataclass(frozen=True)
class Measurement:
    """A named figure about a candidate. A `value` of None means missing, which is not 0."""

    candidate: int
    measure: str
    value: float | None
    detail: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Event:
    """Something that happened to the run after `candidates` candidates, such as a user's hint."""

    key: str
    kind: str
    candidates: int
    detail: Mapping[str, Any] = field(default_factory=dict)
    created: float = field(default_factory=time.time)


Record = Candidate | Call | Measurement | Event


@dataclass(frozen=True)
class Header:
    """The part of a run that changes: what it searches for, how, and where it has got to."""

    problem: Mapping[str, Any]
    settings: Mapping[str, Any]
    state: Mapping[str, Any]


@dataclass(frozen=True)
class Spend:
    """`cost` sums the calls with a known price; `unpriced` counts the others."""

    calls: int = 0
    tokens: int = 0
    cost: float = 0.0
    unpriced: int = 0
