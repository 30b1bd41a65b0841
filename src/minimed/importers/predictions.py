"""Import predictions, which are responses that were made outside minimed, from a table or a pandas Series."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from minimed.data.tables.csv import unescape_formula
from minimed.data.tables.reader import Table
from minimed.data.tables.rows import Row, format_cell, is_missing_marker, normalize_label
from minimed.errors import InputError, quote_cell
from minimed.formatting import join_truncated, pluralize
from minimed.models.client import ReplayClient
from minimed.models.values import find_option, read_value
from minimed.option_parsers import FrameRows
from minimed.scenarios.selection import list_unselected_ids
from minimed.types import Benchmark, Completion, Instance, Status, digest

FAILED_STATUSES = ("failed", "error", "timeout")  # a row with one of these in its `status` column is an error
# The other statuses that are imported. Anything else counts as "ok".
KEPT_STATUSES: dict[str, Status] = {"blocked": "blocked", "too_long": "too_long", "rejected": "rejected"}
PROMPT_COLUMNS = ("prompt", "context")  # optional columns that confirm which instance a response belongs to
EXACT_SUFFIXES = (".json", ".jsonl", ".parquet")  # of the formats whose text is never escaped
DECIMAL_COMMA = re.compile(
    r"(?<=^0),|(?<=^1),(?=0+$)(?!000$)|,(?=\d+(?:[eE]-\d+|\s?%)$)"
)  # in a probability from a European Excel
PERCENT = re.compile(r"\s?%$")

InstanceKey = tuple[str, str]  # a scenario and an id


def make_import_client(name: str, responses: Mapping[tuple[str, str], Completion]) -> ReplayClient:
    """Return a client that replays these responses, which are keyed by scenario and id.

    Its name ends with a hash of the responses, since nothing else identifies the model that wrote them.
    """
    version = digest([*key, one.text, one.status, *one.probabilities] for key, one in sorted(responses.items()))[:8]
    return ReplayClient(f"{name}@{version}", responses)


def import_predictions(
    source: Path | Sequence[Mapping[str, Any]], loaded: Sequence[Benchmark], selected: Sequence[Benchmark]
) -> tuple[ReplayClient, list[str]]:
    """Return a client that has the responses in a table or a list of dicts, and any warnings about the table.

    `loaded` holds the benchmarks in full, and `selected` holds them after --subset, --limit and --truncate. Every
    selected instance needs a response. A response to an instance that was loaded but not selected is not an error.
    """
    path = source if isinstance(source, Path) else Path("DataFrame")
    table = Table(path, ["id", "response"], optional=["scenario", "status", *PROMPT_COLUMNS])
    table.columns = replace(table.columns, objects=["response"])
    # Each instance as it was loaded, and as --truncate leaves it.
    known: defaultdict[InstanceKey, list[Instance]] = defaultdict(list)
    for benchmark in (*loaded, *selected):
        for instance in benchmark.asked:
            known[benchmark.name, instance.id].append(instance)
    responses: dict[InstanceKey, Completion] = {}
    problems: dict[str, list[str]] = {"unknown": [], "repeated": [], "missing": [], "null or failed": []}
    # A very large benchmark never loads the instances that are not selected.
    unselected = {(benchmark.name, id) for benchmark in loaded for id in list_unselected_ids(benchmark)}
    mismatched = []
    for row in _read_rows(table, source):
        key = _read_key(path, row, loaded)
        if key is None or key in unselected:
            continue
        status = row.cells.get("status", "").strip().lower()
        description = f"{quote_cell(row.cells.get('id', ''))} ({row.place})"
        if key in responses:
            problems["repeated"].append(description)
        elif key not in known:
            problems["unknown"].append(description)
        elif "response" not in row.cells or status in FAILED_STATUSES:
            problems["null or failed"].append(description)
        elif not any(_matches_prompt(row, instance) for instance in known[key]):
            mismatched.append(str(row))
        responses[key] = Completion(row.cells.get("response", ""), KEPT_STATUSES.get(status, "ok"))
    problems["missing"] = list(_describe_missing(selected, responses))
    _raise_if_problems(path, problems, mismatched)
    for benchmark in loaded:
        responses |= read_values(path, benchmark, responses)
    client = make_import_client(f"predictions/{path.stem}", responses)
    return client, [f"{path}: {warning}" for warning in table.warnings]


def read_values(
    path: Path, benchmark: Benchmark, responses: Mapping[InstanceKey, Completion]
) -> dict[InstanceKey, Completion]:
    """Return the responses that are numbers, bools or probabilities as answers, unless most are a model's own words.

    A table's cells are text, so only the whole column shows whether 1 is a label or a probability. An NA or a stray
    word among the values stays as it is, and so must not keep them from being read.
    """
    values: dict[InstanceKey, tuple[Any, Mapping[str, str]]] = {}
    words = unreadable_as_words = 0
    for instance in benchmark.asked if benchmark.task.has_options else ():
        response = responses.get(key := (benchmark.name, instance.id))
        if response and response.status == "ok" and (text := response.text.strip()) and not is_missing_marker(text):
            if (value := _parse_value(text, instance.options)) is None:
                words += 1
            else:
                values[key] = value, instance.options
                unreadable_as_words += not find_option(text, instance.options)
    if words and words >= unreadable_as_words:
        return {}
    has_fractions = any(isinstance(value, float) and not value.is_integer() for value, _ in values.values())
    answers = {}
    for key, (value, options) in values.items():
        is_label = isinstance(value, float) and not has_fractions
        try:
            answers[key] = read_value(int(value) if is_label else value, options, benchmark.positive)
        except ValueError as error:
            raise InputError(f"{path}: a response is {error}.") from None
    return answers


def _parse_value(text: str, options: Mapping[str, str]) -> Any:
    """Return the bool, float or dict of probabilities that a cell spells, or None if it is a model's own words."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    try:
        value = json.loads(text) if text.startswith("{") else float(PERCENT.sub("e-2", DECIMAL_COMMA.sub(".", text)))
    except (ValueError, RecursionError):
        return None
    if isinstance(value, dict):
        return value if value and all(key in options or find_option(key, options) for key in value) else None
    return value if find_option(text, options) in ("", find_option(value, options)) else None  # the option 2.50 is text


