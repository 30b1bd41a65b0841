"""Print the tables of `minimed count`, which show how files or rows became instances."""

from collections.abc import Mapping, Sequence
from typing import Any

from minimed.render.terminal import print_tables, print_text
from minimed.scenarios.selection import describe_drop_reason
from minimed.tables import Column, Table
from minimed.types import Origin


def show_counts(counts: Mapping[str, Any], origin: Origin) -> None:
    """Print one benchmark's counts, as `count_instances` returns them. Pinned public data also get their credit."""
    unit = next((unit for unit in ("files", "rows") if unit in counts), None)
    rows: list[tuple[str, object]] = [(unit, counts[unit])] if unit else []
    rows += [(f"  dropped: {describe_drop_reason(reason)}", n) for reason, n in counts["dropped"].items()]
    rows += [(key, counts[key]) for key in ("notes", "prompts", "instances") if key in counts]
    rows += [(f"  reference from {section}", n) for section, n in counts.get("reference_from", {}).items()]
    rows += [(f"  label {letter}", n) for letter, n in counts.get("labels", {}).items()]
    extras = {
        "leaked": "    reference is visible in the prompt",
        "repeats": "rows that repeat an earlier one",
        "helm_instances": "instances that HELM gets",
    }
    rows += [(text, counts[key]) for key, text in extras.items() if counts.get(key) is not None]
    columns = [Column("Field"), *(Column(title, "count") for title in ("Present", "Absent", "Unlabelled"))]
    print_tables(
        Table("", [Column(counts["scenario"]), Column("Count", "count")], rows),
        Table("", columns, [[name, *cells.values()] for name, cells in counts.get("fields", {}).items()]),
    )
    if origin.commit:
        print_text(f"These are the {origin.source} of commit {origin.commit[:7]}.")
        print_text(" ".join(origin.credit))


def show_conditions(conditions: Sequence[Mapping[str, Any]], heading: str, names: Sequence[str]) -> None:
    """Print a row of counts for each of several benchmarks, and their totals. Only the counts that all have appear."""
    columns = [
        {key: one[key] for key in ("rows", "repeats", "instances") if key in one}
        | one.get("labels", {})
        | {"HELM gets": one["helm_instances"] or 0}
        for one in conditions
    ]
    shared = [key for key in columns[0] if all(key in one for one in columns)]
    rows = [[name, *(one[key] for key in shared)] for name, one in zip(names, columns, strict=True)]
    total = ["total", *(sum(one[key] for one in columns) for key in shared)]
    print_tables(Table("", [Column(heading), *(Column(key, "count") for key in shared)], [*rows, total]))
