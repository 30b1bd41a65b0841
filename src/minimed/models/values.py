"""Turn what a user's own model gives into a completion: text, a label, a bool, probabilities or a dict of fields."""

from collections.abc import Mapping
from numbers import Real
from string import ascii_uppercase
from typing import Any

from minimed.data.objects import format_object
from minimed.data.tables.rows import format_cell, normalize_label
from minimed.types import Completion, list_synonyms

PROBABILITIES_ADVICE = 'Give, for example, {"A": 0.8, "B": 0.2}'
ROUNDING_ALLOWANCE = 0.05  # how far the sum of rounded probabilities may be from 1


def read_value(value: Any, options: Mapping[str, str], positive: str) -> Completion:
    """Return a value as a completion, or raise ValueError with what it is. That message quotes nothing.

    `options` are the question's, if it has any, and `positive` is the letter of the positive class, or "".
    """
    if getattr(value, "size", None) == 1 and hasattr(value, "item"):  # a NumPy number, or an array of one
        value = value.item()
    if isinstance(value, str):
        return Completion(value)
    if options and isinstance(value, Mapping):
        return _read_probabilities(value, options)
    if isinstance(value, Mapping):
        return Completion(format_object(value))
    if not isinstance(value, Real) or value != value:
        kind = "NaN" if isinstance(value, Real) else type(value).__name__
        raise ValueError(f"{kind}, not text, a number, a bool or a dict")
    return _read_number(value, options, positive) if options else Completion(str(value))


def find_option(label: object, options: Mapping[str, str]) -> str:
    """Return the letter of the option that has this text, or "" if none has. A bool is also a yes or a no."""
    spellings = list_synonyms(normalize_label(format_cell(label)))
    return next((letter for one in spellings for letter, text in options.items() if normalize_label(text) == one), "")


def _read_number(number: Any, options: Mapping[str, str], positive: str) -> Completion:
    """Read a float as the positive class's probability if it can be one, and any other number or bool as a label."""
    letter, others = find_option(number, options), [one for one in options if one != positive]
    negative = others[0] if positive and len(others) == 1 else ""
    if negative and isinstance(number, float) and 0 <= number <= 1:
        likeliest = positive if number >= 0.5 else negative
        if letter not in ("", likeliest):
            raise ValueError("a number that could be a label or a probability. Give an int, or a dict by letter")
        return Completion(likeliest, probabilities=(dict(sorted({positive: number, negative: 1 - number}.items())),))
    if not letter and number in (0, 1):
        letter = find_option(bool(number), options) or (negative and (positive if number else negative))
    if not letter:
        raise ValueError(
            "a number or a bool that is no option's text. A probability is from 0 to 1, and needs two options, "
            "of which one is `positive`"
        )
    return Completion(letter)


def _read_probabilities(given: Mapping[Any, Any], options: Mapping[str, str]) -> Completion:
    """Read a dict whose keys are the options' letters or their texts."""
    is_by_letter = set(given) <= set(ascii_uppercase) and not set(given).isdisjoint(options)
    by_letter = {key if is_by_letter else find_option(key, options): value for key, value in given.items()}
    if not given or "" in by_letter or len(by_letter) < len(given):
        fault = "a dict whose keys are not the options' letters or texts"
    elif not all(isinstance(p, Real) and 0 <= float(p) <= 1 for p in given.values()):
        fault = "a probability that is not from 0 to 1"
    elif (total := sum(given.values())) > 1 + ROUNDING_ALLOWANCE:
        fault = "probabilities that add up to more than 1"
    elif len(given) == 1 and total < 1 - ROUNDING_ALLOWANCE:  # scaled to sum to 1, it would read as certain
        fault = "the probability of only one option"
    else:
        probabilities = {letter: float(p) for letter, p in sorted(by_letter.items())}
        likeliest = max(probabilities, key=probabilities.__getitem__)
        return Completion(likeliest if probabilities[likeliest] else "", probabilities=(probabilities,))
    raise ValueError(f"{fault}. {PROBABILITIES_ADVICE}")
