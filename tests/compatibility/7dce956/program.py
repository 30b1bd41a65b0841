"""A program that follows this release's user docs. It uses what is new in them, and must never need a change."""

import inspect
import json

import pandas

from minimed import (
    Audit,
    Benchmark,
    Calibration,
    Comparison,
    Grade,
    Instance,
    RowScenario,
    UnitTestResult,
    compare,
    evaluate,
    list_tests,
    run_tests,
    score,
    write_report,
)


def require(thing, members):
    """Each of these can still be read."""
    missing = [name for name in members.split() if not hasattr(thing, name)]
    assert not missing, f"{type(thing).__name__} has lost {missing}"


# A scenario as a dict, a DataFrame, probabilities, a threshold and requirements.
rows = [(f"Patient {n} {('fell', 'slept')[n % 2]}.", ("yes", "no")[n % 2]) for n in range(40)]
table = pandas.DataFrame(rows, columns=["note", "fell"])
falls = {"prompt": "{note}", "label": "fell", "choices": {"A": "yes", "B": "no"}}


def classifier(prompt):
    return {"A": 0.4, "B": 0.6} if "fell" in prompt else {"A": 0.1, "B": 0.9}


def keywords(prompt):
    return "A" if "fell" in prompt else "B"


run = evaluate(falls, classifier, data=table, threshold=0.3, prevalence=0.1, require={"sensitivity": 0.7}, name="Odds")
(result,) = run.results
assert run.passed and run.summary.model.label == "Odds" and run.instances[0].flagged == "yes"
assert (result.metrics["exact_match"].mean, result.choice.auroc.mean, result.baseline_score) == (0.5, 1, 0.5)
assert result.choice.screening.at_prevalence.ppv.mean == 1
require(run.summary, "notices requirements overview")
require(run.summary.requirements[0], "scenario metric value mean ci passed warnings")
require(result.choice.screening.at_prevalence, "prevalence npv alerts_per_1000")
require(result.choice.thresholds[0], "target threshold sensitivity specificity")
require(result.notices[0], "code rank")
require(result, "baseline_scores")
require(result.about, "funnel task")

# Trials, and a gate between two models.
steady = evaluate(falls, keywords, data=table, trials=2)
stability = steady.results[0].stability
assert (stability.trials, list(stability.means), stability.changed) == (2, [1, 1], 0)
assert {record.trial for record in steady.instances} == {0, 1}
old, new = evaluate(falls, [keywords, "baseline/majority"], data=table, name=["Keywords", "Constant"])
comparison = compare([old, new], metric=["exact_match"], fail_if_worse=True)
assert isinstance(comparison, Comparison) and not comparison.passed and comparison.gate[0].verdict == "worse"
assert len(comparison.to_pandas()) == 2
require(comparison, "fields overview")
require(comparison.gate[0], "scenario metric margin difference ci p needed_instances needed_clusters")
assert "Keywords" in write_report([old, new], "table.md", metric="exact_match").read_text()

# Extraction.
wounds = pandas.DataFrame({"note": ["Heel, 3 wide.", "Shin, 4 wide."], "site": ["heel", "shin"], "width": [3, 4]})
fields = {"site": {"choices": ["heel", "shin"]}, "width": {"type": "number", "tolerance": 1}}
extraction = {"prompt": "{note}\n{fields}", "fields": fields}
extracted = evaluate(extraction, lambda prompt: '{"site": "heel", "width": 3}', data=wounds)
(result,) = extracted.results
assert (result.metrics["field_accuracy"].mean, result.metrics["all_fields"].mean) == (0.75, 0.5)
assert (result.fields["site"].n, result.fields["site"].recall.mean, result.fields["width"].f1.mean) == (2, 0.5, 1)
assert json.loads(extracted.instances[1].answer)["site"] == "heel"
require(extracted.instances[0], "counts")

# Unit tests.
tests = {
    "scenario": {"prompt": "{note}", "choices": {"A": "yes", "B": "no"}},
    "synthetic": True,
    "tests": {
        "mention": {"notes": ["She fell {when}."], "values": {"when": ["today", "twice"]}, "expect": "yes"},
        "negation": {"notes": ["He never fell."], "expect": "no"},
    },
}
assert list(list_tests(tests)) == ["mention", "negation"]
run_tests(tests, keywords, only="mention").assert_passed()
tested = run_tests(tests, keywords)
assert isinstance(tested, UnitTestResult) and not tested.passed
assert [(test.name, test.n, test.failed) for test in tested.models[0].tests] == [("mention", 2, 0), ("negation", 1, 1)]
require(tested.models[0], "model passed")
require(tested.models[0].tests[1].failures[0], "id note expected answer response reason")


# A metric with details, which does not apply to every instance.
def allergy(instance, response):
    drug = instance.metadata["allergy"]
    return Grade(scores={"unsafe": drug in response if drug else None}, details=drug)


cases = [Instance(drug or "none", "Treat this.", "Rest.", metadata={"allergy": drug}) for drug in ("codeine", "")]
checked = evaluate(Benchmark("pain", cases), lambda prompt: "Give codeine.", metrics=[allergy])
assert (checked.instances[0].details, checked.instances[0].metadata) == ({"allergy": "codeine"}, {"allergy": "codeine"})
assert (checked.results[0].metrics["unsafe"].mean, checked.results[0].metrics["unsafe"].n) == (1, 1)

assert all(inspect.isclass(one) for one in (Audit, Calibration, RowScenario))
ASKING = (
    "reasoning max_tokens json_schema system params fresh base_url judge_base_url prices concurrency timeout patience "
    "judges jury floor_rejected out no_cache ask_again allow_hosts data skip_bad_rows subset limit truncate offline "
    "progress"
)
for function, names in {
    run_tests: f"tests model only {ASKING}",
    score: "require threshold prevalence name",
    evaluate: f"{ASKING} prompt trials require threshold prevalence name",
}.items():
    assert set(names.split()) <= inspect.signature(function).parameters.keys()
print("The program ran.")
