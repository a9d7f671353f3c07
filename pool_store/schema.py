"""The tables. A change here needs a migration and a new `VERSION`."""

import json
import zlib
from typing import Any

from sqlalchemy import (
    Boolean,
    Column,
    Dialect,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
)

from pool_store.encoding import to_json

VERSION = 2
# Higher levels take twice as long, on the way to every commit, to save another tenth.
_LEVEL = 3


class Prose(TypeDecorator[str]):
    """Text from programs and models, less the NULs and lone surrogates that drivers reject."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return _encoded(value).decode() if value else value


class PackedProse(TypeDecorator[str]):
    """Long text, compressed with zlib. A version 1 database gives it as plain text."""

    impl = LargeBinary
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> bytes | None:
        return None if value is None else _compressed(_encoded(value))

    def process_result_value(self, value: bytes | str | None, dialect: Dialect) -> str | None:
        return zlib.decompress(value).decode() if isinstance(value, bytes) else value


def _compressed(data: bytes) -> bytes:
    # zlib clears its tables for every text, and a short one needs only small ones.
    memory = min(max(len(data).bit_length() - 6, 1), zlib.DEF_MEM_LEVEL)
    compressor = zlib.compressobj(_LEVEL, memLevel=memory)
    return compressor.compress(data) + compressor.flush()


def _encoded(text: str) -> bytes:
    return text.replace("\0", "\ufffd").encode("utf-8", "replace")


class Json(TypeDecorator[Any]):
    """JSON kept as text, which every backend returns exactly as it was given."""

    impl: Any = Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else to_json(value).decode()

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else json.loads(value)


class PackedJson(Json):
    """Long JSON, compressed."""

    impl = PackedProse
    cache_ok = True


def _run() -> Column[int]:
    return Column("run", Integer, ForeignKey("runs.id"), primary_key=True)


metadata = MetaData()

runs = Table(
    "runs",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    # Names the last commit, so that a writer that lost its connection can tell if it landed.
    Column("revision", Text, nullable=False),
    Column("problem", Json, nullable=False),
    Column("settings", Json, nullable=False),
)

# Apart from `runs` because every commit rewrites it.
states = Table("states", metadata, _run(), Column("state", Json, nullable=False))

# Long text lives in `blobs` and `transcripts`, so that scanning a long history stays quick.
candidates = Table(
    "candidates",
    metadata,
    _run(),
    Column("id", Integer, primary_key=True),
    Column("status", Text, nullable=False),
    Column("origin", Text, nullable=False),
    Column("epoch", Integer, nullable=False),
    Column("parent", Integer),
    Column("partner", Integer),
    Column("repair_of", Integer),
    Column("model", Prose),
    Column("operator", Text),
    Column("score", Double),
    Column("p_creativity", Double),
    Column("evaluator_fault", Boolean, nullable=False),
    Column("node", Prose),
    Column("seconds", Double, nullable=False),
    Column("tokens", Integer, nullable=False),
    Column("cost", Double),
    Column("created", Double, nullable=False),
    Column("digest", Text),
    Column("signature", LargeBinary),
    Column("behaviour", Json),
    Column("samples", Json, nullable=False),
    Column("plan", Prose, nullable=False),
    Column("files", Json, nullable=False),
    Column("construction", Text),
    Column("metrics", Json, nullable=False),
    Column("private", Json, nullable=False),
    Column("feedback", Prose, nullable=False),
    Column("error", Prose),
    Column("output", Prose, nullable=False),
    Column("cases", Json),
)

blobs = Table(
    "blobs",
    metadata,
    _run(),
    Column("digest", Text, primary_key=True),
    Column("text", PackedProse, nullable=False),
)

calls = Table(
    "calls",
    metadata,
    _run(),
    Column("key", Text, primary_key=True),
    Column("purpose", Text, nullable=False),
    Column("candidate", Integer),
    Column("model", Prose, nullable=False),
    Column("prompt_tokens", Integer, nullable=False),
    Column("reply_tokens", Integer, nullable=False),
    Column("cost", Double),
    Column("truncated", Boolean, nullable=False),
    Column("logprob", Double),
    Column("request", Json, nullable=False),
    Column("created", Double, nullable=False),
    Index("calls_by_candidate", "run", "candidate"),
)

transcripts = Table(
    "transcripts",
    metadata,
    _run(),
    Column("key", Text, primary_key=True),
    Column("prompt", PackedJson, nullable=False),
    Column("reply", PackedProse, nullable=False),
)

measurements = Table(
    "measurements",
    metadata,
    _run(),
    Column("measure", Text, primary_key=True),
    Column("candidate", Integer, primary_key=True),
    Column("value", Double),
    Column("detail", Json, nullable=False),
)

events = Table(
    "events",
    metadata,
    _run(),
    Column("key", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("candidates", Integer, nullable=False),
    Column("detail", Json, nullable=False),
    Column("created", Double, nullable=False),
)
