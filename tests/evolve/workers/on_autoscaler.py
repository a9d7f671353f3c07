"""A fleet on a head with no CPUs. `test_cluster.py` adds and ends nodes, as an autoscaler."""

import asyncio
import sys

import pytest
import ray
from ray.autoscaler.v2.sdk import get_cluster_resource_state
from ray.core.generated.autoscaler_pb2 import DEAD

from evaluators.jobs import Job
from evolve.errors import EvolveError
from evolve.problem.task import load_task
from evolve.settings import Settings
from evolve.workers.cluster import fleet, member
from evolve.workers.cluster.workers import RayWorkers

SLOW = Job({"seed.py": "import time\ndef value():\n    time.sleep(600)"})
QUICK = Job({"seed.py": "def value(): return 1"})


async def until(condition):
    """Waits on the state of the cluster as an autoscaler sees it."""
    async with asyncio.timeout(60):
        while not condition(
            get_cluster_resource_state(ray._private.worker.global_worker.gcs_client)
        ):
            await asyncio.sleep(0.2)


async def node_wanted():
    await until(lambda state: state.pending_resource_requests)
    print("a node is wanted", flush=True)


def idle_workers(state):
    return sum(n.idle_duration_ms > 0 and "CPU" in n.total_resources for n in state.node_states)


async def main(problem, address):
    ray.init(address, log_to_driver=False)
    fleet.BACKLOG_SECONDS = 0
    posting = RayWorkers(
        load_task(problem, {}), Settings(ray=address, timeout=900), print
    )._posting()
    nodes = fleet.Fleet(print, lambda slots: None)
    await asyncio.gather(nodes.start(posting, own=False), node_wanted())
    await until(lambda state: not state.pending_resource_requests)

    busy = asyncio.create_task(nodes.evaluate(SLOW))
    first, _ = await asyncio.gather(asyncio.create_task(nodes.evaluate(QUICK)), node_wanted())
    await until(lambda state: idle_workers(state) == 0)
    member.IDLE_SECONDS = 0
    await until(lambda state: idle_workers(state) == 1)
    member.IDLE_SECONDS = 600
    again = await nodes.evaluate(QUICK)
    assert (again.score, again.node) == (1, first.node) and not busy.done()
    busy.cancel()

    print("end the nodes", flush=True)
    await until(lambda state: sum(n.status != DEAD for n in state.node_states) == 1)
    fleet.EMPTY_SECONDS = 2
    with pytest.raises(EvolveError, match="no usable node for 2 s"):
        await nodes.evaluate(QUICK)
    await nodes.close()


asyncio.run(main(*sys.argv[1:]))
