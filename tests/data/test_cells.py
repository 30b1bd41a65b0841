"""A cell reaches the model as the user saw it."""

from datetime import datetime
from pathlib import Path

import datasets
import numpy as np
import openpyxl
import pandas as pd
import pytest
from kit import write_csv, write_jsonl, write_xlsx

import minimed


def scenario(source, more=""):
    Path("s.yaml").write_text(f"{source}\nreference: plan\nprompt: '{{note}} {{value}}'\n{more}")
    return "s.yaml"


def prompts(*arguments, **options):
    return [instance.prompt for instance in minimed.load(scenario(*arguments), **options)]


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        (0.0045, "0.00%", "0.45%"),
        (0.55, "0%", "55%"),
        (0.145, "0%", "15%"),
        (-0.07, "0.0%;[Red]-0.0%", "-7.0%"),
        (0.5, "0.##%", "50%"),
        (55, '0"%"', "55"),
        ("n/a", "0%", "n/a"),
        (datetime(2021, 3, 4), "d/m/yy", "2021-03-04"),
        (datetime(2021, 3, 4, 8, 30), "d/m/yy h:mm", "2021-03-04 08:30:00"),
        ("a_x000D_\nb", "General", "a\nb"),
    ],
)
def test_percentages_dates_and_line_breaks_are_read_as_excel_means_them(value, number_format, text):
    book = openpyxl.load_workbook(write_xlsx("t.xlsx", s=[["note", "value", "plan"], ["EF", value, "Rest."]]))
    book.active["B2"].number_format = number_format
    book.save("t.xlsx")
    assert prompts("table: t.xlsx") == [f"EF {text}"]


def test_a_field_whose_percentage_is_shown_rounded_has_no_certain_value():
    def load(number_format):
        book = openpyxl.load_workbook(write_xlsx("t.xlsx", s=[["note", "ef"], ["EF 52.5%", 0.525]]))
        book.active["B2"].number_format = number_format
        book.save("t.xlsx")
        return minimed.load({"table": "t.xlsx", "fields": {"ef": "number"}, "prompt": "{note} {fields}"})

    assert "52.5" in load("0.0%")[0].reference
    with pytest.raises(minimed.InputError, match="shows ef rounded in sheet row 2"):
        load("0%")


def test_a_merged_cell_belongs_to_each_of_its_rows_that_is_not_empty():
    rows = [["note", "value", "plan"], [], ["a", "F", "-"], ["b", None, "-"], ["c", "M", "-"], [], ["d", "X", "-"]]
    book = openpyxl.load_workbook(write_xlsx("t.xlsx", s=rows))
    for cells in ("A1:A2", "B3:B4", "A5:A6", "B5:B6"):
        book.active.merge_cells(cells)
    book.save("t.xlsx")
    assert prompts("table: t.xlsx") == ["a F", "b F", "c M", "d X"]


def test_a_value_that_a_merged_cell_covers_is_not_read():
    rows = [["note", "value", "plan"], ["a", "F", "-"], ["b", "covered", "-"]]
    book = openpyxl.load_workbook(write_xlsx("t.xlsx", s=rows))
    book.active.merged_cells.add("B2:B3")
    book.active.merged_cells.add("C2:D2")
    book.active["D1"], book.active["D2"], book.active["D3"] = "ward", "covered", "Oak"
    book.save("t.xlsx")
    loaded = minimed.load(scenario("table: t.xlsx", "metadata: ward"))
    assert [(one.prompt, one.metadata["ward"]) for one in loaded] == [("a F", ""), ("b F", "Oak")]


@pytest.mark.parametrize("name", ["test.csv", "test.jsonl"])
def test_a_dataset_folder_of_text_files_keeps_its_cells(name):
    rows = [{"mrn": "0042", "note": "NA", "value": "2021-03-04", "plan": "None"}]
    Path("set").mkdir()
    for path in (Path("set", name), Path("set", name.replace("test", "train"))):
        write_csv(path, [rows[0], rows[0].values()]) if path.suffix == ".csv" else write_jsonl(path, rows)
    (instance,) = minimed.load(scenario("dataset: set", "id: mrn"))
    assert (instance.id, instance.prompt, instance.reference) == ("0042", "NA 2021-03-04", "None")


def make_frame(dtype="float32"):
    notes = ["Fièvre à midi.".encode(), b"Afebrile."]
    return pd.DataFrame({"note": notes, "value": pd.array([39.1, 37], dtype), "plan": "Rest."})


@pytest.mark.parametrize("dtype", ["float32", "Float32", "float32[pyarrow]"])
def test_a_dataframes_bytes_and_float32_are_read_as_they_print(dtype):
    assert prompts("table: t.csv", data=make_frame(dtype)) == ["Fièvre à midi. 39.1", "Afebrile. 37"]


def test_bytes_that_are_not_utf_8_are_refused():
    with pytest.raises(minimed.InputError, match="bytes that are not UTF-8"):
        prompts("table: t.csv", data=make_frame().assign(note="Fièvre".encode("cp1252")))


def test_a_dataframes_arrays_are_lists():
    Path("s.yaml").write_text("table: t.csv\nlabel: key\noptions: opts\nprompt: '{q} {options}'")
    frame = pd.DataFrame({"q": ["Which?"], "opts": [np.array(["Rest", "Ice"])], "key": ["B"]})
    assert minimed.load("s.yaml", data=frame)[0].options == {"A": "Rest", "B": "Ice"}


@pytest.mark.parametrize(
    "source", ["table: t[1].parquet", "dataset: t[1].parquet", "dataset: torch", "dataset: pandas"]
)
def test_parquet_files_and_datasets_with_a_format_are_read_alike(source):
    make_frame().to_parquet("t[1].parquet")
    if (name := source.split()[1]) in ("torch", "pandas"):
        datasets.Dataset.from_pandas(make_frame()).with_format(name, columns=["value"]).save_to_disk(name)
    assert prompts(source) == ["Fièvre à midi. 39.1", "Afebrile. 37"]


@pytest.mark.parametrize("key", ["table", "dataset"])
def test_a_damaged_parquet_file_gets_one_message(cli, key):
    make_frame().to_parquet("t.parquet")
    content = Path("t.parquet").read_bytes()
    for damaged in (content[:-20], content[:4] + bytes(60) + content[64:]):
        Path("t.parquet").write_bytes(damaged)
        assert "t.parquet" in cli("prompts", scenario(f"{key}: t.parquet"), code=2).err


def test_a_row_that_only_continues_merged_cells_is_no_instance_and_rounding_is_named():
    rows = [["note", "value", "plan", "drug"], ["a", 0.0045, "-", "x"], [None, None, None, "y"], ["b", 0.5, "-", "z"]]
    book = openpyxl.load_workbook(write_xlsx("t.xlsx", s=rows))
    for column in "ABC":
        book.active.merge_cells(f"{column}2:{column}3")
    book.active["B2"].number_format = book.active["B4"].number_format = "0%"
    book.save("t.xlsx")
    assert prompts("table: t.xlsx") == ["a 0%", "b 50%"]
    (warning,) = minimed.load("s.yaml").benchmarks[0].about.warnings
    assert "rounds some in 1 row: sheet row 2." in warning


def test_a_dataset_card_may_say_how_its_files_are_read():
    Path("set").mkdir()
    write_csv("set/test.csv", [["a", "x", "-"]])
    card = "configs:\n- config_name: default\n  data_files: test.csv\n  column_names: [note, value, plan]"
    Path("set/README.md").write_text(f"---\n{card}\n---\n")
    assert prompts("dataset: set") == ["a x"]
