"""The data that a run stores: a `Record` for each instance, and one `Summary` with a `Result` for each benchmark.

These fields are a released file format. Give any new field a default, and never rename one.
"""

import sys
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean
from typing import TYPE_CHECKING, Any

from minimed.formatting import format_estimate
from minimed.store.figures import (
    ChoiceStats,
    Count,
    EmptyEstimate,
    Estimate,
    FieldStats,
    Figure,
    arrange_figures,
    list_figures,
)
from minimed.types import (
    JURY,
    SMALLEST_MAX_TOKENS,
    About,
    Completion,
    Counts,
    Finding,
    Instance,
    Notice,
    Score,
    Status,
    Verdict,
)
from minimed.version import __version__

if TYPE_CHECKING:
    from minimed.tasks.task import TaskType

FORMAT = 1
DECIDED = "decided"  # the key in the `data` of a part that decided, whose value says where the part stands


@dataclass(frozen=True)
class Record:
    """One instance of a run, with the model's response and its scores. It is one line of instances.jsonl.

    Attributes:
        scenario: The name of the instance's benchmark.
        id: The instance's id, which is unique within that benchmark.
        prompt: The text that the model got, apart from any system prompt.
        reference: The expected answer. For multiple choice, it is the right option's letter. For extraction, it is
            a JSON object with the value of each labelled field.
        response: The model's response, without its thinking.
        status: "ok", "empty", "blocked", "too_long", "rejected" or "failed". `Completion` explains each.
        scores: Each score by name. None means that it does not apply to this instance, as for an unlabelled field.
        verdicts: Each judge's grades, by the judge's name. It is empty without a jury or a usable response.
        answer: The letter or class that was read from the response, or the extracted values as a JSON object. It is
            None if there was none, or for free text.
        error: Why the request failed, if the status is "failed".
        thinking: The model's reasoning before its answer, which is never scored.
        cut: Whether the response was truncated by the token limit.
        bertscore_cut: Whether BERTScore read only the start of the response or the reference, which was too long.
        model: The model's name as the server reported it.
        adapted: What the server refused, such as "temperature", so that the request was changed. See `Completion`.
        span: The start and end offsets of the clinical note within `prompt`. None means the whole prompt.
        section: The section of the note that the reference came from, if it came from one.
        helm_position: The instance's index among those that HELM uses, or None if HELM leaves it out.
        options: The text of each multiple-choice option, by letter.
        tags: The values, such as {"sex": "F"}, that put the instance into subgroups.
        cluster: A key shared by instances that are not independent. If it is empty, equal prompts form a cluster.
        label: The reference's class, for a task whose references are not classes themselves.
        positive: The class that counts as positive in sensitivity and specificity, or "" if there is none.
        probabilities: The probability of each option, scaled to sum to 1. It is empty if no option had any.
        off_options: The probability that the response starts with no option's letter, if the run has probabilities.
        input_tokens: The number of tokens in the candidate's prompt, if it is known.
        output_tokens: The number of tokens that the candidate wrote, if it is known.
        cost: The cost in dollars of the candidate's response, without the judges', if it is known.
        metadata: The instance's JSON values for custom metrics.
        details: The text that each custom metric gave with its scores, by the metric's name.
        trial: Which asking of this prompt it was, from 0.
        counts: For each labelled field, the numbers of correct, incorrect, missing and spurious values.
        flagged: Under a threshold, whether the positive class reached it: "yes", "no", or "unknown" for a response
            without probabilities. It is "" if the run has no threshold.
        findings: What `facts` and `checklist` found about each statement, key fact and criterion.
        data: Whatever else its graders found, by name. It is as private as the response.
        parts: A record without scores for each of a patient's notes, or each piece of a note. The prompt above is
            then that of the part that decided, and the tokens and cost are those of all.
    """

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
    positive: str = ""
    probabilities: dict[str, float] = field(default_factory=dict)
    off_options: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    metadata: dict[str, Any] = field(default_factory=dict, repr=False)
    details: dict[str, str] = field(default_factory=dict, repr=False)
    trial: int = field(default=0, repr=False)
    counts: dict[str, Counts] = field(default_factory=dict, repr=False)
    flagged: str = field(default="", repr=False)
    findings: list[Finding] = field(default_factory=list, repr=False)
    data: dict[str, Any] = field(default_factory=dict, repr=False)
    parts: list["Record"] = field(default_factory=list, repr=False)

    @property
    def asked(self) -> list["Record"]:
        """The record of each request: this one, or its parts if it has any."""
        return self.parts or [self]

    @property
    def key(self) -> tuple[str, str]:
        """The scenario, and the id with any later trial's number. No two records of a run have the same."""
        return self.scenario, add_trial(self.id, self.trial)

    @property
    def truth(self) -> str:
        """The right class: `label` if there is one, and otherwise `reference`."""
        return self.label or self.reference

    @property
    def instance(self) -> Instance:
        """The `Instance` that this record is about."""
        positional = self.id, self.prompt, self.reference, self.span, self.section, self.helm_position
        return Instance(
            *positional,
            options=self.options,
            tags=self.tags,
            cluster=self.cluster,
            label=self.label,
            metadata=self.metadata,
            trial=self.trial,
            parts=tuple(part.instance for part in self.parts),
        )

    @property
    def completion(self) -> Completion:
        """The candidate's `Completion`, rebuilt from this record. It has no date or duration."""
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
        # `off_options` may have been rounded to 1. The options need some probability left, to keep their ratios.
        mass = max(1 - self.off_options, sys.float_info.epsilon)
        return replace(completion, probabilities=({letter: p * mass for letter, p in self.probabilities.items()},))

    @property
    def grades(self) -> dict[str, float]:
        """Each judge's mean grade over the axes, by the judge's name. Invalid verdicts are left out."""
        return {judge: fmean(verdict.scores.values()) for judge, verdict in self.verdicts.items() if verdict.scores}

    @property
    def fallback(self) -> str:
        """Why this instance got the lowest jury score instead of a grade, or "" if it was graded or has no jury score.

        It is "no_valid_verdict", or the status of a response that could not be graded, such as "empty".
        """
        if JURY not in self.scores or any(verdict.scores for verdict in self.verdicts.values()):
            return ""
        return "no_valid_verdict" if self.status == "ok" else self.status


