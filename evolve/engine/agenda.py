"""Which free step comes next, and on which program."""

from dataclasses import dataclass
from random import Random
from typing import Any

from evaluators.problem import Problem
from evolve.engine.allowance import Allowance
from evolve.engine.state import SearchState
from evolve.engine.stopping import spent_budget
from evolve.proposers.base import Fetch, Request
from evolve.proposers.polish.constants import skeleton
from evolve.proposers.polish.continuing import Continue, takes_warm_start
from evolve.proposers.polish.effort import Effort
from evolve.proposers.polish.merge import Merge, merged
from evolve.proposers.polish.mutate import Mutate
from evolve.proposers.polish.simplify import Simplify
from evolve.proposers.polish.step import FreeStep
from evolve.proposers.polish.tune import Tune
from evolve.strategies.strategy import Selection
from pool_store.records import Candidate, amended

# Every commit stores the agenda's lists, so they are short.
REMEMBERED, GAINS = 64, 8
# Programs that the lists no longer name are let go when there are this many in all.
MOST_HELD = 2 * (REMEMBERED + GAINS)
# How often one program is tuned, or continued, before it is taken to have no more to give.
TRIES = 3
# The share of a reply's evaluations, or of the run's budget, that is left for simplifying.
CLOSING = 0.1
# Programs longer than this are not read for constants or changes while the search waits.
MOST_CHARACTERS = 100_000


@dataclass(frozen=True)
class Turn:
    """A step and its request. It `repeats` a stored program, or `replaces` an equal best."""

    step: FreeStep
    request: Request
    parent: Candidate
    repeats: bool = False
    replaces: bool = False


