"""The account of a speed-up: what the patch gains, and what each of its changes does."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from evolve.text import cause, fenced, one_line
from pool_store.records import Candidate, Measurement

if TYPE_CHECKING:
    from pool_store.reader import Reader

FILE = "account.md"
# The names of the two measurements that hold it.
GAIN, TRIMMED = "gain", "trimmed"


@dataclass(frozen=True)
class Entry:
    """One change. `gain` is the patch's speed with it over that without, if that could be timed."""

    places: Sequence[str]
    added: int
    removed: int
    candidate: int
    plan: str
    kept: bool = True
    gain: float | None = None
    interval: Sequence[float] | None = None
    note: str = ""

    def __str__(self) -> str:
        timed = [_ratio(self.gain, self.interval)] if self.gain and self.interval else []
        verdict = "; ".join(filter(None, [*timed, self.note]))
        return f"{'; '.join(self.places)} (+{self.added} -{self.removed}): {verdict}"


@dataclass(frozen=True)
class Account:
    """A best program's changed `files` after trimming, and the fresh `gain` of just those."""

    files: Mapping[str, str]
    entries: Sequence[Entry]
    gain: Measurement
    bench: str
    test: str

    @classmethod
    def of(cls, reader: "Reader", best: Candidate) -> "Account | None":
        """None for another kind of problem, or until the search has been finished."""
        if (trimmed := reader.measurements(TRIMMED).get(best.id)) is None:
            return None
        detail, gain = trimmed.detail, reader.measurements(GAIN)[best.id]
        entries = [Entry(**entry) for entry in detail["entries"]]
        return cls(detail["files"], entries, gain, detail["bench"], detail["test"])

    @property
    def confirmed(self) -> bool:
        """Whether the patch is faster beyond noise."""
        return self.gain.value is not None and self.gain.detail["interval"][0] > 0

    def verdict(self) -> str:
        """The result in a sentence."""
        detail = self.gain.detail
        if self.gain.value is None:
            return f"No gain is confirmed: {cause(detail['error'])}"
        low, high = (1 + bound for bound in detail["interval"])
        speed = (
            f"{1 + self.gain.value:.3f} times as fast as the original "
            f"(95% interval {low:.3f} to {high:.3f}, {detail['pairs']} fresh pairs)"
        )
        if self.confirmed:
            return f"The patch passes the tests and is {speed}."
        return f"No gain is confirmed: the patch timed at {speed}."

    def sections(self) -> Iterator[tuple[str, list[Entry]]]:
        """The changes in the patch, the largest gain first, and then those left out."""
        ordered = sorted(self.entries, key=lambda entry: -(entry.gain or 0))
        for title, kept in (("Changes, and what each gains", True), ("Left out", False)):
            if entries := [entry for entry in ordered if entry.kept == kept]:
                yield title, entries

    def markdown(self) -> str:
        """For the description of a pull request."""
        parts = ["# Speed-up", self.verdict(), "The benchmark, and the tests:"]
        parts.append(fenced(f"{self.bench}\n{self.test}", "sh"))
        for title, entries in self.sections():
            lines = (f"- {_plain(str(entry))} (candidate {entry.candidate})" for entry in entries)
            parts += [f"## {title}", "\n".join(lines)]
        plans = {entry.candidate: entry.plan for entry in self.entries if entry.kept and entry.plan}
        if plans:
            lines = (f"- Candidate {id}: {_plain(plans[id])}" for id in sorted(plans))
            parts += ["## The plans, as they were proposed", "\n".join(lines)]
        return "\n\n".join(parts) + "\n"


def _ratio(ratio: float, interval: Sequence[float]) -> str:
    return f"{ratio:.3f}x, from {interval[0]:.3f} to {interval[1]:.3f}"


def _plain(text: str) -> str:
    """A model's words and a file's name are no markup."""
    return "".join(f"\\{sign}" if sign in "\\*_[]<>`" else sign for sign in one_line(text, 2000))
