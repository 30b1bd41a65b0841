"""Extraction: the model fills in several fields from each note, and each value is counted apart.

A reference and a parsed answer are both JSON objects, by field name. `values.py` describes their values. A reference
leaves out the fields that are unlabelled, and an answer those that the response did not name, which count as absent.
Their numbers are in the unit of the table's cell, which is in the instance's metadata. Those in records, and those of
a field with a `unit`, carry their own.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

from minimed.formatting import format_field_value, join_truncated
from minimed.graders.grader import declare_score
from minimed.stats.estimator import Estimator
from minimed.store.figures import Figure
from minimed.store.results import Record, Result, get_estimate
from minimed.store.shown import ShownRun
from minimed.tables import Medium, Table
from minimed.tasks.extraction.estimators import list_field_estimators, summarize_field
from minimed.tasks.extraction.records import format_values, make_reader
from minimed.tasks.extraction.requests import make_json_schema
from minimed.tasks.extraction.responses import find_written_values, index_keys
from minimed.tasks.extraction.tables import make_field_tables
from minimed.tasks.extraction.values import FieldReader, is_unreadable, mark_unreadable, says_none
from minimed.tasks.task import AddText, Json, Subgroups, TaskType
from minimed.types import About, Benchmark, Counts, ExtractionRules, Grade, Instance, Notice, Score
from minimed.warnings import make_warning, warn_if_any

METHOD = (
    "field_accuracy is the share of a note's labelled fields that are wholly right, absent values included. Precision, "
    "recall and F1 count values, and the items of lists. Their intervals are Wilson's, with each note as a cluster."
)
FIELD_ACCURACY = declare_score("field_accuracy", prominence="main", has_rare_extremes=True, method=METHOD)
ALL_FIELDS = declare_score("all_fields", proportion=True)
UNITS = "field_units"  # the key in an instance's metadata of its cells' units, by field
BARE_RECORDS = re.compile(r"[^[{]*(\[\s*(?:\{.*\}[\s,]*)?\])[^[{]*", re.DOTALL)


def dump_values(values: Mapping[str, Any]) -> str:
    """Return a reference or an answer as text. The order of the fields does not change it."""
    return json.dumps(values, ensure_ascii=False, sort_keys=True)


class Extraction(TaskType):
    """Reads a JSON object from each response, and compares its values with those of the reference."""

    name = "extraction"
    default_metrics = (FIELD_ACCURACY.name,)
    baseline = "baseline/absent"
    baseline_heading = "all absent"
    baseline_description = 'answering "absent" to everything'
    has_fields = True
    script = Path(__file__).with_name("fields.js")

    def __init__(self, rules: ExtractionRules | None = None, keeps_units: bool = False) -> None:
        self.rules, self.keeps_units = rules or ExtractionRules(), keeps_units

    def configure(self, about: About) -> "Extraction":
        return Extraction(about.extraction, keeps_units=bool(about.tests))  # a unit test's case has no cell

    @cached_property
    def readers(self) -> dict[str, FieldReader]:
        """The reader of each field, by its name."""
        return {field.name: make_reader(field, self.rules) for field in self.rules.fields}

    @cached_property
    def test_readers(self) -> dict[str, FieldReader]:
        """The readers by the names that a unit test may use. "medicines.drug" reads records with that field alone."""
        return self.readers | {
            f"{field.name}.{part.name}": make_reader(replace(field, fields=(part,)), self.rules)
            for field in self.rules.fields
            for part in field.fields
        }

    @cached_property
    def _types(self) -> dict[str, str]:
        """The type of each field that has results, by its name."""
        return {field.name: field.type for field in self.rules.list_scored()}

    @cached_property
    def declares(self) -> Sequence[Score]:  # type: ignore[override]  # it depends on the fields
        by_field = [declare_score(name, proportion=True, prominence="detail") for name in self._types]
        return [FIELD_ACCURACY, ALL_FIELDS, *by_field]

    @cached_property
    def _names_by_key(self) -> dict[str, str]:
        return index_keys(self.readers)

    @property
    def custom_names(self) -> Sequence[str]:
        return list(self._types)

    def make_tables(self, runs: Sequence[ShownRun], medium: Medium) -> Iterator[Table]:
        return make_field_tables(self.custom_names, runs, medium)

    def list_short_figures(self, result: Result) -> Sequence[str]:
        return ()  # the table of fields has them

    def make_browser_scenario(self, result: Result) -> Json:
        return {"fields": self.custom_names}

    def make_browser_row(self, record: Record, add_text: AddText) -> Json:
        return {"reference": None, "expected": self._add_values(json.loads(record.reference), add_text)}

    def make_browser_response(self, record: Record, add_text: AddText) -> Json:
        """Return the counts and values in the order of the fields, and each wrong list's missing and spurious items."""
        expected, extracted, wrong_items = json.loads(record.reference), json.loads(record.answer or "{}"), {}
        for name, reader in self.readers.items():
            if reader.definition.type == "list" and name in record.counts and not record.counts[name].is_right:
                items = reader.compare_items(expected[name], extracted.get(name))
                wrong_items[name] = [add_text(format_field_value(some, reader.definition.separator)) for some in items]
        return {
            "counts": [record.counts.get(name) for name in self._types],
            "extracted": self._add_values(extracted, add_text) if record.answer else None,
            "wrongItems": wrong_items,
        }

    def _add_values(self, values: Json, add_text: AddText) -> list[int | None]:
        return [add_text(text) for field in self.rules.fields for text in format_values(field, values).values()]

    def flatten_answer(self, record: Record) -> Iterator[tuple[str, str | None]]:
        """Yield each field's expected and extracted value. An absent value is "", and an unknown one is None."""
        expected, extracted = json.loads(record.reference), json.loads(record.answer or "{}")
        for field in self.rules.fields:
            given = format_values(field, extracted)
            for name, wanted in format_values(field, expected).items():
                yield f"{name} expected", wanted if field.name in expected else None
                yield f"{name} extracted", given[name] if record.answer else None

    def make_json_schema(self, max_unions: int | None = None) -> dict[str, Any]:
        return make_json_schema(self.rules.fields, max_unions)

    def parse_answer(self, instance: Instance, response: str) -> str | None:
        """Return the values that a response gives. A field to which it gives two different ones cannot be read."""
        written, only = find_written_values(response, self._names_by_key), self.rules.fields[0]
        if written is None and len(self.readers) == 1 and only.fields and (bare := BARE_RECORDS.fullmatch(response)):
            written = {only.name: [bare[1]]}  # the list came without its key
        if written is None:
            return None
        answer, units = {}, instance.metadata.get(UNITS, {})
        for name, versions in written.items():
            reader = self.readers[name]
            first, *others = map(reader.read_json, versions)
            agree = not others or all(reader.is_equal(first, other) for other in others)
            value = first if agree else mark_unreadable(versions)
            if isinstance(versions[0], str) and isinstance(value, list) and reader.definition.type == "list":
                value = reader.split_at_commas(value, instance.reference)
            keeps_unit = self.keeps_units or reader.definition.unit
            answer[name] = value if keeps_unit else reader.express_in(value, units.get(name, ""))
        return dump_values(answer)

    def count_values(self, instance: Instance, answer: str | None) -> dict[str, Counts]:
        """Return the counts of each labelled field."""
        expected, extracted = json.loads(instance.reference), json.loads(answer or "{}")
        counts: dict[str, Counts] = {}
        for name in (name for name in self.readers if name in expected):
            reader = self.readers[name]
            if reader.definition.type in ("text", "list"):  # an earlier release stored "not stated" as a value
                expected[name] = reader.read_json(expected[name])
            counts |= reader.count_each(expected[name], extracted.get(name))
        return counts

    def score_answer(self, instance: Instance, response: str, answer: str | None) -> Grade:
        """Score each labelled field 1 or 0. Without a readable answer, even one that is rightly absent scores 0."""
        counts = self.count_values(instance, answer)
        right = {name: float(answer is not None and one.is_right) for name, one in counts.items()}
        overall = {FIELD_ACCURACY.name: fmean(right.values()), ALL_FIELDS.name: min(right.values())}
        return Grade(overall | dict.fromkeys(self._types) | right, data={"counts": counts})

    def describe_mismatches(self, expected: str, answer: str, is_whole: bool, show_text: bool) -> Iterator[str]:
        """Yield a sentence on each field in which an answer differs from the expected values, for a unit test.

        If `is_whole`, the fields that `expected` leaves out must be absent. Only with `show_text` are values quoted.
        """
        wanted, extracted = json.loads(expected), json.loads(answer)
        for name in self.readers if is_whole else wanted:
            reader = self.test_readers[name]
            values = wanted.get(name), extracted.get(reader.name)
            if any(is_unreadable(value) for _, value in reader.list_values(values[0])):
                yield f"The value of {name} for the unedited note could not be read."
                continue
            first, second = (format_values(reader.definition, {reader.name: value}) for value in values)
            for field in (field for field, counts in reader.count_each(*values).items() if not counts.is_right):
                quoting = f"Expected {field} to be {first[field] or 'absent'}, but got {second[field] or 'absent'}."
                yield quoting if show_text else f"{field} is wrong."

    def make_baseline_responses(self, instances: Sequence[Instance]) -> list[str]:
        return [dump_values(dict.fromkeys(self.readers))] * len(instances)

    def score_baseline_by(self, score: Score, records: Sequence[Record]) -> float | None:
        """Return the share of a note's labelled fields that are absent, averaged over the notes."""
        if score.name != FIELD_ACCURACY.name:
            return None
        return fmean(fmean(not counts.expected for counts in record.counts.values()) for record in records)

    def count_references(self, benchmark: Benchmark) -> dict[str, Any]:
        fields = {name: {"present": 0, "absent": 0, "unlabelled": 0} for name in self.readers}
        for reference in (json.loads(instance.reference) for instance in benchmark.instances):
            for name, counts in fields.items():
                kind = "unlabelled" if name not in reference else "absent" if reference[name] is None else "present"
                counts[kind] += 1
        return {"fields": fields}

    def compute_figures(self, records: Sequence[Record]) -> list[Figure]:
        return [figure for name in self._types for figure in summarize_field(name, records)]

    def compute_details(self, result: Result, records: Sequence[Record], subgroups: Subgroups) -> Iterator[Figure]:
        return iter(())  # a subgroup has each field's share right, which is a score

    def list_aggregates(self, has_probabilities: bool) -> list[Estimator]:
        return [estimator for name in self._types for estimator in list_field_estimators(name)]

    def find_warnings(self, result: Result, records: Sequence[Record], is_trivial: bool) -> Iterator[Notice]:
        """Warn about responses and values that could not be read, and if the trivial baseline is as good."""
        if is_trivial:
            return
        answered = [record for record in records if record.status in ("ok", "empty") and not record.completion.starved]
        unreadable = [record for record in answered if record.answer is None]
        counts = {
            "truncated_objects": sum(record.cut and not result.about.has_room for record in unreadable),
            "unreadable_objects": sum(not record.cut for record in unreadable),
            "truncated_responses": sum(record.cut and record.answer is not None for record in answered),
        }
        for code, count in counts.items():
            yield from warn_if_any(code, count, result.n)
        yield from self._check_values([record for record in answered if record.answer])
        accuracy, baseline = get_estimate(result, FIELD_ACCURACY.name), result.baseline_score
        if accuracy.ci and baseline is not None and accuracy.ci[0] <= baseline:
            yield make_warning("not_above_absent", baseline)

    def _check_values(self, records: Sequence[Record]) -> Iterator[Notice]:
        """Warn about wrong values that may be a matter of form, and about fields that no response names."""
        named, unreadable, like_absent = set(), Counter[str](), Counter[str]()
        for record in records:
            for field, whole in json.loads(record.answer or "{}").items():
                named.add(field)
                for name, value in self.readers[field].list_values(whole):
                    named.add(name)
                    counts = record.counts.get(name, Counts())
                    unreadable[name] += is_unreadable(value) and not counts.is_right
                    is_text = self._types[name] == "text" and isinstance(value, str)
                    like_absent[name] += is_text and bool(counts.spurious) and says_none(value)
        for code, by_field in (("unreadable_values", +unreadable), ("values_look_absent", +like_absent)):
            if by_field:
                figure = join_truncated([f"{name} ({n:,})" for name, n in by_field.most_common()])
                yield make_warning(code, figure)
        asked = list(self.readers)
        for parts in ([one.name for one in field.list_scored()] for field in self.rules.fields if field.fields):
            asked += parts if named.intersection(parts) else []  # with no record at all, no key is overlooked
        if records and (unnamed := [name for name in asked if name not in named]):
            yield make_warning("fields_never_named", join_truncated(unnamed))
