"""Fill in what the journal lacks. Each reply goes to its judges and metrics as soon as it arrives."""

import time
from collections import Counter, deque
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue

from minimed.clients.failures import Failure, Fault
from minimed.errors import IncompleteRun, InputError, MinimedError
from minimed.runs.lane import NOT_ASKED, Job, Lane, Outcome
from minimed.runs.plan import Given, Plan, Speaker, Task
from minimed.runs.replies import Replies
from minimed.runs.scoring import Scorer
from minimed.settings import REASONING_TOKENS
from minimed.types import Completion, Request

TRIAL, TRIAL_SHARE = 8, 0.05  # replies bought before every judge has shown that it answers: the larger of the two
STARVED = 4  # replies with no answer in them before the run stops
GRACE, INTERRUPT_GRACE = 30.0, 0.7  # seconds to wait for replies that are already paid for
Place = tuple[Task, int]


@dataclass
class Ledger:
    """What one model has given, and still owes."""

    results: dict[Place, Completion | Failure] = field(default_factory=dict)
    by_request: dict[str, Completion | Failure] = field(default_factory=dict)
    waiting: dict[str, list[Place]] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)
    in_lane: int = 0


class Pipeline:
    def __init__(self, plan: Plan, replies: Replies) -> None:
        self.plan, self.replies = plan, replies
        self.outcomes: SimpleQueue[Outcome] = SimpleQueue()
        self.lanes = {speaker: Lane(speaker, plan.settings, replies.keep, self.outcomes) for speaker in plan.speakers}
        self.ledgers = {speaker: Ledger() for speaker in plan.speakers}
        self.candidate = self.ledgers[plan.candidate] if isinstance(plan.candidate, Speaker) else Ledger()
        self.progress = plan.settings.progress or (lambda *_: None)
        self.scorer = Scorer(plan.tasks, self.progress)
        self.held: deque[tuple[Job, bool]] = deque()
        self.to_judge = sum(len(task.benchmark.instances) for task in plan.tasks if task.rubric)
        self.trial = max(TRIAL, int(TRIAL_SHARE * self.to_judge))
        self.seen: Counter[tuple[int, bool]] = Counter()  # by token budget, and whether the reply starved
        self.stopped: MinimedError | None = None
        self.deadline = float("inf")

    def run(self) -> None:
        try:
            self.replies.follow_moves(self._ask_now)
            self._start()
            self._collect()
            self._check_starving(at_least=1)
            if not isinstance(self.stopped, InputError):
                self.scorer.finish()
        except BaseException:
            self._stop(IncompleteRun("Interrupted."))
            deadline = time.monotonic() + INTERRUPT_GRACE
            while any(lane.busy for lane in self.lanes.values()) and time.monotonic() < deadline:
                time.sleep(0.02)
            raise
        finally:
            self.scorer.cancel()
            for lane in self.lanes.values():
                lane.close()

    def _ask_now(self, speaker: Speaker, job: Job) -> Completion:
        outcomes: SimpleQueue[Outcome] = SimpleQueue()
        lane = Lane(speaker, self.plan.settings, lambda *_: None, outcomes)
        try:
            lane.submit([job])
            result = outcomes.get().result
        finally:
            lane.close()
        if isinstance(result, Completion):
            return result
        raise _error(speaker, result) if isinstance(result, Failure) else result

    def _start(self) -> None:
        candidate = self.plan.candidate
        # Judged scenarios first, so that a judge's bad key shows before the others are paid for.
        for task in sorted(self.plan.tasks, key=lambda task: task.rubric is None):
            for index, instance in enumerate(task.benchmark.instances):
                if isinstance(candidate, Given):
                    self._settle(None, (task, index), candidate.replies[task.benchmark.name, instance.id])
                else:
                    self._want(candidate, (task, index), Request(instance.prompt, task.max_tokens))

    def _collect(self) -> None:
        while True:
            if not self.stopped:
                self._check_starving(STARVED)
            if self.scorer.error:
                self._stop(IncompleteRun("A metric failed."))  # finish() raises the cause
            self._release()
            if not any(ledger.in_lane for ledger in self.ledgers.values()) or time.monotonic() > self.deadline:
                return
            try:
                outcome = self.outcomes.get(timeout=0.2)
            except Empty:
                continue
            self._receive(outcome)

    def _want(self, speaker: Speaker, place: Place, request: Request) -> None:
        ledger, job = self.ledgers[speaker], Job(request, request.key, place[0].benchmark.about.private)
        if job.key in ledger.waiting:  # the same request twice is paid for once
            ledger.waiting[job.key].append(place)
        elif job.key in ledger.by_request:
            self._settle(speaker, place, ledger.by_request[job.key])
        elif found := self.replies.find(speaker, job):
            ledger.waiting[job.key] = [place]
            self._deliver(speaker, job, *found)
        elif speaker is self.plan.candidate:
            ledger.waiting[job.key] = [place]
            self.held.append((job, place[0].rubric is not None))
        else:
            ledger.waiting[job.key] = [place]
            ledger.in_lane += 1
            self.lanes[speaker].submit([job])

    def _release(self) -> None:
        if not self.held or not isinstance(self.plan.candidate, Speaker):
            return
        untried = [self.ledgers[judge].in_lane for judge in self.plan.judges if not self.lanes[judge].answered]
        on_trial = untried and not self.stopped and (self.held[0][1] or any(untried))
        room = self.trial - self.candidate.in_lane - max(untried) if on_trial else len(self.held)
        if jobs := [self.held.popleft()[0] for _ in range(min(room, len(self.held)))]:
            self.candidate.in_lane += len(jobs)
            self.lanes[self.plan.candidate].submit(jobs)

    def _receive(self, outcome: Outcome) -> None:
        lane, result, speaker = outcome.lane, outcome.result, outcome.lane.speaker
        self.ledgers[speaker].in_lane -= 1
        if isinstance(result, OSError):
            raise result
        # A judge that fails in mid-run leaves the others to finish, since their replies are kept.
        if lane.given_up and (lane.given_up.fault in (Fault.SETUP, Fault.QUOTA) or not lane.answered):
            self._stop(_error(speaker, lane.given_up))
        self._deliver(speaker, outcome.job, result, "received")

    def _deliver(self, speaker: Speaker, job: Job, result: Completion | Failure, source: str) -> None:
        ledger = self.ledgers[speaker]
        ledger.by_request[job.key] = result
        if isinstance(result, Completion):
            ledger.counts[source] += 1
            ledger.counts["short_reads"] += _read_short(job.request.prompt, result.prompt_tokens)
        for place in ledger.waiting.pop(job.key):
            self._settle(speaker, place, result)

    def _settle(self, speaker: Speaker | None, place: Place, result: Completion | Failure) -> None:
        ledger, (task, index) = self.ledgers[speaker] if speaker else self.candidate, place
        ledger.results[place] = result
        if isinstance(result, Failure):
            return
        ledger.counts["done"] += 1
        if ledger is self.candidate:
            self.seen[task.max_tokens, bool(speaker) and result.starved] += 1
            self.scorer.add(task, index, result.text if result.status == "ok" else "")
            if task.rubric and result.status != "ok":
                self.to_judge -= 1
            elif task.rubric:
                for judge in self.plan.judges:
                    self._want(judge, place, judge.grading(task.rubric, task.benchmark.instances[index], result.text))
        if speaker:
            name, total = (speaker.name, self.scorer.total)
            if ledger is not self.candidate:
                name, total = f"judge {name}", self.to_judge
            self.progress(name, ledger.counts["done"], total)

    def _check_starving(self, at_least: int) -> None:
        for (budget, starved), n in self.seen.items():
            if starved and n >= at_least and n > self.seen[budget, False] and isinstance(self.plan.candidate, Speaker):
                cure = f"Pass --reasoning for {REASONING_TOKENS:,} tokens, or set --max-tokens."
                self._stop(
                    InputError(
                        f"{self.plan.candidate.name} spends its token budget ({budget:,}) on thinking, and gives no "
                        f"answer. {cure if budget < REASONING_TOKENS else 'Raise --max-tokens.'}"
                    )
                )

    def _stop(self, error: MinimedError) -> None:
        if not self.stopped:
            self.stopped, self.deadline = error, time.monotonic() + GRACE
            for lane in self.lanes.values():
                lane.close()

    def missing(self, speaker: Speaker) -> dict[str, int]:
        """How many replies a model still owes, by cause."""
        ledger = self.ledgers[speaker]
        causes = Counter(result.cause for result in ledger.results.values() if isinstance(result, Failure))
        causes[NOT_ASKED.cause] += sum(map(len, ledger.waiting.values()))
        return dict((+causes).most_common())


def _error(speaker: Speaker, failure: Failure) -> MinimedError:
    if failure.fault is Fault.REJECTED:
        return InputError(f"{speaker.name} failed on every request: {failure.cause}. Check the model and its settings.")
    return (InputError if failure.fault is Fault.SETUP else IncompleteRun)(f"{speaker.name}: {failure.cause}.")


def _read_short(prompt: str, tokens: int | None) -> bool:
    """Prose has about four characters to a token, and never fewer tokens than words."""
    if not tokens or len(prompt) < 2000 or tokens > len(prompt) / 6:
        return False
    return tokens < len(prompt) / 12 or tokens < 0.7 * len(prompt.split())
