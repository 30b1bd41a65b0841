import json
import re
import subprocess
import sys
import zipfile
from contextlib import suppress
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kit import COMMAND, SECRET, write_csv, write_jsonl, write_xlsx

import minimed

HEADER = ["prompt", "context", "label"]
ROWS = [["Fever?", 'Temp 39 °C; "rigors",\nno rash – café.', "A"], ["Fever?", "NA", "B"], ["Dose?", "250", "B"]]
CLEAN = [HEADER, *ROWS]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]


def instances(path):
    return [(i.id, i.prompt, i.reference) for i in minimed.load("shc_bmt_med", data=path)]


def edited(edit):
    def write(path):
        write_csv(path, CLEAN, lineterminator="\n").write_bytes(edit(path.read_bytes()))

    return write


FORMS = {
    "bom": lambda p: write_csv(p, CLEAN, "utf-8-sig"),
    "utf-16 with tabs": lambda p: write_csv(p, CLEAN, "utf-16", delimiter="\t"),
    "utf-16 with no mark": lambda p: write_csv(p, CLEAN, "utf-16-le"),
    "windows-1252": lambda p: write_csv(p, CLEAN, "cp1252"),
    "crlf": edited(lambda b: b.replace(b"\n", b"\r\n")),
    "cr": edited(lambda b: b.replace(b"\n", b"\r")),
    "semicolons, all quoted": lambda p: write_csv(p, CLEAN, delimiter=";", quoting=1),
    "sep line": lambda p: write_csv(p, [["sep=~"], *CLEAN], delimiter="~", lineterminator="\n").write_text(
        p.read_text().replace('"sep=~"', "sep=~")
    ),
    "header case": lambda p: write_csv(p, [[" PROMPT", "Context\u00a0", "Label "], *ROWS]),
    "index, extra and reordered": lambda p: write_csv(
        p, [["", "label", "x", "context", "x", "prompt"], *([n, r[2], 1, r[1], 2, r[0]] for n, r in enumerate(ROWS))]
    ),
    "titles and empty rows": lambda p: write_csv(
        p, [["Review, 2026"], [], HEADER, ["", " ", ""], ROWS[0], [], *ROWS[1:], []], delimiter=";"
    ),
    "a comment and a column named #": lambda p: write_csv(
        p, [["# Export"], ["#", *HEADER], *(["{1}", *r] for r in ROWS)]
    ),
    "label words": lambda p: write_csv(
        p, [HEADER, *([*r[:2], w] for r, w in zip(ROWS, [" a ", "No", "FALSE"], strict=True))]
    ),
    "jsonl": lambda p: write_jsonl(p, [{"Label": r[2], "prompt": r[0], "context": r[1], "x": [{}]} for r in ROWS]),
    "json array": lambda p: p.write_text(json.dumps(RECORDS, indent=1)),
    "json array in an object": lambda p: p.write_text(json.dumps({"version": 1, "data": RECORDS})),
    "json records by key": lambda p: p.write_text(json.dumps(dict(enumerate(RECORDS)), indent=1)),
    "workbook with a cover and a number": lambda p: write_xlsx(
        p, Cover=[["Chart review"]], Data=[["Title"], [], HEADER, *ROWS[:2], ["Dose?", 250, "no"]]
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_way_of_saving_gives_the_clean_files_instances(form, tmp_path):
    FORMS[form](tmp_path / "table")
    clean = instances(write_csv("clean.csv", CLEAN))
    assert [reference for _, _, reference in clean] == ["A", "B", "B"]
    assert "context: NA , " in clean[1][1]
    assert instances(tmp_path / "table") == clean


def test_windows_1252_and_cells_of_excels_limit_are_warned_of(cli):
    write_csv("t.csv", [*CLEAN, ["Long?", "x" * 32_767, "A"], ["Longer?", "y" * 500_000, "A"]], "cp1252")
    done = cli("prompts", "shc_bmt", "--data", "t.csv")
    assert "Windows-1252" in done.err
    assert "cut 1 row" in done.err and "row 4 (line 6)" in done.err
    assert "y" * 500_000 in done.lines[4]["prompt"]


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (b"", "is empty"),
        (b"prompt,context,label\n", "no data rows"),
        (b"prompt,note,label\nq,c,A\n", 'no column named context. Found: "prompt", "note", "label"'),
        (b"prompt,context,label,Label\nq,c,A,B\n", "more than one column is named label"),
        (b'prompt,context,label\nq,c,A\nq,"open,B\nq,c,A\n', "line 3 has an unclosed"),
        (b'prompt,context,label\nq,"open,B\nq,"c",A\n', "line 2 has an unclosed"),
        (b"prompt,context,label\nq,c,A\nq,c,A,B\n", "more cells than the header"),
        (b"label,prompt,context,\nA,q,no fever, but a rash\nB,q,well,\n", "more cells than the header"),
        (b"prompt,context,label\nq,c,A\nq,#VALUE!,B\n", "#VALUE! in context"),
        pytest.param(
            b"title\n" * 50 + b"prompt,context,label\nq,c,A\n", "limited to the first 50 rows", id="low header"
        ),
        pytest.param(b"x," * 16_384 + b"prompt,context,label\n", "16,384 columns", id="wide"),
        (b"prompt,context,label\nq,c,A\nq, ,B\n", "an empty context: row 2 (line 3)"),
        (b"prompt,context,label\nq,c,A\nq,d,1\nq,e,\n", 'row 2 (line 3): "1", row 3 (line 4): blank'),
        (b"\x7fELF" + bytes(60), "not a text file"),
        (b'{"prompt": "q", "context": "c", "label": "A"}\n{"prompt": \n', "line 2 is not valid JSON"),
        (b'{"prompt": "q", "context": "c", "label": "A", "label": "B"}\n', "more than one column"),
        (b'{"prompt": "q", "context": ["c"], "label": "A"}\n', "a list or an object"),
        (b'{"prompt": "q", "context": NaN, "label": "A"}\n', "an empty context"),
        (b'[{"prompt": "q", "context": "c", "label": "A"}, 3]', "item 2 is not a JSON object"),
        (b'# Export\n\n# 2026\n{"prompt": "q", "context": "c", "label": "A"}\n', "no comment or Markdown fence"),
        (b'```json\r\n[\r\n {"prompt": "q", "context": "c", "label": "A"}]\r\n```', "no comment or Markdown fence"),
        (b"```csv\nprompt,context,label\nq,c,A\n```\n", "line 1 is a Markdown fence"),
        (b"Here it is:\n\n```\nprompt,context,label\nq,c,A\n```\nAny more?", "line 3 is a Markdown fence"),
        (b'[{"prompt": "q",\n"context": }]', "at line 2"),
        (b'{"train": [{"prompt": "q"}], "test": [{"prompt": "q"}]}', "more than one array"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "password-protected"),
        (b"PK\x03\x04 and no more", "damaged"),
    ],
)
def test_a_bad_table_gets_one_message_with_its_name_and_cause(cli, content, says):
    Path("bad.csv").write_bytes(content)
    done = cli("prompts", "shc_bmt", "--data", "bad.csv", code=2)
    assert done.err.startswith("Error: bad.csv: ")
    assert says in done.err
    assert not done.out


