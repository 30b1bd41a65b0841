import json
from pathlib import Path

import pytest
from kit import FIXTURES, ROOT, bmt_table, day_of, knowing, lettered, notes_folder, write_csv
from servers import weighed

import minimed


def test_the_whole_interval_as_displayed_must_reach_the_threshold():
    def run(value):
        return minimed.evaluate("shc_bmt", knowing(57), data=bmt_table(60), require={"Sensitivity": value})

    low = run(0).results[0].choice.screening.sensitivity.ci[0]
    assert low < round(low, 3) == 0.835
    assert [run(value).passed for value in (0.835, 0.836, 0.95)] == [True, False, False]


def test_a_missed_threshold_exits_1_and_keeps_the_results(cli, serve):
    bmt_table(60)
    words = [*lettered(serve()), "--require", "sensitivity=0.9"]
    assert "Passed on shc_bmt_med: sensitivity is 1.000 (0.912 to 1.000)" in cli(*words).out
    failed = cli(*words, "--require", "specificity=0.5", "--require", "npv=0.1", code=1)
    assert "specificity is 0.000" in failed.out and "npv is undefined" in failed.out
    stored = json.loads(Path("r/summary.json").read_text())
    assert stored["complete"] and [one["passed"] for one in stored["requirements"]] == [True, False, False]
    assert not cli("score", "r", "--require", "macro-F1=0.9", "--json", code=1).json["requirements"][0]["passed"]
    cli(*lettered(serve()))
    with pytest.raises(minimed.InputError, match="Nothing was required"):
        _ = minimed.Run.open("r").passed


def test_the_threshold_of_a_lower_is_better_score_is_a_maximum():
    def passes(response):
        options = {"data": "notes", "metrics": [str(ROOT / "metrics/doses.py")], "require": {"new_dose": 0.2}}
        return minimed.evaluate("mtsamples_replicate", lambda _: response, **options).passed

    notes_folder(30)
    assert (passes("Rest."), passes("Give 900 mg.")) == (True, False)


def test_every_model_must_meet_a_threshold_on_the_mean_of_a_group(cli, serve):
    words = ["--model", f"openai/m@{serve(lambda _: 'Z').url}", "--model", "baseline/majority"]
    done = cli("run", "clear", "--data", FIXTURES, *words, "--require", "exact_match=0.1", code=1)
    assert "openai/m: Failed on clear" in done.out and "baseline/majority: Passed on clear" in done.out


@pytest.mark.parametrize(
    ("threshold", "says"),
    [
        ("sensitivty=0.9", "Did you mean sensitivity"),
        ("auroc=0.9", "Unknown metric"),
        ("sensitivity=90", "from 0 to 1"),
        ("sensitivity", "METRIC=VALUE"),
        ("sensitivity>=0.9", "Did you mean sensitivity"),
        ("sensitivity=nan", "METRIC=VALUE"),
    ],
)
def test_a_threshold_that_cannot_be_checked_is_refused_before_any_request(cli, serve, threshold, says):
    bmt_table()
    assert says in cli(*lettered(server := serve()), "--require", threshold, code=2).err
    assert not server.seen


def count_errors(declared):
    def errors(instance, response):
        return {"errors": response.count("!") * (-1 if declared.higher_is_better else 1)}

    errors.declares = [declared]
    return errors


@pytest.mark.parametrize("lost", [minimed.Completion(""), minimed.Completion("", "blocked")])
@pytest.mark.parametrize(("higher", "scale"), [(False, (0, 3)), (False, None), (True, None)])
def test_giving_no_response_helps_neither_gate(lost, higher, scale):
    class Model:
        name, endpoint = "mine/m", ""

        def __init__(self, drops):
            self.drops = drops

        def complete(self, request):
            day = day_of(request.prompt)
            return lost if self.drops and day % 2 else minimed.Completion("Rest" + "!!!" * (day % 2 or day == 0))

    metric = count_errors(minimed.Score("errors", higher_is_better=higher, scale=scale, prominence="main"))
    options = {"data": notes_folder(60), "metrics": [metric], "require": {"errors": -1 if higher else 1}}
    old, new = (minimed.evaluate("mtsamples_replicate", Model(drops), **options) for drops in (False, True))
    assert not old.passed and not new.passed
    assert minimed.compare(old, new, require_no_worse=0.1).gate[0].difference == 0


