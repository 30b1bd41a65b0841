"""The PubMedQA benchmark asks a model to answer a research question from a paper's abstract."""

from collections.abc import Mapping
from types import MappingProxyType

from minimed.data.sources.downloads import pin_tables
from minimed.data.tables.rows import Row
from minimed.scenarios.rows import RowScenario
from minimed.scenarios.scenario import MEDHELM_CREDIT, NO_CAP

PIN = pin_tables(
    title="PubMedQA",
    authors="Jin et al.",
    licence="MIT licence",
    repository="pubmedqa/pubmedqa",
    commit="1f00b98d5cc626844bf8c4ca513b6e62c40071ec",
    folder="data",
    files={"ori_pqal.json": "8b3276be8942ebbd77f3ddcda12c1749bf0e490045a736fd8438ee40cf37a41d"},
)
MAX_SECTIONS = 30
# An abstract is two parallel JSON lists: its sections' headings (LABELS) and their texts (CONTEXTS). Each item is read
# as a column. One more than the limit is read, so that an abstract with too many sections can be detected.
SECTION_COLUMNS = [(f"LABELS[{n}]", f"CONTEXTS[{n}]") for n in range(MAX_SECTIONS + 1)]


class PubMedQA(RowScenario):
    """Answer yes, no or maybe from an abstract."""

    name = "pubmed_qa"
    pin = PIN
    credit = (MEDHELM_CREDIT,)
    helm_cap = NO_CAP
    id_column = "key"
    fields = ("QUESTION", *SECTION_COLUMNS[0])
    optional_columns = tuple(column for section in SECTION_COLUMNS[1:] for column in section)
    note = "context"
    answer = "final_decision"
    choices = MappingProxyType({"A": "yes", "B": "no", "C": "maybe"})
    labels = MappingProxyType({word: letter for letter, word in choices.items()})
    labels_in_words = "yes, no or maybe"
    template = (
        "Answer A for yes, B for no or C for maybe. Do not include any explanation or additional text. Output only the "
        "letter on a single line.\n\nQuestion: Context: {context}\n\nQuestion: {QUESTION}\n\nA. yes\nB. no\nC. maybe\n"
        "Answer:"
    )

    def fault(self, row: Row) -> tuple[str, str] | None:
        has_too_many = SECTION_COLUMNS[-1][1] in row.cells
        if has_too_many or any((label in row.cells) != (text in row.cells) for label, text in SECTION_COLUMNS):
            return f"LABELS and CONTEXTS that differ in length, or pass the limit of {MAX_SECTIONS}", str(row)
        return super().fault(row)

    def values(self, row: Row, counter: int) -> Mapping[str, str]:
        """Return the question, and the abstract with each section written as "Heading. Text"."""
        sections = [
            f"{row.cells[label].title()}. {row.cells[text]}" for label, text in SECTION_COLUMNS if text in row.cells
        ]
        return {"context": "\n".join(sections), "QUESTION": row.cells["QUESTION"]}

    def asked(self, values: Mapping[str, str]) -> list[str]:
        return list(values.values())
