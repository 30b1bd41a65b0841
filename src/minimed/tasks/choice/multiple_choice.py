"""Multiple choice. The reference is the letter of the right option."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

from minimed.graders.exact_match import EXACT_MATCH, ExactMatch, is_exact_match
from minimed.stats.estimator import Estimator
from minimed.store.figures import Figure, make_figures
from minimed.store.results import Record, Result
from minimed.tasks.choice.auroc import AUROC_ESTIMATOR, estimate_auroc
from minimed.tasks.choice.classification import ANSWER_MATCH, NEARLY_ALL, Classification
from minimed.tasks.choice.letters import extract_letter
from minimed.tasks.choice.probabilities import choose_thresholds
from minimed.tasks.task import Subgroups
from minimed.types import UNANSWERED, Instance, Notice
from minimed.warnings import make_warning, warn_if_any

MAX_OFF_OPTIONS = 0.5  # a warning is given if this much of the probability falls on no option


class MultipleChoice(Classification):
    """The answer is an option's letter. With the options' probabilities, a result also has AUROC and Brier scores."""

    name = "multiple_choice"
    max_tokens = 1
    declares = (EXACT_MATCH, ANSWER_MATCH)
    has_options = True
    default_metrics = (ExactMatch.name,)

    def list_classes(self, choices: Mapping[str, str]) -> Sequence[str]:
        return tuple(choices)

    def parse_answer(self, instance: Instance, response: str) -> str | None:
        return extract_letter(response, instance.options)

    def score_answer(self, instance: Instance, response: str, answer: str | None) -> Mapping[str, float]:
        is_exact = is_exact_match(instance, response)
        return {EXACT_MATCH.name: float(is_exact), ANSWER_MATCH.name: float(is_exact or answer == instance.reference)}

    def compute_details(self, result: Result, records: Sequence[Record], subgroups: Subgroups) -> Iterator[Figure]:
        yield from super().compute_details(result, records, subgroups)
        if off_options := [r.off_options for r in records if r.off_options is not None and r.status not in UNANSWERED]:
            yield from make_figures({"auroc": estimate_auroc(records), "off_options": fmean(off_options)}, "", result.n)
            yield from choose_thresholds(records)

    def list_aggregates(self, has_probabilities: bool) -> list[Estimator]:
        estimators = super().list_aggregates(has_probabilities)
        return [*estimators, AUROC_ESTIMATOR] if has_probabilities else estimators

    def find_warnings(self, result: Result, records: Sequence[Record], is_trivial: bool) -> Iterator[Notice]:
        yield from super().find_warnings(result, records, is_trivial)
        if not (off_options := result.get("off_options")):
            return
        missing = sum(not record.probabilities and record.status not in UNANSWERED for record in records)
        yield from warn_if_any("no_probabilities", missing, result.n)
        undecided = sum(record.flagged == "unknown" for record in records)
        yield from warn_if_any("unflagged_without_probabilities", undecided, result.n)
        largest = [max(record.probabilities.values()) for record in records if record.probabilities]
        if largest.count(1) >= max(2, NEARLY_ALL * len(largest)):
            yield from warn_if_any("certain_probabilities", largest.count(1), len(largest))
        if off_options.mean >= MAX_OFF_OPTIONS:
            yield make_warning("low_option_probability", off_options.mean)


class ExamQuestion(MultipleChoice):
    """Multiple choice in which HELM compares the options' texts, so a twin of the right option is right too."""

    name = "exam_question"

    def parse_answer(self, instance: Instance, response: str) -> str | None:
        letter = super().parse_answer(instance, response)
        return instance.reference if letter and _is_twin(instance, letter) else letter

    def score_answer(self, instance: Instance, response: str, answer: str | None) -> Mapping[str, float]:
        is_exact = _is_twin(instance, response.strip())
        return {EXACT_MATCH.name: float(is_exact), ANSWER_MATCH.name: float(is_exact or answer == instance.reference)}


def _is_twin(instance: Instance, letter: str) -> bool:
    """Return whether a letter's option has the right option's text, as the right option itself does."""
    return letter in instance.options and instance.options[letter] == instance.options.get(instance.reference)
