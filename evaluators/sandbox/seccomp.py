"""The system calls that a candidate may not make: what Landlock and namespaces leave open."""

import ctypes
import errno
import os
import socket
import struct
from collections.abc import Iterator
from typing import Any

from evaluators.sandbox import linux
from evaluators.sandbox.protocol import Policy
from evaluators.sandbox.trial import in_a_copy

# Calls from 424 on have one number everywhere, and an old libseccomp lacks their names.
FCHMODAT2 = 452
_MOUNT_CALLS = (428, 429, 430, 431, 432, 433, 442)
_IO_URING = (425, 426, 427)
_CLONE3, _OPENAT2, _PIDFD_GETFD, _PROCESS_MADVISE, _MEMFD_SECRET = 435, 437, 438, 440, 447
_RECENT = range(453, 512)

_FORBIDDEN = """
    ptrace process_vm_readv process_vm_writev kcmp migrate_pages move_pages ioprio_set
    mount umount2 pivot_root chroot unshare setns open_by_handle_at fanotify_init
    bpf perf_event_open userfaultfd syslog keyctl add_key request_key socketcall ipc
    shmget shmat shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl
    mq_open mq_unlink
"""
# Their callers have a fallback. Most hide their arguments from a filter, or memory from a count.
_ABSENT: tuple[str | int, ...] = (
    _MEMFD_SECRET,
    _CLONE3,
    _OPENAT2,
    *_IO_URING,
    *_RECENT,
)
_UNSUPPORTED = "setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr fallocate"
_SCHEDULING = "sched_setaffinity sched_setscheduler sched_setparam sched_setattr"
_OWNERS_AND_TIMES = "chown lchown fchown fchownat utime utimes futimesat utimensat"
CHMODS: tuple[str | int, ...] = ("chmod", "fchmod", "fchmodat", FCHMODAT2)
# With the place of the flags among their arguments.
OPENS = {"open": 1, "openat": 2}
# FS_IOC_SETFLAGS, FS_IOC_FSSETXATTR, FS_IOC_SETVERSION, FS_IOC_ENABLE_VERITY, TIOCSTI
_IOCTLS = (0x40086602, 0x401C5820, 0x40087602, 0x40806685, 0x5412)
_SET_MODE_FILTER, _NEW_LISTENER = 1, 8
_NOTIFY = 0x7FC00000


