import inspect
import re
import subprocess
import sys

import pandas as pd
import pyarrow.parquet
import pytest
from kit import FIXTURES, SECRET, bmt_table, knowing

import minimed
from minimed.options import Options


def test_a_dataframe_gives_what_its_file_gives_and_is_private(serve):
    frame = pd.read_csv(bmt_table(24)).assign(
        sex=pd.Categorical(["F", "M"] * 12), mrn=pd.array([*range(12)] * 2, "Int64")
    )
    run = minimed.evaluate("shc_bmt_med", knowing(20), data=frame.set_index("mrn"), by="sex", cluster="mrn")
    assert minimed.compare(minimed.evaluate("shc_bmt_med", knowing(20), data="bmt.csv"), run).comparisons[0].ties == 24
    flat = run.to_pandas()
    assert flat.groupby("sex")["exact_match"].mean().tolist() == [10 / 12, 10 / 12] and flat["mrn"].nunique() == 12
    assert not flat.map(lambda cell: isinstance(cell, dict | list)).any(axis=None)
    with pytest.raises(minimed.InputError, match="allow-host"):
        minimed.evaluate("shc_bmt_med", "openai/m", data=frame, base_url=serve().remote_url)


def test_a_dataframe_serves_a_condition_a_scenario_file_and_predictions():
    frame = pd.DataFrame({"text": ["In a shelter.", "Owns a flat."], "result_human": [1.0, 0.0]})
    replies = pd.DataFrame({"id": [2, 1], "response": ["B", "C"]})
    run = minimed.score("clear:condition=homelessness", replies, data=frame)
    assert [record.scores["exact_match"] for record in run.instances] == [0, 1]
    assert minimed.score("clear:condition=homelessness", run.to_pandas(), data=frame).instances == run.instances
    assert len(minimed.load("shc_gip_med", data=pd.read_csv(bmt_table(3)))) == 3


@pytest.mark.parametrize(
    ("scenario", "change", "said"),
    [
        ("shc_bmt_med", lambda frame: frame.assign(label=["A", pd.NA, "B"]), "row 2"),
        ("shc_bmt_med", lambda frame: frame.drop(columns="label"), "no column named label"),
        ("shc_bmt_med", lambda frame: frame[["label", *frame]], "two columns"),
        ("shc_bmt_med", lambda frame: frame[:0], "no data rows"),
        ("shc_bmt_med", lambda frame: frame["context"], "a path or a pandas DataFrame"),
        ("clear", lambda frame: frame, "one condition"),
        ("mtsamples_replicate", lambda frame: frame, "folder of notes"),
    ],
)
def test_a_bad_dataframe_gets_a_clear_error(scenario, change, said):
    with pytest.raises(minimed.InputError, match=said) as raised:
        minimed.load(scenario, data=change(pd.read_csv(bmt_table(3))))
    assert SECRET not in str(raised.value)


def test_runs_and_comparisons_display_as_tables_in_which_names_stay_text():
    runs = [minimed.evaluate("shc_bmt_med", knowing(n), data=bmt_table(), out=f"<b>{n}") for n in (3, 12)]
    shown = [runs[0]._repr_html_(), minimed.compare(*runs)._repr_html_()]
    assert re.search(r"<td>exact_match[^\n]*?<td>0\.250", shown[0]) and "<td>sensitivity<td>" in shown[0]
    assert "is better than" in shown[1]
    assert all("&lt;b&gt;3" in html and "<b>" not in html and SECRET not in html for html in shown)


def test_every_option_is_in_the_signature():
    keywords = [name for name in Options.model_fields if name != "dry_run"]
    assert list(inspect.signature(minimed.evaluate).parameters) == ["scenario", "model", *keywords]
    assert "by" in inspect.signature(minimed.load).parameters


def test_pandas_stays_optional():
    code = f"""
import sys, minimed
suite = minimed.load("clear", data={str(FIXTURES)!r})
assert "pandas" not in sys.modules
run = minimed.evaluate(suite, "baseline/majority")
sys.modules["pandas"] = None
run.to_pandas()"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "InputError: to_pandas needs pandas" in done.stderr


def test_a_scenarios_own_data_path_is_read_instead_of_the_dataframe():
    frame = pd.read_csv(bmt_table(3, "other.csv"))
    assert len(minimed.load(f"shc_bmt_med:data_path={bmt_table(12)}", data=frame)) == 12


ASKING = {"prompt": "{note}", "label": "label", "choices": {"A": "yes", "B": "no"}}


@pytest.mark.parametrize("keys", [{}, {"id": "key"}])
def test_to_pandas_keeps_the_index_and_columns_of_the_rows_that_were_used(keys):
    notes = {"note": [f"Visit {n}." for n in range(9)], "label": ["yes", "no", "no"] * 3, "key": range(9, 0, -1)}
    frame = pd.DataFrame(notes, index=range(50, 41, -1)).assign(status="seen", ward=7)
    frame = frame.reindex([50, 99, *frame.index[1:]])  # an empty row has no number
    run = minimed.evaluate(ASKING | keys, lambda prompt: True, data=frame, limit=5, trials=2)
    flat = run.to_pandas()
    assert len(flat) == 10 and flat["prompt"].tolist() == frame.loc[flat.index, "note"].tolist()
    pd.testing.assert_frame_equal(flat[["note", "ward"]], frame.loc[flat.index, ["note", "ward"]])
    assert (set(flat["status"]), set(flat["column_status"])) == ({"ok"}, {"seen"})


def test_prompts_may_be_named_texts_and_a_statistic_is_found_among_the_metrics():
    frame, seen = pd.DataFrame({"note": ["Smokes.", "Never."], "label": ["yes", "no"]}), []
    prompts = {"short": "{note}?", "long v1.2": "Smoker? {note}"}
    runs = minimed.evaluate(ASKING, lambda prompt: seen.append(prompt) or "A", data=frame, prompt=prompts)
    assert [run.results[0].about.prompt_name for run in runs] == list(prompts)
    assert set(seen) == {"Smokes.?", "Never.?", "Smoker? Smokes.", "Smoker? Never."}
    metrics = minimed.Run.open(runs[0].folder).results[0].metrics
    assert (metrics["sensitivity"].mean, metrics["specificity"].mean, "sensitivity" in list(metrics)) == (1, 0, False)
    with pytest.raises(KeyError):
        metrics["auroc"]
    with pytest.raises(minimed.InputError, match="`prompt` bare: the prompt"):
        minimed.evaluate(ASKING, "baseline/majority", data=frame, prompt={"bare": "Smoker?"})


def test_a_parquet_file_with_nanoseconds_needs_no_pandas():
    moment = pd.Timestamp("2024-03-04 10:00:00.123456789")
    frame = pd.read_csv(bmt_table(2)).assign(loaded=moment, took=pd.Timedelta(1), stays=[[{"from": moment}]] * 2)
    table = pyarrow.Table.from_pandas(frame)
    stays = pyarrow.array(frame["stays"], pyarrow.list_(pyarrow.struct({"from": pyarrow.timestamp("ns")})))
    pyarrow.parquet.write_table(table.drop_columns("stays").append_column("stays", stays), "t.parquet")
    code = """
import sys, minimed
class NoPandas:
    def find_spec(self, name, *rest):
        if name == "pandas":
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, NoPandas())
print(len(minimed.load("shc_bmt_med", data="t.parquet")))"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "2\n"
