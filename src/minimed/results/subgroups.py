"""Split instances into subgroups by their tags, and test whether a model scores differently on one of them.

A gap is a subgroup's mean score minus that of the other instances. Only the columns in `about.by` are tested for gaps.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from minimed.graders.grader import declare_score
from minimed.stats.inference import ALPHA, run_t_test
from minimed.stats.sampling import SampleDesign, SampleMean
from minimed.store.results import Record, count_instances, get_score
from minimed.tasks.choice.screening import is_positive, predicts_negative, predicts_positive
from minimed.types import MAX_PRIVATE_GROUPS, About, Notice, Score
from minimed.warnings import make_warning

SMALLEST_PRIVATE_GROUP = 10  # instances
SMALL_GROUPS_NAME = "(small groups)"  # stands for all the values that are too rare to show
SCREENING_SCORES = tuple(declare_score(name, proportion=True) for name in ("sensitivity", "specificity", "ppv"))

SubgroupsByName = dict[str, list[Record]]  # by a name of the form COLUMN=VALUE


def find_subgroups(records: Sequence[Record], about: About) -> dict[str, SubgroupsByName]:
    """Return the subgroups of each column.

    A subgroup's name appears in the report, where a rare value could identify a patient. So in private data, such
    values are merged into one subgroup, which is made large enough to hide them. A column is left out if that takes all
    of its values, or if it has too many values and the user did not ask for it.
    """
    columns: defaultdict[str, defaultdict[str, list[Record]]] = defaultdict(lambda: defaultdict(list))
    for record in records:
        for column, value in record.tags.items():
            columns[column][value].append(record)
    by_column = {}
    for column, by_value in columns.items():
        if about.private and column not in about.by and len(by_value) > MAX_PRIVATE_GROUPS:
            continue
        pooled = _choose_values_to_pool(by_value, about)
        if len(pooled) == len(by_value):
            continue
        groups = {f"{column}={value}": by_value[value] for value in sorted(by_value.keys() - pooled, key=str)}
        if pooled:
            groups[f"{column}={SMALL_GROUPS_NAME}"] = [record for value in pooled for record in by_value[value]]
        by_column[column] = groups
    return by_column


def _choose_values_to_pool(by_value: Mapping[str, list[Record]], about: About) -> list[str]:
    """Return the values whose subgroups could identify a patient, and as many of the next smallest as hide those."""
    pooled = [value for value in sorted(by_value, key=str) if _could_identify_patient(by_value[value], about)]
    pool = [record for value in pooled for record in by_value[value]]
    for value in sorted(by_value.keys() - pooled, key=lambda value: (len(by_value[value]), str(value))):
        if pool and _could_identify_patient(pool, about):
            pooled.append(value)
            pool += by_value[value]
    return pooled


def _could_identify_patient(group: Sequence[Record], about: About) -> bool:
    """Return whether the data are private and this subgroup is small, or comes from one patient or one note."""
    if not about.private or count_instances(group) < SMALLEST_PRIVATE_GROUP:
        return about.private
    if about.cluster and all(record.cluster == group[0].cluster for record in group):
        return True
    note = group[0].instance.input  # it may be asked about many times, as in each of CLEAR's conditions
    return all(record.instance.input == note for record in group)


def count_gap_tests(records: Sequence[Record], about: About) -> int:
    """Return how many gaps will be tested. A column with two subgroups makes one test, and more make one test each.

    A screening task has each test for its main score, and again for sensitivity, specificity and PPV.
    """
    sizes = [len(groups) for column, groups in find_subgroups(records, about).items() if column in about.by]
    return sum(size if size > 2 else size - 1 for size in sizes) * (1 + len(SCREENING_SCORES) * bool(about.positive))


def find_gap_warnings(records: Sequence[Record], about: About, main: Score, test_count: int) -> Iterator[Notice]:
    """Yield a warning for the gap with the smallest p-value in each column and score, if that gap is significant.

    `test_count` is the number of gap tests in the whole run, for Bonferroni's correction.
    """
    if about.by and about.positive:
        records = list(map(_add_screening_scores, records))
    for column, groups in find_subgroups(records, about).items():
        for score in (main, *(SCREENING_SCORES if about.positive else ())) if column in about.by else ():
            scored = {name: [r for r in group if r.scores[score.name] is not None] for name, group in groups.items()}
            yield from _find_gap(
                {name: group for name, group in scored.items() if group}, score, ALPHA / max(1, test_count)
            )


def _add_screening_scores(record: Record) -> Record:
    """Return the record with its part in each screening figure as a score, which is None where it has no part."""
    parts = {
        "sensitivity": float(predicts_positive(record)) if is_positive(record) else None,
        "specificity": None if is_positive(record) else float(predicts_negative(record)),
        "ppv": float(is_positive(record)) if predicts_positive(record) else None,
    }
    return replace(record, scores=parts | record.scores)


def _find_gap(groups: SubgroupsByName, score: Score, alpha: float) -> Iterator[Notice]:
    """Yield a warning if one of a column's subgroups differs from the rest with a p-value below `alpha`."""
    if len(groups) < 2:
        return
    records = [record for group in groups.values() for record in group]
    means = {name: _compute_mean(group, score) for name, group in groups.items()}
    p_values = {name: compute_gap_p_value(records, group, score) for name, group in groups.items()}
    worst_first = sorted(groups, key=means.__getitem__, reverse=score.higher_is_better is False)
    # Two subgroups have one gap, which is told from the side of the worse one.
    name = worst_first[0] if len(groups) == 2 else min(worst_first, key=p_values.__getitem__)
    if p_values[name] < alpha:
        rest_mean = _compute_mean([record for other in groups if other != name for record in groups[other]], score)
        rest_name = worst_first[1] if len(groups) == 2 else "the rest"
        yield make_warning(
            "subgroup_gap", metric=score.name, group=name, mean=means[name], rest=rest_name, rest_mean=rest_mean
        )


