"""Labels for patients, and long notes in pieces."""

import json
import random
import re
from collections import Counter
from datetime import datetime
from pathlib import Path

import pytest
from kit import SECRET, Named, by_probability, records, write_csv, write_jsonl, write_xlsx
from test_docs import assert_output_is_real, follow

import minimed

QUESTION = {"label": "label", "choices": {"A": "yes", "B": "no"}}
FIELDS = {"fields": {"ef": "number", "drugs": "list"}, "blank": "absent", "prompt": "{note}\n{fields}"}
HEADER = ["mrn", "day", "note", "label"]


def scenario(rows, kind=QUESTION, header=HEADER, **keys):
    write_csv("t.csv", [header, *rows])
    usual = {"table": "t.csv", "prompt": "{note}", "patient": "mrn", "combine": "any", "order": "day"}
    Path("s.yaml").write_text(json.dumps({key: value for key, value in (usual | kind | keys).items() if value}))
    return "s.yaml"


def echo(prompt):
    """A model whose response is in the note, after its first colon."""
    return prompt.split("\n")[0].partition(":")[2]


def test_the_guide_leads_from_an_export_to_a_gate(cli, serve):
    server = serve(lambda seen: "A" if re.search(r"(weeks|stairs)\. Smoke", seen.prompt) else "B")
    guide = "own-benchmarks.md#One label for each patient"
    counted, gate, _ = follow(guide, cli, server.url)
    assert_output_is_real(guide, counted)
    assert re.search(r"sensitivity +1\.000 +0\.342 to 1\.000", gate) and len(server.seen) == 7
    page = Path("report.html").read_text()
    assert "An instance is a patient" in page and "70013" not in page


@pytest.mark.parametrize("combine", ["any", "latest"])
@pytest.mark.parametrize("seed", range(4))
def test_a_question_is_scored_as_a_plain_calculation_scores_it(seed, combine):
    dice, rows, pairs = random.Random(seed), [], []
    for patient in range(40):
        label, said = dice.choice("ABC"), dice.choices("ABC?", [1, 4, 4, 1], k=dice.randint(1, 5))
        labelled = dice.randrange(len(said))
        for day, letter in enumerate(said):
            cell = label if day == labelled or patient % 2 else ""
            rows.append([patient, day * 4, f"{patient} {day}:{letter}", cell])
        if combine == "latest":
            said = said[-1:]
        commonest = "B" if said.count("B") >= said.count("C") else "C"
        pairs.append((label, "A" if "A" in said else "?" if "?" in said else commonest))
    dice.shuffle(rows)
    run = minimed.evaluate(scenario(rows, choices={"A": "yes", "B": "no", "C": "unsure"}, combine=combine), echo)
    assert run.results[0].n == 40
    assert Counter((one.reference, one.answer or "?") for one in run.instances) == Counter(pairs)
    found = [answer == "A" for label, answer in pairs if label == "A"]
    cleared = [answer in "BC" for label, answer in pairs if label != "A"]
    assert run.results[0].get("sensitivity").mean == pytest.approx(sum(found) / len(found))
    assert run.results[0].get("specificity").mean == pytest.approx(sum(cleared) / len(cleared))


@pytest.mark.parametrize("combine", ["any", "latest"])
@pytest.mark.parametrize("seed", range(3))
def test_fields_are_counted_as_a_plain_calculation_counts_them(seed, combine):
    dice, rows, expected = random.Random(seed), [], {}
    for patient in range(30):
        ef, drugs = dice.choice([40, 55]), set(dice.sample("wxyz", 2))
        rows.append([patient, "", "", ef, ";".join(sorted(drugs))])
        given_ef, given_drugs = None, set()
        for day in range(dice.randint(1, 4)):
            said = {"ef": dice.choice([None, 40, 55]), "drugs": dice.sample("wxyzW", dice.randint(0, 2))}
            rows.append([patient, f"2024-0{day + 1}-01", f"{patient}:{json.dumps(said)}", "", ""])
            if combine == "latest":
                given_ef, given_drugs = None, set()
            given_ef, given_drugs = said["ef"] or given_ef, given_drugs | set(map(str.lower, said["drugs"]))
        expected[str(patient)] = {
            "ef": (given_ef == ef, given_ef not in (None, ef), given_ef is None, 0),
            "drugs": (len(drugs & given_drugs), 0, len(drugs - given_drugs), len(given_drugs - drugs)),
        }
    dice.shuffle(rows)
    run = minimed.evaluate(scenario(rows, FIELDS, [*HEADER[:3], "ef", "drugs"], combine=combine), echo)
    assert {one.cluster: one.counts for one in run.instances} == expected
    assert [one.counts for one in minimed.score(run).instances] == [one.counts for one in run.instances]


