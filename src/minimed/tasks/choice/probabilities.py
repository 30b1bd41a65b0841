"""Score the probabilities that a model gives to a question's options, and choose and apply thresholds on them."""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import ROUND_FLOOR, Context, Decimal

from minimed.graders.grader import Grader, GraderInput, declare_score
from minimed.stats.estimator import estimate_figures
from minimed.stats.sampling import SampleDesign
from minimed.store.figures import TARGET, Figure, make_figures
from minimed.store.results import Record, Result
from minimed.tasks.choice.screening import SCREENING_ESTIMATORS, is_positive
from minimed.types import UNANSWERED, About, Completion, Grade, Instance, Notice
from minimed.warnings import make_warning

METHOD = (
    "An option's probability is that of its letter as the first token, summed over spellings and normalised over the "
    "options."
)
LIKELIEST_OPTION_MATCH = declare_score("likeliest_match", proportion=True, method=METHOD)
BRIER = declare_score("brier", higher_is_better=False)
AUROC = declare_score("auroc")
MAX_SHARE_WITHOUT_PROBABILITIES = 0.25
TARGET_SENSITIVITIES = (0.8, 0.9, 0.95)
OPENING_LETTER = re.compile(r"\s*[*(]*(?![AaI] (?!because|is\b|since)\w)([A-Za-z])\b")
ROUNDING_ERROR = 1e-15  # scaling the probabilities to sum to 1 can put one just below a threshold that it equals


class ProbabilityGrader(Grader):
    """Scores the probabilities of the options, which came with the response.

    A Python function may give them although they were not `asked` for. They are then scored if any response has them.
    """

    name = "probabilities"

    def __init__(self, choices: Collection[str], asked: bool) -> None:
        self.choices, self.asked = choices, asked
        self.scores = LIKELIEST_OPTION_MATCH, BRIER if len(choices) == 2 else replace(BRIER, scale=(0.0, 2.0))
        self.declares = self.scores if asked else ()

    def grade(self, batch: Sequence[GraderInput]) -> list[Grade]:
        grades = []
        for one in batch:
            probabilities, off_options = normalize_probabilities(one.response, one.instance.options)
            scores = self._score(probabilities, one.instance) if self.asked else {}
            data = {"probabilities": probabilities, "off_options": off_options}
            grades.append(Grade(scores, data=data if self.asked or one.response.probabilities else {}))
        return grades

    def _score(self, probabilities: Mapping[str, float], instance: Instance | Record) -> dict[str, float]:
        """Return likeliest_match, for which a tie scores 0, and the Brier score.

        That is the sum over the options of (p - y)^2, where y is 1 for the reference and 0 otherwise. As in
        scikit-learn, it is halved when there are two options.
        """
        shares, right = default_to_uniform(probabilities, instance.options), instance.reference
        best_wrong = max((share for letter, share in shares.items() if letter != right), default=0.0)
        squared_error = sum((share - (letter == right)) ** 2 for letter, share in shares.items())
        return {
            LIKELIEST_OPTION_MATCH.name: float(shares.get(right, 0.0) > best_wrong),
            BRIER.name: squared_error / 2 if len(self.choices) == 2 else squared_error,
        }

    def finish(self, about: About, records: Sequence[Record], of_group: Sequence[Record]) -> Sequence[Record]:
        """Withhold probabilities that too many responses lack, and apply any threshold."""
        if all(record.off_options is None for record in records):
            return records
        if not self.asked:
            self.declares = self.scores
            records = [
                replace(
                    r,
                    scores=r.scores | self._score(r.probabilities, r),
                    off_options=1.0 if r.off_options is None else r.off_options,
                )
                for r in records
            ]
        if not _has_usable_probabilities(of_group, about):
            records = list(map(_drop_probabilities, records))
        return records if about.threshold is None else apply_threshold(records, about.threshold)

    def find_warnings(self, result: Result, records: Sequence[Record]) -> Iterator[Notice]:
        if self.declares and BRIER.name not in result.metrics:
            yield make_warning("probabilities_withheld")


