"""Predictions that are not text, and those in a pandas Series."""

from pathlib import Path

import pandas as pd
import pytest
from kit import write_csv, write_jsonl

import minimed

ASKING = {"prompt": "{note}", "label": "label", "choices": {"A": "yes", "B": "no"}}
TABLE = pd.DataFrame({"note": ["Smokes.", "Never.", "Quit.", "Pipe."], "label": ["yes", "no", "no", "yes"]})


def answers(run):
    return "".join(record.answer or "-" for record in run.instances)


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["TRUE", "FALSE", "FALSE", "TRUE"], {}),
        (["1", "0", "0.0", "1.0"], {}),
        (["1", "0", "0.2", "0,9"], {"A": 1, "B": 0}),
        (['{"yes": 1, "no": 0}', *['{"A": 0.1, "B": 0.9}'] * 2, '{"A": 1}'], {"A": 1, "B": 0}),
        (['{"answer": "A"}', "B", "B", "A"], {}),
    ],
)
def test_a_column_of_labels_bools_or_probabilities_is_read_as_such(cells, first):
    run = minimed.score(ASKING, write_csv("p.csv", [["id", "response"], *enumerate(cells, 1)]), data=TABLE)
    assert (answers(run), run.instances[0].probabilities) == ("ABBA", first)


@pytest.mark.parametrize(
    ("cells", "expected", "first"),
    [
        (["0.75", "NA", "0.25", "0.5"], "A-BA", 0.75),
        (["0.75", "NaN", "0", "1"], "A-BA", 0.75),
        (["0.75", "0.25", "timed out", "0.5"], "AB-A", 0.75),
        (["1", "0", "error", "1"], "AB-A", None),
        (["75%", "0 %", "12,5%", "100%"], "ABBA", 0.75),
        (["7,5E-01", "1,2E-05", "0", "1"], "ABBA", 0.75),
        (["yes", "0.9", "no", "no"], "A-BB", None),
    ],
)
def test_a_gap_or_a_spreadsheets_spelling_does_not_hide_a_column_of_values(cells, expected, first):
    run = minimed.score(ASKING, write_csv("p.csv", [["id", "response"], *enumerate(cells, 1)]), data=TABLE)
    assert (answers(run), run.instances[0].probabilities.get("A")) == (expected, first)


def test_other_probabilities_are_another_model_and_percentages_are_refused():
    low, high = (minimed.score(ASKING, pd.Series([p, 0.1, 0.1, 0.6]), data=TABLE, threshold=0.8) for p in (0.7, 0.9))
    assert [run.results[0].metrics["sensitivity"].mean for run in (low, high)] == [0, 0.5]
    with pytest.raises(minimed.InputError, match="from 0 to 1"):
        minimed.score(ASKING, pd.Series([70.5, 1, 0.5, 60]), data=TABLE)


def test_an_object_is_a_response_in_any_format():
    scenario, table = {"prompt": "{note} {fields}", "fields": {"ef": "number"}}, TABLE[:2].assign(ef=[55, 35])
    rows = [{"id": 1, "response": {"ef": 55, "more": [{"a": 1}]}}, {"id": 2, "response": {"ef": 35}}]
    pd.DataFrame(rows).to_parquet("p.parquet")
    for given in (write_jsonl("p.jsonl", rows), "p.parquet", pd.DataFrame(rows), pd.DataFrame(rows)["response"]):
        assert minimed.score(scenario, given, data=table).results[0].metrics["field_accuracy"].mean == 1


@pytest.mark.parametrize("index", [[0, 1, 2, 3], [3, 1, 0, 2], [4, 3, 2, 1], list("wxyz")])
@pytest.mark.parametrize("keys", [{}, {"id": "key"}])
def test_a_series_is_matched_by_the_index_of_the_dataframe(index, keys):
    table = TABLE.assign(rank=[0, 1, 2, 3], key=[1, 0, 3, 2]).set_axis(index)
    given = (table["label"] == "yes").iloc[[1, 3, 2, 0]]
    assert answers(minimed.score(ASKING | keys, given, data=table)) == "ABBA"
    with pytest.raises(minimed.InputError, match="1 missing id"):
        minimed.score(ASKING | keys, given.iloc[:3], data=table)


def test_with_a_file_a_series_counts_its_rows_or_holds_the_ids():
    TABLE.assign(key=[1, 0, 3, 2]).to_csv(path := Path("t.csv"))
    assert answers(minimed.score(ASKING, pd.Series(list("ABBB")), data=path)) == "ABBB"
    assert answers(minimed.score(ASKING, pd.Series({4: "A", 3: "B", 2: "B", 1: "B"}), data=path)) == "BBBA"
    by_key = pd.Series(list("ABBB"))
    assert answers(minimed.score(ASKING | {"id": "key"}, by_key.rename_axis("id"), data=path)) == "BABB"
    with pytest.raises(minimed.InputError, match="does not say which"):
        minimed.score(ASKING | {"id": "key"}, by_key, data=path)
