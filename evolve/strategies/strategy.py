"""The interface of a search strategy, and the default one."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from random import Random
from typing import Any

from evolve.novelty.member import Member
from evolve.settings import Settings
from evolve.strategies.cases import comparable
from evolve.strategies.pool import Pool

Load = Callable[[Iterable[int]], list[Member]]
# The share of parents that are drawn by their scores on single cases.
SPECIALISTS = 0.75


@dataclass(frozen=True)
class Selection:
    """A `parent`, and the `others` from which inspirations are drawn.

    `niche` comes back to `admit`. `operator` fixes what is asked for: refine, extend, fresh or
    combine. A `blind` prompt shows nothing of the search so far.
    """

    parent: Member
    others: Sequence[Member] = ()
    niche: int = 0
    operator: str | None = None
    blind: bool = False


class Strategy:
    """Chooses parents, and decides who stays. A subclass needs only `select`.

    The run owns the `pool`. Its `members` each have an `id`, a `candidate` and a `merit`, which is
    the score signed so that more is better, and `pool.best` is the best of them.
    """

    # Whether the pool ranks its members by novelty as well as by score.
    uses_novelty = True
    # Whether it holds on to no program but its `members`, and can take thousands of selections.
    # The free steps then work through it. Otherwise it hears only of their gains.
    forgets = False

    def select(self, pool: Pool, random: Random) -> Selection:
        """The next parent. It is called only when there are members."""
        raise NotImplementedError("a strategy must define select(pool, random)")

    def admit(self, pool: Pool, member: Member | None, parent: int | None, niche: int) -> None:
        """The outcome of a selection, None if nothing valid came of it. A seed has no parent."""
        if member:
            pool.admit(member)

    def members(self, pool: Pool) -> Sequence[Member]:
        """The population, for a strategy that keeps it elsewhere than in `pool`."""
        return pool.members

    def state(self) -> dict[str, Any]:
        """JSON data that is stored with every commit, so keep it small."""
        return {}

    def restore(self, state: dict[str, Any], load: Load) -> None:
        """Takes back what `state` returned, on resume. `load` turns ids into members."""


class TopK(Strategy):
    """Samples parents from the fittest few of one pool, and from its specialists."""

    forgets = True

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def select(self, pool: Pool, random: Random) -> Selection:
        return sample_top(pool, self.settings.top_k, random)


def ids(members: Iterable[Member]) -> list[int]:
    """The members' ids, in order."""
    return [member.id for member in members]


def sample_top(pool: Pool, top_k: int, random: Random, niche: int = 0) -> Selection:
    """A specialist, or one of the `top_k`: the best, then the fittest, each half as likely."""
    parent = pool.specialist(random) if top_k > 1 and random.random() < SPECIALISTS else None
    if parent is None or _is_outgrown(parent, pool):
        best = pool.best
        rest = (member for member in pool.fittest() if member is not best)
        top = [best, *islice((m for m in rest if not _is_outgrown(m, pool)), top_k - 1)]
        parent = random.choices(top, [0.5**place for place in range(len(top))])[0]
    return Selection(parent, others_than(parent, pool.members), niche)


def _is_outgrown(member: Member, pool: Pool) -> bool:
    """Whether it is a seed that a later program beats, with no case on which it is ahead."""
    if member.candidate.origin != "seed":
        return False
    later = [other for other in pool.members if other.candidate.origin != "seed"]
    # Several seeds are several approaches, and each has its chance until its own child beats it.
    if len(later) < len(pool.members) - 1:
        later = [other for other in later if other.candidate.parent == member.id]
    return any(
        other.merit > member.merit
        and not (comparable([member, other]) and (member.cases > other.cases).any())
        for other in later
    )


def others_than(parent: Member, members: Iterable[Member]) -> list[Member]:
    """The members less the parent."""
    return [member for member in members if member.id != parent.id]
