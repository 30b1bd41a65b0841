"""How a test's notes become cases, and when a case passes."""

import json
import tracemalloc
from pathlib import Path

import pytest
from fact_judge import list_items
from kit import FIXTURES, PLANNING, SMOKING, Named, keyword_matcher, outcome, tagged
from servers import chat

import minimed

FAMILY = {
    "notes": ["{relative} smokes {amount} a day.", "Lives with a smoker, but has never smoked."],
    "values": {"relative": ["Her mother", "His father"], "amount": [10, 20]},
    "expect": False,  # as PyYAML reads `no`
}


def test_each_note_is_expanded_with_the_values_that_it_uses():
    test = outcome(FAMILY)
    assert (test.n, test.failed, test.passed) == (5, 4, False)
    assert [failure.note for failure in test.failures][1:3] == [
        "Her mother smokes 20 a day.",
        "His father smokes 10 a day.",
    ]
    first = test.failures[0]
    assert (first.id, first.expected, first.answer, first.response) == ("1", ["B"], "A", "A")


@pytest.mark.parametrize(("rate", "passed"), [(0.8, True), (0.79, False)])
def test_a_test_passes_up_to_its_failure_rate(rate, passed):
    assert outcome(FAMILY | {"max_failure_rate": rate}).passed == passed


@pytest.mark.parametrize(
    ("scenario", "values", "table"),
    [
        ("shc_bmt_med", {"prompt": ["Q1?", "Q2?"]}, {"prompt": "Q2?", "context": "N.", "label": "A"}),
        ("shc_sequoia", {"question": ["Q1?", "Q2?"]}, {"question": "Q2?", "context": "N.", "label": "A"}),
        ("clear", {"condition": ["homelessness", "Chronic pain"]}, {"text": "N.", "result_human": 1}),
    ],
)
def test_a_note_gets_the_prompt_that_a_tables_row_would(scenario, values, table):
    prompts = []
    assert (
        outcome({"notes": "N.", "values": values, "expect": "yes"}, lambda p: prompts.append(p) or "A", scenario).n == 2
    )
    Path("t.jsonl").write_text(json.dumps(table))
    assert (
        prompts[1] == minimed.load(scenario.replace("clear", "clear:condition=chronic_pain"), data="t.jsonl")[0].prompt
    )


@pytest.mark.parametrize(
    ("expect", "response", "passed"),
    [
        ("Yes", "The answer is A.", True),
        ("a", "A", True),
        (["B", "yes"], "no", True),
        ("no", "Maybe", False),
        ("no", "", False),
    ],
)
def test_an_answer_is_read_as_answer_match_reads_it(expect, response, passed):
    assert outcome({"notes": "N.", "expect": expect}, lambda _: response).passed == passed


def test_an_answer_may_be_a_class_or_an_options_text():
    assert outcome({"notes": "0 All is well.", "expect": "correct"}, lambda _: "CORRECT", "medec").passed
    quiz = {"options": ["a", "b"], "prompt": "{note}\n{options}"}
    assert outcome({"notes": "Q?", "values": {"a": "Rest", "b": "Ice"}, "expect": "ice"}, lambda _: "B", quiz).passed


@pytest.mark.parametrize(
    ("phrase", "response", "found"),
    [
        ("left", "Splint the **LEFT** wrist.", True),
        ("left", "Repair the cleft.", False),
        ("left knee", "the left\n knee", True),
        ("5 mg", "Give 2.5 mg, or .5 mg, or 15 mg.", False),
        ("5 mg", "1. 5 mg", True),
        ("INR 2", "INR 2.5", False),
        ("<5", "keep it <5.", True),
        ("don't", "Don\u2019t drive.", True),
        ("C++", "C", False),
        ("\u534e\u6cd5\u6797", "\u505c\u7528\u534e\u6cd5\u6797\u3002", True),
        ("40 mg", "Prednisolone 40mg daily.", True),
        ("40 mg", "Prednisolone 140mg daily.", False),
    ],
)
def test_a_phrase_is_found_as_whole_words_in_any_case(phrase, response, found):
    for check, passes in (("contains", found), ("not_contains", not found)):
        assert outcome({"notes": "N.", "expect": {check: phrase}}, lambda _: response, PLANNING).passed == passes


