"""Stanford Health Care's two yes/no tables. The prompts are HELM's (Stanford CRFM, Apache-2.0), byte for byte."""

from collections.abc import Mapping
from dataclasses import replace
from types import MappingProxyType

from minimed.errors import counted, several
from minimed.files.rows import Row
from minimed.scenarios.rows import RowScenario
from minimed.scenarios.scenario import MEDHELM
from minimed.scenarios.selection import without
from minimed.types import Benchmark, Instance, digest

ENDING = (
    " with the following context: {context} , Answer the question with a 'A' for yes or 'B' for no. "
    "Do not provide any additional details or response, just a simple A or B response.\nA. A\nB. B\n:"
)


class _SHC(RowScenario):
    credit = (MEDHELM,)
    note = "context"
    answer = "label"
    choices = MappingProxyType({"A": "yes", "B": "no"})
    # Not 0 and 1, which could mean no and yes, or the first and second option.
    labels = MappingProxyType(
        dict.fromkeys(("a", "yes", "y", "true"), "A") | dict.fromkeys(("b", "no", "n", "false"), "B")
    )
    labels_in_words = "A, B, yes or no"

    def arrange(self, benchmark: Benchmark) -> Benchmark:
        return replace(benchmark, instances=[replace(i, helm_position=n) for n, i in enumerate(benchmark.instances)])


class SHCBMT(_SHC):
    """Answer yes or no on bone-marrow transplant notes."""

    name = "shc_bmt_med"
    stems = ("bmt", "shc_bmt", "shc_bmt_med")
    fields = ("prompt", "context")
    template = "Answer A or B.\n\n: Provide an answer to the following question: {prompt}" + ENDING

    def arrange(self, benchmark: Benchmark) -> Benchmark:
        # HELM keeps the rows in a dict by prompt: the first one's position, the last one's label.
        kept: dict[str, Instance] = {}
        repeats, conflicts = [], []
        for instance in benchmark.instances:
            first = kept.setdefault(instance.prompt, instance)
            if first is not instance:
                repeats.append(f"row {instance.id}")
                kept[instance.prompt] = replace(first, reference=instance.reference)
            if first.reference != instance.reference:
                conflicts.append(f"rows {first.id} and {instance.id}")
        benchmark = without(benchmark, list(kept.values()), repeats, "repeat")
        if conflicts:
            warning = (
                f"The labels differ in {counted(len(conflicts), 'pair')} of repeated rows: {several(conflicts)}. "
                "As in HELM, the last label counts."
            )
            about = replace(benchmark.about, warnings=(*benchmark.about.warnings, warning))
            benchmark = replace(benchmark, about=about)
        return super().arrange(benchmark)


class SHCSequoia(_SHC):
    """Answer yes or no on referral, from palliative-care notes."""

    name = "shc_sequoia_med"
    stems = ("sequoia", "shc_sequoia", "shc_sequoia_med")
    fields = ("question", "context")
    template = "Answer A or B.\n\n:  {counter} Provide an answer to the following question: {question}" + ENDING

    def values(self, row: Row) -> Mapping[str, str]:
        return {**row.cells, "counter": str(row.number)}

    def cluster_of(self, instance: Instance) -> str:
        return digest([instance.prompt.replace(f":  {instance.id} ", "", 1)])[:16]
