"""Write the sentences that conclude a comparison: which run is better, and whether another measure disagrees.

The `labels` parameters are the runs' names. Each of the `rows` is one instance, with a record for each label.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import permutations

from minimed.analysis.compare.checks import PairedRecords
from minimed.analysis.compare.inputs import ComparedRun
from minimed.analysis.compare.paired_tests import (
    Difference,
    LeaderboardRow,
    add_verdicts,
    compare_pairs,
    find_pair,
    split_by_run,
)
from minimed.formatting import join_words, pluralize
from minimed.stats.classification import BALANCED_ACCURACY
from minimed.stats.estimator import Estimator
from minimed.stats.inference import EPSILON
from minimed.store.results import Record
from minimed.tasks.classification import ANSWER_MATCH
from minimed.types import Score

RARE_LABEL_RATIO = 0.5  # a class is rare below this fraction of the share it would have if all were equally common
LARGE_SHARE = 0.5  # the conclusion mentions fallbacks that make up at least this much of a gap


def write_conclusion(title: str, score: Score, ranking: Sequence[LeaderboardRow], pairs: Sequence[Difference]) -> str:
    """Return a sentence that says which of two runs is better or, with more, whether the leader beats all the rest."""
    better, worse = "is better than", "is worse than"
    if score.higher_is_better is None:
        better, worse = f"has a higher {score.name} than", f"has a lower {score.name} than"
    if len(pairs) == 1:
        a, b = pairs[0].a, pairs[0].b
        sentences = {
            "better": f"{b} {better} {a}",
            "worse": f"{b} {worse} {a}",
            "too_close": f"{a} and {b} are too close to call",
            "no_difference": f"there is no difference between {a} and {b}",
        }
        return f"On {title}, {sentences[pairs[0].verdict]}."
    leader = ranking[0].run
    leaders = [row.run for row in ranking if abs(row.mean - ranking[0].mean) < EPSILON]
    undecided = [pair for pair in pairs if leader in (pair.a, pair.b) and pair.verdict not in ("better", "worse")]
    close = [run for pair in undecided for run in (pair.a, pair.b) if run not in leaders]
    lead = f"{leader} leads" if len(leaders) == 1 else f"{join_words(leaders)} share the best score"
    if close:
        return f"On {title}, {lead}, but against {join_words(close)} it is too close to call."
    return f"On {title}, {leader} {better} each of the others." if len(leaders) == 1 else f"On {title}, {lead}."


def describe_other_rankings(score: Score, rows: Sequence[PairedRecords], labels: Sequence[str]) -> Iterator[str]:
    """Yield a sentence for each fairer measure that puts the runs in another order, on a task with classes.

    The measures are answer_match, which also accepts an answer that is not in the exact format, and balanced accuracy.
    The latter is used only if one class is rare. If the task has no positive class, that class serves as one.
    """
    if score.prominence != "main" and score.name != ANSWER_MATCH.name:
        return
    rows = [row for row in rows if all(record.scores[score.name] is not None for record in row)]
    main, lenient = (_measure(Estimator(one), rows, labels) for one in (score, ANSWER_MATCH))
    if reversal := _describe_reversal(main, lenient):
        yield f"But by answer_match {reversal}, as {score.method}"
    first_run = [row[0] for row in rows]
    letter, share = _find_rare_label(first_run)
    if not letter:
        return
    if not all(record.positive for record in rows[0]):
        rare_row = next(row for row in rows if row[0].truth == letter)  # another wording may give it another letter
        rows = [[replace(r, positive=rare.truth) for r, rare in zip(row, rare_row, strict=True)] for row in rows]
    if not split_by_run(BALANCED_ACCURACY, rows):
        return
    balanced = _measure(BALANCED_ACCURACY, rows, labels)
    # If answer_match agrees with balanced accuracy, the format explains the reversal, and that was said above.
    if _find_reversal(lenient, balanced) and (reversal := _describe_reversal(main, balanced)):
        yield (
            f"But by balanced accuracy {reversal}: only {share:.0%} of the labels are {letter}, "
            "so plain accuracy rewards a model that misses them."
        )


def describe_effect_of_fallbacks(
    score: Score, rows: Sequence[PairedRecords], runs: Sequence[ComparedRun], labels: Sequence[str]
) -> Iterator[str]:
    """Yield a sentence if fallbacks make up much of the lead of the run with the best jury score, or all of it.

    A fallback is an instance with no response or no valid verdict, which gets the lowest score of the scale.
    """
    if score.kind != "jury":
        return
    graded = [row for row in rows if not any(map(_is_fallback, row, runs))]
    if not 0 < len(graded) < len(rows):
        return
    overall, without = (_measure(Estimator(score), part, labels) for part in (rows, graded))
    leader = max(labels, key=overall.means.__getitem__)
    rival = max((label for label in labels if label != leader), key=without.means.__getitem__)
    gap, remaining_gap = (measure.means[leader] - measure.means[rival] for measure in (overall, without))
    where = f"on the {pluralize(len(graded), 'instance')} graded in every run, without the fallbacks"
    if remaining_gap < 0:
        yield f"But {where}, {without.describe_lead(rival, leader)}."
    elif gap > 0 and remaining_gap == 0:
        yield f"But {where}, {rival} is level with {leader} ({without.format_means(rival, leader)})."
    elif gap > 0 and (share := 1 - remaining_gap * len(graded) / (gap * len(rows))) >= LARGE_SHARE:
        yield (
            f"But {share:.0%} of the gap between {leader} and {rival} comes from "
            f"{pluralize(len(rows) - len(graded), 'instance')} with no response or no valid verdict. "
            f"Without the fallbacks, the scores are {without.format_means(leader, rival)}."
        )


def _is_fallback(record: Record, run: ComparedRun) -> bool:
    """Return whether the instance got the lowest jury score without a grade. A baseline file has no verdicts."""
    return bool(record.fallback) if run.has_text else record.status != "ok"


@dataclass(frozen=True)
class _Measure:
    """One statistic on some rows, with its value in each run by the run's label."""

    estimator: Estimator
    rows: Sequence[PairedRecords]
    means: dict[str, float]

    def format_means(self, first: str, second: str) -> str:
        return f"{self.means[first]:.3f} against {self.means[second]:.3f}"

    def describe_lead(self, ahead: str, behind: str) -> str:
        """Return a phrase on one run's lead over another. It says "is ahead" only if a paired test agrees."""
        pairs = add_verdicts(self.estimator.score, compare_pairs("", self.estimator, self.rows, list(self.means)))
        if find_pair(pairs, behind, ahead).verdict == "better":
            return f"{ahead} is ahead of {behind} ({self.format_means(ahead, behind)})"
        return f"{ahead} scores above {behind} ({self.format_means(ahead, behind)}, which is too close to call)"


