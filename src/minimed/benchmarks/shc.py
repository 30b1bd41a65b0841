"""These benchmarks from Stanford Health Care (SHC) ask multiple-choice questions about clinical notes.

The user supplies the tables. SHC's other benchmarks need no code, and are YAML scenario files.
"""

import re
from collections.abc import Mapping
from types import MappingProxyType

from minimed.data.tables.rows import Row
from minimed.scenarios.rows import RowScenario
from minimed.scenarios.scenario import MEDHELM_CREDIT, NO_CAP
from minimed.scenarios.selection import collapse_repeats
from minimed.types import NO, YES, Benchmark, Instance, digest

PROMPT_ENDING = (
    " with the following context: {context} , Answer the question with a 'A' for yes or 'B' for no. "
    "Do not provide any additional details or response, just a simple A or B response.\nA. A\nB. B\n:"
)


class _SHC(RowScenario):
    """The columns and labels that the SHC benchmarks share."""

    credit = (MEDHELM_CREDIT,)
    helm_cap = NO_CAP
    note = "context"
    answer = "label"
    choices = MappingProxyType({"A": "yes", "B": "no"})
    # 0 and 1 are not accepted, because they could mean no and yes, or the first and second option.
    labels = MappingProxyType(dict.fromkeys(("a", *YES), "A") | dict.fromkeys(("b", *NO), "B"))
    labels_in_words = "A, B, yes or no"


class SHCBMT(_SHC):
    """Answer yes or no on bone-marrow transplant notes."""

    name = "shc_bmt_med"
    is_featured = True
    stems = ("bmt", "shc_bmt", "shc_bmt_med")
    fields = ("prompt", "context")
    template = "Answer A or B.\n\n: Provide an answer to the following question: {prompt}" + PROMPT_ENDING

    def arrange(self, benchmark: Benchmark) -> Benchmark:
        """Merge repeated rows, as HELM does."""
        return collapse_repeats(benchmark)


class _SHCWithCounter(_SHC):
    """An SHC benchmark whose prompts hold a running number. Repeated rows get distinct prompts, so all are kept."""

    def values(self, row: Row, counter: int) -> Mapping[str, str]:
        return {**row.cells, "counter": str(counter)}

    def cluster_of(self, instance: Instance) -> str:
        """Return a hash of the prompt without its counter, so that repeated rows form one cluster."""
        return digest([re.sub(r"\d+", "", instance.prompt, count=1)])[:16]


class SHCSequoia(_SHCWithCounter):
    """Answer yes or no on a clinic referral."""

    name = "shc_sequoia_med"
    is_featured = True
    stems = ("sequoia", "shc_sequoia", "shc_sequoia_med")
    fields = ("question", "context")
    template = "Answer A or B.\n\n:  {counter} Provide an answer to the following question: {question}" + PROMPT_ENDING


class SHCENT(_SHCWithCounter):
    """Answer yes, no or no mention on ENT referrals."""

    name = "shc_ent_med"
    stems = ("shc_ent_med", "shc_ent", "ent")
    fields = ("prompt", "context")
    choices = MappingProxyType({**_SHC.choices, "C": "no mention"})
    labels = MappingProxyType({**_SHC.labels, "c": "C", "no mention": "C"})
    labels_in_words = "A, B, C, yes, no or no mention"
    template = (
        "Answer A, B, or C.\n\n: {counter} Provide an answer to the following question: {prompt} with the following "
        "context: {context} , Answer the question with either 'A' for yes, 'B' for no, or 'C' for no mention. Do not "
        "provide any additional details or response, just a simple A, B, or C response.\nA. A\nB. B\nC. C\n:"
    )

    def drop(self, row: Row) -> str:
        return "" if row.cells.get(self.answer, "").strip() else "no_answer"
