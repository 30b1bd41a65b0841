"""The MedCalc-Bench benchmark asks a model to calculate a medical value, such as a risk score, from a note.

Its leaderboard rests on version 1.0, whose labels Ye et al. have corrected.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from minimed.data.sources.downloads import pin_tables
from minimed.data.tables.reader import Table
from minimed.data.tables.rows import Row
from minimed.errors import MissingData
from minimed.graders.exact_match import EXACT_MATCH, is_exact_match
from minimed.graders.grader import declare_score
from minimed.scenarios.rows import ConvertedRows, RowScenario
from minimed.scenarios.scenario import LEADERBOARD_CAP, MEDHELM_CREDIT
from minimed.scenarios.selection import mark_helm_sample
from minimed.store.results import Record, Result
from minimed.tasks.choice.classification import ANSWER_MATCH
from minimed.tasks.extraction.dates import parse_date
from minimed.tasks.task import TaskType
from minimed.types import Benchmark, Instance, Notice
from minimed.warnings import make_warning, warn_if_any

PIN = pin_tables(
    title="MedCalc-Bench",
    authors="Khandekar et al.",
    licence="CC BY-SA 4.0",
    repository="ncbi-nlp/MedCalc-Bench",
    commit="353ded7c61a32366fe0f4e4efccdf05ad15444e5",
    folder="dataset",
    files={"test_data.csv": "c2d23097f8bdb7ae4a77dbf4a5a767335df7303998d7c7664a73a29fd8e2b31a"},
)
CORRECTED_PIN = pin_tables(
    title="MedCalc-Bench",
    authors="Khandekar et al., with labels corrected by Ye et al.",
    licence="CC BY-SA 4.0, and MIT for the corrections",
    repository="junzeye/validate-medcalc-labels",
    commit="b6f0416858f0b1cbb6dcb2ff93214275d0276c49",
    folder="data",
    files={"medcalc_v1_corrected.csv": "f6db9ab8b7bba365f7a0c30127aea0284446fe0269e8f72a7f34e8c52506ce97"},
)
DISPUTED = (
    "Ye et al. have corrected the labels of MedCalc-Bench's version 1.0, which marks 299 of their 887 answers wrong. "
    "Without --data and --subset helm, medcalc_bench uses the corrected labels."
)
PIN = replace(PIN, caveats=(*PIN.caveats, DISPUTED))
ID_COLUMNS = ("Row Number", "Unique ID")  # in version 1.0, and in the corrected file, which has no category
CATEGORY, LIMITS = "Category", ("Lower Limit", "Upper Limit")
METHOD = "MedCalc-Bench's accuracy is HELM's, which takes only the bare value, and only in some categories."
ACCURACY = declare_score("accuracy", proportion=True, method=METHOD)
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
CLOSING_VALUE = re.compile(r"\n[ \[(]{0,9}([+-]?\d[\d.,/]{0,20}(?: ?[a-z%][^\s=:]{0,20})?)[\s.)\]]*\Z", re.IGNORECASE)
CLAUSE_END = re.compile(r"\n|[.;] |, (?=which|so |but |\w+ing )|(?<=[\w%²]) \((?=\d|[a-z ]{3,20}\d)(?!or )")
# What stands between a quantity's name and its value.
LINK = re.compile(
    r"(?:\b(?:is|be|equals|score of)\b|[:=≈])\s*+(?:approximately |about |around )?(?=[-+(']{0,3}\.?\d|[A-Z]\w+\.? \d)"
)
CONCLUSION = frozenset("total final result therefore thus hence rounded".split())
GIVES_UP = re.compile(
    r"(?:cannot|can't|unable to|not possible to) (?:be )?(?:\w+ly )?(?:calculat|comput|determin)", re.IGNORECASE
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
    declares = (ANSWER_MATCH, ACCURACY, declare_score(EXACT_MATCH.name, proportion=True))
    helm_score = ACCURACY.name
    default_metrics = (ACCURACY.name,)

    def parse_answer(self, instance: Instance, response: str) -> str | None:
        question = instance.prompt.rpartition("Question: ")[2].partition("\n")[0]
        values = (_read_value(text, instance.reference) for text in _list_answer_texts(response, question))
        return next(filter(None, values), None)

    def is_answer_cut_off(self, instance: Instance, response: str) -> bool:
        """Return whether the response stops in its steps, a whole number, a formula or a quotation of the note.

        A quoted quantity could score by chance: a measured sodium is often within the limits of the corrected one.
        """
        text, is_announced = _find_answer_text(response)
        if OPENING_VALUE.match(text):
            return False
        if UNFINISHED_ENDING.search(response[-100:]) or (not is_announced and "\n" in text.strip()):
            return True
        text = re.split("[=≈]", text)[-1]
        quoted = set(QUANTITY.findall(text.lower())) & set(QUANTITY.findall(instance.input.lower()))
        return bool(quoted) and not text.rstrip().endswith(".")

    def score_answer(self, instance: Instance, response: str, answer: str | None) -> Mapping[str, float]:
        low, high = (_read_value(instance.metadata[limit], instance.reference) for limit in LIMITS)
        is_within = bool(answer and low and high and _to_number(low) <= _to_number(answer) <= _to_number(high))
        scores = {ANSWER_MATCH.name: float(is_within), EXACT_MATCH.name: float(is_exact_match(instance, response))}
        if CATEGORY in instance.metadata:  # HELM's scorer needs it
            scores[ACCURACY.name] = float(_is_right_for_helm(instance, response.strip()))
        return scores

    def find_warnings(self, result: Result, records: Sequence[Record], is_trivial: bool) -> Iterator[Notice]:
        yield from super().find_warnings(result, records, is_trivial)
        if DISPUTED in result.about.caveats:
            yield make_warning("benchmark_caveat", text=DISPUTED)
        if result.main.name != ACCURACY.name:
            return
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


def _find_answer_text(response: str) -> tuple[str, bool]:
    """Return the text after the last "answer" or LaTeX box that a number follows, and whether there is one.

    Otherwise the text is the whole response. It has no Markdown or LaTeX.
    """
    start, *announced = re.split(r"\banswer\b(?=\D*\d)|\\boxed", response[-20_000:], flags=re.IGNORECASE)
    text = (announced[-1] if announced else start).replace("\\approx", "≈").replace("\u2212", "-")
    return re.sub(r"\\(?:text|math)[a-z]*|[*`$\\{}]", "", text), bool(announced)


def _list_answer_texts(response: str, question: str) -> Iterator[str]:
    """Yield the parts of a response in which its answer may stand, the likeliest first."""
    text, is_announced = _find_answer_text(response)
    if opening := OPENING_VALUE.match(text):
        yield opening[0]
        return
    clauses = CLAUSE_END.split(text.strip())
    if is_announced and LINK.match(clauses[0]):  # "The answer is 3. Age gives 1 point ..."
        yield re.split("[=≈]", clauses[0])[-1]
    if closing := CLOSING_VALUE.search(text):
        yield closing[1]
    if GIVES_UP.search(clauses[-1]):  # its numbers are only steps
        return
    yield re.split("[=≈]", text[-2000:])[-1]
    if glossed := re.fullmatch(r"(-?\d\S* ?\w*) \((?!or )[^()]*\)\.?", text.strip()):  # "99 days (14 weeks, 1 day)"
        yield glossed[1]
    # The last statement of a value, such as "the BMI is 25". One that concludes, or names what was asked, wins.
    statements = [parts for clause in clauses if len(parts := LINK.split(clause)) > 1]
    words = CONCLUSION | set(re.findall(r"\w{3,}", question.lower())) - {"the", "for", "and", "patient", "risk"}
    conclusions = [parts for parts in statements if words & set(re.findall(r"\w+", parts[0].lower()))]
    if statements:
        yield (conclusions or statements)[-1][-1]


def _read_value(text: str, reference: str) -> str | None:
    """Return the one value of the reference's kind that a text gives, or None if it gives none or several.

    A date is returned as YYYY-MM-DD, and an age as its number of days.
    """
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
    pin, corrected_pin = PIN, CORRECTED_PIN
    credit = (MEDHELM_CREDIT,)
    task_type = Calculation()
    id_column = " or ".join(ID_COLUMNS)  # for errors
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

    def _make_table(self, source: Path | str) -> Table:
        return Table(
            source, (*self.fields, *LIMITS, self.answer), (*ID_COLUMNS, CATEGORY), self.load_context.options.columns
        )

    def _get_id(self, row: Row) -> str:
        return next(filter(None, (row.cells.get(column, "").strip() for column in ID_COLUMNS)), "")

    def _convert_rows(self, rows: Iterable[Row], *args: Any, **kwargs: Any) -> ConvertedRows:
        """Name a row that has no answer by its id, so that predictions may cover the whole file."""
        rows = list(rows)
        converted = super()._convert_rows(rows, *args, **kwargs)
        ids = {str(row): self._get_id(row) for row in rows if self.drop(row)}
        converted.dropped = {ids.get(name) or name: reason for name, reason in converted.dropped.items()}
        return converted

    def drop(self, row: Row) -> str:
        """Leave out a row whose answer is N/A, which the prompt does not offer. pandas makes such cells blank."""
        answer, *limits = (row.cells.get(column, "").strip().upper() for column in (self.answer, *LIMITS))
        return "no_answer" if answer in ("N/A", "NA") or not any((answer, *limits)) else ""

    def arrange(self, benchmark: Benchmark) -> Benchmark:
        """Mark HELM's subset, which exists only in the layout of version 1.0."""
        about, instances = benchmark.about, benchmark.instances
        if any(instance.metadata[CATEGORY] for instance in instances):
            caveats = (*about.caveats, DISPUTED) if about.private else about.caveats  # as for an edited copy
            return mark_helm_sample(replace(benchmark, about=replace(about, caveats=caveats)), LEADERBOARD_CAP)
        if self.load_context.options.subset:
            raise MissingData(
                f"{self.name}: --subset helm needs version 1.0. These data have no {CATEGORY}, like the corrected "
                "labels. Leave out --data or --subset."
            )
        instances = [replace(one, metadata={limit: one.metadata[limit] for limit in LIMITS}) for one in instances]
        return replace(benchmark, instances=instances)

    def fault(self, row: Row) -> tuple[str, str] | None:
        """Return the row's problem, if any. Its limits must be values of the same kind as its answer."""
        if problem := super().fault(row):
            return problem
        if not all(_read_value(row.cells.get(limit, ""), self.reference(row)) for limit in LIMITS):
            return "a Lower Limit or an Upper Limit that cannot be read", str(row)
        return None
