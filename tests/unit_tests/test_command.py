"""`minimed test` as an ordinary run: what it asks, stores, prints and refuses."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from kit import SECRET, SMOKING, keyword_matcher, records, write_csv
from servers import chat, error

import minimed

FAMILY = 'family history: {notes: ["{who} smokes."], values: {who: [Her son, His wife]}, expect: no}'
PLAIN = "plain: {notes: [She smokes.], expect: yes}"
ON_TABLE = "on the table: {edit: {append: Her son smokes.}}"


@pytest.fixture
def server(serve):
    return serve(lambda seen: "B" if seen.model == "never" else keyword_matcher(seen.prompt))


def test_a_failure_exits_1_and_shows_the_note_with_what_was_expected_and_what_came(cli, server, file):
    command = ["test", file(FAMILY, PLAIN), "--model", "openai/m", "--base-url", server.url]
    text = cli(*command, code=1).out
    assert "family history: 2 of 2 cases failed.\n  - Her son smokes.\n    Expected B (no), but got A (yes).\n" in text
    assert "openai/m passed 1 of 2 tests." in text and "interval" not in text
    result = cli(*command, "--json", code=1).json
    (model,) = result["models"]
    assert (result["passed"], model["model"], model["passed"]) == (False, "openai/m", False)
    assert [[test[key] for key in ("name", "n", "failed", "passed")] for test in model["tests"]] == [
        ["family history", 2, 2, False],
        ["plain", 1, 0, True],
    ]
    assert cli(*command, "--only", "plain", "--json").json["passed"] and len(server.seen) == 7
    assert minimed.Run.open(model["folder"]).results[0].metrics["passed"].ci is None


def test_several_models_make_a_grid_that_fits_the_screen(cli, server, file):
    models = [
        word
        for name in (
            "m",
            "never",
            "a-third-model-with-a-long-name",
            "another-long-name",
            "a-fifth-long-name",
            "a-sixth-long-name",
            "a-seventh-name",
        )
        for word in ("--model", f"openai/{name}")
    ]
    text = cli("test", file(FAMILY, PLAIN), *models, "--base-url", server.url, code=1).out
    assert re.search(r"family history +2 +FAIL 2 +pass +FAIL 2.*\nplain +1 +pass +FAIL 1 +pass", text)
    assert text.count("\nTest ") == 2 and max(map(len, text.splitlines())) <= 80


@pytest.mark.parametrize("out", [None, "r"])
def test_a_python_model_is_asked_afresh_each_time(cli, file, out):
    answer = ["A"]
    for answer[0] in "ABA":
        assert minimed.run_tests(file(PLAIN), lambda _: answer[0], out=out).passed == (answer == ["A"])
    Path("app.py").write_text("def model(prompt):\n    return open('answer').read()")
    for letter, tests in (("A", [PLAIN]), ("B", [PLAIN]), ("A", [PLAIN, "more: {notes: N., expect: A}"])):
        Path("answer").write_text(letter)
        cli("test", file(*tests), "--model", "app.py", *(["--out", "s"] if out else []), code=int(letter == "B"))


def test_an_outage_is_no_failed_test_and_the_run_resumes(cli, serve, file):
    is_down = [True]
    server = serve(lambda seen: error(500, "down") if is_down[0] and "son" in seen.prompt else "B")
    command = ["test", file(FAMILY), "--model", f"openai/m@{server.url}", "--patience", 0.1, "--out", "r"]
    assert cli(*command, code=3).out == ""
    is_down[0], server.seen[:] = False, []
    cli(*command)
    assert len(server.seen) == 1 and [record["scores"] for record in records("r")] == [{"passed": 1}] * 2


@pytest.mark.parametrize(
    ("synthetic", "only", "is_refused"),
    [("true", "plain", False), ("false", "plain", True), ("true", "on the table", True)],
)
def test_only_synthetic_notes_may_go_to_any_host(cli, server, file, synthetic, only, is_refused):
    tests = file(PLAIN, ON_TABLE, head=f"scenario: smoking.yaml\nsynthetic: {synthetic}")
    command = ["test", tests, "--only", only, "--model", f"openai/m@{server.remote_url}"]
    assert cli(*command, "--dry-run", "--json", code=2 * is_refused).json["models"][0]["requests"] and not server.seen
    assert ("--allow-host" in cli(*command, code=2 * is_refused).err) == is_refused == (not server.seen)


def test_text_from_a_file_that_is_not_synthetic_makes_a_public_table_private(cli, server, file):
    tests = file(ON_TABLE, head="scenario: shc_bmt_med:data_path=" + str(Path(__file__).parents[2] / "fixtures"))
    assert "--allow-host" in cli("test", tests, "--model", f"openai/m@{server.remote_url}", code=2).err


def test_a_private_table_shows_row_numbers_unless_its_text_is_asked_for(cli, serve, file):
    server = serve(lambda seen: f"{keyword_matcher(seen.prompt)}. {SECRET}")
    command = ["test", file(FAMILY, ON_TABLE), "--model", f"openai/m@{server.url}", "--out", "r"]
    for flags in (["--only", "on the table"], ["--only", "on the table", "--json"]):
        done = cli(*command, *flags, code=1)
        assert not re.search(f"{SECRET}|mrn", done.out + done.err) and "row 3" in done.out
        assert SECRET in cli(*command, *flags, "--include-private-text", code=1).out
    cli("report", "r")
    page = Path("r/report.html").read_text()
    assert not re.search(f"{SECRET}|mrn2", page) and "row 3" in page
    cli("report", "r", "--include-private-text")
    assert f"{SECRET} 2 never smoked.<ins> Her son smokes.</ins>" in Path("r/report.html").read_text()
    assert not list(Path("cache").rglob("*.sqlite"))


def test_a_row_number_counts_the_rows_that_were_dropped_or_not_sampled(cli, server, file):
    rows = [["k9", "Unclear.", "skip"], *([f"k{n}", f"Smokes {n}.", "yes"] for n in range(4)), ["k7", "Well.", "no"]]
    write_csv("notes.csv", [["mrn", "note", "smoker"], *rows])
    Path("smoking.yaml").write_text(Path("smoking.yaml").read_text() + "\ndrop: [skip]")
    command = ["test", file("t: {expect: no}"), "--model", f"openai/m@{server.url}", "--json", "--limit", 3]
    hidden, shown = (
        [failure["id"] for failure in cli(*command, *flag, code=1).json["models"][0]["tests"][0]["failures"]]
        for flag in ([], ["--include-private-text"])
    )
    assert hidden and hidden == [f"row {int(id[1]) + 2}" for id in shown]


OWN_SECRETS = {
    "note": {"notes": "{who} smokes.", "values": {"who": SECRET}, "expect": "no"},
    "edit": {"notes": "Well.", "edit": {"append": f"{SECRET} smokes."}},
    "phrase": {"notes": "Well.", "expect": {"not_contains": SECRET}},
}


@pytest.mark.parametrize(
    ("keys", "is_asked_for", "is_shown"), [({}, False, False), ({}, True, True), ({"synthetic": True}, False, True)]
)
def test_a_files_own_notes_are_private_unless_it_says_otherwise(cli, serve, keys, is_asked_for, is_shown):
    server = serve(lambda seen: f"{keyword_matcher(seen.prompt)}\n\nSigned {SECRET}")
    tests, model = {"scenario": SMOKING, "tests": OWN_SECRETS, **keys}, f"openai/m@{server.url}"
    Path("t.yaml").write_text(json.dumps(tests))
    for form in ([], ["--json"]):
        done = cli("test", "t.yaml", "--model", model, *form, *["--include-private-text"] * is_asked_for, code=1)
        assert (SECRET in done.out + done.err) == is_shown
    result = minimed.run_tests(tests, model, include_private_text=is_asked_for)
    with pytest.raises(AssertionError) as raised:
        result.assert_passed()
    message = str(raised.value)
    assert (SECRET in message) == is_shown != ("  - case 1\n" in message and "synthetic: true" in message)
    assert [test.failed for test in result.models[0].tests] == [1, 1, 1]
    assert result.models[0].tests[0].failures[0].note == f"{SECRET} smokes."


def test_an_assertion_on_a_private_table_has_row_numbers_for_ids(file):
    with pytest.raises(AssertionError, match="  - row 3") as raised:
        minimed.run_tests(file(ON_TABLE), keyword_matcher).assert_passed()
    assert not re.search(f"{SECRET}|mrn", str(raised.value))


@pytest.mark.parametrize(("name", "is_constant"), [("never", True), ("m", False)])
def test_an_edit_test_says_if_the_answer_was_constant(cli, server, file, name, is_constant):
    tests, model = file("t: {notes: [He smokes., He quit.], edit: {append: Seen.}}"), f"openai/{name}@{server.url}"
    text = cli("test", tests, "--model", model, "--out", "r").out
    (test,) = cli("test", tests, "--model", model, "--json").json["models"][0]["tests"]
    cli("report", "r")
    result = minimed.run_tests(tests, model)
    assert ("answer was constant" in Path("r/report.html").read_text()) == is_constant
    for output in (text, test["remark"], result.models[0].tests[0].remark, result._repr_html_()):
        assert ("constant" in output) == is_constant


def test_the_report_has_the_grid_and_marks_each_edit_and_text_stays_text(cli, server, file):
    swap = r'swap: {notes: ["<b>He</b> quit \e[2J."], edit: {replace: {quit: smokes}}}'
    done = cli(
        "test",
        file(swap),
        "--model",
        "openai/m",
        "--model",
        "openai/never",
        "--base-url",
        server.url,
        "--out",
        "r",
        code=1,
    )
    assert "\x1b" not in done.out
    cli("run", "smoking.yaml", "--model", "baseline/majority", "--out", "b")
    for others in ([], ["b"]):
        cli("report", *sorted(Path("r").glob("openai*")), *others, "--out", "page.html")
        page = Path("page.html").read_text()
        assert "&lt;/b&gt; <del>quit</del>" in page and "<ins>smokes</ins>" in page and "<b>He" not in page
        assert '<th class="long-name">openai/m<th class="long-name">openai/never' in page
        assert ("Methods</h2>" in page) == bool(others)


def test_a_run_of_tests_can_be_exported_but_has_no_score_to_compare(cli, server, file):
    cli("test", file(PLAIN), "--model", f"openai/m@{server.url}", "--out", "r")
    cli("export", "r", "--out", "r.csv")
    assert "passed" in Path("r.csv").read_text()
    for words in (["compare", "r", "r"], ["score", "r"], ["export", "r", "--no-text", "--out", "b.json"]):
        assert "holds unit tests" in cli(*words, code=2).err
    assert "no table of models" in cli("report", "r", "--out", "t.md", code=2).err


HUGE = "values: {" + ", ".join(f"{name}: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]" for name in "abcdefghijkl") + "}"


@pytest.mark.parametrize(
    ("test", "says"),
    [
        ("{notes: N., expects: no}", 'Unknown key "expects". Did you mean expect?'),
        ("{notes: N., expect: {contain: x}}", "Did you mean contains?"),
        ("{notes: N.}", "checks nothing"),
        ("{notes: N., expect: {contains: []}}", "checks nothing"),
        ("{notes: N., expect: []}", "at least 1"),
        ("{notes: [Plan: rest], expect: no}", "put each note in quotes"),
        ('{notes: "{who} smokes.", expect: no}', "{who} is not filled"),
        ('{notes: "{{ who }} smokes.", values: {who: He}, expect: no}', "{{ who }} is not filled"),
        ('{notes: N., values: {x: [A, B]}, expect: "{x}"}', "`expect` has {x}"),
        ("{notes: N., expect: maybe}", '"maybe", which is no option. Choose from: A, B, yes, no.'),
        ("{notes: N., expect: C}", "no option"),
        ("{notes: N., expect: {criteria: Is safe}}", "need judges"),
        ("{edit: shuffle_options}", "shuffle_options needs a scenario whose questions"),
        ("{notes: N., edit: shuffle_options}", "shuffle_options needs a scenario whose questions"),
        ("{edit: shufle_options}", "Did you mean shuffle_options?"),
        ("{edit: append}", "append needs a value"),
        ("{edit: {append: a, pad: 3}}", "exactly one of"),
        ("{edit: {pad: 0}}", "greater than 0"),
        ("{edit: repeat, max_failure_rate: 5}", "less than or equal to 1"),
        ('{notes: "{a}{b}{c}{d}{e}{f}{g}{h}{i}{j}{k}{l}", expect: no, ' + HUGE + "}", "limit of 100,000"),
        ('{notes: "{a}{b}{c}", edit: {pad: 1000000}, expect: no, ' + HUGE + "}", "limit of 250,000,000"),
    ],
)
def test_a_bad_test_is_one_error_before_any_request(cli, server, file, test, says):
    done = cli("test", file(PLAIN, f"bad: {test}"), "--model", f"openai/m@{server.url}", code=2)
    assert says in done.err and '"bad"' in done.err and done.err.count("\n") == 1 and not server.seen


@pytest.mark.parametrize(
    ("scenario", "test", "says"),
    [
        ("shc_bmt_med", PLAIN, "prompt needs {prompt}"),
        ("clear", PLAIN, "prompt needs {condition}"),
        ("mtsamples_replicate", PLAIN, "free text"),
        ("mtsamples_replicate", "t: {notes: N., edit: {pad: 9}}", "free text"),
        ("{prompt: '{note}', choices: {A: yes, B: no}}", ON_TABLE, "needs the scenario's data"),
        ("{promt: '{note}'}", PLAIN, "Did you mean prompt?"),
        ("mine.py", PLAIN, "runs no code"),
        ("smoking", PLAIN, "Unknown scenario"),
        ("[a, b]", PLAIN, "A scenario is a name"),
    ],
)
def test_a_test_that_does_not_suit_its_scenario_is_refused(cli, file, scenario, test, says):
    assert says in cli("test", file(test, head=f"scenario: {scenario}"), "--model", "baseline/majority", code=2).err


def test_unknown_tests_and_options_are_refused(cli, file):
    assert "Did you mean plain?" in cli("test", file(PLAIN), "--only", "plian", "--model", "hf/x", code=2).err
    assert "built in for: mtsamples_procedures" in cli("test", "medec", "--model", "hf/x", code=2).err
    for options in ({"metrics": "rouge"}, {"only": []}):
        with pytest.raises(minimed.InputError):
            minimed.run_tests("t.yaml", keyword_matcher, **options)


def test_pytest_collects_nothing_of_ours_and_points_at_the_users_line(file):
    file(FAMILY, PLAIN)
    Path("test_it.py").write_text(
        "import pytest\nfrom minimed import *\n"
        "@pytest.mark.parametrize('name', list_tests('t.yaml'))\n"
        "def test_it(name):\n    run_tests('t.yaml', lambda _: 'A', only=name).assert_passed()\n"
    )
    text = subprocess.run([sys.executable, "-m", "pytest", "-q", "test_it.py"], capture_output=True, text=True).stdout
    assert "1 failed, 1 passed in" in text and "test_it.py:5: AssertionError" in text and "His wife smokes." in text


def test_testing_a_function_imports_nothing_heavy(file):
    code = (
        f"import sys, minimed; minimed.run_tests({file(PLAIN)!r}, lambda p: 'A').assert_passed(); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"openai", "httpx", "numpy", "scipy", "sklearn", "torch"} & set(loaded)


def test_a_case_whose_answer_was_cut_off_says_so(cli, serve, file):
    server = serve(lambda seen: chat("Based", finish="length"))
    text = cli("test", file(PLAIN, FAMILY), "--model", f"openai/m@{server.url}", code=1).out
    assert " ".join(text.split()).count("cut off by the token limit, which --max-tokens raises") == 3


def test_a_model_that_prints_and_is_edited_keeps_its_folder_and_clean_json(cli, file):
    for letter in "BA":
        Path("app.py").write_text(
            f"def model(prompt):\n    print('thinking')\n    return '{letter}'" + "\n" * ord(letter)
        )
        done = cli("test", file(PLAIN), "--model", "app.py", "--out", "r", "--json", code=int(letter == "B"))
        assert done.json["passed"] == (letter == "A") and "thinking" in done.err


def test_a_report_hides_the_checks_of_a_private_test(cli, server, file):
    tests = file(f"t: {{notes: {SECRET}, expect: {{contains: {SECRET}}}}}", head="scenario: smoking.yaml")
    cli("test", tests, "--model", f"openai/m@{server.url}", "--out", "r", code=1)
    cli("report", "r", "--out", "r.html")
    assert SECRET not in Path("r.html").read_text() and "failed a check" in Path("r.html").read_text()
