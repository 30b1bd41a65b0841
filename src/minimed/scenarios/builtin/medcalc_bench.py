"""The MedCalc-Bench benchmark asks a model to calculate a medical value, such as a risk score, from a note.

The prompt is HELM's (Stanford CRFM, Apache-2.0), byte for byte. HELM does not pin these data. This is version 1.0, on
which the leaderboard rests. `RowScenario` explains the class attributes.
"""

import re
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime

from minimed.files.tables.rows import Row
from minimed.metrics.exact_match import EXACT_MATCH, is_exact_match
from minimed.metrics.metric import declare_score
from minimed.scenarios.rows import RowScenario
from minimed.scenarios.scenario import LEADERBOARD_CAP, MEDHELM_CREDIT
from minimed.sources.downloads import pin_tables
from minimed.store.results import Record, Result
from minimed.tasks.classification import ANSWER_MATCH
from minimed.tasks.extraction.dates import parse_date
from minimed.tasks.task import TaskType
from minimed.types import Instance, Notice
from minimed.warnings import warn_if_any

PIN = pin_tables(
    title="MedCalc-Bench",
    authors="Khandekar et al.",
    licence="CC BY-SA 4.0",
    repository="ncbi-nlp/MedCalc-Bench",
    commit="353ded7c61a32366fe0f4e4efccdf05ad15444e5",
    folder="dataset",
    files={"test_data.csv": "c2d23097f8bdb7ae4a77dbf4a5a767335df7303998d7c7664a73a29fd8e2b31a"},
)
CATEGORY, LIMITS = "Category", ("Lower Limit", "Upper Limit")
METHOD = "MedCalc-Bench's accuracy is HELM's, which takes only the bare value, and only in some categories."
ACCURACY = declare_score("accuracy", proportion=True, prominence="main", method=METHOD)
# HELM compares the first categories as text, and the second with their limits. It gives 0 to any other.
COMPARED_AS_TEXT, COMPARED_WITH_LIMITS = ("risk", "severity", "diagnosis"), ("physical", "dosage conversion", "date")
HELM_AGE = re.compile(r"\('(\d{1,9}) weeks', '(\d{1,9}) days'\)")

# The patterns with which answer_match reads a response.
AGE = re.compile(
    r"(\d{1,3}) ?(?:weeks?|wks?|w)\b(?:\W+(?:and )?(\d{1,3}) ?(?:days?|d)\b)?|(\d{1,2})w ?(\d)d", re.IGNORECASE
)
DATE = re.compile(
    r"\d{1,4}[/-]\d{1,2}[/-]\d{2,4}|[a-z]{3,9}\.? \d{1,2}(?:st|nd|rd|th)?,? \d{4}|\d{1,2} [a-z]{3,9},? \d{4}",
    re.IGNORECASE,
)
NUMBER = re.compile(
    r"(?<![\w.^-])[+-]?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?=\.\d))(?:\.\d+)?(?:e[+-]?\d{1,3})?", re.IGNORECASE
)
# A first line that is only a value, perhaps with its unit. It may follow the word "answer".
OPENING_VALUE = re.compile(
    r"(?:is|[:\s]){0,9}[+-]?\d(?:[\d.,/]{0,20}\d)?(?: ?[a-z%][^\n=:]{0,20})?\.? *\n", re.IGNORECASE
)
UNFINISHED_ENDING = re.compile(
    r"\S[\s=:(]+[*+-]*\d[\d,]*\.?$"  # a whole number: "is 3" may have been "is 303"
    r"|\d [-+*/x\u00d7] ?$"  # a formula
)
QUANTITY = re.compile(r"(\d[\d.,]{0,20}) ?([a-z%]+)")  # a number and the next word, in lower-case text
NOT_AN_ANSWER = re.compile(
    r"(?:/|\bper) ?1\.73(?= ?m)|min/ ?1[.\d]*"  # the unit mL/min/1.73 m², which may be cut off
    r"|2021(?=\W*CKD)|(?<=EPI )\(?2021"  # the year in an equation's name
    r"|\d+[- ]years?[- ]old|\b\d+-(?:year|day|hour)\b"  # a patient's age, or a span of time
    r"|\bstep \d+|^\d\.\s+(?=[a-z])",  # a list's mark
    re.IGNORECASE | re.MULTILINE,
)
FRACTION = re.compile(r"(\d{1,9}(?:\.\d{1,9})?) ?(?:/|out of) ?(\d{1,9})", re.IGNORECASE)


