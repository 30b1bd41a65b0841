"""Read a list of records, such as medicines with their doses, and pair the extracted records with the expected ones.

Its value is a list of dicts, by the names of the record's own fields, or None if there are no records.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from minimed.formatting import format_field_value
from minimed.tasks.extraction.responses import find_name, index_keys, name_pairs, parse_json_text
from minimed.tasks.extraction.values import NOTHING, FieldReader, is_unreadable, mark_unreadable
from minimed.types import Counts, ExtractionRules, FieldDefinition

PART_SEPARATOR = "|"
Values = dict[str, Any]  # one record


def make_reader(definition: FieldDefinition, rules: ExtractionRules) -> FieldReader:
    """Return the reader of a field of any type."""
    return (RecordsReader if definition.fields else FieldReader)(definition, rules)


def list_records(value: Any, key: str) -> list[Values]:
    """Return the records in a value. One that cannot be read counts as one record with a wrong `key`."""
    return [{key: value}] if is_unreadable(value) else value or []


def format_values(field: FieldDefinition, values: Values) -> dict[str, str]:
    """Return a field's value as text, by the name of each of its results. A record's values stand with its key."""
    if not field.fields:
        return {field.name: format_field_value(values.get(field.name), field.separator)}
    key, texts = field.fields[0].name, {}
    for name in (part.name for part in field.fields):
        items = [
            ": ".join(format_field_value(record.get(one), absent="?") for one in dict.fromkeys([key, name]))
            for record in list_records(values.get(field.name), key)
            if record.get(name) is not None
        ]
        texts[f"{field.name}.{name}"] = format_field_value(items, field.separator)
    return texts


class RecordsReader(FieldReader):
    """Reads and compares one field's records. `parts` has a reader for each of their fields, the key's first."""

    def __init__(self, definition: FieldDefinition, rules: ExtractionRules) -> None:
        super().__init__(definition, rules)
        self.parts = {field.name: FieldReader(field, rules) for field in definition.fields}
        self.key, self._names_by_key = definition.fields[0].name, index_keys(self.parts)

    def split(self, written: Any) -> Iterator[Values | None]:
        """Yield each record in a cell or a response, with its values as written. None stands for what is no record."""
        for item in written if isinstance(written, list) else [written]:
            if isinstance(item, dict):
                named = {name: value for name, value in name_pairs(item, self._names_by_key) if name}
                yield None if item and not named else named
            elif isinstance(item, str) and item.lstrip().startswith(("[", "{")):
                yield from [None] if (parsed := parse_json_text(item)) is None else self.split(parsed)
            elif isinstance(item, str):
                yield from self._split_text(item)
            elif item is not None:
                yield None

    def has_spare_key(self, cell: str) -> bool:
        """Return whether a cell of JSON has a key that names neither a field nor a unit."""
        keys = re.findall(r"""[{,]\s*+["']([^"']++)["']\s*+:""", cell)
        return any(not find_name(key, self._names_by_key) and "unit" not in key.casefold() for key in keys)

    def _split_text(self, text: str) -> Iterator[Values | None]:
        """Yield the records in a text such as "ramipril | 5 mg; aspirin | 75 mg". A line break ends a record too."""
        for line in re.split(rf"{re.escape(self.definition.separator)}|\n", "" if self.means_absent(text) else text):
            if not self.means_absent(line):
                texts = line.strip().rstrip(PART_SEPARATOR).split(PART_SEPARATOR)
                yield dict(zip(self.parts, texts, strict=False)) if len(texts) <= len(self.parts) else None

    def read_json(self, written: Any) -> Any:
        records = [
            {self.key: mark_unreadable(written)}
            if record is None
            else {name: self.parts[name].read_json(value) for name, value in record.items()}
            for record in self.split(written)
        ]
        return [record for record in records if any(value is not None for value in record.values())] or None

    def is_valid(self, value: Any) -> bool:
        return all(
            record.get(self.key) is not None and all(self.parts[name].is_valid(one) for name, one in record.items())
            for record in value or ()
        )

    def list_values(self, value: Any) -> Iterator[tuple[str, Any]]:
        for record in list_records(value, self.key):
            yield from ((f"{self.name}.{name}", one) for name, one in record.items())

    def count(self, expected: Any, extracted: Any) -> Counts:
        return _add_counts(list(self.count_each(expected, extracted).values()))

    def count_each(self, expected: Any, extracted: Any) -> dict[str, Counts]:
        pairs = list(self._pair(list_records(expected, self.key), list_records(extracted, self.key)))
        return {
            f"{self.name}.{name}": _add_counts([reader.count(one.get(name), other.get(name)) for one, other in pairs])
            for name, reader in self.parts.items()
        }

    def _pair(self, expected: Sequence[Values], extracted: Sequence[Values]) -> Iterator[tuple[Values, Values]]:
        """Yield the pairs of records, and each record that has no partner with an empty one.

        The best pairing has the most correct values, and then the fewest errors. An incorrect value is one error,
        where a missing and a spurious one are two.
        """
        # They are sorted so that the order of the records cannot decide a tie.
        expected, extracted = (sorted(some, key=_dump_record) for some in (expected, extracted))
        worth, weights = len(expected) * len(self.parts) + 1, defaultdict[tuple[int, int], int](int)
        for row, one in enumerate(expected):
            for column, other in enumerate(extracted):
                if self.parts[self.key].count(one.get(self.key), other.get(self.key)).correct:
                    for name, reader in self.parts.items():
                        counts = reader.count(one.get(name), other.get(name))
                        weights[row, column] += worth * counts.correct + counts.incorrect
        partners = _choose_partners(weights, len(expected), len(extracted))
        yield from ((one, extracted[partners[row]] if row in partners else {}) for row, one in enumerate(expected))
        yield from (({}, other) for column, other in enumerate(extracted) if column not in partners.values())


def _dump_record(record: Values) -> str:
    return json.dumps(record, sort_keys=True)


def _add_counts(counts: Sequence[Counts]) -> Counts:
    return Counts(*map(sum, zip(NOTHING, *counts, strict=True)))


def _choose_partners(weights: dict[tuple[int, int], int], rows: int, columns: int) -> dict[int, int]:
    """Return each row's column in the pairing of the greatest weight. Only the pairs that have a weight can be made."""
    partners = dict(weights.keys())
    if len(set(partners.values())) == len(weights):  # no key repeats
        return partners
    from scipy.optimize import linear_sum_assignment

    matrix = [[weights.get((row, column), 0) for column in range(columns)] for row in range(rows)]
    chosen = zip(*linear_sum_assignment(matrix, maximize=True), strict=True)
    return {int(row): int(column) for row, column in chosen if matrix[row][column]}
