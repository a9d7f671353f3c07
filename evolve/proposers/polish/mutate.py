"""Blind changes to a formula. None of them knows anything of a problem."""

import ast
from collections.abc import Callable, Sequence
from itertools import accumulate
from random import Random

from evolve.proposers.base import Proposal, Request
from evolve.proposers.polish.constants import number_in
from evolve.proposers.polish.formulas import Formula, Term, find_formulas, is_short, parsed, tidy
from evolve.proposers.polish.printing import printed
from evolve.proposers.polish.source import rewritten
from pool_store.records import Candidate

MAX_TERMS = 25
# How often what is added goes around the whole formula, where it spoils nothing that works.
AROUND = 0.4
# How often a new constant is exactly 0 or 1, which a draw from a range would never give.
ROUND = 0.4
_BINARY = ("{} + {}", "{} - {}", "{} * {}", "{} / {}", "max({}, {})", "min({}, {})")
_UNARY = ("-{}", "abs({})", "{} ** 2", "abs({}) ** 0.5", "max({}, 0)", "1 / (abs({}) + 1)")


class Mutate:
    """Changes one term of a short Python program, perhaps for a term of another member."""

    name = "mutate"

    def size(self, parent: Candidate) -> int:
        return int(is_short(parent.files) and bool(find_formulas(parent.files)))

    async def propose(self, request: Request) -> Proposal:
        formulas, random = find_formulas(request.files), request.random
        formula = random.choices(formulas, [len(each.terms) for each in formulas])[0]
        term, text = _Mutation(formula, request.inspirations, random).draw()
        files = rewritten(request.files, [(formula.span, formula.with_term(term, text))])
        return Proposal(files, f"{term.text} → {tidy(text)}")


