"""The evaluator process's handle on its fork server."""

import contextlib
import inspect
import os
import shutil
import socket
import sys
from collections.abc import Sequence
from pathlib import Path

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
    WORK,
    Kind,
    Policy,
)
from evaluators.sandbox.starting import NotStarted, Server, Starter
from evaluators.sandbox.workspace import Template
from evaluators.space import require_space


class Sandbox:
    """Starts a fork server, in namespaces if this machine allows them.

    `zygote` is the socket that it shares with other sandboxes, from `zygote_socket`.
    Once `broken`, it is of no more use, and the evaluator's process has to be replaced.
    """

    def __init__(
        self,
        problem: Problem,
        limits: Limits,
        hidden: Sequence[Path],
        definition: Path | None,
        zygote: socket.socket | None = None,
    ) -> None:
        secrets = [*hidden, *evaluator_files(problem, definition)]
        self.limits = limits
        packages = checkouts(problem, secrets)
        self.template = Template.of(problem, secrets, packages)
        self.broken = False
        self._preloaded: list[str] = []
        self._zygote, self._copied = zygote, False
        scratch_bytes = limits.scratch_mb * MB + self.template.size
        policy = grants.policy(problem, limits, secrets, scratch_bytes, packages)
        self._starter, server = self._start(problem, policy)
        self._use(server)

    def send(self, kind: int, number: int = 0) -> None:
        self.channel.sendall(MESSAGE.pack(kind, number, 0))

    def spawn(self, number: int, descriptors: Sequence[int], timed: bool) -> None:
        """Asks for a process. Unless it is `timed`, its exit may be reported a little late."""
        passed = socket.SOL_SOCKET, socket.SCM_RIGHTS, DESCRIPTORS.pack(*descriptors)
        self.channel.sendmsg([MESSAGE.pack(Kind.SPAWN, number, timed)], [passed])

    def wipe(self) -> None:
        """Empties all that a program can write to. None of its processes may be left."""
        if "namespaces" not in self.isolation.mechanisms:
            scratch.wipe(f"{self._server.base}/scratch")  # This fails if a program has moved it.
            return
        # Only descriptors reach the server's own mounts, and no program can redirect one.
        for folder in self._server.folders:
            scratch.wipe_open(folder)

    def receive(self) -> tuple[int, int, int]:
        data = self.channel.recv(MESSAGE.size, socket.MSG_WAITALL)
        if len(data) < MESSAGE.size:
            raise ConnectionResetError("the fork server has gone")
        return MESSAGE.unpack(data)

    def lacks(self, source: str) -> list[str]:
        """The libraries that this program needs and the server has yet to import."""
        source = source.replace("from torch", "import torch")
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
        self._preloaded += libraries
        if "torch" in self._preloaded and self._swap_for_a_copy():
            return
        try:
            for library in libraries:
                self.send(Kind.PRELOAD, list(LIBRARIES).index(library))
                self.receive()
        except ConnectionError:
            self.abandon()

    def abandon(self) -> None:
        """Clean up after a fork server that has died."""
        self.broken = True
        # Removing a folder that the zygote's other servers have mounted would take it from them.
        if not (self._copied and "namespaces" in self.isolation.mechanisms):
            with contextlib.suppress(RecursionError):
                shutil.rmtree(self._server.base, ignore_errors=True)

    def _start(self, problem: Problem, policy: Policy) -> tuple[Starter, Server]:
        for namespaces in (True, False) if sys.platform == "linux" else (False,):
            starter = Starter(problem, policy, namespaces)
            try:
                return starter, starter.fresh()
            except NotStarted as error:
                cause = str(error)
        require_space()
        raise ProblemError(f"the sandbox's fork server did not start: {cause}")

    def _swap_for_a_copy(self) -> bool:
        """False if the zygote gives no server that is as well confined as this one."""
        if self._zygote is None:
            return False
        try:
            server = self._starter.copy(self._zygote, self._preloaded)
        except (NotStarted, OSError):
            return False
        if server.isolation != self.isolation:
            server.close()
            return False
        self._server.close()
        self.compiler.stop()
        self._use(server)
        self._copied = True
        return True

    def _use(self, server: Server) -> None:
        self._server, self.channel, self.isolation = server, server.channel, server.isolation
        self.scratch = server.folders[0]
        environment = self._starter.environment(server.base)
        self.compiler = Precompiler(f"{server.base}/scratch/{WORK}", environment)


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
