"""One import of PyTorch for all sandboxes. A stand-in for it notes who imported it."""

import os
import sys
import time

import psutil
import pytest

from evaluators.jobs import Limits
from tests.support.scoring import Bench, eventually, function, in_the_server

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the zygote needs Linux")
TORCH = """
import os, tempfile
IMPORT = int.from_bytes(os.urandom(4))
os.environ["CACHE"] = tempfile.gettempdir()
def manual_seed(seed): pass
class UntypedStorage: pass
"""
WHICH = "import torch; return torch.IMPORT"
MACHINES = ["full", "no namespaces"]


@pytest.fixture
def library(tmp_path, monkeypatch):
    (folder := tmp_path / "site-packages").mkdir()
    (folder / "torch.py").write_text(TORCH)
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PYTHONPATH", str(folder))
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    return folder / "torch.py"


def together(bench, folder, body):
    """The evaluations of two programs that run at once, and so in two sandboxes."""

    def meet(program):
        value = program.call("f")
        (folder / str(os.getpid())).touch()
        while len(list(folder.glob("[0-9]*"))) < 2:
            time.sleep(0.01)
        return value

    return [job.result() for job in [bench.begin(function(body), meet) for _ in range(2)]]


def processes(folder):
    def holds(process):
        return any(word.startswith(f"{folder}/tmp/") for word in process.info["cmdline"] or ())

    return list(filter(holds, psutil.process_iter(["cmdline"])))


@pytest.mark.parametrize("machine", MACHINES)
def test_sandboxes_and_their_replacements_share_one_import(tmp_path, library, machine):
    with Bench(tmp_path, machine=machine, slots=2) as bench:
        first, second = together(bench, tmp_path, WHICH)
        assert first.status == "ok", first.error
        for _ in range(2):
            assert bench.do(WHICH, lambda program: os._exit(1)).evaluator_fault
        assert first.score == second.score == bench.do(WHICH).score
    assert eventually(lambda: not processes(tmp_path) and not os.listdir(tmp_path / "tmp"))


@pytest.mark.parametrize("machine", MACHINES)
def test_they_share_no_folder(tmp_path, library, machine):
    body = """
        import torch, tempfile
        assert os.environ["CACHE"] == tempfile.gettempdir() == os.environ["HOME"]
        tempfile.mkstemp()
        time.sleep(0.3)
        return len(os.listdir(os.environ["CACHE"]))
    """
    with Bench(tmp_path, machine=machine, slots=2) as bench:
        assert [each.score for each in together(bench, tmp_path, body)] == [1, 1]


@pytest.mark.parametrize("machine", MACHINES)
def test_a_copy_is_confined_as_any_server_is(tmp_path, library, machine):
    with Bench(tmp_path, Limits(30, memory_mb=100), machine=machine) as bench:
        if bench.isolation.unprotected:
            pytest.skip("this kernel lacks a mechanism")
        descriptors = "import torch; return sum(os.path.exists(f'/dev/fd/{n}') for n in range(99))"
        assert bench.do(descriptors).score == 5
        for body in (
            f"open({str(bench.problem_file)!r})",
            f"open({str(library)!r}, 'a')",
            "os.chmod('/proc/self/exe', os.stat('/proc/self/exe').st_mode)",
            "open('/proc/self/oom_score_adj', 'w')",
            "os.kill(os.getppid(), 0)",
            "import socket; socket.socket()",
        ):
            assert "Error: [Errno" in bench.do(f"import torch; {body}; return 1").error, body
        assert bench.do("import torch; return len(b'x' * 200_000_000)").status == "memory"


def test_an_import_by_from_counts_too(tmp_path, library):
    with Bench(tmp_path) as bench:
        first, second = (bench.do("from torch import IMPORT; return IMPORT") for _ in range(2))
    assert first.status == "ok" and first.score == second.score


def test_without_the_zygote_each_sandbox_imports_for_itself(tmp_path, library):
    prelude = in_the_server("sys.modules['evaluators.sandbox.zygote'] = None")
    with Bench(tmp_path, slots=2, prelude=prelude) as bench:
        first, second = together(bench, tmp_path, WHICH)
        assert first.score != second.score and bench.do(WHICH).score in (first.score, second.score)
    assert eventually(lambda: not os.listdir(tmp_path / "tmp"))


@pytest.mark.parametrize("machine", MACHINES)
def test_a_search_goes_on_after_the_zygote_is_killed(tmp_path, library, machine):
    with Bench(tmp_path, machine=machine) as bench:
        before = bench.do(WHICH).score
        for process in processes(tmp_path):
            process.kill()
        assert bench.do(WHICH).evaluator_fault
        assert bench.do(WHICH).score not in (None, before)


@pytest.mark.parametrize("machine", MACHINES)
def test_the_loss_of_one_copy_leaves_the_others_whole(tmp_path, library, machine):
    with Bench(tmp_path, machine=machine, slots=2) as bench:
        first, _ = together(bench, tmp_path, WHICH)
        max(processes(tmp_path), key=lambda each: (each.create_time(), each.pid)).kill()
        jobs = [bench.begin(function(WHICH)) for _ in range(6)]
        scores = [job.result().score for job in jobs]
        assert scores.count(first.score) == 5


def test_a_sandbox_with_other_variables_keeps_them(tmp_path, library):
    prelude = "import os; os.environ['CUDA_VISIBLE_DEVICES'] = str(os.getpid())\n"
    body = "import torch; return int(os.environ['CUDA_VISIBLE_DEVICES'])"
    with Bench(tmp_path, slots=2, prelude=prelude, gpus=1) as bench:
        scores = {int(each.score) for each in together(bench, tmp_path, body)}
    assert scores == {int(file.name) for file in tmp_path.glob("[0-9]*")}


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize("fault", ["os.abort()", "time.sleep(60)"])
def test_an_import_that_fails_in_the_zygote_harms_no_sandbox(tmp_path, library, machine, fault):
    (package := library.with_suffix("")).mkdir()
    library.rename(package / "__init__.py")
    # The zygote alone has an alarm set.
    (package / "_dynamo.py").write_text(
        f"import os, signal, time\nif signal.getitimer(signal.ITIMER_REAL)[0]: {fault}"
    )
    prelude = in_the_server("import evaluators.sandbox.zygote as z; z.IMPORT_SECONDS = 1")
    with Bench(tmp_path, machine=machine, slots=2, prelude=prelude) as bench:
        first, _ = together(bench, tmp_path, WHICH)
        bystander = bench.begin(function(f"time.sleep(1.5); {WHICH}"))
        assert bench.do(f"{WHICH}  # optim").score == bystander.result().score == first.score
    assert eventually(lambda: not processes(tmp_path) and not os.listdir(tmp_path / "tmp"))
