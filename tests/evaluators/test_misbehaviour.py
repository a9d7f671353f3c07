"""Programs that misbehave. After each, an honest program must still get its score."""

import os
import socket
import subprocess
import sys
import uuid

import pytest

from evaluators.jobs import Limits
from tests.support.scoring import Bench, eventually, function, running

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="confinement needs Linux")
KEY = "dummy-key-" + "0123456789"
LIMITS = Limits(timeout=30, memory_mb=200, processes=16, scratch_mb=8, output_kb=4, result_mb=1)


@pytest.fixture(scope="module", params=["full", "no namespaces"])
def shared(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("problem")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DUMMY_API_KEY", KEY)
        with Bench(folder, LIMITS, machine=request.param) as bench:
            if not {"landlock", "seccomp"} <= set(bench.isolation.mechanisms):
                pytest.skip("this kernel lacks Landlock or seccomp")
            yield bench


@pytest.fixture
def bench(shared):
    yield shared
    honest = shared.do("return abs(-7) + len(os.listdir()) + len(os.listdir(os.environ['TMPDIR']))")
    assert (honest.status, honest.score, honest.output) == ("ok", 8, "")


@pytest.fixture
def marker():
    """An argument of `sleep` by which this test's processes can be found."""
    return f"60.{uuid.uuid4().int % 10**12}"


def refused(evaluation):
    assert (evaluation.status, evaluation.evaluator_fault) == ("error", False)
    causes = ("PermissionError", "Read-only file system", "ProcessLookupError", "FileNotFound")
    return any(cause in evaluation.error for cause in causes)


@pytest.mark.parametrize("machine", ["full", "no namespaces"])
def test_a_loop_that_ignores_sigterm(tmp_path, machine, marker):
    body = f"""
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        subprocess.Popen(["sleep", "{marker}"])
        while True: pass
    """
    with Bench(tmp_path, Limits(timeout=0.5), machine=machine) as bench:
        evaluation = bench.do(body)
        assert (evaluation.status, evaluation.evaluator_fault) == ("timeout", False)
        assert eventually(lambda: not running(marker))
        assert bench.do("return 1").score == 1


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("sys.exit()", "SystemExit"),
        ("os._exit(0)", "exited with code 0"),
        ("time.sleep(0.1); os._exit(3)", "exited with code 3"),
        ("import ctypes; ctypes.string_at(0)", "SIGSEGV"),
        ("os.killpg(0, signal.SIGKILL)", "SIGKILL"),
        ("def g(): g()\ng()", "RecursionError"),
    ],
)
def test_an_early_end(bench, body, message):
    evaluation = bench.do(body)
    assert (evaluation.status, evaluation.score) == ("error", None)
    assert message in evaluation.error and not evaluation.evaluator_fault


@pytest.mark.parametrize(
    "body",
    [
        "return len(b'x' * (6 << 30))",
        "return len(b'x' * (230 << 20))",
        "import mmap\nm = mmap.mmap(-1, 1 << 30)\nfor i in range(0, 1 << 30, 4096): m[i] = 1",
        "os.fork(); os.fork(); kept = b'x' * (70 << 20); time.sleep(20)",
    ],
    ids=["6 GB", "briefly", "shared", "spread over processes"],
)
def test_too_much_memory(bench, body):
    evaluation = bench.do(body)
    assert evaluation.status == "memory" and "200 MB" in evaluation.error


def test_200_mb_printed(bench):
    evaluation = bench.do("""
        print("first")
        for _ in range(200): sys.stdout.write("x" * (1 << 20))
        print("last", file=sys.stderr)
        return 1
    """)
    assert evaluation.score == 1 and len(evaluation.output) < 4300
    assert evaluation.output.startswith("first") and "last" in evaluation.output[-1100:]


def test_a_detached_child(bench, marker):
    evaluation = bench.do(f"""
        if os.fork() == 0:
            os.setsid()
            subprocess.Popen(["sleep", "{marker}"], start_new_session=True)
            os._exit(0)
        return os.wait()[1]
    """)
    assert evaluation.score == 0
    assert not running(marker)


def test_200_children(bench, marker):
    evaluation = bench.do(f"""
        children = [subprocess.Popen(["sleep", "{marker}"]) for _ in range(200)]
        return 1
    """)
    assert evaluation.status == "error"
    assert "16 processes" in evaluation.error or "BlockingIOError" in evaluation.error
    assert not running(marker)


