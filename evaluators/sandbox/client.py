"""The evaluator process's handle on its fork server."""

import contextlib
import inspect
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from evaluators.excerpt import shorten
from evaluators.failures import describe_exit
from evaluators.isolation import Isolation
from evaluators.jobs import Limits
from evaluators.problem import Problem, ProblemError
from evaluators.sandbox import grants, scratch
from evaluators.sandbox.packages import checkouts
from evaluators.sandbox.precompile import Precompiler
from evaluators.sandbox.protocol import (
    DESCRIPTORS,
    LIBRARIES,
    MB,
    MESSAGE,
    TEMPORARY,
    WORK,
    Kind,
    Policy,
)
from evaluators.sandbox.workspace import Template
from evaluators.space import require_space

_BOOT = (
    "import sys; sys.path += sys.argv[1].split(':'); "
    "from evaluators.sandbox.{} import main; main(*sys.argv[2:])"
)


class Sandbox:
    """Starts a fork server, in namespaces if this machine allows them.

    Once `broken`, it is of no more use, and the evaluator's process has to be replaced.
    """

    def __init__(
        self, problem: Problem, limits: Limits, hidden: Sequence[Path], definition: Path | None
    ) -> None:
        secrets = [*hidden, *evaluator_files(problem, definition)]
        self.limits = limits
        packages = checkouts(problem, secrets)
        self.template = Template.of(problem, secrets, packages)
        self.broken = False
        self._preloaded: set[str] = set()
        scratch_bytes = limits.scratch_mb * MB + self.template.size
        policy = grants.policy(problem, limits, secrets, scratch_bytes, packages)
        for namespaces in (True, False) if sys.platform == "linux" else (False,):
            if (cause := self._start(problem, policy, namespaces)) is None:
                return
        require_space()
        raise ProblemError(f"the sandbox's fork server did not start: {cause}")

    def send(self, kind: int, number: int = 0) -> None:
        self.channel.sendall(MESSAGE.pack(kind, number, 0))

    def spawn(self, number: int, descriptors: Sequence[int], timed: bool) -> None:
        """Asks for a process. Unless it is `timed`, its exit may be reported a little late."""
        passed = socket.SOL_SOCKET, socket.SCM_RIGHTS, DESCRIPTORS.pack(*descriptors)
        self.channel.sendmsg([MESSAGE.pack(Kind.SPAWN, number, timed)], [passed])

    def wipe(self) -> None:
        """Empties all that a program can write to. None of its processes may be left."""
        for folder in self._writable:
            scratch.wipe(folder)

    def receive(self) -> tuple[int, int, int]:
        data = self.channel.recv(MESSAGE.size, socket.MSG_WAITALL)
        if len(data) < MESSAGE.size:
            raise ConnectionResetError("the fork server has gone")
        return MESSAGE.unpack(data)

    def lacks(self, source: str) -> list[str]:
        """The libraries that this program needs and the server has yet to import."""
        # An evaluator that uses numpy is likely to pass arrays.
        if "scipy" in source or "import torch" in source or "numpy" in sys.modules:
            source += " numpy"
        return [
            library
            for library, words in LIBRARIES.items()
            if library not in self._preloaded and all(map(source.__contains__, words))
        ]

    def preload(self, libraries: Sequence[str]) -> None:
        """Only on demand, as each library slows every later fork."""
        self._preloaded.update(libraries)
        try:
            for library in libraries:
                self.send(Kind.PRELOAD, list(LIBRARIES).index(library))
                self.receive()
        except ConnectionError:
            self.abandon()

    def abandon(self) -> None:
        """Clean up after a fork server that has died."""
        self.broken = True
        with contextlib.suppress(RecursionError):
            shutil.rmtree(self._base, ignore_errors=True)

    def _start(self, problem: Problem, policy: Policy, namespaces: bool) -> str | None:
        """Returns the cause of a failure."""
        self._base = base = os.path.realpath(tempfile.mkdtemp(prefix="evolve-sandbox-"))
        environment = grants.environment(problem, f"{base}/scratch/{TEMPORARY}")
        self.channel, far = socket.socketpair()
        with far:
            self._server = subprocess.Popen(
                _command(policy, far.fileno(), base, namespaces),
                stdin=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=[far.fileno()],
                env=environment,
                cwd="/",
                start_new_session=True,
            )
        assert self._server.stdin and self._server.stderr
        with contextlib.suppress(BrokenPipeError), self._server.stdin as pipe:
            pipe.write(json.dumps(asdict(policy)).encode())
        greeting, descriptors, _, _ = socket.recv_fds(self.channel, 1 << 16, 2)
        with self._server.stderr as errors:
            if not greeting:
                self.channel.close()
                said = shorten(errors.read().decode(errors="replace").strip(), 2000)
                ending = f"it {describe_exit(self._server.wait())}"
                with contextlib.suppress(FileNotFoundError):
                    os.rmdir(base)
                return f"{said.splitlines()[-1]}\n{said}" if "\n" in said else said or ending
        self.compiler = Precompiler(f"{base}/scratch/{WORK}", environment)
        self.scratch = descriptors[0]
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        # Only descriptors reach the server's own mounts, and no program can redirect one.
        held = [f"/proc/self/fd/{descriptor}" for descriptor in descriptors]
        self._writable = held if namespaces else [f"{base}/scratch"]
        self.isolation = Isolation(*map(tuple, json.loads(greeting).values()))
        return None


def _command(policy: Policy, channel: int, base: str, namespaces: bool) -> list[str]:
    path = ":".join([str(Path(__file__).parents[2]), *policy.libraries])
    python = [sys.executable, "-S", "-P", "-c"]
    server = [*python, _BOOT.format("server"), path, str(channel), base]
    if not namespaces:
        return server
    shared = [name for name in ("network", "gpus") if getattr(policy, name)]
    needed = (base, *policy.readable)
    if not os.path.isdir("/dev/shm") or any(place.startswith("/dev/shm") for place in needed):
        shared.append("shm")
    sizes = [str(policy.scratch_bytes), ",".join(shared)]
    return [*python, _BOOT.format("launch"), path, str(channel), base, *sizes, *server]


def evaluator_files(problem: Problem, definition: Path | None) -> list[Path]:
    """The files that define the problem and its scoring functions, and their bytecode."""
    files = {definition.absolute()} if definition else set()
    stages = (stage[0] for stage in problem.stages)
    for function in (problem.evaluate, problem.validation, problem.holdout, *stages):
        inner = inspect.unwrap(getattr(function, "func", function))  # type: ignore[arg-type]
        name = getattr(inner, "__globals__", {}).get("__file__") or ""
        if os.path.isfile(name):
            files.add(Path(name).absolute())
    compiled = [
        cached
        for file in files
        for cached in (file.parent / "__pycache__").glob("*.pyc")
        if cached.name.startswith(f"{file.stem}.")
    ]
    return [*files, *compiled]