class _Mutation:
    """Each kind of change gives the text to put in a term's place, or None if it does not fit."""

    def __init__(self, formula: Formula, donors: Sequence[Candidate], random: Random) -> None:
        self.formula, self.donors, self.random = formula, donors, random
        self.room = MAX_TERMS - len(formula.terms)

    def draw(self) -> tuple[Term, str]:
        while True:
            change = self.random.choices(_CHANGES, cum_weights=_CUMULATIVE)[0]
            term = self.random.choice(self.formula.terms)
            if change in (_Mutation.grow, _Mutation.split) and self.random.random() < AROUND:
                term = self.formula.terms[0]
            elif change is _Mutation.bend and (numbers := self._numbers()):
                term = self.random.choice(numbers)
            if (text := change(self, term)) and not _is_idle(text):
                return term, text

    def number(self, term: Term) -> str | None:
        value = number_in(term.node)
        if value is None or abs(value) > 1e100:
            return None
        factor = self.random.lognormvariate(0, self.random.choice((0.1, 0.5, 1)))
        return repr(float(f"{value * factor:.3g}")) if value else self._constant()

    def leaf(self, term: Term) -> str | None:
        return self._atom() if term.size <= 3 else None

    def operator(self, term: Term) -> str | None:
        return self._joined(*term.parts) if len(term.parts) == 2 else None

    def grow(self, term: Term) -> str | None:
        return self._joined(term.text, self._operand(self.room - 1)) if self.room >= 2 else None

    def scale(self, term: Term) -> str | None:
        if self.room < 2 or not term.names:
            return None
        return f"{self.random.lognormvariate(0, 0.7):.3g} * ({term.text})"

    def unary(self, term: Term) -> str | None:
        if self.room < 1 or not term.names:
            return None
        return self.random.choice(_UNARY).format(f"({term.text})")

    def branch(self, term: Term) -> str | None:
        if self.room < 4:
            return None
        room = (self.room - 1) // 3
        low, high = self.random.sample([self._operand(room), self._atom()], 2)
        return f"({term.text}) if ({low}) < ({high}) else ({self._operand(room)})"

    def split(self, term: Term) -> str | None:
        """The term on one side of a threshold, and something else on the other."""
        small = (t for t in self.formula.terms if t.names and t.size <= min(3, self.room - 3))
        tests = [*(each.text for each in small), *self.formula.variables]
        if self.room < 4 or not tests:
            return None
        others = [self._atom()]
        if self.room >= term.size + 5:
            others += [self._atom(), self._joined(term.text, self._atom()), f"-({term.text})"]
        low, high = self.random.sample([term.text, self.random.choice(others)], 2)
        return f"({low}) if ({self.random.choice(tests)}) < {self._constant(0)} else ({high})"

    def bend(self, term: Term) -> str | None:
        """A constant becomes a line in one variable, which meets the constant at some value."""
        value = number_in(term.node)
        if not (value and abs(value) < 1e100 and self.room >= 4 and self.formula.variables):
            return None
        share = self.random.choice((-1, 1)) * self.random.uniform(0.05, 0.6)
        slope = value * share / 10 ** self.random.uniform(0.5, 2)
        start, slope = (float(f"{each:.3g}") for each in (value * (1 - share), slope))
        variable = self.random.choice(self.formula.variables)
        return f"{start} {'-' if slope < 0 else '+'} {abs(slope)} * {variable}"

    def hoist(self, term: Term) -> str | None:
        return self.random.choice(term.parts) if term.parts else None

    def borrow(self, term: Term) -> str | None:
        return self._borrowed(max(self.room, 0) + term.size)

    def _numbers(self) -> list[Term]:
        return [each for each in self.formula.terms if number_in(each.node)]

    def _joined(self, *sides: str) -> str:
        return self.random.choice(_BINARY).format(*(f"({s})" for s in self.random.sample(sides, 2)))

    def _constant(self, least_power: int = -1) -> str:
        return repr(float(f"{10 ** self.random.uniform(least_power, 2):.2g}"))

    def _atom(self) -> str:
        variables = self.formula.variables
        if variables and self.random.random() < 0.65:
            return self.random.choice(variables)
        return self.random.choice("01") if self.random.random() < ROUND else self._constant()

    def _operand(self, room: int) -> str:
        draw = self.random.random()
        if draw < 0.3 and (text := self._borrowed(room)):
            return text
        if draw < 0.5 and room >= 3:
            return self._joined(self._atom(), self._atom())
        return self._atom()

    def _borrowed(self, room: int) -> str | None:
        donor = self.random.choice(self.donors).files if self.donors else {}
        formulas, known = find_formulas(donor) if is_short(donor) else [], {*self.formula.variables}
        terms = [t for f in formulas for t in f.terms if 1 < t.size <= room and t.names <= known]
        return self.random.choice(terms).text if terms else None


_WEIGHTS: dict[Callable[[_Mutation, Term], str | None], float] = {
    _Mutation.number: 1,
    _Mutation.leaf: 2,
    _Mutation.operator: 2,
    _Mutation.grow: 4,
    _Mutation.scale: 0.4,
    _Mutation.unary: 0.4,
    _Mutation.branch: 1,
    _Mutation.split: 2,
    _Mutation.bend: 2,
    _Mutation.hoist: 1.5,
    _Mutation.borrow: 2,
}
_CHANGES, _CUMULATIVE = list(_WEIGHTS), list(accumulate(_WEIGHTS.values()))


def _is_idle(text: str) -> bool:
    """Whether a new term computes with constants alone, or sets something against itself."""
    match parsed(text):
        case ast.BinOp(left, ast.Mult(), right):
            return _are_numbers(left, right)
        case ast.IfExp(_, left, right) if _are_alike(left, right):
            return True
        case (
            ast.BinOp(left, _, right)
            | ast.Call(_, [left, right])
            | ast.IfExp(ast.Compare(left, _, [right]))
        ):
            return _are_numbers(left, right) or _are_alike(left, right)
    return False


def _are_alike(left: ast.expr, right: ast.expr) -> bool:
    return type(left) is type(right) and printed(left) == printed(right)


def _are_numbers(*nodes: ast.expr) -> bool:
    return all(number_in(node) is not None for node in nodes)
