"""The fork server: a clean, warm process of which every candidate is a copy.

It runs no candidate's code itself. It ends when the evaluator's process does, and takes the
candidate's tree and the scratch folder with it.
"""

import contextlib
import gc
import importlib
import json
import os
import select
import signal
import socket
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from os import chdir, closerange, dup2
from typing import Any, NoReturn

from evaluators.sandbox import guest, linux, scratch
from evaluators.sandbox.broker import Broker
from evaluators.sandbox.confine import Confinement
from evaluators.sandbox.protocol import (
    DESCRIPTORS,
    LIBRARIES,
    MESSAGE,
    REPLIES,
    TEMPORARY,
    WORK,
    Bound,
    Kind,
    Policy,
)
from evaluators.sandbox.tree import Tree

WATCH_SECONDS = 0.025
# The server starts with four descriptors and opens a handful, so all lie far below this.
_OPEN_MAX = 1024
_ROOM = socket.CMSG_SPACE(DESCRIPTORS.size)
# Each page that a fresh candidate touches is copied, and `signal` touches many to make its enums.
_signal: Any = importlib.import_module("_signal")
_fork = linux.fork if sys.platform == "linux" else os.fork


def main(channel: str, base: str) -> None:
    """Serves the evaluator on the socket whose descriptor is `channel`."""
    evaluator = socket.socket(fileno=os.dup(int(channel)))
    os.close(int(channel))
    namespaces = os.getpid() == 1
    if namespaces:
        os.setsid()
    elif sys.platform == "linux":
        linux.prctl(linux.PR_SET_CHILD_SUBREAPER, 1)
    try:
        # Both errors mean that the evaluator's process has gone.
        with contextlib.suppress(ConnectionError, json.JSONDecodeError):
            policy = Policy(**json.load(sys.stdin))
            sys.path[:] = policy.libraries
            ForkServer(evaluator, base, policy, namespaces).serve()
    finally:
        if not namespaces:
            scratch.wipe(base)
            os.rmdir(base)
    os._exit(0)


def _wake(*_: object) -> None:
    """A signal that has a handler is written to the wakeup pipe."""


