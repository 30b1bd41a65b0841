"""The models of a run: its candidate and its judges."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from minimed.clients.client import ModelClient
from minimed.clients.prices import Tariff, keys_for, tariff_for
from minimed.clients.providers import make_client, remote_provider, split_url
from minimed.errors import InputError, several
from minimed.judges.jury import Seat
from minimed.judges.rubric import DIGITS, JSON
from minimed.settings import Model, Settings
from minimed.store.journal import Key
from minimed.store.results import ModelUse
from minimed.types import Benchmark, Request

log = logging.getLogger("minimed")


@dataclass(frozen=True, eq=False)
class Role:
    name: str
    client: ModelClient
    concurrency: int | None
    private: list[str]  # the private scenarios that it sees
    tariff: Tariff


@dataclass(frozen=True, eq=False)
class Judge(Role):
    max_tokens: int

    @property
    def method(self) -> str:
        return DIGITS if self.client.takes_leads else JSON


@dataclass(frozen=True, eq=False)
class Job:
    """One request to one model."""

    role: Role
    request: Request
    private: bool
    provisional: bool = False  # it stands for a judge's request, until there is a reply to judge
    filed_as: Key | None = None

    @cached_property
    def key(self) -> Key:
        return self.filed_as or Key(self.role.name, self.role.client.endpoint, self.request.key)


def cast_candidate(model: Model, benchmarks: Sequence[Benchmark], settings: Settings, before: ModelUse | None) -> Role:
    """`before` is its part in a run that is scored again."""
    private = _private(benchmarks)
    client = make_client(model, settings.base_url, None, settings, bool(private))
    tariff = tariff_for(settings.prices, client.name, before.endpoint if before else client.endpoint)
    if before and not tariff.given:
        tariff = replace(tariff, given=before.price)
    return Role(client.name, client, settings.concurrency, private, tariff)


def cast_judges(seats: Sequence[Seat], model: Model, judged: Sequence[Benchmark], settings: Settings) -> list[Judge]:
    private, served = _private(judged), _provider_at_base_url(seats, model, settings)
    judges: list[Judge] = []
    names: Counter[str] = Counter()
    for seat in seats:
        url = seat.base_url or settings.judge_base_url
        if not url and remote_provider(seat.model) == served:
            url = settings.base_url
        client = make_client(seat.model, url, seat.api_key_env, settings, bool(private))
        has_twin = any((j.client.name, j.client.endpoint) == (client.name, client.endpoint) for j in judges)
        if has_twin and isinstance(seat.model, str):
            raise InputError(f"The judge {client.name} is given twice. Name each judge once.")
        names[client.name] += 1
        name = client.name if names[client.name] == 1 else f"{client.name}#{names[client.name]}"
        tariff = tariff_for(settings.prices, client.name, client.endpoint)
        judges.append(Judge(name, client, seat.concurrency or settings.concurrency, private, tariff, seat.max_tokens))
    return judges


def check_prices(roles: Sequence[Role], seats: Sequence[Seat], settings: Settings) -> None:
    """A mistyped name would leave its model at the table's price. A judge with nothing to grade is no mistake."""
    models = [(role.tariff.name, role.tariff.endpoint) for role in roles]
    models += [(str(split_url(seat.model)[0]), "") for seat in seats]
    used = {key for name, endpoint in models for key in keys_for(settings.prices, name, endpoint)}
    if strays := [str(split_url(key)[0]) for key in settings.prices if key not in used]:
        names = several(list(dict.fromkeys(role.tariff.name for role in roles)))
        raise InputError(
            f"--price: {strays[0]} is no model of this run, or is on another server. Choose from: {names}."
        )


def _provider_at_base_url(seats: Sequence[Seat], candidate: Model, settings: Settings) -> str:
    """--base-url serves one provider's models, so that it never draws another provider's key."""
    if remote_provider(candidate) or not settings.base_url or settings.judge_base_url:
        return remote_provider(candidate)
    providers = {remote_provider(seat.model) for seat in seats if not seat.base_url} - {""}
    if len(providers) < 2:
        return next(iter(providers), "")
    # A stored run's candidate still has its provider's name. Other servers nearly always speak OpenAI's format.
    for provider in (remote_provider(getattr(candidate, "name", "")), "openai"):
        if provider in providers:
            log.warning("--base-url serves the %s/ judges alone. The others go to their own providers.", provider)
            return provider
    raise InputError("--base-url can serve only one provider's judges. Give each its `base_url` in a jury file.")


def _private(benchmarks: Sequence[Benchmark]) -> list[str]:
    return list(dict.fromkeys(b.about.group or b.name for b in benchmarks if b.about.private))
