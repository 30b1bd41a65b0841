"""Sum up a run that asked each instance several times.

Each trial is a record of its own. An instance's trials have one prompt, so intervals and tests count them as a cluster.
"""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from minimed.scenarios.registry import get_task_type
from minimed.store.results import Record, Result, Stability


def measure_stability(result: Result, records: Sequence[Record]) -> Stability:
    """Return the main score of each trial, and the share of instances whose outcome was not always the same."""
    score, task = result.main, get_task_type(result.about)
    outcomes: defaultdict[tuple[str, str], set[object]] = defaultdict(set)
    for record in records:
        outcomes[record.scenario, record.id].add(record.scores[score.name] if task.is_free_text else record.answer)
    by_trial = ([record for record in records if record.trial == trial] for trial in range(result.about.trials))
    estimates = map(task.list_estimators(result)[0].estimate_where_defined, by_trial)
    means = [estimate.mean if estimate else None for estimate in estimates]
    return Stability(result.about.trials, means, fmean(len(seen) > 1 for seen in outcomes.values()))
