"""This module defines the base class of clients, which is all that the rest of minimed knows of a model."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from types import MappingProxyType

from minimed.clients.room import Room
from minimed.sources.network import parse_host
from minimed.types import Completion, Request

# The end of a model name such as "gpt-oss:120b-cloud". A local Ollama forwards such a model's prompts to ollama.com.
OLLAMA_CLOUD = re.compile(r":(.*-)?cloud$", re.IGNORECASE)


class ModelClient(ABC):
    """Sends requests to one model. A subclass sets `name`, defines `complete` and overrides whatever else differs.

    Attributes:
        name: The model's name in results, such as "openai/gpt-4o".
        endpoint: The URL that receives the prompts, or "" if there is none.
        is_local: Its weights are loaded into this process, so it is called from one thread and costs no money.
        is_trivial: It is a trivial baseline, such as baseline/majority.
        batch_size: The most requests that `complete_many` takes.
        cacheable: Its name and endpoint identify the model, so its responses may be cached for other runs.
        has_fixed_weights: Its name identifies its weights, so even a gate may use its stored responses.
        may_change: It is the user's Python code, which may answer differently tomorrow under the same name.
        respects_max_tokens: A request's `max_tokens` limits its response.
        gives_probabilities: It can give the probability that a response starts with each of `Request.continuations`.
        takes_json_schema: It sends a request's `json_schema` on to the model.
        supports_prefill: It can also give those after a prefilled start of the response (`Request.leads`).
        missing_key: The environment variable to set, if it needs an API key and has none.
        imported_responses: Responses made elsewhere, by scenario and instance id. A run takes these as stored
            responses, so a client that has them is never called.
    """

    name: str
    endpoint = ""
    is_local = False
    is_trivial = False
    batch_size = 1
    cacheable = False
    has_fixed_weights = False
    may_change = False
    respects_max_tokens = True
    gives_probabilities = False
    takes_json_schema = False
    supports_prefill = False
    missing_key = ""
    imported_responses: Mapping[tuple[str, str], Completion] = MappingProxyType({})

    @property
    def hosts(self) -> list[str]:
        """Every host that receives this model's prompts."""
        if not self.endpoint:
            return []
        hosts = [parse_host(self.endpoint) or "an unknown host"]
        if OLLAMA_CLOUD.search(self.name.strip()):  # has a local URL, and runs on Ollama's servers
            hosts.append("ollama.com")
        return hosts

    def check(self, request: Request) -> None:
        """Raise InputError if the model would ignore the request's system prompt or a parameter. Nothing is sent."""
        return

    def prepare(self) -> None:
        """Fetch what the model needs, such as its weights, before a run spends anything. A dry run never calls this."""
        return

    def reserve(self) -> AbstractContextManager[object]:
        """Return a context manager to hold during each call. It is a lock if such clients cannot work at once."""
        return nullcontext()

    @abstractmethod
    def complete(self, request: Request) -> Completion:
        """Make one attempt, and return its completion. Raise RequestFailure if there is none."""

    def complete_many(self, requests: Sequence[Request]) -> Iterator[tuple[int, Completion]]:
        """Yield each request's index and completion, in any order."""
        return enumerate(map(self._complete_with_room, requests))

    def _complete_with_room(self, request: Request) -> Completion:
        if not request.first_max_tokens:
            return self.complete(request)
        limits = request.first_max_tokens, request.max_tokens
        return self._rooms.setdefault(limits, Room(self.complete, request.first_max_tokens)).complete(request)

    @cached_property
    def _rooms(self) -> dict[tuple[int, int], Room]:
        return {}

    def close(self) -> None:
        """Release the client's connections or memory."""
        return
