"""Locate the fixtures, which are the synthetic data bundled with minimed, and recognise them by their hashes."""

import hashlib
from pathlib import Path

# The first 32 hex digits of each fixture's hash. Fixtures are recognised by content rather than by path, so that one
# into which someone has pasted real notes is treated as private.
FIXTURE_HASHES = {
    "bmt.csv": "8be8584ac7953e5999ecb82cf0e1d90e",
    "clear/chronic_pain.xlsx": "bf137f025a2d6d43e168685f7c70452f",
    "clear/homelessness.xlsx": "e8f4030f311298790d8f456463418a62",
    "clear/post_traumatic_stress_disorder.xlsx": "9bc9a746f3be9e289f7d1303dedbabb7",
    "sequoia.csv": "80af4850774aa415bf7170bee4d4ce05",
    "mtsample_procedure": "9bf4aabec18e4ce908ec7946bc8051e9",
    "mtsamples_processed": "3be94a11e83c743db1744ed314259a5f",
    "demo/bmt.csv": "439d06c673d6eca61d8691b73fc30951",
    "demo/clear/chronic_pain.csv": "224b61fd0da8bac7c2ddb54e453ff63b",
    "demo/clear/homelessness.csv": "ecc6c4f8a3998daf01c552c90e3151fc",
    "demo/clear/tobacco_dependence.csv": "fe95f35530fb532a9dc1b875feb921bc",
    "demo/sequoia.csv": "c127d1322bb8f51783172fca931fe1af",
    "../scenarios/scribes/visits.csv": "c76952f541e060d0d0bd46334637e38c",
    "medhelm/aci_bench.json": "723ead13ee6dd1632bb3e6841eccd5c1",
    "medhelm/medbullets.csv": "223e93dd741dff2917edd4f549244c5a",
    "medhelm/medec.csv": "699786d585e6380bb97f4b345f2ed2fb",
    "medhelm/medication_qa.csv": "c3a885826347027be0a2b93feaeb81fa",
    "medhelm/pubmed_qa.json": "a09ee1a05aa555e877815d3338e8f24b",
    "medhelm/shc_cdi_med.csv": "b728ed45aba0ce4c1aa49589628cd132",
    "medhelm/shc_conf_med.csv": "7f893f4772cb03a58106c8cf47bf147b",
    "medhelm/shc_ent_med.csv": "4ab734fd3e16725f820a4d970f97f231",
    "medhelm/shc_gip_med.csv": "dc49e46a56f7315c1f0adfc4541aa8fa",
    "medhelm/shc_privacy_med.csv": "e1e7674b9e336bf22577ee418c679712",
    "medhelm/shc_proxy_med.csv": "4f64f060e991e48efc1113c5de9bba10",
    "medhelm/shc_ptbm_med.csv": "56eee3ab10ad6bd407b0f1180e316732",
    "medhelm/shc_sei_med.csv": "cc0cfa4bf14c392393a4c67fe96be243",
    "medhelm/chw_care_plan.csv": "4a43549107d2871de30d2efa51fec98c",
    "medhelm/dischargeme/diagnosis.csv.gz": "09844c6f009879ceb5155a2826a8559f",
    "medhelm/dischargeme/discharge.csv.gz": "6b8da58a6c6b93fc6fd26bf6aaacc029",
    "medhelm/dischargeme/discharge_target.csv.gz": "e5d238ac53f0c5473511a4285c1fb084",
    "medhelm/dischargeme/edstays.csv.gz": "7561f3bd8906fea7322a312fd4d5116c",
    "medhelm/dischargeme/radiology.csv.gz": "3928cdcadb3955d656a1921e4196b2f0",
    "medhelm/dischargeme/triage.csv.gz": "e1c36298b5d3394dad7442c2adff4636",
    "medhelm/ehr_sql/eicu.sql": "13ce588236fbad901d2baa4f256e6ddc",
    "medhelm/ehr_sql/eicu.sqlite": "89131c651d7bc82e057e25df758624aa",
    "medhelm/ehr_sql/test.json": "7b778a189e340645c15b1bfa3bdd21fb",
    "medhelm/ehr_sql/valid.json": "56c2bbb2d14e2591f03a925c6349a5a4",
    "medhelm/ehrshot/data/data.parquet": "4d81ad7839892c09de09114d3f91d591",
    "medhelm/ehrshot/labels/guo_readmission/labels.parquet": "103b2a0bb9f607a6a19bef29badafc35",
    "medhelm/ehrshot/labels/lab_anemia/labels.parquet": "12a51d5b2ce9bd82b0d6e04632be0325",
    "medhelm/head_qa/HEAD_EN.json": "28fc68df4b2843f70adcdf81148854c4",
    "medhelm/med_dialog/healthcaremagic/test.json": "b1784389e84ba3266f8a6999035bde8a",
    "medhelm/med_dialog/icliniq/test.json": "113a6158f67330ce54ec77179ac93b26",
    "medhelm/med_mcqa.jsonl": "d75392167ff4f9ddc017d514d1c72d57",
    "medhelm/med_qa.jsonl": "07964607b4e51a0713b2eaffc36f57fd",
    "medhelm/medalign/clinician-instruction-responses.tsv": "eb2d22bc916bd2c681629943e99de82f",
    "medhelm/medalign/clinician-reviewed-model-responses.tsv": "0b2cfd1bbf4d61768d9c4ccf1d00e2c3",
    "medhelm/medalign/medalign_ehr_xml/7.xml": "ae34f263eff0511494e5688c59d5663c",
    "medhelm/medalign/medalign_ehr_xml/8.xml": "843aae7b799457f1967e56add723630e",
    "medhelm/medcalc_bench.csv": "966e7a695a9fe2e32125282c23f8feff",
    "medhelm/medhallu/pqa_labeled/train.parquet": "fc46bec92b7651531b1106bbdebd3641",
    "medhelm/medi_qa/MEDIQA2019-Task3-QA-TestSet-wLabels.xml": "6863f1e5ab9fd054c786dbc8fa699259",
    "medhelm/mental_health.csv": "c2ee6b191211cec15b32bc93a5280fa7",
    "medhelm/mimic_bhc/mimic_iv_bhc.json": "f2d422e67c47205dac316470844db9ab",
    "medhelm/mimic_rrs/test.findings.tok": "06cdd7c984212a04cf717de2946a91b5",
    "medhelm/mimic_rrs/test.impression.tok": "95bc62109528cd4e2425978a280df2d9",
    "medhelm/mimiciv_billing_code/mimiciv_icd10.feather": "ed45dc00b90ac86ef4b638725af79988",
    "medhelm/n2c2_ct_matching/test/1.xml": "6c3e54b719cfd58d0fec5c514a424b72",
    "medhelm/n2c2_ct_matching/test/2.xml": "34f35267eb67e4878c9909613bc7dfe8",
    "medhelm/race_based_med/41746_2023_939_MOESM1_ESM.docx": "5414585401965536b6233aa67592dd33",
    "medhelm/starr_patient_instructions.csv": "0d280629798343948024a60b96c0728f",
}


def get_bundled_folder(folder: str) -> Path:
    """Return the path of a bundled folder. It is inside the package in a wheel, and at the top level in a checkout."""
    package = Path(__file__).resolve().parents[2]
    return (package if (package / "fixtures").is_dir() else package.parents[1]) / folder


def hash_file(path: Path) -> str:
    """Return the SHA-256 of a file, in hex."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_fixture(content_hash: str) -> bool:
    """Return whether a hash belongs to a fixture. Pass `hash_file` of a table, or `hash_tree` of a folder of notes."""
    return content_hash[:32] in FIXTURE_HASHES.values()