def _has_usable_probabilities(records: Sequence[Record], about: About) -> bool:
    """Return whether nearly all responses have probabilities that are about their answers.

    A model that minimed asked gave those of its first token, which say nothing if that starts a sentence.
    """
    answered = [record for record in records if record.status not in UNANSWERED]
    lacking = sum(not r.probabilities or bool(about.max_tokens and not _starts_with_option(r)) for r in answered)
    return lacking <= MAX_SHARE_WITHOUT_PROBABILITIES * len(answered)


def _starts_with_option(record: Record) -> bool:
    """Return whether a response opens with an option's letter, and not with the word "A" or "I"."""
    opening = OPENING_LETTER.match(record.response)
    return bool(opening and opening[1].upper() in record.options)


def _drop_probabilities(record: Record) -> Record:
    names = (LIKELIEST_OPTION_MATCH.name, BRIER.name)
    scores = {name: score for name, score in record.scores.items() if name not in names}
    return replace(record, scores=scores, probabilities={}, off_options=None)


def normalize_probabilities(response: Completion, options: Collection[str]) -> tuple[dict[str, float], float]:
    """Return each option's probability, scaled to sum to 1, and the probability mass that fell on no option.

    If no option had any probability, the dict is empty and that mass is 1.
    """
    raw = response.probabilities[0] if response.probabilities else {}
    mass = sum(raw.get(letter, 0.0) for letter in options)
    if not mass > 0:
        return {}, 1.0
    return {letter: raw.get(letter, 0.0) / mass for letter in options}, max(0.0, 1 - mass)


def default_to_uniform(probabilities: Mapping[str, float], options: Collection[str]) -> Mapping[str, float]:
    """Return the probabilities, or an equal one for each option if the response had none."""
    return probabilities or dict.fromkeys(options, 1 / len(options))


def apply_threshold(records: Sequence[Record], threshold: float) -> list[Record]:
    """Return the records with `flagged` set. A response without probabilities is neither flagged nor cleared."""

    def flag(probability: float | None) -> str:
        return "unknown" if probability is None else "yes" if reaches_threshold(probability, threshold) else "no"

    return [replace(record, flagged=flag(_get_positive_probability(record))) for record in records]


def reaches_threshold(probability: float, threshold: float) -> bool:
    return probability >= threshold * (1 - ROUNDING_ERROR)


def _get_positive_probability(record: Record) -> float | None:
    return record.probabilities.get(record.positive, 0.0) if record.probabilities else None


def choose_thresholds(records: Sequence[Record]) -> list[Figure]:
    """Return a threshold, with its sensitivity and specificity, for each target sensitivity that can be reached."""
    positives = list(filter(is_positive, records))
    if not 0 < len(positives) < len(records):
        return []
    design, found = SampleDesign.from_records(positives), list(map(_get_positive_probability, positives))
    cutoffs = sorted({probability for probability in found if probability is not None}, reverse=True)

    def compute_sensitivity(cutoff: float) -> float:
        return round(design.mean([float(one is not None and one >= cutoff) for one in found]), 12)

    figures: list[Figure] = []
    for target in TARGET_SENSITIVITIES:
        if (index := bisect_left(cutoffs, target, key=compute_sensitivity)) == len(cutoffs):
            continue
        threshold = _shorten(cutoffs[index], map(_get_positive_probability, records))
        rates = estimate_figures(SCREENING_ESTIMATORS[:2], apply_threshold(records, threshold))
        values = {"threshold": threshold, **{rate.name: rate.mean for rate in rates}}
        figures += make_figures(values, f"{TARGET}{target}", rates[0].n)
    return figures


def _shorten(cutoff: float, probabilities: Iterable[float | None]) -> float:
    """Round a cutoff down to as few digits, from three, as still flag exactly the same notes."""
    next_lower = max((one for one in probabilities if one is not None and one < cutoff), default=-1.0)
    rounded = (float(Context(digits, ROUND_FLOOR).plus(Decimal(repr(cutoff)))) for digits in range(3, 18))
    return next((one for one in rounded if one > next_lower), cutoff)
