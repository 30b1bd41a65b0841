"""What a run stores. These fields are a released format: add to them, with defaults, and never rename one."""

import sys
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any

from minimed.types import JURY, SMALLEST_MAX_TOKENS, About, Completion, Instance, Notice, Score, Status, Verdict
from minimed.version import __version__

FORMAT = 1


@dataclass(frozen=True)
class Record:
    """A line of instances.jsonl."""

    scenario: str
    id: str
    prompt: str = field(repr=False)
    reference: str = field(repr=False)
    response: str = field(repr=False)
    status: Status
    scores: dict[str, float | None]
    verdicts: dict[str, Verdict] = field(default_factory=dict, repr=False)
    answer: str | None = None
    error: str = ""
    thinking: str = field(default="", repr=False)
    cut: bool = False
    bertscore_cut: bool = False
    model: str = ""
    adapted: tuple[str, ...] = ()
    span: tuple[int, int] | None = None
    section: str = ""
    helm_position: int | None = None
    options: dict[str, str] = field(default_factory=dict, repr=False)
    tags: dict[str, str] = field(default_factory=dict, repr=False)
    cluster: str = field(default="", repr=False)
    label: str = ""
    positive: str = ""  # the class that a screening looks for
    probabilities: dict[str, float] = field(default_factory=dict)  # normalised over the options
    off_options: float | None = None  # the mass that fell on none of them
    input_tokens: int | None = None  # of the candidate's reply, like the next two
    output_tokens: int | None = None
    cost: float | None = None
    metadata: dict[str, Any] = field(default_factory=dict, repr=False)
    details: dict[str, str] = field(default_factory=dict, repr=False)  # from custom metrics, by name

    @property
    def truth(self) -> str:
        return self.label or self.reference

    @property
    def instance(self) -> Instance:
        positional = self.id, self.prompt, self.reference, self.span, self.section, self.helm_position
        return Instance(
            *positional,
            options=self.options,
            tags=self.tags,
            cluster=self.cluster,
            label=self.label,
            metadata=self.metadata,
        )

    @property
    def completion(self) -> Completion:
        completion = Completion(
            self.response,
            self.status,
            self.thinking,
            self.cut,
            self.model,
            self.input_tokens,
            self.adapted,
            output_tokens=self.output_tokens,
        )
        if self.off_options is None:
            return completion
        # Rounding may have left no mass at all for options that had a trace of it.
        mass = max(1 - self.off_options, sys.float_info.epsilon)
        return replace(completion, probabilities=({letter: p * mass for letter, p in self.probabilities.items()},))

    @property
    def grades(self) -> dict[str, float]:
        """The mean over the axes, for each judge whose verdict is valid."""
        return {judge: fmean(verdict.scores.values()) for judge, verdict in self.verdicts.items() if verdict.scores}

    @property
    def fallback(self) -> str:
        """Why the jury score is the floor rather than a grade, if it is."""
        if JURY not in self.scores or any(verdict.scores for verdict in self.verdicts.values()):
            return ""
        return "no_valid_verdict" if self.status == "ok" else self.status


@dataclass(frozen=True)
class Estimate:
    """A mean and its 95% interval. Only a score that does not apply to every instance has `n`."""

    mean: float
    ci: tuple[float, float] | None
    n: int | None = field(default=None, repr=False)


@dataclass(frozen=True)
class EmptyEstimate:
    """Stands in place of an Estimate where a custom score applies to none of the instances."""

    mean: None = None
    ci: None = None
    n: int = 0


@dataclass(frozen=True)
class Screening:
    """A figure is None when no instance is in its denominator."""

    positive: str
    sensitivity: Estimate | None
    specificity: Estimate | None
    ppv: Estimate | None
    npv: Estimate | None
    balanced_accuracy: Estimate | None


@dataclass(frozen=True)
class Slice:
    n: int
    metrics: dict[str, Estimate | EmptyEstimate]


@dataclass(frozen=True)
class Usage:
    """Over every reply that a run rests on, stored ones too. What is unknown is None."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None  # in dollars
    median_seconds: float | None = None
    p95_seconds: float | None = None


@dataclass(frozen=True)
class ModelSummary:
    """One model's part in a run."""

    name: str
    endpoint: str = ""
    served: tuple[str, ...] = ()  # as its replies name it
    adapted: tuple[str, ...] = ()
    received: int = 0
    from_folder: int = 0
    from_cache: int = 0
    short_reads: int = 0  # replies that report far too few prompt tokens
    outdated: int = 0  # stored replies that an earlier minimed may have damaged
    missing: dict[str, int] = field(default_factory=dict)  # by cause
    method: str = ""  # a judge's: "json" or "digits"
    max_tokens: int | None = None  # a judge's
    usage: Usage = field(default_factory=Usage)
    price: tuple[float, float] | None = None  # the user's own: dollars for a million tokens in and out
    dates: tuple[str, ...] = ()  # on which its replies were asked for, in UTC
    undated: int = 0  # replies that were imported, or stored before dates were
    is_trivial: bool = False  # a baseline that knows nothing, such as baseline/majority

    def budget(self, asked: int) -> int:
        """The tokens that it really had."""
        return max(asked, SMALLEST_MAX_TOKENS) if "small_budget" in self.adapted else asked


