"""Each free step by itself, against a score that is computed on the spot."""

import asyncio
import math

import pytest

from evaluators.jobs import Evaluation
from evolve.proposers.base import Request, RunContext
from evolve.proposers.polish.effort import Effort
from evolve.proposers.polish.merge import merged
from evolve.proposers.polish.mutate import Mutate
from evolve.proposers.polish.simplify import Simplify
from evolve.proposers.polish.tune import Tune
from evolve.runs.state import SavedPolish
from pool_store.records import Candidate


def program(code, score=None):
    return Candidate(id=1, status="ok", files={"p.py": code}, score=score)


def function(code):
    exec(code, scope := {})
    return scope["f"]


def proposed(step, code, score, number=0, others=(), validation=None):
    """The step's program, and how many evaluations it took. More is better."""
    jobs = []

    async def evaluate(job):
        jobs.append(job)
        try:
            evaluator = score if job.kind == "search" else validation
            return Evaluation("ok", evaluator(function(job.files["p.py"])))
        except (ArithmeticError, NameError, SyntaxError):
            return Evaluation("error")

    parent = program(code, score(function(code)))
    request = Request(
        number=number, batch=0, model="", operator="", parent=parent, base=parent,
        inspirations=tuple(map(program, others)), evaluations=step.size(parent),
        context=RunContext(0, {}, None, evaluate),
    )  # fmt: skip
    proposal = asyncio.run(step.propose(request))
    assert len(jobs) <= request.evaluations
    return proposal and proposal.program["p.py"], len(jobs)


def near(target):
    return lambda f: -sum(abs(f(x) - target(x)) for x in range(30))


def test_tuning_finds_a_threshold_and_a_weight():
    code = "def f(x):\n    return 1.5 * x if x < 6 else x\n"
    tuned, _ = proposed(Tune(1, lambda: -math.inf), code, near(lambda x: 3 * x if x < 14 else x))
    assert [function(tuned)(x) for x in (13, 14)] == [pytest.approx(39, rel=0.1), 14]


@pytest.mark.parametrize(
    ("score", "lead"), [(lambda f: 1.0, 1.0), (lambda f: math.tanh(f(0)), 100.0)]
)
def test_a_tuning_that_changes_nothing_or_cannot_catch_up_is_dropped_early(score, lead):
    _, spent = proposed(Tune(1, lambda: lead), "def f(x):\n    return 0.2 + 0.3 * 0.4\n", score)
    assert spent <= 21


def test_mutations_are_valid_keep_to_the_region_and_borrow():
    head, tail = "def f(x):\n    y = 2.0\n    # EVOLVE-BLOCK-START\n", "    # EVOLVE-BLOCK-END\n"
    code = head + "    if x + 1 < 3:\n        return x\n    return (x -\n y)\n" + tail
    donor = "def f(x, z):\n    return x * 77.25 + z * 88.5\n"
    found = [proposed(Mutate(), code, lambda f: 0, n, [donor])[0] for n in range(300)]
    assert len(set(found)) > 200
    assert all(function(each) and each.startswith(head) and each.endswith(tail) for each in found)
    assert any("x * 77.25" in each for each in found)
    assert not any("88.5" in each for each in found)


def test_long_code_and_other_languages_are_not_mutated():
    assert not Mutate().size(program("def f(x):\n" + "    x = x + 1\n" * 200))
    assert not Mutate().size(Candidate(id=1, status="ok", files={"p.c": "int f() { return 1; }"}))


@pytest.mark.parametrize("mark", ["off", "1..3"])
def test_a_marked_formula_is_not_mutated(mark):
    assert not Mutate().size(program(f"def f(x):\n    return 2 * x  # tune: {mark}\n"))


def test_changes_merge_unless_they_touch_the_same_line():
    base, first, second, rival = ({"p": "\n".join(text)} for text in ("abc", "Abc", "aBcd", "Xbc"))
    assert merged(base, first, second) == {"p": "A\nB\nc\nd"}
    assert merged(base, first, rival) is None
    assert merged(base, merged(base, first, second), second) is None


SEED = "def f(x):\n    unused = 1\n    return x\n"


def test_simplifying_drops_idle_changes_terms_and_digits():
    code = "def f(x):\n    unused = 1\n    y = x * 5\n    return max(3.0004 * x, -x) + 0 * y\n"
    score = near(lambda x: 3 * x)
    assert proposed(Simplify(1, False), code, score, others=[SEED])[0] == SEED.replace(
        "return x", "return 3.0 * x"
    )


def test_simplifying_keeps_what_only_the_validation_needs():
    code = SEED.replace("return x", "return abs(x) * 2 + 0")
    simple, _ = proposed(Simplify(1, True), code, lambda f: f(3), 0, [SEED], lambda f: f(-3))
    assert simple == SEED.replace("return x", "return abs(x) * 2")


@pytest.mark.parametrize(("gains", "share"), [("tune", 0.52), ("mutate", 0.05)])
def test_a_step_that_gains_gets_more_of_the_time(gains, share):
    effort, seconds = Effort(SavedPolish()), {"tune": 0.0, "mutate": 0.0}
    for _ in range(400):
        name = effort.ranked(list(seconds))[0]
        cost = 10.0 if name == "tune" else 1.0
        effort.note(name, gain=float(name == gains), cost=cost, evaluations=1)
        seconds[name] += cost
    assert seconds["tune"] / sum(seconds.values()) == pytest.approx(share, abs=0.03)
