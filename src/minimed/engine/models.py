"""Create a handle for each candidate and judge, with its client, URL, price and concurrency limit."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from threading import Semaphore

from minimed.data.sources.network import is_loopback, parse_host
from minimed.engine.concurrency import AdaptiveConcurrency
from minimed.errors import InputError
from minimed.formatting import join_truncated
from minimed.graders.jury.grader import JudgeHandle
from minimed.graders.jury.jury import JudgeConfig
from minimed.graders.jury.rubric import DIGITS_METHOD, Rubric
from minimed.models.client import ModelClient
from minimed.models.custom import is_function
from minimed.models.handles import ModelHandle
from minimed.models.pricing import find_price_keys, make_pricing
from minimed.models.providers import find_server, get_remote_provider, make_client, split_url
from minimed.options import Options
from minimed.settings import Model
from minimed.store.results import ModelSummary
from minimed.types import Benchmark

log = logging.getLogger("minimed")


def make_candidates(
    models: Sequence[Model], benchmarks: Sequence[Benchmark], options: Options, stored_summary: ModelSummary | None
) -> list[ModelHandle]:
    """Return a handle for each model to evaluate.

    `stored_summary` is the candidate's summary from a stored run that is being scored again. Its endpoint is then used
    for pricing, and so is its price unless the user gives another.
    """
    if options.base_url and len(_find_base_url_providers(models)) > 1 and not is_loopback(parse_host(options.base_url)):
        raise InputError("--base-url would get the keys of several providers. Give each its server, as MODEL@URL.")
    private_scenarios = _list_private_scenarios(benchmarks)
    if options.headers and not _find_header_servers(models, options):
        raise InputError("--header needs a model on a server, or --base-url. A jury file can give a judge `headers`.")
    handles: list[ModelHandle] = []
    for position, (model, url) in enumerate(map(split_url, models)):
        client = make_client(model, url or options.base_url, None, options, bool(private_scenarios), options.headers)
        if _is_duplicate(client, handles) and is_function(model) and model not in models[:position]:
            client.name += f"#{position + 1}"  # they differ in what no hash can show, such as a trained classifier
        if _is_duplicate(client, handles):
            raise InputError(f"The model {client.name} is given twice. Name each model once.")
        endpoint = stored_summary.endpoint if stored_summary else client.endpoint
        pricing = make_pricing(options.prices, client.name, endpoint)
        if stored_summary and not pricing.user_price:
            pricing = replace(pricing, user_price=stored_summary.price)
        semaphore = _make_semaphore(client, options.concurrency)
        handles.append(ModelHandle(client.name, client, options.concurrency, private_scenarios, pricing, semaphore))
    return handles


def make_judges(
    configs: Sequence[JudgeConfig], models: Sequence[Model], judged: Sequence[Benchmark], options: Options
) -> list[JudgeHandle]:
    """Return a handle for each judge. `models` are the candidates, and `judged` the benchmarks that need judges.

    A judge's server is its own URL, or else `--judge-base-url`, or else `--base-url` if that serves the judge's
    provider. With none of these, the provider's default applies.
    """
    configs = list(map(_split_judge_url, configs))
    private_scenarios = _list_private_scenarios(judged)
    base_url_providers = _find_base_url_providers(models) or _choose_judge_providers(configs, models[0], options)
    judges: list[JudgeHandle] = []
    name_counts: Counter[str] = Counter()
    for config in configs:
        url = config.base_url or options.judge_base_url
        if not url and get_remote_provider(config.model) in base_url_providers:
            url = options.base_url
        shares_server = options.headers and find_server(config.model, url) in _find_header_servers(models, options)
        own_names = set(map(str.lower, config.headers))
        shared = {name: one for name, one in options.headers.items() if shares_server and name.lower() not in own_names}
        headers = {**shared, **config.headers}
        client = make_client(config.model, url, config.api_key_env, options, bool(private_scenarios), headers)
        if _is_duplicate(client, judges) and isinstance(config.model, str):
            raise InputError(f"The judge {client.name} is given twice. Name each judge once.")
        name_counts[client.name] += 1
        name = client.name if name_counts[client.name] == 1 else f"{client.name}#{name_counts[client.name]}"
        concurrency = config.concurrency or options.concurrency
        pricing = make_pricing(options.prices, client.name, client.endpoint)
        semaphore = _make_semaphore(client, concurrency)
        judges.append(JudgeHandle(name, client, concurrency, private_scenarios, pricing, semaphore, config.max_tokens))
    return judges


def check_digit_judges(judges: Sequence[JudgeHandle], rubrics: Iterable[Rubric]) -> None:
    """Raise InputError if a judge grades with a single digit, and a rubric's scale does not fit within 0 to 9."""
    digit_judges = [judge.name for judge in judges if judge.method == DIGITS_METHOD]
    if digit_judges and not all(rubric.has_single_digit_grades for rubric in rubrics):
        raise InputError(
            f"{digit_judges[0]} grades with one digit. Keep the rubric's scale within 0 to 9, "
            "or run that judge on a server."
        )