@pytest.mark.parametrize("utf8", ["é ° µ", "“quoted”"])
def test_a_file_of_mixed_encodings_is_read_as_windows_1252_with_the_warning(cli, utf8):
    Path("t.csv").write_bytes(f"prompt,context,label\nq,{utf8},A\n".encode() + b"q,caf\xe9,B\n")
    done = cli("prompts", "shc_bmt", "--data", "t.csv")
    assert ("Windows-1252" in done.err, "café" in done.lines[1]["prompt"]) == (True, True)


@pytest.mark.parametrize(
    ("encoding", "note"),
    [
        ("shift_jis", "発熱なし"),
        ("gbk", "患者三天前开始发热。"),
        ("cp1251", "Жалуется на кашель."),
        ("cp949", "기침과 발열"),
    ],
)
def test_another_legacy_encoding_is_refused_even_in_a_table_that_is_mostly_english(cli, encoding, note):
    write_csv("t.csv", [HEADER, *[["Fever?", "Well, with no complaints.", "B"]] * 30, ["Fever?", note, "A"]], encoding)
    assert "Save it as UTF-8" in cli("prompts", "shc_bmt", "--data", "t.csv", code=2).err


@pytest.mark.parametrize("note", ["Größe ±2 µg", "“É só ação…”", "Plan:\xa0\xa0\xa0\xa0\xa0••••", "½–¾ tab"])
def test_windows_1252_may_have_several_signs_in_a_row(note):
    assert note in instances(write_csv("t.csv", [HEADER, ["q", note, "A"]], "cp1252"))[0][1]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_the_second_header_of_two_joined_exports_is_no_note(encoding):
    export = Path(write_csv("t.csv", [["note", "plan"], ["Cough.", "Rest."]], encoding))
    export.write_bytes(export.read_bytes() * 2)
    keys = {"table": "t.csv", "reference": "plan", "prompt": "{note}"}
    with pytest.raises(minimed.InputError, match="a copy of the header: row 2"):
        minimed.load(keys)
    assert [instance.prompt for instance in minimed.load(keys, skip_bad_rows=True)] == ["Cough.", "Cough."]