def _compute_mean(records: Sequence[Record], score: Score) -> float:
    return SampleDesign.from_records(records).mean([get_score(record, score.name) for record in records])


def compute_gap_p_value(records: Sequence[Record], group: Sequence[Record], score: Score) -> float:
    """Return the two-sided p-value of a score test of `group` against the rest of `records`.

    `group` must hold the same objects as `records`, not copies. For each of the n instances, let x be 1 in the subgroup
    and 0 outside it, and let y be its score. Both are centered within their scenario, so that differences between
    pooled scenarios do not count as a gap. With one degree of freedom fewer than there are clusters:

        t = sum(x * y) / sqrt(max(robust, pooled))
        robust = the sum over clusters of (the cluster's sum of x * y) ** 2
        pooled = sum(x ** 2) * sum(y ** 2) / n
    """
    design, members = SampleDesign.from_records(records), set(map(id, group))
    membership = _center_within_strata([float(id(record) in members) for record in records], design)
    residuals = _center_within_strata([get_score(record, score.name) for record in records], design)
    by_cluster: defaultdict[object, float] = defaultdict(float)
    for cluster, weight, residual in zip(design.clusters, membership, residuals, strict=True):
        by_cluster[cluster] += weight * residual
    # The robust variance is too low for a small subgroup with no mistakes, and the pooled one for one with a few.
    robust_variance = math.fsum(total**2 for total in by_cluster.values())
    pooled_variance = (
        math.fsum(weight**2 for weight in membership) * math.fsum(residual**2 for residual in residuals) / len(records)
    )
    return run_t_test(
        SampleMean(
            math.fsum(by_cluster.values()), math.sqrt(max(robust_variance, pooled_variance)), design.n_clusters - 1
        )
    )


def _center_within_strata(values: Sequence[float], design: SampleDesign) -> list[float]:
    """Return each value minus the mean of its stratum, which is its scenario."""
    strata: defaultdict[str, list[float]] = defaultdict(list)
    for stratum, value in zip(design.strata, values, strict=True):
        strata[stratum].append(value)
    means = {stratum: math.fsum(stratum_values) / len(stratum_values) for stratum, stratum_values in strata.items()}
    return [value - means[stratum] for stratum, value in zip(design.strata, values, strict=True)]
