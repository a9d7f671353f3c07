"""What runs on a node: one actor, and the tasks that hold its evaluations' resources."""

import asyncio
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError

from evaluators.isolation import Isolation
from evaluators.jobs import Evaluation, Job
from evaluators.problem import ProblemError
from evaluators.scorer import Scorer
from evaluators.space import TemporaryFolderFull
from evolve.errors import UsageError
from evolve.models import hosted
from evolve.models.address import check_reachable
from evolve.models.client import Client
from evolve.models.types import ChatRequest, Endpoint, ProviderError, Reply
from evolve.syntax.structure import Structure
from evolve.workers.analysis import AnalysisPool
from evolve.workers.cluster.bundle import mirrored
from evolve.workers.cluster.leases import Devices, Leases, Occupied
from evolve.workers.cluster.posting import Posting
from evolve.workers.cluster.shipment import token_files
from evolve.workers.cluster.trips import Lost, NodeEnd

# Orphaned on purpose: Ray kills an actor outright, and its children with it.
_SWEEP = 'exec 3<&0; (read line <&3; rm -rf -- "$0") &'


class NodeActor:
    """Failures are returned, since Ray would log what is raised.

    The constructor takes nothing, since Ray's head would keep its arguments.
    """

    def __init__(self) -> None:
        self._end = NodeEnd(lambda verb, arguments: getattr(self, verb)(*arguments), _explained)
        self._client = Client()
        self._analysis = AnalysisPool()
        self._scorers: dict[Devices, Scorer] = {}
        self._root = Path(tempfile.mkdtemp(prefix="evolve-node-")).resolve()
        self._sweeper = subprocess.Popen(
            ["/bin/sh", "-c", _SWEEP, self._root], stdin=subprocess.PIPE, start_new_session=True
        )

    async def start(
        self, posting: Posting, slots: int, reservation: Mapping[str, Any]
    ) -> Isolation | ProblemError:
        """Loads the problem. `reservation` has Ray's options for one evaluation's resources."""
        self._leases = Leases(slots, partial(_reserve, _lease.options(**reservation)))
        self._limits, self._slots = posting.limits, slots
        copies = [mirrored(self._root, path) for path in posting.hidden]
        self._hidden = [*posting.hidden, *copies, *token_files()]
        os.environ.update(posting.variables)
        try:
            self._recipe = await asyncio.to_thread(posting.shipment.unpack, self._root)
            return await self._scorer(()).start()
        except OSError as error:
            return ProblemError(f"cannot write the problem's files: {error}")
        except ProblemError as error:
            return ProblemError(self._as_written(str(error)))
        finally:
            # This process was given no GPU, and must not keep one.
            if posting.gpus and self._scorers:
                await self._scorers.pop(()).close()

    async def prepare(self, models: Sequence[Endpoint], keys: Mapping[str, str]) -> set[str]:
        """The names of the models that this node can call."""
        os.environ.update(keys)
        return {model.name for model in models if await asyncio.to_thread(_can_call, model)}

    async def trip(self, number: int, requests: bytes) -> bytes:
        """The way to `propose`, `analyse`, `evaluate` and `ping`."""
        return await self._end.trip(number, requests)

    async def hold(self, number: int, devices: Devices) -> None:
        """Keeps the task that has a lease's resources from ending."""
        await self._leases.hold(number, devices)

    async def propose(self, request: ChatRequest) -> Reply:
        return await self._client.complete(request)

    async def analyse(self, files: Mapping[str, str], entries: Collection[str]) -> Structure:
        """A program's digest and signature."""
        return await self._analysis.analyse(files, entries)

    async def evaluate(self, job: Job, patience: float) -> Evaluation:
        """The verdict on a job, from a sandbox that sees the GPUs of its lease."""
        evaluation = await self._leases.run(
            lambda devices: self._scorer(devices).evaluate(job), patience
        )
        return replace(evaluation, error=evaluation.error and self._as_written(evaluation.error))

    async def ping(self) -> None:
        pass

    async def close(self) -> None:
        await asyncio.gather(*(scorer.close() for scorer in self._scorers.values()))
        await self._analysis.close()
        await self._client.close()
        shutil.rmtree(self._root, ignore_errors=True)

    def _scorer(self, devices: Devices) -> Scorer:
        """One for each set of GPUs, since a process cannot change the ones that it sees."""
        if devices not in self._scorers:
            recipe = replace(self._recipe, devices=dict(devices))
            self._scorers[devices] = Scorer(recipe, self._limits, self._slots, self._hidden)
        return self._scorers[devices]

    def _as_written(self, text: str) -> str:
        """With the paths that the user knows."""
        return text.replace(str(self._root), "")


def _can_call(model: Endpoint) -> bool:
    try:
        if model.api_base:
            check_reachable(model.api_base)
        if model.provider:
            hosted.load()
    except (UsageError, ImportError):
        return False
    return True


def _explained(error: Exception) -> Exception:
    expected = isinstance(error, ProviderError | TemporaryFolderFull | Occupied | Lost)
    return error if expected else Lost(f"{type(error).__name__}: {error}")


def last_line(error: RayError) -> str:
    """What went wrong, without Ray's account of where."""
    return str(error).strip().splitlines()[-1]


async def _reserve(lease: Any, number: int) -> None:
    try:
        task = lease.remote(ray.get_runtime_context().current_actor, number)
        await task
    except asyncio.CancelledError:
        ray.cancel(task)
        raise
    except RayError as error:
        raise Lost(last_line(error)) from None


def _hold_resources(node: Any, number: int) -> None:
    """A Ray task, whose CPUs and GPUs the node's actor uses until it lets the task end."""
    given = sorted(item for item in os.environ.items() if item[0].endswith("_VISIBLE_DEVICES"))
    # `ray.get` would hand the CPUs back while it waits.
    node.hold.remote(number, tuple(given) if ray.get_gpu_ids() else ()).future().result()


_lease = ray.remote(max_retries=0, max_calls=0)(_hold_resources)


def inventory() -> Callable[[Iterable[str]], dict[str, str | None]]:
    """A Ray task. Being nested, it is sent whole, and so runs where evolve is not installed."""

    def installed(names: Iterable[str]) -> dict[str, str | None]:
        from importlib import metadata

        return {
            name: next((found.version for found in metadata.distributions(name=name)), None)
            for name in names
        }

    return installed
