import re
import signal
import threading
import time
from collections import Counter
from pathlib import Path

import pytest
from kit import FIXTURES, bmt_table, interruptible, knowing, records, scores
from servers import agreeable, error

import minimed

RUN = ["run", "shc_bmt", "--data", "bmt.csv"]


def models(*names):
    return [word for name in names for word in ("--model", name)]


def by_name(seen):
    """The number that ends a model's name is how many rows it gets right."""
    return knowing(int(re.search(r"\d+$", seen.model)[0]))(seen.prompt)


def test_each_model_has_its_server_and_folder_and_the_result_is_compares(cli, serve):
    bmt_table(40)
    shared, own = serve(by_name), serve(by_name)
    words = [*RUN, *models("openai/m20", f"openai/m40@{own.url}", "baseline/majority"), "--base-url", shared.url]
    done = cli(*words, "--out", "r", "--json").json
    folders = [summary["folder"] for summary in done["runs"]]
    assert folders == ["r/openai-m20", "r/openai-m40", "r/baseline-majority"]
    assert [{seen.model for seen in server.seen} for server in (shared, own)] == [{"m20"}, {"m40"}]
    assert done["comparison"] == cli("compare", *folders, "--json").json
    shown = cli(*words, "--out", "r")
    assert re.search(r"m40 +1\.000.*\n.*majority +0\.675.*\n.*m20 +0\.500", shown.out) and "r/*" in shown.err
    assert shown.out.endswith("On shc_bmt_med, openai/m40 is better than each of the others.\n")
    cli(*RUN, "--model", "openai/m20", "--base-url", shared.url, "--out", folders[0])
    assert len(shared.seen) == len(own.seen) == 40


def test_they_run_side_by_side_and_share_a_judge_within_its_concurrency(cli, serve):
    together, lock, flying = threading.Barrier(6, timeout=20), threading.Lock(), Counter()

    def candidate(seen):
        together.wait()  # two requests of each of three models
        return f"The plan of {seen.model}."

    def judge(seen):
        with lock:
            flying["now"] += 1
            flying["most"] = max(flying["most"], flying["now"])
        time.sleep(0.03)
        with lock:
            flying["now"] -= 1
        return agreeable(seen)

    server, jury = serve(candidate), serve(judge)
    flags = ["--data", FIXTURES, "--limit", 4, "--metrics", "jury", "--concurrency", 2, "--base-url", server.url]
    cli(
        "run",
        "mtsamples_replicate",
        *models("openai/a", "openai/b", "openai/c"),
        *flags,
        "--judge",
        f"openai/j@{jury.url}",
    )
    assert (len(jury.seen), flying["most"]) == (12, 2)


@pytest.mark.parametrize(("status", "code"), [(503, 3), (401, 2)])
def test_one_models_outage_leaves_the_others_whole(cli, serve, status, code):
    bmt_table()
    down = {"m6"}
    server = serve(lambda seen: error(status, "No.") if seen.model in down else by_name(seen))
    words = [*RUN, *models("openai/m3", "openai/m6", "openai/m12"), "--base-url", server.url, "--out", "r"]
    done = cli(*words, "--patience", 0.2, code=code)
    assert "m12 is better than openai/m3" in done.out and "m6" not in done.out and "run of openai/m6" in done.err
    down.clear()
    server.seen.clear()
    assert len(cli(*words, "--json").json["comparison"]["leaderboard"]) == 3
    assert Counter(seen.model for seen in server.seen) == {"m6": 12}


def test_a_model_that_fails_alike_on_each_prompt_is_named_once(cli, serve):
    Path("notes.csv").write_text("note,label\nWell.,no\nIll.,yes\n")
    Path("ill.yaml").write_text("{table: notes.csv, label: label, choices: {A: yes, B: no}, prompt: '{note}'}")
    for name in ("short", "long"):
        Path(f"{name}.txt").write_text(f"{{note}} Give a {name} answer.")
    model = f"openai/m@{serve(lambda seen: 'A').url}"
    done = cli(
        "run", "ill.yaml", "--model", model, "--prompt=short.txt", "--prompt=long.txt", "--probabilities", code=2
    )
    message = done.err.partition("Error:")[2]
    assert (message.count("openai/m"), message.count("logprobs")) == (1, 1)


