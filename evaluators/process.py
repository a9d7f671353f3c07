"""An evaluator's process, as the coordinator sees it: its messages, its output and its end."""

import asyncio
import contextlib
import os
import pickle
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from evaluators.failures import describe_exit
from evaluators.printed import Printed
from evaluators.scoreboard import Scoreboard
from evaluators.tickets import Tickets
from evaluators.wire import HEADER

_EXIT_SECONDS = 0.5
# Room for more would be fresh memory from the system for every read.
_CHUNK = 1 << 16
_BOOT = (
    "import sys; sys.path.insert(0, sys.argv[1]); from evaluators.host import main; "
    "descriptors = list(map(int, sys.argv[2:])); del sys.argv[1:]; main(*descriptors)"
)


class EvaluatorProcess:
    """Runs `host.main`. It ends with the coordinator, however that comes about."""

    def __init__(self, output_bytes: int, zygote: socket.socket | None) -> None:
        self.killed = False
        self._loop = asyncio.get_running_loop()
        self._received, self._unsent = bytearray(), bytearray()
        self._arrived = asyncio.Event()
        self._ended = False
        with contextlib.ExitStack() as ours, contextlib.ExitStack() as theirs:
            self._channel, channel = socket.socketpair()
            ours.enter_context(self._channel).setblocking(False)
            theirs.enter_context(channel)
            (lifeline, held), (printed, printing) = os.pipe(), os.pipe()
            for near, far in ((held, lifeline), (printed, printing)):
                ours.callback(os.close, near)
                theirs.callback(os.close, far)
            board = theirs.enter_context(Scoreboard.file())
            self.scoreboard = Scoreboard(board)
            self.tickets = ours.enter_context(contextlib.closing(Tickets()))
            shared = [end.fileno() for end in (self.tickets.far, zygote) if end]
            self._process = _launch((channel.fileno(), lifeline, board, *shared), printing)
            self._descriptors = ours.pop_all()
        self.printed = Printed(printed, output_bytes)
        # Watched for the process's life, since starting and stopping that costs more than a read.
        self._loop.add_reader(self._channel, self._read)

    @property
    def running(self) -> bool:
        return not self.killed and self._process.poll() is None

    def send(self, message: Any) -> None:
        """Never waits. If the process has gone, `receive` says so."""
        waiting = bool(self._unsent)
        self._unsent += pickle.dumps(message)
        if not waiting and not self._write():
            self._loop.add_writer(self._channel, self._write_more)

    async def receive(self, deadline: float) -> Any:
        """The next message, or else EOFError, or TimeoutError at this time of `time.monotonic`."""
        while not (end := self._message_end()):
            if self._ended:
                raise EOFError
            if time.monotonic() < deadline:
                await self._wait(deadline)
                continue
            self._read()  # It may be this process that was held up, and not the other.
            if not self._message_end():
                raise TimeoutError
        data = self._received[HEADER.size : end]
        del self._received[:end]
        return pickle.loads(data)

    async def ending(self) -> str:
        """How a process that has stopped talking came to its end."""
        await briefly(lambda: self._process.poll() is not None)
        code = self._process.poll()
        self.kill()
        return "stopped answering" if code is None else describe_exit(code)

    def kill(self) -> None:
        """Its sandbox notices, and kills the program's tree."""
        if not self.killed:
            self.killed = True
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)

    async def close(self) -> None:
        self.kill()
        try:
            # The sandbox holds the output pipe too, and lets go once it has cleaned up.
            await briefly(lambda: self._process.poll() is not None and self.printed.ended)
        finally:
            self.printed.stop()
            self._loop.remove_reader(self._channel)
            self._loop.remove_writer(self._channel)
            self._descriptors.close()

    def _write(self) -> bool:
        """Whether nothing is left to write."""
        try:
            del self._unsent[: self._channel.send(self._unsent)]
        except BlockingIOError:
            pass
        except ConnectionError:
            self._unsent.clear()
        return not self._unsent

    def _write_more(self) -> None:
        if self._write():
            self._loop.remove_writer(self._channel)

    def _message_end(self) -> int:
        """Where the first message ends, or 0 if some of it has yet to come."""
        if len(self._received) < HEADER.size:
            return 0
        end: int = HEADER.size + HEADER.unpack_from(self._received)[0]
        return end if end <= len(self._received) else 0

    async def _wait(self, deadline: float) -> None:
        self._arrived.clear()
        alarm = self._loop.call_later(deadline - time.monotonic(), self._arrived.set)
        try:
            await self._arrived.wait()
        finally:
            alarm.cancel()

    def _read(self) -> None:
        try:
            chunk = self._channel.recv(_CHUNK)
        except BlockingIOError:
            return
        except ConnectionError:
            chunk = b""
        if not chunk:
            self._ended = True
            self._loop.remove_reader(self._channel)
        self._received += chunk
        self._arrived.set()


async def briefly(done: Callable[[], bool], seconds: float = _EXIT_SECONDS) -> None:
    """Waits until `done` holds, but no longer than this."""
    deadline = time.monotonic() + seconds
    while not done() and time.monotonic() < deadline:
        await asyncio.sleep(0.002)


def _launch(descriptors: tuple[int, ...], output: int) -> subprocess.Popen[bytes]:
    root = str(Path(__file__).parent.parent)
    return subprocess.Popen(
        [sys.executable, "-P", "-u", "-c", _BOOT, root, *map(str, descriptors)],
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=output,
        pass_fds=descriptors,
        start_new_session=True,
    )
