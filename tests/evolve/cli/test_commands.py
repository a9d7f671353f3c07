import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

from evolve import config
from evolve.cli.arguments import default_text
from evolve.errors import UsageError
from evolve.problem import catalog
from evolve.runs.folder import RunFolder
from evolve.settings import Settings
from tests.support.harness import (
    EVOLVE,
    SEED,
    command,
    counting,
    exported,
    model_flags,
    prompt_of,
    returning,
    search,
    write_problem,
)
from tests.support.scripted import ScriptedServer

HOSTILE = "\x1b]0;title\x07[bold red]x[/nope]"


def test_a_new_problem_runs_as_written(tmp_path):
    assert command("new", "my problem", cwd=tmp_path).returncode == 0
    assert command("new", "my problem", cwd=tmp_path).returncode == 2
    (tmp_path / "problems.py").write_text("raise SystemExit('the wrong problems')")
    reply = "```python\ndef priority(value, weight):\n    return value / weight\n```"
    with ScriptedServer([reply]) as server:
        done = command(
            "run", "my problem", "--max-candidates", 1, *model_flags(server), cwd=tmp_path
        )
    (best,) = tmp_path.glob("runs/*/best.py")
    # Free steps may improve on the reply.
    (rule,) = [line.strip() for line in best.read_text().splitlines() if "return" in line]
    for expected in (rule, "better than the seed", str(best), "best so far"):
        assert expected in done.stdout
    assert "\x1b" not in done.stdout
    assert command("check", "bin_packing", cwd=tmp_path).returncode == 0


def test_json_is_all_that_standard_output_holds(tmp_path):
    problem = write_problem(tmp_path / "p", "print('noise'); return program.call('value')")
    with (problem / "problem.py").open("a") as file:
        file.write("import os; print('noise'); os.system('echo noise')\n")
    with ScriptedServer(counting) as server:
        flags = ["--out", tmp_path / "run", "--iterations", 2, "--json", *model_flags(server)]
        done = json.loads(command("run", problem, *flags).stdout)
    assert (done["best"]["score"], done["candidates"], done["cost_usd"]) == (2, 2, None)
    assert (done["stop_reason"], done["tokens"] > 0) == ("max_candidates", True)
    checked = json.loads(command("check", problem, tmp_path / "run/best.py", "--json").stdout)
    assert (checked["status"], checked["score"], checked["error"]) == ("ok", 2, None)
    assert {"metrics", "isolation"} <= checked.keys()


def test_show_and_export(tmp_path):
    with ScriptedServer([returning("1 / 0"), returning(2)]) as server:
        search(write_problem(tmp_path / "p"), server, tmp_path, max_candidates=2)
    rows = exported(tmp_path)
    assert [(r["id"], r["parent"], r["repair_of"], r["in_pool"]) for r in rows] == [
        (0, None, None, True),
        (1, 0, None, False),
        (2, 0, 1, True),
    ]
    assert all(row["node"] and row["code"] for row in rows)
    assert "Best: 2 (candidate 2)" in command("show", tmp_path).stdout
    shown = command("show", tmp_path, 1).stdout
    for expected in ("+    return 1 / 0", "ZeroDivisionError", "Return a large number."):
        assert expected in shown
    assert command("show", tmp_path, 99).returncode == 2


def test_run_never_overwrites(tmp_path):
    problem, out = write_problem(tmp_path / "p"), tmp_path / "run"
    with ScriptedServer(counting) as server:
        search(problem, server, out, max_candidates=1)
        done = command("run", problem, "--out", out, *model_flags(server))
    assert (done.returncode, "evolve resume" in done.stderr, len(exported(out))) == (2, True, 2)


def on_a_terminal(*arguments):
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "140", "LINES": "40"}
    streams = {"stdout": theirs, "stderr": theirs}
    process = subprocess.Popen([*EVOLVE, *map(str, arguments)], env=environment, **streams)
    os.close(theirs)
    chunks = []
    try:
        while chunk := os.read(ours, 65536):
            chunks.append(chunk)
    except OSError:
        pass
    os.close(ours)
    assert process.wait() == 0
    return b"".join(chunks).decode()


