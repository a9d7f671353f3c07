"""The nodes that a cluster has, and telling its autoscaler that more are wanted."""

import asyncio
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import ray
from ray.exceptions import RayError

from evolve.workers.cluster.posting import Posting

# Kubernetes sets the first in every pod, and Ray's autoscaler the second on the nodes it starts.
_MANAGED = ("KUBERNETES_SERVICE_HOST", "RAY_CLOUD_INSTANCE_ID")
_placeholder = ray.remote(max_retries=0, max_calls=0)(lambda: None)


async def living() -> list[Mapping[str, Any]]:
    """The cluster's nodes, as Ray describes them."""
    return [node for node in await asyncio.to_thread(ray.nodes) if node["Alive"]]


def no_room(posting: Posting, nodes: Sequence[Mapping[str, Any]]) -> str:
    """Why none of these nodes can be used."""
    sizes = {(node["Resources"].get("CPU", 0), node["Resources"].get("GPU", 0)) for node in nodes}
    has = "; ".join(f"{cpus:g} and {gpus:g}" for cpus, gpus in sorted(sizes))
    return (
        f"no Ray node has the {posting.cpus:g} CPUs and {posting.gpus:g} GPUs that one evaluation "
        f"needs (the nodes have {has})"
    )


def may_grow(nodes: Sequence[Mapping[str, Any]]) -> bool:
    """Whether more nodes can be expected: the head is still alone, or something manages it."""
    return len(nodes) == 1 or any(name in os.environ for name in _MANAGED)


class Demand:
    """Empty tasks that wait for an evaluation's resources, which is what an autoscaler counts.

    Evaluations themselves are tied to nodes that exist. A request made of the autoscaler directly
    would replace other jobs' requests, and outlive a run that was killed.
    """

    def __init__(self, posting: Posting) -> None:
        self._task = _placeholder.options(num_cpus=posting.cpus, num_gpus=posting.gpus)
        self._pending: list[asyncio.Task[None]] = []

    def set(self, evaluations: int) -> None:
        """Ask for room for this many more."""
        self._pending = [each for each in self._pending if not each.done()]
        while len(self._pending) > evaluations:
            self._pending.pop().cancel()
        while len(self._pending) < evaluations:
            self._pending.append(asyncio.create_task(self._hold()))

    async def _hold(self) -> None:
        task = self._task.remote()
        try:
            with suppress(RayError):
                await task
        except asyncio.CancelledError:
            ray.cancel(task)
            raise