def test_the_union_of_records_keeps_each_once_in_its_fullest_form():
    drug = {"type": "text", "synonyms": {"paracetamol": ["acetaminophen"]}}
    fields = {"medicines": {"type": "records", "fields": {"drug": drug, "dose": "number"}}}
    said = [
        [{"drug": "Acetaminophen", "dose": "500 mg"}, {"drug": "aspirin", "dose": "75 mg"}],
        [{"drug": "paracetamol", "dose": "0.5 g"}, {"drug": "ramipril"}],
        [{"drug": "aspirin", "dose": None}, {"drug": "ramipril", "dose": "5 mg"}],
    ]
    label = "paracetamol | 500 mg; aspirin | 75 mg; ramipril | 5 mg"
    rows = [[1, day, f":{json.dumps({'medicines': one})}", label] for day, one in enumerate(said)]
    (record,) = minimed.evaluate(scenario(rows, FIELDS, [*HEADER[:3], "medicines"], fields=fields), echo).instances
    assert record.counts == {"medicines.drug": (3, 0, 0, 0), "medicines.dose": (3, 0, 0, 0)}


def test_an_unreadable_note_leaves_fields_unanswered_unless_a_later_one_settles_them():
    said = [["?", '{"ef": 55}'], ['{"ef": 55}', "?"], ["?", '{"ef": null}']]
    rows = [[mrn, day, f"{mrn}:{text}", "55%"] for mrn, texts in enumerate(said) for day, text in enumerate(texts)]
    run = minimed.evaluate(scenario(rows, FIELDS, [*HEADER[:3], "ef"], fields={"ef": "number"}), echo)
    assert [one.scores["ef"] for one in run.instances] == [1, 0, 0]
    assert [one.answer is None for one in run.instances] == [False, True, True]
    assert run.to_pandas()["decided_by"][0] == "note 2 of 2 (row 2), for ef"


def test_the_highest_probability_counts_and_a_note_without_one_clears_nobody():
    class Blocking(Named):
        def complete(self, request):
            if request.prompt == "blocked":
                return minimed.Completion("", "blocked")
            shares = by_probability(request.prompt)
            return minimed.Completion(max(shares, key=shares.get), probabilities=(shares,))

    said = [[0.1, 0.4, 0.2], [0.1, 0.2], [0.1, "blocked"], [0.35, "blocked"], [0.9, "blocked"]]
    rows = [[mrn, day, text, "AB"[mrn % 2]] for mrn, texts in enumerate(said) for day, text in enumerate(texts)]
    run = minimed.evaluate(scenario(rows), Blocking("m", None), threshold=0.3)
    assert [one.flagged for one in run.instances] == ["yes", "no", "unknown", "yes", "yes"]
    assert [one.answer for one in run.instances] == ["B", "B", None, None, "A"]
    assert (run.instances[0].prompt, run.instances[0].probabilities["A"]) == ("0.4", pytest.approx(0.4))
    stricter = minimed.score(run, threshold=0.38)
    assert [one.flagged for one in stricter.instances] == ["yes", "no", "unknown", "unknown", "yes"]


def cohort(n=12):
    return [
        [f"MRN-{mrn}", day, f"{SECRET} {mrn} {day}:{'A' if mrn % 3 == 0 and day == 1 else 'B'}", "ABB"[mrn % 3]]
        for mrn in range(n)
        for day in range(3)
    ]


def test_each_command_counts_patients_and_a_new_note_makes_one_request(cli, serve):
    server = serve(lambda seen: echo(seen.prompt))
    run = ["run", scenario(cohort()), "--model", "openai/m", "--base-url", server.url, "--json"]
    dry = cli(*run, "--dry-run").json
    assert (dry["instances"], dry["models"][0]["requests"]) == ({"s": 12}, 36)
    first = cli(*run)
    assert (first.result["n"], first.mean("answer_match"), len(server.seen)) == (12, 1, 36)
    scenario([*cohort(), ["MRN-1", 9, "New:A", ""]])
    assert cli(*run).mean("answer_match") == pytest.approx(11 / 12) and len(server.seen) == 37
    scenario(cohort())
    assert cli(*run, "--limit", 5, "--out", "few").result["n"] == 5
    assert [len(record["parts"]) for record in records("few")] == [3] * 5
    before = len(server.seen)
    assert cli(*run, "--trials", 2, "--out", "twice").result["n"] == 12 and len(server.seen) == before + 72
    assert cli("score", "twice", "--json").mean("answer_match") == 1
    assert cli("run", "s.yaml", "--model", "baseline/majority", "--out", "base", "--json").mean("exact_match") == 8 / 12
    assert "+0.333" in cli("compare", "base", "twice").out
    cli("export", first.json["folder"], "--no-text", "--out", "baseline.json")
    cli("compare", "baseline.json", "twice")