def test_the_live_view_shows_progress_and_keeps_text_as_text(tmp_path):
    script = [
        f"Plan: a {HOSTILE}\n```\ndef value():\n    return 5  # {HOSTILE}\n```",
        f"```\ndef value():\n    raise ValueError({HOSTILE!r})\n```",
        "No.",
    ]
    out = tmp_path / "run"
    with ScriptedServer(script, latency=0.4) as server:
        flags = ["--out", out, "--max-candidates", 3, "--concurrency", 1, *model_flags(server)]
        screen = on_a_terminal("run", write_problem(tmp_path / "p"), *flags)
    for expected in ("/3 candidates", " left", "best over time", "score rank", "novelty", "tokens"):
        assert expected in screen
    for text in (screen, on_a_terminal("show", out, 1), on_a_terminal("show", out, 2)):
        assert "\\x1b]0;title\\x07[bold red]x[/nope]" in text
        assert "\x1b]" not in text


@pytest.mark.parametrize(
    ("problem", "flags", "complaint"),
    [
        ({"body": "return 1 +"}, [], "problem.py, line 4: SyntaxError"),
        ({"body": "return None"}, [], "number"),
        ({"more": "direction='up'"}, [], "'maximize' or 'minimize'"),
        ({"more": "taget=1"}, [], "taget"),
        ({"seed": "def value():\n    return 1 / 0\n"}, [], "ZeroDivisionError"),
        ({"seed": "# EVOLVE-BLOCK-END\n"}, [], "seed.py, line 1"),
        ({}, ["--max-candidats", 3], "did you mean --max-candidates"),
        ({}, ["--novelty-weight", 2], "--novelty-weight must be at most 1"),
        ({}, ["--top-k", "two"], "--top-k must be a whole number"),
        ({}, ["--set", "n=3"], "no parameters"),
        ({}, ["--config", "typo.toml"], "did you mean pool_size"),
        ({}, ["--config", "absent.toml"], "absent.toml"),
        ({}, ["--key-env", "ABSENT_KEY"], "ABSENT_KEY"),
        ({}, ["--prompts", "."], "unknown variable descripton; did you mean description"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_one_message_and_costs_nothing(tmp_path, problem, flags, complaint):
    write_problem(tmp_path / "p", **problem)
    (tmp_path / "typo.toml").write_text("poolsize = 3")
    (tmp_path / "system.txt").write_text("{{ descripton }}")
    with ScriptedServer(counting) as server:
        done = command("run", "p", *flags, *model_flags(server), cwd=tmp_path)
    assert (done.returncode, server.requests) == (2, [])
    assert complaint in done.stderr
    assert done.stderr.count("error: ") == 1
    assert not (tmp_path / "runs").exists()


def test_missing_things_are_named(tmp_path):
    problem = write_problem(tmp_path / "p")
    with ScriptedServer(counting) as gone:
        pass
    for arguments, complaint in [
        (["run", "bin_paking"], "did you mean bin_packing"),
        (["check", problem, "absent.py"], "absent.py"),
        (["resume", problem], "no run"),
        (["run", problem, *model_flags(gone)], "127.0.0.1"),
    ]:
        done = command(*arguments, cwd=tmp_path)
        assert (done.returncode, complaint in done.stderr) == (2, True), done.stderr


@pytest.mark.parametrize("name", ["evaluators", "pool_store"])
def test_a_module_that_shadows_ours_is_named(tmp_path, name):
    (write_problem(tmp_path) / f"{name}.py").write_text("")
    assert f"{name}.py shadows" in command("check", tmp_path).stderr
    done = subprocess.run([sys.executable, "problem.py"], cwd=tmp_path, capture_output=True)
    assert f"{name}.py shadows".encode() in done.stderr


def test_files_as_people_save_them(tmp_path):
    def requests(name, saved):
        folder = write_problem(tmp_path / name)
        texts = {
            "seed.py": "# Größe\n" + SEED.replace("    ", "\t"),
            "problem.py": (folder / "problem.py").read_text(),
            "c.toml": '# é\nmax-candidates = 2\nconcurrency = 1\nprompts = "."\n',
            "system.txt": "Mine:\n{{ description }}\n",
        }
        for file, text in texts.items():
            (folder / file).write_bytes(saved(text).encode())
        with ScriptedServer(counting) as server:
            flags = ["--config", folder / "c.toml", "--out", folder / "run", *model_flags(server)]
            command("run", folder, *flags)
        return server.requests, (folder / "run/best.py").read_bytes()

    clean = requests("clean", str)
    assert prompt_of(clean[0][1]).startswith("Mine:\nReturn a large number.")
    assert requests("a ü b", lambda text: "\ufeff" + text.rstrip().replace("\n", "\r\n")) == clean


def test_a_certificate_is_verified_without_its_program(tmp_path):
    with ScriptedServer(counting) as server:
        run = search("circle_packing", server, tmp_path, max_candidates=0, set={"n": 4})
    path = tmp_path / "certificate.json"
    checked = json.loads(command("check", "circle_packing", path, "--json").stdout)
    assert checked["score"] == run.best.score
    assert (tmp_path / "picture.svg").read_text().startswith("<svg")
    spoiled = json.loads(path.read_text())
    spoiled["value"][0][2] += 1e-5
    path.write_text(json.dumps(spoiled))
    assert command("check", "circle_packing", path).returncode == 1


@pytest.mark.slow
def test_problems_lists_each_with_its_seeds_score():
    listed = json.loads(command("problems", "--json").stdout)["problems"]
    assert [row["name"] for row in listed] == list(catalog.built_in())
    assert all(row["seed_score"] is not None and row["summary"] for row in listed)


def test_every_setting_is_in_the_manual_with_its_help():
    manual = (Path(__file__).parents[3] / "docs/settings.md").read_text()
    rows = {row.split("`")[1]: row for row in manual.splitlines() if row.startswith("| `--")}
    assert rows.keys() == set(map(config.flag, config.OPTIONS))
    for name, option in config.OPTIONS.items():
        assert option.help + default_text(getattr(Settings(), name)) in rows[config.flag(name)]


@pytest.mark.parametrize(
    "name", ["api_key", "aws_session_token", "azure_ad_token", "vertex_credentials", "headers"]
)
def test_credentials_are_refused_as_model_parameters(name):
    with pytest.raises(UsageError, match="stored with the run"):
        config.layered({"model_param": {name: "dummy"}})
    harmless = {"eos_token": "x", "max_completion_tokens": 9, "prompt_cache_key": "a"}
    assert config.layered({"model_param": harmless}).model_param == harmless


def test_runs_that_start_together_get_different_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert len({RunFolder.new(None, None, "p").path for _ in range(3)}) == 3


def test_a_certificate_may_have_its_suffix_in_capitals(tmp_path):
    problem = write_problem(tmp_path / "p", more="verify=sum")
    (tmp_path / "C.JSON").write_text('{"value": [1, 2]}')
    assert json.loads(command("check", problem, tmp_path / "C.JSON", "--json").stdout)["score"] == 3


def test_wrong_usage_is_json_too():
    assert "--top-k" in json.loads(command("run", "p", "--json", "--topk", 1).stdout)["error"]


def test_a_told_best_gets_its_picture_however_slowly_it_is_drawn(tmp_path):
    body = "return Result(value := program.call('value'), construction=value)"
    draw = "picture=lambda value: __import__('time').sleep(value and 1.5) or f'<svg>{value}</svg>'"
    out = tmp_path / "run"
    command("start", write_problem(tmp_path / "p", body, draw), "--out", out)
    request = json.loads(command("ask", out, "--json").stdout)
    command("tell", out, request["id"], "-", input="```REPLACE\ndef value():\n    return 7\n```")
    assert (out / "picture.svg").read_text() == "<svg>7</svg>"
