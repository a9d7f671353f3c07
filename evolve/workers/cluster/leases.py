"""A node's reservations of CPUs and GPUs, each of which serves one evaluation after another.

Asking Ray for resources costs more than a quick evaluation does.
"""

import asyncio
import itertools
import time
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TypeVar

from evolve.workers.cluster.trips import Lost

T = TypeVar("T")
Devices = tuple[tuple[str, str], ...]
# How long an evaluation waits for resources that other jobs hold, before it tries another node.
RESERVE_SECONDS = 20.0
# A lease that is unused for this long is given back.
LINGER_SECONDS = 0.2
# So is one of this age, between two evaluations, so that other jobs get a turn.
TURN_SECONDS = 5.0


class Occupied(Exception):
    """The node's resources did not come free in time."""


@dataclass
class Lease:
    """The resources of one evaluation. `devices` are the variables that name its GPUs.

    `since` is when Ray granted it, and `use` can interrupt the work that it serves.
    """

    task: "asyncio.Task[None]"
    expiry: asyncio.TimerHandle
    devices: Devices = ()
    since: float = 0.0
    ended: asyncio.Event = field(default_factory=asyncio.Event)
    failure: str | None = None
    use: asyncio.Timeout | None = None


class Leases:
    """Up to `slots` leases, taken as evaluations need them.

    `reserve` runs a Ray task that has the resources, and that lasts as long as its call of `hold`.
    """

    def __init__(self, slots: int, reserve: Callable[[int], Awaitable[None]]) -> None:
        self._slots, self._reserve = slots, reserve
        self._numbers = itertools.count()
        self._leases: dict[int, Lease] = {}
        self._wanted = 0
        self._idle: list[Lease] = []
        self._waiting: deque[asyncio.Future[Lease]] = deque()

    async def run(self, work: Callable[[Devices], Awaitable[T]], patience: float) -> T:
        """Does the work under a lease. Raises Occupied if none is had within `patience` seconds."""
        self._wanted += 1
        try:
            self._top_up()
            return await self._use(await self._take(patience), work)
        finally:
            self._wanted -= 1

    async def hold(self, number: int, devices: Devices) -> None:
        """Hears that Ray has granted a lease, and returns when it is to be given back."""
        if lease := self._leases.get(number):
            lease.devices, lease.since = devices, time.monotonic()
            self._offer(lease)
            await lease.ended.wait()

    def _top_up(self) -> None:
        while len(self._leases) < min(self._wanted, self._slots):
            number = next(self._numbers)
            task = asyncio.create_task(self._keep(number))
            expiry = asyncio.get_running_loop().call_later(RESERVE_SECONDS, task.cancel)
            self._leases[number] = Lease(task, expiry)

    async def _keep(self, number: int) -> None:
        lease = self._leases[number]
        try:
            await self._reserve(number)
        except Lost as loss:
            lease.failure = str(loss)
            # Ray may now give the same GPU to another, so the work cannot go on.
            if lease.use and not lease.use.expired():
                lease.use.reschedule(0)
            elif not lease.since:
                self._hand_over(lease)
        finally:
            lease.ended.set()
            del self._leases[number]
            self._top_up()

    async def _take(self, patience: float) -> Lease:
        while self._idle:
            # The latest, so that those that are not needed fall idle.
            if not (lease := self._idle.pop()).ended.is_set():
                return lease
        turn: asyncio.Future[Lease] = asyncio.get_running_loop().create_future()
        self._waiting.append(turn)
        try:
            async with asyncio.timeout(patience):
                lease = await turn
        except TimeoutError:
            raise Occupied from None
        if lease.failure:
            raise Lost(lease.failure)
        return lease

    async def _use(self, lease: Lease, work: Callable[[Devices], Awaitable[T]]) -> T:
        lease.expiry.cancel()
        try:
            async with asyncio.timeout(None) as lease.use:
                return await work(lease.devices)
        except TimeoutError:
            raise Lost(lease.failure) from None
        finally:
            lease.use = None
            if time.monotonic() - lease.since > TURN_SECONDS:
                lease.ended.set()
            elif not lease.failure:
                self._offer(lease)

    def _offer(self, lease: Lease) -> None:
        lease.expiry.cancel()
        lease.expiry = asyncio.get_running_loop().call_later(LINGER_SECONDS, lease.ended.set)
        if not self._hand_over(lease):
            self._idle.append(lease)

    def _hand_over(self, lease: Lease) -> bool:
        """Gives a lease to the work that has waited longest, if any does."""
        while self._waiting:
            if not (turn := self._waiting.popleft()).done():
                turn.set_result(lease)
                return True
        return False
