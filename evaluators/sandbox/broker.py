"""System calls that the fork server makes on a candidate's behalf, once seccomp has suspended them.

Landlock does not cover `chmod`, and a linker needs it. Where no read-only mount guards the host's
files, the server makes the change itself, if the file is in the scratch folder.

CUDA's driver reads about its own process in /proc, and names its threads there. Landlock could
only grant that along with every other process's files, so the server opens these few itself.
"""

import contextlib
import errno
import fcntl
import os
import re
import struct

from evaluators.sandbox.seccomp import CHMODS, OPENS, Filter

_NOTIFICATION = struct.Struct("=QIIiIQ6Q")
_RESPONSE = struct.Struct("=QqiI")
_DESCRIPTOR = struct.Struct("=QIIII")
_RECEIVE, _SEND, _ADD_DESCRIPTOR = 0xC0502100, 0xC0182101, 0x40182103
_CONTINUE = 1
_AT_FDCWD = -100
_PATH_MAX = 4096
_OWN_FILE = re.compile(
    r"/proc/(?:self|thread-self|([0-9]+))/"
    r"((?:task/[0-9]+/)?(?:comm|cmdline|maps|statm?|status|limits|cgroup|fd|task))/?"
)


class Broker:
    """Answers suspended calls. `proc` is a writable mount of the candidates' /proc."""

    def __init__(self, calls: Filter, scratch: str, proc: str) -> None:
        brokered: list[str | int] = [*CHMODS, *OPENS]
        self._names = {calls.numbers[call]: call for call in brokered}
        self._scratch = scratch
        self._proc = proc

    def answer(self, listener: int) -> None:
        """Answer one call that is waiting on this descriptor."""
        notification = bytearray(_NOTIFICATION.size)
        # Either call fails if the candidate has died meanwhile.
        with contextlib.suppress(OSError):
            fcntl.ioctl(listener, _RECEIVE, notification)
            ticket, pid, _, number, _, _, *arguments = _NOTIFICATION.unpack(notification)
            if (call := self._names[number]) in OPENS:
                path, flags = arguments[OPENS[str(call)] - 1 :][:2]
                response = self._open(listener, ticket, pid, path, flags)
            else:
                response = 0, -self._chmod(pid, call, arguments), 0
            fcntl.ioctl(listener, _SEND, _RESPONSE.pack(ticket, *response))

    def _open(
        self, listener: int, ticket: int, pid: int, address: int, flags: int
    ) -> tuple[int, int, int]:
        """Any other file is left to the kernel, and so to Landlock."""
        with contextlib.suppress(OSError, OverflowError, ValueError):
            found, mode = _OWN_FILE.fullmatch(_text_at(pid, address)), flags & os.O_ACCMODE
            if found and (mode == os.O_RDONLY or found[2].endswith("comm")):
                # A process named by its number must be the caller's own.
                os.stat(f"{self._proc}/{pid}/task/{found[1] or pid}")
                file = os.open(f"{self._proc}/{pid}/{found[2]}", mode)
                try:
                    order = bytearray(_DESCRIPTOR.pack(ticket, 0, file, 0, flags & os.O_CLOEXEC))
                    return fcntl.ioctl(listener, _ADD_DESCRIPTOR, order), 0, 0
                finally:
                    os.close(file)
        return 0, 0, _CONTINUE

    def _chmod(self, pid: int, call: str | int, arguments: list[int]) -> int:
        try:
            self._change(*_chmod_request(pid, call, arguments))
        except (OSError, OverflowError, ValueError) as error:
            return getattr(error, "errno", None) or errno.EINVAL
        return 0

    def _change(self, path: str, mode: int) -> None:
        # The file is pinned first, so that what is checked is what is changed.
        pinned = os.open(path, os.O_PATH)
        try:
            link = f"/proc/self/fd/{pinned}"
            if not os.readlink(link).startswith(self._scratch + "/"):
                raise OSError(errno.EPERM, "outside the scratch folder")
            os.chmod(link, mode & 0o777)
        finally:
            os.close(pinned)


def _chmod_request(pid: int, call: str | int, arguments: list[int]) -> tuple[str, int]:
    if call == "chmod":
        arguments = [_AT_FDCWD, *arguments]
    descriptor = struct.unpack("i", struct.pack("I", arguments[0] & 0xFFFFFFFF))[0]
    start = f"/proc/{pid}/cwd" if descriptor == _AT_FDCWD else f"/proc/{pid}/fd/{descriptor}"
    if call == "fchmod":
        return start, arguments[1]
    name = _text_at(pid, arguments[1]).replace("/proc/self/", f"/proc/{pid}/", 1)
    return os.path.join(start, name) if name else start, arguments[2]


def _text_at(pid: int, address: int) -> str:
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        return os.fsdecode(os.pread(memory.fileno(), _PATH_MAX, address).partition(b"\0")[0])