def test_predictions_are_given_for_each_note(cli):
    prompts = cli("prompts", scenario(cohort())).lines
    responses = [{"id": line["id"], "response": echo(line["prompt"])} for line in prompts]
    score = ["score", "s.yaml", "--predictions", write_jsonl("p.jsonl", responses), "--json"]
    assert (len(prompts), cli(*score).mean("answer_match"), cli(*score, "--limit", 4).result["n"]) == (36, 1, 4)
    write_jsonl("p.jsonl", responses[:-1])
    assert "1 missing id: 36" in cli(*score, code=2).err


def test_a_failed_note_leaves_the_run_incomplete_until_it_is_resumed():
    def failing(prompt):
        if prompt.endswith(" 0 2:B"):
            raise ValueError
        return echo(prompt)

    with pytest.raises(minimed.IncompleteRun):
        minimed.evaluate(scenario(cohort()), Named("m", failing), out="r")
    assert [record["status"] for record in records("r")][:2] == ["failed", "ok"]
    assert minimed.evaluate("s.yaml", Named("m", echo), out="r").summary.model.received == 1


def test_a_dataframe_and_truncation_apply_to_every_note():
    import pandas

    frame = pandas.DataFrame([[7.0, 2, "Later note", None], [7.0, 1, "Earlier note", True]], columns=HEADER)
    (patient,) = minimed.load(scenario([]), data=frame, truncate=5)
    assert (patient.reference, [part.prompt for part in patient.parts]) == ("A", ["Earli", "Later"])


def test_the_deciding_note_is_shown_but_not_who_the_patient_is(cli):
    minimed.evaluate(scenario(cohort()), echo, out="r")
    cli("report", "r", "--out", "page.html")
    cli("export", "r", "--out", "rows.csv")
    cli("export", "r", "--no-text", "--out", "baseline.json")
    shown = [Path(name).read_text() for name in ("page.html", "rows.csv", "baseline.json", "r/summary.json")]
    shown.append(cli("count", "s.yaml", "--dropped").out)
    assert not re.search(f"MRN-|{SECRET}", "".join(shown))
    assert "note 2 of 3 (row 11)" in shown[0]
    assert "is the cluster column" in cli("score", "r", "--by", "mrn", code=2).err


