"""Workers on the coordinator's own machine."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from evaluators.cores import cores
from evaluators.isolation import Isolation
from evaluators.jobs import Evaluation, Job
from evaluators.model_client import AnswerQuery
from evaluators.scorer import Scorer
from evaluators.space import TemporaryFolderFull
from evolve.errors import EvolveError
from evolve.models.types import ChatRequest, Endpoint, Reply
from evolve.problem.task import Task
from evolve.settings import Settings
from evolve.syntax.structure import Structure
from evolve.workers.analysis import AnalysisPool

if TYPE_CHECKING:
    from evolve.models.client import Client


class LocalWorkers:
    """Calls models from this process, and evaluates in sandboxes beside it."""

    def __init__(
        self,
        task: Task,
        settings: Settings,
        hidden: Sequence[Path] = (),
        answer: AnswerQuery | None = None,
    ) -> None:
        # Nothing here can tell how many GPUs there are, so such a problem runs one at a time.
        fitting = 1 if task.problem.gpus else max(1, int(cores() / task.problem.cpus))
        wanted = 1 if task.problem.exclusive else settings.evaluations
        self.slots = wanted or fitting
        self._scorer = Scorer(task.recipe, task.limits(settings), self.slots, hidden, answer)
        self._analysis = AnalysisPool()
        self._client: Client | None = None

    async def start(self) -> Isolation:
        return await self._scorer.start()

    async def prepare(self, models: Sequence[Endpoint]) -> None:
        from evolve.models.client import Client

        self._client = self._client or Client()

    async def propose(self, request: ChatRequest) -> Reply:
        assert self._client, "prepare comes first"
        return await self._client.complete(request)

    async def analyse(self, files: Mapping[str, str], entries: Collection[str]) -> Structure:
        return await self._analysis.analyse(files, entries)

    async def evaluate(self, job: Job) -> Evaluation:
        try:
            return await self._scorer.evaluate(job)
        except TemporaryFolderFull as error:
            raise EvolveError(str(error)) from None

    async def close(self) -> None:
        await self._scorer.close()
        await self._analysis.close()
        if self._client:
            await self._client.close()
