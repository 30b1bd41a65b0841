"""Metrics computed in the background, while the run waits on its models."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from queue import SimpleQueue

from minimed.local.devices import COMPUTE
from minimed.runs.plan import Task
from minimed.settings import Progress

BATCH = 64


class Scorer:
    def __init__(self, tasks: Sequence[Task], progress: Progress) -> None:
        self.scores: dict[tuple[Task, int], dict[str, float]] = defaultdict(dict)
        self.queue: SimpleQueue[tuple[Task, int, str] | None] = SimpleQueue()
        self.total, self.progress = sum(len(task.benchmark.instances) for task in tasks), progress
        self.error: BaseException | None = None
        self.cancelled = False
        self.thread = threading.Thread(target=self._work, daemon=True)

    def add(self, task: Task, index: int, reply: str) -> None:
        self.queue.put((task, index, reply))
        if not self.thread.ident:
            self.thread.start()

    def finish(self) -> None:
        self.queue.put(None)
        while self.thread.is_alive():
            self.thread.join(1)
            if self.thread.is_alive():
                self.progress("metrics", len(self.scores), self.total)
        if self.error:
            raise self.error

    def cancel(self) -> None:
        self.cancelled = True
        self.queue.put(None)

    def _work(self) -> None:
        try:
            while not self.cancelled:
                items = [self.queue.get()]
                while len(items) < BATCH and not self.queue.empty():
                    items.append(self.queue.get())
                self._score([item for item in items if item])
                if None in items:
                    return
        except BaseException as error:
            self.error = error

    def _score(self, items: list[tuple[Task, int, str]]) -> None:
        for task in dict.fromkeys(task for task, _, _ in items):
            indices, replies = zip(*((index, reply) for owner, index, reply in items if owner is task), strict=True)
            instances = [task.benchmark.instances[index] for index in indices]
            for metric in task.metrics:
                with COMPUTE:
                    scores = metric.score(instances, replies)
                for index, named in zip(indices, scores, strict=True):
                    self.scores[task, index] |= named
