"""The options for deciding on a deployment: thresholds, prevalence, names, prompts and trials."""

import re
import time
from pathlib import Path

import pandas
import pytest
from kit import FIXTURES, SECRET, bmt_table, by_probability, grading, lettered, notes_folder, records, write_csv

import minimed
from minimed.cli.output import terminal

SCENARIO = {"label": "label", "choices": {"A": "yes", "B": "no"}, "prompt": "{note}"}
# Each note is the probability that the model gives to "yes".
POSITIVES, NEGATIVES = [0.9] * 6 + [0.45678, 0.3, 0.123449, 0.05], [0.8, 0.4, 0.12341] + [0.01] * 7


def screen(**options):
    labelled = [(p, "yes") for p in POSITIVES] + [(p, "no") for p in NEGATIVES]
    table = pandas.DataFrame([{"note": f"{p} {n}", "label": label} for n, (p, label) in enumerate(labelled)])
    return minimed.evaluate(SCENARIO, by_probability, data=table, **options)


def test_a_dict_is_a_scenario_and_a_function_may_return_probabilities():
    run = screen()
    assert [record.response for record in run.instances[5:7]] == ["A", "B"]
    assert run.results[0].choice.auroc.mean == pytest.approx(0.92) and "brier" in run.results[0].metrics
    with pytest.raises(minimed.InputError, match="one source"):
        minimed.load(SCENARIO)
    with pytest.raises(minimed.IncompleteRun, match="not from 0 to 1"):
        minimed.evaluate("shc_bmt_med", lambda _: {"A": 80}, data=FIXTURES)


def test_each_suggested_threshold_gives_the_figures_beside_it():
    run = screen()
    choices = run.results[0].choice.thresholds
    assert [(one.target, one.threshold) for one in choices] == [(0.8, 0.3), (0.9, 0.12344), (0.95, 0.05)]
    for one in choices:
        screening = minimed.score(run, threshold=one.threshold).results[0].choice.screening
        assert (screening.sensitivity.mean, screening.specificity.mean) == (one.sensitivity, one.specificity)
        assert one.sensitivity >= one.target


def test_a_threshold_holds_in_comparisons_baselines_and_the_signature(cli):
    low, high = screen(threshold=0.3, out="low"), screen(threshold=0.85, out="high")
    cli("export", "low", "--out", "b.json", "--no-text")
    for old in (low, "b.json"):
        comparison = minimed.compare([old, high], metric="sensitivity")
        assert comparison.comparisons[0].difference == pytest.approx(-0.2)
    assert "threshold:0.3|" in low.results[0].signature and "different thresholds" in " ".join(comparison.warnings)
    assert comparison.to_pandas()[["sensitivity", "specificity"]].values.tolist() == [[0.8, 0.8], [0.6, 1.0]]


def test_a_blocked_response_is_a_miss_at_any_threshold():
    class Blocking:
        name, endpoint = "mine/b", ""

        def complete(self, request):
            if "visit 0" in request.prompt:
                return minimed.Completion("", "blocked")
            return minimed.Completion("A", probabilities=({"A": 0.6, "B": 0.4},))

    result = minimed.evaluate("shc_bmt_med", Blocking(), data=bmt_table(3), threshold=0).results[0]
    assert (result.choice.screening.sensitivity.mean, result.choice.thresholds) == (0.5, [])
    assert "1 of 3 responses have no probabilities, so the threshold" in " ".join(result.warnings)


def test_the_figures_at_a_prevalence_follow_bayes_rule_and_decide_a_requirement():
    run = screen(threshold=0.3, prevalence=0.05, require={"ppv": 0.4})  # sensitivity and specificity are both 0.8
    figures = run.results[0].choice.screening.at_prevalence
    means = figures.ppv.mean, figures.npv.mean, figures.alerts_per_1000.mean
    assert means == pytest.approx((0.04 / 0.23, 0.76 / 0.77, 230))
    assert screen(threshold=0.3, require={"ppv": 0.4}).passed and not run.passed


