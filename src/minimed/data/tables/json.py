"""Read table rows from records, which have named fields: JSON objects, the rows of a dataset, or dicts."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain, islice
from typing import Any, TextIO

from minimed.data.objects import format_object
from minimed.data.tables.csv import read_lines
from minimed.data.tables.rows import (
    HEADER_SEARCH_ROWS,
    MAX_CELL,
    MAX_COLUMNS,
    Columns,
    Row,
    format_cell,
    make_size_error,
    normalize_column,
)
from minimed.data.text import parse_json
from minimed.errors import InputError


class JsonObject(tuple[tuple[str, Any], ...]):
    """A JSON object as a tuple of (key, value) pairs. A dict would hide a repeated key."""


Records = Iterator[tuple[str, Sequence[tuple[str, Any]]]]  # each record's location, and its (key, value) pairs


def read_json_records(file: TextIO, columns: Columns) -> Records:
    """Return the records of a JSONL or JSON file. Its first lines decide which of the two it is."""
    first_line = next(line for line in iter(lambda: file.readline(MAX_CELL), "") if line.strip()).strip()
    following = file.read(4096).lstrip()
    file.seek(0)
    # In JSONL, the first line is a whole object, and the next line starts another.
    if first_line.startswith("{") and not first_line.endswith(("[", "{", ",")) and following.startswith("{"):
        return _read_json_lines(file, columns.source)
    try:
        items = _find_records(parse_json(file.read(), object_pairs_hook=JsonObject), columns)
    except ValueError as error:
        raise InputError(f"{columns.source}: {error}. Export it again.") from None
    if non_objects := [number for number, item in enumerate(items, 1) if not isinstance(item, JsonObject)]:
        raise InputError(f"{columns.source}: item {non_objects[0]} is not a JSON object. Give one object for each row.")
    return ((f"item {number}", item) for number, item in enumerate(items, 1))


def _find_records(document: Any, columns: Columns) -> list[Any]:
    """Return the list of records in a JSON document.

    The document may be an array of records, a single record, an object whose values are all records, or an object that
    holds one array of records. In the third case, each record gets its key as the field `key`, unless it has one.
    """
    if not isinstance(document, JsonObject):
        return list(document)
    if columns.count_found([key for key, _ in document]):
        return [document]
    if all(isinstance(value, JsonObject) for _, value in document):
        return [value if "key" in dict(value) else JsonObject((("key", key), *value)) for key, value in document]
    arrays = [value for _, value in document if isinstance(value, list) and value and isinstance(value[0], JsonObject)]
    if len(arrays) > 1:
        raise ValueError("more than one array could be the rows")
    return arrays[0] if arrays else [document]


def _read_json_lines(file: TextIO, source: object) -> Records:
    """Yield the record on each line of a JSONL file. A blank line gives an empty record."""
    for number, line in enumerate(read_lines(file, source), 1):
        try:
            record = parse_json(line, object_pairs_hook=JsonObject) if line.strip() else JsonObject()
            if not isinstance(record, JsonObject):
                raise ValueError("not a JSON object")
        except ValueError as error:
            raise InputError(f"{source}: line {number} is {error}. Put one object on each line.") from None
        yield f"line {number}", record


def read_records(records: Records, columns: Columns) -> Iterator[Row]:
    """Yield a Row for each record that is not empty.

    The keys of the first records serve as the header. A column's name may be a path into a nested field.
    """
    non_empty = ((location, pairs) for location, pairs in records if any(_to_text(value) != "" for _, value in pairs))
    first_records = list(islice(non_empty, HEADER_SEARCH_ROWS))
    if not first_records:
        return
    header = list(dict.fromkeys(str(key) for _, pairs in first_records for key, _ in pairs))
    paths = {name: _split_path(name, header) for name in (*columns.required, *columns.optional)}
    top_level = replace(
        columns,
        required=list(dict.fromkeys(paths[name][0] for name in columns.required)),
        optional=[paths[name][0] for name in columns.optional],
    )
    top_level.require(header)
    locate = lru_cache(top_level.locate)  # most records have the same keys
    for number, (location, pairs) in enumerate(chain(first_records, non_empty), 1):
        if len(pairs) > MAX_COLUMNS:
            raise make_size_error(columns.source, location or f"row {number}")
        positions = locate(tuple(str(key) for key, _ in pairs))
        cells, nested = {}, []
        for name, (root, steps) in paths.items():
            value = _follow_path(pairs[positions[root]][1], steps) if root in positions else None
            if _is_null(value):
                continue
            is_list = name in columns.lists and _is_sequence(value)
            text = _list_to_text(value) if is_list else _to_text(value)
            if name in columns.objects and (isinstance(value, JsonObject | Mapping) or is_list):
                text = format_object(_restore_dicts(value))
            if text is None:
                nested.append(name)
            else:
                cells[name] = text
        yield Row(number, cells, location, f"a list or an object where text belongs, in {nested[0]}" if nested else "")


def _restore_dicts(value: Any) -> Any:
    """Return a value with a dict in place of each JsonObject."""
    if isinstance(value, JsonObject):
        return {key: _restore_dicts(item) for key, item in value}
    return list(map(_restore_dicts, value)) if isinstance(value, list) else value


def _split_path(name: str, header: Sequence[str]) -> tuple[str, list[str]]:
    """Split a column name such as `options.A` or `options[0]` into a record's key and the steps to a nested value.

    The name stays whole if the header has a column with exactly that name.
    """
    if normalize_column(name) in map(normalize_column, header):
        return name, []
    root, *steps = re.findall(r"""[^.\[\]'"]+""", name) or [name]
    return root, steps


def _follow_path(value: Any, path: Sequence[str]) -> Any:
    """Return the nested value that these keys and list indices lead to, or None if there is none."""
    for step in path:
        if isinstance(value, JsonObject | Mapping):
            value = dict(value).get(step)
        elif _is_sequence(value) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return None
    return value


def _is_sequence(value: object) -> bool:
    # A DataFrame that was read from Parquet holds its lists as NumPy arrays.
    return isinstance(value, list | tuple) or bool(getattr(value, "ndim", 0))


def _is_null(value: object) -> bool:
    # pandas marks a missing value with NaN.
    return value is None or (isinstance(value, float) and value != value)


def _list_to_text(values: Any) -> str | None:
    """Return a list of plain values or of flat objects as JSON, with each value as text. Otherwise return None."""
    if len(values) and all(isinstance(one, JsonObject | Mapping) for one in values):
        objects = [{str(key): _to_text(value) for key, value in dict(one).items()} for one in values]
        return None if any(None in one.values() for one in objects) else json.dumps(objects, ensure_ascii=False)
    texts = list(map(_to_text, values))
    return None if None in texts else json.dumps(texts, ensure_ascii=False)


def _to_text(value: object) -> str | None:
    """Return a value as the text of a cell. A null gives "", and a list or an object gives None."""
    if _is_sequence(value) or isinstance(value, dict):
        return None
    return "" if _is_null(value) else format_cell(value)
