import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kit import FIXTURES, bmt_table, write_csv, write_xlsx

from minimed import CLEAR, SHCBMT, Instance, MTSamplesProcedures, MTSamplesReplicate, SHCSequoia, load

NOTE = " Cough.\nFINDINGS: Crackles.\nASSESSMENT AND PLAN: Rest. DIET PLAN: Soup.\nReturn soon. "


def test_procedures_cuts_at_the_earliest_header_and_prefers_the_plan():
    instance = MTSamplesProcedures().parse(NOTE)
    assert (instance.reference, instance.section) == ("Rest. DIET", "PLAN")
    assert instance.prompt == (
        "Here are information about a patient, return a reasonable treatment plan for the patient.\n\n"
        "Patient Notes: Cough.\nAnswer:"
    )


def test_replicate_keeps_findings_in_the_prompt():
    instance = MTSamplesReplicate().parse("Cough.\nFINDINGS: Crackles.\nPLAN:\nRest.")
    assert (instance.input, instance.reference, instance.leaked) == ("Cough.\nFINDINGS: Crackles.", "Crackles.", True)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("TREATMENT: Ice.", "no_header"),
        ("PLAN:\nIce.", "empty_sections"),
        ("PLAN: Ice.\nSummary: Fine.", "header_case"),
    ],
)
def test_a_dropped_note_gives_its_reason(text, reason):
    assert MTSamplesReplicate().parse(text) == reason


@given(
    st.lists(st.sampled_from(["PLAN:", "plan:", "SUMMARY:", "FINDINGS:", "\n", " ", "{input}"]) | st.text(max_size=3))
)
def test_any_note_gives_a_reason_or_an_instance_with_no_header_left(pieces):
    parsed = MTSamplesProcedures().parse(text := "".join(pieces))
    if isinstance(parsed, Instance):
        assert parsed.reference and parsed.reference in text and "\n" not in parsed.reference
        assert text.strip().startswith(parsed.input)
        assert not any(header in parsed.input for header in ("PLAN:", "SUMMARY:", "FINDINGS:"))
    else:
        assert parsed in ("no_header", "empty_sections", "header_case")


def test_bmt_collapses_repeats_at_the_first_position_with_the_last_label():
    rows = [{"prompt": "q", "context": c, "label": label} for c, label in [("x", "A"), (" {prompt} ", "A"), ("x", "B")]]
    assert [(i.id, i.input, i.reference) for i in SHCBMT().parse(rows)] == [("1", "x", "B"), ("2", " {prompt} ", "A")]


def test_sequoia_numbers_its_rows_so_repeats_stay():
    first, second = SHCSequoia().parse([{"question": "Refer?", "context": "Frail.", "label": "A"}] * 2)
    assert second.prompt == first.prompt.replace(":  1 ", ":  2 ")
    assert first.prompt.startswith("Answer A or B.\n\n:  1 Provide an answer to the following question: Refer? with")


def test_clear_maps_its_labels_and_spells_out_ptsd():
    rows = [{"text": " Nightmares. ", "result_human": label} for label in (1, "0", 2.0, "1.0")]
    instances = CLEAR("post_traumatic_stress_disorder").parse(rows)
    assert [(i.input, i.reference) for i in instances] == [("Nightmares.", letter) for letter in "ABCA"]
    assert "'Has a history of post traumatic stress disorder'" in instances[0].prompt
    assert "A. Has a history of post-traumatic stress disorder (PTSD)\n" in instances[0].prompt


def test_count_shows_the_funnel_the_near_misses_and_the_dropped_files(cli):
    done = cli("count", "mtsamples_replicate", "--data", FIXTURES, "--dropped", "--json")
    assert done.json["dropped_items"] == {
        "Ankle Sprain.txt": "no_header",
        "Migraine Consult.txt": "header_case",
        "Well Child Visit.txt": "empty_sections",
    }
    assert (done.json["reference_from"], done.json["leaked"]) == ({"PLAN": 2, "FINDINGS": 2, "SUMMARY": 1}, 3)
    assert "another letter case" in done.err and "next line" in done.err
    assert "Ankle Sprain.txt: no header" in cli("count", "mtsamples_replicate", "--data", FIXTURES, "--dropped").out


