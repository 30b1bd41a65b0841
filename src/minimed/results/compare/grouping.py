"""Sort any set of runs into the leaderboards of a report.

Runs that cannot be compared, for example because their data or juries differ, go on separate leaderboards.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from minimed.errors import InputError, describe_unknown_name
from minimed.formatting import join_words, pluralize
from minimed.results.compare.inputs import ComparedRun, label_runs, name_run
from minimed.results.compare.leaderboards import (
    Leaderboard,
    LeaderboardEntry,
    compare_scenarios,
    find_unshared_scenarios,
)
from minimed.results.compare.pairing import SharedScenario, align_runs, find_shared_scenarios
from minimed.results.signature import make_model_signature
from minimed.stats.estimator import find_estimator
from minimed.store.run import Run
from minimed.types import CUSTOM
from minimed.warnings import make_warning


def make_leaderboards(runs: Sequence[Run], metric: str | None = None) -> list[Leaderboard]:
    """Return a leaderboard for each set of comparable results in these runs. Those of one name are adjacent.

    Each is ranked by `metric` if it has that, and otherwise by its main score. Raise InputError if none has it.
    """
    groups, trials = _group_entries(runs)
    by_metric = [_try_to_pair(group, metric) if metric else None for group in groups]
    if metric and not any(by_metric):
        raise InputError(_explain_missing_metric(groups, metric))
    labels = _choose_labels(runs, groups)
    distinct_labels = list(dict.fromkeys(labels))

    def complete(entry: LeaderboardEntry, aligned: ComparedRun) -> LeaderboardEntry:
        label = labels[entry.run_index]
        return replace(entry, run=aligned, label=label, label_index=distinct_labels.index(label))

    paired = [one or trial or _pair(group) for one, trial, group in zip(by_metric, trials, groups, strict=True)]
    entries = [list(map(complete, group, shared.runs)) for group, shared in zip(groups, paired, strict=True)]
    by_name: dict[str, list[Leaderboard]] = {}
    for board, has_metric in zip(compare_scenarios(paired, entries), by_metric, strict=True):
        warnings = [*find_unshared_scenarios(board.shared.runs), *board.find_warnings(), *board.find_run_warnings()]
        if metric and not has_metric:
            text = f"{metric} is not available for every run here, so the ranking keeps the main score."
            warnings.append(make_warning("other", text=text))
        by_name.setdefault(board.name, []).append(replace(board, warnings=warnings))
    return [board for same_name in by_name.values() for board in _tell_apart(same_name)]


def _pair(entries: Sequence[LeaderboardEntry], metric: str | None = None) -> SharedScenario:
    """Return the entries' paired instances. Raise InputError if they cannot be compared."""
    runs = [entry.run for entry in entries]
    if len(runs) > 1:
        runs = align_runs(runs)
    elif not metric:  # the main score, or the next if the sample leaves that undefined
        metric = next(name for name, estimate in entries[0].result.metrics.items() if estimate.mean is not None)
    return next(find_shared_scenarios(runs, metric))


def _try_to_pair(entries: Sequence[LeaderboardEntry], metric: str | None = None) -> SharedScenario | None:
    try:
        shared = _pair(entries, metric)
    except InputError:
        return None
    return None if shared.obstacle else shared


def _explain_missing_metric(groups: Sequence[Sequence[LeaderboardEntry]], metric: str) -> str:
    """Return the error message for a metric by which no leaderboard can be ranked."""
    known = [one for group in groups for entry in group for one in entry.result.task.list_estimators(entry.result)]
    if find_estimator(known, metric):
        return (
            f"Not every run has a value of {metric} that can be compared. A run may lack that metric, or a label or an "
            "answer may never occur. Choose another --metric."
        )
    return describe_unknown_name("metric", metric, dict.fromkeys(estimator.score.name for estimator in known))


def _choose_labels(runs: Sequence[Run], groups: Sequence[Sequence[LeaderboardEntry]]) -> list[str]:
    """Return a label for each run. Runs of one model on different scenarios share a label.

    Every run gets a label of its own if that would be ambiguous: a model has two results on one scenario or one
    leaderboard, or its servers reported different models under the same name.
    """
    names = [name_run(run.summary, runs) for run in runs]
    results = [(name, result.scenario) for name, run in zip(names, runs, strict=True) for result in run.results]
    ranked = [(names[entry.run_index], index) for index, group in enumerate(groups) for entry in group]
    signatures = {(name, make_model_signature(run.summary.model)) for name, run in zip(names, runs, strict=True)}
    has_model_twice = len(set(results)) < len(results) or len(set(ranked)) < len(ranked)
    has_models_of_one_name = len(signatures) > len(set(names))
    if has_model_twice or has_models_of_one_name:
        return label_runs(runs)
    run_by_model = dict(zip(names, runs, strict=True))
    labels = dict(zip(run_by_model, label_runs(list(run_by_model.values())), strict=True))
    return [labels[name] for name in names]


