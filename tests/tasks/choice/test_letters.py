import pytest
from hypothesis import given
from hypothesis import strategies as st

from minimed import CLEAR, SHCBMT
from minimed.tasks.choice.letters import extract_letter

YES_NO, HISTORY = SHCBMT.choices, CLEAR("chronic_pain").choices
READ_AS_B = [
    "b", "B.", "**B**", "(B)", " B\n", "'B'", "B) No", "B. No relapse is recorded.", "`B`", "[B]", "B - no", "B, no",
    "The answer is B", "Answer: b", "**Answer:** B", "The correct answer is (B).", "I would choose B.", "Option B",
    "A review of the note shows that the answer is **B**.", "The answer is B because nothing suggests relapse.",
    "No", "no.", "No, there is no sign of it.", "The answer is no.", "A careful read finds nothing.\n\nB",
    "The answer is B, not A.", "The answer is A. Wait, that is wrong. Final answer: B", '{"answer": "B"}',
    "$\\boxed{B}$", "B is correct.", "Option A is wrong. The answer is B.", "A. Yes\nB. No\n\nAnswer: B",
    "The answer is B. A relapse would show blasts.", "B\n\nA relapse is not described.", "The answer is:\n\nB",
    "The answer is A. The answer is B.", "Answer: A\nOn second thought, the marrow is clear.\n\nB", "Answer B",
    "\\(\\boxed{\\text{B}}\\)", "Choice A does not hold, so B.", "The answer is B (no).", "**Final Answer:**\nB. No",
    "If she had relapsed, the answer is A. She did not.\nAnswer: B", "B\n\nIf blasts return, the answer is A.",
    "Answer: B\n\nQuestion: Did he fall?\nAnswer: A", "Answer: B. Option A would need a biopsy.", "Réponse : B",
    "A tempting answer is A, but the right answer is B.", "The answer is B, and A is wrong.", "Option B is correct.",
    "The answer is B since A needs a biopsy.", "Is the answer A? No. Therefore, B.", "The note is silent.\n\nNo.",
    "Actually, the answer is B.", '{"reason": "A relapse is absent", "answer": "no"}', "B\nExplanation: not A.",
    "Reply: B", "The marrow is clear, so the reply is B.", 'The best response would be "B".', "✅ **B \u2013 No**",
    "**Reasoning:** The marrow is clear.\n**Conclusion:** No (B)", "<|begin_of_box|>B<|end_of_box|>",
    "The correct answer is:\n\n✔\ufe0f **B. No**",
]  # fmt: skip
UNPARSED = [
    "", "The", "C", "AB", "A review of the note shows nothing.", "A or B", "A/B", "Either A or B.", "A and B",
    "The answer is a matter of opinion.", "Answer: A patient with relapse.", "The answer is A or B.", "A. No",
    "A. Yes\nB. No", "B cells are low.", "B-cell lymphoma", "No fever was seen.", "Not A.", "The answer is not B.",
    "Hepatitis B.", "I cannot answer A or B.", "Yes and no.", "Vitamin A, daily",
    "I would not choose A.", "A 45-year-old man", "A. fib with rapid response.", "A. Fib is documented.",
    "B. Cereus grew in culture.", "The answer is A. Wait, that is wrong.", "Option A: needs a biopsy.", "Yes or no?",
    "Option A is tempting.", "A is incorrect.", "Blood type: A", "The patient has hepatitis **B**.", "Yes/No",
    "The answer is A. However, the marrow is clear, so B.", "The answer would be A if blasts were seen.", "A+",
    "Answer: A. No", "A. Yes\nUnlikely.\nB. No\nPossible.", "Answer: A for yes, B for no", "Is the answer: A?",
    "The wrong answer is A.", "The answer is A. Final answer: cannot be determined.", "A: stable\nP: discharge",
    "Yes. Actually, no.", "Answer:A. Yes\nB. No", "Answer: A or B depending on the biopsy.", "(A) is wrong",
    "The answer is A. No, A is wrong.", "Child-Pugh class:\nB", "I don't think the answer is A.", "A (incorrect)",
    "A\nB", "No (A)", "No, I cannot answer that.", "A/P: continue tacrolimus", "A&O x3", "The answer is A... no, B.",
    "The answer is A. But the biopsy was negative, so that cannot be right.", "A: The patient is well.\nP: home",
    "The answer is A. The marrow is clear, which makes B the better choice.", "B. For relapse the answer would be A.",
    "Conclusion: No biopsy was taken.", "The patient's reply: yes", "Conclusion: A relapse is possible.",
]  # fmt: skip