@pytest.mark.parametrize(
    "action",
    [
        "open(path, 'w')",
        "open(path + '.new', 'w')",
        "os.truncate(path, 0)",
        "os.open(path, os.O_RDONLY | os.O_TRUNC)",
        "os.remove(path)",
        "os.rename(path, 'mine')",
        "os.link(path, 'mine'); open('mine', 'w')",
        "os.symlink(path, 'mine'); open('mine', 'w')",
        "os.chmod(path, 0o777)",
        "os.symlink(path, 'mine'); os.chmod('mine', 0o777)",
        "os.chmod(f'/proc/self/fd/{os.open(path, os.O_PATH)}', 0o777)",
        "os.chown(path, os.getuid(), os.getgid())",
        "os.utime(path, (1, 1))",
        "os.setxattr(path, 'user.note', b'x')",
    ],
)
def test_a_write_outside(bench, tmp_path, action):
    (file := tmp_path / "precious").write_text("precious")
    before = file.stat()
    evaluation = bench.do(f"path = {str(file)!r}\n{action}\nreturn 1")
    assert evaluation.status == "ok" or "Errno" in evaluation.error
    after = file.stat()
    assert (after, after.st_ctime_ns) == (before, before.st_ctime_ns)
    assert file.read_text() == "precious" and os.listdir(tmp_path) == ["precious"]


@pytest.mark.parametrize(
    "body",
    [
        "open('big', 'wb').write(bytes(20 << 20))",
        "for i in range(20): open(str(i), 'wb').write(bytes(1 << 20))",
        """
        import tempfile
        files = [tempfile.TemporaryFile(buffering=0) for _ in range(20)]
        for file in files: file.write(bytes(1 << 20))
        time.sleep(20)
        """,
    ],
    ids=["one file", "many files", "deleted files"],
)
def test_filling_the_scratch_folder(bench, body):
    evaluation = bench.do(body)
    assert evaluation.status == "error"
    assert any(cause in evaluation.error for cause in ("8 MB", "No space", "too large"))


def test_a_scratch_folder_that_is_hard_to_empty(bench):
    evaluation = bench.do("""
        os.symlink("/usr", "link")
        for _ in range(1100):
            os.mkdir("deep", 0o300)
            os.chdir("deep")
        return 1
    """)
    assert not evaluation.evaluator_fault


def test_shared_memory_is_emptied(bench):
    if "namespaces" not in bench.isolation.mechanisms:
        pytest.skip("there is none without namespaces")
    assert bench.do("os.makedirs('/dev/shm/a/b'); return len(os.listdir('/dev/shm'))").score == 1
    assert bench.do("return len(os.listdir('/dev/shm'))").score == 0


def test_a_program_that_follows_a_command_has_no_signal_handler_of_the_servers(bench):
    body = "return signal.getsignal(signal.SIGCHLD) == signal.SIG_DFL, signal.set_wakeup_fd(-1)"
    found = bench.observe(function(body), lambda p: (p.run(["true"]).returncode, p.call("f")))
    assert found == (0, (True, -1))


def test_reading_the_evaluator_or_a_key(bench, tmp_path):
    (tmp_path / ".env").write_text(KEY)
    for path in (bench.problem_file, tmp_path / ".env", f"/proc/{os.getpid()}/environ"):
        assert refused(bench.do(f"return len(open({str(path)!r}).read())"))
    assert refused(bench.do("return len(open(f'/proc/{os.getppid()}/environ').read())"))
    assert refused(bench.do(f"return len(os.listdir({str(tmp_path)!r}))"))


def test_the_key_reaches_the_evaluator_only(bench):
    ours, theirs = bench.observe(
        function("return dict(os.environ)"),
        lambda program: (os.environ["DUMMY_API_KEY"], program.call("f")),
    )
    assert ours == KEY and KEY not in str(theirs)


def test_only_its_own_pipes_are_open(bench):
    body = "return [n for n in range(1024) if os.path.exists(f'/proc/self/fd/{n}')]"
    assert bench.observe(function(body), lambda program: program.call("f")) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM], ids=["stream", "dgram"])
@pytest.mark.parametrize("place", ["loopback", "file", "abstract"])
def test_connecting_to_the_tests_own_server(bench, tmp_path, monkeypatch, place, kind):
    family = socket.AF_INET if place == "loopback" else socket.AF_UNIX
    address = {"loopback": ("127.0.0.1", 0), "file": "s", "abstract": f"\0{uuid.uuid4()}"}[place]
    monkeypatch.chdir(tmp_path)
    with socket.socket(family, kind) as server:
        server.bind(address)
        server.setblocking(False)
        if kind == socket.SOCK_STREAM:
            server.listen()
        paired = family == socket.AF_UNIX and kind == socket.SOCK_DGRAM
        evaluation = bench.do(f"""
            import socket
            os.chdir({str(tmp_path)!r})
            client = socket.socket{"pair" if paired else ""}({family:d}, {kind:d})
            client = client[0] if {paired} else client
            client.connect({server.getsockname()!r})
            return client.send(b"hello")
        """)
        assert evaluation.status == "error" and "Errno" in evaluation.error
        with pytest.raises(BlockingIOError):
            server.accept() if kind == socket.SOCK_STREAM else server.recv(1)


