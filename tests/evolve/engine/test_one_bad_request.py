"""Whatever goes wrong with one request costs that request."""

import json
import signal
import subprocess
import time

import pytest

import evolve
from tests.support.harness import (
    EVOLVE,
    command,
    counting,
    model_flags,
    prompt_of,
    returning,
    search,
    write_problem,
)
from tests.support.scripted import Answer, ScriptedServer

TOO_LONG = Answer(status=400, error="This model's maximum context length is 4096 tokens.")
FILTERED = Answer(status=400, raw={"error": {"code": "content_filter", "message": "flagged"}})


@pytest.mark.parametrize("value", ["1 / 0", "500"], ids=["failed", "best"])
@pytest.mark.parametrize("refusal", [TOO_LONG, FILTERED], ids=["overflow", "filter"])
def test_a_program_that_no_prompt_can_hold_does_not_end_the_run(tmp_path, refusal, value):
    def script(body, index):
        if index == 0:
            return returning(f"len('{'awkward ' * 40}') * 0 + {value}")
        return refusal if "awkward" in prompt_of(body) else returning(index)

    problem, out = write_problem(tmp_path / "p"), tmp_path / "run"
    with ScriptedServer(script) as server:
        assert search(problem, server, out, max_candidates=6).stop_reason == "max_candidates"
        run = search(problem, server, out, max_candidates=9, resume=True)
    assert [each.status for each in run.candidates()[2:]] == ["ok"] * 8


def test_a_filter_that_refuses_everything_stops_the_run_with_its_reason(tmp_path):
    with ScriptedServer([FILTERED]) as server, pytest.raises(evolve.EvolveError, match="flagged"):
        search(write_problem(tmp_path / "p"), server, tmp_path / "run", fault_streak=3)
    assert len(server.requests) <= 6


def test_a_huge_noisy_score_is_only_a_score(tmp_path):
    body = "return program.call('value') * (1 - program.seed % 7 / 10)"
    problem, out = write_problem(tmp_path / "p", body, "noisy=True"), tmp_path / "run"
    with ScriptedServer([returning(each) for each in ("1.7e308", "-1.7e308", 1)]) as server:
        assert search(problem, server, out, max_candidates=2).best.id == 1
        done = command("resume", out, "--max-candidates", 3, "--json")
    assert json.loads(done.stdout)["stop_reason"] == "max_candidates"
    for reader in ("show", "report", "creativity"):
        assert command(reader, out).returncode == 0


def test_ctrl_c_pressed_again_and_again_still_ends_cleanly(tmp_path):
    out = tmp_path / "run"
    with ScriptedServer([returning(4), Answer(delay=1000)]) as server:
        flags = ["--out", out, "--concurrency", "1", *model_flags(server)]
        arguments = [*EVOLVE, "run", write_problem(tmp_path / "p"), *flags]
        process = subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True)
        while len(server.requests) < 2 and process.poll() is None:
            time.sleep(0.01)
        for _ in range(20):
            process.send_signal(signal.SIGINT)
            time.sleep(0.02)
        said = process.communicate(timeout=60)[1]
    assert (process.returncode, "Traceback" in said) == (130, False), said
    run = evolve.open_run(out)
    assert (run.stop_reason, run.best.score) == ("interrupted", 4)


def test_a_passing_evaluator_fault_bans_no_program_and_buys_no_repair(tmp_path):
    once = tmp_path / "once"
    body = (
        f"import os\n    if program.call('value') and not os.path.exists({str(once)!r}):\n"
        f"        open({str(once)!r}, 'w'); raise ValueError('429 Too Many Requests')\n"
        "    return program.call('value')"
    )
    with ScriptedServer([returning(1)]) as server:
        run = search(write_problem(tmp_path / "p", body), server, tmp_path / "r", max_candidates=3)
    made = run.candidates()[1:]
    assert [each.status for each in made] == ["error", "ok", "duplicate"]
    assert [each.repair_of for each in made] == [None] * 3


def test_a_timeout_is_forgotten_once_the_limit_is_raised(tmp_path):
    problem, out = write_problem(tmp_path / "p"), tmp_path / "run"
    with ScriptedServer([returning("__import__('time').sleep(1.2) or 1")]) as server:
        search(problem, server, out, max_candidates=2, timeout=1, repairs=0)
        run = search(problem, server, out, max_candidates=3, timeout=30, resume=True)
    assert [each.status for each in run.candidates()[1:]] == ["timeout", "duplicate", "ok"]


def test_a_full_disk_for_temporary_files_is_no_crash(tmp_path):
    (small := tmp_path / "small").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", small]).returncode:
        pytest.skip("mounting needs root")
    try:
        subprocess.run(["dd", "if=/dev/zero", f"of={small}/filler"], capture_output=True)
        with ScriptedServer(counting) as server:
            flags = ["--out", tmp_path / "run", "--max-candidates", 1, *model_flags(server)]
            done = command("run", write_problem(tmp_path / "p"), *flags, env={"TMPDIR": str(small)})
    finally:
        subprocess.run(["umount", "--lazy", small], check=True)
    assert done.returncode == 0 or (done.returncode == 1 and "TMPDIR" in done.stderr), done.stderr


@pytest.mark.parametrize("resumed", [False, True])
@pytest.mark.parametrize("reflect_every", [100, 1], ids=["proposal", "reflection"])
def test_one_request_that_the_server_fails_on_is_dropped(tmp_path, reflect_every, resumed):
    def script(body, index):
        return Answer(status=500) if index in (1, 3) else returning(index + 1)

    problem, out = write_problem(tmp_path / "p"), tmp_path / "run"
    given = {"retries": 0, "reflect_every": reflect_every}
    with ScriptedServer(script) as server:
        if resumed:
            search(problem, server, out, max_candidates=1, **given)
        run = search(problem, server, out, max_candidates=3, resume=resumed, **given)
    assert [each.status for each in run.candidates()] == ["ok"] * 4


@pytest.mark.parametrize(("answers", "requests"), [(0, 1), (1, 3)])
def test_an_outage_stops_the_run_at_the_next_request_at_the_latest(tmp_path, answers, requests):
    script = [returning(1)] * answers + [Answer(status=500)] * 9
    with ScriptedServer(script) as server, pytest.raises(evolve.EvolveError, match="500"):
        search(write_problem(tmp_path / "p"), server, tmp_path / "run", retries=0)
    assert len(server.requests) == requests
