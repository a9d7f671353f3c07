"""From a proposal or a program to a candidate with a verdict."""

import asyncio
import hashlib
import statistics
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from random import Random
from typing import Any

from evaluators.jobs import Evaluation, Job
from evaluators.verdict import fault
from evolve.engine.rating import PlanJudge
from evolve.models.keys import redact
from evolve.models.task_model import PromptFailed
from evolve.novelty.features import FeatureCache
from evolve.problem.task import Task
from evolve.proposers.base import Request
from evolve.proposers.journalled import draft
from evolve.runs.state import Counters
from evolve.settings import Settings
from evolve.syntax.structure import Structure, as_change
from evolve.workers.base import Workers
from pool_store.reader import Reader
from pool_store.records import Call, Candidate, amended

# Whether a merit would be the best so far.
Leads = Callable[[float], bool]
# Verdicts that hold only under the limits of their time.
OVER_LIMIT = ("timeout", "memory")
# Applying a longer reply on the event loop would keep other replies from being stored.
LONG_CHARACTERS = 200_000
_SAID = ("feedback", "error", "output", "metrics", "private")


class Measurer:
    """Scores programs in the sandbox, each once, and a would-be leader of a noisy problem again.

    `seen` maps the digest of each program that has been evaluated to its candidate.
    """

    def __init__(
        self,
        task: Task,
        settings: Settings,
        workers: Workers,
        counters: Counters,
        seen: dict[str, int],
    ) -> None:
        self.task, self.settings, self.workers, self.counters = task, settings, workers, counters
        self.seen = seen
        self.features = FeatureCache(self.analyse)
        self._watch = task.watch()

    async def run(self, job: Job, counted: bool = True) -> Evaluation:
        """One evaluation. Only those of the search itself are `counted` against its budget."""
        self.counters.evaluations += counted
        try:
            evaluation = await self.workers.evaluate(job)
        except PromptFailed as error:
            # A figure taken beside the search is stored once, so it is better left for a resume.
            if not counted:
                raise
            evaluation = fault(str(error))
        self._watch.check()
        # The evaluator sees the whole environment, so what it says could hold a key.
        said = {name: _redacted(value) for name in _SAID if (value := getattr(evaluation, name))}
        return amended(evaluation, **said) if said else evaluation

    async def trial(self, job: Job) -> Evaluation:
        """An evaluation that a proposer asks for, if --max-evaluations allows it."""
        most = self.settings.max_evaluations
        if most is not None and self.counters.evaluations >= most:
            return Evaluation("invalid", error="not scored: the run's --max-evaluations is spent")
        return await self.run(job)

    async def score(
        self, program: Candidate, leads: Leads, warm_start: str | None = None
    ) -> Candidate:
        """The program with its verdict. One that was seen before is not evaluated again."""
        structure = await self.analyse(program.files)
        digest, bonus = structure.digest, 0.0
        if self.task.problem.plan:
            # A judge reads names and comments too, and has yet to add its rating.
            text = (program.code or "").encode("utf-8", "replace")
            digest = hashlib.blake2b(text, digest_size=16).hexdigest()
            bonus = self.task.problem.plan_weight
        program = amended(program, digest=digest, epoch=self.counters.epoch)
        if (first := self.seen.setdefault(digest, program.id)) != program.id:
            error = f"the same program as candidate {first}"
            return amended(program, status="duplicate", error=error)
        job = Job(program.files, seed=self.seed_for(program.id, 0), construction=warm_start)
        candidate = amended(program, **vars(await self.run(job)))
        if self.task.problem.noisy and candidate.score is not None:
            candidate = amended(candidate, samples=(candidate.score,))
            if leads(self.task.sign * candidate.samples[0] + bonus):
                candidate = await self.remeasured(candidate, job)
        if valid := candidate.status == "ok":
            self.features.keep(digest, structure.features)
        return amended(candidate, signature=structure.signature if valid else None)

    async def analyse(self, files: Mapping[str, str]) -> Structure:
        """A program's digest and signature. For several files, that is of its change alone."""
        task = self.task
        structure = await self.workers.analyse(files, task.entries)
        if not task.seeds or len(task.seeds[0]) == 1:
            return structure
        return await asyncio.to_thread(as_change, structure, files, task.seeds[0], task.entries)

    def seed_for(self, id: int, measurement: int | str) -> int:
        """A problem that is not noisy sees one seed throughout, so that its scores compare."""
        if not self.task.problem.noisy:
            return 0
        return Random(f"{self.settings.seed}/evaluate/{id}/{measurement}").randrange(2**31)

    async def remeasured(self, candidate: Candidate, job: Job) -> Candidate:
        """The first score is left out of the mean: it was singled out for being lucky."""
        seeds = [self.seed_for(candidate.id, n + 1) for n in range(self.settings.remeasure)]
        repeats = await asyncio.gather(*(self.run(amended(job, seed=seed)) for seed in seeds))
        for repeat in repeats:
            if repeat.score is None:
                return amended(candidate, **vars(repeat), samples=())
        samples = tuple(repeat.score for repeat in repeats if repeat.score is not None)
        # `mean` is exact, where a sum of floats could overflow.
        verdict = {**vars(repeats[-1]), "score": statistics.mean(samples), "samples": samples}
        return amended(candidate, **verdict)


@dataclass(frozen=True)
class Evaluator:
    """Applies a proposal, measures the program, and has a model judge it if there is a plan."""

    measurer: Measurer
    judge: PlanJudge | None

    async def evaluate(self, request: Request, call: Call, leads: Leads) -> Candidate:
        """The candidate that a stored proposal makes."""
        drafting = partial(draft, request, call, self.measurer.task.problem.editable)
        long = len(call.reply) + sum(map(len, request.files.values())) > LONG_CHARACTERS
        program = await asyncio.to_thread(drafting) if long else drafting()
        if not program.files:
            return amended(program, epoch=self.measurer.counters.epoch)
        return await self.score(program, leads, request.warm_start)

    async def score(
        self, program: Candidate, leads: Leads, warm_start: str | None = None
    ) -> Candidate:
        """A whole program with its verdict."""
        return await self.judged(await self.measurer.score(program, leads, warm_start))

    async def judged(self, candidate: Candidate) -> Candidate:
        """A measured program with its rating, where one is due."""
        if self.judge and candidate.status == "ok":
            candidate = await self.judge.rate(candidate)
        if candidate.evaluator_fault:
            # That says nothing about the program, which may come again.
            self.measurer.seen.pop(candidate.digest or "", None)
        return candidate


def seen_programs(reader: Reader, counters: Counters) -> dict[str, int]:
    """The stored programs whose verdict still stands, by digest."""
    return {
        row.digest: row.id
        for row in reader.outline("digest", "status", "evaluator_fault", epoch=counters.epoch)
        if row.digest
        and row.status != "duplicate"
        and not row.evaluator_fault
        and not (row.status in OVER_LIMIT and row.id < counters.limits_since)
    }


def _redacted(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _redacted(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_redacted(item) for item in value]
    return redact(value) if isinstance(value, str) and value else value
