"""Print one run's results: its tables, token usage and warnings."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from minimed.cli.output.terminal import print_message
from minimed.formatting import format_count, format_dollars, format_seconds
from minimed.render.terminal import print_tables, print_text
from minimed.results.compare.inputs import label_runs
from minimed.results.tables import make_groups_table, make_jury_table
from minimed.store.results import Summary
from minimed.store.run import Run
from minimed.store.shown import ShownRun, make_scores_table, show_alone
from minimed.tables import Table
from minimed.types import Notice
from minimed.warnings import MAX_BRIEF_WARNINGS, summarize_warnings


def list_shown_runs(summary: Summary) -> list[ShownRun]:
    """Return a complete run's part in each of its scenarios."""
    run = Run(Path(summary.folder), summary)
    return show_alone(summary, lambda: run.instances)


def show_summary(summary: Summary) -> None:
    """Print a complete run's scores, then each scenario's groups, its task's tables and its judges, and the usage."""
    runs = list_shown_runs(summary)
    on_helms_subset = all(run.result.about.subset == "helm" for run in runs)
    title = f"{summary.model.title} (HELM's subset)" if on_helms_subset else summary.model.title
    tables = [make_scores_table(title, runs, "terminal")]
    for run in runs:
        result = run.result
        own = [make_groups_table([run]), *result.task.make_tables([run], "terminal")]
        if len(runs) > 1 and any(not table.title and (table.rows or table.notes) for table in own):
            tables.append(Table("", notes=[f"On {result.scenario}:"]))
        tables += [*own, make_jury_table(result.scenario, result.jury, "terminal")] if result.jury else own
    print_tables(*tables)
    show_usage(summary)


def show_usage(summary: Summary) -> None:
    """Print the evaluated model's tokens, cost and median latency, and the judges' cost."""
    usage = summary.model.usage
    sentences = []
    if usage.input_tokens is not None:
        sentences.append(f"Tokens: {format_count(usage.input_tokens)} in, {format_count(usage.output_tokens)} out.")
    if usage.median_seconds is not None:
        sentences.append(
            f"Cost: {format_dollars(usage.cost)}. A response takes {format_seconds(usage.median_seconds)} s."
        )
    if summary.judges:
        costs = [judge.usage.cost for judge in summary.judges]
        sentences.append(f"The judges' cost: {format_dollars(None if None in costs else sum(filter(None, costs)))}.")
    if sentences:
        print_text(" ".join(sentences))


def show_warnings(warnings: Iterable[tuple[str, Notice]], is_complete: bool = False) -> None:
    """Print the most severe warnings, or with `is_complete` each of them."""
    for line in summarize_warnings(warnings, None if is_complete else MAX_BRIEF_WARNINGS):
        print_message(line)


def show_requirements(runs: Sequence[Run]) -> None:
    """Print whether each threshold of `--require` was met. If there are several runs, each line names its run."""
    for run, label in zip(runs, label_runs(runs), strict=True):
        for requirement in run.summary.requirements:
            print_text(f"{label}: {requirement.sentence}" if len(runs) > 1 else requirement.sentence)


def show_request_counts(runs: Sequence[Run]) -> None:
    """Print how many responses were new and how many were reused, and where the runs were saved."""
    models = [model for run in runs for model in (run.summary.model, *run.summary.judges)]
    new, folder, cache = (
        sum(getattr(model, key) for model in models) for key in ("received", "from_folder", "from_cache")
    )
    reused = f" ({folder:,} from the run folder, {cache:,} from the cache)" if folder + cache else ""
    print_message(f"Responses: {new:,} new, {folder + cache:,} reused{reused}.")
    # The folders are written so that they can be pasted after `minimed report`.
    print_message(f"Saved in {runs[0].folder if len(runs) == 1 else _format_folders([run.folder for run in runs])}")


def _format_folders(folders: Sequence[Path]) -> str:
    """Return the folders as shell arguments: "parent/*" if that matches exactly these, or else all their paths."""
    parent = folders[0].parent
    if set(parent.glob("[!.]*")) == set(folders):
        return str(parent / "*")
    return " ".join(map(str, folders))
