"""Searches on three Ray nodes, of which only the coordinator's can see the problem."""

import json
import signal
import sys
from collections import Counter
from contextlib import suppress
from importlib.metadata import distribution
from pathlib import Path

import psutil
import pytest

import evolve
from tests.support.cluster import (
    ADDRESS,
    NETWORK,
    TOKEN,
    Cluster,
    addresses_tried,
    finished,
    traced,
    wait_until,
)
from tests.support.harness import EVOLVE, counting, exported, model_flags, write_problem

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600), pytest.mark.xdist_group("ray")]

HERE = Path(__file__).parent
ROOT = HERE.parents[2]
KEY = "sk-key-of-the-cluster-test-91d2"
# Each host notes the programs that it begins, and keeps 10, 11 and 12 until it is told.
HELD = """import os, time
    value = program.call('value')
    with open(os.environ['TMPDIR'] + '/begun', 'a') as notes:
        print(value, file=notes)
    while value in (10, 11, 12) and not os.path.exists({release!r}):
        time.sleep(0.05)
    return value"""


@pytest.fixture(scope="module")
def cluster():
    with Cluster() as cluster:
        cluster.start_head(dashboard=True)
        cluster.add_node(gpus=2)
        cluster.add_node()
        yield cluster


def begun(host):
    notes = host.folder / "tmp/begun"
    return [int(word) for word in notes.read_text().split()] if notes.exists() else []


def scored(out):
    return len(evolve.open_run(out).candidates()) if (out / "best.py").exists() else 0


def read_until(stream, words):
    lines = []
    for line in stream:
        lines.append(line)
        if words in line:
            return "".join(lines)
    raise AssertionError("".join(lines))


def test_the_contract_and_what_is_particular_to_ray(cluster):
    files = (HERE / "test_contract.py", HERE / "on_ray.py")
    options = ("-q", "-p", "no:cacheprovider", f"--basetemp={cluster.desk}/pytest")
    run = cluster.head.start(
        sys.executable,
        "-m",
        "pytest",
        *options,
        *files,
        env={"TEST_RAY_ADDRESS": ADDRESS},
        cwd=ROOT,
    )
    done = finished(run, 500)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_example_runs_as_a_submitted_job(cluster):
    reply = "```\ndef tour(cities):\n    return sorted(range(60), key=cities.__getitem__)\n```"
    with cluster.head.serving([reply]) as server:
        printed = cluster.head.check(
            *("ray", "job", "submit", "--address=http://127.0.0.1:8265"),
            *("--working-dir", ROOT / "examples", "--", "python", "ray_search.py", "--ray=auto"),
            *(*model_flags(server), "--max-candidates=1", f"--out={cluster.desk}/job"),
        )
    assert "Shortest tour" in printed
    assert evolve.open_run(cluster.desk / "job").best.id == 1


def test_a_node_dies_and_another_joins_and_the_counts_are_exact(cluster):
    head, victim, total = cluster.head, cluster.hosts[2], 40
    release, out = cluster.root / "release", cluster.desk / "proof"
    problem = write_problem(cluster.desk / "held", HELD.format(release=str(release)))
    assert victim.check("ls", "-A", cluster.desk) == ""
    with head.serving(counting) as server:
        server.limit = 12
        run = head.start(
            *(*EVOLVE, "run", problem, "--model=openai/scripted", "--api-base", server.public_url),
            *("--ray", ADDRESS, "--max-candidates", total, "--concurrency=6", "--timeout=400"),
            *("--out", out, "--json"),
            env={"OPENAI_API_KEY": KEY},
        )
        # The victim dies during an evaluation and a call, with no other node free to take over.
        wait_until(lambda: all({10, 11, 12} & set(begun(host)) for host in cluster.hosts))
        (interrupted,) = {10, 11, 12} & set(begun(victim))
        wait_until(lambda: victim.address in server.waiting and len(server.callers) == 12)
        victim.kill()
        said = read_until(run.stderr, "Lost the Ray node")
        newcomer = cluster.add_node()
        said += read_until(run.stderr, "has joined")
        wait_until(lambda: interrupted in begun(newcomer))
        release.touch()
        server.limit = float("inf")
        done = finished(run)

    assert done.returncode == 0, said + done.stderr
    assert json.loads(done.stdout)["candidates"] == len(server.requests) == total
    rows = exported(out)
    assert [row["id"] for row in rows] == list(range(total + 1))
    assert sorted(row["score"] for row in rows) == list(range(total + 1))
    runs = Counter(value for host in cluster.hosts for value in begun(host))
    assert runs == Counter([*range(total + 1), interrupted])
    node_of = {row["score"]: row["node"] for row in rows}
    assert len({node_of[value] for value in begun(newcomer)}) == 1
    assert len({node_of[value] for value in (10, 11, 12)}) == 3
    assert {host.address for host in cluster.hosts} >= set(server.callers) >= {newcomer.address}
    assert {headers["Authorization"] for headers in server.headers} == {f"Bearer {KEY}"}

    jobs = head.check("ray", "job", "list", "--address=http://127.0.0.1:8265")
    assert "DRIVER" in jobs
    written = [path.read_bytes() for path in cluster.root.rglob("*") if path.is_file()]
    for secret in (KEY, TOKEN):
        assert not any(secret.encode() in text for text in [jobs.encode(), *written])
    wait_until(lambda: not list(cluster.root.glob("[124]/tmp/evolve-*")))


