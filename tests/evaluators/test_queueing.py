"""Quick jobs are sent to an evaluator's process ahead of time, and each still gets its due."""

import contextlib
import os
import time

import pytest

from evaluators.jobs import Limits
from evaluators.slot import DEPTH
from tests.support.scoring import Bench, eventually


def returning(value):
    return lambda program: value


def held(bench):
    return sorted(bench.scorer._held.values())


@pytest.fixture
def bench(tmp_path, monkeypatch):
    """One process, whose every job counts as quick."""
    monkeypatch.setattr("evaluators.slot.QUICK_SECONDS", 60)
    with Bench(tmp_path, Limits(1)) as bench:
        bench.score("", returning(0))
        yield bench


def behind(bench, first, others):
    """Begins jobs, of which the first waits until those that fit have been sent after it."""
    gate = bench.problem_file.with_name("gate")

    def gated(program):
        while not gate.exists():
            time.sleep(0.005)
        return first(program)

    jobs = [bench.begin("def f():\n    while True: pass", each) for each in (gated, *others)]
    assert eventually(lambda: held(bench) == [DEPTH])
    gate.touch()
    return jobs


def test_each_gets_its_own_verdict_output_and_time(bench):
    def numbered(number):
        def evaluate(program):
            print(number)
            time.sleep(0.4 * (number < 3))
            return number

        return evaluate

    jobs = behind(bench, numbered(0), map(numbered, range(1, 30)))
    evaluations = [job.result() for job in jobs]
    assert [(each.score, each.output) for each in evaluations] == [(n, f"{n}\n") for n in range(30)]
    assert evaluations[2].seconds >= 0.4 > evaluations[3].seconds


@pytest.mark.parametrize(
    ("first", "status", "evaluator_fault"),
    [
        (lambda program: os._exit(3), "error", True),
        (lambda program: time.sleep(60), "timeout", True),
        (lambda program: program.call("f"), "timeout", False),
    ],
    ids=["crash", "hang", "endless program"],
)
def test_a_failure_is_its_own_jobs_alone(bench, first, status, evaluator_fault):
    failed, *others = (job.result() for job in behind(bench, first, map(returning, range(4))))
    assert (failed.status, failed.evaluator_fault) == (status, evaluator_fault)
    assert [each.score for each in others] == [0, 1, 2, 3]


def test_a_crash_is_not_laid_to_the_limit_of_the_job_before(bench):
    jobs = behind(bench, lambda program: program.call("f"), [lambda _: os._exit(3), returning(1)])
    assert "code 3" in jobs[1].result().error and jobs[2].result().score == 1


@pytest.mark.parametrize("cancelled", range(DEPTH + 1))
def test_the_others_are_scored_when_one_is_cancelled(bench, cancelled):
    jobs = behind(bench, lambda _: time.sleep(0.5) or 0, map(returning, range(1, DEPTH + 1)))
    jobs[cancelled].cancel()
    for number, job in enumerate(jobs):
        assert number == cancelled or job.result().score == number
    assert bench.do("return 7").score == 7 and held(bench) == [0]


def test_closing_gives_none_a_verdict(bench):
    jobs = behind(bench, lambda program: time.sleep(60), map(returning, range(DEPTH + 1)))
    bench.submit(bench.scorer.close()).result()
    for job in jobs:
        with pytest.raises(RuntimeError, match="closed"):
            job.result()


def test_a_job_too_large_for_the_socket_waits_its_turn(bench):
    slow = bench.begin("", lambda program: time.sleep(0.3) or 0)
    large = [bench.begin("#" * 900_000 * n, lambda program: len(program.source)) for n in (1, 2)]
    assert [job.result().score for job in (slow, *large)] == [0, 900_000, 1_800_000]


def test_none_waits_behind_a_job_that_turns_out_slow(tmp_path):
    with Bench(tmp_path, slots=2) as bench:
        for job in [bench.begin("", returning(0)) for _ in range(20)]:
            job.result()
        slow = bench.begin("", lambda program: time.sleep(20) or 0)
        others = [bench.begin("", returning(number)) for number in range(20)]
        assert [job.result().score for job in others] == list(range(20)) and not slow.done()


def test_jobs_that_are_taken_back_run_once_and_in_order(tmp_path):
    log = tmp_path / "log"

    def noting(number):
        def evaluate(program):
            with log.open("a") as file:
                print(number, file=file)
            return time.sleep(0.1 * (number % 7 == 3)) or number

        return evaluate

    with Bench(tmp_path) as bench:
        scores = [job.result().score for job in [bench.begin("", noting(n)) for n in range(40)]]
    assert scores == list(map(int, log.read_text().split())) == list(range(40))


def test_cancelling_a_job_that_has_not_begun_keeps_the_process(bench):
    def process(program):
        return time.sleep(0.3) or os.getpid()

    before = bench.score("", process).score
    first, second, third = behind(bench, process, [returning(1), returning(2)])
    second.cancel()
    assert (first.result().score, third.result().score) == (before, 2)


def test_a_verdict_that_came_in_time_counts_although_the_coordinator_was_held_up(bench):
    jobs = behind(bench, lambda _: time.sleep(0.2) or 1, [lambda p: p.call("f"), returning(3)])
    bench._loop.call_soon_threadsafe(time.sleep, 2.2)
    assert [job.result().score for job in jobs] == [1, None, 3]


def test_an_evaluator_may_fill_its_output_without_blocking(bench):
    def flood(program):
        os.set_blocking(1, False)
        with contextlib.suppress(BlockingIOError):
            while True:
                os.write(1, bytes(4096))
        return 1

    job = bench.begin("", lambda program: time.sleep(0.1) or flood(program))
    time.sleep(0.05)
    bench._loop.call_soon_threadsafe(time.sleep, 0.4)
    assert job.result().score == 1
