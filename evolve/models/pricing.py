"""What a call cost, from the usage that each provider reports, and the most that one could."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from evolve.models import hosted
from evolve.models.types import ChatRequest, Endpoint, Price

# Beside a price that the user gave, which is taken as the standard one.
_PRIORITY, _CACHE_WRITE, _CACHE_READ = 2.0, 1.25, 0.1
# A project's default can make a request a priority one without its asking.
_PRIORITY_BY_DEFAULT = ("openai", "azure")


@dataclass(frozen=True)
class Usage:
    """The tokens of one call. `prompt` includes the cached ones, and `reply` the thinking."""

    prompt: int
    reply: int
    cache_read: int = 0
    cache_write: int = 0
    tier: str | None = None
    billed: float | None = None


def read_usage(body: Mapping[str, Any], prompt: int, reply: int) -> Usage:
    """`prompt` and `reply` are estimates, for what the server leaves out."""
    usage = body.get("usage")
    tier = body.get("service_tier") or _field(usage, "service_tier")
    tier = tier if isinstance(tier, str) else None
    # Some servers, and litellm, fill a missing count with zeros. No prompt has zero tokens.
    if not (asked := _number(usage, "prompt_tokens")):
        return Usage(prompt, reply, tier=tier, billed=_billed(usage))
    written = _number(usage, "completion_tokens")
    written = reply if written is None else written
    thinking = _number(usage, "completion_tokens_details", "reasoning_tokens") or 0
    # Gemini counts thinking in the total alone, and xAI beside the completion.
    outside = written + thinking if thinking > written else written
    written = max(outside, (_number(usage, "total_tokens") or 0) - asked)
    details = _field(usage, "prompt_tokens_details")
    read = _number(details, "cached_tokens") or _number(usage, "prompt_cache_hit_tokens")
    stored = _number(usage, "cache_creation_input_tokens") or _number(details, "cache_write_tokens")
    return Usage(int(asked), int(written), int(read or 0), int(stored or 0), tier, _billed(usage))


def cost_of(model: Endpoint, usage: Usage) -> float | None:
    """Dollars. The provider's own figure wins; None if there is neither that nor a price."""
    if usage.billed or model.price is None:
        return usage.billed
    if model.listed_as:
        return _listed(model, usage)
    prompt = usage.prompt + (_CACHE_WRITE - 1) * usage.cache_write
    if model.marks_cache:
        prompt -= (1 - _CACHE_READ) * min(usage.cache_read, usage.prompt)
    return model.price.of(prompt, usage.reply) * (_PRIORITY if usage.tier == "priority" else 1)


def dearest_price(request: ChatRequest, prompt: int) -> Price | None:
    """The highest rates that may apply to a prompt of this many tokens."""
    model, tier = request.model, request.options.get("service_tier", "auto")
    if model.price is None:
        return None
    if tier == "auto" and model.listed_as and model.provider in _PRIORITY_BY_DEFAULT:
        tier = "priority"
    prompt, reply = max(prompt, 1), 1000
    stored = prompt if model.marks_cache else 0
    before, after = (
        cost_of(model, Usage(prompt, tokens, 0, stored, tier)) or 0.0 for tokens in (0, reply)
    )
    # The table's standard price is a floor, since an off-peak hour can end during a call.
    return Price(
        max(model.price.prompt, before / prompt * 1e6),
        max(model.price.reply, (after - before) / reply * 1e6),
    )


def _listed(model: Endpoint, usage: Usage) -> float:
    litellm = hosted.load()
    tokens = {"prompt_tokens": usage.prompt, "completion_tokens": usage.reply}
    cached = {"cached_tokens": usage.cache_read, "cache_creation_tokens": usage.cache_write}
    parts = litellm.cost_per_token(
        model=model.listed_as,
        custom_llm_provider=model.provider,
        usage_object=litellm.Usage(
            **tokens, total_tokens=usage.prompt + usage.reply, prompt_tokens_details=cached
        ),
        service_tier=usage.tier,
        **tokens,
    )
    return float(sum(parts))


def _billed(usage: Any) -> float | None:
    """OpenRouter's figure, with the upstream provider's if the key is the user's own; or xAI's."""
    if (cost := _number(usage, "cost")) is not None:
        upstream = _number(usage, "cost_details", "upstream_inference_cost") or 0
        return cost + (upstream if usage.get("is_byok") else 0)
    ticks = _field(usage, "cost_in_usd_ticks")
    return ticks / 1e10 if isinstance(ticks, int) and 0 <= ticks < 2**63 else None


def _field(found: Any, *path: str) -> Any:
    for name in path:
        found = found.get(name) if isinstance(found, dict) else None
    return found


def _number(found: Any, *path: str) -> float | None:
    found = _field(found, *path)
    return found if isinstance(found, int | float) and 0 <= found < 2**31 else None
