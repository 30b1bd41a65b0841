"""Extraction as an ordinary run: its scores, warnings, requests and exports."""

import csv
import json
import random
import re
from pathlib import Path

import pandas
import pytest
from abstraction import SCENARIO, drop_last_drug, extract, get_truth, run_charts, write_charts
from kit import FIXTURES, SECRET, records, write_jsonl
from llmvalidate.validation import compare_results_all, get_metrics
from servers import Raw, chat, error

import minimed


def list_codes(run):
    return {notice.code for notice in run.results[0].notices}


@pytest.mark.filterwarnings("ignore:::llmvalidate.validation")
@pytest.mark.parametrize("seed", range(5))
def test_the_four_counts_equal_llmvalidates(seed):
    """Both mark an absent value with "-", and leave a blank cell out. llmvalidate has no tolerance or synonyms."""
    dice = random.Random(seed)
    pools = {
        "choice": ["low", "High", "high "],
        "number": [1, 2.5, "2.50", "7"],
        "date": ["2024-03-04", "2023-12-31"],
        "text": ["gout", "Gout", "heart failure"],
    }

    def draw(*no_value):
        values = {name: dice.choice([*pool, *no_value]) for name, pool in pools.items()}
        return values | {"list": dice.choice([dice.choices("abcdABe", k=dice.randrange(1, 5))] * 3 + list(no_value))}

    table, answers = [draw("-", None) for _ in range(80)], [draw(None) for _ in range(80)]
    fields = {name: {"type": name} for name in table[0]} | {"choice": {"choices": ["low", "high"]}}
    write_jsonl("t.jsonl", [{"note": f"Note {number}.", **row} for number, row in enumerate(table)])
    keys = {"table": "t.jsonl", "blank": "unlabelled", "absent": "-", "prompt": "{note} {fields}", "fields": fields}
    Path("s.yaml").write_text(json.dumps(keys))
    ours = minimed.evaluate("s.yaml", lambda prompt: json.dumps(answers[int(re.search(r"\d+", prompt)[0])])).results[0]
    frame = pandas.DataFrame(table, dtype=object).join(pandas.DataFrame(answers, dtype=object).add_prefix("Res: "))
    theirs = get_metrics(compare_results_all(frame, list(fields)), list(fields)).set_index("field")
    for name, field in ours.fields.items():
        assert [field.correct, field.incorrect, field.missing, field.spurious] == theirs.loc[
            name, ["cor", "inc", "mis", "spu"]
        ].fillna(0).tolist()
        ratios = theirs.loc[name, ["precision (micro)", "recall (micro)", "F1 score (micro)"]].tolist()
        assert [ratio.mean for ratio in (field.precision, field.recall, field.f1)] == pytest.approx(ratios)
        assert min(field.correct, field.missing, field.spurious) > 0


def test_a_run_shows_a_row_for_each_field_and_the_trivial_baseline(cli, serve):
    server = serve(lambda seen: extract(seen.prompt, drop_last_drug))
    command = ["run", write_charts(), "--model", f"openai/m@{server.url}", "--by", "sex", "--cluster", "patient"]
    text, result = cli(*command, "--out", "r").out, cli(*command, "--json").result
    lists = [get_truth(number)["drugs"] for number in range(60)]
    missing, total = sum(map(bool, lists)), sum(map(len, lists))
    drugs = result["fields"]["drugs"]
    assert [drugs[name] for name in ("correct", "incorrect", "missing", "spurious")] == [total - missing, 0, missing, 0]
    assert (drugs["precision"]["mean"], drugs["recall"]["mean"]) == (1, pytest.approx(1 - missing / total))
    assert result["metrics"]["field_accuracy"]["mean"] == pytest.approx(1 - missing / 180)
    assert records("r")[0]["scores"].keys() == {"field_accuracy", "all_fields", "smoker", "ef", "drugs"}
    trivial = cli("run", "charts.yaml", "--model", "baseline/absent", "--json")
    assert trivial.mean("field_accuracy") == pytest.approx(result["baseline_score"]) and not trivial.result["warnings"]
    assert trivial.result["fields"]["ef"]["precision"] is None and trivial.result["fields"]["ef"]["f1"]["mean"] == 0
    assert re.search(rf"All absent\n.*\n.*field_accuracy .* {result['baseline_score']:.3f}\n", text) and "sex=F" in text
    assert (
        re.search(rf"drugs +{total - missing} +0 +{missing} +0 +1.00 ", text) and max(map(len, text.splitlines())) <= 80
    )


