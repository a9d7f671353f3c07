"""A candidate's first steps, between the fork and its first line."""

import os
import resource
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from os import chdir, closerange, dup2, setpgid
from typing import NoReturn

from evaluators.sandbox.guest import main, receive
from evaluators.sandbox.protocol import MESSAGE, REPLIES, Kind

# The server starts with four descriptors and opens a handful, so all lie far below this.
_OPEN_MAX = 1024
# Takes the process's five pipes, and the socket on which it hands the broker's descriptor over.
Enter = Callable[[Sequence[int], socket.socket | None], NoReturn]


def entrance(
    folder: str,
    channel: int,
    unwatch: Callable[[], None],
    confine: Callable[[list[str]], int | None],
) -> Enter:
    """What a fresh copy of the server calls. Looking up a method there would copy more pages."""

    def enter(descriptors: Sequence[int], handover: socket.socket | None) -> NoReturn:
        try:
            setpgid(0, 0)
            unwatch()
            read_only, *setup = receive(descriptors[-2])
            chdir(folder)
            listener = confine(read_only)
            if handover and listener is not None:
                socket.send_fds(handover, [b"."], [listener])
                handover.close()
            # They ascend from 3 or more, so none is overwritten before it is copied.
            for target, descriptor in enumerate(descriptors):
                dup2(descriptor, target, target <= 2)
            closerange(REPLIES + 1, _OPEN_MAX)
        except (OSError, MemoryError) as error:
            os.write(2, f"the sandbox could not be entered: {error}\n".encode())
            # No program can send this, since none runs until the channel is closed to it.
            os.write(channel, MESSAGE.pack(Kind.REFUSED, 0, 0))
        else:
            main(folder, *setup)
        finally:
            os._exit(1)

    _link()
    return enter


def _link() -> None:
    """Makes the same calls to no effect, since the first use of each wakes the dynamic linker."""
    chdir(".")
    os.access(".", os.F_OK)
    resource.setrlimit(resource.RLIMIT_CORE, resource.getrlimit(resource.RLIMIT_CORE))
    closerange(_OPEN_MAX, _OPEN_MAX + 1)
    with suppress(OSError):
        dup2(-1, _OPEN_MAX, False)
    with suppress(OSError):
        setpgid(0, -1)
