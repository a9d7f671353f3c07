"""The driver's handle on one node."""

import asyncio
import math
import time
from collections.abc import Awaitable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from evaluators.isolation import Isolation
from evaluators.jobs import Evaluation, Job
from evaluators.problem import ProblemError
from evolve.errors import EvolveError, UsageError
from evolve.models.types import ChatRequest, Endpoint, ProviderError, Reply
from evolve.syntax.structure import Structure
from evolve.workers.cluster import leases, needs, node
from evolve.workers.cluster.capacity import capacity
from evolve.workers.cluster.leases import Occupied
from evolve.workers.cluster.posting import Posting
from evolve.workers.cluster.trips import DriverEnd, Lost

# A node whose last evaluations were this quick is sent more than it has slots, so that none of
# them waits for the coordinator.
QUICK_SECONDS = 0.05
QUICK_STREAK = 8
DEPTH = 4
# One that was sent ahead is taken back after this long, as it has a slow one in front of it.
AHEAD_SECONDS = 0.5
# A node with no evaluation for this long is left, since one with an actor never counts as idle.
IDLE_SECONDS = 120.0
# Ray's own retries stay off: they would repeat paid calls.
_Node = ray.remote(num_cpus=0, max_restarts=0, max_task_retries=0, max_concurrency=10_000)(
    node.NodeActor
)
_LEFT = "the node left the cluster"
_inventory = ray.remote(num_cpus=0, max_retries=0)(node.inventory())


class NodeHandle:
    """One node of the cluster, with the actor that we keep on it."""

    def __init__(self, description: Mapping[str, Any], posting: Posting) -> None:
        self.id: str = description["NodeID"]
        # Containers and cloned machines share host names.
        self.name = f"{description['NodeManagerHostname']}-{self.id[:8]}"
        self.address: str = description["NodeManagerAddress"]
        self._posting = posting
        self.slots, self._cpus = capacity(
            description["Resources"], posting.cpus, posting.gpus, posting.evaluations
        )
        self.ready = self.enlisted = False
        self.evaluating = self.calling = self.analysing = 0
        self.occupied_at = -math.inf
        self.offered: set[str] = set()
        self.models: set[str] = set()
        self._answered: set[str] = set()
        self._here = NodeAffinitySchedulingStrategy(self.id, soft=False)
        self._gone: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._actor: Any = None
        self._end = DriverEnd(self._trip)
        self._used_at = time.monotonic()
        self._quick_streak = 0

    @property
    def has_room(self) -> bool:
        """Whether it can be sent another evaluation."""
        return self.evaluating < self.slots * (DEPTH if self._quick_streak >= QUICK_STREAK else 1)

    @property
    def idle(self) -> bool:
        """Whether it has long had nothing to evaluate."""
        return not self.evaluating and time.monotonic() - self._used_at > IDLE_SECONDS

    async def start(self, shared_posting: Any) -> Isolation:
        """Raises UsageError if the node cannot run the problem."""
        wanted = self._posting.shipment.packages
        found = await self._answer(
            _inventory.options(scheduling_strategy=self._here).remote(list(wanted))
        )
        if differences := needs.differences(wanted, found):
            raise UsageError(
                f"the Ray node {self.name} ({self.address}) {' and '.join(differences)}. "
                "Install the same versions on every node."
            )
        self._actor = _Node.options(scheduling_strategy=self._here).remote()
        reservation = {
            "num_cpus": self._cpus,
            "num_gpus": self._posting.gpus,
            "scheduling_strategy": self._here,
        }
        outcome: Isolation | ProblemError = await self._answer(
            self._actor.start.remote(shared_posting, self.slots, reservation)
        )
        if isinstance(outcome, ProblemError):
            raise UsageError(f"on the Ray node {self.name} ({self.address}): {outcome}")
        return outcome

    async def prepare(self, models: Sequence[Endpoint], keys: Mapping[str, str]) -> None:
        self.offered |= {model.name for model in models}
        # In a call of its own, as a large batch passes through Ray's store, which may use a disk.
        callable_here = await self._answer(self._actor.prepare.remote(models, keys))
        self.models |= callable_here

    async def propose(self, request: ChatRequest) -> Reply:
        name = request.model.name
        self.calling += 1
        try:
            reply: Reply = await self._end.ask("propose", request)
        except ProviderError as error:
            # Many clusters keep their nodes from the internet.
            if error.fault == "transient" and name not in self._answered:
                self.models.discard(name)
            raise
        finally:
            self.calling -= 1
        self._answered.add(name)
        return reply

    async def analyse(self, files: Mapping[str, str], entries: Collection[str]) -> Structure:
        """A program's digest and signature, from this node."""
        self.analysing += 1
        try:
            structure: Structure = await self._end.ask("analyse", files, entries)
            return structure
        finally:
            self.analysing -= 1

    async def evaluate(self, job: Job, ahead: bool) -> Evaluation:
        """Raises Occupied if other jobs, or ours that this is sent `ahead` of, keep it waiting."""
        patience = AHEAD_SECONDS if ahead else leases.RESERVE_SECONDS
        try:
            evaluation: Evaluation = await self._end.ask("evaluate", job, patience)
        except ProblemError as error:
            raise EvolveError(f"on the Ray node {self.name} ({self.address}): {error}") from None
        except Occupied:
            self._quick_streak = 0
            self.occupied_at = self.occupied_at if ahead else time.monotonic()
            raise
        finally:
            self._used_at = time.monotonic()
        self._quick_streak = self._quick_streak + 1 if evaluation.seconds < QUICK_SECONDS else 0
        return replace(evaluation, node=self.name)

    async def ping(self) -> None:
        await self._end.ask("ping")

    async def close(self) -> None:
        if self._actor is not None:
            with suppress(Lost):
                await self._answer(self._actor.close.remote())

    async def retire(self) -> None:
        """Leave a node that has no work in hand."""
        await self.close()
        self.abandon()

    def abandon(self) -> None:
        """Ends the actor, and every wait for it."""
        self.ready = False
        if not self._gone.done():
            self._gone.set_result(None)
            self._end.end(_LEFT)
            if self._actor is not None:
                ray.kill(self._actor)

    async def _trip(self, number: int, requests: bytes) -> bytes:
        try:
            answers: bytes = await self._actor.trip.remote(number, requests)
        except RayError as error:
            raise Lost(node.last_line(error)) from error
        return answers

    async def _answer(self, awaited: Awaitable[Any]) -> Any:
        # A node that is cut off breaks no connection, so Ray alone might wait for minutes.
        answer = asyncio.ensure_future(awaited)
        try:
            await asyncio.wait([answer, self._gone], return_when=asyncio.FIRST_COMPLETED)
            if not answer.done():
                raise Lost(_LEFT)
            return answer.result()
        except RayError as error:
            raise Lost(node.last_line(error)) from error
        finally:
            answer.cancel()
