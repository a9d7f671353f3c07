"""What only Ray's workers do. `test_cluster.py` runs this file on the head of three nodes.

Each node has one CPU, and one of them claims two GPUs, which are simulated.
"""

import asyncio
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import AsyncMock

import psutil
import pytest
import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from evaluators.jobs import Evaluation, Job
from evolve import Problem, Result
from evolve.errors import UsageError
from evolve.models.types import ChatRequest, Endpoint
from evolve.workers.cluster.member import NodeHandle
from tests.support.cluster import HEAD, PublicServer, wait_until
from tests.support.harness import write_problem


@pytest.fixture(scope="module")
def free():
    ray.init(os.environ["TEST_RAY_ADDRESS"], log_to_driver=False)
    yield lambda resource: ray.available_resources().get(resource, 0)
    ray.shutdown()


def in_background(rig, calls):
    async def gathered():
        return await asyncio.gather(*calls)

    return ThreadPoolExecutor(1).submit(rig.runtime.run, gathered())


def asking(rig, name, url):
    model = Endpoint(name, "scripted", url)
    rig.runtime.run(rig.workers.prepare([model]))
    return [
        rig.workers.propose(ChatRequest(model, [{"role": "user", "content": "?"}])) for _ in "123"
    ]


def test_every_node_calls_the_model_and_holds_no_cpu_meanwhile(rig, free):
    with PublicServer(["hello"]) as server:
        server.limit = 0
        replies = in_background(rig, asking(rig, "far", f"http://{HEAD}:{server.public_port}/v1"))
        wait_until(lambda: len(server.waiting) == 3)
        wait_until(lambda: free("CPU") == 3)
        server.limit = 3
        assert len(replies.result()) == len(set(server.callers)) == 3


def test_a_model_on_loopback_is_called_from_the_coordinator(rig):
    with PublicServer(["hello"]) as server:
        in_background(rig, asking(rig, "near", server.url)).result()
        assert server.callers == ["127.0.0.1"] * 3


def test_evaluations_hold_their_cpus_on_nodes_with_distinct_names(rig, free):
    job = rig.job("import time", "time.sleep(4)", "return 1")
    results = in_background(rig, [rig.workers.evaluate(job) for _ in range(3)])
    wait_until(lambda: free("CPU") == 0, 20)
    assert len({result.node for result in results.result()}) == 3
    wait_until(lambda: free("CPU") == 3)


def test_a_problem_object_with_a_seed_folder_gets_a_gpu_to_itself(tmp_path, start_workers, free):
    (tmp_path / "project").mkdir()
    (tmp_path / "project/main.py").write_text("")
    (tmp_path / "project/.weights").write_text("4")
    answer = tmp_path / "answer.txt"
    answer.write_text("10")

    def evaluate(program):
        weight, devices = program.call("look")
        return Result(weight * int(answer.read_text()), feedback=devices)

    problem = Problem(
        description="Look.",
        evaluate=evaluate,
        folder=tmp_path,
        seed="project",
        editable=["main.py"],
        cpus=0.25,
        gpus=1,
    )
    code = (
        "import os, time\ndef look():\n    time.sleep(5)\n"
        "    return int(open('.weights').read()), os.environ['CUDA_VISIBLE_DEVICES']\n"
    )
    with start_workers(problem) as rig:
        assert rig.workers.slots == 2
        results = in_background(rig, [rig.workers.evaluate(Job({"main.py": code})) for _ in "12"])
        wait_until(lambda: free("GPU") == 0, 20)
        assert sorted((r.score, r.feedback) for r in results.result()) == [(40, "0"), (40, "1")]


def test_work_leaves_a_node_whose_cpu_another_job_holds(rig, free):
    held = ray.util.placement_group([{"CPU": 1}])
    assert held.wait(30)
    results = in_background(rig, [rig.workers.evaluate(rig.job("return 1")) for _ in range(3)])
    assert [result.score for result in results.result(90)] == [101] * 3
    ray.util.remove_placement_group(held)


