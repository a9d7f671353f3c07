"""Running either engine on the workload, timed from outside."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from benchmarks.speed.workload import program, reply, rewrite, serving, write_task

EVOLVE = [sys.executable, "-m", "evolve"]
SAMPLE_SECONDS = 2.0


@dataclass(frozen=True)
class Trial:
    """`concurrency` None leaves each engine at its default, as does `population`.

    When `rewritten`, each reply is a whole new program, and otherwise an edit of one line.
    """

    candidates: int
    lines: int = 0
    latency: float = 0.0
    concurrency: int | None = None
    population: int | None = None
    rewritten: bool = False


@dataclass(frozen=True)
class Timing:
    """`arrivals` are the requests' times from the command's start.

    `cpu_ms` is the CPU time of all the command's processes up to its last request, per candidate.
    """

    seconds: float
    megabytes: float
    arrivals: Sequence[float]
    cpu_ms: float

    @property
    def rate(self) -> float:
        """Over the whole command, start-up included."""
        return len(self.arrivals) / self.seconds

    def rate_between(self, first: int, last: int) -> float:
        return (last - first) / (self.arrivals[last] - self.arrivals[first])


def run(command: Sequence[str | Path], folder: Path) -> tuple[float, float, str]:
    """Seconds, the peak proportional memory of the whole tree in MB, and what it printed."""
    # No key and no proxy is passed on; the only address that a command has is on loopback.
    kept = {name: os.environ[name] for name in ("PATH", "HOME", "TMPDIR") if name in os.environ}
    began, peak = time.monotonic(), 0.0
    with (folder / "stdout").open("w") as stdout, (folder / "stderr").open("w") as stderr:
        process = psutil.Popen(command, cwd=folder, env=kept, stdout=stdout, stderr=stderr)
        while process.poll() is None:
            with suppress(psutil.TimeoutExpired):
                process.wait(SAMPLE_SECONDS)
            peak = max(peak, megabytes(process))
    seconds = time.monotonic() - began
    if process.returncode:
        raise subprocess.SubprocessError((folder / "stderr").read_text()[-2000:])
    return seconds, peak, (folder / "stdout").read_text()


def megabytes(root: psutil.Process) -> float:
    """The proportional set size of a process and its descendants."""
    total = 0
    with suppress(psutil.Error):
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.Error):
                total += process.memory_full_info().pss
    return total / 1e6


def cpu_seconds_below() -> float:
    """Of this process's living descendants, with the children that they have waited for."""
    total = 0.0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total


def measure(trial: Trial, openevolve: Path | None = None) -> Timing:
    """Of evolve, or of OpenEvolve if its Python is given."""
    spent = [0.0]

    def script(prompt: str, number: int) -> str:
        if number == trial.candidates - 1:
            spent.append(1000 * cpu_seconds_below() / trial.candidates)
        return (rewrite if trial.rewritten else reply)(prompt, number)

    with tempfile.TemporaryDirectory() as name, serving(trial.latency, script) as server:
        folder = Path(name)
        write_task(folder, program(trial.lines))
        if openevolve:
            (folder / "config.yaml").write_text(json.dumps(_their_config(trial, server.url)))
            theirs = ["-m", "openevolve.cli", "seed.py", "evaluator.py", "--config", "config.yaml"]
        command = [str(openevolve), *theirs] if openevolve else our_command(trial, server.url)
        began = time.monotonic()
        seconds, peak, printed = run(command, folder)
    if not openevolve and json.loads(printed)["outcomes"] != {"ok": trial.candidates}:
        raise subprocess.SubprocessError(f"not every candidate was scored: {printed}")
    return Timing(seconds, peak, [arrival - began for arrival in server.arrivals], spent[-1])


def our_command(trial: Trial, url: str) -> list[str]:
    """The command that searches the task in its working folder."""
    flags = {
        "--model": "openai/scripted",
        "--api-base": url,
        "--max-candidates": trial.candidates,
        "--concurrency": trial.concurrency,
        "--pool-size": trial.population,
    }
    given = [str(word) for pair in flags.items() if pair[1] for word in pair]
    return [*EVOLVE, "run", "problem.py", "--require-isolation", "--json", *given]


def _their_config(trial: Trial, url: str) -> dict[str, Any]:
    config: dict[str, Any] = {
        "max_iterations": trial.candidates,
        "diff_based_evolution": not trial.rewritten,
        "llm": {"api_base": url, "api_key": "unused", "primary_model": "scripted"},
        # Its default of one worker would leave a core idle.
        "evaluator": {"parallel_evaluations": trial.concurrency or 4},
    }
    if trial.population:
        config["database"] = {"population_size": trial.population}
        config["checkpoint_interval"] = 10 * trial.candidates
    return config