@pytest.mark.parametrize("seed", range(5))
def test_pieces_fit_and_lose_no_phrase(seed):
    dice = random.Random(seed)
    size, note = dice.randint(60, 300), dice.choice([" ", ""]).join(f"w{n}." for n in range(dice.randint(200, 400)))
    keys = {"patient": None, "combine": None, "order": None, "chunk": size, "prompt": "<{note}>"}
    asked = []
    model = Named("m", lambda prompt: asked.append(prompt) or "BA"["w150." in prompt])
    run = minimed.evaluate(scenario([[1, 1, note, "yes"], [1, 2, "Short.", "no"]], **keys), model)
    assert all(len(prompt) <= size + 2 and prompt[0] + prompt[-1] == "<>" for prompt in asked)
    assert all(any(note[n : n + size // 5] in prompt for prompt in asked) for n in range(len(note)))
    assert [one.answer for one in run.instances] == ["A", "B"] and "w150." in run.instances[0].prompt


def test_latest_takes_any_piece_of_the_last_note():
    filler = "Seen today. " * 30
    rows = [[1, 2, f"Smokes. {filler}", "yes"], [1, 1, filler, ""], [2, 1, "Smokes.", "no"], [2, 2, filler, ""]]
    run = minimed.evaluate(scenario(rows, combine="latest", chunk=100), lambda prompt: "BA"["Smokes" in prompt])
    assert [one.answer for one in run.instances] == ["A", "B"]


MOMENTS = [datetime(1999, 12, 31, 9), datetime(2024, 2, 13, 9, 5), datetime(2024, 2, 13, 13), datetime(2024, 11, 2, 8)]
SPELLINGS = ["%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%MZ", "%d/%m/%Y %H:%M", "%m/%d/%y %I:%M %p", "%d.%m.%Y %H:%M"]
SPELLINGS += ["%d-%b-%y %I.%M.%S.000000 %p", "%B %d, %Y at %I:%M%p", "%Y%m%d%H%M%S", "%d%b%Y:%H:%M:%S"]


@pytest.mark.parametrize(
    ("spelling", "delimiter", "encoding"),
    [*zip(SPELLINGS, ",;\t|" * 3, ["utf-8", "utf-16", "cp1252", "utf-8-sig"] * 3, strict=False), (None, "", "")],
)
def test_a_table_of_patients_is_read_alike_in_every_form(spelling, delimiter, encoding):
    scenario([], combine="latest")
    rows = [["Notes for review"], [], ["MRN", "Day", "Note", "Label"]]
    for mrn, index, label in [(7, 2, "Yes"), (8, 1, "N"), ("7.0", 3, "NA"), (" 7", 0, "y"), (7, 1, ""), (8, 0, "")]:
        rows.append([mrn, MOMENTS[index].strftime(spelling) if spelling else MOMENTS[index], f"Café {index}", label])
    path = write_csv("x.csv", rows, encoding, delimiter=delimiter) if spelling else write_xlsx("x.xlsx", notes=rows)
    found = [(one.reference, [part.prompt for part in one.parts]) for one in minimed.load("s.yaml", data=path)]
    assert found == [("A", [f"Café {n}" for n in range(4)]), ("B", ["Café 0", "Café 1"])]


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("14-MAR-24 09.30.00.000000 AM US/EASTERN", "14-MAR-24 01.30.00.000000 PM US/EASTERN"),
        ("14.03.24 09:30:00,000000", "14.03.24 13:30:00,000000"),
        ("2024031409", "2024031413"),
        ("999", "1,000"),
        ("1,250", "1,5"),
    ],
)
def test_the_latest_note_is_found_by_its_time_of_day_or_its_number(earlier, later):
    rows = [[1, later, "Later", "yes"], [1, earlier, "Earlier", ""]]
    (patient,) = minimed.load(scenario(rows, combine="latest"))
    assert [part.prompt for part in patient.parts] == ["Earlier", "Later"]


def test_a_patients_own_row_lends_its_groups_and_a_bad_row_skips_the_whole_patient(cli):
    rows = [[1, "", "", "yes", "F"], [1, 1, "a", "", ""], [1, 2, "b", "", "Female"], [2, "", "", "no", "M"]]
    rows += [[3, 1, "c", "no", "M"], [3, 2, "#REF!", "", ""], [4, 1, "d", "", "M"], [5, 1, "e", "no", "M"]]
    scenario(rows, header=[*HEADER, "sex"], by="sex", drop=[""])
    (benchmark,) = minimed.load("s.yaml", skip_bad_rows=True).benchmarks
    assert [(one.cluster, one.tags["sex"][0]) for one in benchmark.instances] == [("1", "F"), ("5", "M")]
    assert benchmark.about.funnel.dropped == {"padding": 2, "bad_row": 2, "no_answer": 1}
    assert "Left out 1 patient with no note: row 4." in benchmark.about.warnings


@pytest.mark.parametrize(
    ("second", "keys", "message"),
    [
        ([SECRET, "2024-01-02", "b", "no"], {}, "row 2 (line 3) are of one patient, but differ in label"),
        ([SECRET, "", "", "unknown"], {"drop": ["unknown"]}, "but differ in label"),
        ([SECRET, "2024-01-02", "b", ""], {"by": "day"}, "but differ in day"),
        (["NULL", "2024-01-02", "b", "no"], {}, "mrn is blank in 1 row: row 2"),
        (["4.00123E+11", "2024-01-02", "b", "no"], {}, "mrn was rounded"),
        ([SECRET, "soon", "b", ""], {}, "not a date or a number like the others, in 1 row: row 2"),
        ([SECRET, "", "b", ""], {}, "day is blank"),
        ([SECRET, "04/03/2024", "b", ""], {}, "Add `day_first"),
        (["other", "2024-01-02", "b", ""], {}, 'add `drop: [""]`'),
        (["the rest of a note"], {}, "too few cells"),
        ([], {"combine": None}, "add `combine: any`"),
        ([], {"combine": "latest", "order": None}, "add `order`"),
        ([], {"patient": None}, "need `patient`"),
        ([], {"choices": {"A": ["smoker", "yes"], "B": "never"}}, "Add `positive`"),
        ([], {"label": None, "choices": None, "reference": "label"}, "need `choices` or `fields`"),
    ],
)
def test_bad_input_gets_one_error_that_names_no_patient(cli, second, keys, message):
    error = cli("count", scenario([[SECRET, "03/04/2024", "a", "yes"], second], **keys), code=2).err
    assert message in error and SECRET not in error
