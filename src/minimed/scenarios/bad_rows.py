"""Collect a table's bad rows, and decide whether the other rows can be used without them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from minimed.data.tables.csv import ShortRow
from minimed.data.tables.rows import EXTRA_CELLS, Row
from minimed.formatting import join_truncated, pluralize


@dataclass
class BadRows:
    """The bad rows of one table. Labels and answers are in their normalised form."""

    labels: Mapping[str, str] = field(default_factory=dict)  # those that are accepted
    locations: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # by cause
    answers: Counter[str] = field(default_factory=Counter)  # of all rows, also the usable ones
    unreadable: Counter[str] = field(default_factory=Counter)  # the labels that are not accepted
    letters: set[str] = field(default_factory=set)  # of the bad rows whose label is accepted
    misaligned_rows: set[int] = field(default_factory=set)  # the lines of a CSV file with too few or too many cells
    is_misaligned: bool = False  # whether a bad row is among those
    has_repeated_id: bool = False  # whether a bad row has the id of a usable one

    def note_misaligned(self, rows: Iterable[Row]) -> Iterator[Row]:
        """Yield the rows, and keep the numbers of those that have too few or too many cells."""
        for row in rows:
            if isinstance(row, ShortRow) or row.fault == EXTRA_CELLS:
                self.misaligned_rows.add(row.number)
            yield row

    def describe(self, source: object) -> list[str]:
        """Return a line for each cause, with its rows."""
        return [
            f"{source}: {pluralize(len(locations), 'row')} with {cause}: {join_truncated(locations)}."
            for cause, locations in self.locations.items()
        ]

    def find_other_coding(self) -> str:
        """Say why the labels that were accepted are misread too, or return "".

        A column that counts from 0 where 1 is expected, or the reverse, has a number just past one end of the accepted
        ones, and never the number at the other end.
        """
        numbers = sorted(int(label) for label in self.labels if label.isdecimal())
        if len(numbers) > 1:
            low, high = numbers[0], numbers[-1]
            for outside, unused in ((low - 1, high), (high + 1, low)):
                # A -1 usually marks a row with no label.
                if outside >= 0 and self.unreadable[str(outside)] and not self.answers[str(unused)]:
                    return (
                        f"The column has {outside} and never {unused}, so all of its numbers may mean something else."
                    )
        return ""

    def find_label_bias(self, classes: Collection[str], kept: Collection[str]) -> str:
        """Say why skipping the labels that are not accepted would bias the result, or return "".

        `classes` has the letters of the fixed choices, and `kept` has the right letters of the usable rows.
        """
        if any(label and count > 1 for label, count in self.unreadable.items()):
            return "Several of them share a label, so skipping them would bias the result."
        if self.unreadable and kept and set(classes) - set(kept):
            return "One class has no usable row, so these may be its rows."
        return ""

    def find_other_bias(self, classes: Collection[str], kept: Collection[str]) -> str:
        """Say why skipping the rows would bias the result whatever their labels mean, or return ""."""
        if self.is_misaligned:
            return "Other notes may be cut too. Export the table with quotes around its text, or fix those lines."
        if self.has_repeated_id:
            return "Rows with one id may be parts of one note. Join them with `join`, or give each row its own id."
        if self.letters.intersection(classes).difference(kept):
            return "Skipping them would drop a whole class. Fix them."
        if sum(map(len, self.locations.values())) > len(kept):
            return "They are most of the table. Fix them."
        return ""
