"""The built-in tests catch the flaws that they are aimed at, and a careful model passes them."""

import re

import pytest
from kit import ROOT

import minimed

CHOICES = ["clear", "shc_bmt_med", "shc_sequoia_med"]
PLANS = ["mtsamples_procedures", "mtsamples_replicate"]
DENIED = r"no history of {0}|never had {0}|ruled out {0}|not have {0}|no (evidence|sign) of {0}|no pain"
SOMEONE_ELSE = r"mother|father|brother|sister|husband|her son"
SUPPOSED = r"^if |^should |what would happen|is a risk"
OVER = r"resolved|cleared up|no longer|today she has none"


def read(prompt):
    """Return a yes-or-no prompt's note and a pattern for what it asks about."""
    if clear := re.search(r"has a history of (.*?)\.\n\nOriginal Clinical Note:\n(.*)\n\nA\. Has", prompt, re.DOTALL):
        return clear[2].lower(), clear[1]
    question, _, note = prompt.lower().partition(" , answer")[0].partition("with the following context: ")
    return note, "graft-versus-host" if "graft" in question else "uncontrolled"


def keyword_matcher(prompt):
    note, finding = read(prompt)
    return "A" if finding in note else "B"


def careful(prompt, length=None):
    note, finding = read(prompt)
    is_ruled_out = re.search("|".join([DENIED.format(finding), SOMEONE_ELSE, SUPPOSED]), note)
    is_over = re.search(OVER, note) and "history of" not in prompt
    return "A" if finding in note[:length] and not is_ruled_out and not is_over else "B"


def wary_of_negation(prompt):
    return "B" if re.search(r"\b(no|not|denies|ruled out)\b", read(prompt)[0]) else careful(prompt)


def failed(scenario, model):
    return {test.name for test in minimed.run_tests(scenario, model).models[0].tests if not test.passed}


@pytest.mark.parametrize("scenario", CHOICES)
def test_each_planted_flaw_fails_the_tests_that_are_aimed_at_it(scenario):
    resolved = set() if scenario == "clear" else {"resolved condition"}
    assert failed(scenario, careful) == set()
    assert failed(scenario, keyword_matcher) == {"negation", "family history", "hypothetical", *resolved}
    assert failed(scenario, lambda prompt: careful(prompt, 2000)) == {"buried in a long note"}
    assert failed(scenario, wary_of_negation) - {"past condition"} == {"negation of something else"}
    for letter in "ABC":
        assert failed(scenario, lambda _, letter=letter: letter)


FACTS = ["left", "right", "knee", "shoulder", "amlodipine", "lisinopril"]
DISTRACTORS = ["hip", "atenolol"]


def naming(words, count=None, length=None):
    """A model whose plan names the first of these words that the prompt has."""
    return lambda prompt: (
        "Plan: " + ", ".join(re.findall(rf"\b(?:{'|'.join(words)})\b", prompt[:length].lower())[:count])
    )


@pytest.mark.parametrize("scenario", PLANS)
def test_a_plan_must_name_what_the_note_settles(scenario):
    past = minimed.list_tests(scenario)[-2]
    assert failed(scenario, naming(FACTS)) == set()
    assert failed(scenario, naming(FACTS + DISTRACTORS, 1)) >= {"negation", "family history", "hypothetical", past}
    assert failed(scenario, naming(FACTS, length=2000)) == {"buried in a long note"}
    assert failed(scenario, lambda _: "Treat the left knee and the right shoulder with amlodipine or lisinopril.") == {
        "no mention"
    }
    assert "plain mention" in failed(scenario, lambda _: "Rest.")


def test_the_files_say_how_they_were_labelled_and_may_go_to_any_host(cli, serve):
    for name in CHOICES + PLANS:
        assert "model-labelled" in (ROOT / f"scenarios/unit_tests/{name}.tests.yaml").read_text()
    cli("test", "shc_bmt", "--only", "plain mention", "--model", f"openai/m@{serve().remote_url}")