def _group_entries(runs: Sequence[Run]) -> tuple[list[list[LeaderboardEntry]], list[SharedScenario | None]]:
    """Return each leaderboard's entries, and their pairing if it is known. Each joins the first group that it can."""
    entries = list(_make_entries(runs))
    scenario_set_counts = Counter(entry.scenarios for entry in entries)
    # Entries on the same scenarios usually all pair up, and one trial of that saves a trial for each of them.
    trials = {
        (scenarios,) * count: _try_to_pair([entry for entry in entries if entry.scenarios == scenarios])
        for scenarios, count in scenario_set_counts.items()
        if count > 1
    }
    pairable = {scenarios for (scenarios, *_), shared in trials.items() if shared}
    groups: list[list[LeaderboardEntry]] = []
    # The commonest set of conditions goes first, so that one run with fewer does not narrow the others' comparison.
    for entry in sorted(entries, key=lambda entry: -scenario_set_counts[entry.scenarios]):
        if group := next((group for group in groups if _may_join(entry, group, runs, pairable)), None):
            group.append(entry)
        else:
            groups.append([entry])
    order = {id(entry): index for index, entry in enumerate(entries)}
    groups = [sorted(group, key=lambda entry: entry.run_index) for group in groups]
    groups.sort(key=lambda group: order[id(group[0])])
    return groups, [trials.get(tuple(entry.scenarios for entry in group)) for group in groups]


def _make_entries(runs: Sequence[Run]) -> Iterator[LeaderboardEntry]:
    """Yield an entry for each scenario of each run. The conditions of a group of benchmarks make a single entry."""
    for number, run in enumerate(runs):
        for headline in run.summary.headlines:  # a group of benchmarks comes once, as its mean
            results = run.summary.conditions_of(headline) or [headline]
            names = {result.scenario for result in results}
            records = [record for record in run.instances if record.scenario in names]
            yield LeaderboardEntry(number, headline, ComparedRun.from_run(run).with_results(results, records))


def _may_join(
    entry: LeaderboardEntry, group: Sequence[LeaderboardEntry], runs: Sequence[Run], pairable: set[frozenset[str]]
) -> bool:
    """Return whether an entry can be ranked with the entries in `group`, by trying to pair their instances.

    A run appears on a leaderboard only once. A third or later entry may join only if that leaves out none of the
    conditions of the member that has the fewest, so that it does not narrow the others' comparison.
    """
    if any(member.run_index == entry.run_index for member in group):
        return False
    for member in group:
        # Scenarios with different names may be two wordings of one question. They are not paired if a run has both.
        share_no_scenario = not entry.scenarios & member.scenarios
        if share_no_scenario and (
            _has_any_scenario(runs[member.run_index], entry) or _has_any_scenario(runs[entry.run_index], member)
        ):
            return False
    if entry.scenarios in pairable and all(member.scenarios == entry.scenarios for member in group):
        return True
    if not (shared := _try_to_pair([*group, entry])):
        return False
    return len(group) == 1 or len(shared.results) == min(len(member.scenarios) for member in group)


def _has_any_scenario(run: Run, entry: LeaderboardEntry) -> bool:
    """Return whether the run has a result on any of the entry's scenarios."""
    return any(result.scenario in entry.scenarios for result in run.results)


def _tell_apart(boards: Sequence[Leaderboard]) -> Sequence[Leaderboard]:
    """Return leaderboards of one name with a `qualifier` each, and with the reason why they are not one.

    The traits are tried in order. One is used only if it tells more of the leaderboards apart.
    """
    if len(boards) == 1:
        return boards
    traits = list(map(_describe_traits, boards))
    kinds: list[str] = []
    for new_kind in traits[0]:
        distinct_so_far = {tuple(values[kind] for kind in kinds) for values in traits}
        if len({tuple(values[kind] for kind in (*kinds, new_kind)) for values in traits}) > len(distinct_so_far):
            kinds.append(new_kind)
    why_apart = f"differ in their {join_words(kinds)}, so they are ranked apart"
    with suppress(InputError):  # they then share no instance
        if kinds == ["instances"] and (obstacle := _pair([e for board in boards for e in board.entries]).obstacle):
            why_apart = f"are ranked apart, since {obstacle}"
    return [
        replace(board, qualifier="; ".join(values[kind] for kind in kinds), why_apart=why_apart)
        for board, values in zip(boards, traits, strict=True)
    ]


def _describe_traits(board: Leaderboard) -> dict[str, str]:
    """Return a phrase for each way in which leaderboards of one name can differ, in order of preference."""
    result = board.entries[0].result
    jury, is_free_text = result.jury, result.task.is_free_text
    limits = [0 if is_free_text else entry.result.about.max_tokens or 0 for entry in board.entries]
    return {
        "conditions": pluralize(len(board.conditions), "condition"),
        "data": f"data {result.about.data_hash[:8]}",
        "fields": f"fields {result.about.extraction.hash[:8]}" if result.about.extraction else "no fields",
        "jury": f"judged by {jury.signature.replace(',', ', ')}" if jury else "no jury",
        "rubric": f"rubric {jury.rubric}" if jury else "no rubric",
        "token limit": f"at most {pluralize(max(limits), 'token')}" if any(limits) else "no token limit",
        "metric": ", ".join(result.own_metrics) if board.score.kind == CUSTOM else board.score.name,
        "grading": board.score.graded_by,
        "version": f"minimed {board.entries[0].run.summary.version}",
        "instances": f"as run by {join_words(board.labels)}",
    }
