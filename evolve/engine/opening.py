"""Opening what a search needs. Every check comes before anything is paid for."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass
from importlib import import_module
from typing import TYPE_CHECKING

from evaluators.isolation import Isolation
from evolve import config
from evolve.engine import seeding
from evolve.engine.allowance import check_polish
from evolve.engine.consistency import check_scores
from evolve.engine.evaluation import Measurer, seen_programs
from evolve.engine.launch import Ready
from evolve.engine.runtime import Runtime
from evolve.engine.setup import Setup
from evolve.engine.task_calls import (
    EarlyCalls,
    check_unchanged,
    open_task_model,
    settle,
    task_model_name,
)
from evolve.errors import UsageError
from evolve.models.budget import Budget
from evolve.models.cache import models_for
from evolve.models.embedding import open_embedding_model
from evolve.models.resolve import check_models
from evolve.models.task_model import TaskModel
from evolve.models.types import Endpoint
from evolve.proposers.llm.prompts.builder import Prompter
from evolve.runs.outputs import keep_certificate
from evolve.runs.state import Counters, SavedState
from evolve.runs.stored import StoredRun
from evolve.settings import NO_MODEL
from evolve.speedup.evaluator import SpeedupEvaluator, announcement
from pool_store.reader import Reader
from pool_store.records import Candidate, Header
from pool_store.writer import Writer

if TYPE_CHECKING:
    from evolve.proposers.agent.session import Agent


@dataclass(frozen=True)
class Resources:
    """What is open for a search until `stack` closes, and the `seeds` that were scored with it.

    `models` are those that propose, and then the planner and the judge if they are needed.
    """

    stack: ExitStack
    runtime: Runtime
    saved: SavedState
    prompter: Prompter
    agent: "Agent | None"
    task_model: TaskModel | None
    models: Sequence[Endpoint]
    embedding: Endpoint | None
    measurer: Measurer
    seeds: Sequence[tuple[seeding.Seed, Candidate]]
    writer: Writer
    reader: Reader


def open_resources(
    setup: Setup, serve: bool, stack: ExitStack, runtime: Runtime, ready: Ready | None
) -> Resources:
    """Checks, scores the seeds and stores the run. Workers that have been launched give `ready`."""
    task, settings, resumed, say = setup.task, setup.settings, setup.resumed, setup.monitor.say
    prompter, names = Prompter(task, settings), _model_names(setup, serve)
    saved = _saved_state(setup, serve)
    check_polish(task, settings)
    agent = None if serve else _agent(setup)
    task_name = task_model_name(task, settings)
    if resumed and not resumed.rescore:
        check_unchanged(resumed.run, task_name)
    stored = resumed.run.reader if resumed else None
    seeds = seeding.seeds_of(task, settings.start_from, stored)
    if not (resumed or seeds):
        saved.counters.next_id = 1  # Candidate 0 is always a seed.

    early = EarlyCalls(stored)
    stack.callback(settle, early, resumed.writer if resumed else None, say)
    task_model, models = open_task_model(task, settings, names, early, runtime, stack, say)
    ready = ready or stack.enter_context(setup.launch(runtime, task_model))
    if names:
        prompter.compile()
    workers, isolation = ready()
    seen = seen_programs(stored, saved.counters) if stored else {}
    measurer = Measurer(task, settings, workers, saved.counters, seen)
    scored = runtime.run(_score_first(setup, seeds, measurer))

    if names:
        # The first call needs this, and the analysis process that a seed started gains time.
        with task.off_the_path():
            import_module("aiohttp")
        models = models or stack.enter_context(models_for(names, settings, say))
    embedding = _open_embedding(stack, setup)
    Budget(settings.max_cost).check_prices([*models, *filter(None, [embedding])])
    if models or task_model:
        runtime.run(workers.prepare(models))
    writer, reader = _open_store(stack, setup, saved, isolation)
    if early.calls:
        writer.commit(early.take())
    return Resources(
        stack=stack,
        runtime=runtime,
        saved=saved,
        prompter=prompter,
        agent=agent,
        task_model=task_model,
        models=models,
        embedding=embedding,
        measurer=measurer,
        seeds=scored,
        writer=writer,
        reader=reader,
    )


def _model_names(setup: Setup, serve: bool) -> list[str]:
    settings = setup.settings
    names = [] if serve else list(settings.models)
    names += filter(None, [settings.planner_model])
    if setup.task.problem.plan or settings.measure == "judge":
        if settings.judge == NO_MODEL:
            raise UsageError("this run needs a model that judges: name one with --judge-model")
        names.append(settings.judge)
    if names:
        check_models(names, settings)
    return names


def _agent(setup: Setup) -> "Agent | None":
    if not setup.settings.agent:
        return None
    with setup.task.off_the_path():
        from evolve.proposers.agent.session import Agent

    return Agent(setup.task, setup.settings, [setup.folder.path], setup.monitor.say)


def _saved_state(setup: Setup, serve: bool) -> SavedState:
    resumed, saved = setup.resumed, SavedState()
    if resumed:
        saved = SavedState.of(resumed.run.header)
        setup.plugins.check_resume(saved.plugins, serve, setup.monitor.say)
        _reopen(saved.counters, resumed.run, setup)
    if not (resumed and serve):
        saved.plugins = setup.plugins.saved(saved.plugins)
    return saved.next_epoch() if resumed and resumed.rescore else saved


def _reopen(counters: Counters, run: StoredRun, setup: Setup) -> None:
    counters.stop_reason = counters.error = None
    counters.evaluations = run.evaluations
    if run.problem.get("limits") != asdict(setup.task.limits(setup.settings)):
        counters.limits_since = counters.next_id


async def _score_first(
    setup: Setup, seeds: Sequence[seeding.Seed], measurer: Measurer
) -> list[tuple[seeding.Seed, Candidate]]:
    """Checks a resumed run's scores, and scores the seeds that are not stored yet."""
    resumed, say = setup.resumed, setup.monitor.say
    if resumed and resumed.check_seed and not resumed.rescore:
        await check_scores(resumed.run, measurer, say)
    scored = await seeding.score_seeds(seeds, measurer)
    if scored and isinstance(setup.task.problem.evaluate, SpeedupEvaluator):
        say(announcement(scored[0][1]))
    return scored


def _open_embedding(stack: ExitStack, setup: Setup) -> Endpoint | None:
    if setup.settings.measure != "embedding":
        return None
    return stack.enter_context(open_embedding_model(setup.settings, setup.monitor.say))


def _open_store(
    stack: ExitStack, setup: Setup, saved: SavedState, isolation: Isolation
) -> tuple[Writer, Reader]:
    task, folder, say = setup.task, setup.folder, setup.monitor.say
    limits: dict[str, object] = {"isolation": asdict(isolation)}
    limits["limits"] = asdict(task.limits(setup.settings))
    if name := task_model_name(task, setup.settings):
        limits["task_model"] = name
    header = Header(task.summary() | limits, config.storable(setup.settings), saved.to_json())
    if setup.resumed:
        writer = setup.resumed.writer
        if setup.resumed.rescore:
            keep_certificate(folder.path, saved.counters.epoch - 1, say)
        writer.commit([], header.state, header)
        folder.keep(task.recipe)
    else:
        writer = stack.enter_context(closing(folder.create(header, task.recipe)))
        writer.commit(setup.earlier)
    writer.patience.say = say
    reader = stack.enter_context(closing(folder.reader()))
    stack.enter_context(reader.patiently(say))
    return writer, reader
