"""Workers on a Ray cluster, as the coordinator sees them."""

import asyncio
import math
import os
import shutil
import socket
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from evaluators.isolation import Isolation
from evaluators.jobs import Evaluation, Job
from evolve.errors import EvolveError, UsageError
from evolve.models.client import Client
from evolve.models.keys import redact
from evolve.models.types import ChatRequest, Endpoint, Reply
from evolve.problem.task import Task
from evolve.settings import Settings
from evolve.syntax.structure import Structure
from evolve.workers.analysis import AnalysisPool, is_short
from evolve.workers.cluster import launch, routing
from evolve.workers.cluster.asking import Asker, outbox_on, unpack
from evolve.workers.cluster.posting import Posting
from evolve.workers.cluster.shipment import ship, token_files
from evolve.workers.link import Link

CONNECT_SECONDS = 120.0
CLOSE_SECONDS = 0.5


class RayWorkers:
    """Passes work to the driver, which spreads it over the cluster's nodes."""

    def __init__(
        self,
        task: Task,
        settings: Settings,
        say: Callable[[str], None],
        hidden: Sequence[Path] = (),
    ) -> None:
        assert settings.ray
        self.slots = 1
        self._address = settings.ray
        self._task, self._settings, self._say, self._hidden = task, settings, say, hidden
        self._client = Client()
        self._analysis = AnalysisPool()
        self._travelling: set[str] = set()
        self._listener: asyncio.Task[None] | None = None
        self._cleanup = ExitStack()

    async def start(self) -> Isolation:
        launch.check_installed()
        await asyncio.to_thread(launch.check_address, self._address)
        posting = await asyncio.to_thread(self._posting)
        await self._start_driver()
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                await self._driver.ask("connect")
        except TimeoutError:
            message = f"Ray ({self._address}) did not answer within {CONNECT_SECONDS:g} s"
            raise UsageError(message) from None
        isolation: Isolation = await self._driver.ask("start", posting, self._address == "local")
        return isolation

    async def prepare(self, models: Sequence[Endpoint]) -> None:
        travelling = [model for model in models if await asyncio.to_thread(routing.travels, model)]
        keys = routing.variables(model.key_env for model in travelling)
        await self._driver.ask("prepare", travelling, keys)
        self._travelling |= {model.name for model in travelling}

    async def propose(self, request: ChatRequest) -> Reply:
        reply: Reply | None = None
        # Once the cluster has gone, a reply could not be scored, so none is bought.
        if request.model.name in self._travelling or self._driver.ended:
            reply = await self._driver.ask("propose", request)
        return reply or await self._client.complete(request)

    async def analyse(self, files: Mapping[str, str], entries: Collection[str]) -> Structure:
        found: Structure | None = None
        if not is_short(files):
            found = await self._driver.ask("analyse", dict(files), entries)
        return found or await self._analysis.analyse(files, entries)

    async def evaluate(self, job: Job) -> Evaluation:
        evaluation: Evaluation = await self._driver.ask("evaluate", job)
        return evaluation

    async def close(self) -> None:
        with self._cleanup:
            await self._client.close()
            await self._analysis.close()
            if self._listener:
                with suppress(TimeoutError, EvolveError):
                    async with asyncio.timeout(CLOSE_SECONDS):
                        await self._driver.ask("close")
        if self._listener:
            self._link.close()
            await self._listener

    def _posting(self) -> Posting:
        task, problem = self._task, self._task.problem
        variables = routing.variables(problem.env)
        if self._address == "local":
            variables["HOME"] = os.path.expanduser("~")  # Ray's own processes get another.
        return Posting(
            shipment=ship(task.recipe, problem, task.seeds, self._hidden),
            limits=task.limits(self._settings),
            cpus=problem.cpus,
            gpus=problem.gpus if problem.gpus < 1 else math.ceil(problem.gpus),
            evaluations=1 if problem.exclusive else self._settings.evaluations,
            hidden=[*(path.absolute() for path in self._hidden), *token_files()],
            variables=variables,
        )

    async def _start_driver(self) -> None:
        self._scratch = launch.scratch_folder()
        self._cleanup.callback(shutil.rmtree, self._scratch, ignore_errors=True)
        near, far = socket.socketpair()
        lifeline, held = os.pipe()
        self._cleanup.callback(os.close, held)
        with far, open(lifeline):
            driver = launch.start_driver(self._address, self._scratch, far.fileno(), lifeline)
        self._cleanup.callback(launch.stop_driver, driver)
        self._link = await Link.over(near)
        self._driver = Asker(outbox_on(self._link).put)
        self._listener = asyncio.create_task(self._listen())

    async def _listen(self) -> None:
        async for (batch,) in self._link.messages():
            for subject, content in unpack(batch):
                if subject == "say":
                    self._say(content)
                elif subject == "slots":
                    self.slots = max(1, content)
                else:
                    self._driver.settle(subject, content)
        message = (
            f"lost the Ray cluster{self._last_words()}. Resume when it is back, or with --ray off."
        )
        self._driver.end(lambda: EvolveError(message))

    def _last_words(self) -> str:
        try:
            lines = (self._scratch / launch.LOG).read_text(errors="replace").strip().splitlines()
        except OSError:
            return ""
        return f" (Ray last said: {redact(lines[-1])[:400]})" if lines else ""
