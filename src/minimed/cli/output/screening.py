"""Print what a decision on a screening task needs: its subgroups, its thresholds and its figures at a prevalence.

A subgroup is the instances that share a value in a `--by` column, such as "sex=F". Each function takes one result for
each run, by the run's name.
"""

from collections.abc import Iterable, Mapping

from minimed.cli.output.tables import print_text, show_table
from minimed.formatting import format_interval, format_mean
from minimed.store.figures import Estimate, Screening
from minimed.store.results import Result, get_class_statistics, get_screening

MAX_SUBGROUPS_SHOWN = 6  # for each `--by` column
SCREENING_HEADERS = [">sens", ">spec", ">PPV"]


def format_screening(screening: Screening | None) -> list[str]:
    """Return the cells under SCREENING_HEADERS, or none for a task without a positive class."""
    estimates = (screening.sensitivity, screening.specificity, screening.ppv) if screening else ()
    return [f"{estimate.mean:.2f}" if estimate else "none" for estimate in estimates]


def _choose_subgroups(result: Result, column: str) -> list[str]:
    """Return the names of a column's subgroups. Of many, only the lowest-scoring and the highest-scoring are shown."""
    estimates = {name: group.metrics[result.main.name] for name, group in result.groups_by(column).items()}
    means = {name: estimate.mean for name, estimate in estimates.items() if estimate.mean is not None}
    ordered = sorted(means, key=means.__getitem__)
    return list(means) if len(means) <= MAX_SUBGROUPS_SHOWN else [ordered[0], ordered[-1]]


def show_subgroups(results: Mapping[str, Result]) -> None:
    """Print each subgroup's main score and screening figures. One run gets its interval, and several a row each."""
    first, rows, notes = next(iter(results.values())), [], []
    for column in first.about.by:
        chosen = {name for result in results.values() for name in _choose_subgroups(result, column)}
        names = first.groups_by(column)
        rows += [row for name in names if name in chosen for row in _make_subgroup_rows(name, results)]
        if left_out := len(names.keys() - chosen):
            notes.append(f"This leaves out {left_out} of the {len(names)} groups of {column}. The report has them all.")
    if not rows:
        return
    headers = ["group", ">n", f">{first.main.name}", ">95% interval"]
    if len(results) > 1:
        headers = ["group and run", ">n", f">{first.main.name}"]
    print_text()
    show_table(headers + (SCREENING_HEADERS if get_screening(first) else []), rows)
    for note in notes:
        print_text(note)


def _make_subgroup_rows(name: str, results: Mapping[str, Result]) -> list[list[object]]:
    rows: list[list[object]] = []
    for run, result in results.items():
        if group := result.slices.get(name):
            estimate = group.metrics[result.main.name]
            by_group = get_class_statistics(result).screening_by_group if get_screening(result) else {}
            screening = format_screening(by_group.get(name))
            if len(results) == 1:
                rows.append([name, group.n, format_mean(estimate.mean), format_interval(estimate.ci), *screening])
            else:
                rows.append([f"{name}  {run}", group.n, format_mean(estimate.mean), *screening])
    return rows


def show_given_threshold(results: Iterable[Result]) -> None:
    """Print the threshold of one command's results, if it had one."""
    for threshold in {result.about.threshold for result in results} - {None}:
        print_text(
            f"\nFor sensitivity, specificity and PPV, a note is flagged if its probability is at least {threshold}."
        )


def show_thresholds(result: Result) -> None:
    """Print the thresholds from which a run could choose, unless it was given one."""
    if not get_screening(result) or result.about.threshold is not None:
        return
    if choices := get_class_statistics(result).thresholds:
        rows = (
            [f"{one.target:.0%}", one.threshold, f"{one.sensitivity:.3f}", f"{one.specificity:.3f}"] for one in choices
        )
        print_text()
        show_table(["sensitivity wanted", ">--threshold", ">sensitivity", ">specificity"], rows)
        print_text("A threshold looks better on the notes that chose it. Confirm it on others.")


def show_prevalence(results: Mapping[str, Result]) -> None:
    """Print the predictive values and the alerts of the runs that were given a prevalence."""
    screenings = {run: get_screening(result) for run, result in results.items()}
    projected = {run: one.at_prevalence for run, one in screenings.items() if one and one.at_prevalence}
    if not projected:
        return
    rows = (
        [run, _format_estimate(one.ppv, 2), _format_estimate(one.npv, 3), _format_estimate(one.alerts_per_1000, 0)]
        for run, one in projected.items()
    )
    print_text()
    show_table(
        [f"at {100 * next(iter(projected.values())).prevalence:g}% prevalence", ">PPV", ">NPV", ">alerts per 1,000"],
        rows,
    )


def _format_estimate(estimate: Estimate | None, digits: int) -> str:
    if not estimate or not estimate.ci:
        return "none"
    return f"{estimate.mean:.{digits}f} ({estimate.ci[0]:.{digits}f}-{estimate.ci[1]:.{digits}f})"
