"""The MedMCQA benchmark asks questions from India's medical entrance exams, with four options.

The prompt is HELM's (Stanford CRFM, Apache-2.0), byte for byte. These are the validation questions, since the test
answers are not public. HELM does not pin them, so the commit is our choice. `RowScenario` and `OptionRowScenario`
explain the class attributes.
"""

from types import MappingProxyType

from minimed.scenarios.option_rows import OptionRowScenario
from minimed.scenarios.scenario import LEADERBOARD_CAP, MEDHELM_CREDIT
from minimed.sources.downloads import pin_tables
from minimed.tasks.multiple_choice import ExamQuestion

PIN = pin_tables(
    title="MedMCQA",
    authors="Pal et al.",
    licence="MIT licence",
    repository="Teddy-XiongGZ/MIRAGE",
    commit="224ebe9a721e1bc525a07b10eceb01ed52df7b29",
    folder="rawdata/medmcqa/data",
    files={"dev.json": "a2b5f53890f4e742b728378fb847bc5338088d48ea01218676379f587270af31"},
)


class MedMCQA(OptionRowScenario):
    """Answer an entrance-exam question."""

    name = "med_mcqa"
    pin = PIN
    credit = (MEDHELM_CREDIT,)
    helm_cap = LEADERBOARD_CAP
    task_type, twins_are_right = ExamQuestion(), True
    stems = (name,)
    id_column = "id"
    fields = ("question", "opa", "opb", "opc", "opd")
    option_columns = MappingProxyType({letter: [f"op{letter.lower()}"] for letter in "ABCD"})
    tag_columns = ("subject_name",)
    note = "question"
    answer = "cop"
    labels = MappingProxyType({str(number): letter for number, letter in enumerate("ABCD", 1)})
    labels_in_words = "1, 2, 3 or 4"
    _labels_advice = "The copy on Hugging Face counts from 0, so use the pinned file instead."
    template = (
        "Give a letter answer among A, B, C or D. Do not include any explanation or additional text.\n\n"
        "Question: {question}\nA. {opa}\nB. {opb}\nC. {opc}\nD. {opd}\n"
        "Respond only with 'A', 'B', 'C' or 'D'. Do not add any other text, punctuation, or symbols.:"
    )


SCENARIOS = (MedMCQA,)
