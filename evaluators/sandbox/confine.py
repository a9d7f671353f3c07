"""What a freshly forked candidate gives up, and what that protects on this machine."""

import contextlib
import os
import resource
import signal
import sys
from collections.abc import Callable, Iterator
from resource import setrlimit

from evaluators.isolation import Isolation
from evaluators.sandbox import landlock, linux
from evaluators.sandbox.protocol import MB, Policy
from evaluators.sandbox.seccomp import Filter
from evaluators.sandbox.trial import in_a_copy

THREADS_PER_PROCESS = 8
# Thread stacks and BLAS buffers are reserved but barely used. The exact bound is on resident
# memory, and the server enforces it; this one makes a huge allocation fail at once.
_RESERVE_MB = 768


class Confinement:
    """Prepared once in the fork server. Each mechanism is kept only if a trial process gets it."""

    def __init__(self, policy: Policy, writable: list[str], namespaces: bool) -> None:
        self._policy = policy
        self._namespaces = namespaces
        self._abi = landlock.version()
        self._ruleset: landlock.Ruleset | None = None
        self.filter: Filter | None = None
        self.brokered = False
        if self._abi:
            ruleset = landlock.Ruleset(self._abi, policy, writable, own_proc=namespaces)
            self._ruleset = ruleset if _succeeds(ruleset.adopt) else None
        if self._ruleset is None:
            self._abi = 0
        # CUDA talks to its driver's helpers over Unix sockets.
        self.unix_sockets = self._abi >= landlock.UNIX_SOCKETS or policy.gpus
        if sys.platform == "linux":
            self._choose_filter()
        # A filter is slow to install but free to inherit. The server can live under it, unless
        # it has to broker calls or its children have to mount files.
        self._inherited = namespaces and not policy.read_only_files and not self.brokered
        if self.filter and self._inherited:
            self.filter.adopt()
        self._bounds: list[tuple[int, tuple[int, int]]] = []
        self._steps: list[Callable[[], object]] = []
        if sys.platform == "linux":
            linux.prctl(linux.PR_SET_NO_NEW_PRIVS, 1)  # Every candidate inherits this.
            self._steps.append(linux.dropping_capabilities())
            if not namespaces:  # A namespace ends with its first process anyway.
                death = (linux.PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
                self._steps.append(linux.prepared("prctl", *death))
        if self._ruleset:
            self._steps.append(self._ruleset.adopt)

    def _choose_filter(self) -> None:
        for brokered in (True, False) if self._policy.gpus or not self._namespaces else (False,):
            with contextlib.suppress(OSError):
                calls = Filter(
                    self._policy,
                    unix_sockets=self.unix_sockets,
                    namespaces=self._namespaces,
                    brokered=brokered,
                )
                if _succeeds(calls.adopt):
                    self.filter, self.brokered = calls, brokered
                    return

    def set_limits(self, reserved: int) -> None:
        """Work out the resource limits, given what the server has `reserved` for itself."""
        self._bounds = []
        for kind, value in self._limits(reserved):
            ceiling = resource.getrlimit(kind)[1]
            bound = value if ceiling == resource.RLIM_INFINITY else min(value, ceiling)
            self._bounds.append((kind, (bound, bound)))

    def apply(self, read_only: list[str]) -> int | None:
        """Confine this process for good. Returns the descriptor on which a broker listens."""
        if read_only and self._namespaces:
            _pin(read_only)
        for kind, bounds in self._bounds:
            setrlimit(kind, bounds)
        for step in self._steps:
            step()
        return self.filter.adopt() if self.filter and not self._inherited else None

    def _limits(self, reserved: int) -> Iterator[tuple[int, int]]:
        policy = self._policy
        yield resource.RLIMIT_CORE, 0
        yield resource.RLIMIT_FSIZE, policy.scratch_bytes
        yield resource.RLIMIT_NOFILE, 1024
        if sys.platform == "linux" and not policy.gpus:
            yield resource.RLIMIT_DATA, reserved + (policy.memory_mb + _RESERVE_MB) * MB
        if self._namespaces and _COUNTS_PER_NAMESPACE:
            yield resource.RLIMIT_NPROC, (policy.processes + 1) * THREADS_PER_PROCESS

    def isolation(self) -> Isolation:
        """What is in force, and what that leaves open."""
        files, calls, namespaces = self._abi > 0, self.filter is not None, self._namespaces
        sockets = self._abi >= landlock.UNIX_SOCKETS or (calls and not self._policy.gpus)
        mechanisms = {
            "landlock": files,
            "seccomp": calls,
            "namespaces": namespaces,
            "resource limits": True,
        }
        protected = {
            "reading your files, the evaluator and keys among them": files,
            "writing outside the scratch folder": files or namespaces,
            "changing the modes and times of your files": calls or namespaces,
            "network access": calls or namespaces or self._policy.network,
            "Unix sockets of the host": sockets,
            "signals to other processes": namespaces or self._abi >= landlock.SIGNALS,
            "changing the limits and priorities of other processes": calls or namespaces,
            "system calls that programs have no need of": calls,
            "detached child processes": sys.platform == "linux",
        }
        return Isolation(
            tuple(name for name, holds in mechanisms.items() if holds),
            tuple(name for name, holds in protected.items() if not holds),
        )


def _kernel() -> tuple[int, ...]:
    numbers = os.uname().release.partition("-")[0].split(".")[:2]
    return tuple(int(number) for number in numbers if number.isdigit())


# Before this, the limit counted all of the user's processes, inside the sandbox or not.
_COUNTS_PER_NAMESPACE = _kernel() >= (5, 14)


def _succeeds(adopt: Callable[[], object]) -> bool:
    def trial() -> None:
        linux.drop_capabilities()
        adopt()

    try:
        in_a_copy(trial)
    except ChildProcessError:
        return False
    return True


def _pin(files: list[str]) -> None:
    """Mount files read-only, and their folders in place: a mount point cannot be renamed."""
    folders = set()
    for file in files:
        while file := os.path.dirname(file):
            folders.add(file)
    here = os.getcwd()
    linux.call("unshare", linux.CLONE_NEWNS)
    linux.mount(here, here, flags=linux.MS_BIND)
    os.chdir(here)
    for folder in sorted(folders):
        linux.mount(folder, folder, flags=linux.MS_BIND)
    for file in files:
        linux.mount(file, file, flags=linux.MS_BIND)
        linux.make_read_only(file)