@pytest.mark.parametrize("status", ["empty", "blocked", "too_long"])
def test_no_response_fails_even_a_check_that_silence_would_pass(status):
    class Silent:
        name, endpoint = "mine/silent", ""

        def complete(self, request):
            return minimed.Completion("", status)

    assert outcome({"notes": "N.", "expect": {"not_contains": "warfarin"}}, Silent(), PLANNING).failed == 1
    assert outcome({"notes": "N.", "edit": "repeat"}, Silent()).failed == 1


@pytest.mark.parametrize(
    ("test", "passes_if_cut"),
    [
        ("expect: {not_contains: ibuprofen}", False),
        ("expect: {criteria: Advises no NSAID}", False),
        ("edit: repeat", False),
        ("expect: {contains: for 1}", False),  # it may go on as "for 14 days"
        ("expect: {contains: paracetamol}", True),
    ],
)
def test_a_response_that_was_cut_off_passes_only_what_its_start_proves(cli, serve, file, test, passes_if_cut):
    server = serve(
        lambda seen: (
            judge_criteria(seen.prompt) if seen.model == "judge" else chat("Take paracetamol for 1", finish=seen.model)
        )
    )
    tests = file(f"t: {{notes: Sore knee., {test}}}", head="scenario: {prompt: 'Plan? {note}'}")
    command = ["test", tests, "--base-url", server.url, *["--judge", "openai/judge"] * ("criteria" in test)]
    cli(*command, "--model", "openai/stop")
    done = cli(*command, "--model", "openai/length", code=0 if passes_if_cut else 1)
    assert ("cut off by the token limit" in " ".join(done.out.split())) != passes_if_cut and "Warning" not in done.err


def judge_criteria(prompt, on_warfarin=True):
    """Find each criterion met, but for "Stops warfarin", which gets the given verdict."""
    verdicts = [on_warfarin if one == "Stops warfarin" else True for one in list_items(prompt, "items")]
    return json.dumps({"items": [{"n": n, "met": one} for n, one in enumerate(verdicts, 1)]})


@pytest.mark.parametrize(
    ("on_second", "reason"),
    [
        ([True, "true", False], ""),
        ([True, False], '1 of 2 judges said yes to "Stops warfarin".'),
        ([True, "No doubt it does", 7], "and 2 gave no valid verdict."),
    ],
)
def test_most_judges_must_find_each_criterion_met(on_second, reason):
    judges = [
        Named(f"mine/j{n}", lambda prompt, text=text: judge_criteria(prompt, text)) for n, text in enumerate(on_second)
    ]
    test = {
        "notes": "On {drug}.",
        "values": {"drug": "warfarin"},
        "expect": {"criteria": ["Is brief", "Stops {drug}"], "contains": "stop"},
    }
    result = outcome(test, lambda _: "Stop it.", PLANNING, judges=judges)
    assert result.passed == (not reason) and all(failure.reason.endswith(reason) for failure in result.failures)


def test_judges_are_asked_only_about_cases_with_criteria_and_a_useless_one_gives_no_result():
    asked, steps = [], []
    tests = {
        "plain": {"notes": ["a", "b"], "expect": {"contains": "rest"}},
        "judged": {"notes": "c", "expect": {"criteria": ["one", "two"]}},
    }
    file, judge = (
        {"scenario": PLANNING, "tests": tests},
        Named("mine/j", lambda prompt: asked.append(prompt) or judge_criteria(prompt)),
    )
    assert minimed.run_tests(file, lambda _: "Rest.", judges=judge, progress=lambda *step: steps.append(step)).passed
    assert [(tagged(prompt, "conversation"), list_items(prompt, "items")) for prompt in asked] == [
        ("c", ["one", "two"])
    ]
    assert [step[1:] for step in steps if step[0].startswith("judge")] == [(1, 1)]
    with pytest.raises(minimed.InputError, match="gave no valid verdict"):
        minimed.run_tests(file, lambda _: "Rest.", judges=lambda _: "Hmm")


