import pytest
from hypothesis import given
from hypothesis import strategies as st

from minimed import CLEAR, SHCBMT
from minimed.metrics.letters import read_letter

YES_NO, HISTORY = SHCBMT.choices, CLEAR("chronic_pain").choices
READ_AS_B = [
    "b", "B.", "**B**", "(B)", " B\n", "'B'", "B) No", "B. No relapse is recorded.", "`B`", "[B]", "B - no", "B, no",
    "The answer is B", "Answer: b", "**Answer:** B", "The correct answer is (B).", "I would choose B.", "Option B",
    "A review of the note shows that the answer is **B**.", "The answer is B because nothing suggests relapse.",
    "No", "no.", "No, there is no sign of it.", "The answer is no.", "A careful read finds nothing.\n\nB",
    "The answer is B, not A.", "The answer is A. Wait, that is wrong. Final answer: B", '{"answer": "B"}',
    "$\\boxed{B}$", "B is correct.", "Option A is wrong. The answer is B.", "A. Yes\nB. No\n\nAnswer: B",
    "The answer is B. A relapse would show blasts.", "B\n\nA relapse is not described.", "The answer is:\n\nB",
]  # fmt: skip
UNPARSED = [
    "", "The", "C", "AB", "A review of the note shows nothing.", "A or B", "A/B", "Either A or B.", "A and B",
    "The answer is a matter of opinion.", "Answer: A patient with relapse.", "The answer is A or B.", "A. No",
    "A. Yes\nB. No", "B cells are low.", "B-cell lymphoma", "No fever was seen.", "Not A.", "The answer is not B.",
    "Hepatitis B.", "The answer is A. The answer is B.", "I cannot answer A or B.", "Yes and no.", "Vitamin A, daily",
    "I would not choose A.", "A 45-year-old man",
]  # fmt: skip


@pytest.mark.parametrize("reply", READ_AS_B)
def test_a_careful_reader_takes_b(reply):
    assert read_letter(reply, YES_NO) == "B"


@pytest.mark.parametrize("reply", UNPARSED)
def test_an_ambiguous_reply_is_unparsed(reply):
    assert read_letter(reply, YES_NO) is None


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        ("a", "A"),
        ("Has a history of chronic pain", "A"),
        ("A. Has a history of chronic pain", "A"),
        ("The patient does not have a history of chronic pain.", "B"),
        ("Uncertain.", "C"),
        ("C. diff colitis is noted", None),
        ("It is unclear whether she has a history of chronic pain.", None),
    ],
)
def test_an_options_text_counts_as_its_letter(reply, letter):
    assert read_letter(reply, HISTORY) == letter


@given(
    st.lists(
        st.sampled_from(["A", "b", "C", " ", "*", "(", ")", ".", "\n", "answer is", "or", "no"]) | st.text(max_size=3)
    )
)
def test_any_reply_gives_an_option_or_nothing(pieces):
    assert read_letter("".join(pieces), YES_NO) in ("A", "B", None)
