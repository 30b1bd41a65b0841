import errno
import logging
import os
import pty
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest
from kit import COMMAND, FIXTURES, JUDGES, SECRET, bmt_table, lettered

import minimed
from minimed.cli.group import cli as group
from minimed.cli.main import invoke

ALL = ["mtsamples_procedures", "mtsamples_replicate", "shc_bmt_med", "shc_sequoia_med", "clear"]
BMT = ["run", "shc_bmt", "--data", FIXTURES]


@pytest.mark.parametrize("command", group.commands)
def test_every_command_has_an_example(cli, command):
    assert f"minimed {command}" in cli(command, "--help").out.partition("Example")[2]


def test_all_five_scenarios_run_and_every_table_fits_80_columns(cli, standin):
    words = ["run", *ALL, "--data", FIXTURES, "--base-url", standin().url, *JUDGES, "--metrics", "jury,rouge"]
    shown = [cli(*words, "--model", f"openai/candidate-{'x' * 60}{n}", "--out", n).out for n in (1, 2, 3)]
    shown += [cli("compare", 1, 2).out, cli("compare", 1, 2, 3).out, cli("list").out]
    assert all(name in text for name in ALL for text in shown)
    shown += [
        cli(*words, "--model", "openai/candidate", "--dry-run").out,
        cli("count", "clear", "--data", FIXTURES).out,
    ]
    assert max(len(line) for text in shown for line in text.splitlines()) <= 80
    assert all(f"xxx{n}" in shown[4].splitlines()[0] for n in (1, 2, 3))


@pytest.mark.parametrize(
    ("words", "says"),
    [
        (["cuont"], "Did you mean count?"),
        (["count", "mtsample_procedure"], "Did you mean mtsamples_procedures?"),
        (["count", "clear:condition=chronic_pian"], "Did you mean chronic_pain?"),
        (["count", "clear:conditon=chronic_pain"], "Did you mean condition?"),
        (["count", "shc_bmt"], "Pass --data"),
        (["count", "shc_bmt", "--data", "nowhere.csv"], "nowhere.csv: no such file"),
        (["fetch", "clear"], "not published"),
        ([*BMT, "--model", "opnai/m"], "Did you mean openai?"),
        ([*BMT, "--model", "gpt-4o"], "provider/name"),
        ([*BMT, "--model", "openai/gpt-4o"], "Set OPENAI_API_KEY"),
        ([*BMT, "--model", "azure/m"], "AZURE_OPENAI_ENDPOINT"),
        ([*BMT, "--model", "openai/m", "--base-url", "localhost:8000"], "http://localhost"),
        ([*BMT, "--model", "baseline/copy"], "Use baseline/majority"),
        ([*BMT, "--model", "baseline/majority", "--metrics", "rogue"], "Did you mean rouge?"),
        ([*BMT, "--model", "baseline/majority", "--metrics", "rouge"], "does not suit"),
        ([*BMT, "--model", "baseline/majority", "--limit", 0], "--limit must be"),
        ([*BMT, "--model", "hf/nobody/nothing", "--offline"], "is not downloaded"),
        (["score", "shc_bmt"], "--predictions"),
        (["compare", ".", "."], "not a run folder"),
    ],
)
def test_a_mistake_gets_its_cure_and_leaves_nothing_behind(cli, words, says):
    assert says in cli(*words, code=2).err
    assert not Path("runs").exists()


def test_a_file_name_cannot_control_the_terminal(cli):
    Path("notes").mkdir()
    Path("notes/[red]\x1b[2J.txt").write_text("No header.")
    assert "[red]\\x1b[2J.txt: no header" in cli("count", "mtsamples_replicate", "--data", "notes", "--dropped").out


def test_progress_is_bars_on_a_terminal_and_plain_lines_elsewhere(cli, serve):
    words = [*map(str, BMT), "--model", "openai/m", "--base-url", serve().url]
    assert "openai/m: 8 of 8\n" in cli(*words).err
    (ours, theirs), drawn = pty.openpty(), b""
    with subprocess.Popen([*COMMAND, *words], stderr=theirs, env=os.environ | {"TERM": "xterm"}), suppress(OSError):
        os.close(theirs)
        while chunk := os.read(ours, 4096):
            drawn += chunk
    os.close(ours)
    assert b"8/8" in drawn and b"8 of 8\r" not in drawn


def test_count_imports_nothing_heavy():
    words = ["count", "shc_bmt", "--data", str(FIXTURES)]
    code = f"import sys, minimed.cli.main as m; assert m.invoke({words}) == 0; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"openai", "httpx", "numpy", "scipy", "sklearn", "torch"} & set(loaded)


def test_the_list_of_commands_imports_neither_pydantic_nor_any_scenario():
    code = "import sys, minimed.cli.main as m; assert m.invoke(['--help']) == 0; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"pydantic", "minimed.scenarios"} & set(loaded)


def test_a_run_without_probabilities_imports_neither_scikit_learn_nor_scipys_statistics(standin):
    words = ["run", *ALL, "--data", str(FIXTURES), "--model", "openai/candidate", "--base-url", standin().url]
    words += [*JUDGES, "--metrics", "jury,rouge"]
    code = f"import sys, minimed.cli.main as m; assert m.invoke({words}) == 0; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {"scipy.special", "scipy.stats", "sklearn"} & set(loaded) == {"scipy.special"}


