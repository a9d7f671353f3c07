"""The evaluator process: it loads the problem once, then judges one job after another.

It runs the user's code and no candidate's, so it and the coordinator may exchange pickles.
"""

import fcntl
import os
import pickle
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from evaluators.jobs import Evaluation, Job, Limits
from evaluators.judge import judge
from evaluators.model_client import ModelAnswer, ModelClient, ModelQuery
from evaluators.problem import Problem, ProblemError
from evaluators.recipe import Recipe
from evaluators.sandbox.client import Sandbox
from evaluators.sandbox.protocol import MB
from evaluators.sandbox.session import SandboxSession
from evaluators.scoreboard import Scoreboard
from evaluators.space import TemporaryFolderFull, free_bytes, require_space, temporary_folder
from evaluators.verdict import fault
from evaluators.wire import HEADER

Send = Callable[[Any], None]
Receive = Callable[[], Any]


def main(channel: int, lifeline: int, board: int, tickets: int, zygote: int | None = None) -> None:
    """Serve the coordinator on these inherited descriptors, until it goes."""
    for descriptor in filter(None, (channel, lifeline, board, tickets, zygote)):
        os.set_inheritable(descriptor, False)
    # Whatever the coordinator's thread blocked or ignored has been inherited.
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    _die_with_coordinator(lifeline)
    coordinator = socket.socket(fileno=channel)
    scoreboard, send = Scoreboard(board), partial(_send, coordinator)
    with coordinator.makefile("rb") as requests:
        receive = partial(pickle.load, requests)
        sys.path[:], recipe, limits, hidden, mark = receive()
        # The evaluator may redirect its own output.
        end_output = partial(_write_mark, os.dup(1), mark)
        try:
            problem, sandbox = _prepare(recipe, limits, hidden, zygote)
            end_output()
            send(sandbox.isolation)
            for job in _jobs(tickets, receive):
                evaluation = _evaluate(problem, job, sandbox, scoreboard, send, receive)
                end_output()
                scoreboard.reset()
                send((evaluation, sandbox.broken))
                if sandbox.broken:
                    break
        except TemporaryFolderFull as error:
            send(error)
        except ProblemError as error:
            send(str(error))


def _jobs(tickets: int, receive: Receive) -> Iterator[Job]:
    """Those whose ticket the coordinator has not taken back."""
    received = 0
    while ticket := os.read(tickets, HEADER.size):
        (number,) = HEADER.unpack(ticket)
        for _ in range(number - received):
            receive()
        received = number + 1
        yield receive()


def _write_mark(output: int, mark: bytes) -> None:
    try:
        os.write(output, mark)
    except BlockingIOError:  # The evaluator has changed the pipe's mode.
        os.set_blocking(output, True)
        os.write(output, mark)


def _evaluate(
    problem: Problem,
    job: Job,
    sandbox: Sandbox,
    scoreboard: Scoreboard,
    send: Send,
    receive: Receive,
) -> Evaluation:
    if libraries := sandbox.lacks("\n".join(job.files.values())):
        # These imports serve every later program, so they are not on this one's time.
        send("load")
        sandbox.preload(libraries)
        send("restart")
    process = os.getpid()
    with _turn(send) if problem.exclusive else nullcontext():
        session = SandboxSession(sandbox, job, scoreboard)
        if problem.model_calls:
            session.model = ModelClient(problem.model_calls, partial(_ask, session, send, receive))
        evaluation = judge(problem, job, session)
    if os.getpid() != process:  # The evaluator forked, and this is the copy.
        os._exit(0)
    # In namespaces the scratch folder is in memory, and only the evaluator needs the disk.
    if "namespaces" not in sandbox.isolation.mechanisms or evaluation.evaluator_fault:
        require_space(session.save_error)
        evaluation = _excused(evaluation, sandbox.limits)
    return replace(evaluation, seconds=session.elapsed, node=socket.gethostname())


def _ask(
    session: SandboxSession, send: Send, receive: Receive, query: ModelQuery
) -> list[ModelAnswer]:
    start = time.monotonic()
    send(query)
    answers: list[ModelAnswer] = receive()
    session.extend(time.monotonic() - start)
    return answers


def _excused(evaluation: Evaluation, limits: Limits) -> Evaluation:
    """A program is not to blame if the disk had less room than it was promised."""
    said = f"{evaluation.error}{evaluation.output}" if evaluation.status != "ok" else ""
    if "No space left on device" in said and free_bytes() < limits.scratch_mb * MB:
        return fault(str(TemporaryFolderFull.at(temporary_folder())))
    return evaluation


@contextmanager
def _turn(send: Send) -> Iterator[None]:
    """Wait, off the clock, until no other exclusive evaluation of this user runs here."""
    # Not under TMPDIR, which two runs may have set differently.
    path = f"/tmp/evolve-exclusive-{os.geteuid()}.lock"
    lock = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    try:
        send("queue")
        fcntl.lockf(lock, fcntl.LOCK_EX)
        send("restart")
        yield
    finally:
        os.close(lock)


def _prepare(
    recipe: Recipe, limits: Limits, hidden: list[Path], zygote: int | None
) -> tuple[Problem, Sandbox]:
    orders = None if zygote is None else socket.socket(fileno=zygote)
    try:
        problem = recipe.load()
    except ProblemError:
        raise
    except Exception as error:
        raise ProblemError(
            f"the problem cannot be loaded in the evaluator's process: "
            f"{type(error).__name__}: {error}"
        ) from error
    try:
        return problem, Sandbox(problem, limits, hidden, recipe.path, orders)
    except OSError as error:
        require_space(error)
        raise ProblemError(f"the sandbox cannot start: {error}") from error


def _send(coordinator: socket.socket, message: Any) -> None:
    data = pickle.dumps(message)
    coordinator.sendall(HEADER.pack(len(data)) + data)


def _die_with_coordinator(lifeline: int) -> None:
    """End this process group when the far end of the pipe closes, however that comes about."""
    if sys.platform == "linux":
        # The kernel sends the signal, so it works while the evaluator is stuck in C code.
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
        return

    def watch() -> None:
        os.read(lifeline, 1)
        os.killpg(os.getpid(), signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()