@dataclass(frozen=True)
class Stability:
    """How much a result changed when each instance was asked several times.

    Attributes:
        trials: How many times each was asked.
        means: The main score of each trial.
        changed: The share of instances whose answer, or for free text whose main score, was not always the same.
    """

    trials: int
    means: list[float | None]
    changed: float


@dataclass(frozen=True)
class Slice:
    """The scores on a part of a benchmark's instances, such as one class or one subgroup.

    Attributes:
        n: The number of instances in the slice.
        metrics: The mean and interval of each score on them, by name.
    """

    n: int
    metrics: dict[str, Estimate | EmptyEstimate]


@dataclass(frozen=True)
class Usage:
    """One model's tokens, cost and latency in a run. A figure that is unknown is None.

    It covers every response that the run uses, even those stored earlier, so it may exceed what this call spent.

    Attributes:
        input_tokens: The total tokens in the prompts.
        output_tokens: The total tokens that the model wrote.
        cost: The total cost in dollars.
        median_seconds: The median time of a successful request. For an in-process model, it is the mean.
        p95_seconds: The 95th percentile of that time. An in-process model works in batches, and has none.
    """

    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    median_seconds: float | None = None
    p95_seconds: float | None = None


@dataclass(frozen=True)
class ModelSummary:
    """What one model, the candidate or a judge, did in a run. Equal requests count as one response.

    Attributes:
        name: The model's name in minimed, such as "openai/NAME".
        endpoint: The URL of its server, or "" if it has none.
        served: The model names that the server reported in its responses.
        adapted: What the server refused, such as "temperature", so that requests were changed. See `Completion`.
        received: How many responses were newly received when the run was last executed.
        from_folder: How many were reused from the run's folder, or from one of the same run with another limit.
        from_cache: How many were reused from the cache that runs share.
        short_reads: How many prompts the server seems to have truncated, since it reported far too few tokens for them.
        outdated: How many stored responses an earlier version of minimed may have damaged.
        missing: How many requests got no response, by cause.
        method: How a judge grades, as in `JudgeStats`. It is "" for the candidate.
        max_tokens: A judge's token limit. It is None for the candidate, whose limit is in each result's `about`.
        usage: Its tokens, cost and latency.
        price: The dollars for a million input and output tokens, if the user gave them.
        dates: The days on which its responses were requested, in UTC.
        undated: How many responses have no date, because they were imported or come from an early version.
        is_trivial: Whether it is a trivial baseline, such as baseline/majority, rather than a real model.
        label: The name that the user gave it for tables and figures, or "".
        is_fresh: Whether every response was asked for by this run, or by starts of it that were interrupted.
        execution_id: A random name for the execution that collected the candidate's responses. A copy of the run, its
            baseline file and a run that only scores it again have the same.
    """

    name: str
    endpoint: str = ""
    served: tuple[str, ...] = ()
    adapted: tuple[str, ...] = ()
    received: int = 0
    from_folder: int = 0
    from_cache: int = 0
    short_reads: int = 0
    outdated: int = 0
    missing: dict[str, int] = field(default_factory=dict)
    method: str = ""
    max_tokens: int | None = None
    usage: Usage = field(default_factory=Usage)
    price: tuple[float, float] | None = None
    dates: tuple[str, ...] = ()
    undated: int = 0
    is_trivial: bool = False
    label: str = ""
    is_fresh: bool = False
    execution_id: str = field(default="", repr=False, compare=False)

    @property
    def title(self) -> str:
        """The name to display."""
        return self.label or self.name

    def budget(self, asked: int) -> int:
        """Return the token limit that the model really had. It exceeds `asked` if the server refused one so small."""
        return max(asked, SMALLEST_MAX_TOKENS) if "small_budget" in self.adapted else asked