def test_a_fence_inside_a_note_is_text():
    assert "a\n```\nb" in instances(write_csv("t.csv", [HEADER, ["q", "a\n```\nb", "A"]]))[0][1]


def test_plain_ascii_gets_no_warning_and_a_header_like_an_images_signature_is_text(cli):
    for header in ("age", "BMI", "MZ twin"):
        done = cli("prompts", "shc_bmt", "--data", write_csv("t.csv", [[header, *HEADER], [30, "q", "Well.", "A"]]))
        assert (len(done.lines), done.err) == (1, "")


def test_one_accent_at_the_end_of_a_long_file_decides_its_encoding():
    rows = [HEADER, *(["q", f"{n} " + "stable " * 1000, "A"] for n in range(200)), ["q", "38 °C", "B"]]
    for encoding in ("utf-8", "cp1252"):
        assert "38 °C" in instances(write_csv("t.csv", rows, encoding))[-1][1]


def test_two_fitting_sheets_are_both_named(cli):
    write_xlsx("t.xlsx", First=CLEAN, Second=CLEAN)
    assert '"First", "Second"' in cli("count", "shc_bmt", "--data", "t.xlsx", code=2).err


@pytest.mark.parametrize(
    "rows",
    [
        [HEADER, ["q", "A", SECRET]],
        [HEADER, ["q", "A", "1961-03-04"]],
        [["q", SECRET, "A"], ["q", "1961-03-04", "B"]],
        [["label", "context", SECRET, "1961-03-04"], ["A", "B", "C", "D"]],
    ],
)
def test_a_cell_in_the_wrong_place_is_not_quoted(cli, rows):
    message = cli("count", "shc_bmt", "--data", write_csv("t.csv", rows), code=2).err
    assert SECRET not in message and "1961" not in message


