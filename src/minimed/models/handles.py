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
    """A model as a run uses it. Handles compare by identity, and parallel runs share their judges' handles."""

    name: str  # in the journal and in results; a second judge of the same name ends in "#2"
    client: ModelClient
    concurrency: int | None  # the user's limit on requests in flight
    private_scenarios: list[str]  # those whose private notes it would see
    pricing: Pricing
    semaphore: Semaphore  # held during a call, so that the runs that share a judge stay within its concurrency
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
        """The key of this call's completion in the journal."""
        return self.imported_key or JournalKey(self.handle.name, self.handle.client.endpoint, self.request.key)