@dataclass(frozen=True)
class JudgeStats:
    """How one judge graded the responses to one benchmark.

    Attributes:
        name: The judge's name.
        method: "json" if it writes its grades, or "digits" if each grade is the digit that it finds most probable.
        valid: The number of its verdicts that have grades.
        invalid: The number of its other verdicts, by cause.
        score: Its mean grade over its valid verdicts, or None if it has none.
        axes: Its mean grade on each axis, over its valid verdicts.
        distribution: How often it gave each grade on any axis, from the lowest grade to the highest.
        jury_without: The jury's score with this judge left out, or None if it is the only judge.
        repaired: How many of its valid verdicts were recovered from broken JSON or from prose.
    """

    name: str
    method: str
    valid: Count
    invalid: dict[str, Count]
    score: Estimate | None
    axes: dict[str, float]
    distribution: tuple[Count, ...]
    jury_without: Estimate | None
    repaired: Count = 0


@dataclass(frozen=True)
class Agreement:
    """How well two judges agree on the responses that both graded.

    Attributes:
        judges: Their names.
        kappa: Cohen's kappa with quadratic weights: 1 is perfect agreement, and 0 is chance. None if it is undefined.
    """

    judges: tuple[str, str]
    kappa: float | None


@dataclass(frozen=True)
class JuryStats:
    """How the jury graded the responses to one benchmark, and under which rubric.

    Attributes:
        signature: One line that names the judges, with any settings that could change their grades.
        rubric: The rubric's source and a hash of its text, such as "minimed@1a2b3c4d".
        fallbacks: How many instances got the lowest score instead of a grade, by cause. See `Record.fallback`.
        judges: The statistics of each judge.
        agreement: The agreement of each pair of judges.
        length_correlation: Spearman's correlation of a graded response's length with its score, if it is defined.
        axes: The qualities that are graded, such as "accuracy".
        scale: The lowest and highest grade.
        template: The prompt for the judges, before an instance is filled in.
        criteria: The rubric's instructions in a form for human raters. It may be empty, as for HELM's rubric.
        rubric_source: Whose rubric it is: "minimed", "helm", or "own" for a custom one.
    """

    signature: str
    rubric: str
    fallbacks: dict[str, Count]
    judges: list[JudgeStats]
    agreement: list[Agreement]
    length_correlation: float | None
    axes: tuple[str, ...] = ()
    scale: tuple[int, int] = (0, 0)
    template: str = field(default="", repr=False)
    criteria: str = field(default="", repr=False)
    rubric_source: str = ""

    @property
    def floor(self) -> float:
        """The lowest score on the scale, which an instance gets if it could not be graded."""
        return float(self.scale[0])