def _read_rows(table: Table, source: Path | Sequence[Mapping[str, Any]]) -> Iterator[Row]:
    """Yield the table's rows. A spreadsheet's cells lose the apostrophe that an export puts before a formula."""
    if not isinstance(source, Path):
        yield from table.read_records(source)
    elif source.suffix.lower() in EXACT_SUFFIXES:
        yield from table
    else:
        yield from (
            replace(row, cells={name: unescape_formula(cell) for name, cell in row.cells.items()}) for row in table
        )


def _matches_prompt(row: Row, instance: Instance) -> bool:
    """Return whether the row's `prompt` and `context` cells, if it has them, agree with the instance's prompt.

    Ignoring whitespace, a cell may be the whole prompt, a part of it such as the question, or the prompt inside a
    wrapper such as a chat template.
    """
    for column in PROMPT_COLUMNS:
        cell = row.cells.get(column, "").removeprefix("'")  # CSV exports put ' before text that looks like a formula
        if cell not in instance.prompt:
            theirs, ours = "".join(cell.split()), "".join(instance.prompt.split())
            if theirs not in ours and ours not in theirs:
                return False
    return True


def _describe_missing(selected: Sequence[Benchmark], responses: Container[InstanceKey]) -> Iterator[str]:
    """Yield the id of each selected instance that has no response, or its position if the id may identify a patient."""
    for benchmark in selected:
        prefix = f"{benchmark.name} " if len(selected) > 1 else ""
        # `numbered` means that the ids are only row numbers.
        may_name_a_patient = benchmark.about.private and not benchmark.about.numbered
        for number, instance in enumerate(benchmark.asked, 1):
            if (benchmark.name, instance.id) not in responses:
                yield prefix + (f"that of instance {number}" if may_name_a_patient else instance.id)


def _raise_if_problems(path: Path, problems: Mapping[str, Sequence[str]], mismatched: Sequence[str]) -> None:
    """Raise InputError if any id has a problem, or else if any row's prompt is not that of its id.

    `problems` lists ids by the kind of problem, and `mismatched` lists the rows with the wrong prompt.
    """
    lines = [
        f"{path}: {pluralize(len(ids), f'{kind} id')}: {join_truncated(ids, 10)}."
        for kind, ids in problems.items()
        if ids
    ]
    if lines:
        hint = "Give one response for each id that `minimed prompts` prints with the same --subset and --limit."
        raise InputError("\n".join([*lines, hint]))
    if mismatched:
        raise InputError(
            f"{path}: in {pluralize(len(mismatched), 'row')}, the prompt or context is not that of the id: "
            f"{join_truncated(mismatched)}. Was a table sorted or edited since? Take the ids from `minimed prompts` "
            "again, or remove that column if the model was asked in other words."
        )


