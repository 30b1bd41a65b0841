"""Read a verdict from the text that a judge wrote.

`parse_verdict` reads the JSON format that the judge was asked for. `VerdictRepairer` recovers scores from broken JSON
or from prose. It also detects scores that the judge only quoted from the response that it was grading.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise

from minimed.data.text import MAX_REPAIRED_CHARACTERS, fix_surrogates, parse_json, repair_json
from minimed.types import Verdict

Entry = tuple[object, object]  # an axis's score and explanation, as written


def parse_verdict(text: str, axes: Sequence[str], grades: range) -> Verdict:
    """Return the verdict in a JSON object that gives a "score" and an "explanation" for each axis.

    Text around the object is ignored. If there is no such object, the verdict's `invalid` field gives the cause.
    """
    # Parse from the first "{" to the last "}". If that fails, add a "}" in case the judge left out the last one.
    span = text[text.find("{") : text.rfind("}") + 1] if "{" in text else ""
    for attempt in (span, span + "}"):
        with suppress(ValueError):
            parsed = parse_json(attempt)
            break
    else:
        return Verdict(invalid="no_json")
    if not all(isinstance(parsed.get(axis), dict) and {"score", "explanation"} <= parsed[axis].keys() for axis in axes):
        return Verdict(invalid="missing_field")
    return make_verdict({axis: (parsed[axis]["score"], parsed[axis]["explanation"]) for axis in axes}, grades)


def make_verdict(entries: Mapping[str, Entry], grades: range) -> Verdict:
    """Return a verdict from each axis's entry. It is invalid if any score is not one of `grades`."""
    scores = {axis: grade for axis, (score, _) in entries.items() if (grade := parse_grade(score, grades)) is not None}
    if len(scores) < len(entries):
        return Verdict(invalid="bad_score")
    return Verdict(scores, {axis: fix_surrogates(str(explanation or "")) for axis, (_, explanation) in entries.items()})


def parse_grade(value: object, grades: range) -> int | None:
    """Return the value as one of `grades`, or None if it is not one."""
    # The value is compared as text, so that "4" and 4.0 pass while true, 4.5 and "4/5" do not.
    text = re.sub(r"\.0+$", "", str(value).strip())
    return next((grade for grade in grades if str(grade) == text), None)


MAX_OBJECTS = 20
EXPLANATION_KEYS = ("explanation", "reason", "reasoning", "rationale", "justification", "comment")
# The rest of a score that has two numbers, such as "4 or 5", "4-5" or "4/10".
SECOND_NUMBER = r"\s*(?:or|to|out\ of|[-/,\u2013])\s*\d+"
# What follows the name of an axis in prose, as in "Accuracy: 4". The group captures the score.
SCORE_IN_PROSE = rf"""
    (?:\ \([^()\n]{{1,12}}\))?  # the scale, as in "Accuracy (1 to 5)"
    [ *:=|\u2013-]{{1,8}} (?:\n[ *-]*(?=score))? (?:score[ *:=]{{1,6}})?
    (\d+(?:\.\d+|(?![ ,]*\n){SECOND_NUMBER})?)
    [ *]*(?=$|[\n.,;|(\u2013\u2014]|-\ |and\ )  # it ends its clause, unlike "accuracy: 2 errors"
"""

# A statement is the (axis, entry) pairs of one JSON object, or of a whole text in prose.
Statement = list[tuple[str, Entry]]


