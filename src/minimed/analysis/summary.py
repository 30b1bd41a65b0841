"""From scored instances to a summary."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from minimed.analysis.choices import summarize_classes
from minimed.analysis.diagnostics.judges import describe_failed_judge
from minimed.analysis.diagnostics.results import find_result_warnings, find_run_warnings
from minimed.analysis.jury import summarize_jury
from minimed.analysis.signature import make_signature
from minimed.analysis.subgroups import count_gap_tests, find_gap_warnings, find_subgroups
from minimed.judges.rubric import Rubric
from minimed.metrics.probabilities import BRIER
from minimed.stats.inference import estimate_ci
from minimed.stats.sampling import SampleDesign
from minimed.store.results import Estimate, ModelSummary, Record, Result, Slice, Summary
from minimed.types import UNANSWERED, About, Funnel, Procedure, Score, digest
from minimed.warnings import sort_warnings


@dataclass(frozen=True)
class GradedBenchmark:
    scenario: str
    about: About
    choices: Mapping[str, str]
    records: Sequence[Record]
    declared: Sequence[Score]
    rubric: Rubric | None
    own_metrics: tuple[str, ...] = ()
    conditions: int | None = None

    @property
    def classes(self) -> Sequence[str]:
        return tuple(self.choices) or self.about.classes


def summarize_run(
    scored: Sequence[GradedBenchmark],
    model: ModelSummary,
    judges: list[ModelSummary],
    failures: Sequence[str],
    spent: Container[str],
) -> Summary:
    """`spent` are the flags that a warning must not advise."""
    groups: defaultdict[str, list[GradedBenchmark]] = defaultdict(list)
    for part in scored:
        groups[part.about.group or part.scenario].append(part)
    wholes = [_pool(name, parts) if len(parts) > 1 else parts[0] for name, parts in groups.items()]
    problems = tuple(failures or _unusable(wholes, judges, spent))
    notices = sort_warnings(find_run_warnings(model, judges, spent))
    tests = sum(count_gap_tests(whole.records, whole.about) for whole in wholes)

    def result_of(part: GradedBenchmark) -> Result:
        result = _unscored(part, model, judges)
        if problems:
            return result
        result = _scored(result, part, judges)
        found = list(find_result_warnings(result, part.records, model, spent))
        if any(part is whole for whole in wholes):  # a single condition would be one more chance of a false alarm
            found += find_gap_warnings(part.records, part.about, result.main, tests)
        return replace(
            result, warnings=tuple(notice.text for notice in sort_warnings(found)), notices=sort_warnings(found)
        )

    return Summary(
        complete=not problems,
        results=list(map(result_of, scored)),
        means=[result_of(whole) for whole in wholes if whole.conditions],
        model=model,
        judges=judges,
        problems=problems,
        warnings=tuple(notice.text for notice in notices),
        notices=notices,
    )


def _unusable(
    wholes: Sequence[GradedBenchmark], judges: Sequence[ModelSummary], spent: Container[str]
) -> Iterator[str]:
    """Runs that got every reply, and still have nothing but floor scores to show."""

    def tally(causes: Counter[str]) -> str:
        return ", ".join(f"{n:,} {cause}" for cause, n in causes.most_common())

    for whole in wholes:
        if "ok" not in (statuses := Counter[str](record.status for record in whole.records)):
            yield f"{whole.scenario} got no usable reply ({tally(statuses)}). {_cure(statuses, whole.about, spent)}."
    for judge in judges:
        causes = Counter(r.verdicts[judge.name].invalid for whole in wholes for r in whole.records if r.verdicts)
        if causes and "" not in causes:
            yield describe_failed_judge(judge.name, causes, next(whole.rubric for whole in wholes if whole.rubric))


def _cure(statuses: Container[str], procedure: Procedure, spent: Container[str]) -> str:
    if not procedure.max_tokens:
        return "Check where the replies came from"
    if "too_long" in statuses:
        shorter = "Cut the notes shorter" if "--truncate" in spent else "Use --truncate"
        return f"{shorter}, or a longer context" + ("" if "--ask-again" in spent else " with --ask-again")
    if "empty" in statuses:
        return "Raise the token budget, or check the server"
    return "Use another model"


def _pool(name: str, parts: Sequence[GradedBenchmark]) -> GradedBenchmark:
    abouts = [part.about for part in parts]
    dropped = sum((Counter(about.funnel.dropped) for about in abouts), Counter[str]())
    about = replace(
        abouts[0],
        data_hash=digest(sorted([part.scenario, part.about.data_hash] for part in parts)),
        prompt_hash=digest(sorted(about.prompt_hash for about in abouts)),
        private=any(about.private for about in abouts),
        funnel=Funnel("rows", sum(a.funnel.read for a in abouts), dict(dropped), sum(a.funnel.repeats for a in abouts)),
        subset="/".join(sorted({about.subset for about in abouts} - {""})),
        limit=max(about.limit or 0 for about in abouts) or None,
        truncated=sum(about.truncated for about in abouts),
        part="",
        warnings=(),
    )
    records = [record for part in parts for record in part.records]
    choices = dict.fromkeys(parts[0].choices, "")
    return replace(parts[0], scenario=name, about=about, choices=choices, records=records, conditions=len(parts))


def _unscored(part: GradedBenchmark, model: ModelSummary, judges: Sequence[ModelSummary]) -> Result:
    records = part.records
    label = f"{part.scenario}:mean-of-{part.conditions}" if part.conditions else part.scenario
    rubric = part.rubric.label if part.rubric else ""
    return Result(
        scenario=part.scenario,
        n=len(records),
        signature=make_signature(label, len(records), part.about, model, judges, rubric, part.own_metrics),
        metrics={},
        statuses=dict(Counter[str](record.status for record in records)),
        about=part.about,
        choices=dict(part.choices),
        own_metrics=part.own_metrics,
        conditions=part.conditions,
        clusters=SampleDesign.from_records(records).units,
    )


def _scored(result: Result, part: GradedBenchmark, judges: Sequence[ModelSummary]) -> Result:
    records, declared = part.records, _declared(part)
    means = _means(records, declared)
    brier = means[BRIER.name] if records[0].off_options is not None else None
    return replace(
        result,
        declared={score.name: score for score in declared},
        metrics=means,
        slices={name: Slice(len(chosen), _means(chosen, declared)) for name, chosen in _slices(part).items() if chosen},
        choice=summarize_classes(records, part.classes, _tagged(part), brier) if part.classes else None,
        jury=summarize_jury(records, judges, part.rubric) if part.rubric else None,
    )


def _declared(part: GradedBenchmark) -> list[Score]:
    """What each score of the records means, with the main one first."""
    given = part.records[0].scores
    scores = {score.name: score for score in part.declared if score.name in given}
    scores |= {name: Score(name) for name in given if name not in scores}
    main = next((score for score in scores.values() if score.prominence == "main"), None)
    return sorted(scores.values(), key=lambda score: score is not main)


def _means(records: Sequence[Record], declared: Sequence[Score]) -> dict[str, Estimate]:
    design = SampleDesign.from_records(records)
    return {
        score.name: estimate_ci(score, [record.scores[score.name] for record in records], design) for score in declared
    }


def _slices(part: GradedBenchmark) -> dict[str, Sequence[Record]]:
    records = part.records
    in_helm = (record for record in records if record.helm_position is not None)
    slices: dict[str, Sequence[Record]] = {"helm": sorted(in_helm, key=lambda r: (r.scenario, r.helm_position))}
    if len(answered := [r for r in records if r.status not in UNANSWERED]) < len(records):
        slices["answered"] = answered
    if part.rubric:
        slices["graded"] = [record for record in records if not record.fallback]
    if not part.classes:
        slices["leak_free"] = [record for record in records if not record.instance.leaked]
    for section in sorted({record.section for record in records} - {""}):
        slices[f"section:{section}"] = [record for record in records if record.section == section]
    for letter in part.classes:
        slices[f"class:{letter}"] = [record for record in records if record.truth == letter]
    return slices | _tagged(part)


def _tagged(part: GradedBenchmark) -> dict[str, list[Record]]:
    return {
        name: group for groups in find_subgroups(part.records, part.about).values() for name, group in groups.items()
    }