def test_another_job_gets_every_cpu_in_turn_from_a_run_that_never_pauses(rig, free):
    scores, stop = [], threading.Event()

    async def keep_busy():
        while not stop.is_set():
            scores.append((await rig.workers.evaluate(rig.job("return 1"))).score)

    results = in_background(rig, [keep_busy() for _ in range(12)])
    wait_until(lambda: len(scores) > 100)
    whole = ray.remote(num_cpus=1)(lambda: ray.get_runtime_context().get_node_id())
    nodes = [node["NodeID"] for node in ray.nodes()]
    places = [NodeAffinitySchedulingStrategy(node, soft=False) for node in nodes]
    try:
        tasks = [whole.options(scheduling_strategy=place).remote() for place in places]
        assert ray.get(tasks, timeout=60) == nodes
    finally:
        stop.set()
    results.result()
    assert set(scores) == {101}


def test_a_node_is_sent_work_ahead_only_while_its_evaluations_are_quick(rig, free):
    async def has_room_when_full(durations):
        handle = NodeHandle(ray.nodes()[0], rig.workers._posting())
        handle._end.ask = AsyncMock(side_effect=[Evaluation("ok", seconds=s) for s in durations])
        for _ in durations:
            await handle.evaluate(Job(), ahead=False)
        handle.evaluating = handle.slots
        return handle.has_room

    histories = ([0.001], [0.001] * 20, [0.001] * 20 + [1])
    assert [asyncio.run(has_room_when_full(each)) for each in histories] == [False, True, False]


def test_work_sent_ahead_does_not_stay_behind_a_slow_program(rig, capsys):
    async def scenario():
        quick, slow = rig.job("return 1"), rig.job("import time", "time.sleep(55)")
        await asyncio.gather(*(rig.workers.evaluate(quick) for _ in range(100)))
        stuck = [asyncio.create_task(rig.workers.evaluate(slow)) for _ in range(2)]
        results = await asyncio.gather(*(rig.workers.evaluate(quick) for _ in range(12)))
        assert not any(task.done() for task in stuck)
        for task in stuck:
            task.cancel()
        return results

    capsys.readouterr()
    results = rig.runtime.run(scenario())
    assert [result.score for result in results] == [101] * 12
    assert len({result.node for result in results}) == 1
    assert "other jobs" not in capsys.readouterr().out


def test_an_evaluation_whose_reservation_is_killed_is_scored_all_the_same(rig, free):
    def holders():
        found = psutil.process_iter(["cmdline"])
        return [p for p in found if "ray::_hold_resources" in str(p.info["cmdline"])]

    wait_until(lambda: free("CPU") == 3 and not holders())
    job = rig.job("import time", "time.sleep(3)", "return 1")
    results = in_background(rig, [rig.workers.evaluate(job) for _ in range(3)])
    (holder,) = wait_until(holders)
    holder.kill()
    assert [result.score for result in results.result(60)] == [101] * 3


def test_a_program_that_always_loses_its_worker_is_given_up(tmp_path, start_workers):
    # The evaluator's parent is the node's actor.
    body = "import os; return program.call('value') or os.kill(os.getppid(), 9)"
    with start_workers(write_problem(tmp_path, body)) as rig:
        fatal = rig.score("return 0")
        assert (fatal.status, fatal.evaluator_fault) == ("error", True)
        assert "lost 4 times" in fatal.error
        assert rig.score("return 5").score == 5


def test_a_package_that_a_node_lacks_is_named_at_the_start(tmp_path, start_workers, monkeypatch):
    site = tmp_path / "site-packages"
    (site / "rare_solver-1.2.dist-info").mkdir(parents=True)
    (site / "rare_solver-1.2.dist-info/METADATA").write_text("Name: rare-solver\nVersion: 1.2\n")
    (site / "rare_solver-1.2.dist-info/top_level.txt").write_text("rare_solver\n")
    monkeypatch.setattr(sys, "path", [*sys.path, str(site)])
    problem = write_problem(tmp_path / "problem", seed="import rare_solver\n")
    complaint = r"node .* lacks the package rare-solver \(this machine has 1.2\)"
    with pytest.raises(UsageError, match=complaint), start_workers(problem):
        pass


def test_a_problem_that_fits_on_no_node_is_refused(tmp_path, start_workers):
    problem = write_problem(tmp_path, more="cpus=8")
    with pytest.raises(UsageError, match="no Ray node has the 8 CPUs"), start_workers(problem):
        pass
