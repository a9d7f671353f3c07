"""Candidates as templates see them."""

import re
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

from evolve.proposers.llm.prompts.opening import Function, sole_function
from evolve.syntax.outline import outline
from evolve.syntax.regions import Layout, evolvable, lines_of, marker_in
from evolve.syntax.tokens import language_of
from evolve.text import cause, clipped, fenced, number, one_line
from pool_store.records import Candidate

WHOLE_LINES = 30
EXCERPT_CHARACTERS = 3000
# For a program that the model is likely to build on.
LONG_EXCERPT_CHARACTERS = 12_000
GIST_CHARACTERS = 120
OUTLINE_CHARACTERS = 800
MOST_CASES = 40
_NO_IDEA = ("#", "//", '"""', "def ", "import ", "from ")
# The lines that an excerpt shows on either side of a new one.
CONTEXT = 2
# Given a byte for each line, 0 if it is new: new lines that are too close for a gap between them.
_STRETCH = re.compile(rb"\x00+(?:\x01{1,%d}\x00+)*" % (2 * CONTEXT))


@dataclass(frozen=True)
class FileView:
    """A file. If it is too long to show whole, `part` has the lines to show, counted from 0."""

    path: str
    text: str
    editable: bool = True
    changed: bool = False
    part: frozenset[int] | None = None

    @property
    def heading(self) -> str:
        marks = {"read-only": not self.editable, "changed": self.changed, "in part": self.part}
        said = ", ".join(mark for mark, holds in marks.items() if holds)
        return f"{self.path} ({said})" if said else self.path

    @property
    def size(self) -> int:
        """About how many characters it takes in a prompt."""
        return len(self.numbered) if self.part else len(self.text) + 6 * self.text.count("\n") + 50

    def around(self, named: Sequence[int], room: int) -> "FileView":
        """The part that is nearest to the `named` lines, or else the beginning."""
        lines, centres = lines_of(self.text), [at - 1 for at in named[:20]] or [0]

        def distance(at: int) -> int:
            # A function goes on below the line that names it.
            return min(max(at - centre, 4 * (centre - at)) for centre in centres)

        part: set[int] = set()
        for at in sorted(range(len(lines)), key=distance):
            if (room := room - len(lines[at]) - 7) < 0 and part:
                return replace(self, part=frozenset(part))
            part.add(at)
        return self

    @property
    def language(self) -> str:
        return language_of(self.path)

    @cached_property
    def layout(self) -> Layout:
        return Layout.of(self.text)

    @property
    def numbered(self) -> str:
        return _numbered(self.text, self.language, self.part)

    @property
    def plain(self) -> str:
        return fenced(self.text, self.language)

    @property
    def region(self) -> str:
        return fenced("".join(self.layout.regions).strip("\n"), self.language)

    @cached_property
    def function(self) -> Function | None:
        return sole_function(self.layout.regions[0]) if self.path.endswith(".py") else None

    @property
    def surroundings(self) -> str:
        """The code around the regions, which stays the same for the whole run."""
        lines = lines_of("".join(self.layout.frozen))
        kept = "".join(line for line in lines if line.strip() and not marker_in(line))
        return fenced(clipped(kept, EXCERPT_CHARACTERS), self.language) if kept else ""

    @cached_property
    def outline(self) -> str:
        return one_line(", ".join(outline(self.path, self.text)), OUTLINE_CHARACTERS)


