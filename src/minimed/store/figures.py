"""Figures, and their places in a result's JSON.

Tasks give figures, and tables and gates read them. docs/python.md shows some of them in nested sections, which are also
attributes of a result. Only this module knows that shape. Any other figure is stored as it is, in `statistics`.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from minimed.types import Counts

if TYPE_CHECKING:
    from minimed.store.results import Result

Count = int | float  # with several trials, a count is its mean over them
# The slices that are no subset of the instances: a projection, a threshold for a sensitivity, and the trivial model.
AT_PREVALENCE, TARGET, BASELINE = "at_prevalence", "target:", "baseline"
CLASS, ANSWERED = "class:", "answered:"  # a cell of the confusion matrix is the figure "answered:B" on "class:A"
SCREENING = ("sensitivity", "specificity", "ppv", "npv", "balanced_accuracy")
PROJECTED, RATIOS = ("ppv", "npv", "alerts_per_1000"), ("precision", "recall", "f1")


@dataclass(frozen=True)
class Figure:
    """One statistic of a result.

    Attributes:
        name: Its name, such as "answer_match", "sensitivity" or "drugs.f1".
        slice: The part of the instances that it describes, such as "sex=F", or "" for all of them.
        mean: Its value.
        ci: Its 95% confidence interval, or None if it has none.
        n: The number of instances in the slice, or of those to which the statistic applies.
    """

    name: str
    slice: str
    mean: float
    ci: tuple[float, float] | None
    n: int


@dataclass(frozen=True)
class Estimate:
    """A mean, or another statistic, with its 95% confidence interval.

    Attributes:
        mean: The value. For a group of benchmarks, it is the unweighted mean of their values.
        ci: The interval's lower and upper ends, or None if the data are too few to give one.
        n: The number of instances behind it. It is set only for a score that does not apply to every instance.
    """

    mean: float
    ci: tuple[float, float] | None
    n: int | None = field(default=None, repr=False)


@dataclass(frozen=True)
class EmptyEstimate:
    """Takes the place of an `Estimate` where a custom score applies to none of the instances.

    Attributes:
        mean: Always None.
        ci: Always None.
        n: Always 0.
    """

    mean: None = None
    ci: None = None
    n: int = 0


@dataclass(frozen=True)
class AtPrevalence:
    """What a screening would give at a site with another share of positives, if it finds and clears notes as it did.

    Attributes:
        prevalence: The site's share of positives.
        ppv: The share of alerts that would be true, or None if the model flagged nothing.
        npv: The share of cleared notes that would be negative, or None if it cleared nothing.
        alerts_per_1000: How many of 1,000 notes would be flagged.
    """

    prevalence: float
    ppv: Estimate | None
    npv: Estimate | None
    alerts_per_1000: Estimate


@dataclass(frozen=True)
class ThresholdChoice:
    """A threshold on the positive class's probability that reaches a wanted sensitivity on these instances.

    Attributes:
        target: The wanted sensitivity.
        threshold: The highest threshold that reaches it, rounded down so that it flags the same instances.
        sensitivity: The sensitivity that it gives.
        specificity: The specificity that it gives.
    """

    target: float
    threshold: float
    sensitivity: float
    specificity: float


@dataclass(frozen=True)
class Screening:
    """How well the answers find one class, which is called positive. Every other class is negative.

    A response with no readable answer is a miss in sensitivity and specificity, and is left out of both predictive
    values. A figure is None when no instance is in its denominator.

    Attributes:
        positive: The positive class, such as "A".
        sensitivity: The share of the positive instances that were answered as positive.
        specificity: The share of the negative instances that were answered as negative.
        ppv: The positive predictive value, which is the share of positive answers whose instance is positive.
        npv: The negative predictive value, which is the share of negative answers whose instance is negative.
        balanced_accuracy: The mean of sensitivity and specificity.
        at_prevalence: The predictive values at the prevalence that the user gave, if any.
    """

    positive: str
    sensitivity: Estimate | None
    specificity: Estimate | None
    ppv: Estimate | None
    npv: Estimate | None
    balanced_accuracy: Estimate | None
    at_prevalence: AtPrevalence | None = None


@dataclass(frozen=True)
class ChoiceStats:
    """The statistics of a task whose answers are classes, such as multiple choice.

    Attributes:
        majority: The accuracy of always answering with the commonest class.
        unparsed: The number of responses, including empty ones, from which no answer could be read.
        macro_f1: The unweighted mean of the F1 scores of the classes that have instances.
        accuracy_by_class: The share of each class's instances that were answered rightly, or None if it has none.
        confusion: The number of instances by right class and then by answer. The answer "none" means none was read.
        auroc: The area under the ROC curve, for each class against the rest, averaged. It needs probabilities.
        brier: The mean squared error of the probabilities, if the run has them. Lower is better.
        off_options: The mean probability that a response starts with no option's letter, if the run has probabilities.
        screening: Sensitivity, specificity and predictive values, if the benchmark has a positive class.
        screening_by_group: The same for each subgroup, by its slice's name, such as "sex=F".
        thresholds: With probabilities, the thresholds that reach a sensitivity of 80, 90 and 95%.
    """

    majority: float
    unparsed: Count
    macro_f1: float
    accuracy_by_class: dict[str, float | None]
    confusion: dict[str, dict[str, Count]]
    auroc: Estimate | None = None
    brier: Estimate | None = None
    off_options: float | None = None
    screening: Screening | None = None
    screening_by_group: dict[str, Screening] = field(default_factory=dict)
    thresholds: list[ThresholdChoice] = field(default_factory=list)

    @property
    def figures(self) -> dict[str, Estimate]:
        """The estimates of sensitivity, specificity, PPV and AUROC by name, without those that are undefined."""
        figures = {name: getattr(self.screening, name, None) for name in ("sensitivity", "specificity", "ppv")}
        return {name: estimate for name, estimate in {**figures, "auroc": self.auroc}.items() if estimate}


@dataclass(frozen=True)
class FieldStats:
    """How well one field was extracted. A list is counted item by item. A ratio is None if its denominator is 0.

    Attributes:
        n: The number of instances in which the field is labelled.
        correct: How often the table has a value, and the answer equals it.
        incorrect: How often both have a value, and they differ.
        missing: How often only the table has one.
        spurious: How often only the answer has one.
        precision: correct / (correct + incorrect + spurious).
        recall: correct / (correct + incorrect + missing).
        f1: The harmonic mean of precision and recall. It is 0 if no value is correct.
    """

    n: int
    correct: Count
    incorrect: Count
    missing: Count
    spurious: Count
    precision: Estimate | None
    recall: Estimate | None
    f1: Estimate | None


def make_figures(values: Mapping[str, Any], slice: str, n: int) -> Iterator[Figure]:
    """Yield a figure for each number or estimate that is defined, by its name."""
    for name, value in values.items():
        if (mean := getattr(value, "mean", value)) is not None:
            yield Figure(name, slice, mean, getattr(value, "ci", None), getattr(value, "n", None) or n)


def list_figures(result: "Result") -> Iterator[Figure]:
    """Yield every figure in a result's stored sections."""
    yield from make_figures(result.metrics, "", result.n)
    for name, subset in result.slices.items():
        yield from make_figures(subset.metrics, name, subset.n)
    yield from make_figures(result.baseline_scores, BASELINE, result.n)
    for name, one in result.fields.items():
        yield from make_figures({f"{name}.{key}": getattr(one, key) for key in (*Counts._fields, *RATIOS)}, "", one.n)
    for slice, values in _list_choice_sections(result.choice) if result.choice else ():
        yield from make_figures(values, slice, result.slices[slice].n if slice in result.slices else result.n)
    yield from result.statistics