def _read_key(path: Path, row: Row, benchmarks: Sequence[Benchmark]) -> tuple[str, str] | None:
    """Return the row's scenario and id, or None if it belongs to a scenario that is not being run.

    Raise InputError if the row is malformed, or names no scenario when there are several.
    """
    if row.fault:  # it could not be parsed
        raise InputError(f"{path}: {row} has {row.fault}. Mend it.")
    scenario, id = row.cells.get("scenario", "").strip(), row.cells.get("id", "").strip()
    if not scenario and len(benchmarks) > 1:
        raise InputError(f"{path}: {row} needs a `scenario` cell, such as {benchmarks[0].name}, as ids repeat.")
    for benchmark in benchmarks:
        if scenario in ("", benchmark.name):
            return benchmark.name, normalize_label(id) if benchmark.about.numbered else id
    return None


def locate_rows(rows: Sequence[Mapping[str, Any]], benchmarks: Sequence[Benchmark]) -> dict[str, int]:
    """Return the position of each instance's row by its id, or {} unless every instance is one of the rows.

    An id is a row's number or its cell in some column. Either counts only if each row so found holds its note.
    """
    instances = [instance for benchmark in benchmarks for instance in benchmark.asked]
    cells = [{name: format_cell(cell).strip() for name, cell in row.items() if cell is not None} for row in rows]
    if not all(instance.input.strip() for instance in instances):
        return {}
    for positions in _list_ways_to_number(cells, all(benchmark.about.numbered for benchmark in benchmarks)):
        if all(
            one.id in positions and any(one.input.strip() in cell for cell in cells[positions[one.id]].values())
            for one in instances
        ):
            return {one.id: positions[one.id] for one in instances}
    return {}


def _list_ways_to_number(cells: Sequence[Mapping[str, str]], is_numbered: bool) -> Iterator[dict[str, int]]:
    """Yield the rows' positions by their numbers, which skip empty rows, or else by each column's unique values."""
    if is_numbered:
        filled = (position for position, row in enumerate(cells) if any(row.values()))
        yield {str(number): position for number, position in enumerate(filled, 1)}
        return
    for name in dict.fromkeys(name for row in cells for name in row):
        counts = Counter(row.get(name) for row in cells)
        yield {row[name]: position for position, row in enumerate(cells) if name in row and counts[row[name]] == 1}


def list_series_rows(series: Any, data: object, benchmarks: Sequence[Benchmark]) -> list[dict[str, Any]]:
    """Return a pandas Series of predictions as rows with `id` and `response`.

    Its index is that of the DataFrame in `data`, or counts a file's rows from 0, or else holds the ids.
    """
    index, values = series.index, series.astype(object).where(series.notna(), None).tolist()
    counts_rows = index.names == [None] and set(index) == set(range(len(index)))
    if isinstance(data, FrameRows):
        theirs = data.frame.index
        is_aligned = index.names == theirs.names and index.isin(theirs).all()
        if is_aligned and (positions := locate_rows(data, benchmarks)):
            if not (index.equals(theirs) or (index.is_unique and theirs.is_unique)):
                raise InputError("`predictions`: its index or that of `data` repeats a value. Reset both indexes.")
            by_position = dict(
                enumerate(values) if index.equals(theirs) else zip(theirs.get_indexer(index), values, strict=True)
            )
            return [{"id": id, "response": by_position[at]} for id, at in positions.items() if at in by_position]
        is_unclear = counts_rows or (is_aligned and index.names == [None])
    else:
        is_unclear = counts_rows and not all(benchmark.about.numbered for benchmark in benchmarks)
    if is_unclear:
        raise InputError(
            "`predictions`: its index does not say which instance each is for. Index it by id, named `id`."
        )
    return [{"id": id + 1 if counts_rows else id, "response": value} for id, value in zip(index, values, strict=True)]