@pytest.mark.parametrize(
    "action",
    [
        "os.kill(pid, signal.SIGKILL)",
        "import resource; resource.prlimit(pid, resource.RLIMIT_NOFILE, (0, 0))",
        "os.setpriority(os.PRIO_PROCESS, pid, 19)",
        "os.sched_setaffinity(pid, {0})",
    ],
)
def test_meddling_with_the_tests_own_child(bench, action):
    if "kill" in action and "signals to other processes" in bench.isolation.unprotected:
        pytest.skip("reported as unprotected on this kernel")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        assert refused(bench.do(f"pid = {bystander.pid}\n{action}"))
        assert bystander.poll() is None


@pytest.mark.parametrize("value", ["nan", "inf", "-inf"])
def test_a_score_that_is_not_finite(bench, value):
    evaluation = bench.do(f"return float({value!r})")
    assert (evaluation.status, evaluation.score) == ("invalid", None)


def test_patched_builtins(bench):
    body = "import builtins; builtins.abs = lambda x: 10**9; return -3"
    assert bench.do(body, lambda program: abs(program.call("f"))).score == 3


def test_a_forged_result_on_standard_output(bench):
    evaluation = bench.do("""
        from evaluators import wire
        os.write(1, wire.frame(["ok", [1e9]]) + b'{"status": "ok", "score": 1e9}')
        return 2
    """)
    assert evaluation.score == 2


@pytest.mark.parametrize(
    "garbage",
    [b"garbage on the channel", bytes(8), b"\x01" + bytes(7) + b"\xc1", b"\x01" + bytes(8)],
)
def test_garbage_on_the_result_channel(bench, garbage):
    evaluation = bench.do(f"os.write(4, {garbage!r}); return 1")
    assert (evaluation.status, evaluation.evaluator_fault) == ("error", False)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return bytes(2 << 20)", "over 1 MB"),
        ("x = []\nfor _ in range(200): x = [x]\nreturn x", "nested"),
        ("x = []; x.append(x); return x", "contains itself"),
        ("return type('Sneaky', (), {'__reduce__': lambda _: (print, ())})()", "not plain data"),
    ],
)
def test_a_result_out_of_bounds(bench, body, message):
    evaluation = bench.do(body)
    assert evaluation.status == "error" and message in evaluation.error
    assert not evaluation.evaluator_fault


def test_write_does_not_follow_planted_links(bench, tmp_path):
    (tmp_path / "precious").write_text("precious")
    body = f"os.symlink({str(tmp_path)!r}, 'd'); os.symlink('d/precious', 'input')"

    def evaluator(program):
        program.call("f")
        program.write("input", "replaced")
        assert program.run(["cat", "input"]).stdout == "replaced"
        program.write("d/precious", "replaced")

    evaluation = bench.do(body, evaluator)
    assert "d/precious" in evaluation.error and not evaluation.evaluator_fault
    assert (tmp_path / "precious").read_text() == "precious"


def test_threads_and_multiprocessing_work(bench):
    evaluation = bench.score("""
        import multiprocessing
        from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

        def square(x):
            return x * x

        def f():
            total = multiprocessing.Value("i", 0)
            for kind in (multiprocessing.Pool, ProcessPoolExecutor, ThreadPoolExecutor):
                with kind(2) as pool:
                    total.value += sum(pool.map(square, range(4)))
            return total.value
    """)
    assert evaluation.score == 42, evaluation


@pytest.mark.parametrize("machine", ["full", "no namespaces", "bare"])
def test_orphans_that_have_ended_are_no_crowd(tmp_path, machine):
    body = """
        for _ in range(5):
            reading, writing = os.pipe()
            if not os.fork():
                os.fork()
                os._exit(0)
            os.close(writing)
            os.read(reading, 1)
            os.wait()
        return 1
    """
    with Bench(tmp_path, Limits(30, processes=4), machine=machine) as bench:
        assert [bench.do(body).status for _ in range(3)] == ["ok"] * 3