def test_count_of_a_table_shows_rows_repeats_and_balance(cli):
    done = cli("count", f"shc_bmt:data_path={FIXTURES / 'bmt.csv'}", "--json")
    assert [done.json[key] for key in ("rows", "repeats", "instances", "labels")] == [10, 2, 8, {"A": 4, "B": 4}]
    assert "rows 4 and 8" in done.err
    assert cli("count", "shc_sequoia", "--data", FIXTURES, "--json").json["repeats"] == 1


def test_helms_subset_loses_names_with_a_hash_and_all_past_the_first_thousand():
    Path("notes").mkdir()
    for name in ["0#.txt", *(f"{number:04}.txt" for number in range(1001))]:
        Path("notes", name).write_text("Cough. PLAN: Rest.")
    assert [i.id for i in load("mtsamples_replicate", data="notes", subset="helm")] == [
        f"{n:04}.txt" for n in range(999)
    ]


def test_a_folder_of_notes_may_come_from_windows():
    Path("notes").mkdir()
    note = "Temp 38 °C.\n\nPLAN: Fluids.\nReview."
    files = {
        "a.txt": note.encode(),
        "b.TXT": note.encode("cp1252"),
        "c.txt": note.replace("\n", "\r\n").encode("utf-8-sig"),
    }
    for name, content in (files | {"d.txt": note.encode("utf-16"), "._a.txt": b"\0\5", "Thumbs.db": b"\0"}).items():
        Path("notes", name).write_bytes(content)
    loaded = load("mtsamples_procedures", data="notes")
    assert [(i.input, i.reference) for i in loaded] == [("Temp 38 °C.", "Fluids.")] * 4
    assert "Windows-1252" in loaded.benchmarks[0].about.warnings[0]


def test_a_limit_draws_as_helm_does_and_keeps_the_ids():
    np.random.seed(0)
    drawn = [str(index + 1) for index in np.random.choice(30, 7, replace=False)]
    assert [i.id for i in load("shc_bmt", data=bmt_table(30), limit=7)] == drawn
    assert [i.id for i in load("shc_bmt", data="bmt.csv", limit=30)] == [str(n) for n in range(1, 31)]


def test_helms_subset_of_clear_caps_each_condition_at_100():
    write_csv("homelessness.csv", [["text", "result_human"], *([f"Note {n}", 1] for n in range(120))])
    assert load("clear", data=".", subset="helm").instances == load("clear", data=".", limit=100).instances


def test_truncate_shortens_the_note_alone():
    (whole,), (short,) = (load("shc_bmt", data=bmt_table(1), truncate=chars) for chars in (None, 4))
    assert short.prompt == whole.prompt.replace(whole.input, "Zebu")


def test_clear_ignores_lock_files_and_warns_of_a_mistyped_condition(cli):
    shutil.copytree(FIXTURES / "clear", "tables")
    Path("tables/~$homelessness.xlsx").write_bytes(b"lock")
    write_xlsx("tables/unemployed.xlsx", Data=[["text", "result_human"], ["Out of work.", 1]])
    done = cli("count", "clear", "--data", "tables", "--json")
    assert (done.json["instances"], len(done.json["conditions"])) == (13, 3)
    assert "not read: unemployed.xlsx." in done.err
    wrong = cli("count", "clear:condition=chronic_pain", "--data", "tables/homelessness.xlsx", code=2)
    assert "named for homelessness" in wrong.err


@pytest.mark.parametrize("folder", ["data/clear", "data/medhelm/clear"])
def test_clear_never_reads_another_conditions_table_even_if_it_is_the_only_one(cli, folder):
    Path(folder).mkdir(parents=True)
    shutil.copy(FIXTURES / "clear/chronic_pain.xlsx", folder)
    assert [benchmark.name for benchmark in load("clear", data="data").benchmarks] == ["clear:condition=chronic_pain"]
    for data in ("data", folder):
        assert "no matching CLEAR table" in cli("count", "clear:condition=homelessness", "--data", data, code=2).err
