"""Apply the columns that the user names with `--by` and `--cluster` to a benchmark's instances.

A `--by` column's values are kept in `Instance.tags`, and the `--cluster` column's in `Instance.cluster`.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from minimed.data.tables.rows import UNCALCULATED, Row, is_missing_marker, normalize_column, normalize_label
from minimed.errors import SPREADSHEET_ERROR, InputError
from minimed.formatting import join_truncated, pluralize
from minimed.scenarios.provenance import add_warnings
from minimed.types import MAX_PRIVATE_GROUPS, NO, YES, Benchmark, Instance

BLANK = "(blank)"  # the subgroup of instances whose cell is empty
# For each usual spelling of a subgroup, the one that it is compared as.
SYNONYMS = {
    word: words[0]
    for words in (("f", "female", "woman"), ("m", "male", "man"), YES, NO, ("u", "unk", "unknown"))
    for word in words
}
MIDNIGHT = re.compile(r"(?<=\d)[ t]0?0:00(:00(\.0+)?)?$")  # which some exports add to a date
ROUNDED_ID = re.compile(r"\d(?:[.,]\d{1,5})?E\+\d\d")  # as Excel saves a number of 12 digits or more


def add_tags(instance: Instance, row: Row, columns: Sequence[str]) -> Instance:
    """Return the instance with the row's cells in these columns as tags. They replace tags of the same name."""
    if not columns:
        return instance
    keys = set(map(normalize_column, columns))
    others = {name: value for name, value in instance.tags.items() if normalize_column(name) not in keys}
    added = {name: _clean_cell(row.cells.get(name, "")) for name in _deduplicate_columns(columns)}
    return replace(instance, tags=others | added)


def recode_tags(benchmark: Benchmark, recode: Mapping[str, Mapping[str, Sequence[str]]]) -> Benchmark:
    """Return the benchmark with each listed spelling in a column's tags replaced by the value that it stands under."""
    merged = {
        (normalize_column(column), normalize_label(spelling)): value
        for column, values in recode.items()
        for value, others in values.items()
        for spelling in (value, *others)
    }

    def recode_instance(instance: Instance) -> Instance:
        tags = instance.tags.items()
        return replace(instance, tags={k: merged.get((normalize_column(k), normalize_label(v)), v) for k, v in tags})

    return replace(benchmark, instances=list(map(recode_instance, benchmark.instances))) if merged else benchmark


def _clean_cell(cell: str) -> str:
    """Return a cell with its whitespace collapsed, or "" for a spreadsheet error or an uncalculated formula."""
    text = " ".join(cell.split())
    return "" if cell.strip() == UNCALCULATED or SPREADSHEET_ERROR.fullmatch(text) else text


def _deduplicate_columns(columns: Iterable[str]) -> list[str]:
    """Return each column name once, in the spelling in which it first appears."""
    names: dict[str, str] = {}
    for name in columns:
        names.setdefault(normalize_column(name), name)
    return list(names.values())


def _find_tag(benchmark: Benchmark, column: str) -> str:
    """Return a column's name as the instances' tags spell it, or "" if no instance has that tag."""
    tags = dict.fromkeys(tag for instance in benchmark.instances for tag in instance.tags)
    return next((tag for tag in tags if normalize_column(tag) == normalize_column(column)), "")


def find_missing_columns(benchmark: Benchmark, columns: Iterable[str]) -> list[str]:
    """Return the columns that the benchmark holds neither as a tag nor as its cluster column."""
    cluster_column = normalize_column(benchmark.about.cluster)
    return [name for name in columns if normalize_column(name) != cluster_column and not _find_tag(benchmark, name)]


