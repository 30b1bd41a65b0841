"""Metrics computed in the background, while the run waits on its models."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from queue import SimpleQueue

from minimed.local.devices import COMPUTE_LOCK
from minimed.metrics.bertscore import CUT
from minimed.runs.plan import Plan, PlannedBenchmark, PlannedInstance
from minimed.store.results import Record
from minimed.types import UNANSWERED, Completion

BATCH = 64


class Scorer:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.added: set[PlannedInstance] = set()
        self.scores: defaultdict[PlannedInstance, dict[str, float]] = defaultdict(dict)
        self.queue: SimpleQueue[tuple[PlannedInstance, str] | None] = SimpleQueue()
        self.error: BaseException | None = None
        self.cancelled = False
        self.thread = threading.Thread(target=self._work, daemon=True)
        self.thread.start()

    def add(self, item: PlannedInstance, response: Completion) -> None:
        if item not in self.added and response.status != "failed":
            self.added.add(item)
            self.queue.put((item, response.text if response.status == "ok" else ""))

    def scored(self, records: Sequence[Record]) -> list[Record]:
        """The plan's records with their metrics, most of which are computed by now."""
        pairs = list(zip(self.plan.items, records, strict=True))
        for item, record in pairs:
            self.add(item, record.completion)
        self.queue.put(None)
        self.thread.join(1)
        while self.thread.is_alive():
            self.plan.settings.report("metrics", len(self.scores), len(records))
            self.thread.join(1)
        if self.error:
            raise self.error
        return [_with_scores(record, item.task, dict(self.scores[item])) for item, record in pairs]

    def close(self) -> None:
        self.cancelled = True
        self.queue.put(None)

    def _work(self) -> None:
        try:
            while not self.cancelled:
                items = [self.queue.get()]
                while len(items) < BATCH and not self.queue.empty():
                    items.append(self.queue.get())
                self._score(dict(item for item in items if item))
                if None in items:
                    return
        except BaseException as error:
            self.error = error

    def _score(self, responses: dict[PlannedInstance, str]) -> None:
        by_task: defaultdict[PlannedBenchmark, list[PlannedInstance]] = defaultdict(list)
        for item in responses:
            by_task[item.task].append(item)
        for task, items in by_task.items():
            for metric in task.metrics:
                with COMPUTE_LOCK:
                    scores = metric.score([q.instance for q in items], [responses[q] for q in items])
                for item, named in zip(items, scores, strict=True):
                    self.scores[item] |= named


def _with_scores(record: Record, task: PlannedBenchmark, scores: dict[str, float]) -> Record:
    cut = bool(scores.pop(CUT, 0))
    if record.status in UNANSWERED:  # which is not the same as an empty reply, since that can be right
        scores |= {s.name: 0.0 for metric in task.grading.built_in for s in metric.declares if s.name in scores}
    return replace(record, scores=record.scores | scores, bertscore_cut=cut)
