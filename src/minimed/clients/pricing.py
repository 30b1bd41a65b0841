"""What a reply costs: by the user's own price, or by the table that genai-prices bundles. Nothing here connects."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

from minimed.clients.http import parse_address
from minimed.clients.providers import split_url
from minimed.types import UNANSWERED, Completion

MILLION = 1e6
OPEN_WEIGHTS_MODEL = "gpt-oss"  # in OpenAI's table, but on another server it is not OpenAI that runs it


@dataclass(frozen=True)
class Pricing:
    name: str
    endpoint: str
    given: tuple[float, float] | None = None  # dollars for a million tokens in and out

    def price_completion(self, completion: Completion) -> float | None:
        tokens_in, tokens_out = count_billed_tokens(completion)
        if tokens_in is None or tokens_out is None:
            return None
        return self.price_tokens(tokens_in, tokens_out, completion.model)

    def price_tokens(self, tokens_in: int, tokens_out: int, served: str = "") -> float | None:
        """For one request, since a long prompt can have a higher rate. None when the price is unknown."""
        if self.given:
            return (tokens_in * self.given[0] + tokens_out * self.given[1]) / MILLION
        if not self.endpoint:
            return None
        provider, _, requested_model = self.name.partition("/")
        # A deployment's name, or any name on llama.cpp, says less than the reply's does.
        if not (listing := _find_listing(provider, self.endpoint, served or requested_model)):
            return None
        return _compute_listed_cost(*listing, tokens_in, tokens_out)


def count_billed_tokens(completion: Completion) -> tuple[int | None, int | None]:
    """A refused prompt is not billed, unless the server says otherwise."""
    if completion.status in UNANSWERED:
        return completion.prompt_tokens or 0, completion.output_tokens or 0
    if not completion.prompt_tokens:  # no prompt is empty, so a server that says 0 does not count
        return None, completion.output_tokens or None
    return completion.prompt_tokens, completion.output_tokens


def find_price_keys(prices: Mapping[str, object], name: str, endpoint: str) -> list[str]:
    """Those of --price that name this model. Any that name its server too come first."""
    keys = []
    for key in prices:
        model, url = split_url(key)
        is_its_server = not url or f"{endpoint}/".startswith(f"{parse_address(url).url}/")
        if model in (name, name.partition("/")[2]) and is_its_server:
            keys.append(key)
    return sorted(keys, key=len, reverse=True)


def make_pricing(prices: Mapping[str, tuple[float, float]], name: str, endpoint: str) -> Pricing:
    keys = find_price_keys(prices, name, endpoint)
    return Pricing(name, endpoint, prices[keys[0]] if keys else None)


@lru_cache
def _find_listing(provider: str, endpoint: str, model: str) -> tuple[str, str] | None:
    """The host's own listing. A host that the table does not know is taken for a gateway to the model's provider."""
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
    from genai_prices import Usage, calc_price

    usage = Usage(input_tokens=tokens_in, output_tokens=tokens_out)
    return float(calc_price(usage, model, provider_id=provider).total_price)
