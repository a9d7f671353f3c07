"""The process that imports PyTorch for all of a scorer's sandboxes, and forks their servers.

Like them it holds no key, problem or program. It ends when the scorer and its evaluators have.
"""

import gc
import json
import os
import shutil
import signal
import socket
import sys
import tempfile
from contextlib import suppress
from typing import NoReturn

import psutil

from evaluators.sandbox import launch, libraries, server
from evaluators.sandbox.protocol import Order

# An import that hangs ends the zygote while sandboxes still have time to import for themselves.
IMPORT_SECONDS = 120
_ORDER_BYTES = 1 << 16
# The new server's three standard streams, and its channel.
_DESCRIPTORS = 4


def main(channel: str, base: str, fingerprint: str) -> None:
    """Takes orders from the socket whose descriptor is `channel`, if they bear this fingerprint."""
    namespaces = os.getpid() == 1
    _fall_silent()
    # A library may crash. The first process of a namespace would take every server with it.
    if os.fork():
        os.close(int(channel))
        _reap(0)
        if not namespaces:
            shutil.rmtree(base)
        os._exit(0)
    with socket.socket(fileno=int(channel)) as orders:
        while (message := socket.recv_fds(orders, _ORDER_BYTES, _DESCRIPTORS))[0]:
            order = Order(**json.loads(message[0]))
            if order.fingerprint == fingerprint:
                _import(order, base)
                # A copy maps a library's files only as it uses them, and would seem to have grown.
                resident = psutil.Process().memory_info().rss
                if os.fork() == 0:
                    orders.close()
                    _become_server(order, message[1], base, namespaces, resident)
            for descriptor in message[1]:
                os.close(descriptor)
            _reap(os.WNOHANG)
    os._exit(0)


def _fall_silent() -> None:
    """Its output began as the pipe of one evaluator, which it outlives."""
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 1)
        os.dup2(nowhere.fileno(), 2)


def _reap(options: int) -> None:
    with suppress(ChildProcessError):
        while os.waitpid(-1, options)[0]:
            pass


def _import(order: Order, base: str) -> None:
    if sys.modules.keys() >= set(order.libraries):
        return
    sys.path[:] = order.path
    os.makedirs(folder := f"{base}/scratch", exist_ok=True)
    signal.alarm(IMPORT_SECONDS)
    libraries.preload(order.libraries, folder)
    signal.alarm(0)
    gc.freeze()


def _become_server(
    order: Order, descriptors: list[int], base: str, namespaces: bool, resident: int
) -> NoReturn:
    try:
        *streams, channel = descriptors
        for target, descriptor in enumerate(streams):
            os.dup2(descriptor, target)
            os.close(descriptor)
        if not namespaces:
            os.setsid()
            server.main(str(channel), _move(base), resident)
        # Each server mounts a folder of its own under the one name.
        elif launch.contain(channel, base, order.scratch_bytes, order.shared):
            server.main(str(channel), base, resident)
    finally:
        os._exit(1)


def _move(old: str) -> str:
    """A new folder for this process, in the place of the one that its variables name."""
    new = tempfile.mkdtemp(prefix="evolve-sandbox-", dir=os.path.dirname(old))
    os.environ.update({name: value.replace(old, new) for name, value in os.environ.items()})
    tempfile.tempdir = None
    return new
