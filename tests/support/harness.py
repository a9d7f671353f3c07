"""Small problems and short cuts for tests that run a whole search."""

import json
import subprocess
import sys

import evolve
from tests.support.forked import run_forked

SEED = "# EVOLVE-BLOCK-START\ndef value():\n    return 0\n# EVOLVE-BLOCK-END\n"
PROBLEM = """\
from evolve import Invalid, Problem, Result

def evaluate(program):
    {body}

problem = Problem(description="Return a large number.", seed="seed.py", evaluate=evaluate, {more})
"""
EVOLVE = [sys.executable, "-m", "evolve"]


def write_problem(folder, body="return program.call('value')", more="", seed=SEED):
    """A problem whose score is, unless `body` says otherwise, what `value()` returns."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "problem.py").write_text(PROBLEM.format(body=body, more=more))
    (folder / "seed.py").write_text(seed)
    return folder


def returning(expression):
    """A reply that makes `value()` return the expression."""
    return f"Plan: return {expression}\n```REPLACE\ndef value():\n    return {expression}\n```"


def counting(body, index):
    """A script whose every reply is new and better than the last."""
    return returning(index + 1)


def prompt_of(body):
    return "\n".join(message["content"] for message in body["messages"])


def model_flags(server):
    return ["--model", "openai/scripted", "--api-base", server.url]


def search(problem, server, out, **settings):
    defaults = {"model": "openai/scripted", "api_base": server.url, "concurrency": 1}
    return evolve.search(problem, out=out, **{**defaults, **settings})


def command(*arguments, fresh=False, **options):
    """Runs `evolve` as a user would. No command may end in a traceback.

    It gets a new interpreter if it must be `fresh`, or has options that a fork cannot honour.
    """
    words = list(map(str, arguments))
    if fresh or options.keys() - {"cwd", "input"}:
        done = subprocess.run(
            [*EVOLVE, *words], capture_output=True, text=True, timeout=150, **options
        )
    else:
        done = run_forked(words, timeout=150, **options)
    assert "Traceback (most recent call last)" not in done.stderr, done.stderr
    return done


def exported(folder):
    return [json.loads(line) for line in command("export", folder).stdout.splitlines()]
