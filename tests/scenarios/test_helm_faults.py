"""The benchmarks whose scoring in HELM misleads: a sounder score leads, and HELM's comes with it."""

import json
import shutil
from pathlib import Path

import pytest
from kit import FIXTURES, SECRET, records, snapshot, write_jsonl
from servers import chat, error

import minimed
from minimed.benchmarks.medcalc_bench import Calculation
from minimed.benchmarks.medhallu import HallucinationJudgment

HELM = ["--subset", "helm"]


@pytest.fixture
def score(cli):
    def run(name, responses, data=FIXTURES, flags=()):
        ids = [row["id"] for row in cli("prompts", name, "--data", data).lines]
        write_jsonl("p.jsonl", [{"id": id, "response": text} for id, text in zip(ids, responses, strict=True)])
        return cli("score", name, "--data", data, "--predictions", "p.jsonl", "--out", "r", "--json", *flags)

    return run


def list_codes(done):
    return [notice["code"] for notice in done.result["notices"]]


def test_medcalc_gives_helms_accuracy_with_its_ceiling_and_what_a_reader_would_accept(score):
    done = score("medcalc_bench", ["25 kg/m^2", "1", "12", "October 17, 2030", "(10 weeks, 2 days)"], flags=HELM)
    assert (done.mean("accuracy"), done.mean("answer_match")) == (0.2, 1)
    assert "unscorable_instances" in list_codes(done) and "cannot exceed 0.800" in done.err


@pytest.mark.parametrize(
    ("reference", "response", "answer"),
    [
        ("38", "**38.5** mL/min/1.73 m²", "38.5"),
        ("38", "38.5 mL/min/1.73m2", "38.5"),
        ("38", "38.5 ml/min per 1.73 m2", "38.5"),
        ("38", "38.5 mL/min/1.", "38.5"),
        ("38", "The GFR in mL/min/1.73", None),
        ("38", "140 - (104 + 24) = 12", "12"),
        ("3", "The CHA2DS2-VASc score is 3/9.", "3"),
        ("3", "The 70-year-old scores -1", "-1"),
        ("3", "1,250 mL", "1250"),
        ("3", "15 out of 15", "15"),
        ("38", "Using the 2021 CKD-EPI equation, the GFR is 55.2", "55.2"),
        ("38", "By CKD-EPI 2021, the GFR is", None),
        ("38", "Mean arterial pressure: 128/92", None),
        ("38", r"For 70 kg: $\boxed{42.5\text{ mL/min/1.73 m}^{2}}$", "42.5"),
        ("38", r"GFR = \frac{85}{2} \approx \textbf{42.5}", "42.5"),
        ("3", "**3 points**\n\nAge = 1, stroke = 2", "3"),
        ("3", "Answer: 3\n\nExplanation: age = 1, stroke = 2", "3"),
        ("3", "2\n\nBut he had a stroke, so the answer is 4.", "4"),
        ("3", "1. Age 70\n2. Stroke\nTotal = 3", "3"),
        ("3", "2 x 2 = 4\n4 - 1 = 3", "3"),
        ("3", "3 or 4", None),
        ("3", "3-4", None),
        ("3", "It cannot be known.", None),
        ("10/17/2030", "2030-10-17", "2030-10-17"),
        ("('10 weeks', '2 days')", "10w2d", "72"),
    ],
)
def test_medcalcs_answer_is_the_one_value_that_a_response_gives(reference, response, answer):
    assert Calculation().parse_answer(minimed.Instance("", "", reference), response) == answer


@pytest.mark.parametrize(
    ("response", "finish", "answer"),
    [
        ("It is 2", "length", None),
        ("It is 2", "stop", "2"),
        ("It is 25.03", "length", "25.03"),
        ("25 kg", "length", "25"),
        ("BMI = (81", "length", None),
        ("BMI = (81 / ", "length", None),
        ("25\n\nHe weighs 81", "length", "25"),
        ("Given his weight of 81kg and", "length", None),
        ("With 81 kg, BMI = 25 kg/m2, so", "length", "25"),
        ("It is 81 kg", "stop", "81"),
        ("It is 81 kg.", "length", "81"),
    ],
)
def test_medcalc_reads_no_answer_from_a_response_that_was_cut_off_before_it(cli, serve, response, finish, answer):
    server = serve(lambda _: chat(response, finish))
    cli(
        "run",
        "medcalc_bench",
        "--data",
        FIXTURES,
        "--model",
        f"openai/a@{server.url}",
        "--max-tokens",
        10,
        "--out",
        "r",
    )
    assert records("r")[0]["answer"] == answer


@pytest.mark.parametrize(
    ("response", "answer"),
    [("1\nBecause", "1"), ("Judgment: '0'", "0"), ("It is not factual", "1"), ("0 or 1", None), ("0.5", None)],
)
def test_medhallus_answer_may_have_words_around_it(response, answer):
    assert HallucinationJudgment().parse_answer(minimed.Instance("", "", "1"), response) == answer


def test_the_billing_pattern_forgives_a_wrong_long_code_but_the_whole_codes_do_not(score):
    done = score("mimiciv_billing_code", ["N10, B96.20", "S72.302B and W19.XXXD", "K35.80, E11.9, 0DTJ4ZZ"], flags=HELM)
    assert (done.mean("code_f1"), done.mean("whole_code_f1")) == (1, pytest.approx(2 / 3))
    assert "cuts or misses 3 of 7" in done.err


