"""From the models that the user named to roles, each with its server."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from threading import Semaphore

from minimed.clients.client import ModelClient
from minimed.clients.prices import keys_for, tariff_for
from minimed.clients.providers import make_client, remote_provider, split_url
from minimed.errors import InputError, several
from minimed.judges.jury import Seat
from minimed.judges.rubric import DIGITS, Rubric
from minimed.runs.pace import Pace
from minimed.runs.roles import Judge, Role
from minimed.settings import Model, Settings
from minimed.sources.network import host_of, is_loopback
from minimed.store.results import ModelUse
from minimed.types import Benchmark

log = logging.getLogger("minimed")


def cast_candidates(
    models: Sequence[Model], benchmarks: Sequence[Benchmark], settings: Settings, before: ModelUse | None
) -> list[Role]:
    """`before` is the candidate's part in a run that is scored again."""
    if settings.base_url and len(_at_base_url(models)) > 1 and not is_loopback(host_of(settings.base_url)):
        raise InputError("--base-url would get the keys of several providers. Give each its server, as MODEL@URL.")
    private = _private(benchmarks)
    roles: list[Role] = []
    for model, url in map(split_url, models):
        client = make_client(model, url or settings.base_url, None, settings, bool(private))
        if _has_twin(client, roles):
            raise InputError(f"The model {client.name} is given twice. Name each model once.")
        tariff = tariff_for(settings.prices, client.name, before.endpoint if before else client.endpoint)
        if before and not tariff.given:
            tariff = replace(tariff, given=before.price)
        gate = _gate(client, settings.concurrency)
        roles.append(Role(client.name, client, settings.concurrency, private, tariff, gate))
    return roles


def cast_judges(
    seats: Sequence[Seat], models: Sequence[Model], judged: Sequence[Benchmark], settings: Settings
) -> list[Judge]:
    seats = list(map(_with_own_url, seats))
    private, served = _private(judged), _at_base_url(models) or _judges_at_base_url(seats, models[0], settings)
    judges: list[Judge] = []
    names: Counter[str] = Counter()
    for seat in seats:
        url = seat.base_url or settings.judge_base_url
        if not url and remote_provider(seat.model) in served:
            url = settings.base_url
        client = make_client(seat.model, url, seat.api_key_env, settings, bool(private))
        if _has_twin(client, judges) and isinstance(seat.model, str):
            raise InputError(f"The judge {client.name} is given twice. Name each judge once.")
        names[client.name] += 1
        name = client.name if names[client.name] == 1 else f"{client.name}#{names[client.name]}"
        most, tariff = (
            seat.concurrency or settings.concurrency,
            tariff_for(settings.prices, client.name, client.endpoint),
        )
        judges.append(Judge(name, client, most, private, tariff, _gate(client, most), seat.max_tokens))
    return judges


def check_digits(judges: Sequence[Judge], rubrics: Iterable[Rubric]) -> None:
    by_digit = [judge.name for judge in judges if judge.method == DIGITS]
    if by_digit and not all(rubric.has_digits for rubric in rubrics):
        raise InputError(
            f"{by_digit[0]} grades with one digit. Keep the rubric's scale within 0 to 9, or serve it by URL."
        )


def check_prices(roles: Sequence[Role], seats: Sequence[Seat], settings: Settings) -> None:
    """A mistyped name would leave its model at the table's price. A judge with nothing to grade is no mistake."""
    models = [(role.tariff.name, role.tariff.endpoint) for role in roles]
    models += [(str(seat.model), seat.base_url or "") for seat in map(_with_own_url, seats)]
    used = {key for name, endpoint in models for key in keys_for(settings.prices, name, endpoint)}
    if strays := [split_url(key)[0] for key in settings.prices if key not in used]:
        names = several(list(dict.fromkeys(role.tariff.name for role in roles)))
        raise InputError(f"--price: {strays[0]} is no model of this run, or on another server. Choose from: {names}.")


def _with_own_url(seat: Seat) -> Seat:
    model, url = split_url(seat.model)
    return replace(seat, model=model, base_url=url or seat.base_url)


def _has_twin(client: ModelClient, roles: Sequence[Role]) -> bool:
    return any((role.client.name, role.client.endpoint) == (client.name, client.endpoint) for role in roles)


def _gate(client: ModelClient, concurrency: int | None) -> Semaphore:
    return Semaphore(Pace.of(client, concurrency, timeout=0).most)


def _at_base_url(models: Sequence[Model]) -> set[str]:
    """The providers of the candidates that --base-url serves."""
    return {remote_provider(model) for model, url in map(split_url, models) if not url} - {""}


def _judges_at_base_url(seats: Sequence[Seat], candidate: Model, settings: Settings) -> set[str]:
    """--base-url serves one provider's judges, so that it never draws another provider's key."""
    providers = {remote_provider(seat.model) for seat in seats if not seat.base_url} - {""}
    if len(providers) < 2 or not settings.base_url or settings.judge_base_url:
        return providers
    # A stored run's candidate still has its provider's name. Other servers nearly always speak OpenAI's format.
    for provider in (remote_provider(getattr(candidate, "name", candidate)), "openai"):
        if provider in providers:
            log.warning("--base-url serves the %s/ judges alone. The others go to their own providers.", provider)
            return {provider}
    raise InputError("--base-url can serve only one provider's judges. Give each its server, as MODEL@URL.")


def _private(benchmarks: Sequence[Benchmark]) -> list[str]:
    return list(dict.fromkeys(b.about.group or b.name for b in benchmarks if b.about.private))
