"""The bundled synthetic data."""

import hashlib
from pathlib import Path

# Known by content, not by place: a fixture that someone has pasted real notes into is private.
PUBLIC = {
    "bmt.csv": "8be8584ac7953e5999ecb82cf0e1d90e",
    "clear/chronic_pain.xlsx": "bf137f025a2d6d43e168685f7c70452f",
    "clear/homelessness.xlsx": "e8f4030f311298790d8f456463418a62",
    "clear/post_traumatic_stress_disorder.xlsx": "9bc9a746f3be9e289f7d1303dedbabb7",
    "sequoia.csv": "80af4850774aa415bf7170bee4d4ce05",
    "mtsample_procedure": "9bf4aabec18e4ce908ec7946bc8051e9",
    "mtsamples_processed": "3be94a11e83c743db1744ed314259a5f",
}


def fixtures_folder() -> Path:
    package = Path(__file__).resolve().parents[1]
    return package / "fixtures" if (package / "fixtures").is_dir() else package.parents[1] / "fixtures"


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_fixture(content_hash: str) -> bool:
    """Takes a table's `file_hash` or a folder's `tree_hash`."""
    return content_hash[:32] in PUBLIC.values()