class Agenda:
    """First tunes what is new, then merges gains, then shares the time. It simplifies last."""

    def __init__(
        self, state: SearchState, allowance: Allowance, problem: Problem, fetch: Fetch
    ) -> None:
        saved, sign = state.polish, state.population.sign
        self._state, self._saved, self._population = state, saved, state.population
        self._allowance, self._noisy, self._fetch = allowance, problem.noisy, fetch
        self._effort = Effort(saved)
        self._tune = Tune(sign, lambda: sign * (self._best.score or 0.0))
        self._mutate, self._continue, self._merge = Mutate(), Continue(sign), Merge()
        self._simplify = Simplify(sign, bool(problem.validation))
        # The programs that the lists name. The latest may not have reached the store yet.
        self._held: dict[int, Candidate] = {}
        self._running: list[tuple[str, int]] = []
        self._merged_into: int | None = None

    def note_reply(self, request: Request, candidate: Candidate) -> None:
        """A reply has been scored, which earns evaluations."""
        saved = self._saved
        saved.credit += self._allowance.per_reply
        saved.passes = 0
        if self._allowance.per_reply and candidate.status == "ok" and self._is_workable(candidate):
            self._note_gain(request.parent, candidate)
            shape = skeleton(candidate.files)
            if shape not in saved.skeletons or self._population.is_best(candidate):
                saved.skeletons = [*saved.skeletons, shape][-REMEMBERED:]
                saved.untuned = [*saved.untuned, (candidate.id, request.niche)][-REMEMBERED:]
                self._held[candidate.id] = candidate

    def next_turn(self, left: int, slots: int) -> Turn | None:
        """A step of at most `left` evaluations, or of one, if any applies to the parent drawn."""
        self._saved.steps += 1
        kept = self._kept_for_closing()
        turn = self._closing_turn() if left <= kept or self.is_late() else None
        if turn is None:
            turn = self._fresh_turn() or self._merge_turn() or self._shared_turn(slots)
            left -= kept * (left > kept)
        return turn and self._begun(turn, left)

    def last_turn(self, left: int) -> Turn | None:
        """What is left to do when no other step applies."""
        turn = self._closing_turn()
        return turn and self._begun(turn, left)

    def finish(
        self, turn: Turn, kept: Candidate | None, gain: float, cost: float, evaluations: int
    ) -> None:
        """Takes in the outcome of a turn. `gain` is how far it raised the best merit."""
        saved, name, id = self._saved, turn.step.name, turn.parent.id
        self._running.remove((name, id))
        self._effort.note(name, gain, cost, evaluations)
        if turn.step is self._tune:
            saved.untuned = [each for each in saved.untuned if each[0] != id]
        if turn.step is not self._mutate:
            saved.tried = [*saved.tried, (name, id)][-REMEMBERED:]
        if kept and not (turn.replaces or turn.repeats):
            self._note_gain(turn.parent, kept)
        if len(self._held) > MOST_HELD:
            wanted = {id for id, _ in saved.untuned} | {id for gain in saved.gains for id in gain}
            self._held = {id: each for id, each in self._held.items() if id in wanted}

    def is_late(self) -> bool:
        """Whether --max-time is so near that it is time to simplify."""
        limit = self._state.settings.max_time
        return limit is not None and self._state.counters.seconds > (1 - CLOSING / 2) * limit

    @property
    def _best(self) -> Candidate:
        assert self._population.best
        return self._population.best.candidate

    def _begun(self, turn: Turn, left: int) -> Turn:
        self._running.append((turn.step.name, turn.parent.id))
        left //= self._allowance.price(turn.parent)
        evaluations = max(1, min(left, turn.step.size(turn.parent)))
        if evaluations == turn.request.evaluations:
            return turn
        return amended(turn, request=amended(turn.request, evaluations=evaluations))

    def _note_gain(self, parent: Candidate | None, child: Candidate) -> None:
        sign = self._population.sign
        if parent and sign * (child.score or 0.0) > sign * (parent.score or 0.0):
            self._saved.gains = [*self._saved.gains, (parent.id, child.id)][-GAINS:]
            self._held |= {parent.id: parent, child.id: child}
            self._merged_into = None

    def _kept_for_closing(self) -> int:
        settings, allowance = self._state.settings, self._allowance
        whole = (settings.max_evaluations or 0) if allowance.alone else allowance.per_reply
        kept = int(CLOSING * whole)
        if self._replies_have_ended:
            # This best is the one that a person will read.
            kept = min(kept * self._state.counters.finished, whole // 2)
        return 0 if self._noisy else min(kept, self._simplify.size(self._best))

    @property
    def _replies_have_ended(self) -> bool:
        state = self._state
        waiting = state.open or state.counters.proposed > state.counters.finished
        return not (self._allowance.alone or waiting) and spent_budget(state) is not None

    def _closing_turn(self) -> Turn | None:
        best, seed = self._best, self._population.baseline
        done = best.origin == "simplify" and not self._replies_have_ended
        # Under noise, a cut that costs a little cannot be told from one that costs nothing.
        if self._noisy or done or not self._is_due(self._simplify, best, 1):
            return None
        # Without the construction, which must not do the work of the code that is cut.
        cold, seeds = amended(best, construction=None), (seed.candidate,) if seed else ()
        return amended(self._turn(self._simplify, cold, inspirations=seeds), replaces=True)

    def _fresh_turn(self) -> Turn | None:
        for id, niche in self._saved.untuned:
            if ("tune", id) not in self._running:
                if self._tune.size(program := self._program(id)):
                    return self._turn(self._tune, program, niche=niche)
                self._saved.untuned = [each for each in self._saved.untuned if each[0] != id]
        return None

    def _merge_turn(self) -> Turn | None:
        best = self._best
        for pair in self._saved.gains if self._merged_into != best.id else ():
            base, gain = map(self._program, pair)
            if self._is_workable(best) and merged(base.files, best.files, gain.files):
                self._saved.gains = [each for each in self._saved.gains if each != pair]
                return self._turn(self._merge, best, partner=gain, inspirations=(base,))
        self._merged_into = best.id
        return None

    def _shared_turn(self, slots: int) -> Turn | None:
        random = Random(f"{self._state.settings.seed}/polish/{self._saved.steps}")
        selection = self._population.select_free(random)
        turns = {"continue": self._continued, "mutate": self._mutated, "tune": self._tuned}
        # A tuning fills several sandboxes, and its cost is not known until it ends.
        tunings = sum(name == "tune" for name, _ in self._running)
        names = [name for name in turns if name != "tune" or tunings <= slots // 8]
        return next(filter(None, (turns[n](selection) for n in self._effort.ranked(names))), None)

    def _continued(self, selection: Selection) -> Turn | None:
        best = self._best
        if not self._is_due(self._continue, best, TRIES):
            return None
        members = sorted(self._population.members(), key=lambda member: -member.merit)
        base = next(filter(takes_warm_start, (best, *(m.candidate for m in members))), best)
        effort = 2 ** (1 + self._saved.tried.count(("continue", best.id)))
        partner = None if base is best else base
        turn = self._turn(self._continue, best, base=base, partner=partner, effort=effort)
        return amended(turn, repeats=True)

    def _mutated(self, selection: Selection) -> Turn | None:
        parent, others = selection.parent.candidate, tuple(m.candidate for m in selection.others)
        if not (self._allowance.affords(parent) and self._mutate.size(parent)):
            return None
        return self._turn(self._mutate, parent, niche=selection.niche, inspirations=others)

    def _tuned(self, selection: Selection) -> Turn | None:
        if not self._is_due(self._tune, parent := selection.parent.candidate, TRIES):
            return None
        return self._turn(self._tune, parent, niche=selection.niche)

    def _is_due(self, step: FreeStep, program: Candidate, tries: int) -> bool:
        key = (step.name, program.id)
        if key in self._running or self._saved.tried.count(key) >= tries:
            return False
        return self._is_workable(program) and step.size(program) > 0

    def _program(self, id: int) -> Candidate:
        if id not in self._held:
            self._held |= self._fetch([id])
        return self._held[id]

    def _turn(self, step: FreeStep, parent: Candidate, **more: Any) -> Turn:
        # Below zero, so that free steps leave the numbers of the replies' requests as they are.
        numbers = dict.fromkeys(("number", "batch"), -self._saved.steps)
        names = dict.fromkeys(("proposer", "model", "operator"), step.name)
        fields = {"parent": parent, "base": parent, **numbers, **names, **more}
        return Turn(step, amended(self._state.blank, **fields), parent)

    def _is_workable(self, program: Candidate) -> bool:
        short = sum(map(len, program.files.values())) <= MOST_CHARACTERS
        return short and self._allowance.affords(program)