@pytest.mark.parametrize(
    ("flags", "says"),
    [
        (["--prevalence", 5], "Write 5% as 0.05"),
        (["--prevalence", 0], "above 0"),
        (["--threshold", "nan"], "from 0 to 1"),
        (["--trials", 101], "limit of 100"),
        (["--name", "a", "--name", "b"], "one --name for each"),
        (["--prompt", "none.txt"], "none.txt"),
        (["--prompt", "bad.txt"], "must hold the note once, as {context}. Its other slots may be {prompt}."),
        (["--prompt", "bad.txt", "--prompt", "other/bad.md"], "same name"),
    ],
)
def test_a_bad_option_is_refused_before_any_request(cli, serve, flags, says):
    server = serve()
    bmt_table()
    Path("bad.txt").write_text("{note} {label}")
    assert says in " ".join(cli(*lettered(server), *flags, code=2).err.split()) and not server.seen


def test_a_threshold_needs_a_positive_class_and_probabilities(cli):
    command = ["--data", FIXTURES, "--model", "baseline/majority", "--threshold", 0.5]
    assert "positive class" in cli("run", "medbullets", *command, code=2).err
    assert "needs probabilities" in cli("run", "shc_bmt_med", *command, code=2).err


def test_a_name_replaces_that_of_imported_responses_in_every_table(cli):
    bmt_table()
    for name, letter in (("Old rules", "B"), ("New model", "A")):
        write_csv("p.csv", [["id", "response"], *([n, letter] for n in range(1, 13))])
        done = cli("score", "shc_bmt", "--data", "bmt.csv", "--predictions", "p.csv", "--name", name, "--out", letter)
        assert done.out.startswith(name)
    assert cli("score", "A").out.startswith("New model")
    assert [row["run"] for row in cli("compare", "B", "A", "--json").json["leaderboard"]] == ["New model", "Old rules"]
    for suffix in ("tex", "svg", "html"):
        cli("report", "A", "B", "--out", f"r.{suffix}")
        assert "New model" in Path(f"r.{suffix}").read_text()
    assert (
        "predictions" not in Path("r.tex").read_text().partition(r"\begin{tabular}")[2].partition(r"\end{tabular}")[0]
    )


def test_prompt_files_give_a_run_each_and_one_ranking(cli, serve):
    server = serve(lambda seen: "A" if seen.prompt.startswith("Q:") else "B")
    bmt_table()
    Path("first.txt").write_bytes(b"Q: {prompt}\r\n{note}\r\n")
    Path("second.txt").write_text("{context} {prompt}\n\n")
    command = [*lettered(server), "--prompt", "first.txt", "--prompt", "second.txt", "--json"]
    ranking = cli(*command).json["comparison"]["leaderboard"]
    assert [row["run"] for row in ranking] == ["openai/m (first)", "openai/m (second)"]
    assert records("r/openai-m-first")[0]["prompt"] == f"Q: Relapsed?\n{SECRET}, visit 0."
    assert records("r/openai-m-second")[0]["prompt"] == f"{SECRET}, visit 0. Relapsed?\n"
    cli(*command)
    assert len(server.seen) == 24
    assert re.search(r"openai/m \(first\) +12 +0", cli(*command[:-1], "--dry-run").out)


def test_trials_are_asked_apart_and_count_as_one_instance(cli, serve):
    server = serve(lambda seen: "B" if seen.body["seed"] == 8 and re.search(r"visit [01]\.", seen.prompt) else "A")
    bmt_table()
    command = [*lettered(server), "--param", "temperature=0.7", "--param", "seed=7"]
    cli(*command)
    result = cli(*command, "--trials", 3, "--json").result
    assert len(server.seen) == 36 and [record["trial"] for record in records("r")[:4]] == [0, 1, 2, 0]
    assert (result["n"], result["clusters"], result["slices"]["class:A"]["n"]) == (12, 12, 8)
    assert result["stability"] == {"trials": 3, "means": pytest.approx([8 / 12, 0.5, 8 / 12]), "changed": 2 / 12}
    again = cli("score", "r", "--out", "again", "--json").result
    assert (again["metrics"], again["stability"]) == (result["metrics"], result["stability"])
    cli("export", "r", "--out", "b.json", "--no-text")
    (pair,) = cli("compare", "b.json", "again", "--json").json["comparisons"]
    assert (pair["n"], pair["difference"]) == (12, 0)
    cli("report", "r", "again")


def test_a_trivial_baseline_has_as_many_trials_as_the_models(cli, serve):
    bmt_table()
    done = cli(*lettered(serve()), "--model", "baseline/majority", "--trials", 2, "--json")
    assert "numbers of trials" not in done.out and len(records("r/baseline-majority")) == 24