def test_no_warning_carries_the_files_path_into_the_results(cli):
    write_csv("Quist.csv", [*CLEAN, ["Long?", "x" * 32_767, "A"]], "cp1252")
    done = cli("run", "shc_bmt", "--data", "Quist.csv", "--model", "baseline/majority", "--out", "r", "--json")
    cli("report", "r")
    assert len(done.result["about"]["warnings"]) == 2
    assert "Quist" not in done.out + Path("r/report.html").read_text()


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("between", [0, 2])
def test_two_stray_quotes_that_swallow_rows_stop_the_load(cli, delimiter, between):
    lines = ["prompt|context|label", 'q|"Fine he says|A', *["q|Well.|A"] * between, 'q|A mass of 2"|B', "q|Last.|A"]
    Path("t.csv").write_text("\n".join(lines).replace("|", delimiter))
    error = cli("count", "shc_bmt", "--data", "t.csv", "--skip-bad-rows", code=2).err
    assert "stray quote has swallowed other rows in 1 row: line 2" in error and "Fine" not in error


def test_swallowed_rows_are_found_where_no_value_repeats():
    Path("t.csv").write_text('id,note,plan\n1,"Dizzy,Rest\n2,Cough,Syrup\n3,Cut of 2",Suture\n4,Rash,Cream\n')
    with pytest.raises(minimed.InputError, match="stray quote"):
        minimed.load({"table": "t.csv", "reference": "plan", "prompt": "{note}"})


@pytest.mark.parametrize("columns", [("note", "label"), ("label", "note"), ("id", "label", "note")])
@pytest.mark.parametrize(
    "note",
    [
        "No fever, well\nPlan: rest, fluids",
        "Denies fever, no\nchills, no\nrash",
        "Aspirin\n1,200 mg, daily",
        "Na,140\nK,4.1\nCl,101",
        "Smoker,yes\nSeen today.\nDrinks,no",
    ],
)
def test_a_quoted_note_with_commas_on_its_lines_is_one_note(columns, note):
    rows = [
        {"id": id, "note": text, "label": label}
        for id, text, label in [(1, "Well.", "no"), (2, note, "yes"), (3, "Ill.", "yes")]
    ]
    write_csv("t.csv", [columns, *([row[name] for name in columns] for row in rows)])
    suite = minimed.load({"table": "t.csv", "label": "label", "choices": {"A": "yes", "B": "no"}, "prompt": "{note}"})
    assert [instance.prompt for instance in suite] == ["Well.", note, "Ill."]


@pytest.mark.parametrize("line", ["q,B,Cough.\nNo fever.", "q,B,Cough, no fever."])
def test_skipping_is_not_advised_for_notes_that_were_not_quoted(cli, line):
    Path("t.csv").write_text(f"prompt,label,context\nq,A,Ill.\nq,B,Well.\n{line}\n")
    error = cli("count", "shc_bmt", "--data", "t.csv", code=2).err
    assert "Export the table with quotes" in error and "--skip-bad-rows" not in error


@pytest.mark.parametrize("delimiter", "\t|")
def test_an_export_without_quoting_keeps_its_quotes(cli, delimiter):
    notes = ['"I fell" on the stairs.', "Well.", '"Never closed', 'Says "fine".']
    lines = ["Export of notes", "question~context~label", *(f"q~{note}~A" for note in notes)]
    Path("t.txt").write_text("\n".join(lines).replace("~", delimiter))
    assert [instance.input for instance in minimed.load("shc_sequoia", data="t.txt")] == notes
    Path("t.txt").write_text("\n".join([*lines, 'q~"Two', 'lines"~B']).replace("~", delimiter))
    assert "unclosed or stray quote" in cli("count", "shc_sequoia", "--data", "t.txt", code=2).err


@pytest.mark.parametrize(
    ("row", "says"),
    [
        (["#REF!"] * 3, "the spreadsheet error #REF! in prompt: row 4 (sheet row 5)"),
        (["q", "#N/A", "A"], "the spreadsheet error #N/A in context"),
        (["q", "c", '=IF(B5="c","A","B")'], "a formula in label that was never calculated"),
        (["=A2", "=B2", "=C2"], "a formula in prompt"),
    ],
)
def test_a_workbooks_errors_and_uncalculated_formulas_are_bad_rows(cli, row, says):
    write_xlsx("t.xlsx", Cover=[["#REF!"]], Data=[*CLEAN, row, [None, None, None, "#N/A", "=A1"]])
    assert says in cli("count", "shc_bmt", "--data", "t.xlsx", code=2).err
    assert cli("count", "shc_bmt", "--data", "t.xlsx", "--skip-bad-rows", "--json").json["dropped"] == {"bad_row": 1}


