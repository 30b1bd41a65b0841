"""The base class of clients, which is all that the rest of minimed knows of a model."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from types import MappingProxyType

from minimed.data.sources.network import parse_host
from minimed.models.api_errors import FailureKind, RequestFailure
from minimed.models.room import Room
from minimed.types import Completion, Request

# The end of a model name such as "gpt-oss:120b-cloud". A local Ollama forwards such a model's prompts to ollama.com.
OLLAMA_CLOUD = re.compile(r":(.*-)?cloud$", re.IGNORECASE)


class ModelClient(ABC):
    """Sends requests to one model. A subclass sets `name`, defines `complete` and overrides whatever else differs."""

    name: str  # in results, such as "openai/NAME"
    endpoint = ""  # the URL that receives the prompts, without any password or query
    is_local = False  # its weights are in this process, so it is called from one thread and costs no money
    is_trivial = False  # it is a baseline, such as baseline/majority
    batch_size = 1  # the most requests that `complete_many` takes
    cacheable = False  # its name and endpoint identify the model, so other runs may use its responses
    has_fixed_weights = False  # its name identifies its weights, so even a gate may use its stored responses
    may_change = False  # it is the user's code, which may answer differently tomorrow under the same name
    respects_max_tokens = True
    gives_probabilities = False  # of a response's starting with each of `Request.continuations`
    supports_prefill = False  # it can also give those after a prefilled start of the response (`Request.leads`)
    takes_json_schema = False
    max_unions: int | None = None  # in a JSON schema
    missing_key = ""  # the environment variable to set, if it needs an API key and has none
    # Responses made elsewhere, by scenario and instance id. A client that has them is never called.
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


class ReplayClient(ModelClient):
    """Holds responses by scenario and instance id. A run reads `imported_responses`, and calls no model."""

    def __init__(
        self,
        name: str,
        responses: Mapping[tuple[str, str], Completion],
        respects_max_tokens: bool = False,
        is_trivial: bool = False,
    ) -> None:
        self.name, self.imported_responses = name, responses
        self.respects_max_tokens, self.is_trivial = respects_max_tokens, is_trivial

    def complete(self, request: Request) -> Completion:
        """Raise RequestFailure, since this is called only for an instance that has no recorded response."""
        raise RequestFailure(FailureKind.SETUP, "it has no response to one of the instances")
