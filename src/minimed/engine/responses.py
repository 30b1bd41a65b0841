"""Hold a run's completions, and reuse stored ones instead of paying for them again.

One that the journal lacks may be among imported responses, in a related run's folder or in the cache.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from minimed.engine.plan import Plan, PlannedInstance
from minimed.models.api_errors import FailureKind, RequestFailure
from minimed.models.handles import ModelCall, ModelHandle
from minimed.models.room import suits_request
from minimed.models.thinking import normalize_completion
from minimed.results.diagnostics.problems import describe_changed_model
from minimed.store.cache import Cache
from minimed.store.folder import has_finished
from minimed.store.journal import (
    JOURNAL_FILE,
    JournalKey,
    JournalWriter,
    StoredJournal,
    make_imported_key,
    read_journal,
)
from minimed.store.migrations import is_outdated
from minimed.types import UNANSWERED, Completion

CompletionSource = Literal["received", "from_folder", "from_cache", "imported"]
Completions = dict[JournalKey, Completion]


class ResponseStore:
    """Holds the journal in memory, and appends to its file. If not `writable`, as in a dry run, it writes nothing."""

    def __init__(self, plan: Plan, writable: bool) -> None:
        self.plan = plan
        self.fresh_models = plan.fresh_models
        self.writer = JournalWriter(plan.folder) if writable else None
        stored = read_journal(plan.folder)
        self._start_afresh(stored)
        self.being_refreshed = stored.being_refreshed  # the models whose fresh run has started, and has not ended
        self.journal = {key: normalize_completion(one) for key, one in self._drop_unwanted(stored.completions).items()}
        self.sources_by_key: dict[JournalKey, CompletionSource] = dict.fromkeys(self.journal, "from_folder")
        self.served: dict[ModelHandle, str] = {}  # the name that each model's server gives it
        self.from_other_folders = self._read_folders(plan.reusable_folders)
        has_public_data = any(not benchmark.about.private for benchmark in plan.benchmarks)
        has_cacheable_model = any(handle.client.cacheable for handle in plan.models_to_call)
        self.cache = Cache(writable) if has_public_data and has_cacheable_model and not plan.options.no_cache else None
        for (scenario, id), response in plan.candidate.client.imported_responses.items():
            self._add(make_imported_key(scenario, id), response, "imported")

    @cached_property
    def from_related_folders(self) -> Completions:
        """The completions of similar runs. They are read only once one is missing, and the newest folder wins."""
        folders = [folder for folder in self.plan.related_folders if (folder / JOURNAL_FILE).is_file()]
        completions = self._read_folders(sorted(folders, key=lambda folder: (folder / JOURNAL_FILE).stat().st_mtime_ns))
        return {key: completion for key, completion in completions.items() if not is_outdated(key.name, completion)}

    def list_pending_calls(self, item: PlannedInstance) -> list[ModelCall]:
        """Return an instance's calls that must really be made, after reusing whatever is stored elsewhere."""
        if not (self._has(item.call) or self._reuse_with_probabilities(item)):
            return [item.call]
        checked: dict[JournalKey, ModelCall | None] = {}
        while calls := [call for call in item.list_calls(self.journal) if call.key not in checked]:
            checked |= {call.key: None if self._has(call) else call for call in calls}  # which may lead to more calls
        return list(filter(None, checked.values()))

    def has_answered(self, handle: ModelHandle) -> bool:
        """Return whether the journal has any usable completion from this model."""
        return any(key.name == handle.name and stored.status == "ok" for key, stored in list(self.journal.items()))

    def save(self, call: ModelCall, completion: Completion) -> None:
        """Add a new completion to the journal and the cache. Worker threads call this.

        Raise RequestFailure if it comes from another model than the run's other completions.
        """
        if completion.model and (before := self.served.setdefault(call.handle, completion.model)) != completion.model:
            is_judge = call.handle is not self.plan.candidate
            raise RequestFailure(FailureKind.SETUP, describe_changed_model([before, completion.model], is_judge))
        try:
            self._add(call.key, completion, "received")
        finally:  # the cache may be on a disk that still has room
            if cache := self._get_cache(call):
                if call.handle in self.fresh_models:
                    cache.set_aside(_make_cache_key(call))
                cache.put(_make_cache_key(call), replace(completion, status=normalize_completion(completion).status))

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

    def _start_afresh(self, stored: StoredJournal) -> None:
        """Set aside the completions of each model that is to be asked afresh, unless an unfinished run is resumed."""
        plan = self.plan
        if not self.fresh_models or not (plan.asks_afresh or plan.is_unit_test or has_finished(plan.folder)):
            return
        for name in sorted({handle.name for handle in self.fresh_models} - stored.being_refreshed):
            stored.start_afresh(name)
            if self.writer:
                self.writer.mark_fresh(name, "started")

    def _read_folders(self, folders: Sequence[Path]) -> Completions:
        """Return the completions that this run may reuse from these folders. A later folder wins."""
        fresh = {handle.name for handle in self.fresh_models}
        stored = (item for folder in folders for item in read_journal(folder).completions.items())
        return self._drop_unwanted({key: completion for key, completion in stored if key.name not in fresh})

    def _drop_unwanted(self, completions: Completions) -> Completions:
        if not self.plan.options.ask_again:
            return completions
        return {key: completion for key, completion in completions.items() if completion.status not in UNANSWERED}

    def _has(self, call: ModelCall) -> bool:
        """Return whether the journal has a call's completion, after copying any from another folder or the cache."""
        stored = self.journal.get(call.key)
        # Only an earlier run's completion is dropped. A new one would be asked for again and again.
        if stored and self.sources_by_key[call.key] == "from_folder" and not suits_request(stored, call.request):
            del self.journal[call.key]
        if call.key not in self.journal and (found := self._find_elsewhere(call)):
            self._add(call.key, *found)
        if (completion := self.journal.get(call.key)) and completion.model:
            self.served.setdefault(call.handle, completion.model)
        return bool(completion)

    def _reuse_with_probabilities(self, item: PlannedInstance) -> bool:
        """Reuse the response to a request that differs only in having asked for the options' probabilities too."""
        if item.benchmark.wants_probabilities or not item.benchmark.task.has_options:
            return False
        call = replace(item.call, request=replace(item.call.request, continuations=tuple(item.instance.options)))
        found = self._find_elsewhere(call)
        if call.key in self.journal:
            found = self.journal[call.key], "from_folder"
        if found:
            self._add(item.call.key, replace(found[0], probabilities=()), found[1])
        return bool(found) and self._has(item.call)

    def _find_elsewhere(self, call: ModelCall) -> tuple[Completion, CompletionSource] | None:
        """Return a call's completion from another folder or the cache, with its source, or None."""
        if call.handle in self.fresh_models:
            return None
        if (completion := self.from_other_folders.get(call.key)) and suits_request(completion, call.request):
            return completion, "from_folder"
        cache = self._get_cache(call)
        completion = cache.get(_make_cache_key(call)) if cache else None
        if completion and suits_request(completion, call.request) and not is_outdated(call.handle.name, completion):
            return completion, "from_cache"
        completion = self.from_related_folders.get(call.key)
        return (completion, "from_folder") if completion and suits_request(completion, call.request) else None

    def _add(self, key: JournalKey, completion: Completion, origin: CompletionSource) -> None:
        """Put a completion in the journal: first on disk, then in memory with any thinking split off.

        On disk its text stays as it came, so that a later release can read it better.
        """
        normalized = normalize_completion(completion)
        if self.writer and self.journal.get(key) != normalized:
            self.writer.append(key, replace(completion, status=normalized.status))
        self.sources_by_key[key] = origin
        self.journal[key] = normalized

    def _get_cache(self, call: ModelCall) -> Cache | None:
        # Responses to private notes stay in the run's folder, so that deleting it deletes them. A later trial
        # measures the model's noise, which a cached response would hide.
        is_later_trial = call.request.trial and call.handle is self.plan.candidate
        return self.cache if call.handle.client.cacheable and not (call.private or is_later_trial) else None


def _make_cache_key(call: ModelCall) -> JournalKey:
    """Return the call's key without the "#2" that a second judge of the same name has in this run alone."""
    return call.key._replace(name=call.handle.client.name)
