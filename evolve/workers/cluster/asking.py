"""Requests from one process to another, many at once and many in each message.

Both processes trust each other. What carries their messages is left to the caller.
"""

import asyncio
import io
import itertools
import pickle
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Any

from evolve.workers.link import Link

Send = Callable[..., None]


class Outbox:
    """Messages on their way out. `ready` is called once those of the moment are all in."""

    def __init__(self, ready: Callable[[], None]) -> None:
        self._ready = ready
        self._messages: list[bytes] = []

    def __bool__(self) -> bool:
        return bool(self._messages)

    def put(self, *message: Any) -> None:
        """Adds a message, which is pickled at once."""
        self._messages.append(pickle.dumps(message))
        if len(self._messages) == 1:
            asyncio.get_running_loop().call_soon(self._ready)

    def take(self) -> bytes:
        """All the messages, as a batch for `unpack`."""
        messages, self._messages = self._messages, []
        return b"".join(messages)


def outbox_on(link: Link) -> Outbox:
    """An outbox that sends its batches over a link."""
    outbox: Outbox = Outbox(lambda: link.send(outbox.take()))
    return outbox


def unpack(batch: bytes) -> Iterator[tuple[Any, ...]]:
    """The messages of a batch."""
    stream = io.BytesIO(batch)
    while stream.tell() < len(batch):
        yield pickle.load(stream)


class Asker:
    """The side that makes requests. An outcome that is an exception is raised."""

    def __init__(self, send: Send) -> None:
        self.ended: Callable[[], Exception] | None = None
        self._send = send
        self._ids = itertools.count()
        self._waiting: dict[int, asyncio.Future[Any]] = {}

    async def ask(self, verb: str, *arguments: Any) -> Any:
        """The other side's answer. Cancelling this cancels the work there."""
        if self.ended:
            raise self.ended()
        id = next(self._ids)
        self._send(id, verb, arguments)
        self._waiting[id] = asyncio.get_running_loop().create_future()
        try:
            outcome = await self._waiting[id]
        except asyncio.CancelledError:
            self._send(id, "cancel", ())
            raise
        finally:
            del self._waiting[id]
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def settle(self, id: int, outcome: Any) -> None:
        """Takes in an answer."""
        if id in self._waiting and not self._waiting[id].done():
            self._waiting[id].set_result(outcome)

    def end(self, error: Callable[[], Exception]) -> None:
        """Fails every request, now and from now on."""
        self.ended = self.ended or error
        for id in self._waiting:
            self.settle(id, self.ended())


class Answerer:
    """The side that does the work. `explain` turns a failure into what the asker raises."""

    def __init__(
        self,
        perform: Callable[[str, Sequence[Any]], Awaitable[Any]],
        explain: Callable[[Exception], Exception],
        send: Send,
    ) -> None:
        self._perform, self._explain, self._send = perform, explain, send
        self._running: dict[int, asyncio.Task[None]] = {}

    def receive(self, batch: bytes) -> None:
        """Starts each request of a batch. Each is answered as soon as it is done."""
        for id, verb, arguments in unpack(batch):
            if verb != "cancel":
                self._running[id] = asyncio.create_task(self._answer(id, verb, arguments))
            elif task := self._running.pop(id, None):
                task.cancel()

    async def _answer(self, id: int, verb: str, arguments: Sequence[Any]) -> None:
        try:
            self._send(id, await self._perform(verb, arguments))
        except Exception as error:  # noqa: BLE001 - or the asker would wait for ever
            self._send(id, self._explain(error))
        finally:
            self._running.pop(id, None)