class Calculation(TaskType):
    """The answer is a number, a date or a gestational age. `accuracy` is HELM's score, with its faults."""

    name = "calculation"
    max_tokens = 10
    declares = (ACCURACY, ANSWER_MATCH, declare_score(EXACT_MATCH.name, proportion=True))
    default_metrics = (ACCURACY.name,)

    def parse_answer(self, instance: Instance, response: str) -> str | None:
        return _read_value(response, instance.reference)

    def is_answer_cut_off(self, instance: Instance, response: str) -> bool:
        """Return whether the response stops in a whole number, a formula, or a sentence that quotes the note.

        A quoted quantity could score by chance: a measured sodium is often within the limits of the corrected one.
        """
        text = _find_answer_text(response)
        if OPENING_VALUE.match(text):
            return False
        if UNFINISHED_ENDING.search(response[-100:]):
            return True
        quoted = set(QUANTITY.findall(text.lower())) & set(QUANTITY.findall(instance.input.lower()))
        return bool(quoted) and not text.rstrip().endswith(".")

    def score_answer(self, instance: Instance, response: str, answer: str | None) -> Mapping[str, float]:
        low, high = (_read_value(instance.metadata[limit], instance.reference) for limit in LIMITS)
        is_within = bool(answer and low and high and _to_number(low) <= _to_number(answer) <= _to_number(high))
        return {
            ACCURACY.name: float(_is_right_for_helm(instance, response.strip())),
            ANSWER_MATCH.name: float(is_within),
            EXACT_MATCH.name: float(is_exact_match(instance, response)),
        }

    def find_warnings(
        self, result: Result, records: Sequence[Record], flags_not_to_suggest: Container[str], is_trivial: bool
    ) -> Iterator[Notice]:
        yield from super().find_warnings(result, records, flags_not_to_suggest, is_trivial)
        unscorable = sum(r.metadata[CATEGORY] not in (*COMPARED_AS_TEXT, *COMPARED_WITH_LIMITS) for r in records)
        yield from warn_if_any("unscorable_instances", unscorable, result.n, ceiling=1 - unscorable / result.n)


def _is_right_for_helm(instance: Instance, response: str) -> bool:
    category = instance.metadata[CATEGORY]
    if category not in COMPARED_WITH_LIMITS:
        return category in COMPARED_AS_TEXT and response == instance.reference

    def parse(text: str) -> float:
        if category != "date":
            return float(text)
        if not HELM_AGE.match(instance.reference):
            return datetime.strptime(text, "%m/%d/%Y").toordinal()
        if not (age := HELM_AGE.match(text)):
            raise ValueError
        return 7 * int(age[1]) + int(age[2])

    with suppress(ValueError):
        low, high = (parse(instance.metadata[limit]) for limit in LIMITS)
        return low <= parse(response) <= high
    return False


def _find_answer_text(response: str) -> str:
    """Return the part of a response that gives its answer, without Markdown or LaTeX.

    Only what follows the last "answer" or LaTeX box counts. If that opens with a value on a line of its own, the rest
    is an explanation. Otherwise the answer follows the last "=".
    """
    text = re.split(r"\banswer\b|\\boxed", response, flags=re.IGNORECASE)[-1]
    text = re.sub(r"\\(?:text|math)[a-z]*|[*`$\\{}]", "", text.replace("\\approx", "≈")).replace("\u2212", "-")
    opening = OPENING_VALUE.match(text)
    return opening[0] if opening else re.split("[=≈]", text[-2000:])[-1]


def _read_value(text: str, reference: str) -> str | None:
    """Return the one value of the reference's kind that a text gives, or None if it gives none or several.

    A date is returned as YYYY-MM-DD, and an age as its number of days.
    """
    text = _find_answer_text(text)
    values: set[str | None]
    if AGE.search(reference):
        ages = (
            (weeks or short_weeks, days or short_days) for weeks, days, short_weeks, short_days in AGE.findall(text)
        )
        values = {str(7 * int(weeks) + int(days or 0)) for weeks, days in ages}
    elif DATE.fullmatch(reference):
        values = {parse_date(date, day_first=False) for date in DATE.findall(text)}
        values = {value and value.replace("??", "20") for value in values}
    else:
        text = FRACTION.sub(_drop_maximum, NOT_AN_ANSWER.sub(" ", text))
        numbers = NUMBER.findall(re.sub(r"(?<=\d)[-\u2013](?=\d)", " ", text))
        values = {f"{float(number.replace(',', '')):.12g}" for number in numbers}
    return values.pop() if len(values) == 1 else None


def _drop_maximum(fraction: re.Match[str]) -> str:
    """Return "3" for a score such as "3/9". A blood pressure such as "128/92" stays two numbers."""
    return fraction[1] if float(fraction[1]) <= float(fraction[2]) else fraction[0]


def _to_number(value: str) -> float:
    """Return a value from `_read_value` as a number by which it can be ordered."""
    return float(value.replace("-", "") if re.fullmatch(r"\d{4}-\d\d-\d\d", value) else value)


class MedCalcBench(RowScenario):
    """Calculate a medical value from a note."""

    name = "medcalc_bench"
    pin = PIN
    credit = (MEDHELM_CREDIT,)
    helm_cap = LEADERBOARD_CAP
    task_type = Calculation()
    stems = (name,)
    id_column = "Row Number"
    fields = ("Patient Note", "Question")
    note = "Patient Note"
    answer = "Ground Truth Answer"
    metadata_columns = (CATEGORY, *LIMITS)
    tag_columns = (CATEGORY,)
    template = (
        "Given a patient note and a clinical question, compute the requested medical value.\n\n"
        "Patient note: {Patient Note}\n\nQuestion: {Question}\n\n"
        "Answer only the requested quantity without units. No explanation needed:"
    )

    def fault(self, row: Row) -> tuple[str, str] | None:
        """Return the row's problem, if any. Its limits must be values of the same kind as its answer."""
        if problem := super().fault(row):
            return problem
        if not all(_read_value(row.cells.get(limit, ""), self.reference(row)) for limit in LIMITS):
            return "a Lower Limit or an Upper Limit that cannot be read", str(row)
        return None


SCENARIOS = (MedCalcBench,)
