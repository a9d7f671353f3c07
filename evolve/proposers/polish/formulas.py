"""The arithmetic of a short Python program, in pieces that can be swapped."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from evolve.proposers.polish.constants import number_in
from evolve.proposers.polish.printing import printed
from evolve.proposers.polish.source import Files, SourceFile, Span
from evolve.syntax.regions import evolvable

# In longer code, a blind change is almost never a good one.
SHORT_CHARACTERS = 1500
_FUNCTIONS = {"min", "max", "abs", "float"}
_VARIABLE = re.compile(r"(?<![\w.])[^\W\d]\w*")
_OPERATORS = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow)


class Term(NamedTuple):
    """A number-valued part of a formula.

    `parts` are the texts of its operands, and `names` the variables that it reads.
    """

    text: str
    node: ast.expr
    parts: tuple[str, ...]
    names: frozenset[str]
    size: int


@dataclass(frozen=True)
class Formula:
    """An expression that is returned, assigned or compared, with the `variables` it could read."""

    span: Span
    variables: tuple[str, ...]
    terms: tuple[Term, ...]
    compared: bool

    def with_term(self, term: Term, text: str) -> str:
        """The formula with `text` in place of one term."""
        text = printed(self.terms[0].node, {term.node: parsed(text)})
        # As the side of a comparison, a conditional would swallow the other side.
        return f"({text})" if self.compared and " if " in text else text


def tidy(expression: str) -> str:
    """The expression on one line, with only the brackets that it needs."""
    return printed(parsed(expression))


@lru_cache(maxsize=64)
def parsed(expression: str) -> ast.expr:
    """The tree of an expression. It is shared, so it must not be changed."""
    return ast.parse(f"({expression})", mode="eval").body


def is_short(files: Files) -> bool:
    """Whether the evolvable code is short enough to be mutated."""
    return sum(len(evolvable(text)) for text in files.values()) <= SHORT_CHARACTERS


def find_formulas(files: Files) -> list[Formula]:
    """The formulas in the functions of the evolvable regions."""
    return [formula for file in sorted(files.items()) for formula in _in_file(*file)]


@lru_cache(maxsize=512)
def _in_file(path: str, text: str) -> tuple[Formula, ...]:
    file = SourceFile(path, text)
    found = []
    for function in file.tree.body if file.tree else ():
        if isinstance(function, ast.FunctionDef):
            variables = [a.arg for a in function.args.args if _holds_number(a, function)]
            for root, known, compared in _roots(function.body, variables):
                span = file.span(root)
                # A change to a marked formula would leave its range to the wrong number.
                if file.may_change(span) and not file.marks(span) and _is_number(root, known):
                    terms = tuple(_terms(file, root, known))
                    found.append(Formula(span, known, terms, compared))
    return tuple(found)


def _holds_number(argument: ast.arg, function: ast.FunctionDef) -> bool:
    """By its annotation, or else unless it is indexed, iterated over, measured or called."""
    if argument.annotation:
        return getattr(argument.annotation, "id", None) in ("int", "float")
    for node in ast.walk(function):
        match node:
            case (
                ast.Subscript(ast.Name(name))
                | ast.Attribute(ast.Name(name))
                | ast.For(iter=ast.Name(name))
                | ast.comprehension(iter=ast.Name(name))
                | ast.Call(ast.Name("len" | "sum" | "sorted" | "enumerate"), [ast.Name(name)])
                | ast.Call(ast.Name(name))
            ) if name == argument.arg:
                return False
    return True


def _roots(
    body: list[ast.stmt], known: list[str]
) -> Iterator[tuple[ast.expr, tuple[str, ...], bool]]:
    """Each with the variables known there, and whether it is a side of a comparison."""
    for statement in body:
        match statement:
            case ast.Return(ast.expr() as value) | ast.AugAssign(value=value):
                yield value, tuple(known), False
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(
                ast.Name(name), _, ast.expr() as value
            ):
                yield value, tuple(known), False
                if name not in known and _is_number(value, tuple(known)):
                    known = [*known, name]
            case ast.If(test, block, other) | ast.For(_, test, block, other):
                if isinstance(test, ast.Compare):
                    sides = (test.left, *test.comparators)
                    yield from ((side, tuple(known), True) for side in sides)
                yield from _roots(block, known)
                yield from _roots(other, known)


def _is_number(node: ast.expr, variables: tuple[str, ...]) -> bool:
    match node:
        case ast.Name(name):
            return name in variables
        case ast.BinOp(left, op, right):
            sequence = any(isinstance(side, ast.List | ast.Tuple) for side in (left, right))
            return isinstance(op, _OPERATORS) and not sequence
        case ast.IfExp(_, body):
            return _is_number(body, variables)
        case ast.Call(ast.Name(name)):
            return name in _FUNCTIONS
        case ast.Call(ast.Attribute(ast.Name("math"))) | ast.UnaryOp(ast.USub()):
            return True
    return number_in(node) is not None


def _operands(node: ast.expr) -> list[ast.expr]:
    match node:
        # A variable in an exponent can make an integer too long to compute.
        case ast.BinOp(operand, ast.Pow()) | ast.UnaryOp(_, operand) if number_in(node) is None:
            return [operand]
        case ast.BinOp(left, _, right):
            return [left, right]
        case ast.IfExp(ast.Compare(left, _, others), body, orelse):
            return [body, orelse, left, *others]
        case ast.IfExp(_, body, orelse):
            return [body, orelse]
        case ast.Call(_, arguments):
            return arguments
    return []


def _terms(file: SourceFile, node: ast.expr, variables: tuple[str, ...]) -> list[Term]:
    """The node itself first, then all the terms within it."""
    operands = [each for each in _operands(node) if _is_number(each, variables)]
    within = [_terms(file, each, variables) for each in operands]
    span = file.span(node)
    text = file.text[span.start : span.end]
    term = Term(
        text=text,
        node=node,
        parts=tuple(terms[0].text for terms in within),
        names=frozenset(_VARIABLE.findall(text)) - _FUNCTIONS - {"if", "else"},
        size=1 + sum(map(len, within)),
    )
    return [term, *(each for terms in within for each in terms)]
