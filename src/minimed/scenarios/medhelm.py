"""The scenario `medhelm`, which means each of MedHELM's benchmarks that can run, and the five categories they form."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress

from minimed import registry
from minimed.errors import InputError, MissingData
from minimed.scenarios.loading import load_benchmarks
from minimed.scenarios.scenario import LoadContext
from minimed.scenarios.sections import SectionScenario
from minimed.types import MEDHELM, Benchmark

CATEGORIES = {
    "Clinical decision support": (
        "medcalc_bench clear mtsamples_replicate medec ehrshot head_qa medbullets med_qa med_mcqa medalign "
        "shc_ptbm_med shc_sei_med"
    ).split(),
    "Clinical note generation": "dischargeme aci_bench mtsamples_procedures mimic_rrs mimic_bhc chw_care_plan".split(),
    "Patient communication and education": (
        "medication_qa starr_patient_instructions med_dialog shc_conf_med medi_qa mental_health shc_proxy_med "
        "shc_privacy_med"
    ).split(),
    "Medical research assistance": "pubmed_qa ehr_sql shc_bmt_med race_based_med n2c2_ct_matching medhallu".split(),
    "Administration and workflow": "shc_gip_med mimiciv_billing_code shc_sequoia_med shc_cdi_med shc_ent_med".split(),
}
BENCHMARKS = [name for names in CATEGORIES.values() for name in names]
NO_JURY = "no jury (pass --judge or --jury)"
UNCOUNTED = " (has other scores, but counts in no category)"  # ends the reason for a benchmark that did run

Skipped = Mapping[str, str]  # why each benchmark was left out, by its name. The reasons hold no path.


def needs_jury(name: str) -> bool:
    """Return whether a built-in benchmark's main score is a jury's."""
    scenario = registry.list_classes().get(name)
    return bool(scenario and scenario.criteria_text)


def load_medhelm(context: LoadContext, with_free_text: bool) -> tuple[list[Benchmark], Skipped]:
    """Load each benchmark whose data are in the `--data` folder or can be downloaded, and say why the others are not.

    Data that are there but cannot be read are an error, as they would be for that benchmark alone.
    """
    if context.rows is not None or (context.data and not context.data.is_dir()):
        raise InputError(f"For {MEDHELM}, --data is a folder that has a folder for each benchmark, under its name.")
    benchmarks, skipped = [], {}
    for name in BENCHMARKS:
        may_have_data = context.data or name in registry.list_pins()
        if may_have_data and needs_jury(name) and not with_free_text:
            skipped[name] = NO_JURY
            continue
        try:
            benchmarks += _load_or_download(name, context)
        except MissingData as error:
            skipped[name] = error.reason
    return benchmarks, skipped


def _load_or_download(name: str, context: LoadContext) -> list[Benchmark]:
    if name not in registry.list_pins():
        return load_benchmarks([name], context)
    scenario = registry.list_classes()[name]()
    # By itself, a scenario of notes would take any text files at the top of the folder.
    if context.data and (not isinstance(scenario, SectionScenario) or scenario.find_own_folder(context.data)):
        with suppress(MissingData):
            return load_benchmarks([name], context)
    return load_benchmarks([name], context.with_options(data=None))


def describe_skipped(skipped: Skipped) -> Iterator[str]:
    """Yield a sentence for each reason, with the benchmarks that were skipped for it, or ran but do not count."""
    by_reason = defaultdict(list)
    for name, reason in skipped.items():
        by_reason[reason].append(name)
    for reason, names in by_reason.items():
        opening = "In no category, having" if reason.endswith(UNCOUNTED) else "Skipped,"
        yield f"{opening} {reason.removesuffix(UNCOUNTED)}: {', '.join(names)}."
