"""What the evaluator's process and the fork server tell each other.

Every candidate is a copy of the server, so the server is never sent a program, an argument or a
file: those go straight to the candidate, over pipes.
"""

import os
import socket
import struct
from dataclasses import dataclass
from enum import IntEnum
from typing import TypedDict

# A kind and two numbers. The fixed size keeps passed descriptors with their message.
MESSAGE = struct.Struct("<iii")
# Where a candidate finds its pipes.
STDIN, STDOUT, STDERR, REQUESTS, REPLIES = range(5)
DESCRIPTORS = struct.Struct("5i")
WORK, TEMPORARY = "work", "tmp"
SHIMS = os.path.join(os.path.dirname(__file__), "shims")
# The server imports a library once a program holds all of its words, and it is then free for every
# later one. None may start a thread or open a GPU as it is imported, since a fork loses those.
LIBRARIES = {
    "numpy.random": ("numpy",),
    "scipy.linalg": ("scipy", "linalg"),
    "scipy.spatial": ("scipy", "spatial"),
    "scipy.special": ("scipy", "special"),
    "scipy.optimize": ("scipy", "optimize"),
    "torch": ("import torch",),
    # PyTorch imports this with the first optimiser, and it takes as long again.
    "torch._dynamo": ("import torch", "optim"),
}
MB = 1 << 20


class Kind:
    """The kinds of message. They are plain numbers, since an enum is slow to look into."""

    SPAWN = 1  # number of the process, whether it is timed; comes with its five descriptors
    PRELOAD = 2  # index into LIBRARIES
    CLEAR = 3  # ends the processes
    EXITED = 4  # number of the process, return code
    EXCEEDED = 5  # a Bound
    DONE = 6  # answers PRELOAD and CLEAR
    REFUSED = 7  # from the newest process itself, which could not enter the sandbox


class Bound(IntEnum):
    """The limits that the fork server watches, and ends a program for passing."""

    MEMORY = 1
    PROCESSES = 2
    SCRATCH = 3


class Launch(TypedDict):
    """A command for a sandboxed process to become. `env` adds to the sandbox's variables."""

    argv: list[str]
    env: dict[str, str]
    cwd: str


@dataclass(frozen=True)
class Order:
    """Asks the zygote for a server with these `libraries`, which it seeks on `path`.

    `shared` is what the server's namespaces need of the host, in the words of `launch`.
    `fingerprint` stands for all that a new Python would be started with, such as its variables.
    """

    libraries: list[str]
    path: list[str]
    scratch_bytes: int
    shared: str
    fingerprint: str


def zygote_socket() -> socket.socket:
    """Where sandboxes send their orders. The zygote's end waits inside it until one is needed."""
    near, far = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with far:
        socket.send_fds(far, [b"."], [far.fileno()])
    return near


@dataclass(frozen=True)
class Policy:
    """What a candidate may use. `listable` folders can be listed, but their files not read."""

    libraries: list[str]
    readable: list[str]
    listable: list[str]
    devices: list[str]
    network: bool
    gpus: bool
    read_only_files: bool
    memory_mb: int
    processes: int
    scratch_bytes: int
