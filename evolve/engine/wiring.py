"""Putting a search together, new or resumed. Every check comes before anything is paid for."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, dataclass, field
from functools import partial
from importlib import import_module

from evaluators.isolation import Isolation
from evolve import config
from evolve.engine import seeding
from evolve.engine.agenda import Agenda
from evolve.engine.allowance import Allowance, check_polish, runs_alone
from evolve.engine.consistency import check_scores
from evolve.engine.evaluation import Evaluator, Measurer, seen_programs
from evolve.engine.exchange import Exchange
from evolve.engine.finals import Finals
from evolve.engine.garbage import seldom_collected
from evolve.engine.journal import Journal
from evolve.engine.launch import Ahead, workers_for
from evolve.engine.listeners import Listeners
from evolve.engine.loop import Loop
from evolve.engine.monitor import Monitor
from evolve.engine.plugins import Plugins, UserCallback, UserProposer, UserStrategy
from evolve.engine.polishing import Polisher
from evolve.engine.population import Population
from evolve.engine.rating import PlanJudge
from evolve.engine.runtime import Runtime
from evolve.engine.scheduler import Scheduler
from evolve.engine.search import OpenSearch
from evolve.engine.state import SearchState
from evolve.engine.steering import Steering
from evolve.engine.stopping import Control
from evolve.engine.task_calls import (
    EarlyCalls,
    check_unchanged,
    open_task_model,
    settle,
    task_model_name,
)
from evolve.engine.watchdog import Watchdog
from evolve.errors import UsageError
from evolve.models.budget import Budget
from evolve.models.cache import models_for
from evolve.models.caller import Caller
from evolve.models.client import Client
from evolve.models.embedding import open_embedding_model
from evolve.models.gateway import Gateway
from evolve.models.resolve import check_models
from evolve.models.task_model import TaskModel
from evolve.models.types import Endpoint
from evolve.novelty.asking import Adviser
from evolve.novelty.embedder import Embedder
from evolve.novelty.raters import EmbeddingRater, JudgeRater, Rater
from evolve.novelty.tracker import NoveltyTracker, StoredMembers
from evolve.problem.task import Task
from evolve.proposers.agent.proposer import AGENT, AgentProposer
from evolve.proposers.agent.session import Agent
from evolve.proposers.base import AsyncProposer, RunContext
from evolve.proposers.history import PromptHistory
from evolve.proposers.llm.planner import Planner
from evolve.proposers.llm.prompts.builder import Prompter
from evolve.proposers.llm.proposer import ModelProposer
from evolve.runs.folder import RunFolder
from evolve.runs.outputs import Outputs, keep_certificate
from evolve.runs.state import MODEL, Counters, SavedState
from evolve.runs.stored import StoredRun
from evolve.settings import NO_MODEL, Settings
from evolve.speedup.evaluator import SpeedupEvaluator, announcement
from evolve.strategies import STRATEGIES
from pool_store.reader import Reader
from pool_store.records import Candidate, Header, Record
from pool_store.writer import Writer


@dataclass(frozen=True)
class Resumed:
    """A stored run whose lock is held. `check_seed` is off only where nothing will be scored."""

    run: StoredRun
    writer: Writer
    rescore: bool = False
    check_seed: bool = True


@dataclass(frozen=True)
class Setup:
    """What a search is made from. A new run inherits the `earlier` calls and events."""

    task: Task
    settings: Settings
    folder: RunFolder
    monitor: Monitor
    plugins: Plugins = field(default_factory=Plugins)
    resumed: Resumed | None = None
    earlier: Sequence[Record] = ()


@seldom_collected()
def run_search(setup: Setup) -> None:
    """Searches until a budget is spent."""
    with open_search(setup) as search:
        search.run()


@contextmanager
def open_search(setup: Setup, serve: bool = False) -> Iterator[OpenSearch]:
    """A search that will only `serve` ask and tell has no proposers, and so opens no model."""
    task, settings, resumed, say = setup.task, setup.settings, setup.resumed, setup.monitor.say
    prompter, names = Prompter(task, settings), _model_names(setup, serve)
    saved = _saved_state(setup, serve)
    check_polish(task, settings)
    agent = (
        Agent(task, settings, [setup.folder.path], say) if settings.agent and not serve else None
    )
    task_name = task_model_name(task, settings)
    if resumed and not resumed.rescore:
        check_unchanged(resumed.run, task_name)
    stored = resumed.run.reader if resumed else None
    seeds = seeding.seeds_of(task, settings.start_from, stored)
    if not (resumed or seeds):
        saved.counters.next_id = 1  # Candidate 0 is always a seed.
    with ExitStack() as stack:
        runtime = stack.enter_context(Runtime())
        early = EarlyCalls(stored)
        stack.callback(settle, early, resumed.writer if resumed else None, say)
        task_model, models = open_task_model(task, settings, names, early, runtime, stack, say)
        unscored = next((seed.files for seed in seeds[saved.counters.seeded :]), {})
        ahead = Ahead(unscored, partial(_warm_up, prompter, names))
        sandboxes = workers_for(
            runtime, task, settings, say, [setup.folder.path], task_model, ahead
        )
        workers, isolation = stack.enter_context(sandboxes)
        seen = seen_programs(stored, saved.counters) if stored else {}
        measurer = Measurer(task, settings, workers, saved.counters, seen)
        if resumed and resumed.check_seed and not resumed.rescore:
            runtime.run(check_scores(resumed.run, measurer, say))
        scored = runtime.run(seeding.score_seeds(seeds, measurer))
        if scored and isinstance(task.problem.evaluate, SpeedupEvaluator):
            say(announcement(scored[0][1]))
        if names and not models:
            models = stack.enter_context(models_for(names, settings, say))
        embedding = None
        if settings.measure == "embedding":
            embedding = stack.enter_context(open_embedding_model(settings, say))
        Budget(settings.max_cost).check_prices([*models, *filter(None, [embedding])])
        if models or task_model:
            runtime.run(workers.prepare(models))
        writer, reader = _open_store(stack, setup, saved, isolation)
        if early.calls:
            writer.commit(early.take())
        parts = _Parts(setup, serve, stack, runtime, Control(), prompter, models, embedding, agent)
        search = parts.search(saved, measurer, writer, reader, scored, task_model)
        setup.monitor.started()
        yield search


def _model_names(setup: Setup, serve: bool) -> list[str]:
    """The models that propose, and then the planner and the judge if they are needed."""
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


def _warm_up(prompter: Prompter, names: Sequence[str]) -> None:
    """What the first call to a model would otherwise wait for."""
    if names:
        import_module("aiohttp")
        prompter.compile()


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


@dataclass(frozen=True)
class _Parts:
    """Builds the loop from what `open_search` has opened."""

    setup: Setup
    serve: bool
    stack: ExitStack
    runtime: Runtime
    control: Control
    prompter: Prompter
    models: Sequence[Endpoint]
    embedding: Endpoint | None
    agent: Agent | None

    def search(
        self,
        saved: SavedState,
        measurer: Measurer,
        writer: Writer,
        reader: Reader,
        seeds: Sequence[tuple[seeding.Seed, Candidate]],
        task_model: TaskModel | None,
    ) -> OpenSearch:
        task, settings, monitor = self.setup.task, self.setup.settings, self.setup.monitor
        runtime, control, path = self.runtime, self.control, self.setup.folder.path
        members = StoredMembers(reader, task.sign, settings)
        state = self._state(saved, measurer, members)
        budget = Budget(settings.max_cost, reader.spend().values())
        journal = Journal(writer, lambda: state.save().to_json() | {"at_risk": budget.at_risk})
        self.stack.callback(journal.close)
        caller = self._caller(measurer, budget, journal, reader)
        runtime.run(caller.write_off(saved.at_risk))
        if task_model:
            task_model.pay_through(caller, settings.fault_streak)
        epoch = saved.counters.epoch
        proposers = {} if self.serve else self._proposers(saved, caller)
        alone = not (self.serve or proposers) and runs_alone(task, settings)
        allowance = Allowance(state, task.polish(settings), alone, task.limits(settings).timeout)
        agenda = Agenda(state, allowance, task.problem, reader.by_id)
        loop = Loop(
            state,
            proposers,
            Evaluator(measurer, self._judge(caller)),
            NoveltyTracker(
                members, measurer.features, epoch, self._rater(caller, epoch), monitor.say
            ),
            journal,
            self._listeners(),
            control.changed.set,
            agenda.note_reply,
            self._planner(caller),
        )
        exchange = Exchange(loop, self.prompter, reader, path)
        only_ask = bool(self.setup.resumed and not self.setup.resumed.check_seed)
        steering = Steering(path, loop, exchange, reader.events(), only_ask)
        scheduler = Scheduler(
            loop,
            None if only_ask else Polisher(loop, allowance, agenda),
            caller.budget,
            steering,
            control,
            lambda snapshot: runtime.on_caller(partial(monitor.consult, snapshot)),
        )
        finals = Finals(measurer, reader, monitor.say, budget)
        return OpenSearch(runtime, loop, scheduler, control, finals, steering, seeds)

    def _state(self, saved: SavedState, measurer: Measurer, members: StoredMembers) -> SearchState:
        task, settings, own = self.setup.task, self.setup.settings, self.setup.plugins.strategy
        ours = STRATEGIES[settings.strategy]
        strategy = ours(settings) if own is None else UserStrategy(own, self.control)
        population = Population(saved.population, members.load, strategy, task, settings)
        fetch = members.reader.by_id
        history = PromptHistory(settings, saved.history, fetch)
        history.sent.recall(members.reader.prompt_digests())
        context = RunContext(settings.seed, task.blank, history, measurer.trial)
        priced = all(model.price and model.price.reply for model in self._writers)
        in_dollars = priced and not self.agent
        return SearchState(saved, settings, population, context, fetch, in_dollars)

    def _caller(
        self, measurer: Measurer, budget: Budget, journal: Journal, reader: Reader
    ) -> Caller:
        settings, say = self.setup.settings, self.setup.monitor.say
        if settings.max_cost is not None and budget.cost is None:
            say("Warning: earlier calls had no known price, so --max-cost covers only the others.")
        gateway = Gateway(measurer.workers.propose, settings.concurrency, settings.retries, say)
        return Caller(gateway, budget, journal, reader)

    @property
    def _writers(self) -> Sequence[Endpoint]:
        """The models that propose."""
        return () if self.serve else self.models[: len(self.setup.settings.models)]

    def _proposers(self, saved: SavedState, caller: Caller) -> dict[str, AsyncProposer]:
        proposers: dict[str, AsyncProposer] = {}
        if self._writers:
            proposers[MODEL] = ModelProposer(self.prompter, caller, self._writers)
        if self.agent:
            proposers[AGENT] = AgentProposer(self.agent, self.prompter, caller, self.setup.settings)
        for own in self.setup.plugins.proposers or ():
            proposers[own.name] = UserProposer(own, saved.plugins, self.runtime, self.control)
        return proposers

    def _planner(self, caller: Caller) -> Planner | None:
        if not self.setup.settings.planner_model:
            return None
        model = self.models[len(self._writers)]
        return Planner(self.prompter, caller, model, self.setup.monitor.say)

    def _judge(self, caller: Caller) -> PlanJudge | None:
        task, templates = self.setup.task, self.prompter.templates
        if not task.problem.plan:
            return None
        return PlanJudge(task, caller, self.models[-1], templates, self.setup.settings.fault_streak)

    def _rater(self, caller: Caller, epoch: int) -> Rater | None:
        """The paid measure of novelty, if the run uses one."""
        settings, description = self.setup.settings, self.setup.task.problem.description
        if self.embedding:
            client = Client()
            self.stack.callback(lambda: self.runtime.run(client.close()))
            embedder = Embedder(settings.embedding_model, self.embedding, caller, client)
            return EmbeddingRater(embedder)
        if settings.measure == "judge":
            adviser = Adviser(caller, self.models[-1], self.prompter.templates, description)
            return JudgeRater(adviser, epoch)
        return None

    def _listeners(self) -> Listeners:
        setup = self.setup
        callbacks = [
            UserCallback(name, function, self.runtime, self.control)
            for name, function in setup.plugins.callbacks or ()
        ]
        outputs = Outputs(setup.folder.path, setup.task.summary(), setup.settings.set)
        watchdog = Watchdog(setup.settings.fault_streak, setup.monitor.say)
        return Listeners(outputs, setup.monitor, callbacks, watchdog)