@dataclass(slots=True)
class CandidateView:
    """Deliberately without private metrics and held-out scores, which no prompt may hold."""

    _candidate: Candidate
    _beside: Mapping[str, str]
    # The seed of a folder, whose lines need no showing.
    _seed: Mapping[str, str] = field(default_factory=dict)
    leads: bool = False
    _at_length: bool = False
    _code: str | None = None

    @property
    def is_seed(self) -> bool:
        return self._candidate.origin == "seed"

    @property
    def id(self) -> int:
        return self._candidate.id

    @property
    def status(self) -> str:
        return self._candidate.status

    @property
    def plan(self) -> str:
        return self._candidate.plan

    @property
    def score(self) -> str:
        return number(self._candidate.score)

    @property
    def metrics(self) -> str:
        shown = self._candidate.metrics.items()
        pairs = (f"{k} = {number(v) if isinstance(v, float) else v}" for k, v in shown)
        return one_line(", ".join(pairs), 600)

    @property
    def cases(self) -> str:
        cases = self._candidate.cases or ()
        more = f" and {len(cases) - MOST_CASES} more" * (len(cases) > MOST_CASES)
        return (
            " ".join(f"{each:.{4 if abs(each) < 1e4 else 7}g}" for each in cases[:MOST_CASES])
            + more
        )

    @property
    def time(self) -> str:
        """Coarse, so that the prompts of a quick problem are the same from run to run."""
        seconds = self._candidate.seconds
        return "under 1 s" if seconds < 1 else f"{seconds:.0f} s"

    @property
    def feedback(self) -> str:
        return clipped(self._candidate.feedback.strip(), 3000)

    @property
    def error(self) -> str:
        return clipped((self._candidate.error or "").strip(), 2000)

    @property
    def cause(self) -> str:
        return cause(self._candidate.error, 240)

    @property
    def output(self) -> str:
        return clipped(self._candidate.output.strip(), 1000)

    @property
    def printed(self) -> str:
        """The end of the output, in a fence so that it cannot pass for our words."""
        return fenced(clipped(self.output, 600 if self.status == "ok" else 1000))

    @property
    def code(self) -> str:
        """What is evolvable; for a long program, only the part unlike the one being changed."""
        if self._code is None:
            self._code = self._unlike()
        return self._code

    def _unlike(self) -> str:
        files, unlike = self._candidate.files, []
        for path, text in files.items():
            beside, seed = self._beside.get(path), self._seed.get(path)
            if text not in (beside, seed):
                unlike.append((path, text, (beside or "") + (seed or "")))
        limit = LONG_EXCERPT_CHARACTERS if self._at_length else EXCERPT_CHARACTERS
        return _excerpts(tuple(unlike), len(files) > 1, limit)


def new_lines(text: str, other: str) -> list[int]:
    """The lines of a text, counted from 0, that the other does not have."""
    known = _line_set(other)
    return [at for at, line in enumerate(_split(text)) if line not in known]


# The same few parents, and the same others beside them, come up in prompt after prompt.
@lru_cache(maxsize=16)
def _split(text: str) -> list[str]:
    return text.split("\n")


@lru_cache(maxsize=8)
def _line_set(text: str) -> frozenset[str]:
    return frozenset(_split(text))


@lru_cache(maxsize=64)
def _numbered(text: str, language: str, part: frozenset[int] | None) -> str:
    lines = [f"{at} | {line}" for at, line in enumerate(lines_of(text), 1)]
    return fenced("".join(_with_gaps(lines, part) if part else lines), language)


@lru_cache(maxsize=128)
def _excerpts(files: tuple[tuple[str, str, str], ...], named: bool, limit: int) -> str:
    """Each of the `files` is a path, its text, and the text whose lines need no showing."""
    parts = {path: _excerpt(evolvable(text), other) for path, text, other in sorted(files)}
    parts = {path: text for path, text in parts.items() if text != "..."}
    if not parts:
        return ""
    listed = (f"==> {path} <==\n" * named + text for path, text in parts.items())
    return fenced(clipped("\n".join(listed), limit), language_of(min(parts)))


def _excerpt(text: str, other: str) -> str:
    lines = _split(text)
    lines = lines if lines[-1] else lines[:-1]
    if len(lines) <= WHOLE_LINES:
        return text.strip("\n")
    shown, end = list[str](), 0
    for stretch in _STRETCH.finditer(bytes(map(_line_set(other).__contains__, lines))):
        start, end = max(stretch.start() - CONTEXT, 0), stretch.end() + CONTEXT
        shown += ["..."] * (start > 0) + lines[start:end]
    return "\n".join(shown + ["..."] * (end < len(lines))).strip("\n")


def _with_gaps(lines: Sequence[str], kept: Set[int]) -> list[str]:
    places = sorted({0, *kept, *(at + 1 for at in kept)})
    return [lines[at] if at in kept else "...\n" for at in places if 0 <= at < len(lines)]


def gist(child: Mapping[str, str], parent: Mapping[str, str]) -> str:
    """The lines that a child added, on one line: its idea, where the reply stated none."""
    old = {line.strip() for text in parent.values() for line in text.split("\n")}
    lines = (line.strip() for text in child.values() for line in evolvable(text).split("\n"))
    new = [line for line in lines if line and line not in old and not line.startswith(_NO_IDEA)]
    return one_line("; ".join(new).removeprefix("return "), GIST_CHARACTERS)
