"""Fill in what the journal lacks. Each reply goes to its judges and metrics as soon as it arrives."""

import threading
import time
from collections import Counter, deque
from dataclasses import dataclass
from queue import Empty, SimpleQueue

from minimed.clients.failures import FailureKind, RequestFailure
from minimed.errors import IncompleteRun, InputError, MinimedError
from minimed.runs.lane import CallOutcome, WorkerPool
from minimed.runs.moves import follow_moved_servers
from minimed.runs.plan import Plan, PlannedInstance
from minimed.runs.replies import ResponseStore
from minimed.runs.roles import ModelCall, ModelHandle
from minimed.runs.scoring import Scorer
from minimed.runs.wanted import list_calls
from minimed.runs.watch import Watch
from minimed.store.journal import JournalKey
from minimed.types import Completion

TRIAL, TRIAL_SHARE = 8, 0.05  # replies bought before every judge has given a valid verdict: the larger of the two
GRACE, INTERRUPT_GRACE = 30.0, 0.7  # seconds to wait for replies that are already paid for


@dataclass(frozen=True)
class FailedCall:
    job: ModelCall
    question: PlannedInstance
    failure: RequestFailure


class Scheduler:
    def __init__(self, plan: Plan, replies: ResponseStore, scorer: Scorer, interrupted: threading.Event) -> None:
        self.interrupted = interrupted  # Ctrl-C reaches only the main thread
        self.plan, self.replies, self.scorer, self.watch = plan, replies, scorer, Watch(plan)
        self.outcomes: SimpleQueue[CallOutcome] = SimpleQueue()
        self.lanes = {role: self._lane(role) for role in (plan.candidate, *plan.judges)}
        self.waiting: dict[JournalKey, list[PlannedInstance]] = {}  # for each request on its way, those that need it
        self.held: deque[PlannedInstance] = deque()  # not yet put to the candidate
        self.in_lane: Counter[ModelHandle] = Counter()
        self.failed: dict[JournalKey, FailedCall] = {}
        self.trial = max(TRIAL, int(TRIAL_SHARE * self.watch.to_judge))
        self.stopped: MinimedError | None = None
        self.deadline = float("inf")

    @property
    def causes(self) -> dict[JournalKey, str]:
        """Why each missing reply is missing."""
        return {key: failed.failure.cause for key, failed in self.failed.items()}

    def _lane(self, role: ModelHandle) -> WorkerPool:
        trusted = self.plan.settings.floor_rejected or self.replies.has_answered(role)
        return WorkerPool(role, self.plan.settings, self.replies.keep, self.outcomes, trusted)

    def run(self) -> None:
        try:
            follow_moved_servers(self.replies, self._ask_now)
            # Judged scenarios first, so that a judge's bad key shows before the others are paid for.
            for question in sorted(self.plan.questions, key=lambda question: question.task.rubric is None):
                self._advance(question)
            self._collect()
            if self.plan.settings.floor_rejected:
                self._floor_rejected()
            self._stop(self.watch.alarm(final=True))
        except BaseException:
            self._stop(IncompleteRun("Interrupted."))
            deadline = time.monotonic() + INTERRUPT_GRACE
            while any(lane.busy for lane in self.lanes.values()) and time.monotonic() < deadline:
                time.sleep(0.02)
            raise
        finally:
            for lane in self.lanes.values():
                lane.close()

    def _advance(self, question: PlannedInstance) -> None:
        """Called at the start, and again when the question's reply arrives."""
        jobs = [job for job in self.replies.outstanding(question) if not job.provisional]
        for job in jobs:
            self._ask(question, job)
        if question.job not in jobs:
            reply = self.replies.journal[question.job.key]
            self.scorer.add(question, reply)
            self.watch.replied(question, reply, awaited=[job.role for job in jobs])
            if not self.watch.sound.issuperset(self.plan.judges):
                for job in list_calls(self.plan, self.replies.journal, question):
                    if job.key in self.replies.journal:
                        self.watch.check(job, question, self.replies.journal, is_new=False)

    def _ask(self, question: PlannedInstance, job: ModelCall) -> None:
        if job.key in self.failed:
            return
        if job.key in self.waiting:  # the same request twice is paid for once
            self.waiting[job.key].append(question)
            return
        self.waiting[job.key] = [question]
        if job.role is self.plan.candidate:
            self.held.append(question)
        else:
            self._submit(job.role, [job])

    def _submit(self, role: ModelHandle, jobs: list[ModelCall]) -> None:
        self.in_lane[role] += len(jobs)
        self.lanes[role].submit(jobs)

    def _collect(self) -> None:
        while True:
            if self.interrupted.is_set():
                raise KeyboardInterrupt
            self._stop(self.watch.alarm(final=False))
            if self.scorer.error:
                self._stop(IncompleteRun("A metric failed."))  # the scorer raises the cause
            if released := [self.held.popleft().job for _ in range(self._room())]:
                self._submit(self.plan.candidate, released)
            if not self.in_lane.total() or time.monotonic() > self.deadline:
                return
            try:
                outcome = self.outcomes.get(timeout=0.2)
            except Empty:
                continue
            self._receive(outcome.job, outcome.result)

    def _room(self) -> int:
        """How many held questions the candidate may have now. It stays close to any judge that is still untried."""
        untried = [self.in_lane[judge] for judge in self.plan.judges if not self._is_tried(judge)]
        is_free = self.plan.candidate.client.batch_size > 1  # in this process, where each turn costs a loading
        if not self.held or not untried or self.stopped or is_free:
            return len(self.held)
        if not self.held[0].task.rubric and not any(untried):  # nothing is left that would try those judges
            return len(self.held)
        return min(len(self.held), self.trial - self.in_lane[self.plan.candidate] - max(untried))

    def _is_tried(self, judge: ModelHandle) -> bool:
        return self.lanes[judge].answered and judge in self.watch.sound

    def _receive(self, job: ModelCall, result: Completion | RequestFailure | OSError) -> None:
        self.in_lane[job.role] -= 1
        if isinstance(result, OSError):
            raise result
        lane, questions = self.lanes[job.role], self.waiting.pop(job.key)
        # A judge that fails in mid-run leaves the others to finish, since their replies are kept.
        if lane.given_up and (lane.given_up.fault in (FailureKind.SETUP, FailureKind.QUOTA) or not lane.answered):
            self._stop(_error(job.role, lane.given_up))
        if isinstance(result, RequestFailure):
            self.failed[job.key] = FailedCall(job, questions[0], result)
            return
        for question in questions:
            if job.role is self.plan.candidate:
                self._advance(question)
            else:
                self.watch.judged(job.role)
        self.watch.check(job, questions[0], self.replies.journal, is_new=True)

    def _floor_rejected(self) -> None:
        """Only for a model that answers other prompts, since one that refuses all is set up wrongly."""
        answering = [role for role in self.plan.roles if self.replies.has_answered(role)]
        for failed in self.failed.values():
            if failed.failure.fault is FailureKind.REJECTED and failed.job.role in answering:
                self.replies.keep(failed.job, Completion("", "rejected"))

    def _stop(self, error: MinimedError | None) -> None:
        if error and not self.stopped:
            self.stopped, self.deadline = error, time.monotonic() + GRACE
            for lane in self.lanes.values():
                lane.close()

    def _ask_now(self, job: ModelCall) -> Completion:
        """One request by itself, whose reply is not kept."""
        outcomes: SimpleQueue[CallOutcome] = SimpleQueue()
        lane = WorkerPool(job.role, self.plan.settings, lambda *_: None, outcomes)
        try:
            lane.submit([job])
            result = outcomes.get().result
        finally:
            lane.close()
        if isinstance(result, RequestFailure):
            raise _error(job.role, result)
        if isinstance(result, OSError):
            raise result
        return result


def _error(role: ModelHandle, failure: RequestFailure) -> MinimedError:
    if failure.fault in (FailureKind.REJECTED, FailureKind.UNFIT):
        return InputError(f"{role.name} failed on every request: {failure.cause}. Check the model and its settings.")
    if failure.fault is FailureKind.SETUP:
        return InputError(f"{role.name}: {failure.cause}.")
    return IncompleteRun(f"{role.name}: {failure.cause}.")
