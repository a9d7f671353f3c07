"""What the fork server does while a program runs: report exits, broker calls, enforce limits."""

import os
import select
import signal
import socket
import time
from collections.abc import Callable

from evaluators.sandbox.broker import Broker
from evaluators.sandbox.protocol import MESSAGE, Kind
from evaluators.sandbox.tree import Tree

WATCH_SECONDS = 0.025
_WATCH_MS = round(1000 * WATCH_SECONDS)


class Watch:
    """`exceeded` gives the limit that the tree is over just now, if any."""

    def __init__(
        self,
        channel: socket.socket,
        tree: Tree,
        broker: Broker | None,
        exceeded: Callable[[], int | None],
    ) -> None:
        self._channel, self._tree, self._broker, self._exceeded = channel, tree, broker, exceeded
        self._listeners: set[int] = set()
        self._next_look: float | None = None
        self._wakeup, self._waker = os.pipe()
        os.set_blocking(self._waker, False)
        self._asked = [(channel.fileno(), select.POLLIN)]
        self._poller = select.poll()
        self._poller.register(channel, select.POLLIN)

    def listen(self, listener: int) -> None:
        """Has the broker answer on this descriptor, until its process has gone."""
        self._listeners.add(listener)
        self._poller.register(listener, select.POLLIN)

    def until_asked(self, timed: bool) -> None:
        """Returns when the evaluator has sent a message. A `timed` exit is reported at once."""
        if self._next_look is None:
            # A quick evaluation is over before the first look, and needs nothing set up.
            if not timed and self._poller.poll(_WATCH_MS) == self._asked:
                return
            self._begin(WATCH_SECONDS if timed else 0)
        while not self._step():
            pass

    def end(self) -> None:
        """Leaves the signals as a program expects to find them."""
        if self._next_look is not None:
            self._next_look = None
            # The last exit leaves a byte in the pipe, which would end the next quick wait.
            self._poller.unregister(self._wakeup)
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)

    def forget(self) -> None:
        """The tree has gone."""
        self.end()
        while self._listeners:
            self._close(next(iter(self._listeners)))

    def _begin(self, delay: float) -> None:
        self._next_look = time.monotonic() + delay
        self._poller.register(self._wakeup, select.POLLIN)
        signal.set_wakeup_fd(self._waker, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        self._report_exits()

    def _step(self) -> bool:
        assert self._next_look is not None
        asked = False
        wait = max(self._next_look - time.monotonic(), 0) * 1000
        for descriptor, events in self._poller.poll(wait):
            if descriptor == self._wakeup:
                os.read(self._wakeup, 4096)
                self._report_exits()
            elif descriptor not in self._listeners:
                asked = True
            elif self._broker and events & select.POLLIN:
                self._broker.answer(descriptor)
            else:
                self._close(descriptor)
        if time.monotonic() >= self._next_look:
            self._look()
        return asked

    def _report_exits(self) -> None:
        for number, code in self._tree.reap():
            self._channel.sendall(MESSAGE.pack(Kind.EXITED, number, code))

    def _close(self, listener: int) -> None:
        self._poller.unregister(listener)
        self._listeners.remove(listener)
        os.close(listener)

    def _look(self) -> None:
        start = time.monotonic()
        if bound := self._exceeded():
            self._channel.sendall(MESSAGE.pack(Kind.EXCEEDED, bound, 0))
            self._tree.kill()
        # Looking at a large tree takes time, of which the candidate should keep most.
        now = time.monotonic()
        self._next_look = now + min(max(WATCH_SECONDS, 10 * (now - start)), 0.25)
