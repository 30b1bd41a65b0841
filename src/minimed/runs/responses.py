"""A server that has come back at another endpoint."""

import logging
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Literal

from minimed.clients.thinking import normalize_completion
from minimed.errors import InputError
from minimed.formatting import join_truncated
from minimed.runs.calls import list_pending_calls
from minimed.runs.models import ModelCall, ModelHandle
from minimed.runs.plan import Plan, PlannedInstance
from minimed.store.cache import Cache
from minimed.store.journal import Journal, JournalKey, read_journal
from minimed.store.migrations import is_outdated
from minimed.types import UNANSWERED, Completion, Request

log = logging.getLogger("minimed")

Origin = Literal["received", "from_folder", "from_cache", "imported"]


class ResponseStore:
    """When it is not writable, as in a dry run, the journal grows in memory alone."""

    def __init__(self, plan: Plan, writable: bool) -> None:
        self.plan = plan
        self.journal = {key: normalize_completion(response) for key, response in read_journal(plan.folder)}
        self.origins: dict[JournalKey, Origin] = dict.fromkeys(self.journal, "from_folder")
        self.inherited = {key: response for folder in plan.relatives for key, response in read_journal(folder)}
        if plan.settings.storage.ask_again:
            self.journal, self.inherited = _without_floored(self.journal), _without_floored(self.inherited)
        self.file = Journal(plan.folder) if writable else None
        public = any(not task.benchmark.about.private for task in plan.tasks)
        cached = (
            public and not plan.settings.storage.no_cache and any(handle.client.cacheable for handle in plan.handles)
        )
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
        if cache and (completion := cache.get(_shared_key(call))) and not is_outdated(call.handle.name, completion):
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


GREETING = Request("Reply with the word OK.", 512)


def follow_moved_servers(responses: ResponseStore, ask: Callable[[ModelCall], Completion] | None) -> None:
    """Accept replies stored under another endpoint, if the new one names the same model.

    Without `ask`, as in a dry run, assume that it will.
    """
    for handle in responses.plan.handles:
        here, earlier = handle.client.endpoint, _served(responses, handle)
        named_here = earlier.pop(here, None)
        if not earlier:
            continue
        is_news = named_here is None
        if named_here is None and ask:
            named_here = {_greet(responses, handle, earlier, ask).model}
        same = [endpoint for endpoint, names in earlier.items() if named_here is None or names & named_here]
        if same and is_news:
            log.warning("%s has moved from %s to the endpoint %s. Going on.", handle.name, same[-1], here)
        for endpoint in same:
            responses.move(handle.name, endpoint, here)


def _served(responses: ResponseStore, handle: ModelHandle) -> dict[str, set[str]]:
    """The models that this role's stored replies name, by endpoint."""
    served: defaultdict[str, set[str]] = defaultdict(set)
    for key, completion in (responses.inherited | responses.journal).items():
        if key.name == handle.name and completion.status in ("ok", "empty"):
            served[key.endpoint].add(completion.model)
    return dict(served)


def _greet(
    responses: ResponseStore, handle: ModelHandle, earlier: dict[str, set[str]], ask: Callable[[ModelCall], Completion]
) -> Completion:
    call = ModelCall(handle, GREETING, private=True)
    greeting, before = ask(call), set().union(*earlier.values())
    # Another judge only needs new verdicts, but another candidate is another run.
    if handle is responses.plan.candidate and greeting.model not in before:
        raise InputError(
            f"{responses.plan.folder}: holds replies of {join_truncated(sorted(before))} from "
            f"{join_truncated(list(earlier))}, "
            f"but the endpoint {handle.client.endpoint} serves {greeting.model}. Give --out a new folder."
        )
    responses.keep(call, greeting)
    return greeting
