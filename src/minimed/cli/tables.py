"""Results on standard output, within 80 columns."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from minimed.cli.terminal import inert, tell
from minimed.errors import counted
from minimed.scenarios.counts import DROPS
from minimed.types import FLOORED, Origin

if TYPE_CHECKING:
    from minimed.analysis.comparison import Comparison
    from minimed.analysis.differences import Difference
    from minimed.runs.forecast import Forecast
    from minimed.store.results import Estimate, JuryStats, Result, Summary

WIDTH = 80
MOST_GROUPS = 6


def _console() -> Console:
    return Console(width=min(WIDTH, Console().width), highlight=False)


def say(text: str = "") -> None:
    _console().print(Text(inert(text)))


def show_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A header that starts with ">" is right-aligned. Only the first column gives way when space is short."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for number, header in enumerate(headers):
        right = header.startswith(">")
        table.add_column(
            header.lstrip(">"), justify="right" if right else "left", overflow="fold", no_wrap=right and number > 0
        )
    for row in rows:
        table.add_row(*(Text(inert(cell)) for cell in row))
    _console().print(table)


def _interval(ci: tuple[float, float] | None, sign: str = "") -> str:
    return f"{ci[0]:{sign}.3f} to {ci[1]:{sign}.3f}" if ci else ""


def _tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{n:,} {cause.replace('_', ' ')}" for cause, n in counts.items())


def _words(part: str) -> str:
    return part.replace("_", " ")


def _metric_row(name: str, n: object, metric: str, estimate: Estimate) -> list[object]:
    return [name, n, metric, f"{estimate.mean:.3f}", _interval(estimate.ci)]


def _main_row(result: Result, name: str) -> list[object]:
    row = _metric_row(name, result.n, result.main.name, result.metrics[result.main.name])
    if result.choice:
        row.append(f"{result.choice.majority:.3f}")
    return row


def _result_rows(result: Result) -> Iterator[list[object]]:
    main, *others = result.declared.values()
    name = f"{result.title}, mean of {result.conditions} conditions" if result.conditions else result.title
    yield _main_row(result, name)
    for score in others:
        if score.prominence != "detail":
            yield _metric_row("", "", score.name, result.metrics[score.name])
    if screening := result.choice and result.choice.screening:
        for figure in ("sensitivity", "specificity", "ppv"):
            found = getattr(screening, figure)
            yield _metric_row("", "", figure, found) if found else ["", "", figure, "none"]
    if result.choice and result.choice.auroc:
        yield _metric_row("", "", "auroc", result.choice.auroc)
    for status in FLOORED:
        if n := result.statuses.get(status):
            yield [f"  {status}", n]
    if answered := result.slices.get("answered"):
        yield _metric_row("  without them", answered.n, main.name, answered.metrics[main.name])
    for name in groups_to_show(result):
        yield _metric_row(f"  {name}", result.slices[name].n, main.name, result.slices[name].metrics[main.name])


def groups_to_show(result: Result) -> list[str]:
    """Of a column with many groups, the lowest and the highest. The report has them all."""
    names: list[str] = []
    for column in result.about.by:
        means = {name: group.metrics[result.main.name].mean for name, group in result.groups_by(column).items()}
        ordered = sorted(means, key=means.__getitem__)
        names += means if len(means) <= MOST_GROUPS else (ordered[0], ordered[-1])
    return names


def show_summary(summary: Summary) -> None:
    results = summary.headlines
    rows: list[list[object]] = []
    for result in results:
        rows += _result_rows(result)
        rows += [
            _main_row(part, f"- {_words(part.about.part or part.scenario)}") for part in summary.conditions_of(result)
        ]
    headers = ["scenario", ">n", "metric", ">mean", ">95% interval"]
    if any(result.choice for result in results):
        headers.append(">majority")
    on_helms_subset = all(result.about.subset == "helm" for result in results)
    say(f"{summary.model.name} (HELM's subset)" if on_helms_subset else summary.model.name)
    show_table(headers, rows)
    for result in results:
        if result.jury:
            _show_jury(result.scenario, result.jury)
    if unparsed := sum(result.choice.unparsed for result in results if result.choice):
        say(f"\n{counted(unparsed, 'reply')} gave no single answer (unparsed).")
    masses = [
        f"{r.choice.off_options:.1%} ({r.scenario})" for r in results if r.choice and r.choice.off_options is not None
    ]
    if masses:
        say(f"Probability that fell on no option: {', '.join(masses)}.")


def _show_jury(scenario: str, jury: JuryStats) -> None:
    rows = []
    for judge in jury.judges:
        mean = f"{judge.score.mean:.3f}" if judge.score else ""
        rows.append([judge.name, judge.method, mean, judge.repaired, sum(judge.invalid.values())])
    say()
    show_table([f"judge of {scenario}", "scored by", ">mean", ">repaired", ">invalid"], rows)
    if invalid := sum((Counter(judge.invalid) for judge in jury.judges), Counter[str]()):
        say(f"Invalid verdicts: {_tally(invalid)}.")
    why = f": {_tally(jury.fallbacks)}" if jury.fallbacks else ""
    say(f"{counted(sum(jury.fallbacks.values()), 'instance')} took the {jury.floor} fallback{why}.")


def show_notes(summary: Summary) -> None:
    from minimed.analysis.notices import warnings_of

    for warning in warnings_of(summary):
        tell(f"Warning: {warning}")
    uses = [summary.model, *summary.judges]
    new, folder, cache = (sum(getattr(use, key) for use in uses) for key in ("received", "from_folder", "from_cache"))
    reused = f" ({folder:,} from the run folder, {cache:,} from the cache)" if folder + cache else ""
    tell(f"Replies: {new:,} new, {folder + cache:,} reused{reused}.")
    tell(f"Saved in {summary.folder}")


def show_counts(counts: Mapping[str, Any], origin: Origin) -> None:
    unit = next((unit for unit in ("files", "rows") if unit in counts), None)
    rows: list[tuple[str, object]] = [(unit, counts[unit])] if unit else []
    rows += [(f"  dropped: {DROPS[reason]}", n) for reason, n in counts["dropped"].items()]
    rows.append(("instances", counts["instances"]))
    rows += [(f"  reference from {section}", n) for section, n in counts.get("reference_from", {}).items()]
    rows += [(f"  label {letter}", n) for letter, n in counts.get("labels", {}).items()]
    extras = {
        "leaked": "  reference stands in its own prompt",
        "repeats": "rows that repeat an earlier one",
        "helm_instances": "instances that HELM gets",
    }
    rows += [(text, counts[key]) for key, text in extras.items() if counts.get(key) is not None]
    show_table([inert(counts["scenario"]), ">count"], ((text, f"{n:,}") for text, n in rows))
    if origin.commit:
        say(f"These are the {origin.source} of commit {origin.commit[:7]}.")
        say(" ".join(origin.credit))


def show_conditions(conditions: Sequence[Mapping[str, Any]], parts: Sequence[str]) -> None:
    rows = [[c["rows"], c["repeats"], c["instances"], *c["labels"].values(), c["helm_instances"]] for c in conditions]
    named = [[_words(part), *row] for part, row in zip(parts, rows, strict=True)]
    headers = [
        "condition",
        ">rows",
        ">repeats",
        ">instances",
        *(f">{letter}" for letter in conditions[0]["labels"]),
        ">HELM gets",
    ]
    show_table(headers, [*named, ["total", *map(sum, zip(*rows, strict=True))]])


def show_forecast(forecast: Forecast) -> None:
    show_table(["scenario", ">instances"], forecast.instances.items())
    say()
    show_table(
        ["model", ">instances", ">cached", ">requests", ">tokens in", ">most out"],
        (
            [d.model, *(f"{n:,}" for n in (d.instances, d.cached, d.requests, d.input_tokens, d.max_output_tokens))]
            for d in forecast.models
        ),
    )
    say()
    for demand in forecast.models:
        data = ", ".join(f"{name} ({privacy})" for name, privacy in demand.data.items())
        say(f"{' and '.join(demand.hosts) or 'This process'} would get {data} for {demand.model}.")
    say("Tokens are estimated at four characters each. Nothing was sent.")


def _p(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def show_comparison(comparison: Comparison) -> None:
    for scenario in dict.fromkeys(standing.scenario for standing in comparison.leaderboard):
        standings = [standing for standing in comparison.leaderboard if standing.scenario == scenario]
        pairs = [pair for pair in (*comparison.means, *comparison.comparisons) if pair.scenario == scenario]
        say(f"{scenario}: {standings[0].metric} on {counted(standings[0].n, 'shared instance')}")
        show_table(["run", ">mean", ">95% interval"], ([s.run, f"{s.mean:.3f}", _interval(s.ci)] for s in standings))
        say()
        parts = [pair for pair in comparison.comparisons if pair.group == scenario]
        if len(pairs) > 1:
            _show_pairs("pair", [(f"{pair.b} minus {pair.a}", pair) for pair in pairs])
        else:
            pair = pairs[0]
            if parts:
                _show_pairs("condition", [(_words(part.part or part.scenario), part) for part in parts])
            test = {
                "mcnemar_exact": "exact McNemar test",
                "sign_flip": "paired sign-flip test",
                "delong": "DeLong's test",
                "permutation": "paired permutation test",
            }[pair.test]
            say(f"{pair.b} minus {pair.a}: {pair.difference:+.3f} ({_interval(pair.ci, '+')})")
            say(f"Wins {pair.wins}, ties {pair.ties}, losses {pair.losses}. p: {_p(pair.p)} ({test}).")
        if detectable := max(pair.detectable or 0 for pair in pairs):
            say(f"This n can detect a difference of about {detectable:.3f} or more.")
        say()
    for warning in dict.fromkeys(comparison.warnings):
        tell(f"Warning: {warning}")
    for conclusion in comparison.conclusions:
        say(conclusion)


def _show_pairs(title: str, pairs: Sequence[tuple[str, Difference]]) -> None:
    show_table(
        [title, ">difference", ">95% interval", ">p (Holm)", ">win/tie/loss"],
        (
            [name, f"{p.difference:+.3f}", _interval(p.ci, "+"), _p(p.p_holm), f"{p.wins}/{p.ties}/{p.losses}"]
            for name, p in pairs
        ),
    )
    say()
