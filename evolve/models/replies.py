"""Reading the bodies that chat and embedding endpoints return."""

import json
import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from evolve.models.faults import classify_within, failure
from evolve.models.keys import hide
from evolve.models.pricing import cost_of, read_usage
from evolve.models.transport import HttpAnswer
from evolve.models.types import ChatRequest, Endpoint, ProviderError, Reply
from pool_store.records import is_storable

# What reading a body of the wrong shape raises.
MALFORMED = (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError)
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_UNFINISHED_THOUGHT = re.compile(r"\s*<(think|thinking|reasoning|thought)>(?!.*</\1>)", re.I | re.S)
_CUT_OFF = ("length", "max_tokens", "model_length")
_FAILED = ("error", "network_error", "insufficient_system_resource", "abort")
_FILTERED = re.compile("filter|refusal|recitation|safety|prohibited|blocklist|spii|sensitive")
_TEXTS = ("content", "reasoning_content", "reasoning", "refusal")


def storable(text: str) -> str:
    """Databases reject NULs and lone surrogates, both of which JSON can carry."""
    return text if is_storable(text) else _UNSTORABLE.sub("\ufffd", text)


def estimate_tokens(text: str) -> int:
    """Errs high for prose and is about right for code."""
    return math.ceil(len(text) / 3)


def openai_body(answer: HttpAnswer) -> dict[str, Any] | None:
    """The body, whole or streamed, if it is in OpenAI's format."""
    try:
        streamed = answer.kind == "text/event-stream"
        body = _joined(answer.text) if streamed else _decoded(answer)
        return body if body.keys() & {"choices", "data", "error"} else None
    except MALFORMED:
        return None


def _decoded(answer: HttpAnswer) -> Any:
    try:
        return msgspec.json.decode(answer.body)
    except (ValueError, msgspec.DecodeError):  # In older versions the second is no ValueError.
        # Servers also send -Infinity, lone surrogates and broken UTF-8, which only this accepts.
        return json.loads(answer.text)


def read_reply(request: ChatRequest, body: Any, secrets: Iterable[str]) -> Reply:
    """Raises ProviderError if the body reports a failure, and MALFORMED if it makes no sense."""
    # A provider's content filter can leave no choice at all, and still charge.
    choice = (body.get("choices") or [{}])[0]
    if not (choice or body.get("error") or (body["choices"] == [] and body["usage"])):
        raise ValueError("no choice")
    error = _failure_in(request.model, body, choice)
    message = choice.get("message") or {} if error else choice["message"]
    text = _text(message.get("content"))
    thought = message.get("reasoning_content") or message.get("reasoning") or ""
    usage = read_usage(body, estimate_tokens(request.text), estimate_tokens(f"{thought}{text}"))
    reply = Reply(
        text=hide(storable(text), secrets),
        prompt_tokens=usage.prompt,
        reply_tokens=usage.reply,
        cost=cost_of(request.model, usage),
        truncated=choice.get("finish_reason") in _CUT_OFF or bool(_UNFINISHED_THOUGHT.match(text)),
        logprob=_mean_logprob(choice),
    )
    if error is None:
        return reply
    if body.get("usage") or (choice and error.fault == "filtered"):
        error.billed = reply
    error.lost = not error.billed and (error.lost or bool(text or thought))
    raise error


def _failure_in(model: Endpoint, body: Any, choice: Any) -> ProviderError | None:
    if error := choice.get("error") or body.get("error"):
        return classify_within(model, error)
    native = (choice.get("provider_specific_fields") or choice).get("native_finish_reason")
    reason = str(choice.get("finish_reason")).lower()
    if reason in _FAILED:
        return failure("transient", model, "the server failed during the reply", native or reason)
    refusal = (choice.get("message") or {}).get("refusal")
    if not choice or refusal or _FILTERED.search(f"{reason} {native}".lower()):
        detail = str(refusal or native or choice.get("finish_reason") or "no reply")
        return failure("filtered", model, "the provider withheld its reply to this prompt", detail)
    return None


def _joined(events: str) -> dict[str, Any]:
    """A stream of chunks as the one body that they stand for."""
    body: dict[str, Any] = {}
    choice: dict[str, Any] = {}
    deltas: list[Any] = []
    tokens: list[Any] = []
    for data in re.findall(r"^data: ?(\{.*)$", events, re.MULTILINE):
        chunk = json.loads(data)
        body |= {name: value for name, value in chunk.items() if value}
        for part in (chunk.get("choices") or [])[:1]:
            choice |= {name: value for name, value in part.items() if value}
            deltas.append(part.get("delta") or {})
            tokens += (part.get("logprobs") or {}).get("content") or []
    if not (choice.get("finish_reason") or body.get("error") or "data: [DONE]" in events):
        raise ValueError("the stream ends early")
    message = {name: "".join(_text(delta.get(name)) for delta in deltas) for name in _TEXTS}
    return {**body, "choices": [{**choice, "message": message, "logprobs": {"content": tokens}}]}


def read_vectors(model: Endpoint, texts: Sequence[str], body: Any) -> tuple[list[list[float]], int]:
    """A vector for each text, and the tokens used. Raises as `read_reply` does."""
    if body.get("error"):
        raise classify_within(model, body["error"])
    rows = sorted(body["data"], key=lambda row: row.get("index") or 0)
    vectors = [[float(number) for number in row["embedding"]] for row in rows]
    if len(vectors) != len(texts) or len({len(vector) for vector in vectors}) != 1:
        raise ValueError("not one vector of the same length for each text")
    if not all(vector and math.isfinite(sum(vector)) for vector in vectors):
        raise ValueError("a vector is empty or not finite")
    return vectors, read_usage(body, sum(map(estimate_tokens, texts)), 0).prompt


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == "text")
    if content is None or isinstance(content, str):
        return content or ""
    raise TypeError("the content is not text")


def _mean_logprob(choice: Any) -> float | None:
    try:
        values = [float(token["logprob"]) for token in choice["logprobs"]["content"]]
    except MALFORMED:
        return None
    return sum(values) / len(values) if values and math.isfinite(sum(values)) else None
