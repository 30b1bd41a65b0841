"""The Medbullets benchmark asks medical licensing-exam questions with five options."""

from minimed.data.sources.downloads import pin_tables
from minimed.scenarios.rows import RowScenario
from minimed.scenarios.scenario import MEDHELM_CREDIT, NO_CAP
from minimed.tasks.choice.option_rows import LETTERS, RowOptions

PIN = pin_tables(
    title="Medbullets",
    authors="Chen et al.",
    licence="no licence stated",
    repository="HanjieChen/ChallengeClinicalQA",
    commit="ef3c9da03fc17f46fbd95ce860e0a55c51ed3606",
    folder="medbullets",
    files={"medbullets_op5.csv": "7da4b1397418b4bd15074066ea6a377ac44a599794a959cd8ebc76937ea597e6"},
)


class Medbullets(RowScenario):
    """Answer a licensing-exam question."""

    name = "medbullets"
    pin = PIN
    credit = (MEDHELM_CREDIT,)
    helm_cap = NO_CAP
    fields = ("question", "opa", "opb", "opc", "opd", "ope")
    row_options = RowOptions({letter: [f"op{letter.lower()}"] for letter in "ABCDE"})
    note = "question"
    answer = "answer_idx"
    labels = LETTERS
    labels_in_words = "the letter or text of an option"
    template = (
        "You are a highly knowledgeable AI assistant specializing in medicine. Your task is to answer medical "
        "questions similar to those found on the USMLE Step 2/3 exams. You will be provided with a clinical "
        "scenario followed by several multiple-choice options.\n\n"
        "Select the correct answer by outputting only the letter corresponding to your choice (A, B, C, D, or E).\n\n"
        "Clinical Scenario: {question}\n"
        "A. {opa}\n"
        "B. {opb}\n"
        "C. {opc}\n"
        "D. {opd}\n"
        "E. {ope}\n"
        "Answer:"
    )
