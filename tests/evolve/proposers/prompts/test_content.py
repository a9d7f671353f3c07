"""What a model is told, and that no call is bought twice."""

import json
import re

import pytest

import evolve
from evolve.proposers.llm.prompts.views import CandidateView
from pool_store.records import Candidate
from tests.support.harness import SEED, command, prompt_of, returning, search, write_problem
from tests.support.scripted import Answer, ScriptedServer


def text(request):
    return prompt_of({"messages": request.messages})


def marked(value):
    return f"```REPLACE\ndef value():\n    mark_{value} = {value}\n    return mark_{value}\n```"


class FromSeed(evolve.Strategy):
    def select(self, pool, random):
        seed, *others = sorted(pool.members, key=lambda member: member.id)
        return evolve.Selection(seed, others, operator="refine")


@pytest.fixture
def problem(tmp_path):
    return write_problem(tmp_path / "p")


def test_the_model_is_told_the_conditions_and_how_the_parent_fared(tmp_path):
    body = "return Result(program.call('value'), cases=[3.25, 17], private={'hush': 1})"
    seed = SEED.replace("return 0", "print('from the parent'); return 0")
    problem = write_problem(tmp_path / "p", body, "target=912.5, timeout=41, cpus=1", seed)
    with evolve.start(problem, out=tmp_path / "run", memory_mb=777) as run:
        system, user = (message["content"] for message in run.ask().messages)
    for fact in ("41 s", "777 MB", "1 core", "numpy", "912.5"):
        assert fact in system
    for fact in ("3.25 17", "```\nfrom the parent\n```", "evaluation took", "the best so far"):
        assert fact in user
    assert "hush" not in system + user


def test_the_best_is_shown_and_no_program_twice(problem, tmp_path):
    with evolve.start(problem, out=tmp_path / "run", strategy=FromSeed(), inspirations=1) as run:
        for value in (90, 11, 12, 13, 14, 15):
            run.tell(run.ask().id, "Plan: another one\n" + marked(value))
        for prompt in (text(run.ask()) for _ in range(8)):
            shown = re.findall(r"return mark_(\d+)", prompt)
            assert len(shown) == len(set(shown))
            assert {"90", "14", "15"} <= set(shown)
            assert "score 90, the best so far" in prompt


def test_a_long_program_with_no_line_of_its_own_is_not_listed(tmp_path):
    seed = "".join(f"a{n} = {n}\n" for n in range(40)) + "b = 0\ndef value():\n    return b\n"
    problem = write_problem(tmp_path / "p", seed=seed)
    with evolve.start(problem, out=tmp_path / "run", strategy=FromSeed()) as run:
        run.tell(run.ask().id, "```EDIT 1 1\n```")
        assert "# Program" not in text(run.ask())


@pytest.mark.parametrize(
    ("changed", "shown"),
    [
        ([0, 39], "b0 a1 a2 ... a37 a38 b39"),
        ([2, 7], "a0 a1 b2 a3 a4 a5 a6 b7 a8 a9 ..."),
        ([3, 9, 10], "... a1 a2 b3 a4 a5 ... a7 a8 b9 b10 a11 a12 ..."),
    ],
)
def test_an_excerpt_has_the_new_lines_with_two_on_either_side(changed, shown):
    def program(changed):
        return {"seed.py": "".join(f"{'b' if n in changed else 'a'}{n}\n" for n in range(40))}

    view = CandidateView(Candidate(id=1, status="ok", files=program(changed)), program([]))
    assert view.code.split("\n")[1:-1] == shown.split()


def test_the_users_own_system_message_can_vary(problem, tmp_path):
    (own := tmp_path / "own").mkdir()
    (own / "system.txt").write_text("Draw {{ variation }}")
    with evolve.start(problem, out=tmp_path / "run", prompts=own) as run:
        assert len({run.ask().messages[0]["content"] for _ in range(3)}) == 3