def check_prices(handles: Sequence[ModelHandle], configs: Sequence[JudgeConfig], prices: Mapping[str, object]) -> None:
    """Raise InputError if a `--price` names no model of this run.

    A mistyped name would otherwise leave its model at the price in the bundled table. `configs` are checked too,
    because a judge with nothing to grade has no handle, and a price for it is not a mistake.
    """
    models = [(handle.pricing.name, handle.pricing.endpoint) for handle in handles]
    models += [(str(config.model), config.base_url or "") for config in map(_split_judge_url, configs)]
    used = {key for name, endpoint in models for key in find_price_keys(prices, name, endpoint)}
    if unused := [split_url(key)[0] for key in prices if key not in used]:
        names = join_truncated(list(dict.fromkeys(handle.pricing.name for handle in handles)))
        raise InputError(f"--price: {unused[0]} is no model of this run, or on another server. Choose from: {names}.")


def _split_judge_url(config: JudgeConfig) -> JudgeConfig:
    """Return the config with the URL of a MODEL@URL name moved to `base_url`."""
    model, url = split_url(config.model)
    return replace(config, model=model, base_url=url or config.base_url)


def _is_duplicate(client: ModelClient, handles: Sequence[ModelHandle]) -> bool:
    return any((handle.client.name, handle.client.endpoint) == (client.name, client.endpoint) for handle in handles)


def _make_semaphore(client: ModelClient, concurrency: int | None) -> Semaphore:
    return Semaphore(AdaptiveConcurrency.for_client(client, concurrency, timeout=0).maximum)


def _find_base_url_providers(models: Sequence[Model]) -> set[str]:
    """Return the providers of the remote candidates that have no URL of their own, and so use `--base-url`."""
    return {get_remote_provider(model) for model, url in map(split_url, models) if not url} - {""}


def _find_header_servers(models: Sequence[Model], options: Options) -> set[str]:
    """Return the URLs that `--header` is for: the candidates', or `--base-url` if no candidate is on a server."""
    from minimed.models.http import parse_address

    servers = {find_server(model, url or options.base_url) for model, url in map(split_url, models)} - {""}
    return {parse_address(options.base_url).url} if options.base_url and not servers else servers


def _choose_judge_providers(configs: Sequence[JudgeConfig], candidate: Model, options: Options) -> set[str]:
    """Return the providers whose judges use `--base-url`, when no candidate uses it.

    That URL may serve only one provider's judges, so that it never receives another provider's API key. Among several
    providers, the candidate's is preferred, and then OpenAI. Raise InputError if no judge is from either.
    """
    providers = {get_remote_provider(config.model) for config in configs if not config.base_url} - {""}
    if len(providers) < 2 or not options.base_url or options.judge_base_url:
        return providers
    # A stored run's candidate still has its provider's name. Other servers nearly always speak OpenAI's format.
    for provider in (get_remote_provider(getattr(candidate, "name", candidate)), "openai"):
        if provider in providers:
            log.warning("--base-url serves the %s/ judges alone. The others go to their own providers.", provider)
            return {provider}
    raise InputError("--base-url can serve only one provider's judges. Give each its server, as MODEL@URL.")


def _list_private_scenarios(benchmarks: Sequence[Benchmark]) -> list[str]:
    """Return the names of the benchmarks with private data. A group of benchmarks is named once, by its group."""
    return list(dict.fromkeys(b.about.group or b.name for b in benchmarks if b.about.private))
