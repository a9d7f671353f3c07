"""Placing work on a cluster's nodes, as they come and go."""

import asyncio
import time
from collections.abc import Callable, Collection, Coroutine, Mapping, Sequence
from contextlib import suppress
from typing import Any

import ray
from ray.exceptions import RayError

from evaluators.isolation import Isolation
from evaluators.jobs import Evaluation, Job
from evaluators.verdict import fault
from evolve.errors import EvolveError, UsageError
from evolve.models.types import ChatRequest, Endpoint, ProviderError, Reply
from evolve.syntax.structure import Structure
from evolve.workers.cluster.leases import Occupied
from evolve.workers.cluster.member import NodeHandle
from evolve.workers.cluster.posting import Posting
from evolve.workers.cluster.scaling import Demand, living, may_grow, no_room
from evolve.workers.cluster.trips import Lost

SURVEY_SECONDS = 1.0
EMPTY_SECONDS = 600.0
# An evaluation that has waited this long for a place is a reason to add a node.
BACKLOG_SECONDS = 5.0
# A program that takes down whatever runs it must not be passed on for ever.
MAX_LOSSES = 4
# The node for an evaluation, and whether it must wait there for a slot. None if there is no node.
Place = asyncio.Future[tuple[NodeHandle, bool] | None]


class Fleet:
    """The nodes of a cluster. One that is not needed is left, so that an autoscaler can end it."""

    def __init__(self, say: Callable[[str], None], resized: Callable[[int], None]) -> None:
        self._say = say
        self._resized = resized
        self._members: dict[str, NodeHandle] = {}
        self._unfit: set[str] = set()
        # The slots of each node that was left, and since when each evaluation has been waiting.
        self._resting: dict[str, int] = {}
        self._waiting: dict[Place, float] = {}
        self._setbacks: dict[str, int] = {}
        self._models: dict[str, Endpoint] = {}
        self._keys: dict[str, str] = {}
        self._chores: set[asyncio.Task[None]] = set()
        self._told_occupied = False

    async def start(self, posting: Posting, own: bool) -> Isolation:
        """Start on every node that has room. A cluster of our `own` will get no more."""
        self._posting, self._shared, self._demand = posting, ray.put(posting), Demand(posting)
        members = await self._first_members(own)
        found = list(filter(None, await asyncio.gather(*map(self._found, members))))
        if not found:
            raise EvolveError("every Ray node that could run the problem was lost at the start")
        self._isolation = _weakest(found)
        self._usable_at = time.monotonic()
        self._spawn(self._watch())
        return self._isolation

    async def prepare(self, models: Sequence[Endpoint], keys: Mapping[str, str]) -> None:
        self._models |= {model.name: model for model in models}
        self._keys |= keys
        # One that is lost meanwhile is noticed by the next evaluation or survey.
        calls = (member.prepare(models, keys) for member in self._ready())
        await asyncio.gather(*calls, return_exceptions=True)

    async def propose(self, request: ChatRequest) -> Reply | None:
        """None if no node can call the model."""
        able = [member for member in self._ready() if request.model.name in member.models]
        if not able:
            return None
        member = min(able, key=lambda each: (each.idle, each.calling))
        try:
            return await member.propose(request)
        except Lost:
            self._doubt(member)
            message = f"{request.model.name}: the Ray node {member.name} was lost during the call"
            raise ProviderError("transient", message, lost=True) from None

    async def analyse(self, files: Mapping[str, str], entries: Collection[str]) -> Structure | None:
        """None if no node gives an answer."""
        with suppress(Lost):
            if member := min(self._ready(), key=lambda each: each.analysing, default=None):
                return await member.analyse(files, entries)
        return None

    async def evaluate(self, job: Job) -> Evaluation:
        losses: list[Lost] = []
        while len(losses) < MAX_LOSSES:
            member, ahead = await self._vacancy()
            try:
                return await member.evaluate(job, ahead)
            except Lost as loss:
                losses.append(loss)
                self._doubt(member)
            except Occupied:
                if not ahead and not self._told_occupied:
                    self._told_occupied = True
                    self._say(f"Waiting for resources that other jobs hold on {member.name}.")
            finally:
                self._vacate(member)
        return fault(f"the Ray worker was lost {MAX_LOSSES} times on this program: {losses[-1]}")

    async def close(self) -> None:
        for chore in self._chores:
            chore.cancel()
        await asyncio.gather(*(member.close() for member in self._members.values()))

    def _ready(self) -> list[NodeHandle]:
        return [member for member in self._members.values() if member.ready]

    async def _first_members(self, own: bool) -> list[NodeHandle]:
        nodes, deadline = await living(), time.monotonic() + EMPTY_SECONDS
        members = self._newcomers(nodes)
        if not members and not own and may_grow(nodes):
            lack = no_room(self._posting, nodes)
            self._say(f"Waiting up to {EMPTY_SECONDS:g} s for a node, as {lack}.")
            while not members and time.monotonic() < deadline:
                self._demand.set(1)
                await asyncio.sleep(SURVEY_SECONDS)
                members = self._newcomers(nodes := await living())
            self._demand.set(0)
        if not members:
            raise UsageError(no_room(self._posting, nodes))
        return members

    async def _vacancy(self) -> tuple[NodeHandle, bool]:
        place: Place = asyncio.get_running_loop().create_future()
        self._waiting[place] = time.monotonic()
        self._place()
        try:
            given = await place
        except asyncio.CancelledError:
            self._waiting.pop(place, None)
            if not place.cancelled() and (given := place.result()):
                self._vacate(given[0])
            raise
        if not given:
            raise EvolveError(
                f"the Ray cluster has had no usable node for {EMPTY_SECONDS:g} s. "
                "Add one and resume, or resume with --ray off."
            )
        return given

    def _vacate(self, member: NodeHandle) -> None:
        member.evaluating -= 1
        self._place()

    def _place(self) -> None:
        """Gives what room there is to the evaluations that have waited longest."""
        while self._waiting and (free := [each for each in self._ready() if each.has_room]):
            del self._waiting[place := next(iter(self._waiting))]
            if not place.cancelled():
                member = min(free, key=_preference)
                place.set_result((member, member.evaluating >= member.slots))
                member.evaluating += 1

    def _give_up_if_empty(self) -> None:
        now = time.monotonic()
        self._usable_at = now if self._ready() else self._usable_at
        if now - self._usable_at > EMPTY_SECONDS:
            while self._waiting:
                place, _ = self._waiting.popitem()
                if not place.cancelled():
                    place.set_result(None)

    def _newcomers(self, nodes: Sequence[Mapping[str, Any]]) -> list[NodeHandle]:
        known = self._members.keys() | self._unfit | self._resting.keys()
        members = [NodeHandle(node, self._posting) for node in nodes if node["NodeID"] not in known]
        self._unfit |= {member.id for member in members if not member.slots}
        self._members |= {member.id: member for member in members if member.slots}
        return [member for member in members if member.slots]

    async def _found(self, member: NodeHandle) -> Isolation | None:
        """At the start, a node that cannot run the problem stops the run, unless it has died."""
        try:
            isolation = await member.start(self._shared)
        except Lost as loss:
            if any(node["NodeID"] == member.id for node in await living()):
                message = f"cannot start a worker on the Ray node {member.name}: {loss}"
                raise EvolveError(message) from None
            self._drop(member)
            return None
        self._enlist(member)
        return isolation

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(SURVEY_SECONDS)
            # A head that is away for good ends this process by itself.
            with suppress(RayError, ConnectionError):
                nodes = await living()
                by_id = {node["NodeID"]: node for node in nodes}
                for id in self._members.keys() - by_id.keys():
                    self._drop(self._members[id])
                for member in self._newcomers(nodes):
                    self._spawn(self._admit(member))
                self._scale(by_id)
            self._give_up_if_empty()

    def _scale(self, nodes: Mapping[str, Mapping[str, Any]]) -> None:
        """Leave idle nodes, and for a backlog go back to them before asking for new ones."""
        self._resting = {id: slots for id, slots in self._resting.items() if id in nodes}
        # The first is kept, as the next evaluation would otherwise wait for a whole new node.
        for member in sorted(self._ready(), key=lambda each: each.idle)[1:]:
            if member.idle and not member.calling:
                self._resting[member.id] = self._members.pop(member.id).slots
                self._spawn(member.retire())
        backlog = sum(
            time.monotonic() - since > BACKLOG_SECONDS for since in self._waiting.values()
        )
        backlog -= sum(member.slots for member in self._members.values() if not member.ready)
        while self._resting and backlog > 0:
            id, slots = self._resting.popitem()
            backlog -= slots
            self._members[id] = NodeHandle(nodes[id], self._posting)
            self._spawn(self._admit(self._members[id], announce=False))
        self._demand.set(max(backlog, 0))
        self._resize()

    async def _admit(self, member: NodeHandle, announce: bool = True) -> None:
        try:
            isolation = await member.start(self._shared)
            if gaps := set(isolation.unprotected) - set(self._isolation.unprotected):
                raise UsageError(f"the sandbox on {member.name} leaves open: {'; '.join(gaps)}")
            while models := [m for name, m in self._models.items() if name not in member.offered]:
                await member.prepare(models, self._keys)
        except UsageError as error:
            self._reject(member, str(error))
        except Lost as loss:
            self._setbacks[member.id] = self._setbacks.get(member.id, 0) + 1
            if self._setbacks[member.id] >= MAX_LOSSES:
                self._reject(member, f"no worker starts on {member.name}: {loss}")
            self._drop(member)
        else:
            if announce:
                self._say(f"The Ray node {member.name} has joined.")
            self._enlist(member)

    def _reject(self, member: NodeHandle, reason: str) -> None:
        self._say(f"Warning: a node is not used: {reason}")
        self._unfit.add(member.id)
        self._drop(member)

    def _enlist(self, member: NodeHandle) -> None:
        member.ready = member.enlisted = True
        self._resize()

    def _doubt(self, member: NodeHandle) -> None:
        """Only one process may have died, and the node's other work is worth keeping."""

        async def check() -> None:
            try:
                await member.ping()
            except Lost:
                self._drop(member)
            else:
                self._enlist(member)

        if member.ready:
            member.ready = False
            self._spawn(check())

    def _drop(self, member: NodeHandle) -> None:
        member.abandon()
        if self._members.get(member.id) is not member:
            return
        del self._members[member.id]
        if member.enlisted:
            sequel = "Its work goes to the others." if self._ready() else "Waiting for a node."
            self._say(f"Lost the Ray node {member.name}. {sequel}")
        self._resize()

    def _resize(self) -> None:
        self._resized(sum(member.slots for member in self._ready()) + sum(self._resting.values()))
        self._place()

    def _spawn(self, chore: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(chore)
        self._chores.add(task)
        task.add_done_callback(self._chores.discard)


def _preference(member: NodeHandle) -> tuple[bool, float, float]:
    return member.evaluating >= member.slots, member.occupied_at, member.evaluating / member.slots


def _weakest(found: Sequence[Isolation]) -> Isolation:
    shared = [name for name in found[0].mechanisms if all(name in i.mechanisms for i in found)]
    gaps = dict.fromkeys(gap for isolation in found for gap in isolation.unprotected)
    return Isolation(tuple(shared), tuple(gaps))
