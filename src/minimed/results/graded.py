"""What the summary of a run is made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from minimed.graders.grader import Grader
from minimed.graders.jury.rubric import Rubric
from minimed.registry import get_task_type
from minimed.store.results import Record
from minimed.tasks.task import TaskType
from minimed.types import About, Score


@dataclass(frozen=True)
class GradedBenchmark:
    """One benchmark's records, or the pooled records of a group such as CLEAR's conditions."""

    scenario: str
    about: About
    choices: Mapping[str, str]
    records: Sequence[Record]
    declared: Sequence[Score]  # what each of the records' scores means
    rubric: Rubric | None  # None if no jury graded it
    graders: Sequence[Grader]
    custom_metrics: tuple[str, ...] = ()
    conditions: int | None = None  # how many benchmarks were pooled, if any were

    @cached_property
    def task(self) -> TaskType:
        return get_task_type(self.about)
