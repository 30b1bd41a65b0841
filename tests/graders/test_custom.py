"""What users' metrics and instances declare."""

import re
from pathlib import Path

import pytest
from kit import bmt_table

import minimed
from minimed import Benchmark, Instance, Score

TEXTS = Benchmark("texts", [Instance(str(n), f"Note {n}", "Rest.") for n in range(5)])


def declaring(function, *scores):
    function.declares = scores
    return function


def test_a_declaration_decides_the_interval_whatever_the_score_is_called():
    as_share = declaring(lambda instance, reply: 1, Score("always", proportion=True))
    as_grade = declaring(
        lambda i, reply: {"dose_match": int(i.id) % 2}, Score("dose_match", scale=(0, 1), proportion=False)
    )
    (result,) = minimed.evaluate(TEXTS, str, metrics=[as_share, as_grade]).results
    assert result.metrics["always"].ci == pytest.approx((0.5655, 1), abs=1e-4)  # Wilson's
    assert result.metrics["dose_match"].ci[0] < 0.1176  # wider than Wilson's
    assert result.declared["dose_match"].scale == (0, 1)


@pytest.mark.parametrize("declared", [Score("size", scale=(0, 1)), Score("size", proportion=True), Score("other")])
def test_a_score_that_is_not_as_declared_is_refused(declared):
    with pytest.raises(minimed.InputError, match="as it declares it"):
        minimed.evaluate(TEXTS, str, metrics=[declaring(lambda instance, reply: {"size": 7}, declared)])


def test_an_instances_own_options_and_tags_reach_its_scores_and_survive_rescoring():
    def instance(n):
        options = {"A": "insulin", "B": "diet"} if n % 2 else {}
        return Instance(
            str(n), f"Case {n}", "A", options=options, tags={"site": "isle" if n < 2 else ("north", "south")[n < 12]}
        )

    run = minimed.evaluate(
        Benchmark("drugs", list(map(instance, range(24))), {"A": "yes", "B": "no"}), lambda _: "Insulin"
    )
    for scored in (run, minimed.score(run)):
        assert [record.answer for record in scored.instances[:2]] == [None, "A"]
        # The two from the isle are too few to be named, so the south is pooled with them.
        tagged = {name: part.n for name, part in scored.results[0].slices.items() if "=" in name}
        assert tagged == {"site=north": 12, "site=(small groups)": 12}


def test_two_metrics_never_overwrite_each_other():
    def scores(*metrics):
        return minimed.evaluate("shc_bmt", lambda _: "A", data=bmt_table(2), metrics=metrics).instances[1].scores

    assert scores(lambda *_: 2, lambda *_: 3, "answer_match").items() >= {"lambda": 2, "lambda_2": 3}.items()
    with pytest.raises(minimed.InputError, match="gives size, as another metric does"):
        scores(lambda *_: {"size": 2}, lambda *_: {"size": 3})


def test_values_of_0_and_1_on_a_wider_scale_are_no_proportion():
    def errors(instance, response):
        return int(instance.id) % 2

    errors.declares = [minimed.Score("errors", scale=(0, 10))]
    run = minimed.evaluate("shc_bmt", "baseline/majority", data=bmt_table(4), metrics=[errors])
    assert run.results[0].metrics["errors"].ci[1] > 1


@pytest.mark.parametrize(
    ("value", "declaration"),
    [
        ("np.array([1.0, 2.0])", ""),
        ("1e200", ""),
        ("10**400", ""),
        ("sys.exit(1)", ""),
        ("0", "scale=(0, float('inf'))"),
        ("0", "scale=(0, 0)"),
        ("0", "scale=('0', '5')"),
        ("0", "scale=5"),
        ("0", "prominence='first'"),
    ],
)
def test_a_value_or_declaration_that_statistics_cannot_use_gets_one_message(cli, value, declaration):
    source = f"import sys, minimed, numpy as np\ndef metric(*_): return {value}\n"
    Path("m.py").write_text(f"{source}metric.declares = [minimed.Score('m', {declaration})]")
    message = cli(
        "run", "shc_bmt", "--data", bmt_table(3), "--model", "baseline/majority", "--metrics", "m.py", code=2
    ).err
    assert re.search(r"Error: (The metric )?m@", message)
