"""Compute what a request costs, from the user's --price or from the table that the genai-prices package bundles.

Nothing here uses the network.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

from minimed.clients.http import parse_address
from minimed.clients.providers import split_url
from minimed.types import UNANSWERED, Completion

MILLION = 1e6
OPEN_WEIGHTS_MODEL = "gpt-oss"  # OpenAI's table lists it, but that price does not hold on other servers


@dataclass(frozen=True)
class Pricing:
    """Computes the cost, in dollars, of requests to one model on one server."""

    name: str
    endpoint: str
    user_price: tuple[float, float] | None = None  # the user's price: dollars per million input and output tokens

    def price_completion(self, completion: Completion) -> float | None:
        """Return a completion's cost, or None if its token counts or the price are unknown."""
        tokens_in, tokens_out = count_billed_tokens(completion)
        if tokens_in is None or tokens_out is None:
            return None
        return self.price_tokens(tokens_in, tokens_out, completion.model)

    def price_tokens(self, tokens_in: int, tokens_out: int, served: str = "") -> float | None:
        """Return the cost of one request, or None if the price is unknown.

        Do not pass totals of several requests, since a long prompt can have a higher rate. `served` is the model's name
        as the response gives it.
        """
        if self.user_price:
            return (tokens_in * self.user_price[0] + tokens_out * self.user_price[1]) / MILLION
        if not self.endpoint:
            return None
        provider, _, requested_model = self.name.partition("/")
        # Prefer the name in the response: an Azure deployment can have any name, and llama.cpp accepts any.
        if not (listing := _find_listing(provider, self.endpoint, served or requested_model)):
            return None
        return _compute_listed_cost(*listing, tokens_in, tokens_out)


def count_billed_tokens(completion: Completion) -> tuple[int | None, int | None]:
    """Return the input and output tokens that a completion is billed for, with None for an unknown count.

    A prompt that was blocked, too long or rejected is not billed, unless the server reports tokens for it.
    """
    if completion.status in UNANSWERED:
        return completion.prompt_tokens or 0, completion.output_tokens or 0
    if not completion.prompt_tokens:  # no prompt is empty, so 0 means that the server does not count tokens
        return None, completion.output_tokens or None
    return completion.prompt_tokens, completion.output_tokens


def find_price_keys(prices: Mapping[str, object], name: str, endpoint: str) -> list[str]:
    """Return the keys of --price that name this model, longest first. One with the server's URL thus comes first."""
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
        return (provider, model) if _compute_listed_cost(provider, model, 1000, 1000) else None
    except LookupError:
        return None


@lru_cache(maxsize=4096)
def _compute_listed_cost(provider: str, model: str, tokens_in: int, tokens_out: int) -> float:
    """Return one request's cost by the table. Raise LookupError if the table lacks the model."""
    from genai_prices import Usage, calc_price

    usage = Usage(input_tokens=tokens_in, output_tokens=tokens_out)
    return float(calc_price(usage, model, provider_id=provider).total_price)
