"""Committing records as they happen, many to a transaction when they come quickly."""

import asyncio
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

from pool_store.errors import StoreError
from pool_store.records import Record
from pool_store.writer import Writer

# A commit costs as much as several records, so the next waits for more to gather: this long for
# each record of the last one, up to a limit. A search of one step at a time then hardly waits.
SECONDS_PER_RECORD, MOST_SECONDS = 0.006, 0.03
# The event loop stands aside for about as long as the writer's thread has to compute. Side by side
# they would pass the GIL to and fro at every row, which doubles the cost of a commit.
HEAD_START_PER_RECORD, MOST_HEAD_START = 0.00015, 0.02


class Journal:
    """A run's writer. Each commit also stores `state()`, taken at the same instant as its records.

    So change the state and call `write` with no wait in between, and a crash never parts them.
    """

    def __init__(
        self, writer: Writer, state: Callable[[], Mapping[str, Any] | None] = lambda: None
    ) -> None:
        self.state = state
        self._writer = writer
        self._thread = ThreadPoolExecutor(1, "journal")
        self._queued: list[Record] = []
        self._next: tuple[asyncio.Task[None], asyncio.Event] | None = None
        self._turn = asyncio.Lock()
        self._failure: StoreError | None = None
        self._not_before = 0.0

    async def write(self, *records: Record) -> None:
        """Returns once the records are committed. Cancelling the wait does not drop them."""
        self._queued += records
        commit, ended = self._next = self._next or self._begin()
        await ended.wait()
        commit.result()
        if self._failure:
            raise self._failure

    def close(self) -> None:
        self._writer.abandon()
        self._thread.shutdown()

    def _begin(self) -> tuple[asyncio.Task[None], asyncio.Event]:
        """The next commit, with an event for its end. That costs less than a shield for each."""
        commit, ended = asyncio.create_task(self._commit()), asyncio.Event()
        commit.add_done_callback(lambda _: ended.set())
        return commit, ended

    async def _commit(self) -> None:
        async with self._turn:
            if (pause := self._not_before - time.monotonic()) > 0:
                await asyncio.sleep(pause)
            records, self._queued, self._next = self._queued, [], None
            pause = min(SECONDS_PER_RECORD * len(records), MOST_SECONDS)
            self._not_before = time.monotonic() + pause
            # After a failure the state is ahead of the history, and must not be stored.
            if self._failure:
                return
            storing = self._thread.submit(self._writer.commit, records, self.state())
            wait([storing], min(HEAD_START_PER_RECORD * len(records), MOST_HEAD_START))
            try:
                await asyncio.wrap_future(storing)
            except StoreError as error:
                self._failure = error
