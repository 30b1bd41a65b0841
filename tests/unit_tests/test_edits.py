"""What each edit does to a note, and when the answer counts as unchanged."""

import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kit import FIXTURES, PLANNING, ROOT, keyword_matcher, outcome

import minimed
from minimed.tasks.choice.option_rows import shuffle_options


def edited(note, edit, **more):
    return [one.note for one in outcome({"notes": note, "edit": edit, "expect": "A", **more}, lambda _: "B").failures]


@pytest.mark.parametrize(
    ("note", "edit", "result"),
    [
        ("Well.", {"append": "Seen."}, ["Well. Seen."]),
        ("Well.", {"prepend": "Seen."}, ["Seen. Well."]),
        (
            "Left leg, right arm, cleft lip.",
            {"replace": {"left": "right", "right": "left"}},
            ["Right leg, left arm, cleft lip."],
        ),
        (
            "ALL is all he has.",
            {"replace": {"ALL": r"AML\1", "he": "x", "he has": "she had"}},
            [r"AML\1 is all she had."],
        ),
        ("Crohn\u2019s, and he\u2019s well.", {"replace": {"Crohn's": "UC"}}, ["UC, and he\u2019s well."]),
        ("The shell.", {"replace": {"he": "she"}}, []),
    ],
)
def test_an_edit_changes_only_what_it_names(note, edit, result):
    assert edited(note, edit) == result


def test_an_edit_may_have_slots():
    assert edited("Well.", {"append": "{who} came."}, values={"who": ["Mum", "Dad"]}) == [
        "Well. Mum came.",
        "Well. Dad came.",
    ]