def _list_choice_sections(choice: ChoiceStats) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each slice with its values by name."""

    def pick(section: object, *names: str) -> dict[str, Any]:
        return {name: getattr(section, name, None) for name in names}

    yield "", pick(choice, "majority", "unparsed", "macro_f1", "auroc", "off_options")
    for group, screening in {"": choice.screening, **choice.screening_by_group}.items():
        yield group, pick(screening, *SCREENING)
    yield AT_PREVALENCE, pick(choice.screening and choice.screening.at_prevalence, *PROJECTED)
    for one in choice.thresholds:
        yield f"{TARGET}{one.target}", pick(one, "threshold", "sensitivity", "specificity")
    for label, answers in choice.confusion.items():
        yield CLASS + label, {ANSWERED + answer: count for answer, count in answers.items()}
        yield CLASS + label, {"share_right": choice.accuracy_by_class[label]}


class _Unplaced:
    """The figures that have no place in a section yet, by slice and name."""

    def __init__(self, figures: Iterable[Figure]) -> None:
        self.slices: defaultdict[str, dict[str, Figure]] = defaultdict(dict)
        for figure in figures:
            self.slices[figure.slice][figure.name] = figure

    def find_slices(self, start: str) -> dict[str, str]:
        """Return the slices whose name starts so, by the rest of their name."""
        return {slice.removeprefix(start): slice for slice in self.slices if slice.startswith(start)}

    def take_estimate(self, name: str, slice: str = "") -> Any:
        figure = self.slices[slice].pop(name, None)
        return figure and Estimate(figure.mean, figure.ci)

    def take_number(self, name: str, slice: str = "") -> Any:
        return getattr(self.take_estimate(name, slice), "mean", None)

    def take_screening(self, positive: str, slice: str = "", at_prevalence: AtPrevalence | None = None) -> Screening:
        estimates = {name: self.take_estimate(name, slice) for name in SCREENING}
        return Screening(positive, **estimates, at_prevalence=at_prevalence)

    def take_fields(self) -> dict[str, FieldStats]:
        fields = {}
        for field_name in [name.removesuffix(".spurious") for name in self.slices[""] if name.endswith(".spurious")]:
            n = self.slices[""][f"{field_name}.spurious"].n
            counts = [self.take_number(f"{field_name}.{key}") for key in Counts._fields]
            fields[field_name] = FieldStats(n, *counts, *(self.take_estimate(f"{field_name}.{key}") for key in RATIOS))
        return fields


def arrange_figures(result: "Result", figures: Iterable[Figure]) -> dict[str, Any]:
    """Return the fields of a result that hold its task's figures."""
    left = _Unplaced(figures)
    return {
        "fields": left.take_fields(),
        "choice": _arrange_choice(result, left) if left.find_slices(CLASS) else None,
        "baseline_scores": {name: left.take_number(name, BASELINE) for name in list(left.slices[BASELINE])},
        "statistics": [figure for by_name in left.slices.values() for figure in by_name.values()],
    }


