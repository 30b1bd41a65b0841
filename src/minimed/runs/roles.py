"""The models of a run, its candidate and its judges, and the requests to them."""

from dataclasses import dataclass
from functools import cached_property
from threading import Semaphore

from minimed.clients.client import ModelClient
from minimed.clients.prices import Tariff
from minimed.judges.rubric import DIGITS, JSON
from minimed.store.journal import Key
from minimed.types import Request


@dataclass(frozen=True, eq=False)
class Role:
    name: str
    client: ModelClient
    concurrency: int | None
    private: list[str]  # the private scenarios that it sees
    tariff: Tariff
    gate: Semaphore  # held for each request, so that the runs that share a judge stay within its concurrency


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