def _measure(estimator: Estimator, rows: Sequence[PairedRecords], labels: Sequence[str]) -> _Measure:
    """Compute a statistic for each run, rounded so that floating-point error cannot break a tie."""
    runs = split_by_run(estimator, rows)
    design = estimator.make_sample_design(runs[0])
    means = (round(design.mean(estimator.list_values(records)), 12) for records in runs)
    return _Measure(estimator, rows, dict(zip(labels, means, strict=True)))


def _find_reversal(main: _Measure, other: _Measure) -> tuple[str, str] | None:
    """Return two runs of which the first scores higher by the `other` measure but not by the `main` one, if any.

    If there are several such pairs, the one with the widest gap is returned.
    """
    gaps = {
        (a, b): round(other.means[a] - other.means[b], 9)
        for a, b in permutations(main.means, 2)
        if main.means[a] <= main.means[b]
    }
    widest = max(gaps, key=gaps.__getitem__)
    return widest if gaps[widest] > 0 else None


def _describe_reversal(main: _Measure, other: _Measure) -> str:
    """Return a phrase on the runs that `_find_reversal` finds, or "" if there are none."""
    reversal = _find_reversal(main, other)
    return other.describe_lead(*reversal) if reversal else ""


def _find_rare_label(records: Sequence[Record]) -> tuple[str, float]:
    """Return the rarest true class and its share of the instances.

    Return ("", 0.0) if it is not rare, or if the options vary between instances, so that a letter has no one meaning.
    Do so too if it is only one of several negative classes, which balanced accuracy does not tell apart.
    """
    labels = Counter(record.truth for record in records)
    letter, count = labels.most_common()[-1]
    wordings = {(record.scenario, *record.options.values()) for record in records}
    options_vary = len(wordings) > len({record.scenario for record in records})
    is_one_of_the_negatives = len(labels) > 2 and records[0].positive not in ("", letter)
    if options_vary or is_one_of_the_negatives or count >= RARE_LABEL_RATIO * len(records) / len(labels):
        return "", 0.0
    return letter, count / len(records)
