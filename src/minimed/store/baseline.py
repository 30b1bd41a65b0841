"""Make and read baseline files, which hold a run's scores without any note, response, id or subgroup's name.

A baseline file is safe to commit, and `compare` takes it in place of the run. It has nothing to do with the trivial
baseline models, such as baseline/majority.
"""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter

from minimed.data.text import MB, parse_json, read_text
from minimed.errors import InputError
from minimed.store.migrations import reject_newer_format, upgrade_results
from minimed.store.options import list_recorded_options
from minimed.store.results import JuryStats, ModelSummary, Record, Result, Summary
from minimed.store.run import Run
from minimed.types import About, Counts, FieldDefinition, Status, Verdict

FORMAT = 1
MAX_BYTES = 200 * MB
# The fields of About that are kept, besides the options'. A new field could hold private text, so it must be listed.
KEPT_FIELDS = ("data_hash", "group", "part", "classes", "positive", "task", "protocol", "has_rare_label", "prompt_name")


@dataclass(frozen=True)
class BaselineFileRow:
    """What a baseline file keeps of one `Record`."""

    position: int  # in its scenario, from 0. It stands in for the id.
    cluster: int  # stands in for the cluster's key
    status: Status
    scores: dict[str, float | None]
    label: str  # the right class, or "" for a task without classes
    answer: str | None  # likewise only a class
    probabilities: dict[str, float]
    cost: float | None
    counts: dict[str, Counts] = field(default_factory=dict)
    flagged: str = ""
    grades: list[list[int]] = field(default_factory=list)  # of each judge in order, and empty for an invalid verdict


@dataclass(frozen=True, kw_only=True)
class BaselineFile:
    """The content of a baseline file."""

    format: int = FORMAT
    kind: Literal["baseline"]  # tells this file from other JSON
    version: str  # of the minimed that made the run
    model: str
    judges: list[str]
    results: list[Result]
    means: list[Result]
    rows: dict[str, list[BaselineFileRow]]  # by scenario
    execution_id: str = ""  # the run's, by which a gate knows it. Earlier releases stored none.


def make_baseline_file(run: Run) -> BaselineFile:
    """Return the content of a run's baseline file. It keeps labels and answers only if they are classes."""
    summary = run.summary
    rows: dict[str, list[BaselineFileRow]] = {result.scenario: [] for result in run.results}
    clusters: dict[str, int] = {}
    with_classes = {result.scenario for result in run.results if result.task.has_classes}
    for record in run.instances:
        label, answer, probabilities = "", None, {}
        if record.scenario in with_classes:
            label, answer = record.truth, record.answer
        if record.off_options is not None:  # the run has probabilities
            probabilities = record.probabilities or dict.fromkeys(record.options, 1 / len(record.options))
        cluster = clusters.setdefault(record.cluster or record.prompt, len(clusters))
        scenario_rows = rows[record.scenario]
        scenario_rows.append(
            BaselineFileRow(
                position=len(scenario_rows),
                cluster=cluster,
                status=record.status,
                scores=record.scores,
                label=label,
                answer=answer,
                probabilities=probabilities,
                cost=record.cost,
                counts=record.counts,
                flagged=record.flagged,
                grades=[list(record.verdicts[j.name].scores.values()) for j in summary.judges if record.verdicts],
            )
        )
    provider, *path = summary.model.name.replace("\\", "/").split("/")  # a folder's path may name its owner
    return BaselineFile(
        kind="baseline",
        version=summary.version,
        model=summary.model.label or "/".join([provider, *path[-1:]]),
        judges=[judge.name for judge in summary.judges],
        results=list(map(_strip_result, summary.results)),
        means=list(map(_strip_result, summary.means)),
        rows=rows,
        execution_id=summary.model.execution_id,
    )


def _strip_result(result: Result) -> Result:
    """Return a copy of a result that has only what a comparison needs, and nothing that could identify a patient."""
    # Of the jury, only what shows whether two runs were graded alike is kept, with the counts of ungraded instances.
    jury = result.jury and JuryStats(
        signature=result.jury.signature,
        rubric=result.jury.rubric,
        fallbacks=result.jury.fallbacks,
        judges=[],
        agreement=[],
        length_correlation=None,
        rubric_source=result.jury.rubric_source,
    )
    choice = result.choice if result.task.has_classes else None
    return Result(
        scenario=result.scenario,
        n=result.n,
        signature="",
        metrics=result.metrics,
        statuses=result.statuses,
        about=_strip_about(result.about),
        own_metrics=result.own_metrics,
        conditions=result.conditions,
        choice=choice and replace(choice, screening_by_group={}, thresholds=[]),  # a group could name a patient
        jury=jury,
        declared=result.declared,
        fields=result.fields,
        baseline_score=result.baseline_score,
    )


def _strip_about(about: About) -> About:
    """Return the listed parts of a description. An extracted field keeps its name, but no choices or synonyms."""
    rules = about.extraction
    if rules:
        bare = tuple(FieldDefinition(one.name, one.type) for one in rules.list_scored())
        rules = replace(rules, absent=(), fields=bare)
    kept = [option for option in list_recorded_options(about) if option.roles.baseline and option.is_set]
    fields = [*KEPT_FIELDS, *(option.roles.field for option in kept if option.roles.field)]
    options = {option.name: option.value for option in kept if not option.roles.field}
    return About(extraction=rules, options=options, **{name: getattr(about, name) for name in fields})


def read_baseline_file(path: Path) -> tuple[Summary, list[Record]]:
    """Read a baseline file as a summary and records. The records have no prompts, and their ids are their positions."""
    try:
        stored = parse_json(read_text(path, MAX_BYTES)[0])
        reject_newer_format(path, stored["format"], FORMAT)
        baseline = TypeAdapter(BaselineFile).validate_python(upgrade_results(stored))
        records = [
            record
            for result in baseline.results
            for record in _make_records(result, baseline.rows[result.scenario], baseline.judges)
        ]
    except (ValueError, LookupError, TypeError, AttributeError):
        raise InputError(f"{path}: damaged, or not a baseline. Write one with: minimed export RUN --no-text") from None
    summary = Summary(
        complete=True,
        results=baseline.results,
        means=baseline.means,
        model=ModelSummary(baseline.model, execution_id=baseline.execution_id),
        judges=list(map(ModelSummary, baseline.judges)),
        version=baseline.version,
    )
    return summary, records


def _make_records(result: Result, rows: list[BaselineFileRow], judges: list[str]) -> list[Record]:
    """Turn one scenario's rows into records without text. Raise ValueError if they do not match its result."""
    is_intact = all(
        row.position == index
        and row.scores.keys() >= {name for name, score in result.declared.items() if not score.is_aggregate}
        and row.counts.keys() == {name for name in result.fields if row.scores[name] is not None}
        for index, row in enumerate(rows)
    )
    if (
        not is_intact
        or not rows
        or len(rows) != result.n * result.about.trials
        or result.metrics.keys() != result.declared.keys()
    ):
        raise ValueError
    return [
        Record(
            scenario=result.scenario,
            id=str(row.position),
            prompt="",
            reference=row.label,
            response="",
            status=row.status,
            scores=row.scores,
            answer=row.answer,
            cluster=str(row.cluster),
            positive=result.about.positive,
            probabilities=row.probabilities,
            off_options=0.0 if row.probabilities else None,
            cost=row.cost,
            counts=row.counts,
            flagged=row.flagged,
            verdicts={
                judge: Verdict({str(axis): grade for axis, grade in enumerate(grades)})
                for judge, grades in zip(judges, row.grades, strict=False)
            },
        )
        for row in rows
    ]
