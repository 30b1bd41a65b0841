"""What a reply costs: by the user's own price, or by the table that genai-prices bundles. Nothing here connects."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

from minimed.clients.http import parse_address
from minimed.clients.providers import split_url
from minimed.types import UNANSWERED, Completion

MILLION = 1e6
OPEN_WEIGHTS = "gpt-oss"  # in OpenAI's table, but on another server it is not OpenAI that runs it


@dataclass(frozen=True)
class Pricing:
    name: str
    endpoint: str
    given: tuple[float, float] | None = None  # dollars for a million tokens in and out

    def price_completion(self, reply: Completion) -> float | None:
        tokens_in, tokens_out = count_billed_tokens(reply)
        if tokens_in is None or tokens_out is None:
            return None
        return self.price_tokens(tokens_in, tokens_out, reply.model)

    def price_tokens(self, tokens_in: int, tokens_out: int, served: str = "") -> float | None:
        """For one request, since a long prompt can have a higher rate. None when the price is unknown."""
        if self.given:
            return (tokens_in * self.given[0] + tokens_out * self.given[1]) / MILLION
        if not self.endpoint:
            return None
        provider, _, asked = self.name.partition("/")
        # A deployment's name, or any name on llama.cpp, says less than the reply's does.
        if not (listed := _listing(provider, self.endpoint, served or asked)):
            return None
        return _listed_cost(*listed, tokens_in, tokens_out)


def count_billed_tokens(reply: Completion) -> tuple[int | None, int | None]:
    """A refused prompt is not billed, unless the server says otherwise."""
    if reply.status in UNANSWERED:
        return reply.prompt_tokens or 0, reply.output_tokens or 0
    if not reply.prompt_tokens:  # no prompt is empty, so a server that says 0 does not count
        return None, reply.output_tokens or None
    return reply.prompt_tokens, reply.output_tokens


def find_price_keys(prices: Mapping[str, object], name: str, endpoint: str) -> list[str]:
    """Those of --price that name this model. Any that name its server too come first."""
    found = []
    for key in prices:
        model, url = split_url(key)
        is_its_server = not url or f"{endpoint}/".startswith(f"{parse_address(url).url}/")
        if model in (name, name.partition("/")[2]) and is_its_server:
            found.append(key)
    return sorted(found, key=len, reverse=True)


def make_pricing(prices: Mapping[str, tuple[float, float]], name: str, endpoint: str) -> Pricing:
    keys = find_price_keys(prices, name, endpoint)
    return Pricing(name, endpoint, prices[keys[0]] if keys else None)


@lru_cache
def _listing(provider: str, endpoint: str, model: str) -> tuple[str, str] | None:
    """The host's own listing. A host that the table does not know is taken for a gateway to the model's provider."""
    from genai_prices.data_snapshot import get_snapshot

    try:
        provider = get_snapshot().find_provider(None, None, endpoint).id
    except LookupError:
        if OPEN_WEIGHTS in model.lower():
            return None
    try:
        # The table has entries with no price, which would read as free.
        return (provider, model) if _listed_cost(provider, model, 1000, 1000) else None
    except LookupError:
        return None


@lru_cache(maxsize=4096)
def _listed_cost(provider: str, model: str, tokens_in: int, tokens_out: int) -> float:
    from genai_prices import Usage, calc_price

    usage = Usage(input_tokens=tokens_in, output_tokens=tokens_out)
    return float(calc_price(usage, model, provider_id=provider).total_price)
