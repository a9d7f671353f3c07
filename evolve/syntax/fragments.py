"""Python statements as a graph of what needs what, so that dead code can be left out."""

import ast
import operator
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from evolve.syntax.expressions import Expressions

_EXITS = {ast.Return, ast.Raise, ast.Break, ast.Continue}
_IDLE = {ast.Pass, ast.Import}
_TESTED = {ast.If, ast.While}
_LOOPS = {ast.For, ast.While}
_MANAGED = {ast.With, ast.AsyncWith}
_SHARING = {ast.Global, ast.Nonlocal}
_FRESH = ("List", "Dict", "Set", "set()", "list()", "dict()")
_FILLING = ("append", "add", "extend", "update")
_TESTS: dict[type, Callable[[Any, Any], bool]] = {
    ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Lt: operator.lt, ast.Gt: operator.gt,
}  # fmt: skip
Scope = dict[str, list["Statement"]]


def _fields_among(*wanted: str) -> dict[type, list[str]]:
    kinds = ast.stmt.__subclasses__()
    return {kind: [name for name in wanted if name in kind._fields] for kind in kinds}


_HEADS_OF = _fields_among("test", "iter", "value", "subject")
_BLOCKS_OF = _fields_among("body", "orelse", "finalbody", "handlers", "cases")


@dataclass(eq=False, slots=True)
class Statement:
    """`scopes` are those of the functions around it, the innermost first."""

    scopes: tuple[Scope, ...]
    needs: list["Statement"]
    reads: list[str]
    features: list[str]


class Fragments(NamedTuple):
    """What some top-level code does when it is run, and what it defines."""

    effects: list[Statement]
    definitions: Scope


def fragments_of(tree: ast.Module, lines: Collection[int], own: Collection[str]) -> Fragments:
    """The graph of the statements on `lines`."""
    fragments = Fragments([], {})
    _Walk(fragments, lines, own).block(tree.body)
    return fragments


def live_features(parts: Sequence[Fragments], entries: Collection[str]) -> list[str]:
    """`entries` are the names that an evaluator may use; without any, it may use them all."""
    defined: Scope = {}
    effects: list[Statement] = []
    for part in parts:
        effects += part.effects
        for name, statements in part.definitions.items():
            defined.setdefault(name, []).extend(statements)
    wanted = [name for name in defined if name in entries] or list(defined)
    return _follow([Statement((), effects, wanted, [])], defined)[0]


def _follow(queue: list[Statement], defined: Scope) -> tuple[list[str], set[str]]:
    """The features of these statements and all that they need, and the global names they read.

    It uses up the scopes, so that a name's statements are followed once, however many read it.
    """
    live = set()
    features: list[str] = []
    outer = set()
    for statement in queue:
        if statement in live:
            continue
        live.add(statement)
        features += statement.features
        queue += statement.needs
        for name in statement.reads:
            for scope in statement.scopes:
                if name in scope:
                    queue += scope[name]
                    scope[name].clear()
                    break
            else:
                outer.add(name)
                queue += defined.pop(name, ())
    return features, outer


def _fold(definition: Statement, effects: list[Statement]) -> None:
    """Merges a top-level definition's live statements into it, since nothing else can need them.

    What is cached is then small, and quick to follow.
    """
    features, outer = _follow(effects, {})
    definition.features += features
    definition.reads += outer


