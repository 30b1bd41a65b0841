import pytest

from minimed.tasks.choice.error_detection import Claim, extract_claim

NOTE = "0 A woman has dysuria.\n1 Her urine holds nitrites.\n2 She is given insulin."


@pytest.mark.parametrize(
    "reply",
    ["CORRECT.", "**Correct**", "Answer: CORRECT", "CORRECT\n\nAll is in order.", "The text is correct.", "No errors."],
)
def test_a_claim_of_no_error(reply):
    assert extract_claim(reply, NOTE) == Claim("correct")


@pytest.mark.parametrize(
    "reply",
    [
        "2 She is given nitrofurantoin.",
        "2",
        "Sentence 2: Nitrofurantoin.",
        "Insulin is odd. The error is in sentence 2.",
    ],
)
def test_a_located_error(reply):
    assert extract_claim(reply, NOTE) == Claim("error", 2)


@pytest.mark.parametrize(
    "reply",
    [
        "",
        NOTE,
        "2 CORRECT",
        "9 There is no such sentence.",
        "Correct: she is given nitrofurantoin.",
        "CORRECT\n2 She is given nitrofurantoin.",
        "The text is either correct or contains one error.",
        "1. Take fluids\n2. Rest",
        "2-year-old girls get cystitis too.",
    ],
)
def test_anything_else_is_unparsed(reply):
    assert extract_claim(reply, NOTE) is None
