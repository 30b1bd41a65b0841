"""Treatment plans from MTSamples notes. The prompts are HELM's (Stanford CRFM, Apache-2.0), byte for byte."""

from collections.abc import Sequence

from minimed.scenarios.sections import SectionScenario
from minimed.sources.downloads import Pin

PROCEDURES = Pin(
    "c4c252443fa9c52afb6960f53e51be278639bea2", "mtsample_procedure", "d1aaeaa114e4e95fe5a9c70b4c36d3ce10123c1a"
)
REPLICATE = Pin(
    "ebc104a4f96c5b7602242f301e081e9934a23344", "mtsamples_processed", "772dfc7411762658320dafa4f07781ac0213d347"
)
PUBLIC_TREES = (PROCEDURES.tree, REPLICATE.tree)
HEADERS = ("PLAN:", "SUMMARY:", "FINDINGS:")
GITHUB_LISTING = 1000


class _MTSamples(SectionScenario):
    headers = HEADERS
    public_trees = PUBLIC_TREES

    def helm_files(self, names: Sequence[str]) -> Sequence[str]:
        # HELM sees only the first page of GitHub's listing, and does not escape "#" in URLs.
        return [name for name in names[:GITHUB_LISTING] if "#" not in name]


class MTSamplesProcedures(_MTSamples):
    """Write a plan from an operative note."""

    name = "mtsamples_procedures"
    pin = PROCEDURES
    cut_at = HEADERS
    template = (
        "Here are information about a patient, return a reasonable treatment plan for the patient.\n\n"
        "Patient Notes: {input}\nAnswer:"
    )


class MTSamplesReplicate(_MTSamples):
    """Write a plan from a clinical note."""

    name = "mtsamples_replicate"
    pin = REPLICATE
    cut_at = ("PLAN:",)  # so a SUMMARY or FINDINGS reference stays in its own prompt
    template = (
        "Given various information about a patient, return a reasonable treatment plan for the patient.\n\n"
        "{input}\nAnswer:"
    )
