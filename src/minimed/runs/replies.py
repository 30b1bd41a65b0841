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
        self.journal = {key: normalize_completion(reply) for key, reply in read_journal(plan.folder)}
        self.origins: dict[JournalKey, Origin] = dict.fromkeys(self.journal, "from_folder")
        self.inherited = {key: reply for folder in plan.relatives for key, reply in read_journal(folder)}
        if plan.settings.ask_again:
            self.journal, self.inherited = _without_floored(self.journal), _without_floored(self.inherited)
        self.file = Journal(plan.folder) if writable else None
        public = any(not task.benchmark.about.private for task in plan.tasks)
        cached = public and not plan.settings.no_cache and any(role.client.cacheable for role in plan.roles)
        self.cache = Cache(writable) if cached else None
        for key, reply in plan.seed.items():
            self._add(key, reply, "imported")

    def outstanding(self, question: PlannedInstance) -> list[ModelCall]:
        """What is still wanted for a question, once all that is stored elsewhere has been taken."""
        jobs = list_pending_calls(self.plan, self.journal, question)
        if question.job in jobs and self._recall(question.job):
            jobs = list_pending_calls(self.plan, self.journal, question)  # now there is a reply to judge
        return [job for job in jobs if job is question.job or job.provisional or not self._recall(job)]

    def has_answered(self, role: ModelHandle) -> bool:
        return any(key.name == role.name and reply.status == "ok" for key, reply in list(self.journal.items()))

    def keep(self, job: ModelCall, completion: Completion) -> None:
        try:
            self._add(job.key, completion, "received")
        finally:  # the cache may be on a disk that still has room
            if cache := self._cache_for(job):
                cache.put(_shared_key(job), _as_stored(completion))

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

    def _recall(self, job: ModelCall) -> bool:
        if completion := self.inherited.get(job.key):
            self._add(job.key, completion, "from_folder")
            return True
        cache = self._cache_for(job)
        if cache and (completion := cache.get(_shared_key(job))) and not job.role.client.is_outdated(completion):
            self._add(job.key, completion, "from_cache")
            return True
        return False

    def _add(self, key: JournalKey, completion: Completion, origin: Origin) -> None:
        read = normalize_completion(completion)
        if self.file and self.journal.get(key) != read:
            self.file.append(key, _as_stored(completion))
        self.origins[key] = origin
        self.journal[key] = read

    def _cache_for(self, job: ModelCall) -> Cache | None:
        # Replies to private notes stay in the run's folder, so that deleting it deletes them.
        return self.cache if job.role.client.cacheable and not job.private else None


def _without_floored(replies: dict[JournalKey, Completion]) -> dict[JournalKey, Completion]:
    return {key: reply for key, reply in replies.items() if reply.status not in UNANSWERED}


def _as_stored(completion: Completion) -> Completion:
    """The text as it came, so that a later reading can be a better one. The status says if it holds an answer."""
    return replace(completion, status=normalize_completion(completion).status)


def _shared_key(job: ModelCall) -> JournalKey:
    """A second judge of one name has a number in this run alone."""
    return job.key._replace(name=job.role.client.name)