class Filter:
    """Compiled once for the fork server. Raises OSError where libseccomp is missing.

    In `namespaces`, mounts already guard the modes, owners and times of outside files.
    Otherwise `chmod` goes to a broker if `brokered`, and does nothing if not. With GPUs the
    broker also sees the files that are opened. `numbers` has the number of each of those calls.
    """

    def __init__(
        self, policy: Policy, *, unix_sockets: bool, namespaces: bool, brokered: bool
    ) -> None:
        # The library and what it imports would slow every later fork.
        code, self.numbers = in_a_copy(
            lambda: _Rules(policy, unix_sockets, namespaces, brokered).compiled()
        )
        self._flags = _NEW_LISTENER if brokered else 0
        self._code = ctypes.create_string_buffer(code)
        self._program = struct.pack("HP", len(code) // 8, ctypes.addressof(self._code))

    def adopt(self) -> int | None:
        """Apply the filter to this process, and return the broker's descriptor if there is one."""
        number = self.numbers["seccomp"]
        result = linux.call("syscall", number, _SET_MODE_FILTER, self._flags, self._program)
        return result if self._flags else None


class _Rules:
    def __init__(
        self, policy: Policy, unix_sockets: bool, namespaces: bool, brokered: bool
    ) -> None:
        import pyseccomp

        self._library = pyseccomp
        self._rules = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
        self._forbid()
        self._guard_other_processes()
        self._guard_sockets(policy.network, unix_sockets)
        if not policy.gpus:  # CUDA's driver has no fallback.
            self._answer(errno.ENOSYS, "memfd_create")
        elif brokered:
            self._report_opens(reading_too=not namespaces)
        if not namespaces:
            self._guard_metadata(brokered)
            # These seem to succeed, yet the tree stays in one group, which one signal kills.
            self._answer(0, "setsid")
            self._answer(0, "setpgid")

    def compiled(self) -> tuple[bytes, dict[str | int, int]]:
        return self._compile(), {call: self._number(call) for call in ("seccomp", *CHMODS, *OPENS)}

    def _number(self, call: str | int) -> int:
        """The number of a call here; negative if this architecture lacks it."""
        if isinstance(call, int):
            return call
        return int(self._library.resolve_syscall(self._library.Arch.NATIVE, call))

    def _answer(self, code: int, call: str | int, *conditions: Any) -> None:
        self._add(self._library.ERRNO(code), call, *conditions)

    def _add(self, action: int, call: str | int, *conditions: Any) -> None:
        if (number := self._number(call)) >= 0:
            self._rules.add_rule(action, number, *conditions)

    def _masked(self, index: int, mask: int, value: int) -> Any:
        return self._library.Arg(index, self._library.MASKED_EQ, mask, value)

    def _nonzero(self, index: int) -> Any:
        return self._library.Arg(index, self._library.NE, 0)

    def _forbid(self) -> None:
        for call in _FORBIDDEN.split():
            self._answer(errno.EPERM, call)
        for number in (*_MOUNT_CALLS, _PIDFD_GETFD, _PROCESS_MADVISE):
            self._answer(errno.EPERM, number)
        for absent in _ABSENT:
            self._answer(errno.ENOSYS, absent)
        for call in _UNSUPPORTED.split():
            self._answer(errno.EOPNOTSUPP, call)
        for request in _IOCTLS:
            self._answer(errno.EPERM, "ioctl", self._masked(1, 0xFFFFFFFF, request))
        new_user = self._masked(0, linux.CLONE_NEWUSER, linux.CLONE_NEWUSER)
        self._answer(errno.EPERM, "clone", new_user)

    def _guard_other_processes(self) -> None:
        for call in _SCHEDULING.split():
            self._answer(errno.EPERM, call, self._nonzero(0))
        self._answer(errno.EPERM, "prlimit64", self._nonzero(0), self._nonzero(2))
        self._answer(errno.EPERM, "setpriority", self._nonzero(0))
        self._answer(errno.EPERM, "setpriority", self._nonzero(1))

    def _guard_sockets(self, network: bool, unix_sockets: bool) -> None:
        families = {socket.AF_INET, socket.AF_INET6} if network else set()
        if unix_sockets:
            families.add(socket.AF_UNIX)
        for condition in self._none_of(set(map(int, families))):
            self._answer(errno.EACCES, "socket", *condition)
        for condition in self._none_of({int(socket.AF_UNIX)}):
            self._answer(errno.EACCES, "socketpair", *condition)
        if not unix_sockets:
            # Either end of a datagram pair can send to any address.
            for kind in (socket.SOCK_DGRAM, socket.SOCK_RAW):
                self._answer(errno.EACCES, "socketpair", self._masked(1, 0xF, int(kind)))

    def _none_of(self, allowed: set[int]) -> Iterator[tuple[Any, ...]]:
        """Conditions that between them match every first argument but the allowed ones."""
        if not allowed:
            yield ()
            return
        yield (self._library.Arg(0, self._library.GT, max(allowed)),)
        for value in set(range(max(allowed))) - allowed:
            yield (self._library.Arg(0, self._library.EQ, value),)

    def _guard_metadata(self, brokered: bool) -> None:
        # A filter cannot tell inside from outside, and a refusal would break `cp -p` and `touch`.
        for call in _OWNERS_AND_TIMES.split():
            self._answer(0, call)
        for chmod in CHMODS:
            self._add(_NOTIFY if brokered else self._library.ERRNO(0), chmod)
        # Early Landlock lets these two empty a file that cannot be written.
        self._answer(errno.EACCES, "truncate")
        for call, index in OPENS.items():
            for mode in (os.O_RDONLY, os.O_ACCMODE):
                emptying = self._masked(index, os.O_ACCMODE | os.O_TRUNC, mode | os.O_TRUNC)
                self._answer(errno.EACCES, call, emptying)

    def _report_opens(self, reading_too: bool) -> None:
        # No condition here may overlap those that refuse to empty a file.
        for call, index in OPENS.items():
            for mode in (os.O_WRONLY, os.O_RDWR):
                self._add(_NOTIFY, call, self._masked(index, os.O_ACCMODE, mode))
            if reading_too:
                self._add(_NOTIFY, call, self._masked(index, os.O_ACCMODE | os.O_TRUNC, 0))

    def _compile(self) -> bytes:
        # Not `os.memfd_create`, which conda's Python lacks. A filter is at most 32 KB, and fits.
        reading, writing = socket.socketpair()
        with reading, reading.makefile("rb") as code:
            with writing:
                self._rules.export_bpf(writing)
            return code.read()