class _Metrics(dict[str, Estimate | EmptyEstimate]):
    """A result's scores. It also finds the result's other figures by name, although it does not list them."""

    result: "Result"

    def __missing__(self, name: str) -> Estimate:
        if figure := self.result.get(name):
            return Estimate(figure.mean, figure.ci)
        raise KeyError(name)


@dataclass(frozen=True)
class Result:
    """A run's scores on one benchmark, or their unweighted mean over a group of benchmarks such as CLEAR.

    Attributes:
        scenario: The name of the benchmark or the group.
        n: The number of instances.
        signature: One line that changes with anything that could change the scores. Quote it with published numbers.
        metrics: Each score's mean and interval by name, the main one first. It is empty unless the run is complete.
            A statistic can be looked up in it too, as in `metrics["sensitivity"]`.
        statuses: The number of instances with each status, such as "ok" or "blocked".
        about: Where the data came from, which instances were used, and how they were asked and graded.
        choices: The text of each multiple-choice option, by letter. It is empty for other tasks.
        own_metrics: The names of the custom metrics, each with a hash of its code where that is known.
        conditions: The number of benchmarks that this result is the mean of, or None if it is for one benchmark.
        clusters: The number of independent units, such as patients or distinct prompts, behind the intervals.
        slices: The scores on parts of the instances, by a name such as "helm", "class:A" or "sex=F".
        choice: The confusion matrix and related statistics, if the answers are classes.
        jury: The statistics of the judges, if a jury graded the responses.
        warnings: Sentences on what could make these scores misleading, the most serious first.
        notices: The same warnings as objects, with their severity (`rank`) and their codes.
        declared: What each score in `metrics` means, such as its scale and direction.
        fields: The counts, precision, recall and F1 of each field, if the task is extraction.
        baseline_score: The main score that the task's trivial baseline would get, if that is known.
        baseline_scores: Further scores of that baseline by name, such as the ROUGE scores of copying the note.
        stability: How the trials differed, if each instance was asked several times.
        statistics: The task's figures that none of the fields above holds. `all_figures` lists them all.
    """

    scenario: str
    n: int
    signature: str
    metrics: dict[str, Estimate | EmptyEstimate]
    statuses: dict[str, Count]
    about: About = field(repr=False)
    choices: dict[str, str] = field(default_factory=dict, repr=False)
    own_metrics: tuple[str, ...] = field(default=(), repr=False)
    conditions: int | None = None
    clusters: int | None = None
    slices: dict[str, Slice] = field(default_factory=dict, repr=False)
    choice: ChoiceStats | None = field(default=None, repr=False)
    jury: JuryStats | None = field(default=None, repr=False)
    warnings: tuple[str, ...] = ()
    notices: tuple[Notice, ...] = field(default=(), repr=False)
    declared: dict[str, Score] = field(default_factory=dict, repr=False)
    fields: dict[str, FieldStats] = field(default_factory=dict, repr=False)
    baseline_score: float | None = field(default=None, repr=False)
    baseline_scores: dict[str, float] = field(default_factory=dict, repr=False)
    stability: Stability | None = field(default=None, repr=False)
    statistics: list[Figure] = field(default_factory=list, repr=False)

    def __post_init__(self) -> None:
        metrics = _Metrics(self.metrics)
        metrics.result = self
        object.__setattr__(self, "metrics", metrics)

    @cached_property
    def all_figures(self) -> list[Figure]:
        """Every statistic that is defined, on all the instances and on each slice."""
        return list(self._figures_by_key.values())

    @property
    def figures(self) -> dict[str, Estimate | EmptyEstimate]:
        """The estimates that a short table shows: each score that is not a "detail", then the screening statistics."""
        scores = [name for name in self.metrics if self.declared[name].prominence != "detail"]
        return {name: self.metrics[name] for name in (*scores, *getattr(self.choice, "figures", ()))}

    @cached_property
    def _figures_by_key(self) -> dict[tuple[str, str], Figure]:
        by_key: dict[tuple[str, str], Figure] = {}
        for figure in list_figures(self):
            by_key.setdefault((figure.name, figure.slice), figure)  # a score comes before a statistic of its name
        return by_key

    def get(self, name: str, slice: str = "") -> Figure | None:
        """Return one of the figures, such as `get("sensitivity", "sex=F")`, or None if it is not defined."""
        return self._figures_by_key.get((name, slice))

    def add_figures(self, figures: Iterable[Figure]) -> "Result":
        """Return the result with its task's figures."""
        return replace(self, **arrange_figures(self, figures))

    @cached_property
    def task(self) -> "TaskType":
        """The task type, which reads and scores the answers, and gives the figures, tables and warnings."""
        from minimed.registry import get_task_type

        return get_task_type(self.about)

    @property
    def main(self) -> Score:
        """The declaration of the main score, which is the first of `metrics`. Only a complete run has one."""
        return self.declared[next(iter(self.metrics))]

    @property
    def main_of_instances(self) -> Score:
        """The score by which single instances are judged: the main one, or answer_match if that is an aggregate."""
        return self.declared["answer_match"] if self.main.is_aggregate else self.main

    @property
    def graded_by(self) -> tuple[str, str, str] | None:
        """The scenario, the jury's signature and the rubric, or None without a jury. An audit must match all three."""
        return (self.scenario, self.jury.signature, self.jury.rubric) if self.jury else None

    def groups_by(self, column: str) -> dict[str, Slice]:
        """Return the slices for the subgroups of one column, by a name such as "sex=F"."""
        return {name: subgroup for name, subgroup in self.slices.items() if name.startswith(f"{column}=")}

    @property
    def title(self) -> str:
        """The name to display. For a member of a group of benchmarks, it is "GROUP: PART"."""
        if self.conditions or not self.about.part:
            return self.scenario
        return f"{self.about.group}: {self.about.part}"


