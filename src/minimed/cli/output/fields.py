"""Print the fields of an extraction in the terminal, with one row for each."""

from collections.abc import Sequence

from minimed.analysis.compare.paired_tests import LeaderboardRow
from minimed.cli.output.tables import print_text, shorten_names, show_table
from minimed.formatting import format_estimate
from minimed.store.figures import Estimate
from minimed.store.results import Result

RUNS_IN_A_TABLE, CELL_WIDTH = 3, 19  # what fits in 80 columns


def _format_ratio(estimate: Estimate | None, with_interval: bool = False) -> str:
    """Format precision, recall or F1. It is "none" if there was no value to divide by."""
    return format_estimate(estimate.mean, estimate.ci if with_interval else None, 2) if estimate else "none"


def show_fields(result: Result) -> None:
    """Print one run's counts, precision, recall and F1 for each field."""
    rows = [
        [
            name,
            "/".join(map(str, field.counts.values())),
            _format_ratio(field.precision),
            _format_ratio(field.recall),
            _format_ratio(field.f1, with_interval=True),
        ]
        for name, field in result.fields.items()
    ]
    print_text()
    show_table([f"field of {result.title}", ">cor/inc/mis/spu", ">precision", ">recall", ">F1 (95% interval)"], rows)
    print_text("The counts are of correct, incorrect, missing and spurious values.")


def show_field_scores(ranking: Sequence[LeaderboardRow]) -> None:
    """Print each field's F1 and its interval, with a column for each run. Other tasks print nothing."""
    if not ranking[0].fields:
        return
    labels = shorten_names([row.run for row in ranking], CELL_WIDTH)
    for start in range(0, len(ranking), RUNS_IN_A_TABLE):
        part = slice(start, start + RUNS_IN_A_TABLE)
        rows = [
            [name, *(_format_ratio(row.fields[name].f1, with_interval=True) for row in ranking[part])]
            for name in ranking[0].fields
        ]
        print_text()
        show_table(["F1 of field", *(f">{label}" for label in labels[part])], rows)
