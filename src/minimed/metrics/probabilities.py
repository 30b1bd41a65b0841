"""What a model's probabilities for the options say, whatever it wrote."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from minimed.metrics.metric import declare_score
from minimed.types import Completion, Score

METHOD = (
    "An option's probability is that of its letter as the first token, summed over spellings and normalised over the "
    "options."
)
LIKELIEST_MATCH = declare_score("likeliest_match", proportion=True, method=METHOD)
BRIER = declare_score("brier", higher_is_better=False)
AUROC = declare_score("auroc")


def declare_probability_scores(options: Collection[str]) -> tuple[Score, Score]:
    return LIKELIEST_MATCH, BRIER if len(options) == 2 else replace(BRIER, scale=(0.0, 2.0))


def normalize_probabilities(response: Completion, options: Collection[str]) -> tuple[dict[str, float], float]:
    """Each option's probability, or none if none had any; and the mass that fell on no option."""
    raw = response.probabilities[0] if response.probabilities else {}
    mass = sum(raw.get(letter, 0.0) for letter in options)
    if not mass > 0:
        return {}, 1.0
    return {letter: raw.get(letter, 0.0) / mass for letter in options}, max(0.0, 1 - mass)


def default_to_uniform(probabilities: Mapping[str, float], options: Collection[str]) -> Mapping[str, float]:
    """A reply with no probabilities favours no option."""
    return probabilities or dict.fromkeys(options, 1 / len(options))


def score_probabilities(
    probabilities: Mapping[str, float], reference: str, letters: Collection[str]
) -> dict[str, float]:
    """A tie for the likeliest is a miss. As in scikit-learn, the Brier score of two options is halved."""
    wrong_probabilities = [probability for letter, probability in probabilities.items() if letter != reference]
    squared_error = sum((probability - (letter == reference)) ** 2 for letter, probability in probabilities.items())
    return {
        LIKELIEST_MATCH.name: float(probabilities.get(reference, 0.0) > max(wrong_probabilities, default=0.0)),
        BRIER.name: squared_error / 2 if len(letters) == 2 else squared_error,
    }
