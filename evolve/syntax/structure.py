"""A program's identity, which catches duplicates, and its signature, which measures distance."""

import gc
import hashlib
import re
import zlib
from array import array
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from evolve.syntax import prose, python, tokens
from evolve.syntax.fragments import Fragments, live_features
from evolve.syntax.memo import Memo
from evolve.syntax.regions import Layout, evolvable
from evolve.syntax.substance import substance

SIGNATURE_BYTES = 256
# Signatures are stored, so these must be the same in every release; no generator promises that.
_SALTS = np.frombuffer(hashlib.shake_128(b"evolve").digest(8 * SIGNATURE_BYTES), "<u4")
# Larger blocks are slower: each would be fresh memory from the system.
_BLOCK = 120
# A row for each hash in a block, since arrays of one shape combine faster than by broadcasting.
_MASKS = np.tile(_SALTS[:SIGNATURE_BYTES], (_BLOCK, 1))
_MULTIPLIERS = np.tile(_SALTS[SIGNATURE_BYTES:] | np.uint32(1), (_BLOCK, 1))
# What a string takes besides its text.
_STRING_BYTES = 64
_READS_DOCSTRINGS = re.compile("__doc__|getdoc|doctest")
Features = NDArray[np.uint32]
# The features of a program's other files, and those of its live Python.
_Found = tuple[tuple[str, ...], tuple[str, ...]]


@dataclass(frozen=True)
class Structure:
    """A program's identity, its signature, and the packed hashes of what it computes."""

    digest: str
    signature: bytes
    # Not an array, which is slow to make and to pickle, and which a free step never needs.
    hashes: bytes = field(compare=False, repr=False)

    @property
    def features(self) -> Features:
        """The hashes, sorted."""
        return np.sort(np.frombuffer(self.hashes, np.uint32))


def entry_points(seeds: Iterable[Mapping[str, str]]) -> set[str]:
    """The names that the seeds define, which the evaluator or another file may use."""
    names: set[str] = set()
    for path, text in (file for files in seeds for file in files.items()):
        if not path.endswith(".py"):
            names |= tokens.names(path, text)
            continue
        for piece in python.read(text, (), set(), docstrings=False) or ():
            names.update(piece.fragments.definitions if piece.fragments else ())
    return names


@contextmanager
def _uncollected() -> Iterator[None]:
    """The garbage collector would walk a large tree again and again while it grows."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def analyse(files: Mapping[str, str], entries: Collection[str] = ()) -> Structure:
    """`entries` are the names that an evaluator may call; other definitions count only if used."""
    digest, found = _read(files, entries)
    return Structure(digest, *_MEASURES[found])


def _measures(found: _Found) -> tuple[bytes, bytes]:
    """The signature and the hashes of a program with these features."""
    features, live = map(Counter, found)
    return _min_hash(_hashed(_sum(features, live))), _hashed(_sum(features, substance(live)))


def _held_bytes(found: _Found) -> int:
    return sum(_STRING_BYTES * len(features) + len("".join(features)) for features in found)


# An edit that only tunes numbers, or touches dead code, leaves the features as they were.
_MEASURES = Memo(_measures, _held_bytes)


def as_change(
    whole: Structure, files: Mapping[str, str], seed: Mapping[str, str], entries: Collection[str]
) -> Structure:
    """A program of several files, measured by what it adds to the seed and takes from it.

    By their `whole` trees, any two changes to a library would look alike.
    """
    paths = [path for path in files if files[path] != seed.get(path)]
    _, found = _read({path: files[path] for path in paths}, entries)
    _, old = _read({path: seed[path] for path in paths if path in seed}, entries)
    features, live, old_features, old_live = map(Counter, (*found, *old))
    after, before = features + live, old_features + old_live
    taken = Counter({f"-{feature}": count for feature, count in (before - after).items()})
    added = Counter(_sum(features, substance(live)))
    added -= Counter(_sum(old_features, substance(old_live)))
    return Structure(whole.digest, _min_hash(_hashed(after - before + taken)), _hashed(added))


def _sum(features: Counter[str], others: Mapping[str, int]) -> Mapping[str, int]:
    return features + Counter(others) if features else others


@_uncollected()
def _read(files: Mapping[str, str], entries: Collection[str]) -> tuple[str, _Found]:
    """A program's digest and its features."""
    sources = [text for path, text in files.items() if path.endswith(".py")]
    own = {name for text in sources for name in python.own_names(text)}
    docstrings = any(_READS_DOCSTRINGS.search(text) for text in sources if "doc" in text)
    identity = hashlib.blake2b(digest_size=16)
    features: list[str] = []
    fragments: list[Fragments] = []
    for path, text in sorted(files.items()):
        is_python = path.endswith(".py")
        pieces = python.read(text, _spans(text), own, docstrings) if is_python else None
        if pieces:
            canonical = "".join(piece.canonical for piece in pieces)
            fragments += [piece.fragments for piece in pieces if piece.fragments]
        if not pieces or not all(piece.fragments for piece in pieces):
            canonical, found = _read_tokens(path, text, entries)
            features += found
        identity.update(f"{path}\0{len(canonical)}\0{canonical}".encode("utf-8", "surrogatepass"))
    return identity.hexdigest(), (tuple(features), tuple(live_features(fragments, entries)))


