"""A rubric: it writes a judge's request, reads the reply, and turns verdicts into a score."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean

from minimed.files.templates import fill_template
from minimed.judges.parsing import VerdictRepairer, parse_verdict
from minimed.types import JURY, Completion, Instance, Request, Score, Verdict, digest

# How a judge gives its scores: by writing them, or by the probability of each digit.
JSON_METHOD, DIGITS_METHOD = "json", "digits"
DEFAULT_AXES, DEFAULT_SCALE = ("accuracy", "completeness", "clarity"), (1, 5)  # MedHELM's


@dataclass(frozen=True)
class Rubric:
    source: str
    template: str
    json_ending: str = ""  # left out for judges that score by digit
    axes: tuple[str, ...] = DEFAULT_AXES
    scale: tuple[int, int] = DEFAULT_SCALE
    strict: bool = False  # no verdict is repaired
    criteria: str = ""  # what a person needs in order to grade alike

    @property
    def is_custom(self) -> bool:
        return self.source == "own"

    @property
    def has_digits(self) -> bool:
        """Whether each grade is one digit, which a judge that scores by probability needs."""
        return self.scale[1] < 10

    @property
    def grades(self) -> range:
        return range(self.scale[0], self.scale[1] + 1)

    @property
    def prefills(self) -> tuple[str, ...]:
        low, high = self.scale
        return tuple(f"{axis.capitalize()} score ({low} to {high}):" for axis in self.axes)

    @property
    def label(self) -> str:
        return f"{self.source}@{digest([self.template, self.json_ending, self.prefills])[:8]}"

    @property
    def declares(self) -> Score:
        scale = float(self.scale[0]), float(self.scale[1])
        return Score(JURY, scale=scale, higher_is_better=True, proportion=False, kind="jury", prominence="main")

    def make_request(self, instance: Instance, response: str, method: str, max_tokens: int) -> Request:
        prompt = fill_template(
            self.template, {"input": instance.input, "response": response, "reference": instance.reference}
        )
        if method == DIGITS_METHOD:
            return Request(prompt, 1, self.prefills, continuations=tuple(map(str, self.grades)))
        return Request(prompt + self.json_ending, max_tokens)

    def read_verdict(self, completion: Completion, method: str, response: str) -> Verdict:
        """`graded` is the reply that the judge was shown."""
        if completion.starved:
            return Verdict(invalid="out_of_tokens")
        if completion.status != "ok":
            return Verdict(invalid=completion.status)
        if method == DIGITS_METHOD:
            return self._read_digits(completion.text)
        repairer = VerdictRepairer(self.axes, self.grades)
        verdict = parse_verdict(completion.text, self.axes, self.grades)
        if repairer.is_quoted(verdict, response):
            verdict = Verdict(invalid="quoted")
        if completion.cut:  # it may have been about to change its mind, so nothing is repaired
            return Verdict(invalid="out_of_tokens") if verdict.invalid == "no_json" else verdict
        if verdict.invalid and not self.strict:
            return repairer.repair(completion.text, response) or verdict
        return verdict

    def score_verdicts(self, verdicts: Iterable[Verdict]) -> float:
        """Mean of every axis score from every valid verdict."""
        scores = [score for verdict in verdicts for score in verdict.scores.values()]
        # MedHELM gives the floor of the scale, rather than no score, when no judge could grade.
        return fmean(scores) if scores else float(self.scale[0])

    def _read_digits(self, text: str) -> Verdict:
        low, high = self.scale
        if not re.fullmatch(f"[{low}-{high}]{{{len(self.axes)}}}", text):
            return Verdict(invalid="bad_score")
        return Verdict(dict(zip(self.axes, map(int, text), strict=True)))