def arrange_row_figures(figures: Sequence[Figure], positive: str) -> dict[str, Any]:
    """Return the fields of a leaderboard's row that hold its task's figures."""
    left = _Unplaced(figures)
    screening = left.take_screening(positive) if positive else None
    return {"figures": list(figures), "screening": screening, "fields": left.take_fields()}


def _arrange_choice(result: "Result", left: _Unplaced) -> ChoiceStats:
    def take_answers(slice: str) -> dict[str, Count]:
        names = [name for name in left.slices[slice] if name.startswith(ANSWERED)]
        return {name.removeprefix(ANSWERED): left.take_number(name, slice) for name in names}

    site, classes, positive = None, left.find_slices(CLASS), result.about.positive
    if left.slices[AT_PREVALENCE] and result.about.prevalence is not None:
        site = AtPrevalence(result.about.prevalence, *(left.take_estimate(name, AT_PREVALENCE) for name in PROJECTED))
    groups = [slice for slice in result.slices if left.slices[slice].keys() & SCREENING]
    brier = result.metrics.get("brier") if "off_options" in left.slices[""] else None
    return ChoiceStats(
        majority=left.take_number("majority"),
        unparsed=left.take_number("unparsed"),
        macro_f1=left.take_number("macro_f1"),
        accuracy_by_class={label: left.take_number("share_right", slice) for label, slice in classes.items()},
        confusion={label: take_answers(slice) for label, slice in classes.items()},
        auroc=left.take_estimate("auroc"),
        brier=brier if isinstance(brier, Estimate) else None,
        off_options=left.take_number("off_options"),
        screening=left.take_screening(positive, "", site) if positive else None,
        screening_by_group={group: left.take_screening(positive, group) for group in groups},
        thresholds=[
            ThresholdChoice(float(target), *(left.take_number(name, slice) for name in ("threshold", *SCREENING[:2])))
            for target, slice in left.find_slices(TARGET).items()
        ],
    )
