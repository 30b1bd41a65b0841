"""Is one run better than another? Paired on the instances that all the runs share."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from minimed.analysis.statistics import ALPHA, estimate, holm, is_proportion, paired_interval, paired_p
from minimed.errors import InputError, unknown
from minimed.store.results import Record, Result
from minimed.store.run import Run
from minimed.types import Score


@dataclass(frozen=True)
class Difference:
    """`b` minus `a`. Wins are `b`'s."""

    scenario: str
    metric: str
    n: int
    difference: float
    ci: tuple[float, float] | None
    p: float
    p_holm: float
    test: str
    a: str
    b: str
    wins: int
    ties: int
    losses: int
    detectable: float | None
    verdict: str = ""  # "better", "worse", "too_close" or "no_difference"
    group: str = ""  # for a condition: the name of their mean, and its own name among them
    part: str = ""


@dataclass(frozen=True)
class Standing:
    scenario: str
    metric: str
    run: str
    n: int
    mean: float
    ci: tuple[float, float] | None


@dataclass(frozen=True)
class Comparison:
    comparisons: list[Difference]
    means: list[Difference]  # for the unweighted mean of CLEAR's conditions
    leaderboard: list[Standing]
    warnings: list[str]
    conclusions: list[str]


def run_labels(runs: Sequence[Run]) -> list[str]:
    """The shortest kind of name that tells the runs apart."""
    models = [run.summary.model.name for run in runs]
    short = [name.rpartition("/")[2] if name.count("/") > 1 else name for name in models]  # hf/OWNER/NAME
    for labels in (short, models, [run.folder.resolve().name for run in runs], [str(run.folder) for run in runs]):
        if len(set(labels)) == len(runs):
            return labels
    return [f"{run.folder.resolve().name} ({number})" for number, run in enumerate(runs, 1)]


def compare_runs(runs: Sequence[Run], metric: str | None) -> Comparison:
    if len(runs) < 2:
        raise InputError("compare needs two runs or more.")
    results = [{result.scenario: result for result in run.results} for run in runs]
    shared = [name for name in results[0] if all(name in others for others in results)]
    if not shared:
        raise InputError("These runs have no scenario in common. Run each model on the same scenarios.")
    by_id = [{(record.scenario, record.id): record for record in run.instances} for run in runs]
    keys = [key for key in by_id[0] if all(key in others for others in by_id)]
    labels = run_labels(runs)
    comparison = Comparison([], [], [], [], [])
    if unshared := sorted({name for found in results for name in found} - set(shared)):
        comparison.warnings.append(f"Left out, as not in every run: {', '.join(unshared)}.")
    families: defaultdict[str, list[str]] = defaultdict(list)
    for name in shared:
        families[results[0][name].about.group or name].append(name)
    for family, names in families.items():
        differences, pooled = [], []
        for name in names:
            same = [found[name] for found in results]
            chosen = _metric(runs, same, metric)
            if not (rows := [[records[key] for records in by_id] for key in keys if key[0] == name]):
                raise InputError(
                    f"These runs share no instance of {name}. Run them with the same --subset and --limit."
                )
            comparison.warnings.extend(_warnings(same, len(rows)))
            about = same[0].about
            differences += [replace(p, group=about.group, part=about.part) for p in _pairs(name, chosen, rows, labels)]
            pooled += rows
        comparison.comparisons.extend(differences := _judged(differences))
        if len(names) > 1:
            comparison.means.extend(differences := _judged(_pairs(family, chosen, pooled, labels)))
        if any(pair.p >= ALPHA and pair.ci and pair.ci[0] * pair.ci[1] > 0 for pair in differences):
            comparison.warnings.append(
                f"{family}: an interval leaves out 0 although p is not below {ALPHA}. The verdict follows the test, "
                "which is safer when few instances differ."
            )
        standings = _standings(differences[0].scenario, chosen, pooled, labels)
        comparison.leaderboard.extend(standings)
        title = f"the mean of {len(names)} {family} conditions" if len(names) > 1 else names[0]
        comparison.conclusions.append(_conclusion(title, standings, differences))
    return comparison


def _metric(runs: Sequence[Run], results: Sequence[Result], asked: str | None) -> Score:
    """The metric to compare, once it is sure to mean the same in every run."""
    first, scenario = results[0], results[0].scenario
    common = [name for name in first.metrics if all(name in result.metrics for result in results)]
    for run, result in zip(runs[1:], results[1:], strict=True):
        folders = f"{runs[0].folder} and {run.folder}"
        if result.about.data_hash != first.about.data_hash:
            raise InputError(
                f"The source data of {scenario} differ between {folders} ({first.about.data_hash[:12]} and "
                f"{result.about.data_hash[:12]}). Run both models on the same --data, or, if the prompts are the "
                f"same, export one run and use: minimed score {scenario} --data DATA --predictions EXPORT.jsonl"
            )
        if asked is None or any(asked in r.declared and r.declared[asked].kind == "jury" for r in results):
            juries = [(r.jury.signature, r.jury.rubric) if r.jury else ("none", "") for r in (first, result)]
            for kind, ours, theirs in zip(("jury", "rubric"), *juries, strict=True):
                if ours != theirs:
                    model, other = (runs[0], run) if first.jury else (run, runs[0])
                    cure = _rescore_command(model, other, juries[0][1] or juries[1][1])
                    raise InputError(f"The {kind} differs between {folders}: {ours} against {theirs}. {cure}")
        chosen = first.declared.get(asked or next(iter(common), ""))
        if chosen and chosen.kind == "own" and result.own_metrics != first.own_metrics:
            raise InputError(f"The metric's code differs between {folders}. Use: minimed score RUN --metrics FILE.py")
    if not common:
        raise InputError(f"These runs share no metric on {scenario}. Use: minimed score RUN --metrics LIST")
    if asked and asked not in common:
        raise InputError(f"{scenario}: {unknown('shared metric', asked, common)}")
    return first.declared[asked or common[0]]