class ForkServer:
    """Forks candidates on request, and watches and reaps them."""

    def __init__(self, channel: socket.socket, base: str, policy: Policy, namespaces: bool) -> None:
        self._channel = channel
        self._policy = policy
        self._namespaces = namespaces
        self._scratch = f"{base}/scratch"
        self._work = f"{self._scratch}/{WORK}"
        os.mkdir(self._scratch)
        private_shm = os.path.isdir(f"{base}/shm")
        self._writable = [self._scratch, *(["/dev/shm"] if private_shm else [])]
        self._confinement = Confinement(policy, self._writable, namespaces)
        sockets = self._confinement.unix_sockets or not self._confinement.filter
        guest.prepare(shared_memory=private_shm or sys.platform != "linux", unix_sockets=sockets)
        self._tree = Tree(policy, grouped=self._confinement.filter is not None)
        self._settle()
        calls, proc = self._confinement.filter, f"{base}/proc" if namespaces else "/proc"
        self._broker = calls and Broker(calls, self._scratch, proc)
        self._listeners: set[int] = set()
        self._next_look: float | None = None
        self._wakeup, self._waker = os.pipe()
        # A candidate's first steps. Looking them up there would copy more pages.
        self._parting: tuple[Callable[[], object], ...] = (
            partial(os.setpgid, 0, 0),
            partial(signal.set_wakeup_fd, -1),
            partial(_signal.signal, _signal.SIGCHLD, _signal.SIG_DFL),
        )
        self._poller = select.poll()
        for descriptor in (channel.fileno(), self._wakeup):
            self._poller.register(descriptor, select.POLLIN)

    def serve(self) -> None:
        os.set_blocking(self._waker, False)
        signal.set_wakeup_fd(self._waker, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, _wake)
        # The first process of a namespace is immune to the signals it has no handler for.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.dup2(1, 2)  # Until now, errors went to a pipe that is read if the start fails.
        greeting = json.dumps(asdict(self._confinement.isolation())).encode()
        socket.send_fds(self._channel, [greeting], [os.open(self._scratch, os.O_RDONLY)])
        try:
            while self._step():
                pass
        finally:
            self._tree.kill()

    def _settle(self) -> None:
        """Take the server as it now is for the starting point of every candidate."""
        # Frozen objects are never visited by the collector, so candidates do not copy their pages.
        gc.freeze()
        self._confinement.set_limits(self._tree.measure_server())

    def _step(self) -> bool:
        due = self._next_look
        wait = None if due is None else max(due - time.monotonic(), 0) * 1000
        for descriptor, events in self._poller.poll(wait):
            if descriptor == self._wakeup:
                os.read(self._wakeup, 4096)
                for number, code in self._tree.reap():
                    self._send(Kind.EXITED, number, code)
            elif descriptor in self._listeners:
                self._answer(descriptor, events)
            elif descriptor == self._channel.fileno() and not self._obey():
                return False
        if self._next_look is not None and time.monotonic() >= self._next_look:
            self._look()
        return True

    def _obey(self) -> bool:
        data, passed, _, _ = self._channel.recvmsg(MESSAGE.size, _ROOM)
        if not data:
            return False
        kind, number, _ = MESSAGE.unpack(data)
        if kind == Kind.SPAWN:
            self._spawn(number, DESCRIPTORS.unpack(passed[0][2]))
        elif kind == Kind.PRELOAD:
            self._preload(list(LIBRARIES)[number])
        else:
            self._clear()
        return True

    def _preload(self, library: str) -> None:
        os.mkdir(f"{self._scratch}/{TEMPORARY}")  # PyTorch makes a cache there.
        # A library that is missing or broken is for the program to report.
        with contextlib.suppress(Exception):
            importlib.import_module(library)
        scratch.wipe(self._scratch)
        self._settle()
        self._send(Kind.DONE)

    def _spawn(self, number: int, descriptors: Sequence[int]) -> None:
        handover = socket.socketpair() if self._confinement.brokered else None
        pid = _fork()
        if pid == 0:
            self._become_candidate(descriptors, handover[1] if handover else None)
        self._tree.add(pid, number)
        for descriptor in descriptors:
            os.close(descriptor)
        if handover:
            handover[1].close()
            with handover[0] as near:
                for listener in socket.recv_fds(near, 1, 1)[1]:
                    self._listeners.add(listener)
                    self._poller.register(listener, select.POLLIN)
        self._next_look = self._next_look or time.monotonic() + WATCH_SECONDS

    def _become_candidate(
        self, descriptors: Sequence[int], handover: socket.socket | None
    ) -> NoReturn:
        try:
            for step in self._parting:
                step()
            setup = guest.receive(descriptors[-2])
            chdir(self._work)
            listener = self._confinement.apply(setup["read_only"])
            if handover and listener is not None:
                socket.send_fds(handover, [b"."], [listener])
                handover.close()
            # They ascend from 3 or more, so none is overwritten before it is copied.
            for target, descriptor in enumerate(descriptors):
                dup2(descriptor, target, target <= 2)
            closerange(REPLIES + 1, _OPEN_MAX)
        except OSError as error:
            os.write(2, f"the sandbox could not be entered: {error}\n".encode())
        else:
            guest.main(setup, self._work)
        finally:
            os._exit(1)

    def _answer(self, listener: int, events: int) -> None:
        if self._broker and events & select.POLLIN:
            self._broker.answer(listener)
        else:
            self._poller.unregister(listener)
            self._listeners.remove(listener)
            os.close(listener)

    def _look(self) -> None:
        start = time.monotonic()
        if bound := self._tree.exceeded() or self._overflow(self._tree):
            self._send(Kind.EXCEEDED, bound)
            self._tree.kill()
        # Looking at a large tree takes time, of which the candidate should keep most.
        now = time.monotonic()
        self._next_look = now + min(max(WATCH_SECONDS, 10 * (now - start)), 0.25)

    def _overflow(self, tree: Tree | None) -> Bound | None:
        if self._namespaces:
            return None  # The folder is a file system of the right size.
        room = self._policy.scratch_bytes - (tree.unlinked_bytes() if tree else 0)
        return Bound.SCRATCH if room < 0 or scratch.exceeds(self._scratch, room) else None

    def _clear(self) -> None:
        crowded = self._tree.kill() > self._policy.processes
        if self._tree.peaked():
            self._send(Kind.EXCEEDED, Bound.MEMORY)
        elif bound := Bound.PROCESSES if crowded else self._overflow(None):
            self._send(Kind.EXCEEDED, bound)
        self._next_look = None
        for folder in self._writable:
            scratch.wipe(folder)
        self._send(Kind.DONE)

    def _send(self, kind: int, first: int = 0, second: int = 0) -> None:
        self._channel.sendall(MESSAGE.pack(kind, first, second))