def test_ehrshot_uses_each_prompts_own_label_except_on_helms_subset(cli):
    command = ["run", "ehrshot:subject=lab_anemia", "--data", FIXTURES, "--model", "baseline/majority"]
    own, helms = cli(*command, "--out", "a"), cli(*command, "--subset", "helm", "--out", "b")
    assert [[record["reference"] for record in records(folder)] for folder in "ab"] == [list("AABB"), list("BBAA")]
    assert "another row" not in own.err and "4 of 4 prompts are scored" in helms.err


def test_a_twin_of_the_right_option_is_right_as_in_helm(score):
    assert score("med_mcqa", "BDAC").mean("exact_match") == 1


def test_silence_earns_nothing_on_ehr_sql_except_by_helms_score(cli):
    command = ["run", "ehr_sql", "--data", FIXTURES, "--model", "baseline/empty", "--json"]
    ours, helms = cli(*command), cli(*command, *HELM)
    assert ours.mean("informative_accuracy") == ours.result["baseline_score"] == 0
    assert ours.mean("abstains_if_possible") == 1 and "rests on 3 of 4 questions" in ours.err
    assert helms.mean("execution_accuracy") == helms.result["baseline_score"] == 0.25
    assert "silence_scores" in set(list_codes(helms)) - set(list_codes(ours))


def ask_sql(queries):
    data = Path(shutil.copytree(FIXTURES / "medhelm/ehr_sql", "data"))
    questions = [{"id": n, "question": f"Q{n}?", "query": query, "value": {"a": 1}} for n, query in enumerate(queries)]
    (data / "valid.json").write_text("[]")
    (data / "test.json").write_text(json.dumps(questions))
    return data


def test_a_query_is_read_as_a_person_would_but_helms_score_stays_helms(score):
    data = ask_sql(["select 0.3", "select 0.3", "select 7", "null", "null", "null", "null"])
    queries = ["select 0.1 + 0.2", "select 0.3001", "Try:\n```sqlite\nselect 7\n```\nDone."]
    score("ehr_sql", [*queries, "''", "```\n```", "This cannot be answered.", "banana"], data)
    assert [record["scores"]["answer_match"] for record in records("r")] == [1, 0, 1, 1, 1, 1, 0]
    assert [record["scores"]["informative_accuracy"] for record in records("r")[:3]] == [1, 0, 1]
    assert [record["scores"]["abstains_if_impossible"] for record in records("r")[3:]] == [1, 1, 1, 0]
    assert not any(record["scores"]["execution_accuracy"] for record in records("r"))


def test_right_sql_beats_silence_on_a_sample_with_no_informative_question(score):
    nothing = "select 1 where 0"
    done = score("ehr_sql", [nothing, nothing, nothing, ""], ask_sql([nothing, nothing, nothing, "null"]))
    assert next(iter(done.result["metrics"])) == "answer_match" and "rests on 0 of 4" in done.err
    assert (done.mean("answer_match"), done.result["baseline_score"]) == (1, 0.25)


def test_a_blocked_response_is_no_abstention(cli, serve):
    server = serve(lambda seen: error(400, "No.", code="content_filter") if "lunch" in seen.prompt else "select 3")
    done = cli("run", "ehr_sql", "--data", FIXTURES, "--model", f"openai/m@{server.url}", "--json")
    assert (done.mean("execution_accuracy"), done.mean("abstains_if_impossible")) == (0.25, 0)


ENDLESS = "with recursive n(x) as (select 1 union all select x + 1 from n) "


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM patient",
        "DROP TABLE patient",
        "ATTACH DATABASE 'new.db' AS other",
        "VACUUM INTO 'copy.db'",
        "PRAGMA journal_mode = WAL",
        "CREATE TEMP TABLE t AS SELECT 1",
        ENDLESS + "select count(*) from n",
        ENDLESS + "select x from n",
        ENDLESS + "select x, zeroblob(90000) from n order by x desc",
        "select zeroblob(900000000)",
        "with recursive s(t) as (select 'a' union all select t || t from s) select length(t) from s",
    ],
)
def test_a_harmful_query_changes_no_file_and_no_later_score_and_is_counted(score, query):
    data = shutil.copytree(FIXTURES / "medhelm/ehr_sql", "data")
    before = snapshot(data)
    done = score("ehr_sql", [query, "```sql\nselect count(*) from patient;\n```", "", "select 'P2'"], data)
    assert [record["scores"]["execution_accuracy"] for record in records("r")] == [0, 1, 1, 1]
    assert records("r")[0]["scores"]["query_validity"] == 0 and "1 of 4 queries tried" in done.err
    assert snapshot(data) == before and not list(Path().rglob("*.db"))


@pytest.mark.parametrize("name", ["ehrshot", "medhallu", "mimic_bhc", "dischargeme", "medalign", "n2c2_ct_matching"])
def test_missing_data_get_their_source_and_damaged_ones_a_clear_error(cli, name):
    assert "Pass --data" in " ".join(cli("count", name, code=2).err.split())
    for path in Path(shutil.copytree(FIXTURES / "medhelm" / name, "data")).rglob("*.*"):
        path.write_text(f"{SECRET} \x00<")
    message = cli("count", name, "--data", "data", code=2).err
    assert "data/" in message or "data:" in message
    assert SECRET not in message and "Traceback" not in message


def test_a_changed_copy_of_gated_data_is_private(cli):
    file = Path(shutil.copytree(FIXTURES / "medhelm/medalign", "data"), "medalign_ehr_xml/8.xml")
    file.write_text(SECRET)
    assert cli("count", "medalign", "--data", "data", "--json").json["private"]