def test_an_unlabelled_cell_is_left_out():
    write_charts(blank="unlabelled")
    run = run_charts("m", lambda _, values: values | {"ef": values["ef"] or 50})
    labelled = sum(get_truth(number)["ef"] is not None for number in range(60))
    ef = run.results[0].fields["ef"]
    assert (ef.correct, ef.incorrect, ef.missing, ef.spurious) == (labelled, 0, 0, 0)
    assert run.results[0].metrics["field_accuracy"].mean == 1 and run.results[0].metrics["ef"].n == labelled


@pytest.mark.parametrize(
    ("response", "code", "hint"),
    [
        (chat("I cannot tell."), "unreadable_objects", "--json-schema"),
        (chat('{"smoker": null, "ef": 5', finish="length"), "out_of_tokens", "--max-tokens"),
        (chat("", finish="content_filter"), "blocked", ""),
        (error(400, "This model's maximum context length is 10 tokens"), "too_long", "--truncate"),
    ],
)
def test_without_a_readable_response_every_field_is_wrong_and_its_values_are_missing(cli, serve, response, code, hint):
    number = next(n for n in range(60) if get_truth(n)["smoker"] is None and get_truth(n)["ef"])
    server = serve(lambda seen: response if f"chart {number}." in seen.prompt else extract(seen.prompt))
    result = cli("run", write_charts(), "--model", f"openai/m@{server.url}", "--out", "r", "--json").result
    assert set(records("r")[number]["scores"].values()) == {0}
    assert [field["missing"] for field in result["fields"].values()] == [0, 1, len(get_truth(number)["drugs"])]
    assert [notice["code"] for notice in result["notices"]] == [code]
    assert "1 of 60" in result["warnings"][0] and hint in result["warnings"][0]


@pytest.mark.parametrize(
    ("change", "codes"),
    [
        (lambda _, values: values, set()),
        (lambda n, values: values if n else values | {"ef": "normal"}, {"unreadable_values"}),
        (lambda _, values: values | {"drugs": values["drugs"] or ["None"]}, set()),
        (lambda _, values: {"smoker": values["smoker"], "ef": values["ef"], "medicines": []}, {"fields_never_named"}),
        (lambda *_: dict.fromkeys(SCENARIO["fields"]), {"not_above_absent"}),
    ],
)
def test_errors_that_may_be_a_matter_of_form_get_a_warning(change, codes):
    write_charts()
    assert list_codes(run_charts("m", change)) == codes


def test_the_prompt_describes_the_fields_and_a_new_synonym_needs_no_request(cli, serve):
    server = serve(lambda seen: extract(seen.prompt).replace("zolamide1", "brand"))
    command = ["run", write_charts(), "--model", f"openai/m@{server.url}", "--out", "r", "--json"]
    before = cli(*command).result
    assert all(words in server.seen[0].prompt for words in ('"current" or "former"', '"ef": a number', "null"))
    synonyms = {"zolamide1": "brand", "zolamide10": "brand0", "zolamide11": "brand1"}
    write_charts(fields=SCENARIO["fields"] | {"drugs": {"type": "list", "synonyms": synonyms}})
    after = cli(*command).result
    assert before["fields"]["drugs"]["f1"]["mean"] < after["fields"]["drugs"]["f1"]["mean"] == 1
    assert len(server.seen) == 60 and before["signature"] != after["signature"]


def test_the_token_limit_fits_many_fields_and_long_lists(cli, serve, column):
    server = serve(lambda seen: '{"x": null, "field 1": null}')
    long_list = "; ".join(f"hydrochlorothiazide {n} mg" for n in range(100))
    cli("run", column({"type": "list"}, [long_list]), "--model", f"openai/m@{server.url}")
    fields = {f"field {n}": {"type": "text"} for n in range(40)}
    write_jsonl("wide.jsonl", [{"note": "A note.", **dict.fromkeys(fields, "a")}])
    cli("run", column({}, [], fields=fields), "--data", "wide.jsonl", "--model", f"openai/m@{server.url}")
    cli("run", column({"type": "number"}, [1], max_tokens=20), "--model", f"openai/m@{server.url}")
    limits = [seen.body["max_tokens"] for seen in server.seen]
    assert limits[0] > len(long_list) / 2 and 40 * 50 < limits[1] <= 4096 and limits[2] == 20


