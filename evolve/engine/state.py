"""The state of a search: who is in the pool, what has been asked, and what to ask next.

Nothing here waits, so each change can be committed together with the record that caused it.
"""

import time
from collections.abc import Sequence
from random import Random
from typing import Any

from evolve.engine.awaited import AwaitedResults
from evolve.engine.population import Population
from evolve.engine.repairs import could_lead, repairable
from evolve.novelty.member import Member
from evolve.proposers.base import Fetch, Proposal, Request, RunContext
from evolve.proposers.history import READ, TACTICS
from evolve.proposers.journalled import to_call
from evolve.proposers.llm.edits.parse import parse
from evolve.runs.state import MODEL, SavedState
from evolve.settings import Settings
from evolve.strategies.operators import Bandit, operator_weights
from evolve.strategies.strategy import Selection, ids
from pool_store.records import Call, Candidate, amended

# The most paths that a model may ask to read for one change.
MOST_WANTED = 24


class SearchState:
    """`in_dollars` says that every model has a price, so that the bandit need not count tokens."""

    def __init__(
        self,
        saved: SavedState,
        settings: Settings,
        population: Population,
        context: RunContext,
        fetch: Fetch,
        in_dollars: bool,
    ) -> None:
        self.settings = settings
        self.counters = saved.counters
        self.polish = saved.polish
        self.population = population
        self.context = context
        # How many requests in a row a proposer has passed on.
        self.passes = 0
        self.awaited = AwaitedResults()
        self._plugins = saved.plugins
        self._bandit = Bandit(dict(saved.bandit))
        self._in_dollars = in_dollars
        # Amending this takes a quarter of the time of making a request.
        self.blank = Request(number=0, batch=0, model="", operator="", context=context)
        requests = [Request.restored(each, fetch, context) for each in saved.requests]
        # Requests that someone is answering, and those that are yet to be handed out.
        self.open = {each.number: each for each in requests if each.expires is not None}
        self._queue = [each for each in requests if each.expires is None]

    def ask(self, proposers: Sequence[str], expires: float | None = None) -> Request:
        """The next request, for one of `proposers`. One that `expires` outlasts the process."""
        arms = self._arms(proposers)
        if not self._queue:
            self._plan_batch(arms)
        request = self._queue.pop(0)
        # It may have been planned for a model or a proposer that is not on offer now.
        arm = request.model if request.model in arms else next(iter(arms))
        proposer = arm if arm in proposers else MODEL
        request = amended(
            request, proposer=proposer, model=arm, expires=expires, **self._news(request)
        )
        self.open[request.number] = request
        return request

    def record(self, request: Request, proposal: Proposal) -> Call:
        """The request has its proposal, which takes the next candidate's id."""
        call = to_call(request, proposal, self.counters.next_id)
        del self.open[request.number]
        self.population.answered(request.base)
        self.counters.next_id += 1
        self.counters.proposed += 1
        self.passes = 0
        return call

    def tell(
        self, request: Request, call: Call, candidate: Candidate, member: Member | None
    ) -> None:
        """Takes in the verdict on a proposal. `member` is None unless it is valid."""
        self.awaited.arrived(request)
        self.counters.finished += 1
        if member and self.population.leads(member.merit):
            self.counters.improved_at = self.counters.finished
        cost = (call.cost or 0.0) if self._in_dollars else candidate.tokens
        self._bandit.reward(request.model, request.operator, self._gain(request, member), cost)
        self.context.history.note(candidate, member and member.p_creativity)
        if sequel := self._sequel(request, call, candidate):
            self._queue.insert(0, amended(sequel, number=self._take_number(), expires=None))
        else:
            self.population.finish_sibling(request.batch, member)

    def drop(self, request: Request, refused: bool = False) -> None:
        """The request will get no proposal: it was passed on, expired or was `refused`."""
        del self.open[request.number]
        self.population.finish_sibling(request.batch, None)
        if refused and request.base and not request.failed:
            self.population.refused(request.base)
        self.passes += not refused and request.expires is None

    def add(self, candidate: Candidate, member: Member | None) -> None:
        """Takes in a program that no request led to."""
        if candidate.origin == "seed":
            self.counters.seeded += 1
            self.counters.next_id = candidate.id + 1
        if member:
            self.population.add(member)

    def take_id(self) -> int:
        """The id for a candidate that no request led to."""
        self.counters.next_id += 1
        return self.counters.next_id - 1

    def save(self) -> SavedState:
        """The stored form. Requests that were being answered are asked again first."""
        return SavedState(
            saved_at=time.time(),
            counters=self.counters,
            pool=ids(self.population.members()),
            population=self.population.save(),
            history=self.context.history.save(),
            bandit=self._bandit.arms,
            requests=[each.saved for each in (*self.open.values(), *self._queue)],
            plugins=self._plugins,
            polish=self.polish,
        )

    def _news(self, request: Request) -> dict[str, object]:
        """The fields that tell a request how the search stands now."""
        best, seed = self.population.best, self.population.baseline
        news: dict[str, object] = {"baseline": seed and seed.candidate}
        if request.blind:
            return news
        return news | {
            "best": best and best.candidate,
            "recent": tuple(self.context.history.recent),
        }

    def _sequel(self, request: Request, call: Call, candidate: Candidate) -> Request | None:
        """The request again with the files that its reply asked for, or a repair, or nothing."""
        if candidate.status == READ:
            wanted = tuple(dict.fromkeys([*parse(call.reply).reads, *request.wanted]))
            more = len(request.wanted) < len(wanted) <= MOST_WANTED
            return amended(request, wanted=wanted) if more else None
        # Only a proposer that reads prompts can be told what went wrong.
        if not (call.prompt and request.repairs < self.settings.repairs and repairable(candidate)):
            return None
        if not could_lead(request, candidate, self.population):
            return None
        base = candidate if candidate.files else request.base
        return amended(request, base=base, failed=candidate, repairs=request.repairs + 1)

    def _tactic_due(self) -> bool:
        """Whether the next request should ask for a new tactic, as a few do after each stall."""
        counters, settings = self.counters, self.settings
        waited = counters.finished - max(counters.improved_at, counters.stalled_at)
        if 0 < settings.stall_after <= waited and not counters.tactics_due:
            counters.stalled_at = counters.finished
            counters.tactics_due = TACTICS if settings.planner_model else 1
        due, counters.tactics_due = counters.tactics_due, max(counters.tactics_due - 1, 0)
        return bool(due)

    def _arms(self, proposers: Sequence[str]) -> dict[str, float]:
        """Whom the bandit can choose, with their weights. Each model is an arm of its own."""
        models = self.settings.models
        weights = zip(models, self.settings.model_weight or [1.0] * len(models), strict=False)
        others = {name: 1.0 for name in proposers if name != MODEL}
        return {**dict(weights if MODEL in proposers else ()), **others}

    def _gain(self, request: Request, member: Member | None) -> float:
        if member is None:
            return 0.0
        if self.population.leads(member.merit):
            return 1.0
        before = request.parent.score if request.parent else None
        return 0.5 if before is not None and member.merit > self.population.sign * before else 0.0

    def _plan_batch(self, arms: dict[str, float]) -> None:
        number = self.counters.next_request
        # A generator for each batch leaves no random state to store.
        random = Random(f"{self.settings.seed}/batch/{number}")
        selection = self.population.select(random)
        self.population.open_batch(number, selection)
        for _ in range(self.settings.batch):
            self._queue.append(self._sibling(number, selection, arms, random))

    def _sibling(
        self, batch: int, selection: Selection | None, arms: dict[str, float], random: Random
    ) -> Request:
        arm, operator = self._bandit.choose(arms, self._operators(selection), random)
        fields = {"number": self._take_number(), "batch": batch, "model": arm, "operator": operator}
        if selection:
            fields |= self._building_on(selection, operator, random)
        return amended(self.blank, **fields)

    def _building_on(self, selection: Selection, operator: str, random: Random) -> dict[str, Any]:
        """The fields of a request that come from its selection."""
        if not (selection.operator or selection.blind) and self._tactic_due():
            operator = "tactic"
        others, wanted = list(selection.others), self.settings.inspirations
        drawn = [each.candidate for each in random.sample(others, min(len(others), wanted + 1))]
        partner = drawn.pop() if operator == "combine" and drawn else None
        exploring = self.settings.novelty_weight > 0 and not selection.blind
        return {
            "operator": operator,
            "directed": exploring or operator != "refine",
            "blind": selection.blind,
            "niche": selection.niche,
            "parent": selection.parent.candidate,
            "base": selection.parent.candidate,
            "partner": partner,
            "inspirations": tuple(drawn[:wanted]),
        }

    def _operators(self, selection: Selection | None) -> dict[str, float]:
        if selection is None:
            return {"draft": 1.0}
        if selection.operator:
            return {selection.operator: 1.0}
        return operator_weights(
            self.settings.novelty_weight,
            self.settings.crossover,
            self.context.history.p_creativity,
            has_partner=bool(selection.others),
        )

    def _take_number(self) -> int:
        self.counters.next_request += 1
        return self.counters.next_request - 1