def apply_grouping(benchmarks: Sequence[Benchmark], by: Sequence[str], cluster: str | None) -> list[Benchmark]:
    """Return the benchmarks with their subgroups and clusters set, and with one spelling for each value.

    `by` adds to the subgroup columns that a benchmark already has, and `cluster` replaces its cluster column.
    """
    grouped = [_group_benchmark(benchmark, by, cluster) for benchmark in benchmarks]
    # Spellings are chosen across benchmarks, since one patient may be in several of their tables.
    spellings = _find_commonest_spellings(grouped)
    unified = [_unify_spellings(benchmark, spellings) for benchmark in grouped]
    return [add_warnings(benchmark, *_warn_of_synonyms(benchmark)) for benchmark in unified]


def _warn_of_synonyms(benchmark: Benchmark) -> Iterator[str]:
    """Warn of each column in which a letter may stand for another value. That is not quoted, as it may be private."""
    for column in benchmark.about.by:
        values = {one.casefold().rstrip("."): one for one in sorted({i.tags[column] for i in benchmark.instances})}
        initials = {key[0] for key in values if re.fullmatch(".[a-z]{3,}", key)}
        if letter := next((value for key, value in values.items() if key in initials), ""):
            yield (
                f'The column {column} has both "{letter}" and a word that starts with it, which count as two groups. '
                "If they are one, merge them with `recode` in a scenario file."
            )


def _group_benchmark(benchmark: Benchmark, by: Sequence[str], cluster: str | None) -> Benchmark:
    """Check the subgroup and cluster columns, and return the benchmark with them applied."""
    about, old_cluster = benchmark.about, benchmark.about.cluster
    by, cluster = _deduplicate_columns([*about.by, *by]), cluster or old_cluster
    if not by and not cluster:
        return benchmark
    for column in by:
        _check_by_column(benchmark, column, (cluster, old_cluster))
    by = [_find_tag(benchmark, column) for column in by]
    instances = benchmark.instances
    if tag := _find_tag(benchmark, cluster):
        places = (f"row {one.id}" if about.numbered else f"instance {n}" for n, one in enumerate(instances, 1))
        ids = {place: str(one.tags.get(tag, "")) for place, one in zip(places, instances, strict=True)}
        check_ids(ids, f"{benchmark.name}: the cluster column {tag}")
        instances = [replace(instance, cluster=str(instance.tags[tag])) for instance in instances]
    # Tags name subgroups in reports, so the cluster column, which may identify patients, is removed from them.
    hidden_columns = {normalize_column(cluster), normalize_column(old_cluster)}
    instances = [replace(i, tags=_make_tags(i, by, hidden_columns)) for i in instances]
    return replace(benchmark, instances=instances, about=replace(about, by=tuple(by), cluster=cluster))


def _make_tags(instance: Instance, by: Sequence[str], hidden_columns: set[str]) -> dict[str, str]:
    """Return an instance's tags without the hidden columns, and with BLANK for an empty `by` column."""
    others = {name: value for name, value in instance.tags.items() if normalize_column(name) not in hidden_columns}
    return others | {name: str(instance.tags.get(name, "")) or BLANK for name in by}


def _check_by_column(benchmark: Benchmark, column: str, cluster_columns: Sequence[str]) -> None:
    """Raise InputError if a `--by` column has no values, or could identify a patient in a report.

    A cluster column is never allowed. For private data, neither is the id column or a column with many values.
    """
    tag = _find_tag(benchmark, column)
    values = [str(instance.tags.get(tag, "")) for instance in benchmark.instances]
    count = len(set(map(choose_normalizer(values), values)) - {"", BLANK})
    if tag and not count:
        raise InputError(
            f"{benchmark.name}: --by {column} is blank in every row that is used. Fill it in. "
            "If it stands on a row of the patient's own, as in REDCap, add `patient` to the scenario."
        )
    if normalize_column(column) in map(normalize_column, cluster_columns):
        cause = "is the cluster column"
    elif not benchmark.about.private:
        return
    elif not benchmark.about.numbered and values == [instance.id for instance in benchmark.instances]:
        cause = "is the id column"
    elif count > MAX_PRIVATE_GROUPS:
        cause = f"has {count:,} values, over the limit of {MAX_PRIVATE_GROUPS} for private data"
    else:
        return
    raise InputError(
        f"{benchmark.name}: --by {column} {cause}, so it could name a patient in a report. "
        "Choose a column of a few groups, such as bands of age."
    )