def test_python_gets_typed_results_and_exceptions_from_any_thread():
    suite = minimed.load("shc_bmt", data=bmt_table(6))
    with ThreadPoolExecutor() as pool:
        run = pool.submit(minimed.evaluate, suite, lambda prompt: "A").result()
    assert run.results[0].metrics["exact_match"].mean == pytest.approx(2 / 3)
    assert minimed.Run.open(run.folder) == run
    assert list(suite.to_dataset()["id"]) == [record.id for record in run.instances]
    assert minimed.score(run, limit=2).results[0].n == 2
    with pytest.raises(minimed.InputError, match="Did you mean judges"):
        minimed.evaluate(suite, "baseline/majority", judge="x")
    with pytest.raises(minimed.IncompleteRun, match="ZeroDivisionError"):
        minimed.evaluate(suite, lambda prompt: str(1 / ("visit 3" not in prompt)))


def test_a_function_whose_behaviour_changed_is_asked_again():
    replies = iter("AAABBB")
    runs = [minimed.evaluate("shc_bmt", lambda _: next(replies), data=bmt_table(3)) for _ in range(2)]
    assert [run.results[0].metrics["exact_match"].mean for run in runs] == [2 / 3, 1 / 3]


@pytest.mark.parametrize("closing", ["", ">&- 2>&-"])
def test_closed_output_neither_stops_a_run_nor_changes_its_exit_code(serve, closing):
    reader, writer = os.pipe()
    os.close(reader)
    run = [*BMT, "--model", "openai/m", "--base-url", serve().url, "--out", "r"]
    for words, code in ((run, 0), (["prompts", *BMT[1:]], 0), (["count", "nothing"], 2)):
        command = ["sh", "-c", f'exec "$@" {closing}', "sh", *COMMAND, *words]
        assert subprocess.run(command, stdout=writer, stderr=writer).returncode == code
    os.close(writer)
    assert minimed.Run.open("r").summary.complete


def test_an_unexpected_error_has_no_traceback_no_note_and_not_the_code_of_a_failed_gate(cli, monkeypatch):
    def fail(*_):
        raise KeyError(SECRET)

    monkeypatch.setattr("minimed.engine.execution.summarize_run", fail)
    message = cli("run", "shc_bmt", "--data", bmt_table(), "--model", "baseline/majority", code=2).err
    assert "failed unexpectedly, with KeyError" in message and SECRET not in message


@pytest.mark.parametrize("allowed", [0, 2, 6])
def test_a_run_that_cannot_start_a_thread_is_incomplete_and_resumes(cli, serve, monkeypatch, allowed):
    def start(thread):
        if "minimed" in getattr(thread._target, "__module__", "") and next(started) >= allowed:
            raise RuntimeError("can't start new thread")
        start_really(thread)

    bmt_table(60)
    words, started, start_really = lettered(serve()), count(), threading.Thread.start
    with monkeypatch.context() as patch:
        patch.setattr(threading.Thread, "start", start)
        assert "No more threads" in cli(*words, code=3).err
    cli(*words)


def test_too_many_open_files_is_not_taken_for_a_full_disk(cli, monkeypatch):
    def fail(*_):
        raise OSError(errno.EMFILE, "Too many open files")

    monkeypatch.setattr("os.fsync", fail)
    assert "ulimit -n" in cli("run", "shc_bmt", "--data", bmt_table(), "--model", "baseline/majority", code=3).err


def test_click_reads_the_command_line_itself_so_that_it_expands_wildcards_on_windows(monkeypatch):
    given = []
    monkeypatch.setattr("minimed.cli.group.cli.main", lambda arguments, **_: given.append(arguments))
    assert (invoke(), given) == (0, [None])


def test_a_control_character_in_a_models_name_reaches_no_report(cli, serve):
    bmt_table()
    cli(*lettered(serve(), "m\x1b[2J"))
    for name in ("page.html", "table.csv", "table.md", "plot.svg"):
        cli("report", "r", "--out", name)
        assert "\x1b" not in Path(name).read_text()


def test_options_that_would_do_nothing_are_warned_of(cli, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("minimed"), "handlers", [caplog.handler])
    assert len(minimed.load("shc_bmt", data=bmt_table(), judges="openai/j")) == 12
    assert "load() ignores the option `judges`" in caplog.text
    Path("s.yaml").write_text(
        "table: bmt.csv\nlabel: label\nchoices: {A: a, B: b}\nmetrics: rouge\nprompt: '{context}'"
    )
    assert "rouge, which is ignored" in cli("run", "s.yaml", "--model", "baseline/majority").err


def test_a_dry_run_says_that_bertscore_will_run(cli):
    words = ["run", "mtsamples_replicate", "--data", FIXTURES, "--model", "baseline/copy", "--dry-run"]
    assert "BERTScore will run" in cli(*words).err
    assert "BERTScore" not in cli(*words, "--metrics", "rouge").err


def test_what_a_plugin_prints_does_not_spoil_a_dry_runs_json(cli):
    Path("own.py").write_text("print('Loading.')\ndef model(prompt):\n    return 'A'")
    done = cli("run", "shc_bmt", "--data", bmt_table(3), "--model", "own.py", "--dry-run", "--json")
    assert done.json["models"][0]["requests"] == 3 and "Loading." in done.err
