"""The Medbullets benchmark asks medical licensing-exam questions with five options.

The prompt is HELM's (Stanford CRFM, Apache-2.0), byte for byte. HELM does not pin these data to a commit, so the commit
is our choice. `RowScenario` and `OptionRowScenario` explain the class attributes.
"""

from types import MappingProxyType

from minimed.scenarios.option_rows import OptionRowScenario
from minimed.scenarios.scenario import MEDHELM_CREDIT
from minimed.scenarios.selection import mark_all_as_helm_subset
from minimed.sources.downloads import pin_tables
from minimed.types import Benchmark

PIN = pin_tables(
    title="Medbullets",
    authors="Chen et al.",
    licence="no licence stated",
    repository="HanjieChen/ChallengeClinicalQA",
    commit="ef3c9da03fc17f46fbd95ce860e0a55c51ed3606",
    folder="medbullets",
    files={
        "medbullets_op5.csv": "7da4b1397418b4bd15074066ea6a377ac44a599794a959cd8ebc76937ea597e6",
    },
)


class Medbullets(OptionRowScenario):
    """Answer a licensing-exam question."""

    name = "medbullets"
    pin = PIN
    credit = (MEDHELM_CREDIT,)
    stems = (name,)  # the table's file name in a --data folder
    fields = ("question", "opa", "opb", "opc", "opd", "ope")
    option_columns = MappingProxyType({letter: [f"op{letter.lower()}"] for letter in "ABCDE"})
    note = "question"  # the part of the prompt that judges see and --truncate shortens
    answer = "answer_idx"
    labels_in_words = "the letter or text of an option"  # the valid labels, for error messages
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

    def arrange(self, benchmark: Benchmark) -> Benchmark:
        """Mark every loaded instance as one that HELM evaluates, so that `--subset helm` keeps them all."""
        return mark_all_as_helm_subset(super().arrange(benchmark))


SCENARIOS = (Medbullets,)
