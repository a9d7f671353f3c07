"""Writing JSON quickly."""

import json
import re
from typing import Any

import msgspec

# How MessagePack begins a NaN or an infinity. No text looks like this, since it is not UTF-8.
_NOT_FINITE = re.compile(rb"\xcb[\x7f\xff][\xf0-\xff]")


def to_json(value: Any) -> bytes:
    """Plain data as compact JSON in UTF-8, from which `json.loads` gives it back."""
    # msgspec takes a fifth of the time. But it refuses lone surrogates and subclasses of float,
    # and writes null for a number that is not finite.
    try:
        quick = msgspec.json.encode(value)
        exact = b"null" not in quick or not _NOT_FINITE.search(msgspec.msgpack.encode(value))
    except (TypeError, ValueError, OverflowError, msgspec.EncodeError):
        exact = False
    return quick if exact else json.dumps(value, separators=(",", ":")).encode()
