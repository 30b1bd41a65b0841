"""From scored instances to a summary."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from minimed.analysis.caveats import result_warnings, run_warnings
from minimed.analysis.choices import choice_stats
from minimed.analysis.jury import jury_stats
from minimed.analysis.signature import signature
from minimed.analysis.statistics import estimate
from minimed.metrics.catalogue import SCORES
from minimed.store.results import Estimate, ModelUse, Record, Result, Slice, Summary
from minimed.types import About, Funnel, digest

MAIN = ("jury", "exact_match", "rouge_l", "bertscore_f")


@dataclass(frozen=True)
class Scored:
    scenario: str
    about: About
    choices: Mapping[str, str]
    records: Sequence[Record]
    rubric: str = ""  # empty when there is no jury
    own_metrics: tuple[str, ...] = ()
    conditions: int | None = None


def summarise(scored: Sequence[Scored], model: ModelUse, judges: list[ModelUse], failures: Sequence[str]) -> Summary:
    groups: defaultdict[str, list[Scored]] = defaultdict(list)
    for part in scored:
        groups[part.about.group or part.scenario].append(part)
    wholes = [_pool(name, parts) if len(parts) > 1 else parts[0] for name, parts in groups.items()]
    problems = tuple(failures or _unusable(wholes, judges))
    return Summary(
        complete=not problems,
        results=[_result(part, model, judges, not problems) for part in scored],
        means=[_result(whole, model, judges, not problems) for whole in wholes if whole.conditions],
        model=model,
        judges=judges,
        problems=problems,
        warnings=tuple(run_warnings(model, judges)),
    )


def _unusable(wholes: Sequence[Scored], judges: Sequence[ModelUse]) -> Iterator[str]:
    """Runs that got every reply, and still have nothing but floor scores to show."""

    def tally(causes: Counter[str]) -> str:
        return ", ".join(f"{n:,} {cause}" for cause, n in causes.most_common())

    for whole in wholes:
        if "ok" not in (statuses := Counter[str](record.status for record in whole.records)):
            advice = "Raise --max-tokens, or check the server" if "empty" in statuses else "Use another model"
            advice = "Use --truncate, or a longer context and a new --out" if "too_long" in statuses else advice
            advice = advice if whole.about.max_tokens else "Check where the replies came from"
            yield f"{whole.scenario} got no usable reply ({tally(statuses)}). {advice}."
    for judge in judges:
        causes = Counter(r.verdicts[judge.name].invalid for whole in wholes for r in whole.records if r.verdicts)
        if causes and "" not in causes:
            advice = "Choose another judge, or set its max_tokens in a jury file; the replies are kept"
            yield f"The judge {judge.name} gave no valid verdict ({tally(causes)}). {advice}."


def _pool(name: str, parts: Sequence[Scored]) -> Scored:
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
        warnings=(),
    )
    records = [record for part in parts for record in part.records]
    choices = dict.fromkeys(parts[0].choices, "")
    return replace(parts[0], scenario=name, about=about, choices=choices, records=records, conditions=len(parts))


def _result(part: Scored, model: ModelUse, judges: Sequence[ModelUse], complete: bool) -> Result:
    records = part.records
    label = f"{part.scenario}:mean-of-{part.conditions}" if part.conditions else part.scenario
    result = Result(
        scenario=part.scenario,
        n=len(records),
        signature=signature(label, len(records), part.about, model, judges, part.rubric, part.own_metrics),
        metrics={},
        statuses=dict(Counter[str](record.status for record in records)),
        about=part.about,
        choices=dict(part.choices),
        own_metrics=part.own_metrics,
        conditions=part.conditions,
    )
    if not complete:
        return result
    result = replace(
        result,
        metrics=_means(records),
        slices={name: Slice(len(chosen), _means(chosen)) for name, chosen in _slices(part).items() if chosen},
        choice=choice_stats(records, part.choices, _majority(records)) if part.choices else None,
        jury=jury_stats(records, judges, part.rubric) if part.rubric else None,
    )
    return replace(result, warnings=tuple(result_warnings(result, records, model)))


def _means(records: Sequence[Record]) -> dict[str, Estimate]:
    names = list(records[0].scores)
    main = [name for name in MAIN if name in names][:1]
    ordered = dict.fromkeys([*main, *(name for name in SCORES if name in names), *names])
    groups = [record.scenario for record in records]
    return {name: estimate(name, [record.scores[name] for record in records], groups) for name in ordered}


def _majority(records: Sequence[Record]) -> float:
    labels: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for record in records:
        labels[record.scenario][record.reference] += 1
    return fmean(max(counts.values()) / counts.total() for counts in labels.values())


def _slices(part: Scored) -> dict[str, Sequence[Record]]:
    records = part.records
    in_helm = (record for record in records if record.helm_position is not None)
    slices: dict[str, Sequence[Record]] = {"helm": sorted(in_helm, key=lambda r: (r.scenario, r.helm_position))}
    if len(answered := [r for r in records if r.status not in ("blocked", "too_long")]) < len(records):
        slices["answered"] = answered
    if not part.choices:
        slices["leak_free"] = [record for record in records if not record.instance.leaked]
    for section in sorted({record.section for record in records} - {""}):
        slices[f"section:{section}"] = [record for record in records if record.section == section]
    for letter in part.choices:
        slices[f"class:{letter}"] = [record for record in records if record.reference == letter]
    return slices
