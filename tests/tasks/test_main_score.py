"""Which score leads a result, and when a score is withheld."""

import random

import pytest
from kit import FIXTURES, Named, bmt_table, lettered, records, write_csv
from servers import chat, weighed
from sklearn.metrics import balanced_accuracy_score

import minimed

SEPSIS = {"table": "t.csv", "label": "label", "choices": {"A": "yes", "B": "no"}, "prompt": "Sepsis? {note}"}


def write_rare_table(labels):
    write_csv("t.csv", [["note", "label", "ward"], *([f"{n} {y}", y, n % 2] for n, y in enumerate(labels))])


def screener(prompt):
    """Finds every case, and flags a tenth of the others."""
    _, number, label = prompt.split()
    return "Yes." if label == "A" or int(number) % 10 == 1 else "No."


def test_a_model_that_finds_every_rare_case_beats_always_saying_no(cli):
    write_rare_table("A" * 6 + "B" * 194)
    finder, silent = minimed.evaluate(SEPSIS, [Named("finder", screener), "baseline/majority"], by="ward")
    for run, expected in ((finder, (1 + 175 / 194) / 2), (silent, 0.5)):
        (result,) = run.results
        assert (result.main.name, result.baseline_score) == ("balanced_accuracy", 0.5)
        assert next(iter(result.metrics.values())).mean == pytest.approx(expected)
    assert minimed.compare(silent, finder).leaderboard[0].run == "finder"
    cli("export", silent.folder, "--no-text", "--out", "baseline.json")
    assert minimed.compare("baseline.json", finder).comparisons[0].verdict == "better"
    for name in ("page.html", "table.md", "table.tex", "table.csv", "plot.svg"):
        cli("report", silent.folder, finder.folder, "--out", name)


@pytest.mark.parametrize("limit", [3, 10, 60])
def test_the_whole_table_decides_whether_a_label_is_rare(cli, limit):
    write_rare_table("A" * 6 + "B" * 194)
    run = minimed.evaluate(SEPSIS, Named("finder", screener), limit=limit, by="ward")
    name, estimate = next(iter(run.results[0].metrics.items()))
    assert (name, estimate.mean is None) == ("balanced_accuracy", all(r.reference == "B" for r in run.instances))
    cli("score", run.folder), cli("report", run.folder)
    write_rare_table("AB" * 100)
    assert minimed.evaluate(SEPSIS, "baseline/majority", limit=limit).results[0].main.name == "answer_match"


def test_without_a_positive_class_each_label_counts_the_same():
    labels, rng = "A" * 4 + "B" * 48 + "C" * 48, random.Random(0)
    write_rare_table(labels)
    scenario = SEPSIS | {"choices": {"A": "severe", "B": "mild", "C": "moderate"}}
    run = minimed.evaluate(scenario, lambda prompt: rng.choice("ABC" + prompt[-1] * 3))
    expected = balanced_accuracy_score(list(labels), [record.answer for record in run.instances])
    assert next(iter(run.results[0].metrics.values())).mean == pytest.approx(expected)


def test_rouge_is_withheld_where_the_reference_is_in_another_script():
    rows = [["Кашель.", "Покой и питьё."], ["Cough.", "Rest and fluids."]]
    scenario = {"table": "t.csv", "reference": "plan", "prompt": "{note}", "metrics": ["rouge"]}
    write_csv("t.csv", [["note", "plan"], *rows])
    run = minimed.evaluate(scenario, dict(rows).get)
    assert [record.scores["rouge_l"] for record in run.instances] == [None, 1]
    assert minimed.evaluate(scenario, lambda _: "Покой.").instances[1].scores["rouge_l"] == 0
    write_csv("t.csv", [["note", "plan"], rows[0]])
    with pytest.raises(minimed.InputError, match="ROUGE reads only the Latin script"):
        minimed.evaluate(scenario, dict(rows).get)


def test_rouge_is_given_where_the_reference_is_a_pronunciation():
    spoken = "met-\u02c8f\u022fr-\u02ccmin"
    write_csv("t.csv", [["note", "plan"], ["Say it.", spoken]])
    scenario = {"table": "t.csv", "reference": "plan", "prompt": "{note}", "metrics": ["rouge"]}
    assert minimed.evaluate(scenario, lambda _: spoken).instances[0].scores["rouge_l"] == 1


@pytest.mark.parametrize("text", ["The answer is A.", "A review of the note says yes.", None])
@pytest.mark.parametrize(("rows", "is_withheld"), [(3, False), (4, True)])
def test_probabilities_are_withheld_if_over_a_quarter_are_not_about_the_answer(cli, serve, text, rows, is_withheld):
    def script(seen):
        reply = weighed({"A": 0.7, "B": 0.3})
        if any(f"visit {n}." in seen.prompt for n in range(12 - rows, 12)):
            reply.body["choices"][0]["message"]["content"] = text
            return reply if text else chat("A")
        return reply

    bmt_table()
    words = [*lettered(serve(script)), "--probabilities", "--concurrency", 1, "--json"]
    result = cli(*words).result
    assert (result["choice"]["auroc"] is None, "brier" not in result["metrics"]) == (is_withheld, is_withheld)
    assert ("probabilities_withheld" in [notice["code"] for notice in result["notices"]]) == is_withheld
    assert cli(*words, "--threshold", 0.5, code=2 * is_withheld).json["complete"] != is_withheld
    cli(*words, "--require", "auroc=0", code=int(is_withheld))


def test_trials_of_a_deterministic_model_change_no_count_or_warning(cli, serve):
    def script(seen):
        return chat("", "content_filter") if "visit 1" in seen.prompt else "?" if "visit 2" in seen.prompt else "A"

    bmt_table(30)
    server = serve(script)
    once, thrice = (cli(*lettered(server, out=n), "--trials", n, "--json").result for n in (1, 3))
    assert "\nAt temperature 0" in "\n" + cli(*lettered(server, out=3), "--trials", 3).err  # a note, and no warning
    assert len(once["warnings"]) > 1 and len(records("3")) == 90
    for key in ("n", "statuses", "warnings", "clusters"):
        assert once[key] == thrice[key]
    assert [once["choice"][key] == thrice["choice"][key] for key in ("confusion", "unparsed")] == [True, True]
    assert once["metrics"]["answer_match"]["ci"] == pytest.approx(thrice["metrics"]["answer_match"]["ci"])


@pytest.mark.parametrize(
    "options",
    [
        {"no_cache": "no"},
        {"fresh": "false"},
        {"offline": []},
        {"limit": True},
        {"base_url": 8000},
        {"out": 5},
        {"allow_hosts": [1]},
        {"progress": "bar"},
        {"timeout": True},
    ],
)
def test_a_python_option_of_the_wrong_type_is_refused(options):
    with pytest.raises(minimed.InputError, match="must be"):
        minimed.evaluate("shc_bmt", "baseline/majority", data=FIXTURES, **options)


def test_the_word_no_does_not_put_private_text_into_a_report():
    run = minimed.evaluate("shc_bmt", "baseline/majority", data=bmt_table())
    with pytest.raises(minimed.InputError, match="True or False"):
        minimed.write_report(run, include_private_text="no")
