"""The process that is Ray's driver.

It is not the coordinator, because a driver has its signal handlers replaced, is printed to, is
ended when the head dies, and has its command line, passwords and all, recorded with the job.
"""

import asyncio
import os
import shutil
import signal
import socket
import threading
import traceback
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from evolve.errors import EvolveError, UsageError
from evolve.models.types import ProviderError
from evolve.workers.cluster.asking import Answerer, outbox_on
from evolve.workers.link import Link


def main(channel: str, lifeline: str, address: str, scratch: str) -> None:
    """Serves the coordinator over `channel`, and ends when its `lifeline` closes."""
    for descriptor in (channel, lifeline):
        os.set_inheritable(int(descriptor), False)
    threading.Thread(target=_die_with_coordinator, args=(lifeline, scratch), daemon=True).start()
    asyncio.run(_serve(socket.socket(fileno=int(channel)), address, Path(scratch)))
    _end(scratch)


def _die_with_coordinator(lifeline: str, scratch: str) -> None:
    os.read(int(lifeline), 1)
    _end(scratch)


def _end(scratch: str) -> None:
    """A cluster started here is in this process group. Any other ends the job's actors itself."""
    shutil.rmtree(scratch, ignore_errors=True)
    os.killpg(os.getpid(), signal.SIGKILL)


async def _serve(channel: socket.socket, address: str, scratch: Path) -> None:
    from evolve.workers.cluster.fleet import Fleet

    link = await Link.over(channel)
    outbox = outbox_on(link)
    fleet = Fleet(partial(outbox.put, "say"), partial(outbox.put, "slots"))

    async def perform(verb: str, arguments: Sequence[Any]) -> Any:
        if verb == "connect":
            return _connect(address, scratch)
        return await getattr(fleet, verb)(*arguments)

    answerer = Answerer(perform, _explained, outbox.put)
    async for (batch,) in link.messages():
        answerer.receive(batch)


def _explained(error: Exception) -> Exception:
    expected = isinstance(error, EvolveError | ProviderError)
    return error if expected else EvolveError(f"Ray failed: {traceback.format_exc(-3)}")


def _connect(address: str, scratch: Path) -> UsageError | None:
    import ray

    own = {"include_dashboard": False, "_temp_dir": str(scratch)} if address == "local" else {}
    try:
        ray.init(address, log_to_driver=False, **own)
    except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        what = "start Ray" if own else f"join the Ray cluster ({address})"
        return UsageError(f"cannot {what}: {' '.join(str(error.__cause__ or error).split())}")
    return None
