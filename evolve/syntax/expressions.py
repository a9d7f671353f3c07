"""Features of Python expressions that survive renaming, reordering and new constants."""

import ast
from collections.abc import Collection
from typing import Any

from evolve.syntax import prose
from evolve.syntax.memo import Memo

# Literals, and the globals that usually stand for them.
CONSTANT = "constant"
_COMMUTATIVE = {"Add", "Mult", "BitAnd", "BitOr", "BitXor", "And", "Or", "Eq", "min()", "max()"}
_COMPARISONS = {"LtE": "Lt", "GtE": "Gt", "NotEq": "Eq", "Is": "Eq", "IsNot": "Eq", "NotIn": "In"}
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.GeneratorExp, ast.DictComp)
_EXPRESSIONS = frozenset(ast.expr.__subclasses__())
# A string this long is more likely the substance of the program than a constant in it.
_PROSE_CHARACTERS = 80


class Expressions:
    """A variable is labelled by what it holds, so that naming a subexpression changes nothing.

    What is seen goes to `features` and `reads`, which the caller swaps for each statement.
    """

    def __init__(self, own: Collection[str]) -> None:
        self.own = own
        self.labels: dict[str, str] = {}
        self.features: list[str] = []
        self.reads: list[str] = []
        # What each name held before it was given a label. Copying `labels` for every inner scope
        # would take quadratic time.
        self._earlier: list[tuple[str, str | None]] = []

    def name(self, variable: str, label: str) -> None:
        """Records what a variable holds."""
        self._earlier.append((variable, self.labels.get(variable)))
        self.labels[variable] = label

    def mark(self) -> int:
        """The start of an inner scope, for `undo`."""
        return len(self._earlier)

    def undo(self, mark: int) -> None:
        """Gives the variables the labels that they had at `mark`."""
        while len(self._earlier) > mark:
            variable, label = self._earlier.pop()
            if label is None:
                del self.labels[variable]
            else:
                self.labels[variable] = label

    def note(self, *operation: str) -> str:
        """Adds the features of an operation, which is a label and its parts. Returns the label."""
        self.features += _FEATURES[operation]
        return operation[0]

    def bind(self, target: Any, label: str) -> list[str] | None:
        """The names that a target binds; None if it stores into an object."""
        if type(target) is ast.Name:
            self.name(target.id, label)
            return [target.id]
        if type(target) in (ast.Tuple, ast.List):
            parts = [self.bind(each, "item") for each in target.elts]
            return None if None in parts else [name for part in parts for name in part or ()]
        if type(target) is ast.Starred:
            return self.bind(target.value, "item")
        self.note("store", self.label(target), label)
        return None

    def label(self, node: Any) -> str:
        kind = type(node)
        if kind is ast.Name:
            self.reads.append(node.id)
            return self.labels.get(node.id, CONSTANT)
        if kind is ast.Constant:
            if type(node.value) is str and len(node.value) >= _PROSE_CHARACTERS:
                self.features += prose.features(node.value)
            return CONSTANT
        return _RULES.get(kind, Expressions._other)(self, node)

    def _arithmetic(self, node: Any) -> str:
        operator = type(node.op).__name__
        left, right = self.label(node.left), self.label(node.right)
        # A coefficient or an offset is a constant that has been nudged from 1 or 0.
        if right == CONSTANT and (left == CONSTANT or operator in ("Add", "Sub", "Mult", "Div")):
            return left
        if left == CONSTANT and operator in ("Add", "Mult"):
            return right
        return self.note(operator, left, right)

    def _unary(self, node: Any) -> str:
        operand = self.label(node.operand)
        return operand if operand == CONSTANT else self.note(type(node.op).__name__, operand)

    def _logical(self, node: Any) -> str:
        return self.note(type(node.op).__name__, *[self.label(each) for each in node.values])

    def _comparison(self, node: Any) -> str:
        parts = [self.label(node.left)]
        for each in node.comparators:
            parts.append(self.label(each))
        operator = type(node.ops[0]).__name__
        operator = _COMPARISONS.get(operator, operator)
        return self.note("Lt", *parts[::-1]) if operator == "Gt" else self.note(operator, *parts)

    def _call(self, node: Any) -> str:
        """`math.exp`, `np.exp` and `exp` are one function."""
        function = node.func
        if type(function) is ast.Attribute:
            name, receiver = function.attr, self.label(function.value)
            known = name not in self.own
        else:
            name, receiver = getattr(function, "id", ""), self.label(function)
            known = name not in self.own and name not in self.labels
        if name in self.own:
            self.reads.append(name)
        parts = [] if receiver == CONSTANT else [receiver]
        for each in node.args:
            parts.append(self.label(each))
        for each in node.keywords:
            parts.append(self.label(each.value))
        return self.note(f"{name}()" if known else "call", *parts)

    def _attribute(self, node: Any) -> str:
        owner = self.label(node.value)
        if node.attr in self.own:
            self.reads.append(node.attr)
            return "field"
        return owner if owner == CONSTANT else self.note(f".{node.attr}", owner)

    def _comprehension(self, node: Any) -> str:
        mark = self.mark()
        for loop in node.generators:
            self.note("For", self.label(loop.iter))
            self.bind(loop.target, "item")
            for condition in loop.ifs:
                self.note("If", self.label(condition))
        results = [node.key, node.value] if type(node) is ast.DictComp else [node.elt]
        parts = [self.label(each) for each in results]
        self.undo(mark)
        return self.note("each", *parts)

    def _lambda(self, node: Any) -> str:
        mark = self.mark()
        for argument in node.args.args:
            self.name(argument.arg, "item")
        body = self.label(node.body)
        self.undo(mark)
        return self.note("Lambda", body)

    def _named(self, node: Any) -> str:
        self.name(node.target.id, label := self.label(node.value))
        return label

    def _other(self, node: Any) -> str:
        parts = []
        for field in node._fields:
            value = getattr(node, field)
            for each in value if type(value) is list else (value,):
                if type(each) in _EXPRESSIONS:
                    parts.append(self.label(each))
        # A table of constants is the same table at any length.
        if parts.count(CONSTANT) == len(parts):
            return self.note(type(node).__name__)
        return self.note(type(node).__name__, *parts)


def _features(operation: tuple[str, ...]) -> list[str]:
    label, *parts = operation
    if label in _COMMUTATIVE:
        parts.sort()
        found = [f"{label}>{part}" for part in parts]
    else:
        found = [f"{label}{at}>{part}" for at, part in enumerate(parts)]
    return [*found, f"{label}({','.join(parts)})"]


# Programs share most of their operations, and a string that was seen before need not be hashed.
_FEATURES = Memo(_features, lambda operation: sum(100 + 3 * len(each) for each in operation))
_RULES = {
    ast.BinOp: Expressions._arithmetic,
    ast.UnaryOp: Expressions._unary,
    ast.BoolOp: Expressions._logical,
    ast.Compare: Expressions._comparison,
    ast.Call: Expressions._call,
    ast.Attribute: Expressions._attribute,
    ast.Lambda: Expressions._lambda,
    ast.NamedExpr: Expressions._named,
    **dict.fromkeys(_COMPREHENSIONS, Expressions._comprehension),
}