@pytest.mark.parametrize(("settings", "code"), [('fullCalcOnLoad="1"', 2), ("", 0)])
def test_a_formulas_0_is_a_value_only_once_excel_has_calculated_it(cli, settings, code):
    write_xlsx("plain.xlsx", Data=[["text", "result_human"], ["Well.", "=1-1"]])
    with zipfile.ZipFile("plain.xlsx") as plain, zipfile.ZipFile("homelessness.xlsx", "w") as edited:
        for name in plain.namelist():
            part = re.sub(r"<v ?/>|<v></v>", "<v>0</v>", plain.read(name).decode())
            edited.writestr(name, part.replace('fullCalcOnLoad="1"', settings))
    assert ("formula" in cli("count", "clear", "--data", "homelessness.xlsx", code=code).err) == bool(code)


@pytest.mark.parametrize(
    ("formula", "value", "label"),
    [
        ("<f>0+1</f>", "<v>1</v>", "A"),
        ("<f>1-1</f>", "<v>0</v>", "B"),
        ("<f>0+1</f>", "", None),
        ('<f t="shared" si="0"/>', "<v/>", None),
    ],
)
def test_a_workbook_is_loaded_whole_only_if_a_formula_may_lack_its_value(cli, monkeypatch, formula, value, label):
    write_xlsx("plain.xlsx", Data=[["text", "result_human"], ["Well.", "=1"]])
    with zipfile.ZipFile("plain.xlsx") as plain, zipfile.ZipFile("homelessness.xlsx", "w") as edited:
        for name in plain.namelist():
            part = re.sub(r"<f>1</f>(<v ?/>|<v></v>)", formula + value, plain.read(name).decode())
            edited.writestr(name, part.replace('fullCalcOnLoad="1"', ""))
    if label == "A":
        monkeypatch.delattr("openpyxl.reader.excel.WorksheetReader")
    done = cli("prompts", "clear", "--data", "homelessness.xlsx", code=0 if label else 2)
    assert done.lines[0]["reference"] == label if label else "never calculated" in done.err


def test_hidden_rows_are_read_and_warned_of(cli):
    book = openpyxl.load_workbook(write_xlsx("t.xlsx", Data=CLEAN))
    book.active.row_dimensions[3].hidden = book.active.row_dimensions[9].hidden = True
    book.save("t.xlsx")
    done = cli("prompts", "shc_bmt", "--data", "t.xlsx")
    assert (len(done.lines), "1 hidden or filtered row, read like any other: row 2 (sheet row 3)" in done.err) == (
        3,
        True,
    )


def test_a_formatted_but_empty_cell_far_from_the_table_does_no_harm():
    book = openpyxl.load_workbook(write_xlsx("t.xlsx", Data=CLEAN))
    book.active["XFD9000"].number_format = "0%"
    book.save("t.xlsx")
    assert len(instances("t.xlsx")) == 3


def test_skipped_rows_keep_their_numbers_and_are_counted_in_the_result(cli):
    write_csv("t.csv", [["question", "context", "label"], ["q", "c", "maybe"], [], ["q", "d", "B"]])
    (row,) = cli("prompts", "shc_sequoia", "--data", "t.csv", "--skip-bad-rows").lines
    assert (row["id"], ":  2 Provide" in row["prompt"]) == ("2", True)
    done = cli("run", "shc_sequoia", "--data", "t.csv", "--skip-bad-rows", "--model", "baseline/majority", "--json")
    assert done.result["about"]["funnel"]["dropped"] == {"bad_row": 1}
    assert "Skipped 1 bad row" in done.err


