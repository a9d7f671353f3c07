"""Runs written straight to the store, of any size, with made-up scores."""

from contextlib import closing, contextmanager
from dataclasses import replace
from random import Random
from threading import Thread

from evaluators.recipe import Recipe
from evolve import config
from evolve.analysis.report.server import ReportServer
from evolve.runs.folder import RunFolder
from evolve.runs.state import SavedState
from evolve.runs.stored import StoredRun
from evolve.settings import Settings
from pool_store.records import Call, Candidate, Header

PROBLEM = {
    "name": "simulated",
    "description": "Return a large number.",
    "direction": "maximize",
    "target": None,
    "objectives": {},
    "noisy": False,
}


class Simulation:
    def __init__(self, writer, state, sign):
        self._writer, self._state, self._sign = writer, state, sign
        self._best = None

    def add(self, *records, **counters):
        records = [_signed(each) if isinstance(each, Candidate) else each for each in records]
        for own in (record for record in records if isinstance(record, Candidate)):
            self._state["counters"]["finished"] += own.origin == "model"
            if own.origin == "seed":
                self._state["population"]["baseline"] = own.id
            if own.score is not None and (
                self._best is None or self._sign * own.score > self._best
            ):
                self._best, self._state["population"]["best"] = self._sign * own.score, own.id
        self._state["counters"].update(counters)
        self._writer.commit(records, self._state)


def _signed(candidate):
    """Every valid candidate has a signature."""
    if candidate.status != "ok" or candidate.signature:
        return candidate
    return replace(candidate, signature=bytes(256))


@contextmanager
def simulation(folder, **problem):
    problem = {**PROBLEM, **problem}
    sign = 1 if problem["direction"] == "maximize" else -1
    state = SavedState().to_json()
    folder.mkdir(parents=True, exist_ok=True)
    run = RunFolder.new(str(folder), None, "")
    header = Header(problem, config.storable(Settings()), state)
    with closing(run.create(header, Recipe())) as writer:
        yield Simulation(writer, state, sign)


def seed(score=0.0, **fields):
    fields = {"files": {"seed.py": "def value():\n    return 0\n"}, "p_creativity": 4.0, **fields}
    return Candidate(id=0, status="ok", origin="seed", score=score, created=0.0, **fields)


def free_step(id, parent, score, origin="tune", **fields):
    fields = {"origin": origin, "model": None, "operator": None, "tokens": 0, **fields}
    return written(id, parent, score, **fields)[1]


def written(id, parent, score, text=None, **fields):
    """A model's candidate and the call that bought it."""
    text = text or f"def value():\n    return {score}\n"
    usual = Candidate(
        id=id,
        status="error" if score is None else "ok",
        parent=parent,
        score=score,
        files={"seed.py": text},
        model="simulated",
        operator="refine",
        tokens=100,
        p_creativity=None if score is None else 1.0,
    )
    call = Call(
        key=f"candidate/{id}",
        purpose="candidate",
        model="simulated",
        prompt=[{"role": "user", "content": f"Prompt for {id}: improve {parent}."}],
        reply=text,
        prompt_tokens=80,
        reply_tokens=20,
        cost=0.0,
        candidate=id,
        request={"base": parent},
        created=float(id),
    )
    return call, replace(usual, **fields)


def random_walk(size, sign=1):
    """The records of a search whose parents come from the four best."""
    random, top = Random(0), [(0.0, 0)]
    yield seed(100.0)
    for id in range(1, size + 1):
        merit, parent = random.choice(top)
        status = random.choices(["ok", "duplicate", "error", "invalid"], [12, 3, 2, 1])[0]
        merit += random.gauss(-2.5, 3) / id**0.4
        score = 100 + sign * merit if status == "ok" else None
        yield from written(
            id,
            parent,
            score,
            status=status,
            operator=random.choice(["refine", "refine", "combine", "afresh"]),
            p_creativity=score and 4 * random.betavariate(2, 2 + id**0.2),
        )
        if score is not None:
            top = sorted([*top, (merit, id)])[-4:]


@contextmanager
def served(folder, port=0):
    run = StoredRun.at(RunFolder.existing(folder))
    with closing(run.reader), ReportServer(run, port) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
