"""Hold a run's completions, and reuse stored ones instead of paying for them again.

The journal is the run's file of completions. A missing one may be found among imported responses, in a related run's
folder or in the cache.
"""

from dataclasses import replace
from typing import Literal

from minimed.clients.thinking import normalize_completion
from minimed.runs.models import ModelCall, ModelHandle
from minimed.runs.plan import Plan, PlannedInstance
from minimed.store.cache import Cache
from minimed.store.journal import JournalKey, JournalWriter, make_imported_key, read_journal
from minimed.store.migrations import is_outdated
from minimed.types import UNANSWERED, Completion

CompletionSource = Literal["received", "from_folder", "from_cache", "imported"]


class ResponseStore:
    """Holds the journal in memory, and appends to its file. If not `writable`, as in a dry run, it writes nothing."""

    def __init__(self, plan: Plan, writable: bool) -> None:
        self.plan = plan
        self.journal = {key: normalize_completion(completion) for key, completion in read_journal(plan.folder)}
        self.sources_by_key: dict[JournalKey, CompletionSource] = dict.fromkeys(self.journal, "from_folder")
        self.from_other_folders = {
            key: completion for folder in plan.reusable_folders for key, completion in read_journal(folder)
        }
        storage = plan.settings.storage
        if storage.ask_again:  # the user wants to resend what was blocked, too long or rejected
            self.journal = _drop_unanswered(self.journal)
            self.from_other_folders = _drop_unanswered(self.from_other_folders)
        self.writer = JournalWriter(plan.folder) if writable else None
        has_public_data = any(not benchmark.about.private for benchmark in plan.benchmarks)
        has_cacheable_model = any(handle.client.cacheable for handle in plan.models_to_call)
        self.cache = Cache(writable) if has_public_data and has_cacheable_model and not storage.no_cache else None
        for (scenario, id), response in plan.candidate.client.imported_responses.items():
            self._add(make_imported_key(scenario, id), response, "imported")

    def list_pending_calls(self, item: PlannedInstance) -> list[ModelCall]:
        """Return an instance's calls that must really be made, after reusing whatever is stored elsewhere."""
        if item.call.key not in self.journal and not self._reuse(item.call):
            return [item.call]
        return [call for call in item.list_pending_calls(self.journal) if not self._reuse(call)]

    def has_answered(self, handle: ModelHandle) -> bool:
        """Return whether the journal has any usable completion from this model."""
        return any(key.name == handle.name and stored.status == "ok" for key, stored in list(self.journal.items()))

    def save(self, call: ModelCall, completion: Completion) -> None:
        """Add a new completion to the journal and the cache. Worker threads call this."""
        try:
            self._add(call.key, completion, "received")
        finally:  # the cache may be on a disk that still has room
            if cache := self._get_cache(call):
                cache.put(_make_cache_key(call), _prepare_for_storage(completion))

    def copy_to_endpoint(self, name: str, old: str, new: str) -> None:
        """Let a model's completions from the endpoint `old` stand for those of `new`."""
        for completions in (self.journal, self.from_other_folders):
            for key, completion in list(completions.items()):
                if (key.name, key.endpoint) == (name, old):
                    completions.setdefault(key._replace(endpoint=new), completion)
        for key in self.journal:
            self.sources_by_key.setdefault(key, "from_folder")

    def close(self) -> None:
        """Close the cache and the journal's file."""
        if self.cache:
            self.cache.close()
        if self.writer:
            self.writer.close()

    def _reuse(self, call: ModelCall) -> bool:
        """Copy a call's completion from a related folder or the cache into the journal. Return whether it exists."""
        if completion := self.from_other_folders.get(call.key):
            self._add(call.key, completion, "from_folder")
            return True
        cache = self._get_cache(call)
        completion = cache.get(_make_cache_key(call)) if cache else None
        if completion and not is_outdated(call.handle.name, completion):
            self._add(call.key, completion, "from_cache")
            return True
        return False

    def _add(self, key: JournalKey, completion: Completion, origin: CompletionSource) -> None:
        """Put a completion in the journal: first on disk as it came, then in memory with any thinking split off."""
        normalized = normalize_completion(completion)
        if self.writer and self.journal.get(key) != normalized:
            self.writer.append(key, replace(completion, status=normalized.status))
        self.sources_by_key[key] = origin
        self.journal[key] = normalized

    def _get_cache(self, call: ModelCall) -> Cache | None:
        """Return the cache if this call may use it."""
        # Responses to private notes stay in the run's folder, so that deleting it deletes them.
        return self.cache if call.handle.client.cacheable and not call.private else None


def _drop_unanswered(completions: dict[JournalKey, Completion]) -> dict[JournalKey, Completion]:
    """Return the completions without those that were blocked, too long or rejected."""
    return {key: completion for key, completion in completions.items() if completion.status not in UNANSWERED}


def _prepare_for_storage(completion: Completion) -> Completion:
    """Return the completion with its status corrected, as for a response that holds only thinking.

    The text stays as it came, so that a later release can read it better.
    """
    return replace(completion, status=normalize_completion(completion).status)


def _make_cache_key(call: ModelCall) -> JournalKey:
    """Return the call's key without the "#2" that a second judge of the same name has in this run alone."""
    return call.key._replace(name=call.handle.client.name)
