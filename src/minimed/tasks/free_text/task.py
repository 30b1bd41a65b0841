"""Free text, such as a treatment plan. Judges and text metrics compare the whole response with the reference."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from minimed.facts import findings
from minimed.graders.grader import Grader
from minimed.graders.rouge import ROUGE_L, Rouge, has_unsupported_letters
from minimed.settings import DownloadSettings
from minimed.stats.sampling import SampleDesign
from minimed.store.figures import BASELINE, Figure, make_figures
from minimed.store.results import Record, Result
from minimed.store.shown import ShownRun
from minimed.tables import Medium, Table
from minimed.tasks.task import AddText, Json, Subgroups, TaskType
from minimed.types import CUSTOM, JURY, Benchmark, Instance, Notice, Score
from minimed.warnings import make_warning, warn_if_any

COPIED_WORDS = 100


class FreeText(TaskType):
    """A task whose whole response is graded, by judges and text metrics.

    A reference has leaked if its own prompt contains it. Such instances are counted and reported apart.
    """

    name = "free_text"
    baseline, baseline_heading, baseline_description = "baseline/copy", "copy", "copying the end of the note"
    is_free_text = True
    default_metrics = (JURY, Rouge.name)
    script = findings.SCRIPT

    def make_graders(self, benchmark: Benchmark, downloads: DownloadSettings) -> Sequence[Grader]:
        return ()

    def parse_answer(self, instance: Instance, response: str) -> str | None:
        return None

    def score_answer(self, instance: Instance, response: str, answer: str | None) -> Mapping[str, float]:
        return {}

    def make_baseline_responses(self, instances: Sequence[Instance]) -> list[str]:
        """Copy the end of each note."""
        ends = (instance.input.rsplit(maxsplit=COPIED_WORDS) for instance in instances)
        # With more words than are copied, the first piece is all that comes before them.
        starts = (len(pieces[0]) if len(pieces) > COPIED_WORDS else 0 for pieces in ends)
        return [instance.input[start:].lstrip() for instance, start in zip(instances, starts, strict=True)]

    def score_baseline_by(self, score: Score, records: Sequence[Record]) -> float | None:
        """Return the ROUGE-L of copying, if that is the main score. Judges and BERTScore would cost too much."""
        has_text = bool(records[0].prompt)  # a baseline file has none
        is_known = has_text and score.name == ROUGE_L.name and score.kind != CUSTOM and JURY not in records[0].scores
        return self._score_copying(records).get(ROUGE_L.name) if is_known else None

    def compute_details(self, result: Result, records: Sequence[Record], subgroups: Subgroups) -> Iterator[Figure]:
        return make_figures(self._score_copying(records), BASELINE, result.n)

    def _score_copying(self, records: Sequence[Record]) -> dict[str, float]:
        """Return each mean ROUGE score of the baseline that copies the note, on the instances that have ROUGE."""
        if not (records := [record for record in records if record.scores.get(ROUGE_L.name) is not None]):
            return {}
        instances, design = [record.instance for record in records], SampleDesign.from_records(records)
        scores = Rouge().score(instances, self.make_baseline_responses(instances))
        return {name: design.mean([one[name] for one in scores]) for name in scores[0]}

    def is_leaked(self, instance: Instance) -> bool:
        return instance.leaked

    def count_references(self, benchmark: Benchmark) -> dict[str, Any]:
        if benchmark.instances and not any(instance.reference for instance in benchmark.instances):
            return {}
        return {"leaked": sum(map(self.is_leaked, benchmark.instances))}

    def make_slices(self, result: Result, records: Sequence[Record]) -> dict[str, Sequence[Record]]:
        if not any(record.reference for record in records):
            return {}
        return {"leak_free": [record for record in records if not self.is_leaked(record.instance)]}

    def find_warnings(self, result: Result, records: Sequence[Record], is_trivial: bool) -> Iterator[Notice]:
        yield from super().find_warnings(result, records, is_trivial)
        if ROUGE_L.name in result.metrics:
            missed = sum(has_unsupported_letters(record.reference) for record in records)
            yield from warn_if_any("rouge_misses_text", missed, result.n)
            ci, copying = result.metrics[ROUGE_L.name].ci, result.baseline_scores.get(ROUGE_L.name)
            if result.main.name == ROUGE_L.name and not is_trivial and copying and ci and ci[0] <= copying:
                yield make_warning("not_above_copying", copying)
        yield from warn_if_any("reference_in_prompt", sum(self.is_leaked(r.instance) for r in records), result.n)
        yield from warn_if_any("bertscore_truncated", sum(record.bertscore_cut for record in records), result.n)

    def make_tables(self, runs: Sequence[ShownRun], medium: Medium) -> Iterator[Table]:
        return findings.make_findings_tables(runs, medium)

    def make_browser_row(self, record: Record, add_text: AddText) -> Json:
        return super().make_browser_row(record, add_text) | ({} if record.reference else {"lacksReference": True})

    def make_browser_response(self, record: Record, add_text: AddText) -> Json:
        return findings.make_browser_findings(record, self.about, add_text)
