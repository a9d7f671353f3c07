"""One attempt at one call. Retrying is the gateway's job."""

import time
from collections.abc import Sequence
from typing import Any

from evolve.models import function, hosted, relay
from evolve.models.address import endpoint
from evolve.models.faults import failure
from evolve.models.keys import key_of, secrets
from evolve.models.replies import MALFORMED, openai_body, read_reply, read_vectors, storable
from evolve.models.transport import Transport
from evolve.models.types import ChatRequest, Endpoint, ProviderError, Reply
from pool_store.encoding import to_json

# A connection that is lost sooner than this was not cut for being idle.
IDLE_SECONDS = 1.0
_STREAM = {"stream": True, "stream_options": {"include_usage": True}}


class Client:
    """The sender of requests to any number of models, within one event loop.

    It learns two things about a server: its name for the limit on a reply, and whether replies
    must be streamed because something on the way cuts a silent connection.
    """

    def __init__(self) -> None:
        self._transport = Transport()
        self._secrets: dict[str | None, list[str]] = {}
        self._renames_limit: set[str] = set()
        self._streams: dict[str, bool] = {}

    async def complete(self, request: ChatRequest) -> Reply:
        """Raises ProviderError."""
        if request.model.function:
            return self._read(request, await function.call(request, request.model.function))
        model, payload, start = request.model, self._payload(request), time.monotonic()
        try:
            return self._read(request, await self._send("chat/completions", model, payload))
        except ProviderError as error:
            if error.lost and IDLE_SECONDS <= time.monotonic() - start < model.timeout:
                self._streams.setdefault(model.name, True)
            if error.fault != "rejected":
                raise
            if "max_tokens" in payload and _wants_other_name(error.message):
                self._renames_limit.add(model.name)
            elif "stream" in payload:
                self._streams[model.name] = False
            else:
                raise
        # A rejected request is free, so this is still the same attempt.
        return await self.complete(request)

    async def embed(
        self, model: Endpoint, texts: Sequence[str]
    ) -> tuple[list[list[float]], int, float | None]:
        """A vector for each text, the tokens used and their cost."""
        if not texts:
            return [], 0, 0.0
        payload = {**model.parameters, "input": [storable(text) for text in texts]}
        body = await self._send("embeddings", model, payload)
        try:
            vectors, tokens = read_vectors(model, texts, body)
        except MALFORMED:
            what = "the answer is not a list of embeddings"
            raise failure("transient", model, what, str(body), lost=True) from None
        return vectors, tokens, model.price.of(tokens, 0) if model.price else None

    async def close(self) -> None:
        await self._transport.close()
        await hosted.close()

    def _payload(self, request: ChatRequest) -> dict[str, Any]:
        model = request.model
        payload = {name: value for name, value in request.options.items() if value is not None}
        messages = [{**each, "content": storable(each["content"])} for each in request.messages]
        payload["messages"] = _marked(messages) if model.marks_cache else messages
        if model.name in self._renames_limit and "max_tokens" in payload:
            payload.setdefault("max_completion_tokens", payload.pop("max_tokens"))
        return payload | _STREAM if self._streams.get(model.name) else payload

    async def _send(self, path: str, model: Endpoint, payload: dict[str, Any]) -> Any:
        if model.provider:
            route = "aembedding" if path == "embeddings" else "acompletion"
            return await relay.call(route, model, payload, self._transport)
        assert model.api_base is not None
        headers = {"Content-Type": "application/json"}
        if key := key_of(model):
            headers["Authorization"] = f"Bearer {key}"
        body = to_json({**payload, "model": model.served_as})
        answer = await self._transport.post(model, endpoint(model.api_base, path), headers, body)
        return openai_body(answer) or answer.text

    def _read(self, request: ChatRequest, body: Any) -> Reply:
        model = request.model
        if model.key_env not in self._secrets:
            self._secrets[model.key_env] = secrets(model.key_env, in_code=True)
        try:
            return read_reply(request, body, self._secrets[model.key_env])
        except MALFORMED:
            what = "the answer is not a chat completion"
            raise failure("transient", model, what, str(body), lost=True) from None


def _wants_other_name(message: str) -> bool:
    """vLLM mentions both names too, in saying that the limit is too large."""
    return "max_completion_tokens" in message and "too large" not in message


def _marked(messages: list[dict[str, str]]) -> list[dict[str, Any]]:
    """With the system message, which all of a run's prompts share, marked for the cache."""
    if not messages or messages[0]["role"] != "system" or not messages[0]["content"].strip():
        return messages
    part = {"type": "text", "text": messages[0]["content"], "cache_control": {"type": "ephemeral"}}
    return [{"role": "system", "content": [part]}, *messages[1:]]
