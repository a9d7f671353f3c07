"""Leave to begin a job, which the coordinator can take back for as long as it is unused."""

import socket

from evaluators.wire import HEADER

# Far more than a process is ever given at once.
_ALL = 64 * HEADER.size


class Tickets:
    """Both sides read from `far`, so the kernel decides which of them gets a ticket."""

    def __init__(self) -> None:
        self._near, self.far = socket.socketpair()

    def give(self, number: int) -> None:
        """Lets the process begin the job of this number."""
        self._near.sendall(HEADER.pack(number))

    def take_back(self) -> list[int]:
        """The numbers of the jobs that the process has not begun, and now will not."""
        try:
            data = self.far.recv(_ALL, socket.MSG_DONTWAIT)
        except BlockingIOError:
            return []
        return [number for (number,) in HEADER.iter_unpack(data)]

    def close(self) -> None:
        self._near.close()
        self.far.close()
