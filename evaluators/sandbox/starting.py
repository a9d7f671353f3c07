"""Starting a fork server: as a new Python, or as a copy of the scorer's zygote."""

import contextlib
import hashlib
import json
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from evaluators.excerpt import shorten
from evaluators.failures import describe_exit
from evaluators.isolation import Isolation
from evaluators.problem import Problem
from evaluators.sandbox import grants
from evaluators.sandbox.protocol import TEMPORARY, Order, Policy

_BOOT = (
    "import sys; sys.path += sys.argv[1].split(':'); "
    "from evaluators.sandbox.{} import main; main(*sys.argv[2:])"
)
# Stands for a folder that is not known yet. No real variable can hold it.
_TEMPORARY_FOLDER = "\0"
# Is given the descriptors of a server's standard input, standard error and channel.
Begin = Callable[[int, int, int], object]


class NotStarted(Exception):
    """A server ended before it spoke. The message is what it printed."""


@dataclass(frozen=True)
class Server:
    """A running fork server. `folders` are descriptors of those that a program can write to."""

    channel: socket.socket
    base: str
    folders: list[int]
    isolation: Isolation

    def close(self) -> None:
        """It ends, and removes its folder."""
        self.channel.close()
        for folder in self.folders:
            os.close(folder)


class Starter:
    """Starts servers for one problem, with or without `namespaces`."""

    def __init__(self, problem: Problem, policy: Policy, namespaces: bool) -> None:
        self._policy, self._namespaces = policy, namespaces
        # Read once, since the evaluator may change its own variables.
        self._variables = grants.environment(problem, _TEMPORARY_FOLDER)
        started_with = repr((sorted(self._variables.items()), policy.libraries, namespaces))
        self._fingerprint = hashlib.sha256(started_with.encode()).hexdigest()
        self._processes: list[subprocess.Popen[bytes]] = []

    def environment(self, base: str) -> dict[str, str]:
        """The variables of a server in this folder."""
        folder = {_TEMPORARY_FOLDER: f"{base}/scratch/{TEMPORARY}"}
        return {name: folder.get(value, value) for name, value in self._variables.items()}

    def fresh(self) -> Server:
        """A new Python, which has imported no library."""
        base = _new_folder()
        try:
            return self._greet(lambda *descriptors: self._launch("server", base, *descriptors))
        except NotStarted as error:
            ending = f"it {describe_exit(self._processes[-1].wait())}"
            with contextlib.suppress(FileNotFoundError):
                os.rmdir(base)
            raise NotStarted(str(error) or ending) from None

    def copy(self, zygote: socket.socket, libraries: Sequence[str]) -> Server:
        """A copy of the zygote, once that has imported these. Raises OSError if it has gone."""
        self._wake(zygote)
        policy = self._policy
        order = Order(
            list(libraries),
            policy.libraries,
            policy.scratch_bytes,
            self._shared(),
            self._fingerprint,
        )

        def begin(stdin: int, stderr: int, channel: int) -> None:
            message = json.dumps(asdict(order)).encode()
            socket.send_fds(zygote, [message], [stdin, 1, stderr, channel])

        return self._greet(begin)

    def _wake(self, zygote: socket.socket) -> None:
        """Whoever takes the far end out of the socket is the first, and starts the zygote."""
        with contextlib.suppress(BlockingIOError):
            _, passed, _, _ = zygote.recvmsg(1, socket.CMSG_SPACE(4), socket.MSG_DONTWAIT)
            for _, _, data in passed:
                with socket.socket(fileno=int.from_bytes(data, sys.byteorder)) as far:
                    # Python notes as it starts that its streams are pipes, as a server's will be.
                    self._launch("zygote", _new_folder(), subprocess.PIPE, 2, far.fileno())

    def _greet(self, begin: Begin) -> Server:
        channel, far = socket.socketpair()
        (stdin, writing), (reading, stderr) = os.pipe(), os.pipe()
        with open(reading, "rb") as errors:
            with contextlib.suppress(BrokenPipeError), open(writing, "wb") as pipe:
                with far, open(stdin, "rb"), open(stderr, "wb"):
                    begin(stdin, stderr, far.fileno())
                pipe.write(json.dumps(asdict(self._policy)).encode())
            greeting, folders, _, _ = socket.recv_fds(channel, 1 << 16, 2)
            if not greeting:
                channel.close()
                said = shorten(errors.read().decode(errors="replace").strip(), 2000)
                raise NotStarted(f"{said.splitlines()[-1]}\n{said}" if "\n" in said else said)
        for folder in folders:
            os.set_inheritable(folder, False)
        base, isolation = json.loads(greeting)
        return Server(channel, base, folders, Isolation(*map(tuple, isolation.values())))

    def _launch(self, module: str, base: str, stdin: int, stderr: int, channel: int) -> None:
        process = subprocess.Popen(
            self._command(module, channel, base),
            stdin=stdin,
            stderr=stderr,
            pass_fds=[channel],
            env=self.environment(base),
            cwd="/",
            start_new_session=True,
        )
        self._processes.append(process)

    def _command(self, module: str, channel: int, base: str) -> list[str]:
        path = ":".join([str(Path(__file__).parents[2]), *self._policy.libraries])
        python = [sys.executable, "-S", "-P", "-c"]
        command = [*python, _BOOT.format(module), path, str(channel), base]
        command += [self._fingerprint] if module == "zygote" else []
        if not self._namespaces:
            return command
        shared = self._shared() + (",nesting" if module == "zygote" else "")
        sizes = [str(self._policy.scratch_bytes), shared]
        return [*python, _BOOT.format("launch"), path, str(channel), base, *sizes, *command]

    def _shared(self) -> str:
        shared = [name for name in ("network", "gpus") if getattr(self._policy, name)]
        needed = (os.path.realpath(tempfile.gettempdir()), *self._policy.readable)
        if not os.path.isdir("/dev/shm") or any(place.startswith("/dev/shm") for place in needed):
            shared.append("shm")
        return ",".join(shared)


def _new_folder() -> str:
    return os.path.realpath(tempfile.mkdtemp(prefix="evolve-sandbox-"))