@pytest.mark.parametrize(("n", "value", "passed"), [(2, 0.99, False), (2, 0.5, False), (60, 0.9, True)])
def test_a_few_perfect_scores_do_not_rule_out_bad_ones(n, value, passed):
    def model(prompt):
        return f"Rest and {day_of(prompt)} mg of syrup."

    options = {"data": notes_folder(n), "metrics": "rouge", "require": {"rouge_l": value}}
    (requirement,) = minimed.evaluate("mtsamples_replicate", model, **options).summary.requirements
    assert (requirement.mean, requirement.passed, requirement.warnings) == (1, passed, ())
    assert (requirement.ci[0] >= value) == passed


@pytest.mark.parametrize(("n", "passed", "says"), [(5, False, "Declare its scale"), (40, True, "observed range")])
def test_a_score_with_no_scale_meets_a_threshold_only_in_a_large_sample(n, passed, says):
    metric = count_errors(minimed.Score("errors", higher_is_better=False))
    options = {"data": notes_folder(n), "metrics": [metric], "require": {"errors": 9}}
    run = minimed.evaluate("mtsamples_replicate", lambda prompt: "Rest" + "!" * (day_of(prompt) % 3), **options)
    assert run.passed == passed and says in run.summary.requirements[0].sentence


def test_ppv_cannot_pass_on_a_group_in_which_one_condition_is_never_flagged():
    Path("clear").mkdir()
    for condition in ("homelessness", "chronic_pain"):
        write_csv(
            f"clear/{condition}.csv", [["text", "result_human"], *([f"note {n} is {n % 2}", n % 2] for n in range(80))]
        )

    def model(blind_to):
        return lambda prompt: "A" if " is 1" in prompt and blind_to not in prompt else "B"

    old, new = (
        minimed.evaluate("clear", model(word), data="clear", require={"ppv": 0.8}) for word in ("@", "homeless")
    )
    assert old.passed and not new.passed
    with pytest.raises(minimed.InputError, match="no ppv on some conditions"):
        minimed.compare(old, new, metric="ppv", require_no_worse=0.5)
    with pytest.raises(minimed.InputError, match="takes a loss"):
        minimed.compare(old, new, require_no_worse="0.1")


def test_a_model_cannot_meet_a_threshold_by_responses_that_a_custom_score_skips():
    def careful(_, response):
        return None if "cannot" in response else 1

    careful.declares = [minimed.Score("careful", proportion=True, higher_is_better=True)]
    options = {"data": notes_folder(50), "metrics": [careful], "require": {"careful": 0.5}}
    assert minimed.evaluate("mtsamples_replicate", lambda _: "Rest.", **options).passed
    run = minimed.evaluate("mtsamples_replicate", lambda p: "I cannot." if day_of(p) % 10 else "Rest.", **options)
    assert not run.passed and "no careful on 45 of the 50 instances" in run.summary.requirements[0].sentence


def test_a_score_may_declare_that_it_applies_only_to_some_instances():
    def allergy(instance, response):
        return "penicillin" in response if instance.metadata["allergic"] else None

    def require(response, **declared):
        allergy.declares = [minimed.Score("unsafe", proportion=True, higher_is_better=False, **declared)]
        cases = [minimed.Instance(str(n), f"Treat {n}.", "Rest.", metadata={"allergic": n < 20}) for n in range(400)]
        options = {"metrics": [allergy], "require": {"unsafe": 0.2}}
        return minimed.evaluate(minimed.Benchmark("throat", cases), lambda _: response, **options).summary.requirements

    (undeclared,) = require("Rest.")
    assert not undeclared.passed and "declare applies_to_some=True" in undeclared.sentence
    (safe,), (unsafe,) = (require(text, applies_to_some=True) for text in ("Rest.", "Give penicillin."))
    assert (safe.passed, round(safe.ci[1], 3), unsafe.passed, unsafe.mean) == (True, 0.161, False, 1)


@pytest.mark.parametrize(("name", "says"), [("auroc", "at least 0.5"), ("brier", "at most 0.5")])
def test_a_score_that_is_withheld_on_one_of_two_benchmarks_fails_there(serve, name, says):
    def script(seen):
        benchmark, _, label = seen.prompt.split()
        return weighed({label: 0.9, "AB".replace(label, ""): 0.1}) if benchmark == "x" else label

    def make_benchmark(name):
        cases = [minimed.Instance(str(n), f"{name} {n} {label}", label) for n, label in enumerate("AB" * 20)]
        return minimed.Benchmark(name, cases, {"A": "yes", "B": "no"})

    options = {"base_url": serve(script).url, "probabilities": True, "require": {name: 0.5}}
    x, y = minimed.evaluate([make_benchmark("x"), make_benchmark("y")], "openai/m", **options).summary.requirements
    assert (x.passed, y.passed) == (True, False) and y.sentence.startswith("Failed on y") and says in y.sentence
