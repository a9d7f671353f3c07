"""An event loop on its own thread, so that a script, a notebook and Ctrl-C all behave alike."""

import asyncio
import queue
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any, Self, TypeVar

T = TypeVar("T")


class Runtime:
    """The event loop of a search, with a way back to the thread that started it."""

    def __enter__(self) -> Self:
        self._loop = asyncio.new_event_loop()
        self._errands: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._loop.run_forever, name="evolve", daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        """Blocks the calling thread until the work is done."""
        return self.wait(self.start(work))

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Begins the work in the background."""
        return asyncio.run_coroutine_threadsafe(self._start(work), self._loop).result()

    def wait(self, task: asyncio.Task[T]) -> T:
        """The task's result. An interrupt cancels the work and waits for its clean-up."""
        try:
            self._wait_for(task)
        except BaseException:
            self.abandon(task)
            raise
        return task.result()

    def abandon(self, task: asyncio.Task[Any]) -> None:
        """Cancels work whose outcome is of no more interest, and waits for its clean-up."""
        self.call(task.cancel)
        self._wait_for(task)
        if not task.cancelled():
            task.exception()  # Or asyncio would log it as never retrieved.

    def call(self, function: Callable[[], object]) -> None:
        """Has the event loop call a function soon."""
        self._loop.call_soon_threadsafe(function)

    async def on_caller(self, function: Callable[[], T]) -> T:
        """Runs a function on the thread that waits in `run`, where it may read the terminal."""
        outcome: Future[T] = Future()

        def errand() -> None:
            if outcome.set_running_or_notify_cancel():
                try:
                    outcome.set_result(function())
                except Exception as error:  # noqa: BLE001
                    # A future cannot hold StopIteration.
                    stopped = isinstance(error, StopIteration)
                    outcome.set_exception(RuntimeError(repr(error)) if stopped else error)

        self._errands.put(errand)
        return await asyncio.wrap_future(outcome)

    async def _start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        task.add_done_callback(lambda _: self._errands.put(lambda: None))
        return task

    def _wait_for(self, task: asyncio.Task[Any]) -> None:
        while not task.done():
            # The timeout lets Python handle a signal that arrived on another thread.
            try:
                errand = self._errands.get(timeout=0.1)
            except queue.Empty:
                continue
            errand()