def far_cell(path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "prompt", "stray"
    book.save(path)


def all_merged(path):
    with zipfile.ZipFile(write_xlsx("plain.xlsx", Data=CLEAN)) as plain, zipfile.ZipFile(path, "w") as edited:
        merged = b'</sheetData><mergeCells><mergeCell ref="A9:XFD1048576"/></mergeCells>'
        for name in plain.namelist():
            edited.writestr(name, plain.read(name).replace(b"</sheetData>", merged))


def inflating(path):
    with zipfile.ZipFile(write_xlsx(path, Data=CLEAN), "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/worksheets/sheet2.xml", b" " * (201 << 20))


def one_string_everywhere(path):
    write_xlsx(path, Data=[HEADER, *[["q", "x" * 32_000, "A"]] * 7_000])


def huge(path):
    with path.open("wb") as file:
        file.truncate(201 << 20)


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory with ulimit")
@pytest.mark.parametrize(
    "write",
    [
        far_cell,
        all_merged,
        inflating,
        one_string_everywhere,
        huge,
        lambda path: path.write_text("prompt,context,label\n" + "q,c,A\n" * 200_001),
        lambda path: path.write_text("prompt,context,label\nq,c,A" + "," * 30_000_000),
        lambda path: path.write_text('{"prompt": ' + "[" * 100_000),
    ],
)
def test_past_a_limit_the_refusal_fits_in_one_gigabyte(write, tmp_path):
    write(tmp_path / "big")
    capped = ["sh", "-c", 'ulimit -v 1048576; exec "$@"', "sh", *COMMAND, "count", "shc_bmt", "--data", "big"]
    done = subprocess.run(capped, capture_output=True, text=True)
    assert (done.returncode, "limit" in done.stderr) == (2, True), done.stderr


PIECES = [
    b"prompt,context,label\n",
    b"q",
    b"A",
    b",",
    b";",
    b'"',
    b"\n",
    b"\r",
    b"\0",
    b"\xff\xfe",
    b"\xe9",
    b"{",
    b"}",
]


@given(st.lists(st.sampled_from([*PIECES, b"sep=", b'{"label":', b"PK\x03\x04"]) | st.binary(max_size=4), max_size=20))
def test_any_bytes_give_instances_or_our_own_error(pieces):
    Path("t.csv").write_bytes(b"".join(pieces))
    with suppress(minimed.InputError):
        assert all(reference in "AB" for _, _, reference in instances("t.csv"))


@given(st.integers(0, 4000), st.binary(min_size=1, max_size=8))
def test_a_corrupted_workbook_gives_instances_or_our_own_error(at, junk):
    content = Path(write_xlsx("t.xlsx", Data=CLEAN)).read_bytes()
    Path("t.xlsx").write_bytes(content[:at] + junk + content[at + len(junk) :])
    with suppress(minimed.InputError):
        assert len(instances("t.xlsx")) == 3


# A zero byte can make a file of a few characters look like UTF-16, which is then refused for its header.
NOTES = st.text(st.characters(codec="utf-8", exclude_characters="\r\0"), min_size=1).filter(str.strip)


@given(st.lists(NOTES, min_size=1, max_size=4), st.sampled_from([",", ";", "\t", "jsonl"]))
def test_any_note_comes_back_as_it_was_written(notes, delimiter):
    rows = [{"question": "q", "context": note, "label": "A"} for note in notes]
    if delimiter == "jsonl":
        Path("t").write_text("\n".join(json.dumps(row, ensure_ascii=False) for row in rows), "utf-8")
    else:
        write_csv("t", [list(rows[0]), *(row.values() for row in rows)], delimiter=delimiter)
    assert [instance.input for instance in minimed.load("shc_sequoia", data="t")] == notes