def test_ctrl_c_stops_every_run_and_loses_no_reply(cli, serve):
    bmt_table(200)
    server = serve(lambda seen: time.sleep(0.02) or "A")
    words = [*RUN, *models("openai/a", "openai/b"), "--base-url", server.url, "--out", "r", "--concurrency", "4"]
    with interruptible(words) as process:
        while len(server.seen) < 40 and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate()[1] and process.returncode == 130
    assert len(server.seen) < 400
    cli(*words)
    assert len(server.seen) == 400


def test_one_name_on_two_servers_is_two_runs_with_a_price_each(cli, serve):
    bmt_table()
    first, second = serve(lambda seen: "A"), serve(lambda seen: "B")
    twins = models(f"openai/m@{first.url}", f"openai/m@{second.url}")
    runs = cli(*RUN, *twins, "--out", "r", "--price", "m=1,1", "--price", f"m@{second.url}=2,2", "--json").json["runs"]
    assert [(records(run["folder"])[0]["response"], run["model"]["price"]) for run in runs] == [
        ("A", [1, 1]),
        ("B", [2, 2]),
    ]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (models("openai/m"), "given twice"),
        (models("openai/n@http://hospital.test/v1"), "--allow-host"),
        (models("openai/n@localhost:8000/v1"), "starts with http"),
        (models("hf/n@http://user:hunter2@localhost"), "on no server"),
        (models("n@http://user:hunter2@localhost"), "not a model"),
        ([*models("anthropic/n"), "--base-url", "http://hospital.test/v1"], "several providers"),
        ([*models("openai/n"), "--out", "bmt.csv"], "another folder"),
    ],
)
def test_a_fault_of_any_model_is_refused_before_any_request(cli, serve, flags, said):
    bmt_table()
    server = serve()
    refusal = cli(*RUN, "--model", "openai/m", "--base-url", server.url, *flags, code=2).err
    assert said in refusal and "hunter2" not in refusal and not server.seen and not Path("runs").exists()


def test_a_dry_run_adds_up_each_judges_requests(cli):
    words = ["run", "mtsamples_procedures", "--data", FIXTURES, *models("openai/a", "openai/b"), "--judge", "openai/j"]
    words += ["--metrics", "jury", "--dry-run"]
    assert re.search(r"openai/a +0 +5 .*\nopenai/b +0 +5 .*\nopenai/j +0 +10 ", cli(*words).out)
    assert len(cli(*words, "--json").json["runs"]) == 2


@pytest.mark.parametrize(
    "pattern", ["meta-llama/Llama-4-Maverick-17B-128E-Instruct-{}", "a-very-long-family-{}-of-models-with-one-ending-1"]
)
def test_five_long_names_fit_one_screen_and_stay_apart(cli, serve, pattern):
    bmt_table(60)
    server = serve(lambda seen: knowing(int(re.search(r"-(\d0)\b", seen.model)[1]))(seen.prompt))
    names = [f"openai/{pattern.format(n)}" for n in (10, 20, 30, 50, 60)]
    ran = cli(*RUN, *models(*names), "--base-url", server.url, "--out", "r").out
    for text in (ran, cli("compare", *Path("r").glob("o*")).out):
        lines = text.splitlines()
        assert len(lines) <= 24 and max(map(len, lines)) <= 80
        assert all(f"-{n}" in line and " to " in line for n, line in zip((60, 50, 30, 20, 10), lines[3:], strict=False))


def test_python_takes_a_list_of_models():
    wise, plain = minimed.evaluate("shc_bmt_med", [knowing(12), "baseline/majority"], data=bmt_table())
    assert [sum(score["exact_match"] for _, score in scores(run.folder)) for run in (wise, plain)] == [12, 8]


def test_help_is_grouped_by_topic(cli):
    headings = re.findall(r"^(\w+):$", cli("run", "--help").out, re.MULTILINE)
    assert headings == ["Models", "Data", "Grading", "Running", "Privacy", "Output"]
