"""The fork server: a clean, warm process of which every candidate is a copy.

It runs no candidate's code itself. It ends when the evaluator's process does, and takes the
candidate's tree and the scratch folder with it.
"""

import contextlib
import gc
import json
import os
import signal
import socket
import sys
from collections.abc import Sequence
from dataclasses import asdict

from evaluators.sandbox import guest, libraries, linux, scratch
from evaluators.sandbox.broker import Broker
from evaluators.sandbox.confine import Confinement
from evaluators.sandbox.entrance import entrance
from evaluators.sandbox.protocol import (
    DESCRIPTORS,
    LIBRARIES,
    MESSAGE,
    WORK,
    Bound,
    Kind,
    Policy,
)
from evaluators.sandbox.tree import Tree
from evaluators.sandbox.watch import Watch

_ROOM = socket.CMSG_SPACE(DESCRIPTORS.size)
_DONE = MESSAGE.pack(Kind.DONE, 0, 0)
_fork = linux.fork if sys.platform == "linux" else os.fork


def main(channel: str, base: str, resident: int = 0) -> None:
    """Serves the evaluator on the socket whose descriptor is `channel`.

    `resident` is the memory of the zygote, if this is a copy of one.
    """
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
            ForkServer(evaluator, base, policy, resident).serve()
    finally:
        if not namespaces:
            scratch.wipe(base)
            os.rmdir(base)
    os._exit(0)


class ForkServer:
    """Forks candidates on request, and ends them.

    After a fork, either side pays for each page that it first writes, and Python writes to every
    object that it uses. So a quick evaluation takes a short way through here, with no enum,
    exception or signal handler on it.
    """

    def __init__(self, channel: socket.socket, base: str, policy: Policy, resident: int) -> None:
        self._channel = channel
        self._base = base
        self._policy = policy
        self._namespaces = namespaces = os.getpid() == 1
        self._scratch = f"{base}/scratch"
        self._work = f"{self._scratch}/{WORK}"
        os.makedirs(self._scratch, exist_ok=True)
        private_shm = os.path.isdir(f"{base}/shm")
        self._writable = [self._scratch, *(["/dev/shm"] if private_shm else [])]
        self._confinement = Confinement(policy, self._writable, namespaces)
        calls, proc = self._confinement.filter, f"{base}/proc" if namespaces else "/proc"
        sockets = self._confinement.unix_sockets or not calls
        guest.prepare(shared_memory=private_shm or sys.platform != "linux", unix_sockets=sockets)
        self._tree = Tree(policy, grouped=calls is not None, resident=resident)
        broker = Broker(calls, self._scratch, proc) if calls else None
        self._watch = Watch(channel, self._tree, broker, self._exceeded)
        self._enter = entrance(
            self._work, channel.fileno(), self._watch.end, self._confinement.apply
        )
        self._settle()

    def serve(self) -> None:
        # The first process of a namespace is immune to the signals it has no handler for.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.dup2(1, 2)  # Until now, errors went to a pipe that is read if the start fails.
        greeting = json.dumps([self._base, asdict(self._confinement.isolation())]).encode()
        folders = [os.open(folder, os.O_RDONLY) for folder in self._writable]
        socket.send_fds(self._channel, [greeting], folders)
        try:
            self._obey()
        finally:
            self._tree.kill()

    def _settle(self) -> None:
        """Take the server as it now is for the starting point of every candidate."""
        # Frozen objects are never visited by the collector, so candidates do not copy their pages.
        gc.freeze()
        self._confinement.set_limits(self._tree.measure_server())

    def _obey(self) -> None:
        receive, size = self._channel.recvmsg, MESSAGE.size
        while (message := receive(size, _ROOM))[0]:
            kind, number, timed = MESSAGE.unpack(message[0])
            if kind == Kind.SPAWN:
                self._spawn(number, DESCRIPTORS.unpack(message[1][0][2]))
                self._watch.until_asked(timed)
            elif kind == Kind.PRELOAD:
                self._preload(list(LIBRARIES)[number])
            else:
                self._clear()

    def _preload(self, library: str) -> None:
        libraries.preload([library], self._scratch)
        self._settle()
        self._channel.sendall(_DONE)

    def _spawn(self, number: int, descriptors: Sequence[int]) -> None:
        handover = socket.socketpair() if self._confinement.brokered else None
        enter = self._enter
        if not (pid := _fork()):
            enter(descriptors, handover[1] if handover else None)
        self._tree.add(pid, number)
        for descriptor in descriptors:
            os.close(descriptor)
        if handover:
            handover[1].close()
            with handover[0] as near:
                for listener in socket.recv_fds(near, 1, 1)[1]:
                    self._watch.listen(listener)

    def _exceeded(self) -> Bound | None:
        bound = self._tree.exceeded()
        return bound if bound or self._namespaces else self._overflow(self._tree.unlinked_bytes())

    def _overflow(self, unlinked: int) -> Bound | None:
        """In namespaces this is not needed, as the folder is a file system of the right size."""
        room = self._policy.scratch_bytes - unlinked
        return Bound.SCRATCH if room < 0 or scratch.exceeds(self._scratch, room) else None

    def _clear(self) -> None:
        bound = self._tree.clear()
        self._watch.forget()
        if not (bound or self._namespaces):
            bound = self._overflow(0)
        if bound:
            self._channel.sendall(MESSAGE.pack(Kind.EXCEEDED, bound, 0))
        self._channel.sendall(_DONE)
