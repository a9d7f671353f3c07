"""The coordinator's handle on one evaluator process and the sandbox that belongs to it."""

import asyncio
import contextlib
import os
import pickle
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from evaluators.excerpt import Excerpt, shorten
from evaluators.failures import describe_exit, overtime
from evaluators.isolation import Isolation
from evaluators.jobs import Evaluation, Job, Limits
from evaluators.model_client import AnswerQuery, ModelQuery
from evaluators.problem import ProblemError
from evaluators.recipe import Recipe
from evaluators.scoreboard import Scoreboard
from evaluators.space import TemporaryFolderFull
from evaluators.verdict import failure, fault
from evaluators.wire import HEADER

LOAD_SECONDS = 300.0
# Time for the evaluator process to report a program's timeout itself, and so be kept.
GRACE_SECONDS = 1.0
_EXIT_SECONDS = 0.5
# A pipe holds this much. Room for more would be fresh memory from the system for every read.
_CHUNK = 1 << 16
_BOOT = (
    "import sys; sys.path.insert(0, sys.argv[1]); from evaluators.host import main; "
    "descriptors = list(map(int, sys.argv[2:])); del sys.argv[1:]; main(*descriptors)"
)


class Slot:
    """An evaluator process with its sandbox. It scores one job at a time."""

    def __init__(
        self, limits: Limits, answer: AnswerQuery | None, zygote: socket.socket | None
    ) -> None:
        self._answer = answer
        self._limits = limits
        self._node = socket.gethostname()
        self._loop = asyncio.get_running_loop()
        self._output = Excerpt(limits.output_kb * 1024)
        self._killed = False
        self._silent = False
        self._started = 0.0
        self._received = bytearray()
        self._arrived = asyncio.Event()
        self._ended = False
        with contextlib.ExitStack() as ours, contextlib.ExitStack() as theirs:
            self._channel, channel = socket.socketpair()
            ours.enter_context(self._channel).setblocking(False)
            theirs.enter_context(channel)
            lifeline, held = os.pipe()
            self._printed, printing = os.pipe()
            for near, far in ((held, lifeline), (self._printed, printing)):
                ours.callback(os.close, near)
                theirs.callback(os.close, far)
            board = theirs.enter_context(Scoreboard.file())
            self._scoreboard = Scoreboard(board)
            shared = [zygote.fileno()] if zygote else []
            self._process = _launch((channel.fileno(), lifeline, board, *shared), printing)
            self._descriptors = ours.pop_all()
        os.set_blocking(self._printed, False)
        self._loop.add_reader(self._printed, self._read_output)
        self._loop.add_reader(self._channel, self._read_channel)

    @property
    def usable(self) -> bool:
        return not self._killed and self._process.poll() is None

    async def load(self, recipe: Recipe, hidden: Sequence[Path]) -> Isolation:
        path = [os.path.abspath(entry) for entry in sys.path]
        try:
            async with asyncio.timeout(LOAD_SECONDS):
                await self._send((path, recipe, self._limits, list(hidden)))
                reply = await self._receive()
        except TimeoutError:
            reply = f"the problem did not load within {LOAD_SECONDS:g} s"
        except (EOFError, ConnectionError):
            ending = await self._ending()
            reply = f"the evaluator's process {ending} while loading the problem"
            reply = f"{reply}\n{shorten(self._take_output(), 2000)}".strip()
        if not isinstance(reply, Isolation):
            raise reply if isinstance(reply, TemporaryFolderFull) else ProblemError(reply)
        self._take_output()
        return reply

    async def evaluate(self, job: Job) -> Evaluation:
        self._scoreboard.reset()
        self._started = time.monotonic()
        plain = job if type(job.files) is dict else replace(job, files=dict(job.files))
        evaluation = await self._verdict(plain)
        output = shorten(evaluation.output + self._take_output(), self._limits.output_kb * 1024)
        seconds = time.monotonic() - self._started
        return replace(evaluation, output=output, seconds=seconds, node=self._node)

    def kill(self) -> None:
        """End the evaluator. Its sandbox notices, and kills the program's tree."""
        if not self._killed:
            self._killed = True
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)

    async def close(self) -> None:
        self.kill()
        try:
            # The sandbox holds the output pipe too, and lets go once it has cleaned up.
            deadline = time.monotonic() + _EXIT_SECONDS
            while (self._process.poll() is None or not self._silent) and (
                time.monotonic() < deadline
            ):
                await asyncio.sleep(0.002)
        finally:
            self._loop.remove_reader(self._printed)
            self._loop.remove_reader(self._channel)
            self._descriptors.close()

    async def _verdict(self, job: Job) -> Evaluation:
        timeout = job.seconds(self._limits)
        try:
            return await self._judge(job)
        except TimeoutError:
            hung = self._process.poll() is None
        except (EOFError, ConnectionError):
            hung = False
        ending = "" if hung else await self._ending()
        self.kill()
        if ruling := self._scoreboard.ruling:
            return failure(ruling.status, str(ruling), ruling.evaluator_fault)
        if not hung:
            return fault(f"the evaluator's process {ending}")
        waited = self._scoreboard.waited
        slow = waited < timeout / 2
        return failure("timeout", overtime(timeout, waited, slow), slow)

    async def _judge(self, job: Job) -> Evaluation:
        allowance = job.seconds(self._limits) + GRACE_SECONDS
        async with asyncio.timeout(allowance) as limit:
            await self._send(job)
            # The evaluator's process says when time goes on something other than this job.
            while isinstance(reply := await self._receive(), str | ModelQuery):
                if isinstance(reply, ModelQuery):
                    await self._relay(job, reply, limit)
                    continue
                self._started = time.monotonic()
                seconds = {"load": LOAD_SECONDS, "queue": None, "restart": allowance}[reply]
                limit.reschedule(seconds and self._loop.time() + seconds)
        if isinstance(reply, TemporaryFolderFull):
            raise reply
        outcome: tuple[Evaluation, bool] = reply
        evaluation, broken = outcome
        if broken:
            self.kill()
        return evaluation

    async def _relay(self, job: Job, query: ModelQuery, limit: asyncio.Timeout) -> None:
        """Has the evaluator's prompts answered, with the job's clock stopped."""
        if self._answer is None:
            raise ProblemError("this problem calls a model, and none was opened for it")
        start, deadline = self._loop.time(), limit.when()
        limit.reschedule(None)
        answers = await self._answer(job, query)
        waited = self._loop.time() - start
        self._started += waited
        limit.reschedule(deadline and deadline + waited)
        await self._send(answers)

    async def _send(self, request: Any) -> None:
        await self._loop.sock_sendall(self._channel, pickle.dumps(request))

    async def _receive(self) -> Any:
        (size,) = HEADER.unpack(await self._read(HEADER.size))
        return pickle.loads(await self._read(size))

    async def _read(self, size: int) -> bytearray:
        while len(self._received) < size:
            if self._ended:
                raise EOFError
            self._arrived.clear()
            await self._arrived.wait()
        data = self._received[:size]
        del self._received[:size]
        return data

    def _read_channel(self) -> None:
        # Watched for the slot's life, since starting and stopping that costs more than a read.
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

    async def _ending(self) -> str:
        deadline = time.monotonic() + _EXIT_SECONDS
        while (code := self._process.poll()) is None and time.monotonic() < deadline:
            await asyncio.sleep(0.002)
        self.kill()
        return "stopped answering" if code is None else describe_exit(code)

    def _read_output(self) -> None:
        with contextlib.suppress(BlockingIOError):
            if chunk := os.read(self._printed, _CHUNK):
                self._output.add(chunk)
            else:
                self._silent = True
                self._loop.remove_reader(self._printed)

    def _take_output(self) -> str:
        if not self._silent:
            self._read_output()
        output, self._output = self._output, Excerpt(self._limits.output_kb * 1024)
        return output.text()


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
