"""One evaluation's use of the sandbox. All that comes out of it is treated as hostile."""

import hashlib
import os
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from evaluators import wire
from evaluators.excerpt import Excerpt, shorten
from evaluators.failures import ProgramError, Stopped, describe_exit, overtime
from evaluators.jobs import Job, Status
from evaluators.model_client import ModelClient
from evaluators.sandbox.client import Sandbox
from evaluators.sandbox.model_proxy import HANDLE, swapped
from evaluators.sandbox.pipes import Pipes, Sink
from evaluators.sandbox.protocol import MB, REQUESTS, STDIN, Bound, Kind, Launch
from evaluators.sandbox.snapshot import SavedFile, Snapshot, take
from evaluators.sandbox.workspace import Workspace
from evaluators.scoreboard import Scoreboard

T = TypeVar("T")
# An evaluator that is still calling the program is slow only if nearly all the time was its own.
_PROGRAM_SHARE = 0.1


@dataclass(frozen=True)
class Completed:
    """The outcome of a command. A negative `returncode` is the signal that killed it."""

    returncode: int
    stdout: str
    stderr: str
    seconds: float


@dataclass
class _Process:
    pipes: tuple[int, ...] = ()
    replies: bytearray = field(default_factory=bytearray)
    returncode: int | None = None


