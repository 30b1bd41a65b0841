"""A program that follows this release's user docs. It uses what is new in them, and must never need a change."""

import inspect
import json
from pathlib import Path

from minimed import (
    Benchmark,
    Instance,
    Metric,
    Retry,
    Run,
    Scenario,
    Score,
    audit,
    calibrate,
    compare,
    evaluate,
    load,
    score,
    write_report,
)

AXES = ("accuracy", "completeness", "clarity")


def require(thing, members):
    """Each of these can still be read."""
    missing = [name for name in members.split() if not hasattr(thing, name)]
    assert not missing, f"{type(thing).__name__} has lost {missing}"


asked = []


def screener(prompt):
    """Asks for one retry, and then answers."""
    asked.append(prompt)
    if len(asked) == 1:
        raise Retry(0)
    return "A" if "fell" in prompt else "B"


class Short(Metric):
    name, declares = "short", (Score("short", scale=(0, 1), higher_is_better=True, proportion=True),)

    def score(self, instances, replies):
        return [{"short": len(reply) < 2} for reply in replies]


class Wards(Scenario):
    def load(self, data, skip_bad_rows=False):
        instances = [
            Instance(
                str(n),
                f"Patient {n} {('fell', 'slept')[n % 2]}.",
                "AB"[n % 2],
                options={"A": "yes", "B": "no"},
                tags={"sex": "FM"[n // 12]},
                cluster=str(n // 2),
            )
            for n in range(24)
        ]
        return Benchmark("wards", instances, choices={"A": "yes", "B": "no"})


# Groups, several models and the gate.
suite = load(Wards(), by=["sex"])
trivial, run = evaluate(suite, ["baseline/majority", screener], metrics=[Short()], out="both")
assert len(asked) == 25 and Run.open(run.folder).results == run.results
(result,) = run.results
assert (result.metrics["exact_match"].mean, result.metrics["short"].mean, result.clusters) == (1, 1, 12)
assert (result.slices["sex=F"].n, result.declared["short"].higher_is_better) == (12, True)
assert list(run.to_pandas()["sex"])[:1] == ["F"] and len(run.to_dataset()) == len(suite.to_dataset()) == 24

comparison = compare(trivial, run, metric="specificity", require_no_worse=0.1)
assert comparison.passed and comparison.gate[0].verdict == "pass" and comparison.comparisons[0].difference == 1
assert write_report([trivial, run], "page.html", include_private_text=True) == Path("page.html")
assert "screener" in write_report(run, out="table.md").read_text()

# A jury, its audit and its calibration.
plans = Benchmark("plans", [Instance(str(n), f"Knee {n}.", f"Take {n + 1} mg and rest.") for n in range(24)])


def judge(prompt):
    return json.dumps({axis: {"score": 2, "explanation": "So."} for axis in AXES})


audited = audit(plans, judges=[judge], limit=12)
assert {check.difference for check in audited.checks} == {0}
Path("replies.csv").write_text("id,response\n" + "".join(f"{n},Rest.\n" for n in range(24)))
graded = score(plans, predictions="replies.csv", judges=[judge], metrics="jury")
Path("ratings.csv").write_text(f"id,{','.join(AXES)}\n" + "".join(f"{n},3,3,3\n" for n in range(20)))
calibration = calibrate(graded, ratings="ratings.csv")
assert (calibration.results[0].jury.mean, calibration.results[0].corrected.mean) == (2, 3)
assert all("<table" in shown._repr_html_() for shown in (run, comparison, audited, calibration))

# The JSON's fields.
require(run.summary, "format complete results means model judges problems warnings")
require(run.summary.model, "usage dates undated")
require(run.summary.model.usage, "input_tokens output_tokens cost median_seconds p95_seconds")
require(result, "scenario n clusters signature metrics declared statuses slices choice jury about warnings")
require(result.choice, "majority unparsed macro_f1 accuracy_by_class confusion screening screening_by_group")
require(result.choice, "auroc brier off_options")
require(graded.results[0].jury, "axes scale template fallbacks judges agreement length_correlation")
require(graded.instances[0], "scenario id prompt reference response status scores verdicts probabilities thinking")
require(comparison, "comparisons means leaderboard warnings conclusions gate")
require(comparison.comparisons[0], "scenario metric n difference ci p p_holm wins ties losses detectable verdict")
require(comparison.gate[0], "difference ci verdict")
require(audited, "conclusions warnings")
require(audited.checks[0], "check judge n difference ci verdict")
require(calibration, "comparisons conclusions warnings")
require(calibration.results[0], "scenario run n rated jury humans corrected axes")

LOADING = "data subset limit truncate skip_bad_rows cluster offline progress"
JUDGING = (
    f"{LOADING} base_url judges judge_base_url jury rubric prices concurrency timeout patience out no_cache ask_again "
    "floor_rejected allow_hosts"
)
for function, names in {
    load: f"scenario {LOADING} by",
    audit: f"scenario {JUDGING}",
    score: f"predictions {JUDGING} by metrics",
    evaluate: f"scenario model {JUDGING} by metrics reasoning max_tokens probabilities system params",
}.items():
    assert set(names.split()) <= inspect.signature(function).parameters.keys()
print("The program ran.")