def _read_tokens(path: str, text: str, entries: Collection[str]) -> tuple[str, list[str]]:
    if tokens.lexer_for(path) is None:
        return text.rstrip("\n"), prose.features(evolvable(text))
    lines = {line for span in _spans(text) for line in range(*span)}
    return tokens.read(path, text, lines, entries)


def _spans(text: str) -> python.Spans:
    """The lines of the evolvable regions."""
    layout = Layout.of(text)
    spans = []
    line = 1
    for frozen, region in zip(layout.frozen, layout.regions, strict=False):
        start = line + frozen.count("\n")
        line = start + region.count("\n")
        spans.append((start, line + 1))
    return tuple(spans)


def _hashed(counts: Mapping[str, int]) -> bytes:
    return b"".join(map(_HASHES.__getitem__, counts.items())) or bytes(4)


def _packed_hashes(counted: tuple[str, int]) -> bytes:
    """Repeats count on a log scale, so that boilerplate does not drown the idea."""
    data, repeats = counted[0].encode("utf-8", "replace"), counted[1].bit_length()
    return array("I", [zlib.crc32(data, repeat) for repeat in range(repeats)]).tobytes()


_HASHES = Memo(_packed_hashes, lambda counted: len(counted[0]))


def _min_hash(packed: bytes) -> bytes:
    """One byte from each of 256 min-hashes: equal bytes estimate the share of equal features."""
    hashes = np.frombuffer(packed, np.uint32)
    least = _least(hashes[:_BLOCK])
    for start in range(_BLOCK, len(hashes), _BLOCK):
        np.minimum(least, _least(hashes[start : start + _BLOCK]), out=least)
    return (least ^ (least >> 8) ^ (least >> 16)).astype(np.uint8).tobytes()


def _least(hashes: Features) -> Features:
    mixed = hashes.repeat(SIGNATURE_BYTES).reshape(-1, SIGNATURE_BYTES)
    mixed ^= _MASKS[: len(hashes)]
    mixed *= _MULTIPLIERS[: len(hashes)]
    least: Features = np.minimum.reduce(mixed)
    return least


def as_vector(signature: bytes) -> NDArray[np.uint8]:
    """A signature as an array, without a copy."""
    return np.frombuffer(signature, dtype=np.uint8)


def distance(first: bytes, second: bytes) -> float:
    """From 0, the same structure, to 1, nothing in common."""
    return int(np.count_nonzero(as_vector(first) != as_vector(second))) / SIGNATURE_BYTES
