import asyncio

import psutil
import pytest

from evolve.syntax.regions import EditError
from evolve.syntax.structure import analyse
from evolve.workers.analysis import AnalysisPool


def program(functions):
    return {"p.py": "".join(f"def f{n}(x):\n    return f{n + 1}(x)\n" for n in range(functions))}


def processes():
    children = psutil.Process().children()
    return [c for c in children if c.status() != "zombie" and "analysis" in " ".join(c.cmdline())]


def with_pool(use):
    async def run():
        pool = AnalysisPool()
        try:
            return await use(pool)
        finally:
            await pool.close()

    found = asyncio.run(run())
    assert not processes()
    return found


def test_each_caller_gets_its_own_answer_from_another_process():
    programs = [program(n) for n in (50, 60, 70)]

    async def use(pool):
        await pool.analyse(program(1), ())
        assert not processes()
        await pool.analyse(program(40), ())
        with pytest.raises(EditError, match="without an END"):
            await pool.analyse({"p.py": "# EVOLVE-BLOCK-START\n" + programs[0]["p.py"]}, ())
        first, *others = (asyncio.create_task(pool.analyse(p, {"f0"})) for p in programs)
        await asyncio.sleep(0)
        first.cancel()
        assert len(processes()) == 1
        return await asyncio.gather(*others)

    found = [(each.digest, each.signature) for each in with_pool(use)]
    assert found == [(s.digest, s.signature) for s in (analyse(p, {"f0"}) for p in programs[1:])]


def test_the_first_program_does_not_wait_for_the_process_that_it_starts():
    async def use(pool):
        asked = asyncio.create_task(pool.analyse(program(50), ()))
        await asyncio.sleep(0)
        assert asked.done() and len(processes()) == 1
        return asked.result(), await pool.analyse(program(50), ())

    here, there = with_pool(use)
    assert here == there and here.features.tolist() == there.features.tolist()


def test_a_killed_process_loses_nothing_and_is_replaced():
    async def use(pool):
        await pool.analyse(program(40), ())
        asked = asyncio.create_task(pool.analyse(program(50), ()))
        await asyncio.sleep(0)
        processes()[0].kill()
        found = [await asked, await pool.analyse(program(50), ())]
        assert len(processes()) == 1
        return found

    assert {each.digest for each in with_pool(use)} == {analyse(program(50)).digest}
