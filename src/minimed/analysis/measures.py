"""Which measure serves each score, and which figures a result has beside its instances' scores."""

from collections.abc import Sequence

from minimed.metrics.probabilities import AUROC, default_to_uniform
from minimed.stats.auroc import compute_placements, estimate_auroc, find_rankable
from minimed.stats.classification import MACRO_F1, SCREENING_ESTIMATORS
from minimed.stats.estimator import Estimator, Records
from minimed.stats.inference import run_t_test
from minimed.store.results import Estimate, Result
from minimed.types import Score


class _AurocEstimator(Estimator):
    def select_positions(self, *runs: Records) -> Sequence[int]:
        return find_rankable(runs[0])

    def estimate(self, records: Records) -> Estimate | None:
        return estimate_auroc(records)

    def list_values(self, records: Records) -> list[float]:
        return compute_placements(records)

    def list_outcomes(self, records: Records) -> list[float]:
        return [default_to_uniform(record.probabilities, record.options)[record.reference] for record in records]

    def run_test(self, a: Records, b: Records, changes: Sequence[float]) -> tuple[float, str]:
        return run_t_test(self.make_design(a).estimate_mean(changes)), "delong"


OF_WHOLES = {estimator.score: estimator for estimator in (_AurocEstimator(AUROC), MACRO_F1, *SCREENING_ESTIMATORS)}


def get_estimator(score: Score) -> Estimator:
    return OF_WHOLES.get(score) or Estimator(score)


def list_scores(result: Result) -> dict[str, Score]:
    """Those of each instance, then those that only a whole result has."""
    scores = [result.declared[name] for name in result.metrics]
    if result.choice:
        scores.append(MACRO_F1.score)
        if result.about.positive:
            scores += [estimator.score for estimator in SCREENING_ESTIMATORS]
        if result.choice.off_options is not None:
            scores.append(AUROC)
    by_name: dict[str, Score] = {}
    for score in scores:
        by_name.setdefault(score.name, score)
    return by_name
