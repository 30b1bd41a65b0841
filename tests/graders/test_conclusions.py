"""A plain sentence that concludes with one option is read, and one that only mentions it is not."""

import pytest

from minimed.tasks.choice.letters import extract_letter

YES_NO = {"A": "yes", "B": "no"}


@pytest.mark.parametrize(
    "response",
    [
        "A review of the note shows that B is the best answer.",
        "A review of the note points to B.",
        "A review of the note supports option B.",
        "A review of the note suggests B (no).",
        "A review of the note indicates: B",
        "A review of the note leads to answer B.",
        "A thorough review indicates B is correct.",
        "A careful review says no.",
        "The patient does not have sepsis (B).",
        "A review of the chart leads me to choose B.",
        "The lactate is normal. The evidence supports **B**. There is no fever.",
        "The evidence suggests A. The culture is negative.\n\nAnswer: B",
    ],
)
def test_a_conclusion_is_read(response):
    assert extract_letter(response, YES_NO) == "B"


@pytest.mark.parametrize(
    "response",
    [
        "A review of the note suggests hepatitis B.",
        "A review of the note points to vitamin B.",
        "A review of the note shows B cells.",
        "A review of the note indicates B. fragilis.",
        "A review of the serology suggests B.",
        "A review of the note shows no fever.",
        "A review of the note shows no (new) fever.",
        "A review of the note does not support option B.",
        "Nothing in a review of the note points to B.",
        "A review of the note might suggest B.",
        "A quick look suggests B.",
        "A review of the note suggests B?",
        "A review of the note suggests B (unlikely).",
        "A review of the note suggests B (yes).",
        "A review of the note suggests A or B.",
        "A review of the note suggests B, but the culture is pending.",
        "A review of the note suggests B. However, the culture is pending.",
        "A review of the note shows that B is wrong.",
        "A review of the note suggests A. The evidence supports B.",
        "The patient does not have sepsis (A).",
        "The patient has haemophilia (B).",
        "The patient does not have hepatitis (B).",
        "The patient has possible sepsis (A).",
        "The patient has not had sepsis (A).",
        "The patient is negative for sepsis (A).",
        "The patient may not have sepsis (B).",
        "Asked about fever, the patient says no.",
    ],
)
def test_a_mention_is_not(response):
    assert extract_letter(response, YES_NO) is None
