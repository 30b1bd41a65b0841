"""Check that runs measured the same thing, and find the warnings that a comparison of them needs.

Different data, juries, rubrics, metric code or room to answer are errors. Smaller differences, such as in the prompt,
are warnings.
"""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

from minimed.errors import InputError, describe_unknown_name
from minimed.formatting import pluralize, strip_folders
from minimed.options import get_flag
from minimed.registry import get_task_type
from minimed.results.compare.inputs import ComparedRun
from minimed.stats.estimator import Estimator, find_estimator
from minimed.store.options import list_recorded_options
from minimed.store.results import Record, Result
from minimed.types import CUSTOM, SMALLEST_MAX_TOKENS, Notice, Score
from minimed.warnings import make_warning

PairedRecords = Sequence[Record]  # one instance's record in each run


def name_deciding_score(members: Sequence[Sequence[Result]]) -> str:
    """Return the score that decides by default, or "" if the task leaves that to the runs' metrics.

    `members` has the result in each run of one scenario, or of each condition of a group. HELM's main score decides
    only if every run used its subset, whichever release stored them.
    """
    about = members[0][0].about
    is_helm = all(result.about.is_helm_subset for results in members for result in results)
    n_rare = sum(any(result.about.has_rare_label for result in results) for results in members)
    about = replace(about, protocol="helm" if is_helm else "default", has_rare_label=2 * n_rare >= len(members))
    task = get_task_type(about)
    # A task that names none leads with its first score that applies, which a run of an earlier release has too.
    results = [result for its in members for result in its]
    ours = (score.name for score in task.declares if score.name != task.helm_score)
    shared = (name for name in ours if all(name in r.metrics and r.metrics[name].n != 0 for r in results))
    return task.name_main_score(about) or (next(shared, "") if task.helm_score else "")


def choose_estimator(runs: Sequence[ComparedRun], results: Sequence[Result], requested: str | None) -> Estimator:
    """Return the estimator of the `requested` metric, or else of the main score, which must be the same in every run.

    `results` has one scenario's result in each run. Raise InputError unless the metric means the same in every run.
    """
    first, scenario = results[0], results[0].scenario
    estimators, *others = map(_index_estimators, results)
    named = find_estimator(list(estimators.values()), requested) if requested else None
    name = named.score.name if named else requested or first.main.name
    common = [name for name in estimators if all(name in other for other in others)]
    must_share_jury = not requested or any(name in r.declared and r.declared[name].kind == "jury" for r in results)
    for run, result in zip(runs[1:], results[1:], strict=True):
        folders = f"{runs[0].folder} and {run.folder}"
        if scenario not in run.reworded:  # the same questions in other words have another data hash
            _check_data(first, result, folders)
        _check_extraction_rules(first, result, folders)
        if must_share_jury:
            _check_jury((runs[0], run), (first, result), folders)
        ours, theirs = (getattr(one.declared.get(name), "graded_by", None) for one in (first, result))
        if ours and theirs and ours != theirs:
            raise InputError(
                f"{name} was graded differently in {folders}: {ours} against {theirs}. "
                "Grade both alike, with: minimed score RUN --judge MODEL"
            )
        if name in estimators and estimators[name].score.kind == CUSTOM and result.own_metrics != first.own_metrics:
            raise InputError(f"The metric's code differs between {folders}. Use: minimed score RUN --metrics FILE.py")
        if not requested and result.main.name != name:
            choice = f"Choose a --metric that all have ({', '.join(common)}), or use" if common else "Use"
            raise InputError(
                f"The main score of {scenario} differs between {folders}: {name} against {result.main.name}. "
                f"{choice}: minimed score RUN --metrics LIST"
            )
    _check_room_to_answer(runs, results)
    if name not in common:
        raise InputError(f"{scenario}: {describe_unknown_name('shared metric', name, common)}")
    return estimators[name]


def _check_room_to_answer(runs: Sequence[ComparedRun], results: Sequence[Result]) -> None:
    """Raise InputError if one run's short answers were held to HELM's token limit, while another had more room.

    A run with no limit, such as a function's or an import, can be compared with either.
    """
    if results[0].task.is_free_text:
        return
    limited = [(n, run, result) for run, result in zip(runs, results, strict=True) if (n := result.about.max_tokens)]
    most, roomy, _ = max(limited, key=lambda one: one[0], default=(0, runs[0], results[0]))
    for limit, run, result in limited:
        was_cut = result.about.protocol == "helm" and any(r.cut for r in run.instances if r.scenario == result.scenario)
        if limit < most and (limit <= SMALLEST_MAX_TOKENS or was_cut):
            raise InputError(
                f"{result.scenario}: {run.folder} had {pluralize(limit, 'token')} for each response and {roomy.folder} "
                f"had {most:,}, so a model that explains its answer would lose for that alone. Run the model of "
                f"{run.folder} again into a new --out, without --subset helm or --max-tokens. Or run the other into "
                f"a new --out with --max-tokens {limit}."
            )


def _index_estimators(result: Result) -> dict[str, Estimator]:
    """Return a result's estimators by name. A custom metric keeps its name if the task has a statistic of that name."""
    by_name: dict[str, Estimator] = {}
    for estimator in result.task.list_estimators(result):
        by_name.setdefault(estimator.score.name, estimator)
    return by_name