class SandboxSession:
    """The processes, the clock and the output of one program while it is evaluated."""

    def __init__(self, sandbox: Sandbox, job: Job, scoreboard: Scoreboard) -> None:
        self.timeout = sandbox.limits.timeout
        self.output = Excerpt(sandbox.limits.output_kb * 1024)
        self.returned: list[Any] = []
        # Why the program's files could not be put on the disk, before any of it had run.
        self.save_error: OSError | None = None
        self.model: ModelClient | None = None
        self._model_handed = False
        self._sandbox = sandbox
        self._job = job
        self._scoreboard = scoreboard
        self._seconds = job.seconds(sandbox.limits)
        self._deadline = time.monotonic() + self._seconds
        self._result_bytes = sandbox.limits.result_mb * MB
        self._lock = threading.Lock()
        self._pipes = Pipes(sandbox.channel.fileno())
        self._processes: list[_Process] = []
        self._workspace: Workspace | None = None
        self._interpreter: _Process | None = None
        self._lost: str | None = None
        self._stopped: Stopped | None = None
        self._finished = False

    def call(
        self, name: str, batch: list[list[Any]], kwargs: dict[str, Any], driver: bytes = b""
    ) -> list[Any]:
        if not isinstance(name, str):
            raise TypeError(f"name the program's function with a str, not {type(name).__name__}")
        if self.model:
            batch, kwargs = swapped(batch, kwargs, self.model, HANDLE)
            given = (each for arguments in (*batch, kwargs.values()) for each in arguments)
            self._model_handed |= any(each is HANDLE for each in given)
        return self._timed(self._call, name, wire.frame([name, batch, kwargs, driver]), len(batch))

    def run(self, command: Launch, stdin: bytes, timeout: float | None) -> Completed:
        return self._timed(self._run, command, stdin, timeout)

    def write(self, name: str, content: bytes) -> None:
        self._timed(self._write, name, content)

    def snapshot(self) -> dict[str, SavedFile]:
        return self._timed(self._snapshot)

    def restore(self, saved: Snapshot) -> None:
        self._timed(self._restore, saved)

    @property
    def elapsed(self) -> float:
        """The seconds on this evaluation's clock."""
        return self._seconds - (self._deadline - time.monotonic())

    def extend(self, seconds: float) -> None:
        """Takes time that went on waiting for the model off the clock."""
        self._deadline += seconds

    def finish(self) -> Stopped | None:
        """Kill the program and empty its folder. Returns what overrules the evaluator, if any."""
        if self.model:
            self.model.close()
        with self._lock:
            self._finished = True
            try:
                self._clear()
            except OSError:
                self._break()
            self._pipes.drain()
            self._pipes.close_all()
            return self._stopped

    def _clear(self) -> None:
        if self._workspace is not None and not self._sandbox.broken:
            self._check_files()
            self._sandbox.send(Kind.CLEAR)
            while self._hear() != Kind.DONE:
                pass
            self._sandbox.wipe()

    def _snapshot(self) -> dict[str, SavedFile]:
        sandbox = self._sandbox
        room = 2 * (sandbox.limits.scratch_mb * MB + sandbox.template.size)
        try:
            return take(sandbox.scratch, set(self._files().read_only), room)
        except (OSError, RecursionError) as error:
            raise ProgramError(f"the program's folder cannot be saved: {error}") from None

    def _restore(self, saved: Snapshot) -> None:
        self._clear()
        self._pipes.close_all()
        self._processes, self._workspace, self._interpreter, self._lost = [], None, None, None
        if self._stopped:
            raise self._stopped
        self.output = Excerpt(self._sandbox.limits.output_kb * 1024)
        self._files(saved)

    def _timed(self, action: Callable[..., T], *arguments: Any) -> T:
        with self._lock:
            if self._finished:
                raise RuntimeError("this program's evaluation is over")
            if self._stopped:
                raise self._stopped.with_traceback(None)
            start = time.monotonic()
            try:
                return action(*arguments)
            except ConnectionError:
                raise self._break() from None
            except TimeoutError:
                waited = self._scoreboard.waited + time.monotonic() - start
                slow = waited < _PROGRAM_SHARE * self._seconds
                raise self._stop("timeout", overtime(self._seconds, waited, slow), slow) from None
            finally:
                self._scoreboard.add_wait(time.monotonic() - start)

    def _call(self, name: str, request: bytes, calls: int) -> list[Any]:
        if self._lost:
            raise ProgramError(self._lost)
        if process := self._interpreter:
            self._pipes.send(process.pipes[REQUESTS], request)
        else:
            process = self._start_interpreter(name, request)
        reply = self._reply(process, name)
        while self.model and self._model_handed:
            match reply:
                case ["model", prompts, options]:
                    answer = wire.frame(self.model.serve(prompts, options))
                    self._pipes.send(process.pipes[REQUESTS], answer)
                    reply = self._reply(process, name)
                case _:
                    break
        return self._results(reply, name, calls)

    def _reply(self, process: _Process, name: str) -> Any:
        while (data := self._take_reply(process, name)) is None:
            if process.returncode is not None:
                raise self._lose(f"the program {describe_exit(process.returncode)} during `{name}`")
            self._wait(self._deadline)
        try:
            return wire.decode(data)
        except wire.WireError as error:
            raise self._lose(f"the result of `{name}` cannot be read: {error}") from None

    def _results(self, reply: Any, name: str, calls: int) -> list[Any]:
        match reply:
            case ["ok", list(results)] if len(results) == calls:
                self.returned = results[-1:]
                return results
            case ["error", str(message)]:
                raise ProgramError(shorten(message, 4000))
            case ["memory", str(message)]:
                raise self._stop("memory", f"{self._excess(Bound.MEMORY)}\n{message}")
        raise self._lose(f"the program wrote something other than a result during `{name}`")

    def _start_interpreter(self, name: str, request: bytes) -> _Process:
        files = list(self._job.files)
        whole = self._sandbox.template.files is None
        module = files[0] if len(files) == 1 and (whole or "." not in name) else None
        # Derived, so that the program's random numbers are not the evaluator's own.
        digest = hashlib.sha256(f"program {self._job.seed}".encode()).digest()
        code = None
        # Once the folder exists, the file in it may no longer be the job's.
        if module and self._workspace is None:
            code = self._sandbox.compiler.compile(module, self._job.files[module])
        seed = int.from_bytes(digest[:4])
        setup = [None, module, code, seed, bool(self.model)]
        self._interpreter = self._spawn(setup, self.output.add, None, request)
        return self._interpreter

    def _take_reply(self, process: _Process, name: str) -> bytearray | None:
        if len(process.replies) < wire.HEADER.size:
            return None
        (size,) = wire.HEADER.unpack_from(process.replies)
        if size >= 1 << 40:
            raise self._lose(f"the program wrote something other than a result during `{name}`")
        if size > self._result_bytes:
            raise self._lose(f"the result of `{name}` is over {self._sandbox.limits.result_mb} MB")
        end = wire.HEADER.size + size
        if len(process.replies) < end:
            return None
        data = process.replies[wire.HEADER.size : end]
        del process.replies[:end]
        return data

    def _run(self, command: Launch, stdin: bytes, timeout: float | None) -> Completed:
        streams = Excerpt(self._result_bytes), Excerpt(self._result_bytes)
        sinks = self._also_to_output(streams[0]), self._also_to_output(streams[1])
        process = self._spawn([command], *sinks)
        while not process.replies and process.returncode is None:
            self._wait(self._deadline)
        start = time.monotonic()
        deadline = self._deadline if timeout is None else min(self._deadline, start + timeout)
        self._pipes.send(process.pipes[REQUESTS], b".")
        self._pipes.send(process.pipes[STDIN], stdin, last=True)
        try:
            while process.returncode is None:
                self._wait(deadline)
        except TimeoutError:
            if deadline == self._deadline:
                raise
            words = shorten(" ".join(command["argv"]), 200)
            message = f"`{words}` did not finish within {timeout:g} s"
            raise self._stop("timeout", message) from None
        seconds = time.monotonic() - start
        self._pipes.close(process.pipes)
        if stopped := self._check_files():
            raise stopped
        stdout, stderr = (stream.text() for stream in streams)
        self.returned = [stdout]
        return Completed(process.returncode, stdout, stderr, seconds)

    def _also_to_output(self, stream: Excerpt) -> Sink:
        def sink(chunk: bytes) -> None:
            stream.add(chunk)
            self.output.add(chunk)

        return sink

    def _write(self, name: str, content: bytes) -> None:
        workspace = self._files()
        try:
            workspace.write(name, content)
        except OSError as error:
            if not self._processes:
                self._note(error)
                raise
            message = f"the program left no way to write {name} in its folder: {error.strerror}"
            raise ProgramError(message) from None

    def _files(self, saved: Snapshot | None = None) -> Workspace:
        if self._workspace is None:
            sandbox = self._sandbox
            try:
                self._workspace = Workspace(
                    sandbox.scratch, sandbox.template, self._job.files, saved
                )
            except (ValueError, OSError) as error:
                sandbox.broken = True
                self._note(error)
                raise self._stop("error", f"the program cannot be saved: {error}") from None
        return self._workspace

    def _note(self, error: Exception) -> None:
        if isinstance(error, OSError) and "namespaces" not in self._sandbox.isolation.mechanisms:
            self.save_error = error

    def _spawn(
        self, setup: list[Any], stdout: Sink, stderr: Sink | None, first_call: bytes = b""
    ) -> _Process:
        """`setup` is what `guest.main` takes. With no `stderr`, both streams share a pipe."""
        request = wire.frame([self._files().read_only, *setup]) + first_call
        if self._processes and (stopped := self._check_files()):
            raise stopped
        process, pipes = _Process(), self._pipes

        def collect(chunk: bytes) -> None:
            if len(process.replies) <= self._result_bytes + wire.HEADER.size:
                process.replies += chunk

        stdin, output = pipes.outward(), pipes.inward(stdout)
        errors = pipes.inward(stderr) if stderr else output
        near, far = zip(stdin, output, errors, pipes.outward(), pipes.inward(collect), strict=True)
        process.pipes = near
        pipes.send(near[REQUESTS], request)
        if first_call:
            pipes.close([near[STDIN]])
        try:
            self._sandbox.spawn(len(self._processes), far, timed=not first_call)
        finally:
            for descriptor in set(far):
                os.close(descriptor)
        self._processes.append(process)
        return process

    def _wait(self, deadline: float) -> None:
        remaining = deadline - time.monotonic()
        if remaining <= 0:
            raise TimeoutError
        if self._pipes.pump(remaining):
            self._hear()
            self._pipes.drain()
            if self._stopped:
                raise self._stopped

    def _hear(self) -> int:
        kind, first, second = self._sandbox.receive()
        if kind == Kind.EXITED:
            self._processes[first].returncode = second
        elif kind == Kind.REFUSED:
            # A first process fails through no fault of a program that has not run yet.
            innocent = len(self._processes) == 1
            self._stop("error", "no process could start in the working folder", innocent)
        elif kind == Kind.EXCEEDED:
            self._stop("memory" if first == Bound.MEMORY else "error", self._excess(Bound(first)))
        return kind

    def _excess(self, bound: Bound) -> str:
        limits = self._sandbox.limits
        return {
            Bound.MEMORY: f"the program needed more than {limits.memory_mb} MB of memory",
            Bound.PROCESSES: f"the program ran over {limits.processes} processes, or many threads",
            Bound.SCRATCH: f"the program wrote more than {limits.scratch_mb} MB of files",
        }[bound]

    def _check_files(self) -> Stopped | None:
        if "namespaces" not in self._sandbox.isolation.mechanisms and (
            name := self._files().altered()
        ):
            return self._stop("invalid", f"the program changed {name}, which is read-only")
        return None

    def _lose(self, message: str) -> ProgramError:
        """The interpreter's state is gone, so every later call fails in the same way."""
        self._lost = message
        return ProgramError(message)

    def _break(self) -> Stopped:
        self._sandbox.abandon()
        return self._stop("error", "the sandbox's fork server died", evaluator_fault=True)

    def _stop(self, status: Status, message: str, evaluator_fault: bool = False) -> Stopped:
        if self._stopped is None:
            self._stopped = Stopped(status, message, evaluator_fault)
            self._scoreboard.post(self._stopped)
        return self._stopped
