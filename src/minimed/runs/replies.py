"""The replies that a run already has: in its journal, in the run that it re-scores, or in the cache."""

import logging
from collections import defaultdict
from collections.abc import Callable
from typing import Literal

from minimed.errors import InputError, several
from minimed.runs.lane import Job
from minimed.runs.plan import Given, Plan, Speaker
from minimed.store.cache import Cache
from minimed.store.journal import Journal, Key, read_journal
from minimed.types import Completion, Request

log = logging.getLogger("minimed")

GREETING = Request("Reply with the word OK.", 512)


class Replies:
    def __init__(self, plan: Plan, writable: bool) -> None:
        self.plan = plan
        self.own = dict(read_journal(plan.folder))
        source = plan.candidate.source if isinstance(plan.candidate, Given) and not plan.settings.no_cache else None
        self.inherited = dict(read_journal(source)) if source else {}
        self.journal = Journal(plan.folder) if writable else None
        public = any(not task.benchmark.about.private for task in plan.tasks)
        wanted = public and not plan.settings.no_cache and any(speaker.cacheable for speaker in plan.speakers)
        self.cache = Cache(writable) if wanted else None
        self.endpoints = {speaker: [speaker.client.endpoint] for speaker in plan.speakers}

    def find(self, speaker: Speaker, job: Job) -> tuple[Completion, Literal["from_folder", "from_cache"]] | None:
        keys = [Key(speaker.name, endpoint, job.key) for endpoint in self.endpoints[speaker]]
        for key in keys:
            if completion := self.own.get(key):
                return completion, "from_folder"
            if completion := self.inherited.get(key):
                self._append(key, completion)
                return completion, "from_folder"
        cache = self._cache_for(speaker, job)
        if cache and (completion := cache.get(keys[0]._replace(name=speaker.client.name))):
            self._append(keys[0], completion)
            return completion, "from_cache"
        return None

    def keep(self, speaker: Speaker, job: Job, completion: Completion) -> None:
        key = Key(speaker.name, speaker.client.endpoint, job.key)
        try:
            self._append(key, completion)
        finally:  # the cache may be on a disk that still has room
            if cache := self._cache_for(speaker, job):
                cache.put(key._replace(name=speaker.client.name), completion)

    def follow_moves(self, ask: Callable[[Speaker, Job], Completion] | None) -> None:
        """Accept replies stored under another endpoint, if the new one names the same model.

        Without `ask`, as in a dry run, assume that it will.
        """
        served: defaultdict[str, defaultdict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        for key, completion in (self.inherited | self.own).items():
            if completion.status in ("ok", "empty"):
                served[key.name][key.endpoint].add(completion.model)
        for speaker in self.plan.speakers:
            here, earlier = speaker.client.endpoint, dict(served[speaker.name])
            now = earlier.pop(here, None)
            if not earlier:
                continue
            greeting, job = None, Job(GREETING, GREETING.key, private=True)
            if now is None and ask:
                greeting = ask(speaker, job)
                now = {greeting.model}
            same = [endpoint for endpoint, names in earlier.items() if now is None or names & now]
            if not same and speaker is self.plan.candidate and greeting:
                before = several(sorted(set().union(*earlier.values())))
                raise InputError(
                    f"{self.plan.folder}: holds replies of {before} from {several(list(earlier))}, "
                    f"but the endpoint {here} serves {greeting.model}. Give --out a new folder."
                )
            if greeting:
                self.keep(speaker, job, greeting)
            if same and (greeting or now is None):
                log.warning("%s has moved from %s to the endpoint %s. Going on.", speaker.name, same[-1], here)
            self.endpoints[speaker] += same

    def close(self) -> None:
        if self.cache:
            self.cache.close()
        if self.journal:
            self.journal.close()

    def _append(self, key: Key, completion: Completion) -> None:
        if self.journal:
            self.journal.append(key, completion)

    def _cache_for(self, speaker: Speaker, job: Job) -> Cache | None:
        # Replies to private notes stay in the run's folder, so that deleting it deletes them.
        return self.cache if speaker.cacheable and not job.private else None
