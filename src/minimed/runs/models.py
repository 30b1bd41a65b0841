"""From the models that the user named to roles, each with its server."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from threading import Semaphore

from minimed.clients.client import ModelClient
from minimed.clients.pricing import Pricing, find_price_keys, make_pricing
from minimed.clients.providers import get_remote_provider, make_client, split_url
from minimed.errors import InputError
from minimed.formatting import join_truncated
from minimed.judges.jury import JudgeConfig
from minimed.judges.rubric import DIGITS_METHOD, JSON_METHOD, Rubric
from minimed.runs.concurrency import AdaptiveConcurrency
from minimed.settings import Model, Settings
from minimed.sources.network import is_loopback, parse_host
from minimed.store.journal import JournalKey
from minimed.store.results import ModelSummary
from minimed.types import Benchmark, Request

log = logging.getLogger("minimed")


@dataclass(frozen=True, eq=False)
class ModelHandle:
    name: str
    client: ModelClient
    concurrency: int | None
    private_scenarios: list[str]  # the private scenarios that it sees
    pricing: Pricing
    semaphore: Semaphore  # held for each request, so that the runs that share a judge stay within its concurrency


@dataclass(frozen=True, eq=False)
class JudgeHandle(ModelHandle):
    max_tokens: int

    @property
    def method(self) -> str:
        return DIGITS_METHOD if self.client.supports_prefill else JSON_METHOD


@dataclass(frozen=True, eq=False)
class ModelCall:
    """One request to one model."""

    handle: ModelHandle
    request: Request
    private: bool
    imported_key: JournalKey | None = None

    @cached_property
    def key(self) -> JournalKey:
        return self.imported_key or JournalKey(self.handle.name, self.handle.client.endpoint, self.request.key)


def make_candidates(
    models: Sequence[Model], benchmarks: Sequence[Benchmark], settings: Settings, before: ModelSummary | None
) -> list[ModelHandle]:
    """`before` is the candidate's part in a run that is scored again."""
    if (
        settings.server.base_url
        and len(_at_base_url(models)) > 1
        and not is_loopback(parse_host(settings.server.base_url))
    ):
        raise InputError("--base-url would get the keys of several providers. Give each its server, as MODEL@URL.")
    private = _private(benchmarks)
    handles: list[ModelHandle] = []
    for model, url in map(split_url, models):
        client = make_client(
            model, url or settings.server.base_url, None, settings.network, settings.server.timeout, bool(private)
        )
        if _has_twin(client, handles):
            raise InputError(f"The model {client.name} is given twice. Name each model once.")
        pricing = make_pricing(settings.server.prices, client.name, before.endpoint if before else client.endpoint)
        if before and not pricing.given:
            pricing = replace(pricing, given=before.price)
        semaphore = _gate(client, settings.server.concurrency)
        handles.append(ModelHandle(client.name, client, settings.server.concurrency, private, pricing, semaphore))
    return handles


def make_judges(
    configs: Sequence[JudgeConfig], models: Sequence[Model], judged: Sequence[Benchmark], settings: Settings
) -> list[JudgeHandle]:
    configs = list(map(_with_own_url, configs))
    private, served = _private(judged), _at_base_url(models) or _judges_at_base_url(configs, models[0], settings)
    judges: list[JudgeHandle] = []
    names: Counter[str] = Counter()
    for config in configs:
        url = config.base_url or settings.server.judge_base_url
        if not url and get_remote_provider(config.model) in served:
            url = settings.server.base_url
        client = make_client(
            config.model, url, config.api_key_env, settings.network, settings.server.timeout, bool(private)
        )
        if _has_twin(client, judges) and isinstance(config.model, str):
            raise InputError(f"The judge {client.name} is given twice. Name each judge once.")
        names[client.name] += 1
        name = client.name if names[client.name] == 1 else f"{client.name}#{names[client.name]}"
        most, pricing = (
            config.concurrency or settings.server.concurrency,
            make_pricing(settings.server.prices, client.name, client.endpoint),
        )
        judges.append(JudgeHandle(name, client, most, private, pricing, _gate(client, most), config.max_tokens))
    return judges


def check_digits(judges: Sequence[JudgeHandle], rubrics: Iterable[Rubric]) -> None:
    by_digit = [judge.name for judge in judges if judge.method == DIGITS_METHOD]
    if by_digit and not all(rubric.has_digits for rubric in rubrics):
        raise InputError(
            f"{by_digit[0]} grades with one digit. Keep the rubric's scale within 0 to 9, or serve it by URL."
        )


def check_prices(handles: Sequence[ModelHandle], configs: Sequence[JudgeConfig], prices: Mapping[str, object]) -> None:
    """A mistyped name would leave its model at the table's price. A judge with nothing to grade is no mistake."""
    models = [(handle.pricing.name, handle.pricing.endpoint) for handle in handles]
    models += [(str(config.model), config.base_url or "") for config in map(_with_own_url, configs)]
    used = {key for name, endpoint in models for key in find_price_keys(prices, name, endpoint)}
    if strays := [split_url(key)[0] for key in prices if key not in used]:
        names = join_truncated(list(dict.fromkeys(handle.pricing.name for handle in handles)))
        raise InputError(f"--price: {strays[0]} is no model of this run, or on another server. Choose from: {names}.")


def _with_own_url(config: JudgeConfig) -> JudgeConfig:
    model, url = split_url(config.model)
    return replace(config, model=model, base_url=url or config.base_url)


def _has_twin(client: ModelClient, handles: Sequence[ModelHandle]) -> bool:
    return any((handle.client.name, handle.client.endpoint) == (client.name, client.endpoint) for handle in handles)


def _gate(client: ModelClient, concurrency: int | None) -> Semaphore:
    return Semaphore(AdaptiveConcurrency.for_client(client, concurrency, timeout=0).most)


def _at_base_url(models: Sequence[Model]) -> set[str]:
    """The providers of the candidates that --base-url serves."""
    return {get_remote_provider(model) for model, url in map(split_url, models) if not url} - {""}


def _judges_at_base_url(configs: Sequence[JudgeConfig], candidate: Model, settings: Settings) -> set[str]:
    """--base-url serves one provider's judges, so that it never draws another provider's key."""
    providers = {get_remote_provider(config.model) for config in configs if not config.base_url} - {""}
    if len(providers) < 2 or not settings.server.base_url or settings.server.judge_base_url:
        return providers
    # A stored run's candidate still has its provider's name. Other servers nearly always speak OpenAI's format.
    for provider in (get_remote_provider(getattr(candidate, "name", candidate)), "openai"):
        if provider in providers:
            log.warning("--base-url serves the %s/ judges alone. The others go to their own providers.", provider)
            return {provider}
    raise InputError("--base-url can serve only one provider's judges. Give each its server, as MODEL@URL.")


def _private(benchmarks: Sequence[Benchmark]) -> list[str]:
    return list(dict.fromkeys(b.about.group or b.name for b in benchmarks if b.about.private))
