"""Write the sentences that conclude a comparison: which run is better, and whether another measure disagrees.

The `labels` parameters are the runs' names. Each of the `rows` is one instance, with a record for each label.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import permutations
from statistics import fmean

from minimed.analysis.compare.checks import PairedRecords
from minimed.analysis.compare.paired_tests import Difference, LeaderboardRow
from minimed.formatting import join_words, pluralize
from minimed.stats.sampling import SampleDesign
from minimed.store.results import Record, get_score
from minimed.tasks.classification import ANSWER_MATCH
from minimed.types import Score

RARE_LABEL_RATIO = 0.5  # a class is rare below this fraction of the share it would have if all were equally common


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
    undecided = [pair for pair in pairs if leader in (pair.a, pair.b) and pair.verdict not in ("better", "worse")]
    if close := [pair.b if pair.a == leader else pair.a for pair in undecided]:
        return f"On {title}, {leader} leads, but against {join_words(close)} it is too close to call."
    return f"On {title}, {leader} {better} each of the others."


def describe_other_rankings(score: Score, rows: Sequence[PairedRecords], labels: Sequence[str]) -> Iterator[str]:
    """Yield a sentence for each fairer measure that puts the runs in another order, on a task with classes.

    The measures are answer_match, which also accepts an answer that is not in the exact format, and balanced accuracy.
    The latter is used only if one class is rare.
    """
    if score.prominence != "main" and score.name != ANSWER_MATCH.name:
        return
    rows = [row for row in rows if all(record.scores[score.name] is not None for record in row)]
    runs = dict(zip(labels, zip(*rows, strict=True), strict=True))
    main_means, answer_match_means = _compute_means(score, rows, labels), _compute_means(ANSWER_MATCH, rows, labels)
    if reversal := _describe_reversal(main_means, answer_match_means):
        yield f"But by answer_match {reversal}, as {score.method}"
    letter, share = _find_rare_label(runs[labels[0]])
    if not letter:
        return
    balanced = {label: _compute_balanced_accuracy(records) for label, records in runs.items()}
    # If answer_match agrees with balanced accuracy, the format explains the reversal, and that was said above.
    if (reversal := _describe_reversal(main_means, balanced)) and _describe_reversal(answer_match_means, balanced):
        yield (
            f"But by balanced accuracy {reversal}: only {share:.0%} of the labels are {letter}, "
            "so plain accuracy rewards a model that misses them."
        )


def describe_ranking_without_fallbacks(
    score: Score, rows: Sequence[PairedRecords], labels: Sequence[str]
) -> Iterator[str]:
    """Yield a sentence if the run with the best jury score leads only because of the other runs' fallbacks.

    A fallback is a response that has no valid verdict, and so gets the lowest score of the scale.
    """
    graded = [row for row in rows if not any(record.fallback for record in row)]
    if score.kind != "jury" or not graded:
        return
    all_means, graded_means = _compute_means(score, rows, labels), _compute_means(score, graded, labels)
    leader = max(labels, key=all_means.__getitem__)
    rival = max((label for label in labels if label != leader), key=graded_means.__getitem__)
    if graded_means[rival] > graded_means[leader] or (
        graded_means[rival] == graded_means[leader] and all_means[rival] < all_means[leader]
    ):
        relation = "ahead of" if graded_means[rival] > graded_means[leader] else "level with"
        yield (
            f"But on the {pluralize(len(graded), 'instance')} graded in every run, without the fallbacks, "
            f"{rival} is {relation} {leader} ({graded_means[rival]:.3f} against {graded_means[leader]:.3f})."
        )


def _compute_means(score: Score, rows: Sequence[PairedRecords], labels: Sequence[str]) -> dict[str, float]:
    """Return each run's mean score by its label, rounded so that floating-point error cannot break a tie."""
    design = SampleDesign.from_records([row[0] for row in rows])
    scores = ([get_score(record, score.name) for record in records] for records in zip(*rows, strict=True))
    return {label: round(design.mean(values), 12) for label, values in zip(labels, scores, strict=True)}


def _describe_reversal(main: dict[str, float], other: dict[str, float]) -> str:
    """Return a phrase on a run that is ahead of another by the `other` means but not by the `main` ones, or "".

    If there are several such pairs, the one with the widest gap is described.
    """
    gaps = {(a, b): round(other[a] - other[b], 9) for a, b in permutations(main, 2) if main[a] <= main[b]}
    ahead, behind = max(gaps, key=gaps.__getitem__)
    if gaps[ahead, behind] <= 0:
        return ""
    return f"{ahead} is ahead of {behind} ({other[ahead]:.3f} against {other[behind]:.3f})"


def _find_rare_label(records: Sequence[Record]) -> tuple[str, float]:
    """Return the rarest true class and its share of the instances.

    Return ("", 0.0) if it is not rare, or if the options vary between instances, so that a letter has no one meaning.
    """
    labels = Counter(record.truth for record in records)
    letter, count = labels.most_common()[-1]
    wordings = {(record.scenario, *record.options.values()) for record in records}
    options_vary = len(wordings) > len({record.scenario for record in records})
    if options_vary or count >= RARE_LABEL_RATIO * len(records) / len(labels):
        return "", 0.0
    return letter, count / len(records)


def _compute_balanced_accuracy(records: Sequence[Record]) -> float:
    """Return the mean recall of the true classes by answer_match, averaged over the scenarios if there are several."""
    matches: defaultdict[str, defaultdict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for record in records:
        matches[record.scenario][record.truth].append(get_score(record, ANSWER_MATCH.name))
    return fmean(fmean(map(fmean, by_label.values())) for by_label in matches.values())
