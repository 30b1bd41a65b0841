"""What multiple choice and error detection share: each answer is one of a few classes."""

from abc import abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from minimed.graders.exact_match import EXACT_MATCH
from minimed.graders.grader import declare_score
from minimed.stats.estimator import Estimator, estimate_figures
from minimed.store.figures import ANSWERED, AT_PREVALENCE, CLASS, Figure, make_figures
from minimed.store.results import Record, Result, average_over_trials, get_estimate
from minimed.store.shown import ShownRun
from minimed.tables import Column, Medium, Table
from minimed.tasks.choice.prevalence import project_to_prevalence
from minimed.tasks.choice.screening import BALANCED_ACCURACY, MACRO_F1, SCREENING_ESTIMATORS
from minimed.tasks.choice.tables import SCREENING_COLUMNS, UNPARSED, make_choice_tables
from minimed.tasks.task import AddText, Json, Subgroups, TaskType
from minimed.types import About, Benchmark, Notice, Score
from minimed.warnings import make_warning, warn_if_any

# HELM's scores of these tasks are strict about the response's form. answer_match is not.
ANSWER_MATCH = declare_score("answer_match", proportion=True, prominence="main")
FORMAT_GAP = 0.05  # a difference between HELM's score and answer_match that deserves a warning
NEARLY_ALL = 0.9