def check_ids(ids: Mapping[str, str], column: str) -> None:
    """Raise InputError unless each row has a whole id of its patient or cluster. `ids` is by the row's location."""
    marks = {id for id in set(ids.values()) if id == BLANK or is_missing_marker(id) or not _clean_cell(id)}
    if blank := [place for place, id in ids.items() if id in marks]:
        raise InputError(
            f"{column} is blank in {pluralize(len(blank), 'row')}: {join_truncated(blank)}. A mark such as NA or NULL "
            "counts as blank. Fill it in. A row that belongs with no other takes a value of its own."
        )
    if rounded := [place for place, id in ids.items() if ROUNDED_ID.fullmatch(id)]:
        raise InputError(
            f"{column} was rounded, as in 1.23457E+11, in {join_truncated(rounded)}, so different patients "
            "would be merged. Export the table again with that column as text."
        )


def _find_commonest_spellings(benchmarks: Sequence[Benchmark]) -> dict[tuple[str, str], str]:
    """Return the commonest spelling of each value, by its column and any of its spellings.

    For example, `F`, `f` and `Female` are one subgroup. A tie goes to the spelling that sorts first.
    """
    columns: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for benchmark in benchmarks:
        for instance in benchmark.instances:
            for column, value in _get_grouping_values(benchmark, instance).items():
                columns[column][value] += 1
    spellings, clusters = {}, {benchmark.about.cluster for benchmark in benchmarks}
    for column, counts in columns.items():
        normalize = choose_normalizer(counts)
        commonest: dict[str, str] = {}
        for value in sorted(counts, key=lambda value: (-counts[value], value)):
            # The patients "M" and "Man" are two.
            key = normalize(value) if column in clusters else normalize_group(value, normalize)
            spellings[column, value] = commonest.setdefault(key, value)
    return spellings


def normalize_group(value: str, normalize: Callable[[str], str] = normalize_label) -> str:
    """Return the form that the usual spellings of one subgroup share."""
    key = normalize(value)
    return SYNONYMS.get(key.rstrip("."), MIDNIGHT.sub("", key))


def choose_normalizer(values: Iterable[str]) -> Callable[[str], str]:
    """Return the function that gives the form in which one column's values are compared.

    In a column of whole numbers, `7` and `7.0` are one patient. Any other decimals show that the column may hold codes,
    and `250.0` and `250.00` are two diagnoses.
    """
    decimals = {number[1] for value in values if (number := re.fullmatch(r"\d+[.,](\d+)", value.strip()))}
    if len(decimals) > 1 or "".join(decimals).strip("0"):
        return lambda value: value.strip().casefold()
    return normalize_label


def _get_grouping_values(benchmark: Benchmark, instance: Instance) -> dict[str, str]:
    """Return an instance's value in each subgroup column and in the cluster column."""
    values = {column: instance.tags[column] for column in benchmark.about.by}
    if benchmark.about.cluster:
        values[benchmark.about.cluster] = instance.cluster
    return values


def _unify_spellings(benchmark: Benchmark, spellings: dict[tuple[str, str], str]) -> Benchmark:
    """Return the benchmark with each subgroup and cluster value replaced by its entry in `spellings`."""
    if not benchmark.about.by and not benchmark.about.cluster:
        return benchmark
    instances = []
    for instance in benchmark.instances:
        values = {name: spellings[name, value] for name, value in _get_grouping_values(benchmark, instance).items()}
        cluster = values.pop(benchmark.about.cluster, instance.cluster)
        instances.append(replace(instance, tags={**instance.tags, **values}, cluster=cluster))
    return replace(benchmark, instances=instances)
