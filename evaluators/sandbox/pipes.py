"""One sandboxed process, as the evaluator's side sees it: pipes that never block."""

import os
import select
from collections.abc import Callable, Iterable

Sink = Callable[[bytes], None]
_CHUNK = 1 << 16


class Pipes:
    """Moves bytes through the pipes of all of an evaluation's processes, so none stalls another."""

    def __init__(self, watched: int) -> None:
        self._watched = watched
        self._poller = select.poll()
        self._poller.register(watched, select.POLLIN)
        self._open: set[int] = set()
        self._sinks: dict[int, Sink] = {}
        self._unsent: dict[int, tuple[memoryview, bool]] = {}

    def inward(self, sink: Sink) -> tuple[int, int]:
        """Our end and the process's, of a pipe whose bytes go to `sink`."""
        ours, theirs = os.pipe()
        os.set_blocking(ours, False)
        self._open.add(ours)
        self._sinks[ours] = sink
        self._poller.register(ours, select.POLLIN)
        return ours, theirs

    def outward(self) -> tuple[int, int]:
        """Our end and the process's, of a pipe for `send`."""
        theirs, ours = os.pipe()
        os.set_blocking(ours, False)
        self._open.add(ours)
        return ours, theirs

    def send(self, descriptor: int, data: bytes | memoryview, last: bool = False) -> None:
        """Write what fits now, and the rest during `pump`. After `last`, the pipe is closed."""
        try:
            written = os.write(descriptor, data) if data else 0
        except BlockingIOError:
            written = 0
        except BrokenPipeError:
            written = len(data)
        if written < len(data):
            self._unsent[descriptor] = (memoryview(data)[written:], last)
            self._poller.register(descriptor, select.POLLOUT)
            return
        if self._unsent.pop(descriptor, None):
            self._poller.unregister(descriptor)
        if last:
            self.close([descriptor])

    def pump(self, seconds: float) -> bool:
        """Wait for one round of traffic. True if the watched descriptor can be read."""
        alert = False
        for descriptor, _ in self._poller.poll(min(seconds, 3600) * 1000):
            if descriptor == self._watched:
                alert = True
            elif descriptor in self._unsent:
                self.send(descriptor, *self._unsent[descriptor])
            else:
                self._read(descriptor)
        return alert

    def drain(self) -> None:
        """Take in what is waiting. The rounds are bounded, as a process may still be writing."""
        for descriptor, events in self._poller.poll(0):
            if events & select.POLLIN and descriptor in self._sinks:
                for _ in range(17):
                    if not self._read(descriptor):
                        break

    def close(self, descriptors: Iterable[int]) -> None:
        """Close those of our ends that are still open."""
        for descriptor in self._open.intersection(descriptors):
            self._open.remove(descriptor)
            if self._sinks.pop(descriptor, None) or self._unsent.pop(descriptor, None):
                self._poller.unregister(descriptor)
            os.close(descriptor)

    def close_all(self) -> None:
        self.close(self._open)

    def _read(self, descriptor: int) -> bool:
        try:
            chunk = os.read(descriptor, _CHUNK)
        except BlockingIOError:
            return False
        if chunk:
            self._sinks[descriptor](chunk)
        else:
            del self._sinks[descriptor]
            self._poller.unregister(descriptor)
        return bool(chunk)
