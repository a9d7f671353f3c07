"""Reading the changes out of a reply, as models really write them."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

from evolve.proposers.llm.edits.changes import Change, Label, LineEdit, Rewrite, Substitution
from evolve.proposers.llm.edits.diffs import hunks
from evolve.proposers.llm.edits.fences import SEARCH, Block, pieces_of, search_block
from evolve.syntax.regions import EditError
from evolve.text import one_line

MAX_REPLY_CHARACTERS = 2_000_000
MAX_BLOCKS = 1_000
MAX_READS = 12
PLAN_CHARACTERS = 400

_THROUGH = r"(?: ?[-–—,:.~>→]{1,3} ?| to | through | )"
_LINES = rf"(?:lines? |L)?(?P<first>\d{{1,9}})(?:{_THROUGH}L?(?P<last>\d{{1,9}}))"
# What follows EDIT: the path and then the lines, or the other way round.
_RANGES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?:(?P<path>(?!\d+\W+\d+ |\d+ )[^(]*?|\S+)[ :])??{_LINES}:?",
        rf"{_LINES}?:?(?: (?P<path>[^\s\d]\S*|\S+\.\w+|\D+|\(.*\)))?",
        rf"(?P<path>[^\s\d].*?|\S+\.\w+)[ :]{_LINES}?:?(?: \D+| \(.*\))?",
    )
]
_COMMAND = re.compile(r"(?:([\w+#-]+)[ :])??(EDIT|REPLACE)(?::? (.*)|:?)", re.IGNORECASE)
# A command outside the fence's own label must look like nothing else.
_HEADER = re.compile(rf"(EDIT( \S+)? \d+({_THROUGH}\d+)?|REPLACE( \S+\.\w+)?):?")
_BASE = re.compile(
    r"^[ #*`]{0,6}Base[*]{0,2}:[ *]{0,4}(?:program )?#?(\d{1,9})[ .*`]*$", re.I | re.M
)
_READ = re.compile(r"^[ *`-]{0,4}READ:? `?([^\n`*]{1,300})[`* ]*$", re.MULTILINE)
_LANGUAGE = re.compile(r"([\w+#-]*)(?:[ :]|$)")


@dataclass(frozen=True)
class Parsed:
    """A reply's changes, and the prose around them."""

    changes: tuple[Change, ...]
    prose: str

    @property
    def plan(self) -> str:
        """The reply's own one-line account of its idea, if it gave one."""
        lines = [line.strip(" \t#*_>") for line in self.prose.split("\n")]
        named = [line[5:].strip(" *") for line in lines if line[:5].lower() in ("plan:", "idea:")]
        sentences = [line for line in lines if " " in line and not line.endswith(":")]
        sentences = [line for line in sentences if not _BASE.match(line)]
        return one_line(next(filter(None, named + sentences), ""), PLAN_CHARACTERS)

    @property
    def base(self) -> int | None:
        """The program that the reply says it changes, if it says."""
        named = _BASE.search(self.prose)
        return int(named[1]) if named else None

    @property
    def reads(self) -> tuple[str, ...]:
        """The files that a reply with no change asks to see."""
        return () if self.changes else tuple(_READ.findall(self.prose)[:MAX_READS])


# A reply is read before its commit and again after it, with many others in between.
@lru_cache(maxsize=256)
def parse(reply: str) -> Parsed:
    """The changes that a reply asks for, whatever program it is for."""
    if len(reply) > MAX_REPLY_CHARACTERS:
        raise EditError(f"the reply is longer than {MAX_REPLY_CHARACTERS:,} characters")
    pieces = pieces_of(reply.replace("\r\n", "\n").lstrip("\ufeff"))
    if sum(isinstance(piece, Block) for piece in pieces) > MAX_BLOCKS:
        raise EditError(f"the reply holds more than {MAX_BLOCKS:,} blocks")
    changes: list[Change] = []
    heading = ""
    for at, piece in enumerate(pieces):
        if isinstance(piece, str):
            heading = piece.strip()[:300] or heading
            continue
        for change in _changes(piece, heading):
            if isinstance(change, LineEdit | Rewrite) and (rest := pieces[at + 1 :]):
                change = replace(change, overrun=_overrun(change, piece, rest))
            changes.append(change)
        heading = ""
    return Parsed(tuple(changes), "".join(piece for piece in pieces if isinstance(piece, str)))


def _overrun(change: Change, block: Block, rest: list[str | Block]) -> str:
    """What would belong to the block, were the fence that closed it part of its text."""
    taken: list[str] = []
    for piece in rest:
        if isinstance(piece, str) or not piece.fence.startswith(block.fence):
            taken += [piece] if isinstance(piece, str) else piece.lines
            continue
        if _COMMAND.fullmatch(piece.info[:300]):
            break
        # A few lines of a text may begin inside one of its fences; a whole text cannot.
        if not piece.info or isinstance(change, LineEdit):
            return "".join([*taken, "\n", *piece.lines])
        break
    return ""


def _first_line(block: Block) -> str:
    return block.lines[0].strip().lstrip("#/ ")[:300] if block.lines else ""


def _changes(block: Block, heading: str) -> list[Change]:
    info, lines = " ".join(block.info[:300].split()), block.lines
    if not _COMMAND.fullmatch(info):
        if _HEADER.fullmatch(_first_line(block)):
            info, lines = _first_line(block), lines[1:]
        elif _HEADER.fullmatch(heading.strip("#*` ")):
            info = heading.strip("#*` ")
    command = _COMMAND.fullmatch(info)
    language = _LANGUAGE.match(info)
    name = command[3] or "" if command else info[language.end() :] if language else info
    if _holds_substitutions(lines, explicit=bool(command)):
        return list(_substitutions(deque(lines), Label(name, heading)))
    if not command and block.is_diff:
        return list(hunks(lines, Label(name, heading)))
    text = "".join(lines)
    if not command:
        word = language[1] if language else ""
        return [Rewrite(text, Label(name or _bare_name(word), heading), word.lower())]
    if command[2].upper() == "REPLACE":
        return [Rewrite(text, Label(name, heading), (command[1] or "").lower(), explicit=True)]
    return [_line_edit(name, text, heading)]


def _bare_name(word: str) -> str:
    """Languages are written in lower case, so ```Makefile may be a file."""
    return word if word.endswith("file") and not word.islower() else ""


def _line_edit(words: str, text: str, heading: str) -> LineEdit:
    for pattern in _RANGES:
        if found := pattern.fullmatch(words):
            first, last = int(found["first"]), int(found["last"] or found["first"])
            return LineEdit(first, last, text, Label(found["path"] or "", heading))
    raise EditError("EDIT needs the first and last line numbers, as in ```EDIT 3 5")


def _holds_substitutions(lines: list[str], explicit: bool) -> bool:
    """The text under EDIT or REPLACE may itself be about SEARCH blocks, as a prompt can be."""
    written = "".join(lines).strip()
    if not explicit:
        return "SEARCH" in written and any(map(SEARCH.match, lines))
    return bool(SEARCH.match(written)) and written.endswith("REPLACE")


def _substitutions(lines: deque[str], label: Label) -> Iterator[Substitution]:
    while lines:
        line = lines.popleft()
        if opened := SEARCH.match(line):
            name = line[opened.end() :].strip(" :>\n")[:300] or label.name
            yield Substitution(tuple(search_block(lines)[:-1]), Label(name, label.heading))
        elif line.strip():
            label = Label(label.name, line.strip()[:300])
