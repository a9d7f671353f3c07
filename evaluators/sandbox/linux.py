"""The Linux calls that Python's standard library lacks."""

import ctypes
import errno
import os
import struct
from collections.abc import Callable

CLONE_NEWNS = 0x00020000
CLONE_NEWIPC = 0x08000000
CLONE_NEWUSER = 0x10000000
CLONE_NEWPID = 0x20000000
CLONE_NEWNET = 0x40000000
MS_RDONLY, MS_NOSUID, MS_NODEV, MS_NOEXEC = 1, 2, 4, 8
MS_BIND, MS_REC, MS_PRIVATE = 1 << 12, 1 << 14, 1 << 18
PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER, PR_SET_NO_NEW_PRIVS = 1, 36, 38

_MOUNT_SETATTR = 442  # Calls from 424 on have the same number on every architecture.
_AT_FDCWD, _AT_RECURSIVE = -100, 0x8000
_CAPABILITY_VERSION_3 = 0x20080522

_SIGKILL, _MADV_COLLAPSE = 9, 25
# A `struct rusage`, and the place of the peak in it.
_usage, _MAXRSS = (ctypes.c_long * 18)(), 4
_status = (ctypes.c_int * 1)()

_libc = ctypes.CDLL(None, use_errno=True)
_holding_the_gil = ctypes.PyDLL(None, use_errno=True)
_as_long = ctypes.c_long.from_param
_fork, _kill, _wait4 = _holding_the_gil.fork, _holding_the_gil.kill, _holding_the_gil.wait4


def prepared(function: str, *arguments: int | bytes | None) -> Callable[[], int]:
    """A call of the C library that raises OSError on failure. Buffers are only read.

    A fresh candidate copies each page that it touches, so what it calls is prepared beforehand.
    """
    words = tuple(_as_long(word) if isinstance(word, int) else word for word in arguments)
    native = getattr(_libc, function)

    def make() -> int:
        result: int = native(*words)
        if result < 0:
            code = ctypes.get_errno()
            raise OSError(code, f"{function}: {os.strerror(code)}")
        return result

    return make


def call(function: str, *arguments: int | bytes | None) -> int:
    """Call the C library, raising OSError on failure."""
    return prepared(function, *arguments)()


def fork() -> int:
    """For a process with one Python thread, which has no need of the costly after-fork hooks."""
    pid: int = _fork()
    if pid < 0:
        raise OSError(ctypes.get_errno(), "fork failed")
    return pid


def empty_namespace() -> tuple[int, int]:
    """For its first process alone: ends the rest. Gives how many were alive, and their peak kB.

    `os.wait4` would make an import, a result of 16 fields and at last an exception.
    """
    killed = peak = 0
    _kill(-1, _SIGKILL)
    while True:
        if _wait4(-1, _status, 0, _usage) > 0:
            killed += _status[0] == _SIGKILL
            peak = max(peak, _usage[_MAXRSS])
        elif ctypes.get_errno() != errno.EINTR:
            return killed, peak


def prctl(option: int, value: int) -> None:
    """Set one of this process's options."""
    call("prctl", option, value, 0, 0, 0)


def use_huge_pages(start: int, end: int) -> None:
    """Gathers this process's memory between two addresses into huge pages, from Linux 6.1 on."""
    call("madvise", start, end - start, _MADV_COLLAPSE)


def mount(source: str, target: str, kind: str = "", flags: int = 0, options: str = "") -> None:
    """Mount in this process's namespace."""
    call("mount", os.fsencode(source), os.fsencode(target), kind.encode(), flags, options.encode())


def make_read_only(path: str) -> None:
    """Make the mount at `path`, and all below it, read-only."""
    attributes = struct.pack("4Q", MS_RDONLY, 0, 0, 0)
    target = os.fsencode(path)
    call("syscall", _MOUNT_SETATTR, _AT_FDCWD, target, _AT_RECURSIVE, attributes, len(attributes))


def dropping_capabilities() -> Callable[[], int]:
    """The call that gives up all capabilities."""
    return prepared("capset", struct.pack("Ii", _CAPABILITY_VERSION_3, 0), bytes(24))


def drop_capabilities() -> None:
    """For good: with no new privileges, not even root regains them by running a program."""
    prctl(PR_SET_NO_NEW_PRIVS, 1)
    dropping_capabilities()()
