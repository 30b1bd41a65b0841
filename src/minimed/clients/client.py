"""All that the rest of minimed knows of a model."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from types import MappingProxyType

from minimed.sources.network import parse_host
from minimed.types import Completion, Request

OLLAMA_CLOUD = re.compile(r":(.*-)?cloud$", re.IGNORECASE)


class ModelClient(ABC):
    """Makes one attempt, and raises Failure if that gives no completion. A subclass overrides what differs."""

    name: str
    endpoint = ""  # the URL that gets the prompts, if any does
    is_local = False  # its weights are loaded into this process, so it is called from one thread and costs no money
    is_trivial = False  # it is a baseline that knows nothing
    batch_size = 1  # the most requests that `complete_many` takes
    cacheable = False  # its name and endpoint pin down its replies
    respects_max_tokens = True
    gives_probabilities = False  # of a request's continuations, at the start of the reply
    supports_prefill = False  # and after an opening that is written for it
    missing_key = ""  # the variable to set before it can be asked
    # Replies made elsewhere, by scenario and id. They seed the journal, so such a client is never asked.
    recorded: Mapping[tuple[str, str], Completion] = MappingProxyType({})

    @property
    def hosts(self) -> list[str]:
        """Every host that gets its prompts."""
        if not self.endpoint:
            return []
        hosts = [parse_host(self.endpoint) or "an unknown host"]
        if OLLAMA_CLOUD.search(self.name.strip()):  # has a local URL, and runs on Ollama's servers
            hosts.append("ollama.com")
        return hosts

    def check(self, request: Request) -> None:
        """Raise InputError, before anything is asked, for a system prompt or a parameter that it would ignore."""
        return

    def prepare(self) -> None:
        """Get what a run needs before it spends anything. A dry run never calls this."""
        return

    def reserve(self) -> AbstractContextManager[object]:
        """Held while it is asked, by a client that cannot work beside others of its kind."""
        return nullcontext()

    @abstractmethod
    def complete(self, request: Request) -> Completion: ...

    def complete_many(self, requests: Sequence[Request]) -> Iterator[tuple[int, Completion]]:
        """Each request's index and completion, in any order."""
        return enumerate(map(self.complete, requests))

    def close(self) -> None:
        """Let go of what it opened."""
        return
