import gc
from itertools import count
from types import SimpleNamespace

import pytest

import evolve
from evolve.engine import pace
from evolve.engine.garbage import IMPORTED_OBJECTS, YOUNG_OBJECTS, keep_imports, seldom_collected


@pytest.mark.parametrize(("apart", "places"), [(0.004, 38), (0.1, 2), (5.0, 1)])
def test_only_a_quick_pace_earns_many_places(monkeypatch, apart, places):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(pace, "time", clock)
    steps = pace.Pace()
    for step in range(100):
        clock.now += apart
        steps.note(step)
    assert steps.places == places
    clock.now += 1
    assert steps.places == 0


@pytest.mark.parametrize("budget", ["max_evaluations", "patience"])
def test_a_quick_pace_does_not_overrun_a_budget(tmp_path, monkeypatch, budget):
    monkeypatch.setattr(pace.Pace, "places", 500)
    numbers = count(1)
    run = evolve.search(
        evolve.Problem(
            description="More.", seed_code="def f(): return 0", evaluate=lambda p: p.call("f")
        ),
        model=lambda messages: f"```python\ndef f(): return -{next(numbers)}\n```",
        out=tmp_path / "run",
        polish=0,
        concurrency=2,
        evaluations=1,
        max_candidates=500,
        **{budget: 30},
    )
    assert run.stop_reason == budget and run.evaluations <= 36


@pytest.mark.parametrize(("own", "within"), [(700, YOUNG_OBJECTS), (0, 0), (10**6, 10**6)])
def test_the_callers_collector_is_left_as_it_was(own, within):
    before = gc.get_threshold()
    gc.set_threshold(own)
    try:
        with seldom_collected():
            assert gc.get_threshold()[0] == within
        assert gc.get_threshold() == (own, *before[1:])
    finally:
        gc.set_threshold(*before)


def test_the_allowance_for_imports_ends_when_they_are_kept():
    try:
        with seldom_collected(IMPORTED_OBJECTS), seldom_collected():
            assert gc.get_threshold()[0] == IMPORTED_OBJECTS
            keep_imports()
            assert gc.get_threshold()[0] == YOUNG_OBJECTS and gc.get_freeze_count()
    finally:
        gc.unfreeze()