def test_a_program_is_not_quoted_again_as_its_own_idea(problem, tmp_path):
    with evolve.start(problem, out=tmp_path / "run") as run:
        run.tell(run.ask().id, marked(5))
        assert text(run.ask()).count("mark_5 = 5") == 1


def test_no_prompt_is_sent_twice_even_after_a_resume(problem, tmp_path):
    with ScriptedServer([returning(0)]) as server:
        settings = {"concurrency": 4, "novelty_weight": 0}
        search(problem, server, tmp_path / "run", max_candidates=12, **settings)
        search(problem, server, tmp_path / "run", max_candidates=24, resume=True, **settings)
    assert len(set(map(prompt_of, server.requests))) == len(server.requests) == 24


def test_nor_by_separate_ask_commands(problem, tmp_path):
    command("start", problem, "--out", tmp_path / "run", "--novelty-weight", 0)
    asked = [json.loads(command("ask", tmp_path / "run", "--json").stdout) for _ in range(3)]
    assert len(set(map(prompt_of, asked))) == 3


def test_nor_under_the_users_own_templates(problem, tmp_path):
    (own := tmp_path / "own").mkdir()
    (own / "change.txt").write_text("Improve {{ files[0].region }}")
    with evolve.start(problem, out=tmp_path / "run", prompts=own) as run:
        prompts = [run.ask().messages[1]["content"] for _ in range(9)]
    assert len(set(prompts)) == 9
    assert all(prompt.startswith(prompts[0]) for prompt in prompts)


def test_the_control_repeats_one_prompt(problem, tmp_path):
    with ScriptedServer(lambda body, index: returning(5 - index)) as server:
        search(problem, server, tmp_path / "run", max_candidates=9, strategy="best-of-n")
    assert len({re.sub("took .*", "", prompt_of(body)) for body in server.requests}) == 1


@pytest.mark.slow
def test_the_next_call_waits_for_a_quick_evaluation(tmp_path):
    problem = write_problem(tmp_path / "p")
    script = [Answer(returning(77), delay=8), Answer(returning(1), delay=11), returning(2)]
    with ScriptedServer(script) as server:
        search(problem, server, tmp_path / "run", max_candidates=3, concurrency=2)
    assert "return 77" in prompt_of(server.requests[2])


def test_but_not_for_a_slow_one(tmp_path):
    body = "import time; time.sleep(1); return program.call('value')"
    with ScriptedServer(lambda body, index: returning(index + 1)) as server:
        problem = write_problem(tmp_path / "p", body)
        search(problem, server, tmp_path / "run", max_candidates=3, concurrency=2)
    assert "score 0, the best so far" in prompt_of(server.requests[2])


@pytest.mark.parametrize(
    "reply",
    [
        "<<<<<<< SEARCH\n    return mark_40\n=======\n    return mark_40 + 2\n>>>>>>> REPLACE",
        "Base: 1\n<<<<<<< SEARCH\ndef value():\n=======\ndef value(): return 42\ndef old():\n"
        ">>>>>>> REPLACE",
        "**Base:** program 1\n" + returning(42),
    ],
)
def test_a_reply_may_change_another_program_that_it_was_shown(problem, tmp_path, reply):
    with evolve.start(problem, out=tmp_path / "run", strategy=FromSeed()) as run:
        run.tell(run.ask().id, marked(40))
        request = run.ask()
        assert list(request.files.values()) == [SEED]
    with evolve.start(problem, out=tmp_path / "run", strategy=FromSeed()) as run:
        child = run.tell(request.id, reply)
    assert (child.status, child.score, child.parent) == ("ok", 42, 1)


@pytest.mark.parametrize(
    "reply", ["Base: 9\n" + returning(2), "Base: 1\n```EDIT 3 3\n    pass\n```"]
)
def test_a_reply_for_an_unclear_base_is_refused(problem, tmp_path, reply):
    with evolve.start(problem, out=tmp_path / "run", strategy=FromSeed()) as run:
        run.tell(run.ask().id, marked(40))
        child = run.tell(run.ask().id, reply)
    assert (child.status, child.parent) == ("bad_edit", 0)
    assert "Base must name" in child.error


