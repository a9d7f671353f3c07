"""A node's leases, with a queue of GPUs in place of Ray's scheduler."""

import asyncio

import pytest

from evolve.workers.cluster import leases
from evolve.workers.cluster.leases import Leases, Occupied
from evolve.workers.cluster.trips import Lost

LONG = 600


class Node:
    """Two GPUs. `deaths` has a future for each lease that was granted, which ends its task."""

    def __init__(self):
        self.leases, self.gpus = Leases(2, self.reserve), asyncio.Queue()
        self.deaths, self.asking, self.broken = [], 0, False
        for gpu in "01":
            self.gpus.put_nowait(gpu)

    async def reserve(self, number):
        if self.broken:
            raise Lost("no worker starts")
        self.asking += 1
        try:
            gpu = await self.gpus.get()
        finally:
            self.asking -= 1
        self.deaths.append(death := asyncio.get_running_loop().create_future())
        held = asyncio.create_task(self.leases.hold(number, (("GPU", gpu),)))
        await asyncio.wait([held, death], return_when=asyncio.FIRST_COMPLETED)
        self.gpus.put_nowait(gpu)
        if death.done():
            raise Lost("the worker was killed")

    def start(self, work, patience=LONG):
        return asyncio.create_task(self.leases.run(work, patience))


async def gpu_of(devices):
    await asyncio.sleep(0)
    return dict(devices)["GPU"]


async def for_ever(devices):
    await asyncio.Event().wait()


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0)


def on_node(**seconds):
    """Runs a scenario in which no limit of time is reached, but for those given."""

    def decorate(scenario):
        def test(monkeypatch):
            for name in ("reserve", "linger", "turn"):
                monkeypatch.setattr(leases, f"{name.upper()}_SECONDS", seconds.get(name, LONG))
            asyncio.run(scenario(Node()))

        return test

    return decorate


@on_node()
async def test_one_evaluation_after_another_takes_one_lease(node):
    assert [await node.start(gpu_of) for _ in range(10)] == ["0"] * 10
    assert len(node.deaths) == 1


@on_node()
async def test_no_two_evaluations_share_a_lease(node):
    in_use, seen = set(), []

    async def work(devices):
        assert devices not in in_use
        in_use.add(devices)
        seen.append(await gpu_of(devices))
        in_use.remove(devices)

    await asyncio.gather(*(node.start(work) for _ in range(20)))
    assert (len(seen), set(seen), len(node.deaths), node.asking) == (20, {"0", "1"}, 2, 0)


@on_node(linger=0.01)
async def test_an_idle_lease_is_given_back_and_a_busy_one_is_not(node):
    _busy = node.start(for_ever)
    for _ in range(3):
        await node.start(gpu_of)
        await until(lambda: node.gpus.qsize() == 1)
    assert len(node.deaths) >= 4


@on_node(turn=0)
async def test_another_job_gets_a_turn_while_ours_are_waiting(node):
    ours = [node.start(gpu_of) for _ in range(20)]
    await until(node.gpus.empty)
    await node.gpus.get()
    assert not all(task.done() for task in ours)
    await asyncio.gather(*ours)


@on_node()
async def test_work_uses_the_lease_that_there_is_while_another_job_holds_the_rest(node):
    await node.gpus.get()
    assert await asyncio.gather(*(node.start(gpu_of) for _ in range(5))) == ["1"] * 5


@on_node(reserve=0.01)
async def test_work_that_gets_no_lease_gives_up_and_stops_asking(node):
    for _ in "01":
        await node.gpus.get()
    task = node.start(gpu_of, patience=0.05)
    await until(lambda: node.asking)
    with pytest.raises(Occupied):
        await task
    await until(lambda: not node.asking)


@on_node()
async def test_cancelled_work_leaves_its_lease_to_the_next(node):
    tasks = [node.start(for_ever) for _ in range(3)]
    last = node.start(gpu_of)
    await until(node.gpus.empty)
    for task in tasks:
        task.cancel()
    assert await last in "01"
    assert len(node.deaths) == 2


@on_node()
async def test_work_stops_when_its_reservation_is_lost(node):
    begun = asyncio.Event()
    task = node.start(lambda devices: begun.set() or for_ever(devices))
    await begun.wait()
    node.deaths[0].set_result(None)
    with pytest.raises(Lost, match="the worker was killed"):
        await task
    assert await node.start(gpu_of) == "1"


@on_node()
async def test_a_lease_that_was_lost_while_idle_is_not_used(node):
    assert await node.start(gpu_of) == "0"
    node.deaths[0].set_result(None)
    await until(lambda: node.gpus.qsize() == 2)
    assert await node.start(gpu_of) == "1"


@on_node()
async def test_a_reservation_that_fails_is_a_loss_and_harms_no_later_work(node):
    node.broken = True
    with pytest.raises(Lost, match="no worker starts"):
        await node.start(gpu_of)
    await until(lambda: len(asyncio.all_tasks()) == 1)
    node.broken = False
    assert await node.start(gpu_of) == "0"
