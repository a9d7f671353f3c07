"""Expressions as text, exactly as `ast.unparse` writes them, and several times as fast."""

import ast
import math
from collections.abc import Callable, Mapping
from typing import Any

# How tightly each kind of expression binds.
_TEST, _OR, _AND, _NOT, _COMPARE, _BIT_OR, _BIT_XOR, _BIT_AND = range(8)
_SHIFT, _SUM, _PRODUCT, _SIGN, _POWER, _AWAIT, _ATOM = range(8, 15)
_OPERATORS: dict[type, tuple[str, int]] = {
    ast.Or: (" or ", _OR), ast.And: (" and ", _AND), ast.Not: ("not ", _NOT),
    ast.BitOr: (" | ", _BIT_OR), ast.BitXor: (" ^ ", _BIT_XOR), ast.BitAnd: (" & ", _BIT_AND),
    ast.LShift: (" << ", _SHIFT), ast.RShift: (" >> ", _SHIFT),
    ast.Add: (" + ", _SUM), ast.Sub: (" - ", _SUM),
    ast.Mult: (" * ", _PRODUCT), ast.MatMult: (" @ ", _PRODUCT), ast.Div: (" / ", _PRODUCT),
    ast.FloorDiv: (" // ", _PRODUCT), ast.Mod: (" % ", _PRODUCT),
    ast.UAdd: ("+", _SIGN), ast.USub: ("-", _SIGN), ast.Invert: ("~", _SIGN),
    ast.Pow: (" ** ", _POWER),
}  # fmt: skip
_COMPARISONS = {
    ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=",
    ast.Is: "is", ast.IsNot: "is not", ast.In: "in", ast.NotIn: "not in",
}  # fmt: skip


def printed(node: ast.expr, swaps: Mapping[ast.expr, ast.expr] | None = None) -> str:
    """The text of an expression, in which some operands may be swapped for others."""
    return _Printer(swaps or {}).text(node)


class _Printer:
    """Each rule gives a text, and how tightly that binds."""

    def __init__(self, swaps: Mapping[ast.expr, ast.expr]) -> None:
        self._swaps = swaps

    def text(self, node: Any, least: int = _TEST) -> str:
        """In brackets, if it binds less tightly than `least`."""
        node = self._swaps.get(node, node)
        kind = type(node)
        if kind is ast.Name:
            return str(node.id)
        if kind is ast.Constant and type(node.value) in (int, float) and node.value < math.inf:
            return repr(node.value)
        text, binding = _RULES.get(kind, _Printer._other)(self, node)
        return f"({text})" if binding < least else text

    def _binary(self, node: ast.BinOp) -> tuple[str, int]:
        sign, binding = _OPERATORS[type(node.op)]
        left, right = (binding + 1, binding) if binding == _POWER else (binding, binding + 1)
        return f"{self.text(node.left, left)}{sign}{self.text(node.right, right)}", binding

    def _unary(self, node: ast.UnaryOp) -> tuple[str, int]:
        sign, binding = _OPERATORS[type(node.op)]
        return sign + self.text(node.operand, binding), binding

    def _conditional(self, node: ast.IfExp) -> tuple[str, int]:
        body, test = self.text(node.body, _OR), self.text(node.test, _OR)
        return f"{body} if {test} else {self.text(node.orelse)}", _TEST

    def _comparison(self, node: ast.Compare) -> tuple[str, int]:
        text = self.text(node.left, _BIT_OR)
        for test, side in zip(node.ops, node.comparators, strict=True):
            text += f" {_COMPARISONS[type(test)]} {self.text(side, _BIT_OR)}"
        return text, _COMPARE

    def _call(self, node: ast.Call) -> tuple[str, int]:
        arguments = [self.text(each) for each in node.args + node.keywords]
        return f"{self.text(node.func, _ATOM)}({', '.join(arguments)})", _ATOM

    def _other(self, node: ast.AST) -> tuple[str, int]:
        """What a formula seldom has, and has no term within."""
        if isinstance(node, ast.BoolOp):
            return ast.unparse(node), _OPERATORS[type(node.op)][1]
        return ast.unparse(node), _LOOSE.get(type(node), _ATOM)


_LOOSE: dict[type, int] = {ast.Lambda: _TEST, ast.Await: _AWAIT}
_RULES: dict[type, Callable[[_Printer, Any], tuple[str, int]]] = {
    ast.BinOp: _Printer._binary,
    ast.UnaryOp: _Printer._unary,
    ast.IfExp: _Printer._conditional,
    ast.Compare: _Printer._comparison,
    ast.Call: _Printer._call,
}
