"""The MedMCQA benchmark asks questions from India's medical entrance exams, with four options.

These are the validation questions, since the test answers are not public.
"""

from collections import Counter
from collections.abc import Iterable
from types import MappingProxyType

from minimed.data.sources.downloads import pin_tables
from minimed.data.tables.rows import Row, normalize_label
from minimed.errors import InputError
from minimed.scenarios.rows import ParsedTable, RowScenario
from minimed.scenarios.scenario import LEADERBOARD_CAP, MEDHELM_CREDIT
from minimed.tasks.choice.multiple_choice import ExamQuestion
from minimed.tasks.choice.option_rows import RowOptions

PIN = pin_tables(
    title="MedMCQA",
    authors="Pal et al.",
    licence="MIT licence",
    repository="Teddy-XiongGZ/MIRAGE",
    commit="224ebe9a721e1bc525a07b10eceb01ed52df7b29",
    folder="rawdata/medmcqa/data",
    files={"dev.json": "a2b5f53890f4e742b728378fb847bc5338088d48ea01218676379f587270af31"},
)


class MedMCQA(RowScenario):
    """Answer an entrance-exam question."""

    name = "med_mcqa"
    pin = PIN
    credit = (MEDHELM_CREDIT,)
    helm_cap = LEADERBOARD_CAP
    task_type = ExamQuestion()
    id_column = "id"
    fields = ("question", "opa", "opb", "opc", "opd")
    row_options = RowOptions({letter: [f"op{letter.lower()}"] for letter in "ABCD"}, twins_are_right=True)
    tag_columns = ("subject_name",)
    note = "question"
    answer = "cop"
    labels = MappingProxyType({str(number): letter for number, letter in enumerate("ABCD", 1)})
    labels_in_words = "1, 2, 3 or 4"
    template = (
        "Give a letter answer among A, B, C or D. Do not include any explanation or additional text.\n\n"
        "Question: {question}\nA. {opa}\nB. {opb}\nC. {opc}\nD. {opd}\n"
        "Respond only with 'A', 'B', 'C' or 'D'. Do not add any other text, punctuation, or symbols.:"
    )

    def _parse_table(self, rows: Iterable[Row], source: object) -> ParsedTable:
        """Refuse a file that counts from 0, in which every other row would get the wrong letter."""
        rows = list(rows)
        keys = [normalize_label(row.cells.get(self.answer, "")) for row in rows]
        counts = Counter(keys)
        if counts["0"] > min(1, counts["4"]):  # a single 0 in a file that also has a 4 is just a bad row
            raise InputError(
                f"{source}: {self.answer} is 0 in {rows[keys.index('0')]}, so this file counts its options from 0, as "
                f"the copy on Hugging Face does. Add 1 to every {self.answer}, or leave out --data."
            )
        return super()._parse_table(rows, source)
