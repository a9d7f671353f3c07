"""The coordinator's limit through a real Ray cluster, from the CPU time of its two processes.

Two cores cannot evaluate programs as fast as the coordinator hands them out, so the rate is also
given that the busier of the coordinator and its Ray driver would reach with a core to itself.
At a low rate few requests share a message or a commit, so a second search runs faster, on a node
whose model and sandbox are simulated and answer at once. Ray carries everything in both.
This needs root: the cluster is the tests' network namespace, with no route out.
"""

import json
import subprocess
import time
from importlib import import_module
from itertools import count
from pathlib import Path
from random import Random
from typing import Any
from unittest.mock import patch

from benchmarks.speed.engines import Trial, our_command
from benchmarks.speed.workload import LONG_LINES, program, reply, write_task
from evaluators.jobs import Evaluation, Job
from evaluators.scorer import Scorer
from evolve.models.client import Client
from evolve.models.types import ChatRequest, Reply

# The model's calls between which a search is measured.
FIRST, LAST = 500, 2000
_ROOT = Path(__file__).resolve().parents[2]
_COMMANDS = {
    "coordinator": "-m evolve run",
    "driver": "evolve.workers.cluster.driver",
    "node": "ray::NodeActor",
}


def measure() -> dict[str, dict[str, float]]:
    """Candidates of 150 lines a second, and the CPU time of each."""
    return {"real": _search(simulated=False), "simulated node": _search(simulated=True)}


def simulate() -> None:
    """Has this process's model and sandbox answer at once. Analysis stays real."""
    numbers, random, real_call = count(), Random(0), Client.complete

    async def complete(client: Client, request: ChatRequest) -> Reply:
        if (number := next(numbers)) in (FIRST, LAST):
            await real_call(client, request)  # The server reads the clocks.
        return Reply(reply(request.messages[-1]["content"], number), 1, 1, None)

    async def evaluate(scorer: Scorer, job: Job) -> Evaluation:
        return Evaluation("ok", random.random())

    patch.object(Client, "complete", complete).start()
    patch.object(Scorer, "evaluate", evaluate).start()


def _search(simulated: bool) -> dict[str, float]:
    clocks: list[dict[str, float]] = []

    def script(body: dict[str, Any], number: int) -> str:
        if simulated or number in (FIRST, LAST):
            clocks.append(_clocks(cluster.head))
        return reply(body["messages"][-1]["content"], number)

    with import_module("tests.support.cluster").Cluster() as cluster:
        _start_node(cluster, simulated)
        write_task(cluster.desk, program(LONG_LINES))
        with cluster.head.serving(script) as server:
            command = our_command(Trial(LAST + 1, concurrency=64), server.public_url)
            printed = cluster.head.check(*command, "--ray=auto", cwd=cluster.desk)
    if json.loads(printed)["outcomes"] != {"ok": LAST + 1}:
        raise subprocess.SubprocessError(f"not every candidate was scored: {printed}")
    first, last = clocks
    each = {name: (last[name] - first[name]) / (LAST - FIRST) for name in first}
    return {
        "per_second": 1 / each["wall"],
        "ceiling": 1 / max(each["coordinator"], each["driver"]),
        **{f"{name}_cpu_ms": 1000 * each[name] for name in _COMMANDS},
    }


def _start_node(cluster: Any, simulated: bool) -> None:
    """Only Ray's workers load the simulation, so the coordinator and its driver are as ever."""
    if simulated:
        hook = cluster.root / "simulation.py"
        hook.write_text(f"from {__name__} import simulate\nsimulate()\n")
        cluster.head.environment["PYTHONPATH"] = f"{cluster.root}:{_ROOT}"
        cluster.head.environment["RAY_preload_python_modules"] = hook.stem
    cluster.start_head(cpus=4)


def _clocks(host: Any) -> dict[str, float]:
    clocks = {"wall": time.monotonic(), **dict.fromkeys(_COMMANDS, 0.0)}
    for process in host.processes():
        for name, command in _COMMANDS.items():
            if command in " ".join(process.cmdline()):
                clocks[name] += sum(process.cpu_times()[:2])
    return clocks