def _check_data(first: Result, second: Result, folders: str) -> None:
    """Raise InputError if the two results come from different source data."""
    if first.about.data_hash != second.about.data_hash:
        raise InputError(
            f"The source data of {first.scenario} differ between {folders} ({first.about.data_hash[:12]} and "
            f"{second.about.data_hash[:12]}). Run both models on the same --data, or, if the prompts are the "
            "same, export one run with --include-private-text and use: "
            f"minimed score {first.scenario} --data DATA --predictions EXPORT.jsonl"
        )


def _check_extraction_rules(first: Result, second: Result, folders: str) -> None:
    """Raise InputError if the two results count their fields by different rules."""
    if len({result.about.extraction and result.about.extraction.hash for result in (first, second)}) > 1:
        raise InputError(
            f"The fields of {first.scenario} are scored differently in {folders}, as after a change of `synonyms`, "
            "`tolerance` or `absent`. Run both commands again with one scenario file. Stored responses are reused."
        )


def _check_jury(runs: tuple[ComparedRun, ComparedRun], results: tuple[Result, Result], folders: str) -> None:
    """Raise InputError if the two results have different juries or rubrics, with a command that grades them alike."""
    juries = [result.jury.signature if result.jury else "none" for result in results]
    rubrics = [result.jury.rubric if result.jury else "" for result in results]
    judged, other = runs if results[0].jury else reversed(runs)
    for kind, (ours, theirs) in (("jury", juries), ("rubric", rubrics)):
        if ours != theirs:
            command = _make_rescore_command(judged, other, next(r.jury.rubric_source for r in results if r.jury))
            raise InputError(
                f"The {kind} differs between {folders}: {ours} against {theirs}. "
                f"Grade both alike (with the same --jury file, if one was used), then compare again:\n  {command}"
            )


def _make_rescore_command(judged: ComparedRun, other: ComparedRun, rubric_source: str) -> str:
    """Return the shell command that grades the run `other` with the judges and rubric of the run `judged`."""
    words = ["minimed", "score", str(other.folder)]
    endpoints = {judge.endpoint for judge in judged.summary.judges} - {""}
    for judge in judged.summary.judges:
        words += ["--judge", f"{judge.name}@{judge.endpoint}" if judge.endpoint and len(endpoints) > 1 else judge.name]
    if len(endpoints) == 1:
        words += ["--judge-base-url", *endpoints]
    if rubric_source == "helm":
        words += ["--rubric", "helm"]
    if rubric_source == CUSTOM:
        words += ["--rubric", "RUBRIC_FILE"]
    return shlex.join(words)


def find_setup_differences(results: Sequence[Result], shared_count: int) -> Iterator[Notice]:
    """Yield a warning for each way in which the runs were set up differently for one scenario.

    `shared_count` is the number of instances that all of them have.
    """
    if any(result.n != shared_count for result in results):
        yield make_warning("unshared_instances", f"{shared_count:,}")
    for in_each_run in zip(*(list_recorded_options(result.about) for result in results), strict=True):
        name, roles, values = in_each_run[0].name, in_each_run[0].roles, [option.value for option in in_each_run]
        if roles.compared_as:
            values = [value for value in map(roles.compared_as, values) if value is not None]
        if roles.warning and any(value != values[0] for value in values):
            yield make_warning(roles.warning, flag=get_flag(name), first=values[0])


def find_uneven_scores(score: Score, rows: Sequence[PairedRecords]) -> Iterator[Notice]:
    """Warn if a custom score applies to an instance in one run but not in another, as it may depend on the response."""
    applies = [[record.scores.get(score.name) is not None for record in row] for row in rows]
    if any(any(row) and not all(row) for row in applies):
        yield make_warning("score_applies_unevenly", f"{sum(map(all, applies)):,}", metric=score.name)


def find_run_differences(
    runs: Sequence[ComparedRun], labels: Sequence[str], rows: Sequence[PairedRecords], results: Sequence[Result]
) -> Iterator[Notice]:
    """Yield the warnings on how the runs stand to each other. `results` has one scenario's result in each."""
    if any(run.with_other_positive for run in runs):
        yield make_warning("positives_differ")
    for a, b in combinations(range(len(runs)), 2):
        first, second, both = runs[a].summary.model, runs[b].summary.model, f"{labels[a]} and {labels[b]}"
        is_one_server = first.endpoint == second.endpoint
        if (
            is_one_server
            and first.name == second.name
            and not results[0].about.private
            and _may_share_responses(runs[a], runs[b])
            and any(row[a].response == row[b].response for row in rows)
        ):
            # A resumed run no longer knows where its stored responses first came from.
            share = "share" if first.from_cache or second.from_cache else "may share"
            yield make_warning("shared_responses", both, share=share)
        if runs[a].folder.resolve() == runs[b].folder.resolve():
            yield make_warning("same_run", both)
        elif is_one_server and first.name != second.name and (served := set(first.served) & set(second.served)):
            yield make_warning("same_served_model", both, served=strip_folders(min(served)))


def _may_share_responses(first: ComparedRun, second: ComparedRun) -> bool:
    """Return whether two runs made the same requests, and one reused responses. Their agreement then proves nothing."""
    models = first.summary.model, second.summary.model
    were_stored = any((one.from_cache or one.from_folder) and not one.is_fresh for one in models)
    return were_stored and _list_request_settings(first) == _list_request_settings(second)


def _list_request_settings(run: ComparedRun) -> list[object]:
    """Return the options that shaped the requests of each of a run's results, apart from limits on their length."""
    options = (option for result in run.results for option in list_recorded_options(result.about))
    return [one.value for one in options if one.roles.identity and one.name not in ("max_tokens", "truncate")]
