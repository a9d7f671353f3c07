"""A candidate's processes, as the fork server sees them: counted, measured, killed and reaped."""

import contextlib
import os
import signal
import sys
import time
from collections.abc import Iterator

import psutil

from evaluators.sandbox import linux
from evaluators.sandbox.confine import THREADS_PER_PROCESS
from evaluators.sandbox.protocol import MB, Bound, Policy

_MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024


class Tree:
    """All of the server's namespace, or else its session if seccomp keeps them `grouped` there.

    Failing both, it is whatever descends from the server. The server counts as having at least
    `resident` bytes.
    """

    def __init__(self, policy: Policy, grouped: bool, resident: int) -> None:
        self._resident = resident
        self._policy = policy
        self._own_namespace = os.getpid() == 1
        self._can_detach = not (grouped or self._own_namespace)
        self._leaders: dict[int, int] = {}
        self._peak = 0
        self._allowance = 0

    def measure_server(self) -> int:
        """The bytes that the server has reserved. Its memory is not held against a candidate."""
        memory = psutil.Process().memory_info()
        self._allowance = max(memory.rss, self._resident) + self._policy.memory_mb * MB
        return getattr(memory, "data", 0)

    def add(self, pid: int, number: int) -> None:
        """Count a newly forked process as the leader of a group."""
        self._leaders[pid] = number
        if not self._own_namespace:
            # The child does the same; whichever is first, the group exists before it is needed.
            with contextlib.suppress(OSError):
                os.setpgid(pid, pid)

    def reap(self) -> list[tuple[int, int]]:
        """The number and return code of each leader that has ended. Its group ends with it."""
        ended = []
        with contextlib.suppress(ChildProcessError):
            while (child := os.wait4(-1, os.WNOHANG))[0]:
                ended += self._record(child[0], child[1], child[2].ru_maxrss)
        return ended

    def _record(self, pid: int, status: int, peak: int) -> list[tuple[int, int]]:
        self._peak = max(self._peak, peak * _MAXRSS_UNIT)
        if pid not in self._leaders:
            return []
        _kill(-pid)
        return [(self._leaders.pop(pid), os.waitstatus_to_exitcode(status))]

    def kill(self) -> int:
        """Returns how many processes were alive, once every one is gone."""
        if self._own_namespace:
            self._leaders.clear()
            killed, peak = linux.empty_namespace()
            self._peak = max(self._peak, peak * _MAXRSS_UNIT)
            return killed
        if self._can_detach:
            self.reap()
        strays = self._members() if self._can_detach else []
        for pid in [*(-pid for pid in self._leaders), *strays]:
            _kill(pid)
        self._leaders.clear()
        killed = 0
        try:
            while True:
                pid, status, usage = os.wait4(-1, os.WNOHANG if self._can_detach else 0)
                if pid:
                    killed += status == signal.SIGKILL
                    self._peak = max(self._peak, usage.ru_maxrss * _MAXRSS_UNIT)
                    continue
                time.sleep(0.001)
                for stray in self._members():
                    _kill(stray)
        except ChildProcessError:
            return max(killed, len(strays))

    def clear(self) -> Bound | None:
        """Kills the tree. Returns the limit that it was over, perhaps between two looks."""
        crowded = self.kill() > self._policy.processes
        peak, self._peak = self._peak, 0
        if peak > self._allowance:
            return Bound.MEMORY
        return Bound.PROCESSES if crowded else None

    def exceeded(self) -> Bound | None:
        """The limit that the tree is over just now, if any."""
        members = self._members()
        if len(members) > self._policy.processes:
            return Bound.PROCESSES
        threads = resident = 0
        for process in _processes(members):
            with contextlib.suppress(psutil.Error):
                threads += process.num_threads()
                resident += process.memory_info().rss
        if threads > self._policy.processes * THREADS_PER_PROCESS:
            return Bound.PROCESSES
        # Forked workers share pages. Counting each page once is slow, so it is the second look.
        if resident > self._allowance < sum(map(_share, _processes(members))):
            return Bound.MEMORY
        # With a GPU a program may make files in memory, which need not be mapped.
        if self._policy.gpus and self.unlinked_bytes(in_memory=True) > self._policy.memory_mb * MB:
            return Bound.MEMORY
        return None

    def unlinked_bytes(self, in_memory: bool = False) -> int:
        """The size of files that are open but have no name, which no walk of a folder finds."""
        sizes = {}
        for pid in self._members():
            with contextlib.suppress(OSError):
                for entry in list(os.scandir(f"/proc/{pid}/fd")):
                    nameless = (status := entry.stat()).st_nlink == 0
                    if nameless and os.readlink(entry).startswith("/memfd:") == in_memory:
                        sizes[status.st_ino] = status.st_blocks * 512
        return sum(sizes.values())

    def _members(self) -> list[int]:
        if self._can_detach:
            return [child.pid for child in psutil.Process().children(recursive=True)]
        server = os.getpid()
        others = [pid for pid in psutil.pids() if pid != server]
        return others if self._own_namespace else [p for p in others if _session(p) == server]


def _session(pid: int) -> int | None:
    try:
        return os.getsid(pid)
    except OSError:
        return None


def _processes(pids: list[int]) -> Iterator[psutil.Process]:
    for pid in pids:
        with contextlib.suppress(psutil.Error):
            yield psutil.Process(pid)


def _share(process: psutil.Process) -> int:
    with contextlib.suppress(psutil.Error):
        with contextlib.suppress(psutil.AccessDenied, AttributeError):
            return int(process.memory_full_info().pss)
        return int(process.memory_info().rss)
    return 0


def _kill(target: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.kill(target, signal.SIGKILL)
