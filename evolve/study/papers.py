"""The user's papers: PDF, Markdown and text."""

import re
import subprocess
import sys
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from evaluators.excerpt import storable
from evaluators.seeds import decode
from evolve.errors import UsageError
from evolve.study import pdf
from evolve.study.sources import Source, Unreadable
from evolve.text import cause, one_line

SUFFIXES = (".pdf", ".md", ".markdown", ".txt")
MOST_MB = 50
MOST_CHARACTERS = 1_000_000
PDF_SECONDS = 60
# A scan often has a page number or a stamp as its only text.
LEAST_PDF_LETTERS = 40


def find(places: Iterable[str]) -> list[Path]:
    """Files as they are named, and the papers in folders, at any depth."""
    found: list[Path] = []
    for place in map(Path, places):
        if not place.exists():
            raise UsageError(f"--papers: there is no {place}")
        inside = [
            path
            for path in sorted(place.rglob("*"))
            if path.suffix.lower() in SUFFIXES
            and not path.is_dir()
            and not any(part.startswith(".") for part in path.relative_to(place).parts)
        ]
        if place.is_dir() and not inside:
            raise UsageError(f"--papers: {place} holds no PDF, Markdown or text file")
        found += inside or [place]
    return list(dict.fromkeys(found))


def read(path: Path) -> Source:
    """One paper's title and text. `Unreadable` says why there is none."""
    try:
        if not path.is_file():
            raise Unreadable("it is not a regular file")
        if path.stat().st_size > MOST_MB * 2**20:
            raise Unreadable(f"it is larger than the limit of {MOST_MB} MB")
        raw = _pdf_text(path) if path.suffix.lower() == ".pdf" else _plain_text(path)
    except OSError as error:
        raise Unreadable(f"it cannot be read: {error.strerror}") from error
    # NFKC undoes the ligatures of typeset text.
    plain = unicodedata.normalize("NFKC", storable(raw[:MOST_CHARACTERS]))
    text = "\n".join(" ".join(line.split()) for line in plain.splitlines() if line.strip())
    if not text:
        raise Unreadable("it is empty")
    title = next((line for line in text.split("\n") if re.search(r"\w", line)), path.stem)
    title = one_line(re.sub(r"^(?:#+|title:)", "", title), 120)
    return Source(title, storable(path.name), text)


def _plain_text(path: Path) -> str:
    text = decode(path.read_bytes())
    if "\0" in text:
        raise Unreadable("it is neither a PDF nor text")
    return text


def _pdf_text(path: Path) -> str:
    words = [sys.executable, "-P", pdf.__file__, str(path)]
    try:
        done = subprocess.run(words, capture_output=True, timeout=PDF_SECONDS)
    except subprocess.TimeoutExpired:
        raise Unreadable(f"its text could not be extracted within {PDF_SECONDS} s") from None
    if done.returncode == pdf.LOCKED:
        raise Unreadable("it is locked with a password")
    if done.returncode:
        reason = cause(done.stderr.decode(errors="replace")).split(": ", 1)[-1]
        raise Unreadable(f"it is not a readable PDF ({reason})")
    text = done.stdout.decode(errors="replace")
    if sum(map(str.isalpha, text)) < LEAST_PDF_LETTERS:
        raise Unreadable("it holds no text, so it may be a scan; run OCR on it first")
    return text
