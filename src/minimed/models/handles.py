"""A model as a run uses it, and one call to it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from threading import Lock, Semaphore

from minimed.models.client import ModelClient
from minimed.models.pricing import Pricing
from minimed.store.journal import JournalKey
from minimed.types import Completion, Request


@dataclass(frozen=True, eq=False)
class ModelHandle:
    """A model as a run uses it. Handles compare by identity, and parallel runs share their judges' handles.

    Attributes:
        name: The model's name in the journal and in results. A second judge of the same name ends in "#2".
        client: Sends the requests.
        concurrency: The most requests in flight, if the user set a number.
        private_scenarios: The names of the private benchmarks whose notes this model would see.
        pricing: Gives the cost of a completion.
        semaphore: Limits the requests in flight across all worker pools, so that runs that share a judge stay within
            its concurrency. A worker thread holds it while it sends a batch.
    """

    name: str
    client: ModelClient
    concurrency: int | None
    private_scenarios: list[str]
    pricing: Pricing
    semaphore: Semaphore
    _shared: dict[str, tuple[Lock, list[Completion]]] = field(default_factory=dict, init=False, repr=False)

    def complete_many(self, calls: Sequence["ModelCall"]) -> Iterable[tuple[int, Completion]]:
        """Make one attempt at the calls, and return each one's index and completion, in any order."""
        if len(calls) > 1 or not calls[0].is_shared:
            return self.client.complete_many([call.request for call in calls])
        lock, completions = self._shared.setdefault(calls[0].request.key, (Lock(), []))
        with lock:
            if not completions:
                completions += [completion for _, completion in self.client.complete_many([calls[0].request])]
        return enumerate(completions)


@dataclass(frozen=True, eq=False)
class ModelCall:
    """One request to one model."""

    handle: ModelHandle
    request: Request
    private: bool  # the prompt holds private notes, so the shared cache is not used
    imported_key: JournalKey | None = None  # set if the response was made elsewhere and imported
    find_fault: Callable[[Completion], str] | None = None  # for a judge: why a completion is of no use, or ""
    is_shared: bool = False  # parallel runs need the same completion, so only the first of them asks

    @cached_property
    def key(self) -> JournalKey:
        """The key of this call's completion in the journal, which is the run's log of completions."""
        return self.imported_key or JournalKey(self.handle.name, self.handle.client.endpoint, self.request.key)
