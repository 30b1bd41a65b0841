"""The MedQA benchmark asks questions from the United States' medical licensing exam, with four options."""

from collections.abc import Iterable, Mapping

from minimed.data.sources.downloads import pin_tables
from minimed.data.tables.rows import Row
from minimed.errors import InputError
from minimed.scenarios.rows import ParsedTable, RowScenario
from minimed.scenarios.scenario import LEADERBOARD_CAP, MEDHELM_CREDIT
from minimed.scenarios.selection import mark_helm_subset, sample_like_helm
from minimed.tasks.choice.multiple_choice import ExamQuestion
from minimed.tasks.choice.option_rows import LETTERS, RowOptions
from minimed.types import Benchmark

PIN = pin_tables(
    title="MedQA",
    authors="Jin et al.",
    licence="MIT licence",
    repository="Teddy-XiongGZ/MIRAGE",
    commit="224ebe9a721e1bc525a07b10eceb01ed52df7b29",
    folder="rawdata/medqa/data_clean/questions/US/4_options",
    files={"phrases_no_exclude_test.jsonl": "c3b905ccfa66152dc25afbcb2c10e86c0bdb208824f0658fcdb2c040f60a2beb"},
)
VALIDATION_QUESTIONS = 1272  # HELM asks these too, before the test questions, but does not score them
FIFTH_OPTION = "options.E"


def _clean_option(text: str) -> str:
    """Remove the stray quote and line break with which some options end, as HELM does."""
    return text.rstrip('"').rstrip()


class MedQA(RowScenario):
    """Answer a four-option exam question."""

    name = "med_qa"
    pin = PIN
    credit = (MEDHELM_CREDIT,)
    task_type = ExamQuestion()
    row_options = RowOptions(
        {letter: [f"options.{letter}"] for letter in "ABCD"}, twins_are_right=True, clean=_clean_option
    )
    fields = ("question", *(f"options.{letter}" for letter in "ABCD"))
    optional_columns = (FIFTH_OPTION,)
    note = "question"
    answer = "answer_idx"
    labels = LETTERS
    labels_in_words = "the letter or text of an option"
    template = (
        "Give a letter answer among A, B, C or D. Do not include any explanation or additional text.\n\n"
        "Question: {question}\nA. {options.A}\nB. {options.B}\nC. {options.C}\nD. {options.D}\n"
        "Respond only with 'A', 'B', 'C' or 'D'. Do not add any other text, punctuation, or symbols.:"
    )

    def _parse_table(self, rows: Iterable[Row], source: object) -> ParsedTable:
        """Refuse the five-option edition, whose questions would all lose an option."""
        rows = list(rows)
        if row := next((row for row in rows if row.cells.get(FIFTH_OPTION, "").strip()), None):
            raise InputError(
                f"{source}: {row} has an option E, so this is MedQA's five-option file, and {self.name} has four "
                f"options. Use 4_options/{next(iter(PIN.files))}, or leave out --data."
            )
        return super()._parse_table(rows, source)

    def values(self, row: Row, counter: int) -> Mapping[str, str]:
        cleaned = {column: _clean_option(row.cells[column]) for column in self.fields[1:]}
        return {**super().values(row, counter), **cleaned}

    def arrange(self, benchmark: Benchmark) -> Benchmark:
        """Mark the test questions in the leaderboard's sample, which is drawn from the validation questions too."""
        numbers = range(-VALIDATION_QUESTIONS, len(benchmark.instances))
        sampled = sample_like_helm(numbers, LEADERBOARD_CAP)
        return mark_helm_subset(benchmark, (benchmark.instances[number].id for number in sampled if number >= 0))
