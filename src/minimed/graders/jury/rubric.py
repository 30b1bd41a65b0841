"""A rubric builds a judge's request, reads the judge's response as a verdict, and turns verdicts into a score."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean

from minimed.data.templates import fill_template
from minimed.graders.jury.parsing import VerdictRepairer, parse_verdict
from minimed.types import CUSTOM, JURY, Completion, Instance, Request, Score, Verdict, digest

# A judge either writes its scores as JSON, or has them read from the probability that it gives each digit.
JSON_METHOD, DIGITS_METHOD = "json", "digits"
DEFAULT_AXES, DEFAULT_SCALE = ("accuracy", "completeness", "clarity"), (1, 5)  # MedHELM's
RUBRIC_SLOTS = ("input", "response", "reference")


@dataclass(frozen=True)
class Criteria:
    """A benchmark's built-in instructions for judges, with their axes and whether the judges see the reference."""

    text: str
    axes: tuple[str, ...] = DEFAULT_AXES
    shows_reference: bool = True


@dataclass(frozen=True)
class Rubric:
    """The prompt that judges get, and the axes and scale on which they grade."""

    source: str  # "minimed", "helm", or "own" for a custom one
    template: str  # the judge's prompt, which may have RUBRIC_SLOTS
    json_instructions: str = ""  # they end the prompt, except for judges that score by digit
    axes: tuple[str, ...] = DEFAULT_AXES
    scale: tuple[int, int] = DEFAULT_SCALE  # the worst grade and the best
    strict_parsing: bool = False  # a badly formatted verdict is invalid, and is not repaired
    criteria: str = ""  # what a person needs in order to grade alike
    input_trim: tuple[int, int] | None = None  # the benchmark's `judge_trim`, if {input} holds more than the note

    @property
    def is_custom(self) -> bool:
        return self.source == CUSTOM

    @property
    def has_single_digit_grades(self) -> bool:
        """Whether every grade is a single digit, which the digits method needs."""
        return self.scale[1] < 10

    @property
    def grades(self) -> range:
        return range(self.scale[0], self.scale[1] + 1)

    @property
    def prefills(self) -> tuple[str, ...]:
        """For each axis, the prefilled start of the judge's response, after which the digits method reads a grade."""
        low, high = self.scale
        return tuple(f"{axis.capitalize()} score ({low} to {high}):" for axis in self.axes)

    @property
    def label(self) -> str:
        """The rubric's source and a hash of its wording, such as "minimed@1a2b3c4d"."""
        return f"{self.source}@{digest([self.template, self.json_instructions, self.prefills])[:8]}"

    @property
    def declares(self) -> Score:
        """The declaration of the jury score, on this rubric's scale."""
        scale = float(self.scale[0]), float(self.scale[1])
        return Score(JURY, scale=scale, higher_is_better=True, proportion=False, kind="jury", prominence="main")

    def make_request(self, instance: Instance, response: str, method: str, max_tokens: int) -> Request:
        """Return the request that asks a judge to grade a response, by JSON_METHOD or DIGITS_METHOD."""
        note = instance.get_judge_input(self.input_trim)
        prompt = fill_template(self.template, {"input": note, "response": response, "reference": instance.reference})
        if method == DIGITS_METHOD:
            return Request(prompt, 1, self.prefills, continuations=tuple(map(str, self.grades)))
        return Request(prompt + self.json_instructions, max_tokens)

    def read_verdict(self, completion: Completion, method: str, response: str) -> Verdict:
        """Return the verdict in a judge's completion. `response` is the response that the judge was grading.

        If no scores can be read, the verdict's `invalid` field gives the cause.
        """
        if completion.starved:  # the judge reached its token limit before it began to answer
            return Verdict(invalid="out_of_tokens")
        if completion.status != "ok":
            return Verdict(invalid=completion.status)
        if method == DIGITS_METHOD:
            return self._read_digits(completion.text)
        repairer = VerdictRepairer(self.axes, self.grades)
        verdict = parse_verdict(completion.text, self.axes, self.grades)
        if repairer.is_copied_from(verdict, response):
            verdict = Verdict(invalid="quoted")
        if completion.cut:  # a truncated judge may have been about to change its mind, so nothing is repaired
            return Verdict(invalid="out_of_tokens") if verdict.invalid == "no_json" else verdict
        if verdict.invalid and not self.strict_parsing:
            return repairer.repair(completion.text, response) or verdict
        return verdict

    def score_verdicts(self, verdicts: Iterable[Verdict]) -> float:
        """Return the mean of every axis score from every valid verdict."""
        scores = [score for verdict in verdicts for score in verdict.scores.values()]
        # When no verdict is valid, MedHELM gives the lowest score on the scale rather than no score.
        return fmean(scores) if scores else float(self.scale[0])

    def _read_digits(self, text: str) -> Verdict:
        """Return the verdict in a text that has one digit for each axis, such as "435"."""
        low, high = self.scale
        if not re.fullmatch(f"[{low}-{high}]{{{len(self.axes)}}}", text):
            return Verdict(invalid="bad_score")
        return Verdict(dict(zip(self.axes, map(int, text), strict=True)))
