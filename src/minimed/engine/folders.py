"""Choose each run's folder, and the other folders whose responses it may reuse.

Never change what is hashed here, or the runs that users have stored would no longer be found and resumed.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from minimed.engine.plan import Plan
from minimed.errors import InputError
from minimed.models.handles import ModelHandle
from minimed.store.folder import (
    check_folder,
    check_parent_folder,
    has_other_data,
    has_other_instances,
    has_other_settings,
    is_from_before_0_3,
    read_stored_parameters,
)
from minimed.store.identity import (
    list_earlier_model_folders,
    list_reusable_folders,
    list_similar_default_folders,
    name_default_folder,
    name_model_folders,
    name_partial_folder,
)
from minimed.store.options import list_recorded_options
from minimed.types import LOGGED, About, Benchmark, digest

log = logging.getLogger("minimed")


def split_out_folder(
    runs: Sequence[tuple[ModelHandle, Sequence[Benchmark]]], out: Path | None
) -> Sequence[Path | None]:
    """Return the `--out` of each model and wording. Several get a folder each inside the one that was given."""
    if not out or len(runs) == 1:
        return [out] * len(runs)
    check_parent_folder(out, [handle.name for handle, _ in runs])
    names = [(f"{one.name} {wording[0].about.prompt_name}".strip(), one.client.endpoint) for one, wording in runs]
    return name_model_folders(out, names)


def assign_folders(plans: Sequence[Plan]) -> list[Plan]:
    """Return one command's plans with their folders. Raise InputError if any folder may not be used."""
    placed = [_assign_folder(plan, is_one_of_several=len(plans) > 1) for plan in plans]
    if not plans[0].judges or plans[0].options.no_cache:
        return placed
    return [  # a run that is added later finds the judges' calls that all of them share
        replace(plan, related_folders=[*plan.related_folders, *(other.folder for other in placed if other is not plan)])
        for plan in placed
    ]


def _assign_folder(plan: Plan, is_one_of_several: bool) -> Plan:
    options, source, scoring_hash = plan.options, plan.rescored_run, _hash_scoring(plan)
    reusable: list[Path] = []
    if folder := options.out:
        related = list_earlier_model_folders(folder) if is_one_of_several else []
        scoring_hash = "" if is_from_before_0_3(folder) else scoring_hash
    else:
        default = _name_folder(plan)
        folder = _avoid_replacing_results(default, plan.benchmarks, scoring_hash)
        reusable = [other for other in list_reusable_folders(default) if other != folder]
        related = [] if options.no_cache else list_similar_default_folders(default)
    if source and folder.resolve() == source.folder.resolve():
        raise InputError(f"{folder}: scoring keeps the original run. Give --out a new folder.")
    if source and not options.no_cache:
        reusable.append(source.folder)
    check_folder(folder, plan.identity, (item.call.key for item in plan.items))
    if options.out and has_other_instances(folder, plan.benchmarks):
        log.warning("%s: results on other instances are replaced. Their command restores them at no cost.", folder)
    elif has_other_data(folder, plan.identity):
        log.warning("%s: the data have changed, so its results are replaced. Only new prompts are sent.", folder)
    related = [other for other in related if other not in (folder, *reusable)]
    return replace(plan, folder=folder, scoring_hash=scoring_hash, reusable_folders=reusable, related_folders=related)


def _name_folder(plan: Plan) -> Path:
    """Return the default folder. Its name ends in a hash of what sets this run apart."""
    candidate, source, identity, first = plan.candidate, plan.rescored_run, plan.identity, plan.benchmarks[0]
    judges = [judge.name for judge in plan.judges]
    name = candidate.name.rpartition("@")[0] if candidate.name.startswith(LOGGED) else candidate.name
    words = [name, *filter(None, [first.about.prompt_name])]
    if first.about.parameters:  # the hash is of their values, which the identity hides
        stored = read_stored_parameters(source.folder) if source else {}
        identity = {**identity, "parameters": stored or first.about.parameters}
    hashed: object = identity
    if source:  # each way of grading a run again gets a folder of its own
        words.append("rescored")
        grading = [[b.rubric and b.rubric.label, b.metric_names, len(b.instances)] for b in plan.benchmarks]
        threshold = [] if first.about.threshold is None else [first.about.threshold]
        hashed = [identity, judges, grading, *threshold]
    elif first.about.checks:  # and so does each jury's audit
        hashed = [identity, sorted(judges), first.rubric and first.rubric.label]
    elif first.about.tests:  # and each choice of a file's tests, so that pytest can run them in parallel
        hashed = [identity, candidate.client.endpoint, [test.name for test in first.about.tests]]
    elif not candidate.client.imported_responses:
        hashed = [identity, candidate.client.endpoint]
    if plan.options.no_cache:  # the user wants new responses, and the usual folder's journal would give the old ones
        words.append("no-cache")
    return name_default_folder(plan.benchmarks, identity, words, hashed)


def _hash_scoring(plan: Plan) -> str:
    """Return a hash of the settings that can change a result although the responses stay the same."""
    each = [
        [
            _list_scoring_values(b.about),
            [b.rubric and b.rubric.label, b.about.extraction and b.about.extraction.hash],
            [sorted(b.metric_names), b.wants_probabilities],
        ]
        for b in sorted(plan.benchmarks, key=lambda benchmark: benchmark.name)
    ]
    return digest([sorted([judge.name, judge.max_tokens] for judge in plan.judges), each])[:16]


def _list_scoring_values(about: About) -> list[object]:
    """Return the values that can change a result although the responses stay the same. Their order must not change."""
    scoring = [one for one in list_recorded_options(about) if one.roles.scoring]
    grading = [one.value for one in scoring if one.roles.field and one.topic != "Data"]
    grouping = [one.value for one in scoring if one.roles.field and one.topic == "Data"]
    others = [[one.name, one.value] for one in scoring if not one.roles.field and one.is_set]
    return [about.protocol, about.has_room, *grading, about.positive, *grouping, *others]


def _avoid_replacing_results(default: Path, benchmarks: Sequence[Benchmark], scoring_hash: str) -> Path:
    """Return the default folder, or one beside it if it holds results that this run's would not include."""
    folder = default
    if has_other_settings(default, scoring_hash):
        folder = name_partial_folder(default, scoring_hash)
    if has_other_instances(folder, benchmarks):
        selection = [[b.about.subset, b.about.limit, b.about.trials] for b in benchmarks]
        return name_partial_folder(default, [scoring_hash, selection])
    return folder
