"""Match instances to the rows of the DataFrame that they came from, so that its index can be used."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from minimed.data.tables.rows import format_cell
from minimed.errors import InputError
from minimed.option_parsers import FrameRows
from minimed.types import Benchmark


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
