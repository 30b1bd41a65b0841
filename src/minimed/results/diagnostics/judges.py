"""Find the signs, in an ordinary run, that a jury's scores do not measure the responses."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from statistics import fmean

from minimed.formatting import pluralize
from minimed.stats.agreement import compute_spearman
from minimed.store.results import JuryStats, Record
from minimed.types import CUSTOM, Notice
from minimed.warnings import WARNING_RATE, make_warning, warn_if_any

MIN_FOR_CONSTANT_CHECK, MIN_FOR_CORRELATION = 10, 20  # the fewest graded responses that each check needs
NEARLY_ALL = 0.9  # a judge counts as constant if this share of its grades are equal
SIGNIFICANT_Z = 2.33  # in standard errors. Judges that grade at random exceed it once in a hundred runs.
FAIR_CORRELATION = 0.4  # a jury whose judges agree this well gets no warning
WEAK_CORRELATION = 0.2  # nor does one judge that agrees this well with the others
STRONG_CORRELATION = 0.6  # grades that follow the responses' lengths this closely get a warning

JudgeGrades = Mapping[str, float]  # each judge's mean grade for one response


def find_jury_warnings(jury: JuryStats, records: Sequence[Record]) -> Iterator[Notice]:
    """Warn of invalid verdicts, a constant judge, grades that follow the length, and judges that disagree."""
    yield from _check_invalid_verdicts(jury, records)
    graded = [(len(record.response), grades) for record in records if (grades := record.grades)]
    names = [judge.name for judge in jury.judges]
    is_only_judge = len(names) == 1
    varying, any_follows_length = [], False
    for name in names:
        pairs = [(length, grades[name]) for length, grades in graded if name in grades]
        commonest = max(Counter(grade for _, grade in pairs).values(), default=0)
        if len(pairs) >= MIN_FOR_CONSTANT_CHECK and commonest >= NEARLY_ALL * len(pairs):
            yield make_warning(
                "constant_judge", f"{commonest:,} of {len(pairs):,}", is_severe=is_only_judge, judge=name
            )
            continue
        varying.append(name)
        if _is_strong(rho := compute_spearman(pairs), len(pairs)):
            any_follows_length = True
            yield make_warning("length_bias", f"{rho:.2f}", is_severe=is_only_judge, who=f"the judge {name}")
    if not any_follows_length and not is_only_judge and _is_strong(jury.length_correlation, len(graded)):
        yield make_warning("length_bias", f"{jury.length_correlation:.2f}", is_severe=True, who="the jury")
    yield from _check_agreement(varying, [grades for _, grades in graded])


def _check_invalid_verdicts(jury: JuryStats, records: Sequence[Record]) -> Iterator[Notice]:
    """Warn if many instances got the lowest score for want of a grade, or a judge gave many invalid verdicts."""
    ungraded = sum(record.fallback in ("no_valid_verdict", "empty") for record in records)
    if ungraded >= WARNING_RATE / 2 * len(records):
        yield from warn_if_any("jury_fallbacks", ungraded, len(records), floor=jury.floor)
    off_scale = sum(verdict.invalid == "bad_score" for record in records for verdict in record.verdicts.values())
    # Even one matters with a custom rubric. If its text asks for 0 to 5 while its scale is 1 to 5, each 0 is invalid.
    # Leaving those out would raise the mean.
    if off_scale and jury.rubric_source == CUSTOM:
        low, high = jury.scale
        yield make_warning("off_scale_verdicts", pluralize(off_scale, "verdict"), low=low, high=high)
    for judge in jury.judges:
        are_invalid = [bool(record.verdicts[judge.name].invalid) for record in records if record.verdicts]
        if sum(are_invalid) >= WARNING_RATE * len(are_invalid):
            yield from warn_if_any("invalid_verdicts", sum(are_invalid), len(are_invalid), judge=judge.name)


def _is_strong(rho: float | None, n: int) -> bool:
    """Return whether a correlation over `n` responses is strong enough to report."""
    return n >= MIN_FOR_CORRELATION and abs(rho or 0) >= STRONG_CORRELATION


def _check_agreement(names: Sequence[str], responses: Sequence[JudgeGrades]) -> Iterator[Notice]:
    """Warn if the judges, or one of them, agree no better than chance.

    This uses rank correlation, since a harsh and a lenient judge who order the responses alike do agree.
    """
    pairs = {}
    for a, b in combinations(names, 2):
        both = [(grades[a], grades[b]) for grades in responses if a in grades and b in grades]
        if len(both) >= MIN_FOR_CORRELATION:
            pairs[a, b] = compute_spearman(both) or 0.0, len(both)
    if (mean := _find_mean_at_chance(list(pairs.values()), FAIR_CORRELATION)) is not None:
        yield make_warning("judges_disagree", f"{mean:.2f}")
        return
    for name in names:
        with_others = [correlation for pair, correlation in pairs.items() if name in pair]
        if (mean := _find_mean_at_chance(with_others, WEAK_CORRELATION)) is not None:
            yield make_warning("judge_disagrees", f"{mean:.2f}", judge=name)


def _find_mean_at_chance(correlations: Sequence[tuple[float, int]], threshold: float) -> float | None:
    """Return the mean of some rank correlations, or None if it reaches `threshold` or is significantly above 0.

    Each of the k correlations comes with its sample size n. For judges that grade at random, the standard error of the
    mean is sqrt(sum(1 / (n - 1))) / k.
    """
    if not correlations:
        return None
    mean = fmean(rho for rho, _ in correlations)
    standard_error = math.sqrt(sum(1 / (n - 1) for _, n in correlations)) / len(correlations)
    return mean if mean < min(threshold, SIGNIFICANT_Z * standard_error) else None