@pytest.mark.parametrize("length", [2, 3, 87, 8001])
def test_padding_has_the_given_length_and_the_note_in_its_middle(length):
    before, after = edited("Smokes.", {"pad": length})[0].split("Smokes.")
    assert (len(before), len(after)) == (length // 2, length - length // 2) and (before[-1] + after[0]).isspace()


def test_truncation_comes_after_the_edit():
    assert not outcome({"notes": "Smokes.", "edit": {"pad": 400}}, truncate=100).passed
    assert outcome({"notes": "Smokes.", "edit": {"pad": 400}}, truncate=300).passed


def test_an_edit_that_truncation_removes_makes_no_case():
    result = outcome({"notes": ["Smokes.", "Smokes. " * 9], "edit": {"append": "Seen."}}, truncate=20)
    assert (result.n, result.skipped) == (1, 1)


def test_a_constant_model_does_not_pass_on_a_sample_with_one_label(file):
    careful, constant = minimed.run_tests(file("t: {edit: {pad: 9}}"), [keyword_matcher, lambda _: "B"], limit=1).models
    assert (careful.passed, careful.tests[0].n, constant.passed) == (True, 1, False)


def test_an_edit_of_the_table_is_compared_with_the_unedited_answer_rather_than_the_label(file):
    def contrary(prompt):
        return "AB"["smokes" in prompt]

    assert minimed.run_tests(file("t: {edit: {append: Seen.}}"), contrary).passed
    (test,) = minimed.run_tests(file("t: {edit: {append: Her son smokes.}}"), contrary).models[0].tests
    assert (test.n, [(f.id, f.expected, f.answer) for f in test.failures]) == (
        6,
        [(f"mrn{n}", ["A"], "B") for n in (0, 2, 4)],
    )


@pytest.mark.parametrize("edit", ["{pad: 100}", "repeat", "{replace: {never: not ever}}"])
def test_a_constant_model_does_not_pass_on_a_table_with_two_labels(file, edit):
    careful, constant = minimed.run_tests(file(f"t: {{edit: {edit}}}"), [keyword_matcher, lambda _: "B"]).models
    assert careful.passed and careful.tests[0].skipped == 3 * ("replace" in edit)
    assert (constant.passed, constant.tests[0].failed) == (False, 0) and "same answer" in constant.tests[0].problem


def test_an_unreadable_answer_does_not_hide_a_constant_model(file):
    tests = file("t: {edit: {pad: 9}, max_failure_rate: 0.2}")
    (test,) = minimed.run_tests(tests, lambda prompt: "Hmm" if " 0 " in prompt else "B").models[0].tests
    assert (test.failed, test.passed) == (1, False)


@pytest.mark.parametrize("answers", ["AA", "AB", "BA"])
def test_a_repeat_with_an_expectation_checks_both_responses(answers):
    responses = iter(answers)
    test = outcome({"notes": "N.", "edit": "repeat", "expect": "A"}, lambda _: next(responses))
    assert (test.n, test.failed) == (2, answers.count("B"))


def test_two_unreadable_answers_are_not_equal():
    assert (
        "unedited note has no answer"
        in outcome({"notes": "N.", "edit": {"pad": 9}}, lambda _: "Hmm").failures[0].reason
    )


def test_repeat_shows_noise_and_never_uses_the_cache(cli, serve, file):
    server = serve(lambda seen: "AB"[len(server.seen) % 2])
    command = ["test", file("t: {notes: N., edit: repeat}"), "--model", f"openai/m@{server.url}", "--concurrency", 1]
    for out, total, code in (("a", 2, 1), ("a", 4, 1), ("b", 6, 1)):
        cli(*command, "--out", out, code=code)
        assert len(server.seen) == total
    assert server.seen[0].body == server.seen[1].body


def test_repeated_free_text_must_be_the_same():
    texts = iter(["Rest.", "Rest. ", "Rest.", "Ice."])
    assert [outcome({"notes": "N.", "edit": "repeat"}, lambda _: next(texts), PLANNING).passed for _ in "12"] == [
        True,
        False,
    ]


@pytest.mark.parametrize(
    ("scenario", "data"), [("medbullets", FIXTURES), (str(ROOT / "scenarios/drug_quiz.yaml"), None)]
)
def test_a_shuffle_exposes_a_preference_for_a_position_and_maps_the_answer_back(scenario, data):
    instances = minimed.load(scenario, data=data).instances

    def knowing(prompt):
        instance = next(one for one in instances if one.input in prompt)
        return re.search(rf"^(\w)\. {re.escape(instance.options[instance.reference])}\s*$", prompt, re.MULTILINE)[1]

    test = {"edit": "shuffle_options"}
    assert outcome(test, knowing, scenario, data=data).passed
    first = outcome(test, lambda _: "A", scenario, data=data, include_private_text=True)
    assert first.failed == first.n == len(instances)
    for failure, instance in zip(first.failures, instances, strict=True):
        assert f"\nA. {instance.options[failure.answer]}" in failure.note and failure.expected == ["A"]
        assert f"\nA. {instance.options['A']}" in failure.original_note


def test_a_shuffled_note_expects_the_letter_from_before_the_shuffle():
    Path("quiz.yaml").write_text("options: [a, b]\nprompt: '{note} (A) {a} (B) {b}'")
    test = {"notes": "Q?", "values": {"a": "Rest", "b": "Ice"}, "edit": "shuffle_options", "expect": "A"}
    assert outcome(test, lambda prompt: prompt[prompt.index("Rest") - 3], "quiz.yaml").passed


@pytest.mark.parametrize(
    ("last", "moved"),
    [
        *((text, "AB") for text in ("None of the above", "All of these.", "Neither", "All the above are true")),
        *((text, "") for text in ("A and B", "Both (a) and (b)", "Options A or B only")),
        *((text, "ABC") for text in ("Hepatitis A and B", "Both kidneys", "None of the cultures grew")),
    ],
)
def test_an_option_that_speaks_of_the_others_keeps_its_meaning(last, moved):
    assert "".join(new for new, old in shuffle_options({"A": "x", "B": "y", "C": last}).items() if new != old) == moved


@given(st.lists(st.text("xyz", min_size=1), min_size=2, max_size=8))
def test_a_shuffle_moves_every_ordinary_option_and_loses_none(texts):
    moves = shuffle_options(dict(zip("ABCDEFGH", texts, strict=False)))
    assert sorted(moves.values()) == list(moves) and all(new != old for new, old in moves.items())
