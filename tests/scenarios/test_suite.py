"""The scenario `medhelm`: what runs, what is skipped, and how the scores are summed up."""

import csv
import re
import shutil
from pathlib import Path
from statistics import fmean

import pytest
from kit import FIXTURES, grading
from servers import Raw, error

import minimed
from minimed import registry
from minimed.results.overview import compute_mean_win_rates
from minimed.scenarios.medhelm import BENCHMARKS, CATEGORIES

JURY = ["--judge", "openai/j", "--metrics", "jury"]


@pytest.fixture
def server(serve):
    def script(seen):
        if seen.model == "j":
            return grading(4, ["accuracy", "completeness", "structure", "clarity"])
        if seen.model == "short" and "Patient EHR" in seen.prompt:
            return error(400, "This model's maximum context length is 10 tokens.", code="context_length_exceeded")
        return "B" if seen.model == "b" else "A"

    return serve(script)


@pytest.fixture
def run(cli, server):
    return lambda *flags, data=FIXTURES, **expected: cli(
        "run", "medhelm", "--data", data, "--base-url", server.url, "--offline", *flags, **expected
    )


def copy_fixtures(*names):
    for name in names:
        shutil.copytree(FIXTURES / "medhelm" / name, Path("data", name))
    return "data"


def test_list_has_each_of_the_37_under_its_category_with_what_it_needs(cli):
    assert sorted([*BENCHMARKS, "healthbench"]) == sorted(registry.list_names()) and len(BENCHMARKS) == 37
    text = cli("list").out
    for (category, names), part in zip(CATEGORIES.items(), text.split("\n\n"), strict=False):
        assert part.startswith(category) and [line.split()[0] for line in part.splitlines()[3:]] == names
    needs = {"medec": "nothing", "aci_bench": "jury", "shc_ent_med": "data", "medalign": "data, jury"}
    assert all(re.search(rf"\n{name} .*\.  +{need} *\n", text) for name, need in needs.items())


def test_a_category_is_the_mean_of_its_scaled_scores_and_a_group_counts_once(run):
    summary = run("--model", "openai/a", *JURY, "--json").json
    assert summary["overview"]["skipped"] == {}
    main = {one["scenario"]: next(iter(one["metrics"].items())) for one in summary["results"] + summary["means"]}
    scaled = {name: (one["mean"] - 1) / 4 if metric == "jury" else one["mean"] for name, (metric, one) in main.items()}
    assert summary["overview"]["categories"] == [
        {"name": name, "score": pytest.approx(fmean(map(scaled.get, its))), "benchmarks": len(its), "of": len(its)}
        for name, its in CATEGORIES.items()
    ]


def test_the_run_ends_with_one_screen_that_says_what_was_skipped_and_why(run):
    done = run("--model", "openai/a", data=copy_fixtures("ehr_sql", "ehrshot", "mimic_rrs"))
    screen = done.out.partition("openai/a on MedHELM\n")[2]
    assert len(screen.splitlines()) <= 21 and max(map(len, done.out.splitlines())) <= 80
    assert re.search(r"Clinical decision support +1 of 12 +0\.", screen)
    words = " ".join(screen.split())
    assert "not comparable with MedHELM's leaderboard" in words and "has faults" not in words
    for reason, name in (("no jury", "mimic_rrs"), ("no data", "clear"), ("not downloaded", "med_qa")):
        assert re.search(rf"Skipped, {reason}[^.]*\b{name}\b", words)


def test_a_pinned_benchmark_that_is_not_in_the_folder_is_downloaded(reference, cli, serve, monkeypatch):
    published = (reference / "data/medhelm/pubmed_qa/ori_pqal.json").read_bytes()
    github = serve(lambda seen: Raw(200, published) if "pqal" in seen.path else Raw(404, b""))
    monkeypatch.setenv("MINIMED_GITHUB", github.root)
    Path(copy_fixtures("head_qa"), "README.txt").write_text("PLAN: This is no note.")
    suite = minimed.load("medhelm", data="data", limit=2)
    assert [benchmark.name for benchmark in suite.benchmarks] == ["head_qa", "pubmed_qa"]
    assert suite.skipped["mtsamples_replicate"] == suite.skipped["medec"] == "a download failed"


def test_damaged_data_are_an_error_rather_than_a_skip(run):
    Path(copy_fixtures("head_qa", "ehrshot"), "head_qa/HEAD_EN.json").write_text("{")
    assert "HEAD_EN.json" in run("--model", "openai/a", data="data", code=2).err


def test_with_nothing_to_run_the_error_gives_the_reasons(cli):
    assert "minimed fetch medhelm" in cli("run", "medhelm", "--model", "openai/a", "--dry-run", code=2).err
    assert "no other scenario" in cli("run", "medhelm", "clear", "--model", "openai/a", code=2).err


