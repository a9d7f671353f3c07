"""What a command does before its work begins. Imports take most of that time."""

import argparse
import importlib.metadata
import json
import os
import subprocess
import sys

import pytest

from evolve.cli.main import COMMANDS, build_parser
from tests.support.harness import SEED, command, counting, model_flags, write_problem
from tests.support.scripted import ScriptedServer

UNUSED_BY_A_PLAIN_RUN = {
    *("alembic", "bs4", "cloudpickle", "cmaes", "huggingface_hub", "litellm", "matplotlib", "mcp"),
    *("pandas", "psycopg", "ray", "rich", "scipy", "sklearn", "sympy", "yaml"),
    *("evolve.analysis", "evolve.api", "evolve.compat.foreign", "evolve.proposers.agent"),
    *("evolve.study", "evolve.workers.cluster", "sqlalchemy.dialects.postgresql"),
}
# Runs the command, and notes what had been imported when the workers were made.
NOTING = """
import sys
from evolve.cli.main import main
from evolve.engine import launch

class Noting(launch.LocalWorkers):
    def __init__(self, *arguments):
        print(*sys.modules, file=open("modules", "w"), flush=True)
        super().__init__(*arguments)

launch.LocalWorkers = Noting
sys.exit(main())
"""


def imported_by(*arguments, **options):
    words = [sys.executable, "-X", "importtime", *map(str, arguments)]
    done = subprocess.run(words, capture_output=True, text=True, check=True, **options)
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def one_candidate(problem, server):
    return ["run", problem, "--max-candidates", 1, "--json", *model_flags(server)]


def test_help_imports_nothing_heavy():
    imported = imported_by("-m", "evolve", "--help")
    assert "evolve.cli.main" in imported
    assert not imported & {"litellm", "ray", "sqlalchemy", "numpy", "importlib.metadata"}


def test_a_problem_file_imports_none_of_the_engine():
    imported = imported_by("-c", "from evolve import Invalid, Problem, Result")
    assert {name for name in imported if name.startswith("evolve.")} == {"evolve.errors"}


def test_a_run_imports_only_what_it_uses_and_most_of_that_while_its_sandbox_starts(tmp_path):
    with ScriptedServer(counting) as server:
        words = one_candidate(write_problem(tmp_path / "p"), server)
        imported = imported_by("-c", NOTING, *words, cwd=tmp_path)
    assert not imported & UNUSED_BY_A_PLAIN_RUN
    later = imported - set((tmp_path / "modules").read_text().split())
    assert {"sqlalchemy", "jinja2", "evolve.engine.loop"} <= later


@pytest.mark.parametrize("database", [(), ("--db", "sqlite:///shared.db")])
def test_files_beside_the_problem_do_not_pass_for_libraries(tmp_path, database):
    problem = write_problem(tmp_path / "p", "import helper; return helper.SCORE")
    (problem / "helper.py").write_text("SCORE = 7")
    for name in ("sqlite3", "jinja2", "yarl"):
        (problem / f"{name}.py").write_text(SEED)
    with ScriptedServer(counting) as server:
        done = command(*one_candidate(problem, server), *database, cwd=tmp_path, fresh=True)
    assert json.loads(done.stdout)["best"]["score"] == 7


def test_nor_from_python_when_the_problem_adds_its_folder_itself(tmp_path):
    problem = write_problem(tmp_path / "p")
    with (problem / "problem.py").open("a") as file:
        file.write("import os, sys; sys.path.insert(0, os.path.dirname(__file__))\n")
    for name in ("csv", "colorsys"):
        (problem / f"{name}.py").write_text("raise SystemExit('the wrong one')")
    search = "evolve.search('p', model='none', max_evaluations=1, out='run')"
    assert "colorsys" in imported_by("-c", f"import evolve; {search}", cwd=tmp_path)


def test_a_run_whose_named_database_is_its_own_can_be_moved(tmp_path):
    flags = ["--model", "none", "--max-evaluations", 1, "--db", "sqlite:///old/run/run.db"]
    command("run", write_problem(tmp_path / "p"), "--out", "old/run", *flags, cwd=tmp_path)
    (tmp_path / "old").rename(tmp_path / "new")
    assert command("show", "new/run", cwd=tmp_path).returncode == 0


def test_a_refusal_is_not_held_up_by_a_sandbox_that_is_still_starting(tmp_path):
    problem = write_problem(tmp_path / "p")
    with (problem / "problem.py").open("a") as file:
        file.write(f"import os, signal\nif os.getppid() != {os.getpid()}: signal.pause()\n")
    flags = ["--model", "none", "--task-model", "openai/a"]
    done = command("run", problem, *flags, cwd=tmp_path, fresh=True)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert "--task-model needs" in done.stderr


def test_each_command_is_listed_with_the_module_that_adds_it():
    def known(parser):
        (commands,) = [a for a in parser._actions if isinstance(a, argparse._SubParsersAction)]
        return tuple(commands.choices)

    assert known(build_parser()) == known(build_parser("misspelt")) == sum(COMMANDS.values(), ())
    for names in COMMANDS.values():
        assert known(build_parser(names[0])) == names


def test_the_version_is_the_installed_one():
    assert command("--version").stdout == importlib.metadata.version("evolve-search") + "\n"