def test_json_schema_is_sent_only_when_asked_for_and_is_part_of_the_signature(cli, serve):
    server = serve(lambda seen: extract(seen.prompt))
    command = ["run", write_charts(3), "--model", f"openai/m@{server.url}", "--json"]
    plain, strict = cli(*command).result, cli(*command, "--json-schema").result
    assert "response_format" not in server.seen[0].body and len(server.seen) == 6
    sent = server.seen[-1].body["response_format"]
    schema = sent["json_schema"]["schema"]
    assert (sent["type"], sent["json_schema"]["strict"]) == ("json_schema", True)
    assert (schema["required"], schema["additionalProperties"]) == (["smoker", "ef", "drugs"], False)
    assert schema["properties"]["smoker"]["anyOf"] == [
        {"type": "string", "enum": ["current", "former"]},
        {"type": "null"},
    ]
    assert "json_schema" in strict["signature"] and "json_schema" not in plain["signature"]


def test_anthropic_gets_the_schema_beside_the_users_own_settings(cli, serve):
    server = serve(lambda seen: Raw(200, {"content": [{"type": "text", "text": extract(seen.prompt)}]}))
    model = ["--model", f"anthropic/m@{server.root}", "--param", 'output_config={"effort": "low"}']
    cli("run", write_charts(1), *model, "--json-schema")
    config = server.seen[0].body["output_config"]
    assert (config["effort"], config["format"]["type"], config["format"]["schema"]["type"]) == (
        "low",
        "json_schema",
        "object",
    )


def test_json_schema_is_refused_where_it_would_do_nothing(cli, serve):
    model = ["--model", f"openai/m@{serve().url}", "--json-schema"]
    assert "needs a scenario with `fields`" in cli("run", "shc_bmt", "--data", FIXTURES, *model, code=2).err
    assert "only one of them" in cli("run", write_charts(), *model, "--param", "response_format={}", code=2).err
    with pytest.raises(minimed.InputError, match="cannot enforce a schema"):
        minimed.evaluate("charts.yaml", extract, json_schema=True)


def test_an_export_has_both_values_and_can_be_scored_again(cli):
    write_charts()
    run = run_charts("m", lambda n, values: drop_last_drug(n, values) if n else "No JSON.")
    for name in ("e.csv", "e.csv", "e.parquet"):
        cli("export", "m", "--out", name, "--include-private-text")
    rows = list(csv.DictReader(Path("e.csv").read_text("utf-8-sig").splitlines(keepends=True)))
    number = next(n for n in range(1, 60) if len(get_truth(n)["drugs"]) == 3)
    drugs = get_truth(number)["drugs"]
    assert [rows[number][key] for key in ("drugs expected", "drugs extracted", "drugs")] == [
        "; ".join(drugs),
        "; ".join(drugs[:2]),
        "0.0",
    ]
    imported, rescored = minimed.score("charts.yaml", "e.csv"), minimed.score("m", by="sex")
    assert imported.results[0].fields == rescored.results[0].fields == run.results[0].fields
    assert re.search("<th>F1.*<td>drugs", run._repr_html_(), re.DOTALL) and "ef extracted" in run.to_pandas()


def test_no_value_reaches_a_baseline_a_report_or_the_terminal(cli, serve):
    server = serve(lambda seen: extract(seen.prompt, lambda _, values: values | {"ef": SECRET, "drugs": ["zolamax"]}))
    done = cli("run", write_charts(), "--model", f"openai/m@{server.url}", "--out", "r", "--json-schema")
    cli("export", "r", "--out", "b.json", "--no-text")
    reports = [f"report.{suffix}" for suffix in ("html", "md", "tex", "csv", "svg")]
    for name in reports:
        cli("report", "r", "--out", name)
    for text in (done.out + done.err, *(Path(name).read_text() for name in ("b.json", *reports))):
        assert "drugs" in text and not re.search(f"{SECRET}|zolam|former", text)


def test_a_custom_score_may_not_take_the_name_of_a_fields_statistic():
    write_charts()
    with pytest.raises(minimed.InputError, match=r"ef\.f1"):
        run_charts("m", metrics=[lambda instance, response: {"ef.f1": 1.0}])
