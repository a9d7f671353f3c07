"""Requests and answers between the driver and a node, with plain calls in place of Ray's."""

import asyncio

import pytest

from evolve.workers.cluster.asking import unpack
from evolve.workers.cluster.trips import MAX_PARKED, DriverEnd, Lost, NodeEnd


class Pair:
    """Both ends. `gates` holds up the calls with those numbers on their way out."""

    def __init__(self):
        self.node = NodeEnd(lambda verb, arguments: getattr(self, verb)(*arguments), lambda e: e)
        self.driver = DriverEnd(self.call)
        self.gates, self.sent, self.returned = {}, [], []
        self.release, self.working = asyncio.Event(), 0

    async def call(self, number, requests):
        self.sent.append(requests)
        if number in self.gates:
            await self.gates[number]
        self.returned.append(answers := await self.node.trip(number, requests))
        return answers

    async def echo(self, value):
        return value

    async def wait(self):
        self.working += 1
        try:
            await self.release.wait()
        finally:
            self.working -= 1

    async def make_lambda(self):
        return lambda: None

    def start(self, verb, *arguments):
        return asyncio.create_task(self.driver.ask(verb, *arguments))

    def echo_all(self, values):
        return asyncio.gather(*(self.start("echo", value) for value in values))


async def settled():
    for _ in range(30):
        await asyncio.sleep(0)


def sizes(batches):
    return [len(list(unpack(batch))) for batch in batches if batch]


def on_pair(scenario):
    def test():
        asyncio.run(scenario(Pair()))

    return test


@on_pair
async def test_requests_of_one_moment_share_a_call(pair):
    assert await pair.echo_all(range(50)) == list(range(50))
    assert sizes(pair.sent) == sizes(pair.returned) == [50]


@on_pair
async def test_a_lone_request_costs_one_call(pair):
    for value in range(20):
        assert await pair.driver.ask("echo", value) == value
    assert len(pair.returned) == 20


@on_pair
async def test_a_quick_answer_does_not_wait_for_a_slow_one(pair):
    slow = pair.start("wait")
    assert await pair.start("echo", 1) == 1
    assert sizes(pair.sent) == [2] and not slow.done()
    pair.release.set()
    await slow


@on_pair
async def test_calls_do_not_pile_up_on_the_node(pair):
    tasks = []
    for _ in range(5 * MAX_PARKED):
        tasks.append(pair.start("wait"))
        await settled()
    assert len(pair.sent) - len(pair.returned) == MAX_PARKED
    pair.release.set()
    assert await asyncio.gather(*tasks) == [None] * len(tasks)


@on_pair
async def test_a_cancellation_that_overtakes_its_request_still_stops_it(pair):
    pair.gates[0] = asyncio.get_running_loop().create_future()
    cancelled, _kept = pair.start("wait"), pair.start("wait")
    await settled()
    cancelled.cancel()
    await settled()
    pair.gates[0].set_result(None)
    await settled()
    assert pair.working == 1


@on_pair
async def test_what_cannot_be_sent_fails_its_own_request_alone(pair):
    out, back, good = pair.start("echo", lambda: 0), pair.start("make_lambda"), pair.echo_all("a")
    for task in (out, back):
        with pytest.raises(Exception, match="local object"):
            await task
    assert await good == ["a"]


@on_pair
async def test_a_failed_call_loses_every_request_and_repeats_none(pair):
    earlier = pair.start("wait")
    await settled()
    pair.gates[1] = asyncio.get_running_loop().create_future()
    pair.gates[1].set_exception(Lost("the actor died"))
    for task in (pair.start("echo", 1), earlier):
        with pytest.raises(Lost, match="the actor died"):
            await task
    with pytest.raises(Lost, match="the actor died"):
        await pair.driver.ask("echo", 2)
    await settled()
    assert len(pair.sent) == 2
