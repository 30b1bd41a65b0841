"""Check that a gate has something to decide on: the new run has responses of its own, and covers the old run."""

from dataclasses import replace

from minimed.errors import InputError
from minimed.formatting import join_truncated, pluralize
from minimed.results.compare.checks import PairedRecords
from minimed.results.compare.inputs import ComparedRun
from minimed.results.compare.narrowing import UNGRADED, is_graded
from minimed.results.compare.pairing import SharedScenario
from minimed.results.requirements import describe_unscored
from minimed.stats.estimator import assume_observed_range, penalize_missing_response
from minimed.store.journal import read_journal
from minimed.store.results import count_instances

# Local weights and imported responses are the same whenever they are asked.
UNCHANGING_MODELS = ("hf/", "helm/", "predictions/", "predictions@")


def require_new_responses(old: ComparedRun, new: ComparedRun) -> None:
    """Raise InputError if the new run is the old one, or its responses may not show its model as it is today."""
    before, model = old.summary.model, new.summary.model
    if new.has_text and model.name in read_journal(new.folder).being_refreshed:
        raise InputError(f"{new.folder}: its latest run has not finished. Run its command again to resume it.")
    is_same = model.execution_id and model.execution_id == before.execution_id
    if is_same or old.folder.resolve() == new.folder.resolve():
        raise InputError(
            f"{old.folder} and {new.folder} are one run, so a gate would check nothing. "
            "Run the model again with --fresh and another --out, and give that folder second."
        )
    stored = model.from_cache + model.from_folder
    if not stored or model.is_trivial or model.name.startswith(UNCHANGING_MODELS):
        return
    # A resumed run finished by itself. If it had as many responses as the old run already, they may be that run's.
    old_requests = {(r.scenario, r.prompt or r.id, r.trial) for record in old.instances for r in record.asked}
    was_resumed = model.received and not model.from_cache and stored < len(old_requests)
    if not (model.is_fresh or was_resumed):
        raise InputError(
            f"{new.folder}: {stored:,} of its {stored + model.received:,} responses were stored earlier, so a gate "
            "would not check the model as it is now. Run its command again with --fresh."
        )


def require_coverage(old: ComparedRun, new: ComparedRun) -> None:
    """Raise InputError unless the new run has every benchmark and instance of the old one. Both must be aligned."""
    names = {result.scenario for result in new.results}
    if lacking := [result.scenario for result in old.results if result.scenario not in names]:
        raise InputError(f"{new.folder} lacks {join_truncated(lacking)}. A gate needs all of the old run's benchmarks.")
    ids = {(record.scenario, record.id) for record in new.instances}
    if missing := count_instances(record for record in old.instances if (record.scenario, record.id) not in ids):
        raise InputError(
            f"{new.folder} lacks {missing:,} of the old run's {pluralize(count_instances(old.instances), 'instance')}, "
            "and a gate needs them all. Run it on the same data, with the old run's --subset and --limit."
        )


def cover_old_scores(shared: SharedScenario) -> SharedScenario:
    """Return the scenario with the worst custom score for each response that only the new run lacks.

    Raise InputError if the new run has a response but no score for an instance that the old run has one for.
    """
    ungraded = zip((omitted.get(UNGRADED, []) for omitted in shared.omitted), shared.results, strict=True)
    if lost := count_instances(old for rows, (result, _) in ungraded for old, _ in rows if is_graded(old, result)):
        raise InputError(
            f"{shared.name}: the judges' verdicts on the new run are invalid on {pluralize(lost, 'instance')} where "
            "the old run has a grade, which could hide a loss. Grade both with other judges (minimed score RUN "
            "--judge MODEL), or choose another --metric."
        )
    score = assume_observed_range(shared.estimator, (record for row in shared.all_rows for record in row)).score

    def penalize(row: PairedRecords) -> PairedRecords:
        old, new = row
        is_scored = old.scores.get(score.name) is not None
        is_lost = is_scored and (old.status == "ok" or new.scores[score.name] is None)
        return (old, penalize_missing_response(score, new)) if is_lost else row

    shared = replace(shared, rows_by_scenario=[list(map(penalize, rows)) for rows in shared.rows_by_scenario])
    scored = [new for old, new in shared.all_rows if old.scores.get(score.name) is not None]
    if unscored := describe_unscored(score, scored):
        raise InputError(f"{shared.name}: the new run has {unscored}, or choose another --metric.")
    return shared
