"""The loop's second half: free steps, of whose many variants only the kept ones are stored."""

import time
from collections.abc import Callable, Coroutine
from typing import Any

from evaluators.jobs import Job
from evolve.engine.agenda import Agenda, Turn
from evolve.engine.allowance import SPENT, Allowance, StepEvaluations
from evolve.engine.loop import Loop
from evolve.models.budget import BudgetSpent
from evolve.novelty.member import Member
from pool_store.records import Candidate, amended

# After this many steps in a row without a program to try, there is taken to be none.
MOST_PASSES = 200
# How much of the count of evaluations a crash can lose.
COMMIT_SECONDS = 2.0
# Amending this takes a quarter of the time of making a candidate.
_BLANK = Candidate(id=0, status="ok")


class Polisher:
    """Runs free steps. As in the loop, no `await` parts a change of state from its commit."""

    def __init__(self, loop: Loop, allowance: Allowance, agenda: Agenda) -> None:
        self.allowance = allowance
        self._loop, self._agenda = loop, agenda
        self._state, self._saved = loop.state, loop.state.polish
        self._population = loop.state.population
        self._measurer = loop.evaluator.measurer
        self._problem = self._measurer.task.problem
        self._running = 0
        self._out_of_money = False
        self._committed_at = loop.state.counters.seconds
        # What it can take to confirm a new best: the validation of both, and more measurements.
        self._confirming = 2 * bool(self._problem.validation)
        self._confirming += self._state.settings.remeasure * self._problem.noisy

    @property
    def behind(self) -> bool:
        """Whether further replies should wait, so that their prompts show polished programs."""
        ahead = (self._state.settings.concurrency - 1) * self.allowance.per_reply
        # The steps under way may have reserved all that --max-evaluations leaves.
        crowded = self.allowance.reserved > 0 and self.allowance.is_promised
        return crowded or (self.has_work and self._saved.credit > ahead)

    @property
    def has_work(self) -> bool:
        """Whether a step could start."""
        return self.allowance.left > 0 and bool(self._population.best) and not self._out_of_money

    def step(self, goes_on: Callable[[], bool]) -> Coroutine[Any, Any, None] | None:
        """The next step, if there is one for now. It ends early unless the search `goes_on`."""
        if not self.has_work:
            return None
        if (turn := self._next_turn(self.allowance.left - self._confirming)) is None:
            # A step under way may yet make something to work on.
            self._saved.credit *= bool(self._running)
            return None
        count = turn.request.evaluations + self._confirming
        own = StepEvaluations(self.allowance, self._measurer, count, self._saved.steps, turn.parent)
        # At --max-time a step is cancelled with all that it has found.
        late = self._agenda.is_late()
        own.goes_on = lambda: goes_on() and self._agenda.is_late() == late
        self._running += 1
        return self._run(turn, own)

    def _next_turn(self, left: int) -> Turn | None:
        while self._saved.passes < MOST_PASSES:
            if turn := self._agenda.next_turn(left, self._measurer.workers.slots):
                return turn
            self._saved.passes += 1
        return None if self._running else self._agenda.last_turn(left)

    async def _run(self, turn: Turn, own: StepEvaluations) -> None:
        try:
            variant = await self._variant(turn, own)
            if variant and self._would_lead(turn, variant):
                variant = await self._confirmed(turn, variant, own)
        except BudgetSpent:
            # The evaluator calls a model, so these steps are not free, and end with the money.
            self._out_of_money = True
            raise
        finally:
            own.release()
            self._running -= 1
        self._saved.passes = 0 if own.spent else self._saved.passes + 1
        before = self._lead
        kept = self._admit(turn, variant)
        # Seconds differ from run to run, so a repeatable one counts evaluations.
        cost = own.effort if self._state.settings.concurrency == 1 else own.seconds
        self._agenda.finish(turn, kept, self._lead - before, cost, own.spent)
        if kept or self._state.counters.seconds - self._committed_at > COMMIT_SECONDS:
            self._committed_at = self._state.counters.seconds
            await (self._loop.commit(kept) if kept else self._loop.journal.write())

    @property
    def _lead(self) -> float:
        assert self._population.best
        return self._population.best.merit

    async def _variant(self, turn: Turn, own: StepEvaluations) -> Candidate | None:
        """The step's proposal with its verdict, if it is new and valid."""
        context = amended(turn.request.context, evaluate=own.evaluate)
        request = amended(turn.request, context=context)
        proposal = await turn.step.propose(request)
        if proposal is None or proposal.program is None:
            return None
        files = request.changed(proposal.program)
        structure = await self._measurer.analyse(files)
        if structure.digest in self._measurer.seen and not turn.repeats:
            return None
        verdict = await request.evaluate(files)
        if verdict.score is None:
            return None
        return amended(
            _BLANK,
            id=request.number,
            origin=turn.step.name,
            epoch=self._state.counters.epoch,
            parent=turn.parent.id,
            partner=request.partner.id if request.partner else None,
            plan=proposal.plan,
            files=files,
            samples=(verdict.score,) * self._problem.noisy,
            **vars(verdict),
            digest=structure.digest,
            signature=structure.signature,
            created=time.time(),
        )

    def _would_lead(self, turn: Turn, variant: Candidate) -> bool:
        assert variant.score is not None
        return turn.replaces or self._population.leads(self._population.sign * variant.score)

    async def _confirmed(
        self, turn: Turn, variant: Candidate, own: StepEvaluations
    ) -> Candidate | None:
        """A would-be leader, unless it was lucky or only fits the cases that the search sees."""
        job = Job(variant.files, construction=turn.request.warm_start)
        if self._problem.noisy:
            if not own.take(self._state.settings.remeasure):
                return None
            variant = await self._measurer.remeasured(variant, job)
            if variant.score is None:
                return None
        if self._problem.validation and self._would_lead(turn, variant):
            return variant if await self._validates(variant, job, own) else None
        return variant

    async def _validates(self, variant: Candidate, job: Job, own: StepEvaluations) -> bool:
        """Whether it does at least as well as the best on the validation cases."""
        best, known = self._population.best, self._saved.validated
        assert best and variant.digest and best.candidate.digest
        digest, job = best.candidate.digest, amended(job, kind="validation")
        if digest not in known:
            verdict = await own.evaluate(amended(job, files=best.candidate.files))
            if verdict is SPENT:
                return False
            known[digest] = verdict.score
        bar, score = known[digest], (await own.evaluate(job)).score
        if score is None or (bar is not None and self._population.sign * (score - bar) < 0):
            return False
        self._saved.validated = {digest: bar, variant.digest: score}
        return True

    def _admit(self, turn: Turn, variant: Candidate | None) -> Candidate | None:
        """The variant as it is to be stored, if the population keeps it."""
        counters, member = self._state.counters, None
        if variant and (turn.repeats or variant.digest not in self._measurer.seen):
            member = self._loop.novelty.unrated(amended(variant, id=counters.next_id))
        if not self._keeps(turn, member):
            return None
        assert member and member.candidate.digest
        self._measurer.seen.setdefault(member.candidate.digest, self._state.take_id())
        if self._population.is_best(member.candidate) and not turn.replaces:
            counters.improved_at = counters.finished
        return member.candidate

    def _keeps(self, turn: Turn, member: Member | None) -> bool:
        if turn.replaces:
            return member is not None and self._population.replace_best(member, turn.request.niche)
        return self._population.offer(member, turn.parent, turn.request.niche)