@dataclass(frozen=True)
class Requirement:
    """Whether one result met one threshold of the option `require`.

    Attributes:
        scenario: The name of the benchmark, or of a group of benchmarks such as "clear".
        metric: The name of the score or statistic.
        value: The threshold.
        higher_is_better: Whether the threshold is a minimum. Otherwise it is a maximum.
        mean: The result's figure, or None if it is undefined, as PPV is for a model that never answers yes.
        ci: Its 95% interval, or None if it has none. For a mean that is no proportion, it also allows for rare bad
            values that the sample lacks, so it is wider than the result's.
        passed: Whether the whole interval, rounded to three decimals, is at least as good as the threshold.
        warnings: Sentences on what the outcome assumes or lacks.
    """

    scenario: str
    metric: str
    value: float
    higher_is_better: bool
    mean: float | None
    ci: tuple[float, float] | None
    passed: bool
    warnings: tuple[str, ...] = ()

    @property
    def sentence(self) -> str:
        """A sentence that says whether the threshold was met, and why."""
        figure = "undefined" if self.mean is None else format_estimate(self.mean, self.ci)
        target = f"{'at least' if self.higher_is_better else 'at most'} {self.value:g}"
        outcome = f"Failed on {self.scenario}: {self.metric} is {figure}, and its whole interval must be {target}."
        if self.passed:
            outcome = f"Passed on {self.scenario}: {self.metric} is {figure}, so it is {target}."
        return " ".join([outcome, *self.warnings])


@dataclass(frozen=True)
class CategoryScore:
    """A run's score in one of MedHELM's five categories.

    Attributes:
        name: The category's name, such as "Clinical decision support".
        score: The unweighted mean of its benchmarks' main scores, each scaled from 0 to 1. None if the run has none.
        benchmarks: How many of its benchmarks that mean covers.
        of: How many it has in MedHELM.
    """

    name: str
    score: float | None
    benchmarks: int
    of: int


@dataclass(frozen=True)
class Overview:
    """A run of several benchmarks, summed up by MedHELM's categories.

    Attributes:
        categories: The score in each category.
        skipped: Why each benchmark that the run was asked for does not count, by its name.
    """

    categories: list[CategoryScore]
    skipped: dict[str, str]

    @property
    def is_of_medhelm(self) -> bool:
        """Whether the run was asked for all of MedHELM's benchmarks."""
        return len(self.skipped) == sum(category.of - category.benchmarks for category in self.categories)