class _Walk:
    def __init__(self, top: Fragments, lines: Collection[int], own: Collection[str]) -> None:
        self._top, self._lines, self._see = top, lines, Expressions(own)
        self._scopes: tuple[Scope, ...] = ()
        self._shared: set[str] = set()
        # The statements with an effect in this function or class, which needs them all.
        self._effects = top.effects
        self._in_class = False

    def block(self, nodes: Sequence[Any], control: Statement | None = None) -> None:
        """`control` is the statement that decides whether these run."""
        see, shared = self._see, self._shared
        scope = self._scopes[0] if self._scopes else self._top.definitions
        for node in _reachable(nodes):
            kind = type(node)
            if kind in _SHARING:
                shared.update(node.names)
                continue
            statement = Statement(self._scopes, [control] if control else [], [], [])
            see.reads = statement.reads
            see.features = statement.features if node.lineno in self._lines else []
            names = _RULES.get(kind, _Walk._compound)(self, node, statement)
            # Methods are reached through attributes, perhaps by a library.
            if names is None or self._in_class or (shared and not shared.isdisjoint(names)):
                self._effects.append(statement)
            for name in names or ():
                if name not in shared:
                    scope.setdefault(name, []).append(statement)

    # Each rule returns the names that its statement defines, or None if it has another effect.

    def _assignment(self, node: Any, statement: Statement) -> list[str] | None:
        if node.value is None:
            return []
        see, kind = self._see, type(node)
        label = see.label(node.value)
        if kind is ast.AugAssign:
            label = see.note(type(node.op).__name__, see.label(node.target), label)
        if kind is not ast.Assign or len(node.targets) == 1:
            target = node.targets[0] if kind is ast.Assign else node.target
            return see.bind(target, label) or self._filled(target)
        bound = [see.bind(target, label) or self._filled(target) for target in node.targets]
        return None if None in bound else [name for names in bound for name in names or ()]

    def _expression(self, node: Any, statement: Statement) -> list[str] | None:
        self._see.label(node.value)
        function = getattr(node.value, "func", None)
        return self._filled(function) if getattr(function, "attr", "") in _FILLING else None

    def _filled(self, target: Any) -> list[str] | None:
        """Filling a new local container matters only if something reads it."""
        name = getattr(getattr(target, "value", None), "id", "")
        local = self._scopes and name in self._scopes[0]
        return [name] if local and self._see.labels.get(name) in _FRESH else None

    def _import(self, node: Any, statement: Statement) -> list[str] | None:
        statement.reads += [alias.name for alias in node.names if alias.asname]
        return [alias.asname for alias in node.names if alias.asname]

    def _definition(self, node: Any, statement: Statement) -> list[str] | None:
        see = self._see
        for each in (*node.decorator_list, *getattr(node, "bases", ())):
            see.note("uses", see.label(each))
        outer = self._scopes, self._shared, self._effects, self._in_class
        mark = see.mark()
        if hasattr(node, "args"):
            self._parameters(node.args)
        effects: list[Statement] = []
        self._scopes, self._shared, self._effects = ({}, *self._scopes), set(), effects
        self._in_class = type(node) is ast.ClassDef
        self.block(node.body)
        self._scopes, self._shared, self._effects, self._in_class = outer
        see.undo(mark)
        if self._scopes:
            statement.needs += effects
        else:
            _fold(statement, effects)
        return [node.name]

    def _parameters(self, given: ast.arguments) -> None:
        # Which argument is used where is the whole idea of a short formula.
        named = [*given.posonlyargs, *given.args, *given.kwonlyargs, given.vararg, given.kwarg]
        for default in given.defaults + given.kw_defaults:
            if default:
                self._see.label(default)
        for at, each in enumerate(named):
            if each:
                self._see.name(each.arg, f"arg{at}")

    def _return(self, node: Any, statement: Statement) -> list[str] | None:
        if node.value:
            self._see.note("Return", self._see.label(node.value))
        else:
            self._see.note("Return")
        return None

    def _choice(self, node: Any, statement: Statement) -> list[str] | None:
        self._see.note("If", self._see.label(node.test))
        self.block(node.body, statement)
        if node.orelse:
            self.block(node.orelse, statement)
        return []

    def _compound(self, node: Any, statement: Statement) -> list[str] | None:
        """One with blocks matters only through the statements in them."""
        see, kind, blocks = self._see, type(node), _blocks(node)
        if kind in _LOOPS:
            # What a loop changes no longer holds its first value.
            for name in _assigned(node.body):
                if name in see.labels:
                    see.name(name, "state")
        heads = []
        for name in _HEADS_OF[kind]:
            if head := getattr(node, name):
                heads.append(see.label(head))
        if kind in _MANAGED:
            heads += [see.label(item.context_expr) for item in node.items]
        see.note(kind.__name__, *heads)
        if "iter" in kind._fields:
            see.bind(node.target, "item")
        for block in blocks:
            self.block(block, statement)
        return [] if blocks else None


_RULES = {
    **dict.fromkeys((ast.Assign, ast.AnnAssign, ast.AugAssign), _Walk._assignment),
    **dict.fromkeys((ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef), _Walk._definition),
    ast.Expr: _Walk._expression,
    ast.If: _Walk._choice,
    ast.Return: _Walk._return,
    ast.ImportFrom: _Walk._import,
}


def _blocks(node: Any) -> list[list[ast.stmt]]:
    blocks = []
    for name in _BLOCKS_OF[type(node)]:
        if name in ("handlers", "cases"):
            blocks += [clause.body for clause in getattr(node, name)]
        elif block := getattr(node, name):
            blocks.append(block)
    return blocks


def _assigned(nodes: Sequence[Any]) -> Iterator[str]:
    for node in _reachable(nodes):
        for target in getattr(node, "targets", None) or [getattr(node, "target", None)]:
            yield from (
                each.id for each in getattr(target, "elts", [target]) if hasattr(each, "id")
            )
        for block in _blocks(node):
            yield from _assigned(block)


def _reachable(nodes: Sequence[Any]) -> Iterator[Any]:
    for node in nodes:
        kind = type(node)
        truth = _truth(node.test) if kind in _TESTED else None
        if truth is False or (truth and kind is ast.If):
            yield from _reachable(node.body if truth else node.orelse)
        elif kind not in _IDLE and not (kind is ast.Expr and type(node.value) is ast.Constant):
            yield node
        if kind in _EXITS:
            return


def _truth(test: Any) -> bool | None:
    """None unless the test has the same outcome every time."""
    if type(test) is ast.Constant:
        return bool(test.value)
    if type(test) is ast.BoolOp and type(test.op) is ast.And:
        return False if False in map(_truth, test.values) else None
    if type(test) is ast.Compare and len(test.ops) == 1 and type(test.ops[0]) in _TESTS:
        left = getattr(test.left, "value", None)
        right = getattr(test.comparators[0], "value", None)
        if type(left) in (int, float) and type(right) in (int, float):
            return _TESTS[type(test.ops[0])](left, right)
    return None
