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
}


def get_bundled_folder(folder: str) -> Path:
    """Return the path of a bundled folder. It is inside the package in a wheel, and at the top level in a checkout."""
    package = Path(__file__).resolve().parents[1]
    return (package if (package / "fixtures").is_dir() else package.parents[1]) / folder


def hash_file(path: Path) -> str:
    """Return the SHA-256 of a file, in hex."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_fixture(content_hash: str) -> bool:
    """Return whether a hash belongs to a fixture. Pass `hash_file` of a table, or `hash_tree` of a folder of notes."""
    return content_hash[:32] in FIXTURE_HASHES.values()
