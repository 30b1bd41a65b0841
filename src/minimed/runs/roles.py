"""The models of a run, its candidate and its judges, and the requests to them."""

from dataclasses import dataclass
from functools import cached_property
from threading import Semaphore

from minimed.clients.client import ModelClient
from minimed.clients.pricing import Pricing
from minimed.judges.rubric import DIGITS_METHOD, JSON_METHOD
from minimed.store.journal import JournalKey
from minimed.types import Request


@dataclass(frozen=True, eq=False)
class ModelHandle:
    name: str
    client: ModelClient
    concurrency: int | None
    private: list[str]  # the private scenarios that it sees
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
    provisional: bool = False  # it stands for a judge's request, until there is a reply to judge
    imported_key: JournalKey | None = None

    @cached_property
    def key(self) -> JournalKey:
        return self.imported_key or JournalKey(self.handle.name, self.handle.client.endpoint, self.request.key)
