"""What a run stored by version 0.1 lacks, filled in as it is opened. Its files are left as they are."""

import re
from dataclasses import replace
from functools import cached_property

from minimed.judges.rubric import Rubric
from minimed.metrics.registry import SCORES
from minimed.scenarios.loading import described, headline_named
from minimed.store.results import Record, Result
from minimed.store.run import Run
from minimed.types import JURY, Score, find_yes_option
from minimed.warnings import make_warning, sort_warnings

PATH_IN_WARNING = re.compile(r"^(?!\d[\d,]* notes?:).*: (?=not UTF-8|Excel probably cut)", re.DOTALL)


class _Upgraded(Run):
    @cached_property
    def instances(self) -> list[Record]:
        scenarios = {result.scenario: headline_named(result.scenario) for result in self.results}
        positives = {result.scenario: result.about.positive for result in self.results}
        records = []
        for stored in Run(self.folder, self.summary).instances:
            record = replace(stored, positive=positives.get(stored.scenario, ""))
            scenario = scenarios.get(record.scenario)
            records.append(replace(record, cluster=scenario.cluster_of(record.instance)) if scenario else record)
        return records


def upgraded(run: Run) -> Run:
    summary = run.summary
    if not summary.version.startswith("0.1.") or isinstance(run, _Upgraded):
        return run
    model, notices = (
        summary.model,
        [*(make_warning("other", text=text) for text in summary.warnings), make_warning("outdated_scores")],
    )
    if model.name.startswith("hf/"):
        model = replace(model, outdated=sum(result.n for result in summary.results))
        notices.append(make_warning("outdated_responses", model.name))
    summary = replace(
        summary,
        results=list(map(_described, summary.results)),
        means=list(map(_described, summary.means)),
        model=model,
        notices=sort_warnings(notices),
    )
    return _Upgraded(run.folder, summary)


def _described(result: Result) -> Result:
    """It stored no declarations, so its scenarios, rubric and metrics are asked for theirs."""
    rubric = Rubric("", "")  # all of its rubrics had the default axes and scale
    known = {JURY: rubric.declares, **SCORES}
    warnings = tuple(PATH_IN_WARNING.sub("The table: ", warning) for warning in result.about.warnings)
    about = described(result.scenario, result.about)
    return replace(
        result,
        about=replace(about, warnings=warnings, positive=about.positive or find_yes_option(result.choices)),
        jury=result.jury and replace(result.jury, axes=rubric.axes, scale=rubric.scale),
        declared={name: known.get(name, Score(name)) for name in result.metrics},
        notices=tuple(make_warning("other", text=text) for text in result.warnings),
    )
