"""The public tables of MedHELM's further benchmarks. HELM pins neither Medbullets nor MedicationQA; we do."""

from minimed.sources.downloads import Pin


def _pin(title: str, by: str, licence: str, place: str, commit: str, files: dict[str, str]) -> Pin:
    owner, repository, *folders = place.split("/")
    credit = f"{title} is by {by} (github.com/{owner}/{repository}; {licence})."
    caveat = f"{title} has been on the open web for years, so any model may have trained on it."
    return Pin(
        f"{owner}/{repository}",
        commit,
        "/".join(folders),
        title=f"{title} data",
        notice=credit,
        credit=(credit,),
        caveats=(caveat,),
        files=files,
    )


PUBLISHED = {
    "medec": _pin(
        "MEDEC",
        "Ben Abacha et al.",
        "CC BY 4.0",
        "abachaa/MEDEC/MEDEC-MS",
        "49c59dcba43a7af8717590a405b11a57f42b04df",
        {
            "MEDEC-MS-TestSet-with-GroundTruth-and-ErrorType.csv": (
                "f35e2c3c1e4d98ca900394c4fcff14c2a84752e48ddc83698401da6a360c707e"
            )
        },
    ),
    "pubmed_qa": _pin(
        "PubMedQA",
        "Jin et al.",
        "MIT licence",
        "pubmedqa/pubmedqa/data",
        "1f00b98d5cc626844bf8c4ca513b6e62c40071ec",
        {"ori_pqal.json": "8b3276be8942ebbd77f3ddcda12c1749bf0e490045a736fd8438ee40cf37a41d"},
    ),
    "medbullets": _pin(
        "Medbullets",
        "Chen et al.",
        "no licence stated",
        "HanjieChen/ChallengeClinicalQA/medbullets",
        "ef3c9da03fc17f46fbd95ce860e0a55c51ed3606",
        {"medbullets_op5.csv": "7da4b1397418b4bd15074066ea6a377ac44a599794a959cd8ebc76937ea597e6"},
    ),
    "aci_bench": _pin(
        "ACI-Bench",
        "Yim et al.",
        "CC BY 4.0",
        "wyim/aci-bench/data/challenge_data_json",
        "e75b383172195414a7a68843ec4876e83e5409f7",
        {
            "clinicalnlp_taskB_test1_full.json": "8ac8782e027b410a25d909f862124b2ed8827bfb64e62833bed9704c3d02dd69",
            "clef_taskC_test3_full.json": "e68472c6015566b35289c16ae30659d72180055f0e9432d8e357d74b204e8a19",
            "clinicalnlp_taskC_test2_full.json": "22eac3d9b12dd657c1034737473c426b7d8e0afe67397f5b40a2cd300b1a0e2c",
        },
    ),
    "medication_qa": _pin(
        "MedicationQA",
        "Ben Abacha et al.",
        "no licence stated",
        "abachaa/Medication_QA_MedInfo2019",
        "8756adc5f4bb99f6bcff690a13921337d9f9bb7e",
        {"MedInfo2019-QA-Medications.xlsx": "4f13d0e3b195bd6a5d72a1872f9118cb5f69fd02c370001695330cfc9e3b5832"},
    ),
}
