"""Putting a search together from what has been opened for it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from evolve.engine.agenda import Agenda
from evolve.engine.allowance import Allowance, runs_alone
from evolve.engine.evaluation import Evaluator
from evolve.engine.exchange import Exchange
from evolve.engine.finals import Finals
from evolve.engine.journal import Journal
from evolve.engine.listeners import Listeners
from evolve.engine.loop import Loop
from evolve.engine.opening import Resources
from evolve.engine.plugins import UserCallback, UserProposer, UserStrategy
from evolve.engine.polishing import Polisher
from evolve.engine.population import Population
from evolve.engine.rating import PlanJudge
from evolve.engine.scheduler import Scheduler
from evolve.engine.search import OpenSearch
from evolve.engine.setup import Setup
from evolve.engine.state import SearchState
from evolve.engine.steering import Steering
from evolve.engine.stopping import Control
from evolve.engine.watchdog import Watchdog
from evolve.models.budget import Budget
from evolve.models.caller import Caller
from evolve.models.client import Client
from evolve.models.gateway import Gateway
from evolve.models.types import Endpoint
from evolve.novelty.asking import Adviser
from evolve.novelty.embedder import Embedder
from evolve.novelty.raters import EmbeddingRater, JudgeRater, Rater
from evolve.novelty.tracker import NoveltyTracker, StoredMembers
from evolve.proposers.base import AsyncProposer, RunContext
from evolve.proposers.history import PromptHistory
from evolve.proposers.llm.planner import Planner
from evolve.proposers.llm.proposer import ModelProposer
from evolve.runs.outputs import Outputs
from evolve.runs.state import MODEL
from evolve.strategies import STRATEGIES


@dataclass(frozen=True)
class Wiring:
    """Builds the loop and all that surrounds it. One that will only `serve` has no proposers."""

    setup: Setup
    opened: Resources
    serve: bool
    control: Control = field(default_factory=Control)

    def search(self) -> OpenSearch:
        """The search, ready to run or to serve."""
        task, settings, monitor = self.setup.task, self.setup.settings, self.setup.monitor
        runtime, control, path = self.opened.runtime, self.control, self.setup.folder.path
        saved, measurer, reader = self.opened.saved, self.opened.measurer, self.opened.reader
        members = StoredMembers(reader, task.sign, settings)
        state = self._state(members)
        budget = Budget(settings.max_cost, reader.spend().values())
        journal = Journal(
            self.opened.writer, lambda: state.save().to_json() | {"at_risk": budget.at_risk}
        )
        self.opened.stack.callback(journal.close)
        caller = self._caller(budget, journal)
        runtime.run(caller.write_off(saved.at_risk))
        if task_model := self.opened.task_model:
            task_model.pay_through(caller, settings.fault_streak)
        epoch = saved.counters.epoch
        proposers = {} if self.serve else self._proposers(caller)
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
        exchange = Exchange(loop, self.opened.prompter, reader, path)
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
        return OpenSearch(runtime, loop, scheduler, control, finals, steering, self.opened.seeds)

    def _state(self, members: StoredMembers) -> SearchState:
        saved, measurer = self.opened.saved, self.opened.measurer
        task, settings, own = self.setup.task, self.setup.settings, self.setup.plugins.strategy
        ours = STRATEGIES[settings.strategy]
        strategy = ours(settings) if own is None else UserStrategy(own, self.control)
        population = Population(saved.population, members.load, strategy, task, settings)
        fetch = members.reader.by_id
        history = PromptHistory(settings, saved.history, fetch)
        history.sent.recall(members.reader.prompt_digests())
        context = RunContext(settings.seed, task.blank, history, measurer.trial)
        priced = all(model.price and model.price.reply for model in self._writers)
        in_dollars = priced and not self.opened.agent
        return SearchState(saved, settings, population, context, fetch, in_dollars)

    def _caller(self, budget: Budget, journal: Journal) -> Caller:
        settings, say = self.setup.settings, self.setup.monitor.say
        if settings.max_cost is not None and budget.cost is None:
            say("Warning: earlier calls had no known price, so --max-cost covers only the others.")
        workers = self.opened.measurer.workers
        gateway = Gateway(workers.propose, settings.concurrency, settings.retries, say)
        return Caller(gateway, budget, journal, self.opened.reader)

    @property
    def _writers(self) -> Sequence[Endpoint]:
        """The models that propose."""
        return () if self.serve else self.opened.models[: len(self.setup.settings.models)]

    def _proposers(self, caller: Caller) -> dict[str, AsyncProposer]:
        opened, settings = self.opened, self.setup.settings
        proposers: dict[str, AsyncProposer] = {}
        if self._writers:
            proposers[MODEL] = ModelProposer(opened.prompter, caller, self._writers)
        if opened.agent:
            with self.setup.task.off_the_path():
                from evolve.proposers.agent.proposer import AGENT, AgentProposer

            proposers[AGENT] = AgentProposer(opened.agent, opened.prompter, caller, settings)
        for own in self.setup.plugins.proposers or ():
            proposers[own.name] = UserProposer(
                own, opened.saved.plugins, opened.runtime, self.control
            )
        return proposers

    def _planner(self, caller: Caller) -> Planner | None:
        if not self.setup.settings.planner_model:
            return None
        model = self.opened.models[len(self._writers)]
        return Planner(self.opened.prompter, caller, model, self.setup.monitor.say)

    def _judge(self, caller: Caller) -> PlanJudge | None:
        task, templates = self.setup.task, self.opened.prompter.templates
        if not task.problem.plan:
            return None
        model = self.opened.models[-1]
        return PlanJudge(task, caller, model, templates, self.setup.settings.fault_streak)

    def _rater(self, caller: Caller, epoch: int) -> Rater | None:
        """The paid measure of novelty, if the run uses one."""
        settings, description = self.setup.settings, self.setup.task.problem.description
        if self.opened.embedding:
            client = Client()
            self.opened.stack.callback(lambda: self.opened.runtime.run(client.close()))
            embedder = Embedder(settings.embedding_model, self.opened.embedding, caller, client)
            return EmbeddingRater(embedder)
        if settings.measure == "judge":
            model, templates = self.opened.models[-1], self.opened.prompter.templates
            return JudgeRater(Adviser(caller, model, templates, description), epoch)
        return None

    def _listeners(self) -> Listeners:
        setup = self.setup
        callbacks = [
            UserCallback(name, function, self.opened.runtime, self.control)
            for name, function in setup.plugins.callbacks or ()
        ]
        outputs = Outputs(setup.folder.path, setup.task.summary(), setup.settings.set)
        watchdog = Watchdog(setup.settings.fault_streak, setup.monitor.say)
        return Listeners(outputs, setup.monitor, callbacks, watchdog)