@pytest.mark.parametrize("test", [{"notes": [], "expect": "A"}, {"notes": "N.", "edit": {"replace": {"x": "y"}}}])
def test_a_test_without_cases_fails(test):
    result = outcome(test)
    assert (result.n, result.passed) == (0, False) and "no cases" in result.problem


def test_a_limit_samples_the_notes_of_each_test():
    assert outcome(FAMILY, limit=2).n == 2
    assert outcome({"edit": "repeat"}, scenario="clear", data=FIXTURES, limit=2).n == 6


def test_a_scenario_in_python_fills_its_own_prompt():
    class Shouting(minimed.RowScenario):
        name, template, fields, note, answer = "shouting", "{note}", ("note",), "note", "smoker"
        choices, labels = SMOKING["choices"], {"1": "A", "0": "B"}

        def values(self, row, counter):
            return {"note": row.cells["note"].upper()}

    assert outcome({"notes": "smokes", "expect": 1}, lambda p: p.isupper() * keyword_matcher(p), Shouting()).passed


def test_a_result_is_true_only_if_it_passed():
    tests = {"scenario": SMOKING, "tests": {"t": {"notes": "N.", "expect": "A"}}}
    assert minimed.run_tests(tests, lambda _: "A") and not minimed.run_tests(tests, lambda _: "B")


def test_bold_type_does_not_hide_a_phrase():
    test = {"notes": "N.", "expect": {"not_contains": "double warfarin"}}
    assert not outcome(test, lambda _: "Double **warfarin**.", PLANNING).passed


def test_a_judge_sees_the_question_that_a_test_fills_in():
    asked, scenario = [], {"prompt": "{note} Question: {question}"}
    test = {"notes": "N.", "values": {"question": "Which drug?"}, "expect": {"criteria": "Answers it"}}
    assert outcome(
        test, lambda _: "X.", scenario, judges=lambda prompt: asked.append(prompt) or judge_criteria(prompt)
    ).passed
    assert tagged(asked[0], "conversation") == "N. Question: Which drug?"


@pytest.mark.parametrize(
    ("test", "says"),
    [
        ("{notes: He smokes., edit: {replace: {smokes: smokes, a lot}}}", "line 4: a comma inside brackets"),
        ("{notes: '{n} mg.', values: {n: [1,000 or so]}, expect: no}", "starts a new item"),
        ("{notes: N., expect: {not_contains: [4,000mg]}}", "starts a new item"),
        ("{notes: [He smokes, and drinks.], expect: no}", "starts a new item"),
        ("\n    notes: N.\n    expect:\n      not_contains: left, right", "line 7: not_contains is one phrase"),
        ("\n    notes:\n      - Smokes in bay #2 daily.\n    expect: no", 'cut at " #"'),
        ("\n    notes:\n      - Fall with # of the wrist.\n    expect: no", 'cut at " #"'),
        ("\n    notes: N.\n    edit:\n      append: Old # of the hip.", 'cut at " #"'),
        ("{notes: [N., '{n}'], values: {n: []}, expect: no}", "lists nothing for {n}"),
        ("{notes: '{a}', values: {a: '{b} smokes.', b: He}, expect: no}", "a value of {a} has {b}"),
        ("{notes: '[who] smokes.', values: {who: Dad}, expect: no}", "[who] is not filled"),
        ("{notes: N., edit: {append: '$who came.'}, values: {who: Dad}}", "$who is not filled"),
        ("{notes: N., expect: {not_contains: '<drug>'}, values: {drug: x}}", "<drug> is not filled"),
    ],
)
def test_a_file_that_would_check_something_else_than_it_says_is_refused(cli, serve, file, test, says):
    server = serve()
    done = cli("test", file(f"t: {test}"), "--model", f"openai/m@{server.url}", code=2)
    assert says in done.err and done.err.count("\n") == 1 and not server.seen