def test_trials_do_not_make_a_small_private_group_look_large(cli, serve):
    rows = [["Q?", f"Note {n}.", "A", "rare" if n < 4 else "usual"] for n in range(30)]
    write_csv("bmt.csv", [["prompt", "context", "label", "kind"], *rows])
    assert "kind=rare" not in cli(*lettered(serve()), "--by", "kind", "--trials", 3, "--json").out


def write_sexes(sexes, label=lambda n: "yes" if n % 10 == 0 else "no"):
    rows = [[f"{sexes[n // 100]} {label(n)} {n}", label(n), sexes[n // 100]] for n in range(100 * len(sexes))]
    return write_csv("t.csv", [["note", "label", "sex"], *rows])


def test_a_gap_in_sensitivity_is_found_where_accuracy_is_level():
    def model(prompt):
        sex, label, number = prompt.split()
        is_wrong = label == "yes" if sex == "F" else int(number) % 10 == 1
        return "AB"[(label == "no") != is_wrong]

    result = minimed.evaluate(SCENARIO, model, data=write_sexes("FFMM"), by="sex").results[0]
    gaps = [text for text in result.warnings if "gap" in text]
    assert "sensitivity is 0.000 for sex=F against 1.000 for sex=M" in gaps[0] and "exact_match" not in " ".join(gaps)


def test_two_spellings_of_a_group_get_a_warning_until_they_are_recoded():
    data = write_sexes(["F", "feminine ", "M"])
    assert 'both "F" and a word' in minimed.load(SCENARIO, data=data, by="sex").benchmarks[0].about.warnings[0]
    (recoded,) = minimed.load(SCENARIO | {"recode": {"sex": {"F": ["Feminine"]}}}, data=data, by="sex").benchmarks
    assert {instance.tags["sex"] for instance in recoded.instances} == {"F", "M"} and not recoded.about.warnings


def test_the_terminal_gives_each_groups_screening_figures_and_says_what_it_leaves_out(cli, serve):
    rows = [["Q?", f"Note {n}.", "AB"[n % 2], f"w{n // 10}"] for n in range(80)]
    write_csv("bmt.csv", [["prompt", "context", "label", "ward"], *rows])
    text = cli(*lettered(serve(lambda seen: "A")), "--by", "ward").out
    assert re.search(r"ward=w0 +10 +0.500 .* 1.00 +0.00 +0.50", text) and "leaves out 6 of the 8 groups" in text


def test_free_text_shows_the_score_of_copying_the_note(cli, serve):
    command = ["run", "mtsamples_replicate", "--data", FIXTURES, "--metrics", "rouge", "--base-url", serve().url]
    copying = f"{cli(*command, '--model', 'baseline/copy', '--json').mean('rouge_l'):.3f}"
    done = cli(*command, "--model", "openai/a")
    assert re.search(rf"Copy\n.*\n.*rouge_l .* {copying}\n", done.out) and "Not clearly above copying" in done.err
    leak_free = cli(*command, "--model", "baseline/copy", "--json").result["slices"]["leak_free"]["metrics"]["rouge_l"]
    assert f"the note scores {leak_free['mean']:.3f}" in cli(*command, "--model", "openai/a", "--model", "openai/b").out


def test_a_line_of_progress_says_how_much_time_is_left(cli, serve, monkeypatch):
    monkeypatch.setattr(terminal, "PROGRESS_LINE_SECONDS", 0.1)
    bmt_table()
    done = cli(*lettered(serve(lambda seen: time.sleep(0.1) or "A")), "--concurrency", 1)
    assert re.search(r"\d+ of 12, about \d+ s left", done.err)


def judged_with_trials(serve):
    """Return a server whose model words each trial differently, and a command that has three trials judged."""
    server = serve(lambda seen: grading(3) if seen.model == "j" else f"Rest {seen.body['seed']} days.")
    models = ["--model", "openai/m", "--judge", "openai/j", "--base-url", server.url, "--metrics", "jury"]
    trials = ["--trials", 3, "--param", "temperature=1", "--param", "seed=1"]
    return server, ["run", "mtsamples_replicate", "--data", notes_folder(24), *models, *trials, "--out", "r"]


def test_a_run_with_trials_is_calibrated_on_its_first(cli, serve):
    cli(*judged_with_trials(serve)[1])
    ratings = ([f"note-{n:03}.txt", 2, 2, 2] for n in range(20))
    write_csv("ratings.csv", [["id", "accuracy", "completeness", "clarity"], *ratings])
    assert re.search(r"corrected.* 2\.0", cli("calibrate", "r", "--ratings", "ratings.csv").out, re.IGNORECASE)


def test_a_dry_run_counts_the_judges_requests_for_every_trial(cli, serve):
    server, command = judged_with_trials(serve)
    estimate = cli(*command, "--dry-run", "--json").json
    cli(*command)
    assert estimate["instances"] == {"mtsamples_replicate": 24}
    assert [model["requests"] for model in estimate["models"]] == [72, 72] and len(server.seen) == 144


def prompts_from(template, scenario, data):
    Path("p.txt").write_text(template)
    run = minimed.evaluate(scenario, lambda prompt: "A", data=data, prompt="p.txt")
    return [record.prompt for record in run.instances], " ".join(run.results[0].about.warnings)


def test_a_prompt_for_clear_can_name_each_condition():
    prompts, warnings = prompts_from("{condition}? {note}", "clear", FIXTURES)
    assert "chronic pain" in {prompt.partition("?")[0] for prompt in prompts} and "p.txt" not in warnings


@pytest.mark.parametrize(("scenario", "slot"), [("clear", "condition"), ("shc_sequoia_med", "question")])
def test_a_prompt_that_drops_the_question_is_refused(scenario, slot):
    with pytest.raises(minimed.InputError, match=f"p.txt: the prompt has no {{{slot}}}, so"):
        prompts_from("{note}", scenario, FIXTURES)


def test_a_prompt_for_your_own_table_must_hold_its_note():
    data, scenario = (
        write_csv("t.csv", [["body", "sex", "label"], ["Smokes.", "F", "yes"]]),
        SCENARIO | {"prompt": "{body}"},
    )
    assert prompts_from("{sex}: {note}", scenario, data)[0] == ["F: Smokes."]
    with pytest.raises(minimed.InputError, match="must hold the note once"):
        prompts_from("{sex}?", scenario, data)


def test_a_probability_that_equals_the_threshold_is_flagged():
    run = minimed.evaluate("clear", lambda _: {"A": 0.33, "B": 0.56, "C": 0.11}, data=FIXTURES, threshold=0.33)
    assert {record.flagged for record in run.instances} == {"yes"}


@pytest.mark.parametrize(
    ("returned", "says"),
    [
        ({"A": 0.05}, "only one option"),
        ({"A": 0.9, "B": 0.9}, "more than 1"),
        ({"perhaps": 0.8}, "not the options' letters"),
    ],
)
def test_a_dict_that_is_not_the_options_probabilities_is_never_scored(returned, says):
    with pytest.raises(minimed.IncompleteRun, match=says):
        minimed.evaluate("shc_bmt_med", lambda _: returned, data=FIXTURES)


def test_fewer_instances_or_trials_never_replace_a_fuller_run(cli, serve):
    bmt_table()
    command = [*lettered(serve())[:-2], "--json"]
    choices = (["--trials", 3], ["--trials", 5, "--limit", 10], ["--trials", 2], [])
    assert len({cli(*command, *flags).json["folder"] for flags in choices}) == 4


def test_the_paper_formats_give_the_figures_at_a_prevalence():
    run = screen(threshold=0.3, prevalence=0.05)
    for name in ("r.md", "r.tex"):
        assert re.search(
            r"at 5\\?% prevalence.*PPV.*?0\.17[^\d]+0\.", minimed.write_report(run, name).read_text(), re.DOTALL
        )
    (row,) = pandas.read_csv(minimed.write_report(run, "r.csv")).to_dict("records")
    assert (row["prevalence"], row["ppv_at_prevalence"]) == pytest.approx((0.05, 0.04 / 0.23))


def test_a_table_says_that_its_groups_use_trials_that_the_ranking_leaves_out():
    runs = [minimed.evaluate(SCENARIO, lambda _: "A", data=write_sexes("FM"), by="sex", trials=k) for k in (1, 2)]
    assert "instances and trials, and not only the shared" in minimed.write_report(runs, "r.md").read_text()


def test_a_folder_that_gained_other_runs_says_which_one_is_used(cli, serve):
    bmt_table()
    command = lettered(serve())
    cli(*command)
    cli(*command, "--model", "openai/n")
    assert "only its own run of openai/m is used. To use the 2 runs" in " ".join(cli("report", "r").err.split())
    assert "write r/*/" in " ".join(cli("report", "r/instances.jsonl", code=2).err.split())
