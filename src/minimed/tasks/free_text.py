"""Free text, such as a treatment plan. Judges and text metrics compare the whole response with the reference."""

import re
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Any

from minimed.metrics.bertscore import BERTScore
from minimed.metrics.rouge import ROUGE_L, Rouge, has_unsupported_letters
from minimed.store.results import Record, Result
from minimed.tasks.task import TaskType
from minimed.types import JURY, Benchmark, Instance, Notice
from minimed.warnings import warn_if_any

COPIED_WORDS = 100


class FreeText(TaskType):
    """A task whose whole response is graded, by judges and text metrics.

    A reference has leaked if its own prompt contains it. Such instances are counted and reported apart.
    """

    name = "free_text"
    baseline = "baseline/copy"
    is_free_text = True
    default_metrics = (JURY, Rouge.name, BERTScore.name)

    def parse_answer(self, instance: Instance, response: str) -> str | None:
        return None

    def score_answer(self, instance: Instance, response: str, answer: str | None) -> Mapping[str, float]:
        return {}

    def make_baseline_responses(self, instances: Sequence[Instance]) -> list[str]:
        """Copy the end of each note."""
        return ["".join(re.findall(r"\S+\s*", instance.input)[-COPIED_WORDS:]) for instance in instances]

    def is_leaked(self, instance: Instance) -> bool:
        return instance.leaked

    def count_references(self, benchmark: Benchmark) -> dict[str, Any]:
        return {"leaked": sum(map(self.is_leaked, benchmark.instances))}

    def make_slices(self, result: Result, records: Sequence[Record]) -> dict[str, Sequence[Record]]:
        return {"leak_free": [record for record in records if not self.is_leaked(record.instance)]}

    def find_warnings(
        self, result: Result, records: Sequence[Record], flags_not_to_suggest: Container[str], is_trivial: bool
    ) -> Iterator[Notice]:
        yield from super().find_warnings(result, records, flags_not_to_suggest, is_trivial)
        if ROUGE_L.name in result.metrics:
            missed = sum(has_unsupported_letters(r.reference) or has_unsupported_letters(r.response) for r in records)
            yield from warn_if_any("rouge_misses_text", missed, result.n)
        yield from warn_if_any("reference_in_prompt", sum(self.is_leaked(r.instance) for r in records), result.n)
        yield from warn_if_any("bertscore_truncated", sum(record.bertscore_cut for record in records), result.n)