@dataclass(frozen=True)
class VerdictRepairer:
    """Recovers a verdict that is badly formatted but whose scores are clear, and detects quoted verdicts.

    In its methods, `text` is the text to read scores from, and `response` is the response that the judge was grading.
    """

    axes: Sequence[str]
    grades: range

    def repair(self, text: str, response: str) -> Verdict | None:
        """Return the verdict that the judge's text gives, or None if it has no full set of scores.

        JSON objects are tried first, and then prose. Scores that are quoted from the response are ignored. The verdict
        is invalid if a score is ambiguous or off the scale, or if an axis has two different scores.
        """
        if len(text) > MAX_REPAIRED_CHARACTERS:  # a judge's default max_tokens allows less text than this
            return None
        # json-repair would take the first number of "4 or 5".
        ambiguous = rf"""(?:score|{self._axis_pattern})["']?\s*:\s*\d+(?!{self._out_of_top}){SECOND_NUMBER}"""
        if re.search(ambiguous, text, re.IGNORECASE):
            return Verdict(invalid="bad_score")
        for statements in (self._read_json_statements(text), [self._read_prose_statement(text)]):
            unquoted = [entry for one in statements if not self._is_statement_copied(one, response) for entry in one]
            if {axis for axis, _ in unquoted} == set(self.axes):
                return self._merge_entries(unquoted)
        return None

    def is_copied_from(self, verdict: Verdict, response: str) -> bool:
        """Return whether the verdict is a copy of one that appears in the graded response."""
        entries = [(axis, (score, verdict.explanations[axis])) for axis, score in verdict.scores.items()]
        return self._is_statement_copied(list(entries), response)

    @property
    def _axis_pattern(self) -> str:
        return "|".join(map(re.escape, self.axes))

    @property
    def _out_of_top(self) -> str:
        """A pattern for what follows a score that is written as a fraction of the best grade, as in "4/5"."""
        return rf"\s*(?:/|out of)\s*{self.grades[-1]}(?!\.?\d|{SECOND_NUMBER})"

    def _drop_denominator(self, score: object) -> object:
        """Return "4" for "4/5" or "4 out of 5" if 5 is the best grade. Return any other score as it is."""
        return re.sub(rf"{self._out_of_top}\s*$", "", score, flags=re.IGNORECASE) if isinstance(score, str) else score

    def _is_statement_copied(self, statement: Statement, response: str) -> bool:
        """Return whether every entry of the statement also appears in the graded response.

        A response may contain a verdict on itself, by accident or to sway its judge.
        """
        if not statement or any(axis.lower() not in response.lower() for axis, _ in statement):
            return False
        in_response = (
            *self._read_json_statements(response[-MAX_REPAIRED_CHARACTERS:]),
            self._read_prose_statement(response),
        )
        response_entries = [entry for entries in in_response for entry in entries]
        return all(any(self._is_copy(entry, other) for other in response_entries) for entry in statement)

    def _is_copy(self, judge_entry: tuple[str, Entry], response_entry: tuple[str, Entry]) -> bool:
        """Return whether the axis and grade are equal, and the judge's explanation is part of the response's."""
        (axis, (score, explanation)), (other_axis, (other_score, other_explanation)) = judge_entry, response_entry
        same = (axis, parse_grade(score, self.grades)) == (other_axis, parse_grade(other_score, self.grades))
        return same and str(explanation or "").strip(".… ") in str(other_explanation or "")

    def _merge_entries(self, entries: Statement) -> Verdict:
        """Return one verdict from entries that cover every axis. It is invalid if two disagree about an axis."""
        if len({(axis, parse_grade(score, self.grades)) for axis, (score, _) in entries}) > len(self.axes):
            return Verdict(invalid="two_verdicts")
        last = dict(entries)
        verdict = make_verdict({axis: last[axis] for axis in self.axes}, self.grades)
        return replace(verdict, repaired=not verdict.invalid)

    def _read_json_statements(self, text: str) -> list[Statement]:
        """Return the entries of each JSON object in the text, after repairing its syntax.

        Each object is repaired separately, since json-repair lets a later object replace an earlier one.
        """
        if "{" not in text:
            return []
        opening = re.compile(rf"""\{{\s*["'\u201c]?(?:{self._axis_pattern})["'\u201d]?\s*:""", re.IGNORECASE)
        starts = sorted({text.index("{"), *(match.start() for match in opening.finditer(text))})
        if len(starts) > MAX_OBJECTS:
            return []
        values = (repair_json(text[start:end]) for start, end in pairwise([*starts, len(text)]))
        return [list(self._find_entries(value)) for value in values]

    def _find_entries(self, value: object) -> Iterator[tuple[str, Entry]]:
        """Yield each axis and its entry, from any depth of a parsed JSON value."""
        if isinstance(value, list):
            for item in value:
                yield from self._find_entries(item)
        if isinstance(value, dict):
            fields = _normalize_keys(value)
            for axis in self.axes:
                if axis.lower() in fields and (entry := _read_entry(fields[axis.lower()])):
                    yield axis, (self._drop_denominator(entry[0]), entry[1])
            for inner in fields.values():
                yield from self._find_entries(inner)

    def _read_prose_statement(self, text: str) -> Statement:
        """Return the scores that are written as prose, such as "Accuracy: 4". Their explanations are left empty."""
        statement: Statement = []
        for axis in self.axes:
            scores = re.findall(rf"\b{re.escape(axis)}{SCORE_IN_PROSE}", text, re.IGNORECASE | re.VERBOSE)
            statement += [(axis, (self._drop_denominator(score), "")) for score in scores]
        return statement


def _normalize_keys(value: dict[object, object]) -> dict[str, object]:
    return {str(key).strip().lower(): inner for key, inner in value.items()}


def _read_entry(value: object) -> Entry | None:
    """Return the score and explanation in an axis's JSON value, or None if it has no score.

    The value may be a bare number, or an object with a "score" key.
    """
    if not isinstance(value, dict):
        is_number = isinstance(value, int | float) or re.fullmatch(r"[\d./ ]+(out of \d+)?", str(value))
        return (value, "") if is_number else None
    fields = _normalize_keys(value)
    explanation = next((fields[name] for name in EXPLANATION_KEYS if name in fields), "")
    return (fields["score"], explanation) if "score" in fields else None