@dataclass(frozen=True)
class JudgeStats:
    name: str
    method: str
    valid: int
    invalid: dict[str, int]
    score: Estimate | None
    axes: dict[str, float]
    distribution: tuple[int, ...]  # how often it gave each grade, from the lowest
    jury_without: Estimate | None
    repaired: int = 0  # of the valid verdicts


@dataclass(frozen=True)
class Agreement:
    judges: tuple[str, str]
    kappa: float | None


@dataclass(frozen=True)
class JuryStats:
    signature: str
    rubric: str
    fallbacks: dict[str, int]
    judges: list[JudgeStats]
    agreement: list[Agreement]
    length_correlation: float | None
    axes: tuple[str, ...] = ()
    scale: tuple[int, int] = (0, 0)
    template: str = field(default="", repr=False)
    criteria: str = field(default="", repr=False)
    rubric_source: str = ""  # "minimed", "helm" or "own"

    @property
    def floor(self) -> float:
        return float(self.scale[0])


@dataclass(frozen=True)
class ChoiceStats:
    majority: float
    unparsed: int
    macro_f1: float
    accuracy_by_class: dict[str, float | None]
    confusion: dict[str, dict[str, int]]  # reference, then answer
    auroc: Estimate | None = None
    brier: Estimate | None = None
    off_options: float | None = None  # the mean mass that fell on no option
    screening: Screening | None = None
    screening_by_group: dict[str, Screening] = field(default_factory=dict)  # by the name of its slice

    @property
    def figures(self) -> dict[str, Estimate]:
        """Sensitivity, specificity, PPV and AUROC, as far as they are defined."""
        figures = {name: getattr(self.screening, name, None) for name in ("sensitivity", "specificity", "ppv")}
        return {name: estimate for name, estimate in {**figures, "auroc": self.auroc}.items() if estimate}


@dataclass(frozen=True)
class Result:
    scenario: str
    n: int
    signature: str
    metrics: dict[str, Estimate | EmptyEstimate]  # the main one first; empty unless the whole run is complete
    statuses: dict[str, int]
    about: About = field(repr=False)
    choices: dict[str, str] = field(default_factory=dict, repr=False)
    own_metrics: tuple[str, ...] = field(default=(), repr=False)
    conditions: int | None = None  # set for an unweighted mean of results
    clusters: int | None = None  # the independent units behind the intervals
    slices: dict[str, Slice] = field(default_factory=dict, repr=False)
    choice: ChoiceStats | None = field(default=None, repr=False)
    jury: JuryStats | None = field(default=None, repr=False)
    warnings: tuple[str, ...] = ()
    notices: tuple[Notice, ...] = field(default=(), repr=False)  # the same, with their ranks
    declared: dict[str, Score] = field(default_factory=dict, repr=False)  # what each of `metrics` means

    @property
    def main(self) -> Score:
        return self.declared[next(iter(self.metrics))]

    @property
    def figures(self) -> dict[str, Estimate | EmptyEstimate]:
        """What a short table shows, with the main score first."""
        figures = {name: value for name, value in self.metrics.items() if self.declared[name].prominence != "detail"}
        return figures | getattr(self.choice, "figures", {})

    @property
    def graded_by(self) -> tuple[str, str, str] | None:
        """What an audit must share with a result to speak for its jury."""
        return (self.scenario, self.jury.signature, self.jury.rubric) if self.jury else None

    def groups_by(self, column: str) -> dict[str, Slice]:
        return {name: subgroup for name, subgroup in self.slices.items() if name.startswith(f"{column}=")}

    @property
    def title(self) -> str:
        if self.conditions or not self.about.part:
            return self.scenario
        return f"{self.about.group}: {self.about.part}"


@dataclass(frozen=True, kw_only=True)
class Summary:
    """summary.json."""

    format: int = FORMAT
    complete: bool
    results: list[Result]
    means: list[Result]
    model: ModelSummary
    judges: list[ModelSummary]
    problems: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    notices: tuple[Notice, ...] = field(default=(), repr=False)
    folder: str = ""
    version: str = __version__

    @property
    def is_audit(self) -> bool:
        return any(result.about.checks for result in self.results)

    @property
    def headlines(self) -> list[Result]:
        """The results, with each mean in place of its conditions."""
        pooled = {mean.scenario for mean in self.means}
        return [*(result for result in self.results if result.about.group not in pooled), *self.means]

    def conditions_of(self, mean: Result) -> list[Result]:
        return [result for result in self.results if mean.conditions and result.about.group == mean.scenario]


def get_score(record: Record, name: str) -> float:
    """Return a score that is known to apply to this instance, as every built-in one does."""
    score = record.scores[name]
    assert score is not None
    return score


def get_estimate(result: Result, name: str) -> Estimate:
    """Return the estimate of a score that is known to have one, as the main score and every built-in one do."""
    estimate = result.metrics[name]
    assert isinstance(estimate, Estimate)
    return estimate


def get_class_statistics(result: Result) -> ChoiceStats:
    """Return the statistics of a complete result whose task type `has_classes`."""
    assert result.choice
    return result.choice


def to_dict(value: Any) -> dict[str, Any]:
    """Return a dataclass's fields, as the `default` of json.dumps. Unlike asdict, this copies nothing."""
    fields = {name: getattr(value, name) for name in value.__dataclass_fields__}
    if isinstance(value, Estimate) and value.n is None:
        del fields["n"]
    return fields