def test_a_stall_asks_for_new_tactics_at_no_extra_call(problem, tmp_path):
    with ScriptedServer(lambda body, index: returning(-1 - index)) as server:
        run = search(problem, server, tmp_path / "run", max_candidates=8, stall_after=3)
    stalled = [at for at, body in enumerate(server.requests) if "stalled" in prompt_of(body)]
    assert (stalled, len(server.requests)) == ([3, 6], 8)
    assert run.candidates()[4].operator == "tactic"


def planning(body, index):
    if body["model"] == "planner":
        return Answer(
            "Hm.\nTactic: use primes\n**Tactic:** use\npowers\nTactic: pray", usage=(9, 1)
        )
    return Answer(returning(-1 - index), usage=(1, 1))


def test_a_planner_gives_the_tactics_and_the_model_carries_them_out(problem, tmp_path):
    settings = {"planner_model": "openai/planner", "stall_after": 4}
    with ScriptedServer(planning) as server:
        search(problem, server, tmp_path / "run", max_candidates=5, **settings)
        run = search(problem, server, tmp_path / "run", max_candidates=9, resume=True)
    assert [at for at, body in enumerate(server.requests) if body["model"] == "planner"] == [4, 9]
    prompts = list(map(prompt_of, server.requests))
    for prompt, tactic in zip(prompts[5:], ("use primes", "use powers", "pray"), strict=False):
        assert prompt.endswith(tactic)
    assert "- use powers" in prompts[9]
    assert run.tokens == 9 * 2 + 2 * 10


def test_a_planner_serves_ask_and_tell_too(problem, tmp_path):
    with ScriptedServer(planning) as server:
        planner = evolve.Model("openai/planner", api_base=server.url)
        with evolve.start(problem, out=tmp_path / "r", planner_model=planner, stall_after=1) as run:
            run.tell(run.ask().id, returning(-1))
            assert text(run.ask()).endswith("use primes")
    assert len(server.requests) == 1


def test_the_search_goes_on_when_the_planner_gives_nothing(problem, tmp_path):
    filtered = Answer(status=400, raw={"error": {"code": "content_filter", "message": "flagged"}})

    def script(body, index):
        return filtered if body["model"] == "planner" else returning(-1 - index)

    settings = {"planner_model": "openai/planner", "stall_after": 2}
    with ScriptedServer(script) as server:
        run = search(problem, server, tmp_path / "run", max_candidates=4, **settings)
    assert run.stop_reason == "max_candidates"
    assert "name three tactics" in prompt_of(server.requests[-1])


@pytest.mark.parametrize(("rewritten", "repaired"), [(False, False), (True, True)])
def test_only_a_new_approach_to_a_beaten_parent_is_repaired(tmp_path, rewritten, repaired):
    seed = "".join(f"def part_{n}(): pass\n" for n in range(9)) + "def value():\n    return 0\n"
    problem = write_problem(tmp_path / "p", seed=seed)
    with evolve.start(problem, out=tmp_path / "run", strategy=FromSeed()) as run:
        run.tell(run.ask().id, returning(500))
        broken = returning("nothing") if rewritten else "```EDIT 11 11\n    return nothing\n```"
        assert run.tell(run.ask().id, broken).status == "error"
        assert ("What went wrong" in text(run.ask())) == repaired


def test_a_program_that_only_scored_poorly_at_a_stage_is_not_repaired(tmp_path):
    problem = write_problem(tmp_path / "p", more="stages=[(evaluate, 0)]")
    with evolve.start(problem, out=tmp_path / "run") as run:
        assert run.tell(run.ask().id, returning(-3)).status == "invalid"
        prompt = text(run.ask())
    assert "What went wrong" not in prompt
    assert "its threshold" in prompt