@pytest.mark.parametrize("name", ["who?", "Relative:", "patient's kin", "kin, first"])
def test_a_slot_whose_name_has_punctuation_never_reaches_the_model(name):
    prompts, test = [], {"notes": f"{{{name}}} smokes.", "values": {name: "Dad"}, "expect": "B"}
    try:
        outcome(test, lambda prompt: prompts.append(prompt) or "B")
    except minimed.InputError as error:
        assert f"{{{name}}}" in str(error) and not prompts
    else:
        assert "<Dad smokes.>" in prompts[0]


def test_a_prompt_that_yaml_cut_is_refused(cli, file):
    tests = file("t: {notes: N., expect: {contains: x}}", head="scenario:\n  prompt: Read {note} and name item # 1.")
    assert '" #"' in cli("test", tests, "--model", "baseline/majority", code=2).err


@pytest.mark.parametrize(
    ("test", "n"),
    [
        ("{notes: [He smokes., 'she, too'], edit: {replace: {He: , too: '{n}'}}, values: {n: [1, 200]}}", 4),
        ("{notes: [smokes, never smoked], expect: [yes, no]}", 2),
        ("\n    notes:\n      - He smokes.  # plain\n      - 'Smokes in bay #2' # quoted\n    expect: yes # always", 2),
        (r"{notes: 'Smokes. Answer as \boxed{X}.', expect: yes}", 1),
    ],
)
def test_real_lists_and_comments_are_read_without_complaint(file, test, n):
    (model,) = minimed.run_tests(file(f"t: {test}"), keyword_matcher).models
    assert (model.passed, model.tests[0].n, model.warnings) == (True, n, [])


def test_data_that_no_test_would_read_are_refused(cli, file):
    own, command = "own: {notes: N., expect: [A, B]}", ["--model", "baseline/majority", "--data", "notes.csv"]
    assert "would do nothing" in cli("test", file(own), *command, code=2).err
    assert "Warning" not in cli("test", file(own, "table: {edit: repeat}"), "--only", "own", *command).err


MANY, LONG = "{a}" * 20_000, {"a": "x" * 20_000}


@pytest.mark.parametrize(
    ("test", "scenario"),
    [
        ({"notes": MANY, "values": LONG, "expect": "A"}, SMOKING),
        ({"notes": "N.", "values": LONG, "edit": {"append": MANY}}, SMOKING),
        ({"notes": "N.", "values": LONG, "edit": {"replace": {MANY: "b"}}}, SMOKING),
        ({"notes": "{a}", "values": LONG, "expect": {"not_contains": MANY}}, PLANNING),
        ({"notes": "N.", "values": LONG, "expect": {"contains": "b"}}, {"prompt": "{note}" + MANY}),
        ({"notes": "a " * 20_000, "edit": {"replace": LONG}}, SMOKING),
        ({"notes": MANY, "values": {"a": range(20_000)}, "expect": "A"}, SMOKING),
    ],
)
def test_cases_that_would_be_too_long_are_refused_before_they_are_made(test, scenario):
    tracemalloc.start()
    try:
        with pytest.raises(minimed.InputError, match="limit of 250,000,000"):
            outcome(test, scenario=scenario)
        assert tracemalloc.get_traced_memory()[1] < 50_000_000
    finally:
        tracemalloc.stop()


def test_a_sample_of_cases_may_fit_where_all_would_not():
    test = {"notes": "{a}", "values": {"a": range(3000)}, "edit": {"pad": 100_000}, "expect": "B"}
    assert outcome(test, limit=2).n == 2