def test_an_unreachable_cluster_is_a_clear_error(cluster):
    problem = write_problem(cluster.desk / "plain")
    with cluster.head.serving(counting) as server:
        done = cluster.head.run(*EVOLVE, "run", problem, *model_flags(server), "--ray=127.0.0.1:9")
    assert (done.returncode, server.requests) == (2, [])
    assert "cannot reach the Ray cluster at 127.0.0.1:9" in done.stderr


def test_another_version_on_a_node_is_a_clear_error(cluster):
    node, problem = cluster.hosts[1], write_problem(cluster.desk / "plain")
    (installed,) = [f.locate() for f in distribution("evolve-search").files if f.name == "METADATA"]
    (node.folder / "METADATA").write_text("Name: evolve-search\nVersion: 0.0.1\n")
    node.check("mount", "--bind", node.folder / "METADATA", installed)
    with cluster.head.serving(counting) as server:
        done = cluster.head.run(*EVOLVE, "run", problem, *model_flags(server), "--ray=auto")
    node.check("umount", installed)
    assert (done.returncode, server.requests) == (2, [])
    assert f"({node.address}) has evolve-search 0.0.1 where this machine has" in done.stderr


def test_a_run_outlives_a_signal_and_then_its_cluster(cluster):
    problem, out = write_problem(cluster.desk / "plain"), cluster.desk / "stopped"
    with cluster.head.serving(counting) as server:
        server.limit = 3
        flags = (*model_flags(server), "--ray=auto", "--max-candidates=9", "--out", out, "--json")
        run = cluster.head.start(*EVOLVE, "run", problem, *flags)
        wait_until(lambda: scored(out) == 4)
        (coordinator,) = [p for p in cluster.head.processes() if p.ppid() == run.pid]
        coordinator.send_signal(signal.SIGTERM)
        done = finished(run)
        assert (done.returncode, json.loads(done.stdout)["stop_reason"]) == (130, "interrupted")

        server.limit = 6
        hasty = {"RAY_gcs_rpc_server_reconnect_timeout_s": "5"}
        run = cluster.head.start(*traced(cluster.root / "trace"), *EVOLVE, "resume", out, env=hasty)
        wait_until(lambda: scored(out) == 7)
        (driver,) = [p for p in cluster.head.processes() if "cluster.driver" in str(p.cmdline())]
        for process in cluster.head.processes():
            with suppress(psutil.NoSuchProcess):
                if process.name() in ("gcs_server", "raylet"):
                    process.kill()
        # Until Ray gives up on its head, the other nodes may go on working.
        wait_until(lambda: driver not in cluster.head.processes(), 150)
        server.limit = 9
        done = finished(run)
        assert (done.returncode, "lost the Ray cluster" in done.stderr) == (1, True), done.stderr
        tried = addresses_tried(cluster.root / "trace")
        assert all(host.startswith((NETWORK, "127.0.0.1")) and port != 53 for host, port in tried)
        assert (cluster.head.address, 6379) in tried

        done = cluster.head.run(*EVOLVE, "resume", out, "--ray=off", "--json")
    assert json.loads(done.stdout)["candidates"] == len(server.requests) == 9
    assert sorted(row["score"] for row in exported(out)) == list(range(10))


def test_a_head_alone_asks_for_nodes_and_idle_ones_are_left():
    with Cluster() as cluster:
        cluster.start_head(cpus=0)
        script = cluster.head.start(
            sys.executable, HERE / "on_autoscaler.py", write_problem(cluster.desk / "p"), ADDRESS
        )
        for _ in range(2):
            read_until(script.stdout, "a node is wanted")
            cluster.add_node()
        read_until(script.stdout, "end the nodes")
        for host in cluster.hosts[1:]:
            for process in host.processes():
                with suppress(psutil.NoSuchProcess):
                    if process.name() == "raylet":
                        process.terminate()
        done = finished(script)
    assert done.returncode == 0, done.stderr


def test_a_cluster_of_our_own_tries_no_outside_address_and_leaves_nothing():
    with (
        Cluster() as alone,
        alone.head.serving(["```\ndef tour(cities): return []\n```"]) as server,
    ):
        host, log = alone.head, alone.root / "trace"
        before = set(Path("/tmp").glob("evolve-ray-*"))
        example = (sys.executable, ROOT / "examples/ray_search.py", *model_flags(server))
        printed = host.check(*traced(log), *example, "--max-candidates=1", f"--out={alone.desk}/a")
        assert "Shortest tour" in printed
        tried = addresses_tried(log)
        assert len(tried) > 3
        assert {address for address, _ in tried} <= {"127.0.0.1", "::1"}
        assert 53 not in {port for _, port in tried}
        assert host.processes() == []
        assert set(Path("/tmp").glob("evolve-ray-*")) <= before
        assert list((host.folder / "tmp").iterdir()) == []
        assert [path.name for path in (host.folder / "home").iterdir()] == [
            "ray_bootstrap_config.yaml"
        ]
