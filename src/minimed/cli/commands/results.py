"""Define the commands that read finished runs: `compare`, `report` and `export`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from minimed.cli import options
from minimed.cli.output.terminal import print_json, print_line, print_message

if TYPE_CHECKING:
    from minimed.store.run import Run


@click.command()
@click.argument("runs", nargs=-1, required=True, metavar="RUN RUN...")
@click.option(
    "--metric",
    "metrics",
    multiple=True,
    metavar="NAME",
    help="Such as sensitivity or rouge_l. Repeat it for several.  [default: the main one]",
)
@click.option(
    "--require-no-worse", "margin", type=float, metavar="MARGIN", help="Exit 1 unless a loss of this size is ruled out."
)
@click.option("--fail-if-worse", is_flag=True, help="Exit 1 only if the second run is significantly worse.")
@options.as_json
def compare(
    runs: tuple[str, ...], metrics: tuple[str, ...], margin: float | None, fail_if_worse: bool, as_json: bool
) -> int:
    """Say whether one run is better than another.

    \b
    Examples:
      minimed compare runs/old runs/new
      minimed compare baseline.json runs/new --require-no-worse 0.03
      minimed compare baseline.json runs/new --metric sensitivity \\
          --metric specificity --fail-if-worse
    """
    from minimed.cli.output.comparison import show_comparison
    from minimed.importers.stored import open_comparable
    from minimed.results.compare.compare import compare_runs

    comparison = compare_runs(list(map(open_comparable, runs)), metrics, margin, fail_if_worse, with_hashes=as_json)
    if as_json:
        print_json(comparison)
    else:
        show_comparison(comparison)
    return 1 if comparison.gate and not comparison.passed else 0


@click.command()
@click.argument("runs", nargs=-1, required=True, metavar="RUN...")
@click.option("--out", type=Path, metavar="FILE", help="A .html, .md, .tex, .csv or .svg.  [default: RUN/report.html]")
@click.option("--metric", metavar="NAME", help="Rank and plot by this, such as sensitivity.  [default: the main one]")
@click.option("--include-private-text", is_flag=True, help="Put private notes and responses in the page.")
def report(runs: tuple[str, ...], out: Path | None, metric: str | None, include_private_text: bool) -> None:
    """Write a page on runs, or a table or plot for a paper.

    The HTML page is one file, with a browser of the responses, and the juries' calibrations and audits. An audit's
    folder may also be given as a RUN. Markdown, LaTeX and CSV hold the ranked table, and SVG the interval plot.

    \b
    Examples:
      minimed report runs/old runs/new --out report.html
      minimed report runs/old runs/new --metric sensitivity --out table.tex
    """
    from minimed.api import results
    from minimed.importers.stored import open_complete_run
    from minimed.report.rendering import PAGE_SUFFIXES

    opened = [open_complete_run(run) for run in runs]
    out = results.write_report(opened, out, include_private_text=include_private_text, metric=metric)
    if out.suffix.lower() in PAGE_SUFFIXES:
        _note_private_text(opened, "page", include_private_text)
    print_line(out)


@click.command("export")
@click.argument("run")
@click.option("--out", required=True, type=Path, metavar="PATH", help="A .csv, .jsonl or .parquet file, or a folder.")
@click.option("--include-private-text", is_flag=True, help="Put private notes, responses and ids in the table.")
@click.option("--no-text", is_flag=True, help="Leave out all text. A .json is a baseline for compare.")
def export_command(run: str, out: Path, include_private_text: bool, no_text: bool) -> None:
    """Write a run's instances as a table.

    A name with no ending makes a Hugging Face `datasets` folder.

    \b
    Examples:
      minimed export runs/mine --out results.csv
      minimed export runs/mine --out baseline.json --no-text
    """
    from minimed.importers.stored import open_complete_run
    from minimed.report.export import export

    opened = open_complete_run(run)
    export(opened, out, no_text, include_private_text)
    if not no_text:
        _note_private_text([opened], "export", include_private_text)
    print_line(out)


def _note_private_text(runs: Sequence["Run"], output: str, is_included: bool) -> None:
    if any(result.about.private for run in runs for result in run.results):
        left_out = "Private text is left out. --include-private-text puts it in."
        print_message(f"Warning: The {output} holds private notes." if is_included else left_out)
