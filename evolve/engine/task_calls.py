"""Opening the model that an evaluator calls, which is needed before there is a run to store in."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import cast

from evolve.engine.finals import PAIRS_PER_REMEASURE
from evolve.engine.launch import Say, uses_ray
from evolve.engine.runtime import Runtime
from evolve.errors import UsageError
from evolve.models.budget import Budget
from evolve.models.cache import models_for
from evolve.models.caller import Caller
from evolve.models.client import Client
from evolve.models.gateway import Gateway
from evolve.models.task_model import TaskModel
from evolve.models.types import Endpoint
from evolve.problem.task import Task
from evolve.runs.stored import StoredRun
from evolve.settings import NO_MODEL, Settings
from evolve.text import dollars
from pool_store.reader import Reader
from pool_store.records import Call, Record
from pool_store.writer import Writer


class EarlyCalls:
    """The calls made outside a search, such as for its seeds, after those that are `stored`."""

    def __init__(self, stored: Reader | None = None) -> None:
        self.stored = stored
        self.calls: dict[str, Call] = {}

    async def write(self, *records: Record) -> None:
        """Keeps calls in memory."""
        self.calls |= {each.key: each for each in records if isinstance(each, Call)}

    def call(self, key: str) -> Call | None:
        """The call with this key, if it was made."""
        return self.calls.get(key) or (self.stored.call(key) if self.stored else None)

    def take(self) -> list[Call]:
        """The calls that are yet to be stored, which is now up to the caller."""
        calls, self.calls = self.calls, {}
        return list(calls.values())

    def report(self, say: Say) -> None:
        """Says what was spent on calls that no run will hold."""
        if calls := self.take():
            tokens = sum(call.prompt_tokens + call.reply_tokens for call in calls)
            costs = [call.cost for call in calls if call.cost is not None]
            cost = f", {dollars(sum(costs))}" if len(costs) == len(calls) else ""
            say(f"Calls to {calls[0].model}: {len(calls)}, with {tokens:,} tokens{cost}.")


def task_model_name(task: Task, settings: Settings) -> str | None:
    """The model behind `program.model`, or None if the problem calls none."""
    if not task.problem.model_calls:
        if settings.task_model:
            raise UsageError("--task-model needs a problem that sets Problem(model_calls=...)")
        return None
    if uses_ray(settings):
        raise UsageError("an evaluator that calls a model runs on this machine; leave out --ray")
    if (name := settings.task_model or settings.model[0]) == NO_MODEL:
        raise UsageError("this problem's evaluator calls a model: name one with --task-model")
    return name


def check_unchanged(run: StoredRun, name: str | None) -> None:
    """Refuses another task model, whose scores would not compare with the stored ones."""
    if (before := run.problem.get("task_model")) not in (None, name):
        raise UsageError(
            f"this run's scores come from the task model {before}, not {name}. Give --task-model "
            f"{before}, or pass --rescore to evaluate the stored programs again."
        )


def settle(early: EarlyCalls, writer: Writer | None, say: Say) -> None:
    """A search that could not start stores its calls if it has a run, and else reports them."""
    if writer and early.calls:
        writer.commit(early.take())
    early.report(say)


def open_task_model(
    task: Task,
    settings: Settings,
    others: Sequence[str],
    early: EarlyCalls,
    runtime: Runtime,
    stack: ExitStack,
    say: Say,
) -> tuple[TaskModel | None, list[Endpoint]]:
    """The task model and the `others`, which may share its server. Without it, none is opened."""
    if not (name := task_model_name(task, settings)):
        return None, []
    models = stack.enter_context(models_for([name, *others], settings, say))
    budget = Budget(settings.max_cost, early.stored.spend().values() if early.stored else ())
    budget.check_prices(models)
    client = Client()
    stack.callback(lambda: runtime.run(client.close()))
    gateway = Gateway(client.complete, settings.concurrency, settings.retries, say)
    # All that a side call needs of a reader is `call`.
    caller = Caller(gateway, budget, early, cast(Reader, early))
    return TaskModel(models[0], caller, _final_evaluations(task, settings)), models[1:]


def _final_evaluations(task: Task, settings: Settings) -> int:
    problem = task.problem
    held_out = settings.finalists + 1 if problem.holdout else 0
    if problem.noisy:
        return (held_out + 2 * PAIRS_PER_REMEASURE) * settings.remeasure
    return held_out
