"""Batches of requests and answers, carried between the driver and a node by Ray's calls.

A call costs far more than what it carries. So each one takes all the requests that are waiting,
stays on the node until there are answers to any requests at all, and brings those back.
"""

import asyncio
import itertools
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from evolve.workers.cluster.asking import Answerer, Asker, Outbox, unpack

# Calls that a node keeps in hand for its answers. Any more go back empty.
MAX_PARKED = 8


class Lost(Exception):
    """The node, or a process of ours on it, has gone."""


class DriverEnd:
    """Asks a node. `call` takes the number of a call and its batch to `NodeEnd.trip`."""

    def __init__(self, call: Callable[[int, bytes], Awaitable[bytes]]) -> None:
        self._call = call
        self._numbers = itertools.count()
        self._trips: set[asyncio.Task[None]] = set()
        self._outbox = Outbox(self._flush)
        self._asker = Asker(self._outbox.put)
        self.ask = self._asker.ask

    def end(self, reason: str) -> None:
        """Every request raises Lost, now and from now on."""
        self._asker.end(lambda: Lost(reason))
        for trip in self._trips:
            trip.cancel()

    def _flush(self) -> None:
        # One call is always out, as the node has no other way to answer.
        if (self._outbox or not self._trips) and not self._asker.ended:
            trip = self._trip(next(self._numbers), self._outbox.take())
            self._trips.add(asyncio.create_task(trip))

    async def _trip(self, number: int, requests: bytes) -> None:
        try:
            for id, outcome in unpack(await self._call(number, requests)):
                self._asker.settle(id, outcome)
        except Exception as error:  # noqa: BLE001 - there is no telling whose answers it held
            self.end(str(error))
        else:
            self._trips -= {asyncio.current_task()}
            self._flush()


class NodeEnd:
    """Answers the driver. The arguments are those of `Answerer`."""

    def __init__(
        self,
        perform: Callable[[str, Sequence[Any]], Awaitable[Any]],
        explain: Callable[[Exception], Exception],
    ) -> None:
        self._outbox = Outbox(self._flush)
        self._answerer = Answerer(perform, explain, self._outbox.put)
        self._parked: deque[asyncio.Future[bytes]] = deque()
        self._due = 0
        self._early: dict[int, bytes] = {}

    async def trip(self, number: int, requests: bytes) -> bytes:
        """Takes in a batch of requests, and returns the next batch of answers."""
        # Ray keeps no order, and a cancellation must not overtake its request.
        self._early[number] = requests
        while self._due in self._early:
            self._answerer.receive(self._early.pop(self._due))
            self._due += 1
        answers: asyncio.Future[bytes] = asyncio.get_running_loop().create_future()
        self._parked.append(answers)
        self._flush()
        return await answers

    def _flush(self) -> None:
        while len(self._parked) > (0 if self._outbox else MAX_PARKED):
            self._parked.popleft().set_result(self._outbox.take())
