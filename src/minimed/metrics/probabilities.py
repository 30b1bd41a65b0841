"""Score the probabilities that a model gives to the options of a multiple-choice question, whatever text it wrote."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from minimed.metrics.metric import declare_score
from minimed.types import Completion, Score

METHOD = (
    "An option's probability is that of its letter as the first token, summed over spellings and normalised over the "
    "options."
)
LIKELIEST_OPTION_MATCH = declare_score("likeliest_match", proportion=True, method=METHOD)
BRIER = declare_score("brier", higher_is_better=False)
AUROC = declare_score("auroc")


def declare_probability_scores(options: Collection[str]) -> tuple[Score, Score]:
    """Return the declarations of likeliest_match and brier. With over two options, the Brier score can reach 2."""
    return LIKELIEST_OPTION_MATCH, BRIER if len(options) == 2 else replace(BRIER, scale=(0.0, 2.0))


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


def score_probabilities(
    probabilities: Mapping[str, float], reference: str, letters: Collection[str]
) -> dict[str, float]:
    """Return likeliest_match and the Brier score for one response.

    likeliest_match is 1 if the reference is more probable than every other option, so a tie scores 0. The Brier score
    is the sum over the options of (p - y)^2, where y is 1 for the reference and 0 otherwise. As in scikit-learn, it is
    halved when there are two options.
    """
    wrong_probabilities = [probability for letter, probability in probabilities.items() if letter != reference]
    squared_error = sum((probability - (letter == reference)) ** 2 for letter, probability in probabilities.items())
    return {
        LIKELIEST_OPTION_MATCH.name: float(probabilities.get(reference, 0.0) > max(wrong_probabilities, default=0.0)),
        BRIER.name: squared_error / 2 if len(letters) == 2 else squared_error,
    }