@dataclass(frozen=True, kw_only=True)
class Summary:
    """All of a run's results, without its instances. It is the content of summary.json.

    Attributes:
        format: The version of this file format.
        complete: Whether the run has scores. If not, `problems` says why.
        results: The result on each benchmark.
        means: The unweighted mean for each group of several benchmarks, such as CLEAR's conditions.
        model: What the candidate did: where its responses came from, and what they cost.
        judges: The same for each judge.
        problems: Sentences that say why the run has no scores.
        warnings: Sentences that warn about the whole run. Each result also has warnings of its own.
        notices: The same warnings as objects, with their severity (`rank`) and their codes.
        requirements: The outcome of each threshold that the run was given, on each headline result.
        overview: The scores by MedHELM's categories, for a complete run of several benchmarks.
        folder: The run's folder at the time when it was written.
        version: The version of minimed that wrote it.
    """

    format: int = FORMAT
    complete: bool
    results: list[Result]
    means: list[Result]
    model: ModelSummary
    judges: list[ModelSummary]
    problems: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    notices: tuple[Notice, ...] = field(default=(), repr=False)
    requirements: tuple[Requirement, ...] = ()
    overview: Overview | None = field(default=None, repr=False)
    folder: str = ""
    version: str = __version__

    @property
    def is_audit(self) -> bool:
        """Whether this run is an audit, which tests judges on altered references, rather than a model's run."""
        return any(result.about.checks for result in self.results)

    @property
    def is_of_medhelm(self) -> bool:
        """Whether this is a complete run of the scenario `medhelm`."""
        return bool(self.overview and self.overview.is_of_medhelm)

    @property
    def is_unit_test(self) -> bool:
        """Whether this run holds the cases of a test file, rather than a benchmark."""
        return any(result.about.tests for result in self.results)

    @property
    def headlines(self) -> list[Result]:
        """The results to show first: those of single benchmarks, then each group's mean in place of its members."""
        pooled = {mean.scenario for mean in self.means}
        return [*(result for result in self.results if result.about.group not in pooled), *self.means]

    def conditions_of(self, mean: Result) -> list[Result]:
        """Return the results that `mean` is the mean of. The list is empty if it is a single benchmark's result."""
        return [result for result in self.results if mean.conditions and result.about.group == mean.scenario]


def arrange_grade_data(data: Mapping[str, Any]) -> dict[str, Any]:
    """Return the fields of a record that hold its graders' data. The oldest kinds each have a field of their own."""
    own = {name: value for name, value in data.items() if name in Record.__dataclass_fields__}
    return {**own, "data": {name: value for name, value in data.items() if name not in own}}


def add_trial(id: str, trial: int) -> str:
    """Return a name for one asking of an instance. The first has the instance's own id."""
    return f"{id} (trial {trial + 1})" if trial else id


def count_instances(records: Iterable[Record]) -> int:
    """Return the number of instances behind these records. An instance has a record for each trial."""
    return len({(record.scenario, record.id) for record in records})


def average_over_trials(count: int, trials: int) -> Count:
    """Return a count of responses as its mean over the trials."""
    return round(count / trials, 2) if count % trials else count // trials


def tally_over_trials(names: Iterable[str], trials: int) -> dict[str, Count]:
    """Return how often each name occurs in a trial, on average. The commonest comes first."""
    return {name: average_over_trials(count, trials) for name, count in Counter(names).most_common()}


def repeats_first_trial(records: Sequence[Record]) -> bool:
    """Return whether there are later trials, and each has its first one's outcome, as from a deterministic model."""
    if not any(record.trial for record in records):
        return False
    outcomes: dict[tuple[str, str], object] = {}
    for r in records:
        outcome = r.status, r.scores, r.answer, r.probabilities, r.counts, r.grades
        if outcomes.setdefault((r.scenario, r.id), outcome) != outcome:
            return False
    return True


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


def to_dict(value: Any) -> dict[str, Any]:
    """Return a dataclass's fields, as the `default` of json.dumps. Unlike asdict, this copies nothing."""
    fields = {name: getattr(value, name) for name in value.__dataclass_fields__}
    if isinstance(value, Estimate) and value.n is None:
        del fields["n"]
    if isinstance(value, About) and value.options == {}:
        del fields["options"]
    if isinstance(value, Record) and not value.parts:
        del fields["parts"]
    return fields
