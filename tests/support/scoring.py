"""A scorer on a thread of its own, whose evaluator each test supplies job by job."""

import asyncio
import errno
import json
import sys
import textwrap
import threading
import time

import cloudpickle
import psutil

from evaluators.jobs import Job, Limits
from evaluators.recipe import Recipe
from evaluators.scorer import Scorer

PROBLEM = """
import pickle
from evaluators.problem import Problem

def evaluate(program):
    return pickle.loads(bytes.fromhex(program.warm_start))(program)

problem = Problem(description="A test.", evaluate=evaluate, **{fields!r})
"""
# The calls that each kind of machine refuses.
MACHINES = {
    "full": (),
    "no namespaces": ("unshare",),
    "no mounts": ("mount",),
    "no landlock": (444,),
    "no seccomp": ("seccomp",),
    "bare": ("unshare", 444, "seccomp"),
}


class Bench:
    def __init__(
        self, folder, limits=None, *, machine="full", slots=1, hidden=(), prelude="", **fields
    ):
        self.problem_file = folder / "problem.py"
        self.problem_file.write_text(prelude + PROBLEM.format(fields=fields))
        self.scorer = Scorer(Recipe(self.problem_file), limits or Limits(30), slots, hidden)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._serve, args=[MACHINES[machine]], daemon=True)

    def __enter__(self):
        self._thread.start()
        try:
            self.isolation = self.submit(self.scorer.start()).result()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        self.submit(self.scorer.close()).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _serve(self, refused):
        # A filter binds only this thread and the processes that it starts.
        if refused and sys.platform == "linux":
            import pyseccomp

            calls = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
            for call in refused:
                calls.add_rule(pyseccomp.ERRNO(errno.EPERM), call)
            calls.load()
        self._loop.run_forever()

    def submit(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop)

    def begin(self, code, evaluator=None, seed=0):
        files = code if isinstance(code, dict) else {"program.py": textwrap.dedent(code)}
        pickled = cloudpickle.dumps(evaluator or (lambda program: program.call("f")))
        job = Job(files, seed=seed, construction=json.dumps(pickled.hex()))
        return self.submit(self.scorer.evaluate(job))

    def score(self, code, evaluator=None, seed=0):
        return self.begin(code, evaluator, seed).result()

    def do(self, body, evaluator=None):
        """Score a program whose function `f` has this body."""
        return self.score(function(body), evaluator)

    def observe(self, code, action, seed=0):
        """What `action(program)` returns in the evaluator's process."""

        def evaluator(program):
            from evaluators.problem import Result

            return Result(0, construction=cloudpickle.dumps(action(program)).hex())

        evaluation = self.score(code, evaluator, seed)
        assert evaluation.status == "ok", evaluation
        return cloudpickle.loads(bytes.fromhex(json.loads(evaluation.construction)))


def function(body):
    lines = textwrap.indent(textwrap.dedent(body).strip(), "    ")
    return f"import os, signal, subprocess, sys, time\ndef f(*args):\n{lines}\n"


def in_the_server(statement):
    """A problem's prelude that has the fork server run this statement first."""
    boot = f"starting._BOOT.replace('from evaluators', {statement!r} + '; from evaluators')"
    return f"from evaluators.sandbox import starting\nstarting._BOOT = {boot}\n"


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()) and time.monotonic() < deadline:
        time.sleep(0.01)
    return outcome


def running(marker):
    """The live processes whose command line holds this word."""
    processes = psutil.process_iter(["cmdline"])
    return [process for process in processes if marker in (process.info["cmdline"] or ())]
