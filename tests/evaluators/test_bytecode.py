"""A program that is compiled ahead of its process behaves as the file would."""

import marshal
import os
import sys
import traceback

import pytest

from evaluators.jobs import Limits
from evaluators.sandbox import precompile
from evaluators.sandbox.bytecode import Compiler
from tests.support.scoring import Bench

PATH = "/folder/p.py"
HELPERS = "".join(f"def g{n}(x):\n    return x + {n}\n\n" for n in range(8))


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    with Bench(tmp_path_factory.mktemp("bytecode")) as bench:
        yield bench


def variant(source):
    """The code for a source whose other definitions the compiler has met."""
    compiler = Compiler()
    compiler.compile(PATH, source + "\npass\n")
    return compiler.compile(PATH, source)


def names_after(codes):
    names = {}
    for code in codes:
        exec(marshal.loads(code), names)
    return names


def test_variants_share_the_code_of_unchanged_definitions():
    compiler = Compiler()
    first, second, third = (
        compiler.compile(PATH, f"{HELPERS}def f():\n    return g7({n})\n") for n in range(3)
    )
    assert len(first) == 1
    assert [a is b for a, b in zip(second, third, strict=True)] == [True] * 8 + [False]
    assert [names_after(codes)["f"]() for codes in (first, second, third)] == [7, 8, 9]


def test_a_part_keeps_its_file_and_line_numbers():
    codes = variant(f'"""Doc."""\n{HELPERS}@staticmethod\ndef f():\n    return 1 / 0\n')
    names = names_after(codes)
    with pytest.raises(ZeroDivisionError) as caught:
        names["f"]()
    frame = traceback.extract_tb(caught.tb)[-1]
    assert len(codes) == 10 and names["__doc__"] == "Doc."
    assert (frame.filename, frame.lineno) == (PATH, 28)


@pytest.mark.parametrize(
    ("source", "value"),
    [
        (f'{HELPERS}TEXT = """\ndef h(): pass\n"""\ndef f(): return TEXT', "\ndef h(): pass\n"),
        (f"{HELPERS}@(\n  lambda f: lambda: 2\n)\ndef f(): return 1", 2),
        (f"from __future__ import annotations\n{HELPERS}def f(x: Unknown = 3): return x", 3),
        (f"BIG = 1e18\n{HELPERS}def g(): return 1e18\ndef f(): return g() is BIG", True),
    ],
    ids=["in a string", "long decorator", "future", "identity"],
)
def test_a_file_that_cannot_be_cut_is_compiled_whole(source, value):
    assert names_after(variant(source))["f"]() == value


@pytest.mark.parametrize(
    "source",
    [
        f"x = 1\n{HELPERS}global x\n",
        f"{HELPERS}def f(:\n",
        f"{HELPERS}x = '\ud800'\n",
        "# coding: latin-1\nx = 'é'\n",
        f"{HELPERS}def f(): return [x for x in {{8, 0, 16}}]",
    ],
    ids=["late global", "syntax", "surrogate", "encoding", "set"],
)
def test_what_is_unusual_is_left_to_the_programs_process(source):
    assert variant(source) is None


def test_a_warning_is_in_the_output_of_every_variant(bench):
    for n in range(3):
        evaluation = bench.score(f"{HELPERS}def h(x):\n    return x is 1\ndef f():\n    return {n}")
        assert evaluation.score == n and evaluation.output.count("SyntaxWarning") == 1


def test_a_file_that_the_evaluator_rewrote_is_the_one_that_runs(bench):
    def evaluator(program):
        program.write("program.py", "def f(): return 2")
        return program.call("f")

    assert bench.score("def f(): return 1", evaluator).score == 2


def test_the_evaluators_optimisation_does_not_reach_the_program(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONOPTIMIZE", "1")
    with Bench(tmp_path) as bench:
        assert "AssertionError" in bench.score("def f(): assert False").error


def test_the_evaluators_warning_filters_do_not_reach_the_program(tmp_path):
    prelude = "import warnings; warnings.simplefilter('ignore')"
    with Bench(tmp_path, prelude=prelude) as bench:
        assert "SyntaxWarning" in bench.score("def f(): return 1 is 1").output


def nested_finally(depth):
    lines = ["def g(x):"]
    for level in range(1, depth + 1):
        margin = " " * level
        lines += [f"{margin}try:", *[f"{margin} if x: return 1"] * 3, f"{margin}finally:"]
    return "\n".join([*lines, " " * (depth + 1) + "pass\n"])


@pytest.mark.parametrize(
    "costly",
    ["x = " + "+".join(["'a'*4096"] * 500) + "\n", nested_finally(9)],
    ids=["folded constants", "nested finally"],
)
def test_what_compiling_takes_counts_against_the_program(tmp_path, costly):
    with Bench(tmp_path, Limits(30, memory_mb=100)) as bench:
        evaluation = bench.score(f"{costly}def f(): return 1")
        assert (evaluation.status, evaluation.evaluator_fault) == ("memory", False)
        assert bench.score("def f(): return 2").score == 2


@pytest.mark.parametrize("lines", [2000, 5000], ids=["large code", "long source"])
def test_a_long_program(bench, lines):
    assert bench.score("x=0\n" + "x+=1+x-x\n" * lines + "def f(): return x").score == lines


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux compiles ahead")
def test_a_compiling_process_that_dies_is_replaced(monkeypatch):
    monkeypatch.setattr(precompile, "_MOST_SECONDS", 30)
    compiler = precompile.Precompiler("/folder", os.environ)
    assert names_after(compiler.compile("p.py", "x = 1"))["x"] == 1
    compiler._process.kill()
    compiler._process.wait()
    assert compiler.compile("p.py", "x = 2") is None
    assert names_after(compiler.compile("p.py", "x = 3"))["x"] == 3
    compiler.stop()
