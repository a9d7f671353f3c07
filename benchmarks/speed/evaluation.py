"""What one evaluation costs, in CPU time over every process that takes part."""

import asyncio
import importlib.util
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any, cast
from unittest.mock import patch

import psutil

import evolve
from benchmarks.speed.engines import cpu_seconds_below, megabytes
from evaluators.jobs import Evaluation, Job
from evaluators.program import Program
from evaluators.scorer import Scorer
from evolve.problem.task import Task, load_task
from evolve.settings import Settings
from evolve.workers.local import LocalWorkers

WARM_UP = 200
FORMULA = "def value(x: float, y: float) -> float:\n    return x * 2.5 + y\n"
RULES = {
    "due_date": "-due",
    "modified_due_date": "-max(length, due - now) / weight",
    "tardiness_cost": "weight / length * math.exp(-max(0, due - now - length) / 100)",
}
TORCH = "import torch\n\ndef value():\n    return torch.ones(3).sum().item()\n"


def cpu_seconds() -> dict[str, float]:
    """Of this process, and of those below it."""
    return {"coordinator": time.process_time(), "sandbox": cpu_seconds_below()}


def free_step(evaluations: int = 3000) -> dict[str, float]:
    """Milliseconds for each evaluation of a search by free steps whose scoring is one call."""
    clocks: list[dict[str, float]] = []
    counter = iter(range(2 * evaluations))

    class Clocked(LocalWorkers):
        async def evaluate(self, job: Job) -> Evaluation:
            if next(counter) in (WARM_UP, evaluations - 10):
                clocks.append(cpu_seconds())
            return await super().evaluate(job)

    problem = evolve.Problem(
        description="Come close.",
        seed_code=FORMULA,
        evaluate=lambda program: -abs(program.call("value", 1.7, 0.3) - 31.4159),
    )
    with TemporaryDirectory() as name, patch("evolve.engine.launch.LocalWorkers", Clocked):
        evolve.search(
            problem,
            out=Path(name, "run"),
            model="none",
            max_evaluations=evaluations,
            require_isolation=True,
        )
    first, last = clocks
    each = {key: 1000 * (last[key] - first[key]) / (evaluations - 10 - WARM_UP) for key in first}
    return {"cpu_ms": sum(each.values()), **{f"{key}_ms": ms for key, ms in each.items()}}


async def sandboxed_ms(task: Task, programs: Sequence[str]) -> float:
    """CPU milliseconds for each evaluation, once one has warmed the sandbox up."""
    jobs = [Job(dict.fromkeys(task.seeds[0], code)) for code in programs]
    async with Scorer(task.recipe, task.limits(Settings()), 1) as scorer:
        await scorer.evaluate(jobs[0])
        began = sum(cpu_seconds().values())
        for job in jobs:
            if error := (await scorer.evaluate(job)).error:
                raise RuntimeError(error)
        return 1000 * (sum(cpu_seconds().values()) - began) / len(jobs)


class Unconfined:
    """Stands in for a `Program`, and runs it in this process."""

    def __init__(self, code: str) -> None:
        self._names: dict[str, Any] = {}
        exec(code, self._names)

    def drive(self, driver: Callable[..., Any], name: str, *args: Any) -> Any:
        """As `Program.drive`."""
        return driver(self._names[name], *args)


def unconfined_ms(task: Task, programs: Sequence[str]) -> float:
    """CPU milliseconds for the problem's own `evaluate`, with no sandbox."""
    assert task.problem.evaluate
    began = time.process_time()
    for code in programs:
        task.problem.evaluate(cast(Program, Unconfined(code)))
    return 1000 * (time.process_time() - began) / len(programs)


def searched_rules(count: int, evaluations: int = 2000) -> list[str]:
    """A random sample of the valid programs that the free steps try on `job_scheduling`."""
    tried: list[str] = []

    class Recorded(LocalWorkers):
        async def evaluate(self, job: Job) -> Evaluation:
            evaluation = await super().evaluate(job)
            if job.kind == "search" and evaluation.status == "ok":
                tried.extend(job.files.values())
            return evaluation

    with TemporaryDirectory() as name, patch("evolve.engine.launch.LocalWorkers", Recorded):
        out = Path(name, "run")
        evolve.search("job_scheduling", out=out, model="none", max_evaluations=evaluations)
    return Random(0).sample(tried, count)


def job_scheduling(count: int = 300) -> dict[str, dict[str, float]]:
    """The evaluation against the same work in one process, for textbook rules and a search's."""
    head = "import math\ndef priority(length, weight, due, now):\n    return "
    sets = {name: [f"{head}{rule}\n"] * count for name, rule in RULES.items()}
    task, figures = load_task("job_scheduling", {}), {}
    for name, programs in {**sets, "searched": searched_rules(count)}.items():
        ours, bare = asyncio.run(sandboxed_ms(task, programs)), unconfined_ms(task, programs)
        figures[name] = {"cpu_ms": ours, "one_process_ms": bare, "ratio": ours / bare}
    return figures


def torch(repeats: int = 30) -> dict[str, Any]:
    """A program that imports PyTorch: called, and run by a new Python that imports it afresh."""
    if not importlib.util.find_spec("torch"):
        return {"skipped": "PyTorch is not installed"}

    def task(evaluate: Callable[[Program], Any]) -> Task:
        return load_task(evolve.Problem(description="Add.", seed_code=TORCH, evaluate=evaluate), {})

    called = task(lambda program: program.call("value"))
    afresh = task(lambda program: program.run(["python", "program.py"]).returncode)
    return {
        "cpu_ms": asyncio.run(sandboxed_ms(called, [TORCH] * repeats)),
        "afresh_ms": asyncio.run(sandboxed_ms(afresh, [TORCH] * 2)),
        **{f"first_in_{n}_sandboxes": asyncio.run(_first_programs(called, n)) for n in (1, 8)},
    }


async def _first_programs(task: Task, sandboxes: int) -> dict[str, float]:
    """What sandboxes that have started spend on their first PyTorch program, and then hold."""
    async with Scorer(task.recipe, task.limits(Settings()), sandboxes) as scorer:

        async def evaluate_in_each(code: str) -> None:
            job = Job(dict.fromkeys(task.seeds[0], code))
            for evaluation in await asyncio.gather(*map(scorer.evaluate, [job] * sandboxes)):
                if evaluation.error:
                    raise RuntimeError(evaluation.error)

        await evaluate_in_each("def value(): return 0")
        seconds, before = cpu_seconds_below(), megabytes(psutil.Process())
        await evaluate_in_each(TORCH)
        grown = megabytes(psutil.Process()) - before
        return {"cpu_seconds": cpu_seconds_below() - seconds, "mb": grown}
