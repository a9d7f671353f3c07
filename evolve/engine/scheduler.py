"""Keeping as many steps of the loop under way as the budgets and the workers allow."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import suppress
from typing import Any

from evolve.engine.loop import Loop
from evolve.engine.monitor import Snapshot
from evolve.engine.pace import Pace
from evolve.engine.polishing import Polisher
from evolve.engine.steering import Steering
from evolve.engine.stopping import Control, spent_budget, steps_left
from evolve.errors import EvolveError, Stop
from evolve.models.budget import Budget, BudgetSpent
from evolve.models.types import ProviderError
from evolve.proposers.base import Request
from evolve.proposers.llm.proposer import ModelProposer
from evolve.runs.state import MODEL
from pool_store.records import Call

TICK_SECONDS = 0.2
# The reasons to stop that concern replies alone, after which what they earned is still spent.
POLISH_OUTLASTS = {None, "max_candidates", "max_cost", "patience", "idle"}
Consult = Callable[[Snapshot], Awaitable[str | None]]


class Scheduler:
    """Starts steps and decides when to stop. `consult` asks the co-pilot."""

    def __init__(
        self,
        loop: Loop,
        polisher: Polisher | None,
        budget: Budget,
        steering: Steering,
        control: Control,
        consult: Consult,
    ) -> None:
        self._polisher = polisher
        self._polishing: set[asyncio.Task[object]] = set()
        self._loop = loop
        self._state = loop.state
        self._counters = loop.state.counters
        self._settings = loop.state.settings
        self._budget = budget
        self._steering = steering
        self._control = control
        self._consult = consult
        self._running: set[asyncio.Task[object]] = set()
        self._pace = Pace()
        self._ticked = self._shown = time.monotonic()

    async def run(self, unscored: Sequence[tuple[Request, Call]], serve: bool = False) -> str:
        """Returns why it stopped. Paid replies are scored before a stop, unless time is up.

        To `serve` is to wait for ask and tell until `control` says stop.
        """
        backlog, self._ticked = list(unscored), time.monotonic()
        if self._settings.reflect_every and MODEL not in self._loop.proposers:
            self._loop.listeners.monitor.say("Warning: --reflect-every needs a --model to ask.")
        clock = asyncio.create_task(self._keep_waking())
        try:
            while serve or not self._out_of_time():
                self._control.changed.clear()
                while backlog and self._has_room():
                    self._start(self._loop.score(*backlog.pop(0)))
                self._dispatch()
                ending = not self._running and (self._control.reason or not serve)
                if ending and (reason := await self._when_idle()):
                    return reason
                await self._tick()
            if self._control.failure:
                raise self._control.failure
            return "max_time"
        finally:
            for task in (clock, *self._running):
                task.cancel()
            await asyncio.gather(clock, *self._running, return_exceptions=True)
            self._loop.listeners.monitor.show(self._snapshot())

    def _dispatch(self) -> None:
        while (
            self._steering.has_letters
            and not self._control.reason
            and (step := self._steering.next_step(self._has_room(), not self._waits_for_polish()))
        ):
            self._start(step)
        while (
            self._polisher
            and self._may_polish()
            and (step := self._polisher.step(self._polish_goes_on))
        ):
            self._polishing.add(self._start(step))
        while (
            self._loop.proposers and self._has_free_call() and self._has_room() and self._may_ask()
        ):
            # A user's strategy that fails has told `control` already.
            with suppress(Stop):
                task = self._start(self._reflection() or self._loop.step())
                task.add_done_callback(self._pace.note)

    def _may_polish(self) -> bool:
        if self._settings.concurrency == 1:
            has_room = not self._running
        else:
            # One more than can run, so that no sandbox waits for the coordinator.
            has_room = len(self._polishing) <= self._loop.evaluator.measurer.workers.slots
        return has_room and self._polish_goes_on()

    def _polish_goes_on(self) -> bool:
        reasons = {self._control.reason, spent_budget(self._state)}
        return not self._counters.paused and reasons <= POLISH_OUTLASTS

    def _waits_for_polish(self) -> bool:
        busy = self._settings.concurrency == 1 and bool(self._polishing)
        return busy or bool(self._polisher and self._polisher.behind and self._polish_goes_on())

    def _reflection(self) -> Coroutine[Any, Any, None] | None:
        counters, every = self._counters, self._settings.reflect_every
        proposer = self._loop.proposers.get(MODEL)
        due = every and counters.finished - counters.reflected_at >= every
        if not (due and isinstance(proposer, ModelProposer)):
            return None
        counters.reflected_at = counters.finished
        return proposer.reflect(self._state.context)

    def _has_room(self) -> bool:
        """At concurrency 1 each step sees the last one's result, which makes a run repeatable."""
        concurrency = self._settings.concurrency
        # Replies come in bursts, so some may wait for a sandbox without holding up further calls.
        room = concurrency + concurrency // 2 + self._loop.evaluator.measurer.workers.slots
        quick = min(self._pace.places, steps_left(self._state))
        most = 1 if concurrency == 1 else max(room, quick) + len(self._polishing)
        return len(self._running) < most

    def _has_free_call(self) -> bool:
        """A reply keeps its place while a quick evaluation runs, for the next prompt to see."""
        return self._asking() + len(self._state.awaited) < self._settings.concurrency

    def _asking(self) -> int:
        return sum(request.expires is None for request in self._state.open.values())

    def _may_ask(self) -> bool:
        waiting = self._counters.paused or self._copilot_due() or self._waits_for_polish()
        promised = self._polisher and self._polisher.allowance.is_promised
        return not (waiting or promised or self._stop_reason())

    def _copilot_due(self) -> bool:
        every, asked = self._settings.copilot, self._counters.proposed + len(self._state.open)
        return bool(every and asked - self._counters.consulted_at >= every)

    def _stop_reason(self) -> str | None:
        # Whoever served ask and tell has left, but a spent budget is the better explanation.
        if (reason := self._control.reason) not in (None, "idle"):
            return reason
        paused_alone = self._counters.paused and self._polisher and self._polisher.allowance.alone
        idle = not (self._loop.proposers or paused_alone)
        return spent_budget(self._state) or reason or ("idle" if idle else None)

    def _out_of_time(self) -> bool:
        limit = self._settings.max_time
        return limit is not None and self._counters.seconds >= limit

    async def _when_idle(self) -> str | None:
        if self._control.failure:
            raise self._control.failure
        if self._copilot_due() and not self._stop_reason():
            feedback = await self._consult(self._snapshot())
            self._ticked = time.monotonic()
            self._counters.consulted_at = self._counters.proposed + len(self._state.open)
            self._control.changed.set()
            if feedback is None:
                return "copilot"
            await self._steering.advise(feedback)
        return self._stop_reason()

    async def _keep_waking(self) -> None:
        while True:
            await asyncio.sleep(TICK_SECONDS)
            self._control.changed.set()

    async def _tick(self) -> None:
        # Waiting for someone outside is no searching.
        searching = not self._counters.paused and bool(self._running or self._loop.proposers)
        await self._control.changed.wait()
        now = time.monotonic()
        self._counters.seconds += searching * (now - self._ticked)
        self._ticked = now
        if now - self._shown >= TICK_SECONDS:
            self._shown = now
            self._loop.listeners.monitor.show(self._snapshot())
            self._steering.collect()

    def _start(self, step: Coroutine[Any, Any, object]) -> asyncio.Task[object]:
        task = asyncio.create_task(step)
        self._running.add(task)
        task.add_done_callback(self._finished)
        return task

    def _finished(self, task: asyncio.Task[object]) -> None:
        self._running.discard(task)
        self._polishing.discard(task)
        self._control.changed.set()
        error = None if task.cancelled() else task.exception()
        if isinstance(error, BudgetSpent):
            self._control.stop("max_cost")
        elif error:
            self._control.fail(EvolveError(error) if isinstance(error, ProviderError) else error)

    def _snapshot(self) -> Snapshot:
        population = self._state.population
        return Snapshot(
            finished=self._counters.finished,
            limit=self._settings.candidate_limit,
            seconds=self._counters.seconds,
            tokens=self._budget.tokens,
            cost=self._budget.cost,
            best=population.best,
            baseline=population.baseline,
            members=tuple(population.members()),
            p_creativity=self._state.context.history.p_creativity,
            asking=self._asking(),
            evaluations=self._counters.evaluations,
            paused=self._counters.paused,
        )
