"""A program that is compiled ahead of its process behaves as the file would."""

import marshal
import traceback

import pytest

from evaluators.sandbox.bytecode import MOST_CHARACTERS, Compiler
from tests.support.scoring import Bench

HELPERS = "".join(f"def g{n}(x):\n    return x + {n}\n\n" for n in range(8))


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    with Bench(tmp_path_factory.mktemp("bytecode")) as bench:
        yield bench


def variant(source):
    """The code for a source whose other definitions the compiler has met."""
    compiler = Compiler("/folder")
    compiler.compile("p.py", source + "\npass\n")
    return compiler.compile("p.py", source)


def names_after(codes):
    names = {}
    for code in codes:
        exec(marshal.loads(code), names)
    return names


def test_variants_share_the_code_of_unchanged_definitions():
    compiler = Compiler("/folder")
    first, second, third = (
        compiler.compile("p.py", f"{HELPERS}def f():\n    return g7({n})\n") for n in range(3)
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
    assert (frame.filename, frame.lineno) == ("/folder/p.py", 28)


@pytest.mark.parametrize(
    ("source", "value"),
    [
        (f'{HELPERS}TEXT = """\ndef h(): pass\n"""\ndef f(): return TEXT', "\ndef h(): pass\n"),
        (f"{HELPERS}@(\n  lambda f: lambda: 2\n)\ndef f(): return 1", 2),
        (f"from __future__ import annotations\n{HELPERS}def f(x: Unknown = 3): return x", 3),
    ],
    ids=["in a string", "long decorator", "future"],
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
        "x = " + "-" * 5000 + "1\n",
        "x = 1\n" * MOST_CHARACTERS,
    ],
    ids=["late global", "syntax", "surrogate", "encoding", "deep", "long"],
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
