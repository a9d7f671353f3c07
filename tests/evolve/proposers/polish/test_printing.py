"""The quick printer, against the standard library's."""

import ast
from itertools import product

from evolve.proposers.polish.formulas import find_formulas, parsed, tidy

SIGNS = ["+", "-", "*", "/", "//", "%", "@", "**", "|", "^", "&", "<<", ">>", "and", "or"]
TESTS = ["==", "!=", "<", "<=", ">", ">=", "is", "is not", "in", "not in"]
SHAPES = [
    *(f"A {sign} B" for sign in SIGNS + TESTS),
    *("-A", "+A", "~A", "not A", "A < 1 <= B", "A if B else 0", "0 if A else B", "lambda: A"),
    *("f(A, *B, key=A, **B)", "A(B)", "A.real", "A[B:]", "(A, B)", "[A]", "(n := A)", "await A"),
    *("yield A", "sum(A for i in B)", "1e999", "1e-07", "0x10", "2j", "True", "'text'"),
]


def filled(shape, first, second):
    return shape.replace("A", f"({first})").replace("B", f"({second})")


def test_every_nesting_of_two_expressions_is_written_as_ast_unparse_does():
    for outer, inner in product(SHAPES, SHAPES):
        text = filled(outer, filled(inner, "x", "2"), filled(inner, "0.5", "y"))
        assert tidy(text) == ast.unparse(parsed(text))


def test_a_swapped_term_gets_only_the_brackets_that_it_needs():
    code = "def f(x, y, z):\n    if (x) * max(y, 1) < -z:\n        return 0\n"
    left, right, _ = find_formulas({"p.py": code})
    assert [left.with_term(term, "a + b") for term in left.terms] == [
        "a + b",
        "(a + b) * max(y, 1)",
        "x * (a + b)",
        "x * max(a + b, 1)",
        "x * max(y, a + b)",
    ]
    assert right.with_term(right.terms[0], "a if b else c") == "(a if b else c)"
