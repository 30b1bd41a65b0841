"""The two MTSamples benchmarks ask a model to write a treatment plan from a patient's note.

The reference is the note's PLAN, SUMMARY or FINDINGS section.
"""

from collections.abc import Sequence

from minimed.data.sources.downloads import Pin
from minimed.scenarios.scenario import MEDHELM_CREDIT
from minimed.scenarios.sections import SectionScenario

DOWNLOAD_NOTICE = (
    "The notes come from MTSamples (https://www.mtsamples.com), which asks for credit wherever they are used."
)


def _make_pin(commit: str, folder: str, tree_hash: str) -> Pin:
    return Pin(
        "raulista1997/benchmarkdata",
        commit,
        folder,
        tree_hash,
        title="MTSamples notes",
        download_message=DOWNLOAD_NOTICE,
        credit=("The public notes come from MTSamples (mtsamples.com).",),
        caveats=("The MTSamples notes have been on the open web for years, so any model may have trained on them.",),
    )


PROCEDURES_PIN = _make_pin(
    "c4c252443fa9c52afb6960f53e51be278639bea2", "mtsample_procedure", "d1aaeaa114e4e95fe5a9c70b4c36d3ce10123c1a"
)
REPLICATE_PIN = _make_pin(
    "ebc104a4f96c5b7602242f301e081e9934a23344", "mtsamples_processed", "772dfc7411762658320dafa4f07781ac0213d347"
)
HEADERS = ("PLAN:", "SUMMARY:", "FINDINGS:")
GITHUB_LISTING_LIMIT = 1000  # the most files that GitHub lists for one folder
CRITERIA = """\
Grade a treatment plan that a model wrote from a patient's note. The reference is a passage by the \
treating clinician. It may be brief, and a sound plan may differ from it.

- accuracy: the plan is medically right and safe for this patient.
- completeness: it leaves out nothing important that the note or the reference calls for.
- clarity: a clinician could act on it without guessing."""


class _MTSamples(SectionScenario):
    """The settings that both MTSamples benchmarks share."""

    credit = (MEDHELM_CREDIT,)
    is_featured = True
    criteria, criteria_text = "treatment_plan", CRITERIA
    grounded = False
    headers = HEADERS
    public_trees = (PROCEDURES_PIN.tree_hash, REPLICATE_PIN.tree_hash)

    def helm_files(self, names: Sequence[str]) -> Sequence[str]:
        """Return the names of the files that HELM manages to download.

        HELM sees only the first page of GitHub's listing, and does not escape "#" in URLs.
        """
        return [name for name in names[:GITHUB_LISTING_LIMIT] if "#" not in name]


class MTSamplesProcedures(_MTSamples):
    """Write a plan from an operative note."""

    name = "mtsamples_procedures"
    pin = PROCEDURES_PIN
    helm_rubric = (f"{name}_annotator.py", "660255b4da5a6f706b32cd195c55ba2f408da751dca9f82fec51cfe2ba7114f8")
    cut_at = HEADERS
    template = (
        "Here are information about a patient, return a reasonable treatment plan for the patient.\n\n"
        "Patient Notes: {input}\nAnswer:"
    )


class MTSamplesReplicate(_MTSamples):
    """Write a plan from a clinical note."""

    name = "mtsamples_replicate"
    pin = REPLICATE_PIN
    helm_rubric = (f"{name}_annotator.py", "56d1e21061592d4b1ddf39209d2a2d8b98ad6670cf80444c3d994e464129ee89")
    cut_at = ("PLAN:",)  # as in HELM, so a reference from SUMMARY or FINDINGS can stay in the prompt
    template = (
        "Given various information about a patient, return a reasonable treatment plan for the patient.\n\n"
        "{input}\nAnswer:"
    )
