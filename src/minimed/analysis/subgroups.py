"""The groups that tags make, and whether a model does worse on one of them."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from minimed.stats.inference import ALPHA, run_t_test
from minimed.stats.sampling import SampleDesign, SampleMean
from minimed.store.results import Record, get_score
from minimed.types import MAX_PRIVATE_GROUPS, About, Notice, Score
from minimed.warnings import make_warning

SMALLEST_PRIVATE_GROUP = 10
POOLED = "(small groups)"

Groups = dict[str, list[Record]]  # by COLUMN=VALUE


def find_subgroups(records: Sequence[Record], about: About) -> dict[str, Groups]:
    """By column. A rare value could identify a patient, and a group's name reaches the report."""
    columns: defaultdict[str, defaultdict[str, list[Record]]] = defaultdict(lambda: defaultdict(list))
    for record in records:
        for column, value in record.tags.items():
            columns[column][value].append(record)
    found = {}
    for column, by_value in columns.items():
        if about.private and column not in about.by and len(by_value) > MAX_PRIVATE_GROUPS:
            continue
        groups: Groups = {}
        for value in sorted(by_value, key=lambda value: (_is_telling(by_value[value], about), str(value))):
            name = POOLED if _is_telling(by_value[value], about) else value
            groups.setdefault(f"{column}={name}", []).extend(by_value[value])
        found[column] = groups
    return found


def _is_telling(group: Sequence[Record], about: About) -> bool:
    is_one_patient = bool(about.cluster) and len({record.cluster for record in group}) == 1
    return about.private and (len(group) < SMALLEST_PRIVATE_GROUP or is_one_patient)


def count_gap_tests(records: Sequence[Record], about: About) -> int:
    """Two groups make one test, and more make one each."""
    sizes = [len(groups) for column, groups in find_subgroups(records, about).items() if column in about.by]
    return sum(size if size > 2 else size - 1 for size in sizes)


def find_gap_warnings(records: Sequence[Record], about: About, score: Score, tests: int) -> Iterator[Notice]:
    """The clearest gap in each column, if it survives Bonferroni's correction for the run's `tests`."""
    records = [record for record in records if record.scores[score.name] is not None]
    for column, groups in find_subgroups(records, about).items():
        if column not in about.by or len(groups) < 2:
            continue
        means = {name: _mean(group, score) for name, group in groups.items()}
        ps = {name: compute_gap_p_value(records, group, score) for name, group in groups.items()}
        worst_first = sorted(groups, key=means.__getitem__, reverse=score.higher_is_better is False)
        name = min(worst_first[:1] if len(groups) == 2 else worst_first, key=ps.__getitem__)
        if ps[name] * tests < ALPHA:
            rest = _mean([record for other in groups if other != name for record in groups[other]], score)
            others = worst_first[1] if len(groups) == 2 else "the rest"
            figure = f"{means[name]:.3f} for {name} against {rest:.3f} for {others}"
            yield make_warning("subgroup_gap", figure, metric=score.name)


def _mean(records: Sequence[Record], score: Score) -> float:
    return SampleDesign.from_records(records).mean([get_score(record, score.name) for record in records])


def compute_gap_p_value(records: Sequence[Record], group: Sequence[Record], score: Score) -> float:
    """A score test of a group against the rest, within each condition."""
    design, members = SampleDesign.from_records(records), set(map(id, group))
    inside = _centred([float(id(record) in members) for record in records], design)
    errors = _centred([get_score(record, score.name) for record in records], design)
    by_cluster: defaultdict[object, float] = defaultdict(float)
    for cluster, weight, error in zip(design.clusters, inside, errors, strict=True):
        by_cluster[cluster] += weight * error
    # For a small group, its own variance is too small if it has no mistakes, and the pooled one if it has a few.
    own = math.fsum(total**2 for total in by_cluster.values())
    pooled = math.fsum(weight**2 for weight in inside) * math.fsum(error**2 for error in errors) / len(records)
    return run_t_test(SampleMean(math.fsum(by_cluster.values()), math.sqrt(max(own, pooled)), design.units - 1))


def _centred(values: Sequence[float], design: SampleDesign) -> list[float]:
    strata: defaultdict[str, list[float]] = defaultdict(list)
    for stratum, value in zip(design.strata, values, strict=True):
        strata[stratum].append(value)
    means = {stratum: math.fsum(own) / len(own) for stratum, own in strata.items()}
    return [value - means[stratum] for stratum, value in zip(design.strata, values, strict=True)]