def test_a_dry_run_gives_the_whole_cost_or_says_that_it_cannot(run, server):
    prices = ["--price", "openai/a=1,1", "--price", "openai/j=1,1"]
    whole = run("--model", "openai/a", *JURY, *prices, "--dry-run")
    assert re.search(r"total .*\$", whole.out) and "whole cost" not in whole.err and not server.seen
    part = run("--model", "openai/a", "--dry-run", "--json", data=copy_fixtures("head_qa"))
    assert "not the whole cost" in part.err and len(part.json["skipped"]) == 36


@pytest.mark.parametrize("out", [[], ["--out", "r"]])
def test_adding_data_later_asks_only_for_the_new_benchmark(run, server, out):
    Path(copy_fixtures("head_qa"), "shc_gip_med").mkdir()
    Path("data/shc_gip_med/ours.csv").write_text("prompt,context,label\nHospice?,A private note.,A\n")
    assert len(run("--model", "openai/a", *out, "--json", data="data").json["results"]) == 2
    server.seen.clear()
    run("--model", "openai/a", *out, data=copy_fixtures("race_based_med"))
    assert len(server.seen) == 4


def test_a_benchmark_without_a_usable_reply_gets_the_worst_score(cli, run):
    flags = ["--model", "openai/short", "--out", "r", "--json"]
    summary = run(*flags, data=copy_fixtures("head_qa", "ehrshot")).json
    assert "ehrshot" not in summary["overview"]["skipped"]
    assert next(iter(summary["means"][0]["metrics"].values()))["mean"] == 0
    assert (
        run(*flags, data="data").json["overview"] == cli("score", "r", "--json").json["overview"] == summary["overview"]
    )


def test_a_baseline_runs_where_it_suits(run):
    skipped = run("--model", "baseline/majority", "--json").json["overview"]["skipped"]
    assert skipped["ehr_sql"] == "not for baseline/majority" and "clear" not in skipped


def test_free_text_without_a_jury_is_scored_on_request_but_counts_in_no_category(run):
    summary = run("--model", "openai/a", "--metrics", "rouge", "--json", data=copy_fixtures("mimic_rrs")).json
    assert (
        summary["results"][0]["scenario"] == "mimic_rrs"
        and "no jury (has other scores" in summary["overview"]["skipped"]["mimic_rrs"]
    )
    assert {category["score"] for category in summary["overview"]["categories"]} == {None}
    text = run("--model", "openai/a", "--metrics", "rouge", data="data").out
    assert "In no category, having no jury: mimic_rrs." in text and "Skipped, no jury" not in text


def test_several_models_get_a_mean_win_rate_and_a_grid(cli, run):
    data = copy_fixtures("head_qa", "ehrshot", "race_based_med")  # B ties on two, and wins on EHRSHOT
    text = run("--model", "openai/a", "--model", "openai/b", "--out", "r", data=data).out
    assert re.search(r"Covers +openai/b +openai/a\n(.*\n)+Mean win rate +0.667 +0.333\n", text)
    models = cli("compare", "r/openai-a", "r/openai-b", "--json").json["overview"]["models"]
    assert {model["run"]: model["mean_win_rate"] for model in models} == pytest.approx(
        {"openai/b": 2 / 3, "openai/a": 1 / 3}
    )
    cli("report", "r/openai-a", "r/openai-b", "--out", "page.html")
    grid = Path("page.html").read_text().partition('id="grid"')[2].partition("</section>")[0]
    assert all(word in grid for word in ("67%", ">EHRSHOT<", "not comparable", "Skipped, no data"))


def test_the_mean_win_rate_is_the_leaderboards(reference):
    rows = list(csv.DictReader((reference / "data/medhelm-leaderboard.csv").read_text("utf-8-sig").splitlines()))
    scores = [{row["Model"]: float(row[column]) for row in rows} for column in list(rows[0])[2:]]
    published = {row["Model"]: float(row["Mean win rate"]) for row in rows}
    assert (len(rows), len(scores)) == (9, 37)
    assert compute_mean_win_rates(scores) == pytest.approx(published, abs=0.003)


def test_fetch_puts_helms_text_and_the_tokenizer_into_the_cache(reference, cli, monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(reference / "data/tiktoken"))
    paths = [Path(line.rpartition(": ")[2]) for line in cli("fetch", "ehrshot").out.splitlines()]
    assert len(paths) == 2 and all(path.is_file() and path.is_relative_to(Path("cache").resolve()) for path in paths)
    monkeypatch.delenv("TIKTOKEN_CACHE_DIR")
    counts = cli("count", "ehrshot:subject=lab_anemia,max_length=9", "--data", FIXTURES, "--offline", "--json").json
    assert counts["dropped"] == {"over_max_length": 4}
    assert "not published" in cli("fetch", "mimic_rrs", code=2).err