def _rescore_command(model: Run, other: Run, rubric: str) -> str:
    judges = model.summary.judges
    words = ["minimed", "score", str(other.folder), *(word for judge in judges for word in ("--judge", judge.name))]
    endpoints = {judge.endpoint for judge in judges} - {""}
    words += ["--judge-base-url", *endpoints] if len(endpoints) == 1 else []
    words += {"helm": ["--rubric", "helm"], "own": ["--rubric", "RUBRIC_FILE"]}.get(rubric.partition("@")[0], [])
    return f"Grade both alike (with the same --jury file, if one was used), then compare again:\n  {shlex.join(words)}"


def _warnings(results: Sequence[Result], shared: int) -> list[str]:
    differing: dict[str, set[object]] = {
        f"only the {shared:,} instances that every run has are compared": {shared, *(result.n for result in results)},
        "the prompts differ": {result.about.prompt_hash for result in results},
        "--truncate differs": {result.about.truncate for result in results},
        "the token budgets differ": {result.about.max_tokens for result in results if result.about.max_tokens},
    }
    warnings = [text for text, values in differing.items() if len(values) > 1]
    if any("answered" in result.slices for result in results):
        warnings.append("blocked or over-long instances count with the floor score")
    return [f"{results[0].about.group or results[0].scenario}: {'; '.join(warnings)}."] if warnings else []


def _pairs(scenario: str, score: Score, rows: Sequence[list[Record]], labels: Sequence[str]) -> list[Difference]:
    metric, groups = score.name, [row[0].scenario for row in rows]
    binary = is_proportion(score, [record.scores[metric] for row in rows for record in row])
    pairs = []
    for a, b in combinations(range(len(labels)), 2):
        # Rounded, so that the last bits of a float do not turn a tie into a win.
        changes = [round(row[b].scores[metric] - row[a].scores[metric], 12) for row in rows]
        change, detectable = paired_interval(score, changes, groups)
        p, test = paired_p(changes, groups, binary)
        signs = Counter((value > 0) - (value < 0) for value in changes)
        outcome = (signs[1], signs[0], signs[-1], detectable)
        pairs.append(
            Difference(scenario, metric, len(rows), change.mean, change.ci, p, p, test, labels[a], labels[b], *outcome)
        )
    return pairs


def _judged(family: Sequence[Difference]) -> list[Difference]:
    def verdict(pair: Difference, p: float) -> str:
        if pair.ties == pair.n:
            return "no_difference"
        if p >= ALPHA:
            return "too_close"
        return "better" if pair.difference > 0 else "worse"

    adjusted = holm([pair.p for pair in family])
    return [replace(pair, p_holm=p, verdict=verdict(pair, p)) for pair, p in zip(family, adjusted, strict=True)]


def _standings(scenario: str, score: Score, rows: Sequence[list[Record]], labels: Sequence[str]) -> list[Standing]:
    metric, groups = score.name, [row[0].scenario for row in rows]
    means = [estimate(score, [row[n].scores[metric] for row in rows], groups) for n in range(len(labels))]
    standings = [Standing(scenario, metric, run, len(rows), e.mean, e.ci) for run, e in zip(labels, means, strict=True)]
    return sorted(standings, key=lambda standing: -standing.mean)


def _conclusion(title: str, standings: Sequence[Standing], pairs: Sequence[Difference]) -> str:
    if len(pairs) == 1:
        a, b = pairs[0].a, pairs[0].b
        sentences = {
            "better": f"{b} is better than {a}",
            "worse": f"{b} is worse than {a}",
            "too_close": f"{a} and {b} are too close to call",
            "no_difference": f"there is no difference between {a} and {b}",
        }
        return f"On {title}, {sentences[pairs[0].verdict]}."
    leader = standings[0].run
    undecided = [pair for pair in pairs if leader in (pair.a, pair.b) and pair.verdict not in ("better", "worse")]
    if close := [pair.b if pair.a == leader else pair.a for pair in undecided]:
        return f"On {title}, {leader} leads, but against {' and '.join(close)} it is too close to call."
    return f"On {title}, {leader} is better than each of the others."
