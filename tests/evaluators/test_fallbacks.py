"""Machines that lack a mechanism. Refusals are real; an old Landlock and macOS are simulated."""

import sys
import uuid

import pytest

from evaluators.problem import ProblemError
from evaluators.sandbox import landlock
from tests.support.scoring import Bench, function, in_the_server, running

pytestmark = pytest.mark.skipif(not landlock.version(), reason="takes mechanisms away from Linux")
POOL = "import multiprocessing\nwith multiprocessing.Pool(1) as p: return p.apply(abs, [-1])"


@pytest.mark.parametrize(
    ("machine", "missing", "warning"),
    [
        ("no mounts", {"namespaces"}, ""),
        ("no landlock", {"landlock"}, "reading your files"),
        ("no seccomp", {"seccomp"}, "system calls"),
        ("bare", {"namespaces", "landlock", "seccomp"}, "network"),
    ],
)
def test_what_is_missing_is_reported_and_the_rest_works(tmp_path, machine, missing, warning):
    marker = f"60.{uuid.uuid4().int % 10**12}"
    with Bench(tmp_path, machine=machine) as bench:
        assert not missing & set(bench.isolation.mechanisms)
        unprotected = "; ".join(bench.isolation.unprotected)
        assert warning in unprotected
        detach = f"subprocess.Popen(['sleep', '{marker}'], start_new_session=True)"
        assert bench.do(f"{detach}\n{POOL}").score == 1
        assert not running(marker)
        # The report matches what a program finds.
        read = bench.do(f"return len(open({str(bench.problem_file)!r}).read())")
        assert (read.status == "ok") == ("reading" in unprotected)
        write = bench.do(f"return open({str(tmp_path / 'new')!r}, 'w').write('x')")
        assert (write.status == "ok") == ("writing" in unprotected)


def test_without_landlock_the_scratch_folder_cannot_be_swapped(tmp_path):
    with Bench(tmp_path, machine="no landlock") as bench:
        if "namespaces" not in bench.isolation.mechanisms:
            pytest.skip("nothing guards the folder")
        assert "busy" in bench.do("os.rename('../../scratch', '../../moved')").error
        assert bench.do("return len(os.listdir())").score == 1


def test_without_landlock_emptying_follows_no_planted_link(tmp_path):
    (kept := tmp_path / "kept/file").parent.mkdir()
    kept.write_text("kept")
    with Bench(tmp_path, machine="no landlock") as bench:
        if "namespaces" not in bench.isolation.mechanisms:
            pytest.skip("nothing guards the host's files")
        planted = bench.do(f"""
            os.chdir("../..")
            os.rename("shm", "moved")
            os.symlink({str(kept.parent)!r}, "shm")
            return 1
        """)
    assert planted.score == 1 and kept.read_text() == "kept"


def test_the_first_landlock(tmp_path):
    prelude = in_the_server("import evaluators.sandbox.landlock as l; l.version = lambda: 1")
    (file := tmp_path / "data").write_text("kept")
    with Bench(tmp_path, machine="no namespaces", prelude=prelude, data=["data"]) as bench:
        assert bench.isolation.unprotected == ("signals to other processes",)
        assert bench.do(POOL).score == 1
        script = function(POOL) + "print(f())"
        assert (
            bench.observe(script, lambda p: p.run([sys.executable, "program.py"]).stdout) == "1\n"
        )
        for body in (
            "os.truncate('data', 0)",
            "os.open('data', os.O_TRUNC)",
            "import socket; socket.socket(socket.AF_UNIX)",
            "import socket; socket.socketpair(type=socket.SOCK_DGRAM)",
        ):
            assert "PermissionError" in bench.do(body).error
    assert file.read_text() == "kept"


def test_another_operating_system(tmp_path):
    prelude = in_the_server("import psutil, multiprocessing.pool; sys.platform = 'other'")
    prelude += "import sys, sysconfig; sysconfig.get_paths(); sys.platform = 'other'\n"
    with Bench(tmp_path, prelude=prelude) as bench:
        assert bench.isolation.mechanisms == ("resource limits",)
        assert "detached child processes" in bench.isolation.unprotected
        assert bench.do(POOL).score == 1
        chosen = "import multiprocessing; multiprocessing.set_start_method('fork')"
        assert bench.do(f"{chosen}\n{POOL}").score == 1
        assert bench.score("", lambda p: p.run([sys.executable, "-V"]).returncode).score == 0


def test_a_python_without_memfd_create_is_confined_as_well(tmp_path):
    prelude = in_the_server("import os; vars(os).pop('memfd_create', None)")
    with Bench(tmp_path, prelude=prelude) as bench:
        assert "seccomp" in bench.isolation.mechanisms and bench.do("return 1").score == 1


def test_a_fork_server_that_cannot_start_says_why(tmp_path):
    with (
        pytest.raises(ProblemError, match=r"did not start: ModuleNotFoundError.*absent_part"),
        Bench(tmp_path, prelude=in_the_server("import absent_part")),
    ):
        pass


def test_a_process_that_cannot_enter_the_sandbox_is_not_the_programs_fault(tmp_path):
    prelude = in_the_server(
        "import os, evaluators.sandbox.confine as c; c.Confinement.apply = lambda *_: os.dup(-1)"
    )
    with Bench(tmp_path, prelude=prelude) as bench:
        for action in (None, lambda program: program.run(["true"]).returncode):
            evaluation = bench.do("return 1", action)
            assert evaluation.evaluator_fault and "no process could start" in evaluation.error


@pytest.mark.parametrize("machine", ["full", "no namespaces"])
def test_but_it_is_once_the_program_has_run(tmp_path, machine):
    def call_then_run(program):
        return program.call("f") + program.run(["true"]).returncode

    with Bench(tmp_path, machine=machine) as bench:
        evaluation = bench.do("os.rename('../work', '../moved'); return 1", call_then_run)
        assert "no process could start" in evaluation.error and not evaluation.evaluator_fault
        assert bench.do("return 1").score == 1
