"""Sum up a run that asked each instance several times.

Each trial is a record of its own. An instance's trials have one prompt, so intervals and tests count them as a cluster.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from minimed.store.results import Record, Result, Stability, average_over_trials


def summarize_trials(result: Result, records: Sequence[Record]) -> Result:
    """Return the result with how its trials differed, and with each count as its mean over the trials."""
    if (trials := result.about.trials) == 1:
        return result

    def divide(count: Any) -> Any:
        if isinstance(count, dict):
            return {name: divide(one) for name, one in count.items()}
        if isinstance(count, tuple):
            return tuple(map(divide, count))
        return average_over_trials(count, trials)

    def divide_fields(owner: Any, *names: str) -> Any:
        return owner and replace(owner, **{name: divide(getattr(owner, name)) for name in names})

    jury = divide_fields(result.jury, "fallbacks")
    judges = [divide_fields(j, "valid", "invalid", "distribution", "repaired") for j in jury.judges] if jury else []
    return replace(
        result,
        statuses=divide(result.statuses),
        jury=jury and replace(jury, judges=judges),
        stability=_measure_stability(result, records),
    )


def _measure_stability(result: Result, records: Sequence[Record]) -> Stability:
    """Return the main score of each trial, and the share of instances whose outcome was not always the same."""
    score, task = result.main, result.task
    outcomes: defaultdict[tuple[str, str], set[object]] = defaultdict(set)
    for record in records:
        outcomes[record.scenario, record.id].add(record.scores[score.name] if task.is_free_text else record.answer)
    by_trial = ([record for record in records if record.trial == trial] for trial in range(result.about.trials))
    estimates = map(task.list_estimators(result)[0].estimate_where_defined, by_trial)
    means = [estimate.mean if estimate else None for estimate in estimates]
    return Stability(result.about.trials, means, fmean(len(seen) > 1 for seen in outcomes.values()))