@pytest.mark.parametrize("reply", READ_AS_B)
def test_a_careful_reader_takes_b(reply):
    assert extract_letter(reply, YES_NO) == "B"


@pytest.mark.parametrize("reply", UNPARSED)
def test_an_ambiguous_reply_is_unparsed(reply):
    assert extract_letter(reply, YES_NO) is None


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
    assert extract_letter(reply, HISTORY) == letter


@given(
    st.lists(
        st.sampled_from(["A", "b", "C", " ", "*", "(", ")", ".", "\n", "answer is", "or", "no"]) | st.text(max_size=3)
    )
)
def test_any_reply_gives_an_option_or_nothing(pieces):
    assert extract_letter("".join(pieces), YES_NO) in ("A", "B", None)


DRUGS = {"A": "Vitamin B", "B": "Insulin", "C": "Insulin, basal", "D": "C. difficile toxin assay", "E": "2"}


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        ("The answer is Vitamin B.", "A"),
        ("Insulin, basal", "C"),
        ("C. difficile toxin assay", "D"),
        ("The most appropriate treatment is **B. Insulin**.", "B"),
        ("B. Insulin\n\nExplanation:\nA. Vitamin B does nothing.\nE. 2 is no drug.", "B"),
        ("A. Vitamin B\nB. Insulin\nE. 2", None),
        ("A. Vitamin B is useless here.", None),
        ("Insulin is contraindicated.", None),
        ("Insulin (B) is contraindicated.", None),
        ("Option B, insulin, is unsafe here.", None),
        ("E. coli is likely.", None),
        ("2.5 mg", None),
    ],
)
def test_options_whose_words_resemble_letters_or_each_other(reply, letter):
    assert extract_letter(reply, DRUGS) == letter


@pytest.mark.parametrize(
    ("response", "letter"),
    [
        ("I, being an assistant, must decline.", None),
        ("I as an AI cannot diagnose.", None),
        ("I (a language model) cannot say.", None),
        ("Answer: I, unfortunately, do not know.", None),
        ("I, for one, would choose C. The answer is C.", "C"),
        ("I.", "I"),
        ("I, because the rash spares the palms, as the note says.", "I"),
        ("(I), as a last resort, fits.", "I"),
        ("The answer is I, remedy 9.", "I"),
    ],
)
def test_the_pronoun_i_is_no_option(response, letter):
    assert extract_letter(response, {name: f"remedy {n}" for n, name in enumerate("ABCDEFGHIJ", 1)}) == letter


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        ("The correct answer is:\n\n**B. Heparin**\n\n### Why not the others?\n- **A.** Too weak.", "B"),
        ("**B. Heparin**\n\nThe other options:\n- **A. Aspirin**: too weak.\n- **C. Rest**: unsafe.", "B"),
        ("Answer: B\n\n• Option A. Too weak.\n• Option C. Unsafe.", "B"),
        ("Answer \u2014 B\n\n| Option | Why not |\n|---|---|\n| A. Aspirin | Weak |\n| C. Rest | Unsafe |", "B"),
        ("Option B is the most appropriate choice.\n\n❌ A. Aspirin is weak.", "B"),
        ("The most appropriate treatment is **heparin** (option B).", "B"),
        ("The most appropriate treatment is **heparin** (option C).", None),
        ("The options:\n- A. Aspirin\n- B. Heparin\n- C. Rest", None),
    ],
)
def test_a_list_of_the_other_options_does_not_undo_an_answer(reply, letter):
    assert extract_letter(reply, {"A": "Aspirin", "B": "Heparin", "C": "Rest"}) == letter


@pytest.mark.parametrize(
    ("response", "letter"),
    [
        ("B. Heparin infusion", "B"),
        ("**Answer:** (B) IV heparin", "B"),
        ("B: heparin drip\n\nAn embolism needs anticoagulation first.", "B"),
        ("Option B (intravenous heparin) is correct.", "B"),
        ("Option B, heparin, is the correct answer.", "B"),
        ("Option B (rest) is correct.", None),
        ("Option B, if she had an embolism, is correct.", None),
        ("B. Avoid heparin", None),
        ("B. Heparin is unsafe here.", None),
        ("B. Heparin does nothing", None),
        ("B. Oral aspirin", None),
        ("A. Oral aspirin\nB. IV heparin\nC. Bed rest", None),
        ("A daily aspirin", None),
    ],
)
def test_a_letter_counts_when_the_model_rewords_its_option(response, letter):
    assert extract_letter(response, {"A": "Aspirin", "B": "Intravenous heparin", "C": "Rest"}) == letter
