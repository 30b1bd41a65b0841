"""One self-contained page on one or several runs."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from minimed.analysis.audit import audit_of
from minimed.analysis.comparison import Comparison, compare_runs, run_labels
from minimed.analysis.curves import Curves, curves
from minimed.analysis.notices import BACKGROUND, BIASING, merged
from minimed.errors import InputError
from minimed.judges.checks import CHECKS
from minimed.report.instances import browser_rows
from minimed.report.methods import methods, standing_caveats
from minimed.report.rendering import write_page
from minimed.report.trust import audit_methods, trust_in
from minimed.scenarios.counts import DROPS
from minimed.store.results import Notice, Result
from minimed.store.run import Run


@dataclass(frozen=True)
class Entry:
    """One run's part in a scenario's section."""

    number: int
    label: str
    result: Result
    conditions: list[Result]
    curves: list[tuple[str, Curves]]  # with the condition's name, if there are several


@dataclass(frozen=True)
class Section:
    """Results that share a plot, as they share the data and the metric."""

    name: str
    metric: str
    axis: tuple[float, float]
    entries: list[Entry]
    caveats: list[str]


def write_report_page(runs: Sequence[Run], audits: Sequence[Run], out: Path, include_private_text: bool) -> None:
    """With no run of a model, the page is on the audits, and its instances are theirs."""
    shown = runs or audits
    labels = run_labels(shown)
    comparison, refusal = _comparison(runs)
    trust = trust_in(shown, labels, list(map(audit_of, audits)))
    paragraphs = [methods(run.summary, trust.methods(run, label)) for run, label in zip(runs, labels, strict=False)]
    write_page(
        out,
        "page.html",
        "browser.js",
        labels=labels,
        sections=_sections(runs, labels) if runs else [],
        comparison=comparison,
        refusal=refusal,
        warnings=merged(("", notice) for run in runs for notice in run.summary.notices),
        summaries=[run.summary for run in shown],
        trust=trust,
        checks=CHECKS,
        methods=paragraphs or list(map(audit_methods, trust.audits)),
        rows=browser_rows(shown, include_private_text),
        private=any(result.about.private for run in shown for result in run.results),
        include_private_text=include_private_text,
        drops=DROPS,
    )


def _comparison(runs: Sequence[Run]) -> tuple[Comparison | None, str]:
    """The comparison, or why there is none."""
    if len(runs) < 2:
        return None, ""
    try:
        return compare_runs(runs, None, with_their_warnings=False), ""
    except InputError:
        # The error itself names folders and servers, which a page that is sent around should not.
        return None, "These runs differ in their data, jury or rubric, so their scores cannot be compared."


def _sections(runs: Sequence[Run], labels: Sequence[str]) -> list[Section]:
    alike: defaultdict[tuple[str, str, str], list[Entry]] = defaultdict(list)
    for number, (label, run) in enumerate(zip(labels, runs, strict=True)):
        for result in run.summary.headlines:
            conditions = run.summary.conditions_of(result)
            entry = Entry(number, label, result, conditions, _curves(run, conditions or [result]))
            alike[result.scenario, result.about.data_hash, result.main.name].append(entry)
    return [
        Section(name, metric, _axis(metric, entries), entries, _caveats(entries))
        for (name, _, metric), entries in alike.items()
    ]


def _curves(run: Run, results: Sequence[Result]) -> list[tuple[str, Curves]]:
    drawn = []
    for result in results:
        if found := curves([record for record in run.instances if record.scenario == result.scenario]):
            drawn.append((result.about.part if len(results) > 1 else "", found))
    return drawn


def _axis(metric: str, entries: Sequence[Entry]) -> tuple[float, float]:
    estimates = [entry.result.metrics[metric] for entry in entries]
    ends = [end for estimate in estimates for end in estimate.ci or (estimate.mean,)]
    return entries[0].result.main.scale or (min(0, *ends), max(1, *ends))


def _caveats(entries: Sequence[Entry]) -> list[str]:
    owners: defaultdict[Notice, list[str]] = defaultdict(list)
    for entry in entries:
        result = entry.result
        of_data = [Notice(BIASING, text) for part in (result, *entry.conditions) for text in part.about.warnings]
        standing = [Notice(BACKGROUND, text) for text in standing_caveats(result)]
        for notice in dict.fromkeys([*result.notices, *of_data, *standing]):
            owners[notice].append(entry.label)
    return merged(("" if len(who) == len(entries) else ", ".join(who), notice) for notice, who in owners.items())
