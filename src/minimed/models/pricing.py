"""Compute what a request costs, from the user's --price or from the table that the genai-prices package bundles.

Nothing here uses the network.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Any

from minimed.models.providers import split_url
from minimed.types import UNANSWERED, Completion

MILLION = 1e6
OPEN_WEIGHTS_MODEL = "gpt-oss"  # OpenAI's table lists it, but that price does not hold on other servers
STANDARD_TIERS = ("", "auto", "default", "standard", "standard_only", "on_demand")  # the providers' names for it
SOME_TOKENS = {"input_tokens": 1000, "output_tokens": 1000}


@dataclass(frozen=True)
class Pricing:
    """Computes the cost, in dollars, of requests to one model on one server."""

    name: str
    endpoint: str
    user_price: tuple[float, float] | None = None  # the user's price: dollars per million input and output tokens

    def price_completion(self, completion: Completion) -> float | None:
        """Return a completion's cost, or None if its token counts or the price are unknown.

        The table's price is that of the completion's day, service tier and cached tokens. A user's price is the same
        for every token.
        """
        tokens_in, tokens_out = count_billed_tokens(completion)
        if tokens_in is None or tokens_out is None:
            return None
        if self.user_price:
            return (tokens_in * self.user_price[0] + tokens_out * self.user_price[1]) / MILLION
        api, _, requested_model = self.name.partition("/")
        # Prefer the name in the response: an Azure deployment can have any name, and llama.cpp accepts any.
        listing = _find_listing(api, self.endpoint, completion.model or requested_model) if self.endpoint else None
        if not listing:
            return None
        try:
            tokens = _extract_tokens(api, completion.usage) | {"input_tokens": tokens_in, "output_tokens": tokens_out}
            return _price_tier(*listing, tokens, completion.date, completion.service_tier)
        except ValueError:  # the counts contradict each other
            return None

    def price_tokens(self, tokens_in: int, tokens_out: int, service_tier: str = "") -> float | None:
        """Return the cost of one request that is made today, or None if the price is unknown.

        Do not pass totals of several requests, since a long prompt can have a higher rate.
        """
        expected = Completion("", prompt_tokens=max(1, tokens_in), output_tokens=tokens_out, service_tier=service_tier)
        return self.price_completion(expected)


def count_billed_tokens(completion: Completion) -> tuple[int | None, int | None]:
    """Return the input and output tokens that a completion is billed for, with None for an unknown count.

    A prompt that was blocked, too long or rejected is not billed, unless the server reports tokens for it.
    """
    if completion.status in UNANSWERED:
        return completion.prompt_tokens or 0, completion.output_tokens or 0
    if not completion.prompt_tokens:  # no prompt is empty, so 0 means that the server does not count tokens
        return None, completion.output_tokens or None
    extra_in, extra_out = completion.discarded_tokens
    output_tokens = None if completion.output_tokens is None else completion.output_tokens + extra_out
    return completion.prompt_tokens + extra_in, output_tokens


def find_price_keys(prices: Mapping[str, object], name: str, endpoint: str) -> list[str]:
    """Return the keys of --price that name this model, longest first. One with the server's URL thus comes first."""
    if not prices:
        return []
    from minimed.models.http import parse_address  # it imports httpx, which a function model does not need

    keys = []
    for key in prices:
        model, url = split_url(key)
        is_its_server = not url or f"{endpoint}/".startswith(f"{parse_address(url).url}/")
        if model in (name, name.partition("/")[2]) and is_its_server:
            keys.append(key)
    return sorted(keys, key=len, reverse=True)


def make_pricing(prices: Mapping[str, tuple[float, float]], name: str, endpoint: str) -> Pricing:
    """Return a model's pricing, with the most specific of the user's prices if any applies."""
    keys = find_price_keys(prices, name, endpoint)
    return Pricing(name, endpoint, prices[keys[0]] if keys else None)


@lru_cache
def _find_listing(provider: str, endpoint: str, model: str) -> tuple[str, str] | None:
    """Return the provider and model under which the table has a price, or None if it has none.

    The provider is found from the endpoint. An unknown host is assumed to be a gateway to `provider`.
    """
    from genai_prices.data_snapshot import get_snapshot

    try:
        provider = get_snapshot().find_provider(None, None, endpoint).id
    except LookupError:
        if OPEN_WEIGHTS_MODEL in model.lower():
            return None
    try:
        # The table has entries with no price, which would read as free.
        return (provider, model) if _compute_listed_cost(provider, model, SOME_TOKENS) else None
    except LookupError:
        return None


def _extract_tokens(api: str, usage: Mapping[str, Any]) -> dict[str, Any]:
    """Return the counts in a response's usage block, under the names that genai-prices gives them."""
    from genai_prices import extract_usage

    if not usage:
        return {}
    provider, flavor = ("anthropic", "default") if api == "anthropic" else ("openai", "chat")
    return dict(vars(extract_usage({"usage": usage}, provider_id=provider, api_flavor=flavor).usage))


def _price_tier(provider: str, model: str, tokens: Mapping[str, Any], day: str, tier: str) -> float | None:
    """Return one request's cost by the table, or None if it has no price for this service tier."""
    standard = _compute_listed_cost(provider, model, tokens, day)
    if tier in STANDARD_TIERS or not standard:
        return standard
    cost = _compute_listed_cost(provider, model, tokens, day, tier)
    return None if cost == standard else cost  # the table falls back on the standard price


def _compute_listed_cost(provider: str, model: str, tokens: Mapping[str, Any], day: str = "", tier: str = "") -> float:
    """Return one request's cost by the table, on a day or else today. Raise LookupError if it lacks the model."""
    from genai_prices import Usage, calc_price

    price = calc_price(
        Usage(**tokens),
        model,
        provider_id=provider,
        genai_request_timestamp=datetime.fromisoformat(f"{day}T12:00Z") if day else None,
        price_context={"service_tier": tier} if tier else None,
    )
    return float(price.total_price)
