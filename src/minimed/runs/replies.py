"""A run's journal, and the places that can fill it for free: its seed, related folders and the cache."""

from dataclasses import replace
from typing import Literal

from minimed.clients.thinking import normalize_completion
from minimed.runs.plan import Plan, PlannedInstance
from minimed.runs.roles import ModelCall, ModelHandle
from minimed.runs.wanted import list_pending_calls
from minimed.store.cache import Cache
from minimed.store.journal import Journal, JournalKey, read_journal
from minimed.types import UNANSWERED, Completion

Origin = Literal["received", "from_folder", "from_cache", "imported"]


class ResponseStore:
    """When it is not writable, as in a dry run, the journal grows in memory alone."""

    def __init__(self, plan: Plan, writable: bool) -> None:
        self.plan = plan
        self.journal = {key: normalize_completion(response) for key, response in read_journal(plan.folder)}
        self.origins: dict[JournalKey, Origin] = dict.fromkeys(self.journal, "from_folder")
        self.inherited = {key: response for folder in plan.relatives for key, response in read_journal(folder)}
        if plan.settings.ask_again:
            self.journal, self.inherited = _without_floored(self.journal), _without_floored(self.inherited)
        self.file = Journal(plan.folder) if writable else None
        public = any(not task.benchmark.about.private for task in plan.tasks)
        cached = public and not plan.settings.no_cache and any(handle.client.cacheable for handle in plan.handles)
        self.cache = Cache(writable) if cached else None
        for key, response in plan.seed.items():
            self._add(key, response, "imported")

    def outstanding(self, item: PlannedInstance) -> list[ModelCall]:
        """What is still wanted for a question, once all that is stored elsewhere has been taken."""
        calls = list_pending_calls(self.plan, self.journal, item)
        if item.call in calls and self._recall(item.call):
            calls = list_pending_calls(self.plan, self.journal, item)  # now there is a reply to judge
        return [call for call in calls if call is item.call or call.provisional or not self._recall(call)]

    def has_answered(self, handle: ModelHandle) -> bool:
        return any(key.name == handle.name and response.status == "ok" for key, response in list(self.journal.items()))

    def keep(self, call: ModelCall, completion: Completion) -> None:
        try:
            self._add(call.key, completion, "received")
        finally:  # the cache may be on a disk that still has room
            if cache := self._cache_for(call):
                cache.put(_shared_key(call), _as_stored(completion))

    def move(self, name: str, old: str, new: str) -> None:
        """Let a model's replies from one endpoint stand for those of another."""
        for stored in (self.journal, self.inherited):
            for key, completion in list(stored.items()):
                if (key.name, key.endpoint) == (name, old):
                    stored.setdefault(key._replace(endpoint=new), completion)
        for key in self.journal:
            self.origins.setdefault(key, "from_folder")

    def close(self) -> None:
        if self.cache:
            self.cache.close()
        if self.file:
            self.file.close()

    def _recall(self, call: ModelCall) -> bool:
        if completion := self.inherited.get(call.key):
            self._add(call.key, completion, "from_folder")
            return True
        cache = self._cache_for(call)
        if cache and (completion := cache.get(_shared_key(call))) and not call.handle.client.is_outdated(completion):
            self._add(call.key, completion, "from_cache")
            return True
        return False

    def _add(self, key: JournalKey, completion: Completion, origin: Origin) -> None:
        read = normalize_completion(completion)
        if self.file and self.journal.get(key) != read:
            self.file.append(key, _as_stored(completion))
        self.origins[key] = origin
        self.journal[key] = read

    def _cache_for(self, call: ModelCall) -> Cache | None:
        # Replies to private notes stay in the run's folder, so that deleting it deletes them.
        return self.cache if call.handle.client.cacheable and not call.private else None


def _without_floored(responses: dict[JournalKey, Completion]) -> dict[JournalKey, Completion]:
    return {key: response for key, response in responses.items() if response.status not in UNANSWERED}


def _as_stored(completion: Completion) -> Completion:
    """The text as it came, so that a later reading can be a better one. The status says if it holds an answer."""
    return replace(completion, status=normalize_completion(completion).status)


def _shared_key(call: ModelCall) -> JournalKey:
    """A second judge of one name has a number in this run alone."""
    return call.key._replace(name=call.handle.client.name)
