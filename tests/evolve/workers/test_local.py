"""How many sandboxes the in-process workers fill."""

import pytest

from evolve import Problem
from evolve.problem.task import load_task
from evolve.settings import Settings
from evolve.workers import local


@pytest.mark.parametrize(
    ("fields", "evaluations", "slots"),
    [
        ({}, None, 8),
        ({"cpus": 3}, None, 2),
        ({"gpus": 1}, None, 1),
        ({}, 3, 3),
        ({"exclusive": True}, 3, 1),
    ],
)
def test_as_many_as_fit_unless_the_user_says(monkeypatch, fields, evaluations, slots):
    monkeypatch.setattr(local, "cores", lambda: 8)
    problem = Problem(description="Any.", seed_code="x = 1", evaluate=len, **fields)
    workers = local.LocalWorkers(load_task(problem, {}), Settings(evaluations=evaluations))
    assert workers.slots == slots