class Classification(TaskType):
    """Adds the majority baseline, a confusion matrix, macro-F1 and screening figures."""

    has_classes = True
    helm_score = EXACT_MATCH.name

    @abstractmethod
    def list_classes(self, choices: Mapping[str, str]) -> Sequence[str]:
        """Return the classes of a benchmark that has these `choices`."""

    def name_main_score(self, about: About) -> str:
        if about.has_rare_label and about.protocol != "helm":
            return BALANCED_ACCURACY.score.name
        return super().name_main_score(about)

    def score_baseline_by(self, score: Score, records: Sequence[Record]) -> float | None:
        if score.name != BALANCED_ACCURACY.score.name:
            return _score_majority(records) if score.name in (ANSWER_MATCH.name, self.helm_score) else None
        constant = [replace(record, answer=records[0].truth, flagged="") for record in records]  # any label would do
        estimate = BALANCED_ACCURACY.estimate_where_defined(constant)
        return estimate.mean if estimate else None

    def count_references(self, benchmark: Benchmark) -> dict[str, Any]:
        labels = Counter(instance.truth for instance in benchmark.instances)
        return {"labels": {name: labels[name] for name in self.list_classes(benchmark.choices)}}

    def make_tables(self, runs: Sequence[ShownRun], medium: Medium) -> Iterator[Table]:
        return make_choice_tables(runs, medium)

    def list_short_figures(self, result: Result) -> Sequence[str]:
        names = [column.key for column in self.list_columns(result)]
        further = ["auroc", *(["balanced_accuracy"] if self.about.has_rare_label else [])]
        return [*names, *filter(result.get, further)]

    def list_columns(self, result: Result) -> Sequence[Column]:
        return SCREENING_COLUMNS if result.about.positive else ()

    def describe_baseline(self, result: Result) -> str:
        sizes = {name: result.slices[CLASS + name].n for name in result.choices if CLASS + name in result.slices}
        option = result.choices[max(sizes, key=sizes.__getitem__)] if sizes else ""
        return f'always answering "{option}"' if option else self.baseline_description

    def make_browser_scenario(self, result: Result) -> Json:
        return {"classes": {name: result.choices.get(name, "") for name in self.list_classes(result.choices)}}

    def make_browser_row(self, record: Record, add_text: AddText) -> Json:
        return {"label": record.truth, "reference": None if self.has_options else add_text(record.reference)}

    def make_browser_response(self, record: Record, add_text: AddText) -> Json:
        return {"answer": record.answer or UNPARSED}

    def make_slices(self, result: Result, records: Sequence[Record]) -> dict[str, Sequence[Record]]:
        classes = self.list_classes(result.choices)
        return {CLASS + name: [record for record in records if record.truth == name] for name in classes}

    def compute_figures(self, records: Sequence[Record]) -> list[Figure]:
        return estimate_figures(SCREENING_ESTIMATORS if records[0].positive else (), records)

    def compute_details(self, result: Result, records: Sequence[Record], subgroups: Subgroups) -> Iterator[Figure]:
        """Add the confusion matrix and macro-F1, which skips a class with no instance.

        For each class, F1 = 2 * true positives / (actual members + predicted members).
        """
        yield from super().compute_details(result, records, subgroups)
        if records[0].positive and self.about.prevalence is not None:
            yield from make_figures(project_to_prevalence(records, self.about.prevalence), AT_PREVALENCE, result.n)
        classes, trials = self.list_classes(result.choices), self.about.trials
        labels, answers = [record.truth for record in records], [record.answer or UNPARSED for record in records]
        actual, predicted, pairs = Counter(labels), Counter(answers), Counter(zip(labels, answers, strict=True))
        unparsed = sum(record.answer is None and record.status in ("ok", "empty") for record in records)
        overall = {
            "majority": _score_majority(records),
            "unparsed": average_over_trials(unparsed, trials),
            "macro_f1": fmean(2 * pairs[name, name] / (actual[name] + predicted[name]) for name in actual),
        }
        yield from make_figures(overall, "", result.n)
        for label in classes:
            row = {ANSWERED + one: average_over_trials(pairs[label, one], trials) for one in (*classes, UNPARSED)}
            share = pairs[label, label] / actual[label] if actual[label] else None
            yield from make_figures({**row, "share_right": share}, CLASS + label, actual[label] // trials)

    def list_aggregates(self, has_probabilities: bool) -> list[Estimator]:
        return [MACRO_F1, *(SCREENING_ESTIMATORS if self.about.positive else [BALANCED_ACCURACY])]

    def find_warnings(self, result: Result, records: Sequence[Record], is_trivial: bool) -> Iterator[Notice]:
        """Warn if the format decides the score, if the answer is always the same, or if the baseline is as good.

        A trivial model, such as the majority baseline itself, gets none of these warnings.
        """
        if is_trivial:
            return
        accuracy, majority = result.metrics[result.main.name], result.baseline_score or 0
        lenient = get_estimate(result, ANSWER_MATCH.name)
        if result.main.name == self.helm_score and abs(lenient.mean - (accuracy.mean or 0)) >= FORMAT_GAP:
            effect = "costing" if lenient.mean > (accuracy.mean or 0) else "flattering"
            yield make_warning(
                "format_gap", strict=accuracy.mean or 0, lenient=lenient.mean, effect=effect, method=result.main.method
            )
            accuracy = lenient
        is_poor = (accuracy.mean or 0) < NEARLY_ALL
        if is_poor and (constant := list(_check_constant_answer(result, records))):
            yield from constant
        elif _screens_above_chance(result):
            return  # it trades accuracy for finding the positives, which the commonest label never does
        elif accuracy.ci and accuracy.ci[1] < majority:
            yield make_warning("below_majority", majority)
        elif accuracy.ci and accuracy.ci[0] <= majority:
            yield make_warning("not_above_majority", majority)


def _score_majority(records: Sequence[Record]) -> float:
    """Return the share of the commonest label. For a group of benchmarks, return the mean of the shares."""
    labels: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for record in records:
        labels[record.scenario][record.truth] += 1
    return fmean(max(counts.values()) / counts.total() for counts in labels.values())


def _screens_above_chance(result: Result) -> bool:
    """Return whether sensitivity and specificity clearly sum to more than 1, as no constant answer's do."""
    figures = [result.get("sensitivity"), result.get("specificity")]
    return sum(figure.ci[0] for figure in figures if figure and figure.ci) > 1


def _check_constant_answer(result: Result, records: Sequence[Record]) -> Iterator[Notice]:
    """Warn if nearly every response gives the same answer, or none that can be read."""
    answers = Counter(record.answer for record in records if record.status in ("ok", "empty"))
    may_rank = result.task.has_options and result.about.max_tokens and not result.get("off_options")
    advice = " If the model gives them, --probabilities shows whether it can rank the notes." if may_rank else ""
    for answer, count in answers.items():
        if count >= max(3, NEARLY_ALL * answers.total()):
            values = {"answer": answer, "advice": advice} if answer else {}
            code = "constant_answer" if answer else "unreadable_answers"
            yield from warn_if_any(code, count, answers.total(), **values)
