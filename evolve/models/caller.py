"""Every call to a model: paced, within the budget, and stored."""

import asyncio
import hashlib
import json
import re
import uuid
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

from evolve.errors import EvolveError
from evolve.models.budget import Budget, Reservation
from evolve.models.forecast import MOST_REPLY_TOKENS
from evolve.models.gateway import Gateway
from evolve.models.types import ChatRequest, Endpoint, Message, ProviderError, Reply
from evolve.text import dollars
from pool_store.errors import StoreError
from pool_store.reader import Reader
from pool_store.records import Call, Record

# The purposes of calls that gave the run nothing: perhaps billed, and surely billed.
LOST, UNUSED = "lost", "unused"
# How long an interrupted call waits for a database that does not answer.
_LAST_COMMIT_SECONDS = 0.5
_LOWEST_CEILING = 256
_ABOUT_THE_LIMIT = re.compile(r"max_(new_|completion_|output_)?tokens|completion|output tokens")

Send = Callable[[ChatRequest], Awaitable[Reply]]


class Recorder(Protocol):
    """Where calls are stored: a run's journal."""

    async def write(self, *records: Record) -> None: ...


class Caller:
    """The way to a model for all that a run pays for. Each attempt is reserved and counted."""

    def __init__(self, gateway: Gateway, budget: Budget, journal: Recorder, reader: Reader) -> None:
        self.gateway = gateway
        self.budget = budget
        self.journal = journal
        self.reader = reader
        self._asking: dict[str, asyncio.Lock] = {}
        self._has_lost: set[str] = set()
        # For each model that has answered, its failed requests since then, by purpose.
        self._failed: dict[str, dict[str, int]] = {}

    async def complete(self, request: ChatRequest, send: Send | None = None) -> Reply:
        """The caller must store the reply before it next waits. `send` replaces the gateway's.

        Raises BudgetSpent or ProviderError.
        """
        attempt = partial(self._attempt, request, send or self.gateway.send)
        while True:
            if reply := await self.gateway.call(request.model, attempt):
                self._failed[request.model.name] = {}
                return reply

    async def is_down(self, model: Endpoint, purpose: str, streak: int) -> bool:
        """Counts a request that used up its retries, and says whether to take it for an outage.

        A server may fail on one prompt alone. So a model that has answered in this run, even
        before a resume, is down only after `streak` such requests with no reply between them.
        """
        name = model.name
        if name not in self._failed and not await asyncio.to_thread(
            self.reader.has_call, name, (LOST, UNUSED)
        ):
            return True
        failed = self._failed.setdefault(name, {})
        failed[purpose] = failed.get(purpose, 0) + 1
        return failed[purpose] >= streak

    async def delegate(
        self, request: ChatRequest, work: Callable[[float | None], Awaitable[Reply]]
    ) -> Reply:
        """As `complete`, for an agent that calls its own model. `work` gets the dollars allowed."""
        async with self.budget.granted(request) as held:
            if held.worst:
                await self.journal.write()
            try:
                return self._charged(held, await work(held.worst))
            except (asyncio.CancelledError, EvolveError):
                await self._store_interrupted(held)
                raise

    async def store_unused(self, request: ChatRequest, reply: Reply) -> None:
        """Stores a reply that was paid for and gave the run nothing."""
        await self.journal.write(record(_new_key(UNUSED), UNUSED, request, reply))

    async def write_off(self, amount: float) -> None:
        """Counts the calls that were in flight, by `Budget.at_risk`, when a process was killed."""
        if amount:
            self.gateway.say(_written_off("What was in flight when the run was killed", amount))
            await self.journal.write(self._lost("", (), amount))

    async def ask(
        self,
        purpose: str,
        model: Endpoint,
        messages: Sequence[Message],
        parameters: Mapping[str, Any] | None = None,
        sample: int = 0,
    ) -> Call:
        """A side call, answered from the store if it was made before. `sample` tells repeats apart.

        Raises BudgetSpent or ProviderError.
        """
        question = json.dumps([model.name, list(messages), parameters, sample], sort_keys=True)
        key = f"{purpose}/{hashlib.blake2b(question.encode(), digest_size=16).hexdigest()}"
        async with self._asking.setdefault(key, asyncio.Lock()):
            call = await asyncio.to_thread(self.reader.call, key)
            if call is None:
                request = ChatRequest(model, messages, parameters or {})
                call = record(key, purpose, request, await self.complete(request))
                await self.journal.write(call)
        self._asking.pop(key, None)
        return call

    async def _attempt(self, request: ChatRequest, send: Send) -> Reply | None:
        """None if the budget's own limit on the reply got in the way, and has been adjusted."""
        gateway, sent = self.gateway, None
        try:
            async with self.budget.reserved(request, gateway.concurrency, gateway.say) as held:
                if held.worst:
                    # Stores what is at risk, in case this process is killed.
                    await self.journal.write()
                sent = held
                reply = self._charged(held, await send(held.request))
        except ProviderError as error:
            assert sent
            if error.billed:
                await self.store_unused(request, self._charged(sent, error.billed))
            elif error.lost:
                await self._store_lost(sent)
            elif self._lower_ceiling(sent, error):
                return None
            raise
        except asyncio.CancelledError:
            if sent:
                await self._store_interrupted(sent)
            raise
        if not self._cut_short(held, reply):
            return reply
        await self.store_unused(request, reply)
        return None

    def _charged(self, sent: Reservation, reply: Reply) -> Reply:
        if reply.cost is None and sent.worst:
            reply = replace(reply, cost=sent.worst)
        self.budget.charge(sent.request.model, reply)
        return reply

    def _cut_short(self, sent: Reservation, reply: Reply) -> bool:
        """Whether the reply ran into the budget's limit, where the model allows a higher one."""
        if not (reply.truncated and sent.limit and reply.reply_tokens >= 0.9 * sent.limit):
            return False
        forecast = self.budget.forecasts[sent.request.model.name]
        if sent.limit < forecast.most(sent.request):
            return True
        # The ceiling may have come from a longer prompt than the next.
        forecast.ceiling = MOST_REPLY_TOKENS
        return False

    def _lower_ceiling(self, sent: Reservation, error: ProviderError) -> bool:
        """Servers refuse a limit above their own, or one that leaves the prompt no room."""
        if error.fault not in ("rejected", "context") or not sent.limit:
            return False
        if not (_ABOUT_THE_LIMIT.search(error.message) or str(sent.limit) in error.message):
            return False
        forecast = self.budget.forecasts[sent.request.model.name]
        worth_trying = sent.limit > _LOWEST_CEILING
        # If the lowest fails too, the prompt itself is too long, and says nothing of the next.
        lower = min(forecast.ceiling, sent.limit // 2)
        forecast.ceiling = lower if worth_trying else MOST_REPLY_TOKENS
        return worth_trying

    async def _store_interrupted(self, sent: Reservation) -> None:
        with suppress(TimeoutError, StoreError):
            async with asyncio.timeout(_LAST_COMMIT_SECONDS):
                await self._store_lost(sent)

    async def _store_lost(self, sent: Reservation) -> None:
        """Under a cap it counts as the most that it could cost, and otherwise as a typical call."""
        request, name = sent.request, sent.request.model.name
        if amount := sent.worst or self.budget.forecasts[name].typical_cost(request):
            if sent.worst and name not in self._has_lost:
                self._has_lost.add(name)
                self.gateway.say(_written_off(f"An unanswered call to {name}", amount))
            await self.journal.write(self._lost(name, request.messages, amount))

    def _lost(self, model: str, prompt: Sequence[Message], amount: float) -> Call:
        self.budget.write_off(amount)
        return Call(
            key=_new_key(LOST),
            purpose=LOST,
            model=model,
            prompt=prompt,
            reply="",
            prompt_tokens=0,
            reply_tokens=0,
            cost=amount,
        )


def _new_key(purpose: str) -> str:
    return f"{purpose}/{uuid.uuid4().hex}"


def _written_off(what: str, amount: float) -> str:
    return f"{what} may have been billed, so the most it could cost, {dollars(amount)}, is counted."


def record(key: str, purpose: str, request: ChatRequest, reply: Reply, /, **more: Any) -> Call:
    """The call as it is stored. `more` are further fields of it."""
    return Call(
        key=key,
        purpose=purpose,
        model=request.model.name,
        prompt=request.messages,
        reply=reply.text,
        prompt_tokens=reply.prompt_tokens,
        reply_tokens=reply.reply_tokens,
        cost=reply.cost,
        truncated=reply.truncated,
        logprob=reply.logprob,
        **more,
    )
