"""Write synthetic files as large as the real EHRSHOT or MIMIC-IV-BHC: large_files.py NAME FOLDER."""

import json
import sys
from pathlib import Path

import numpy as np
import pyarrow
from pyarrow import parquet

EVENTS, PATIENTS, CODES, LABELS = 10_000_000, 2500, 30_000, 50_000
NOTES, NOTE_CHARACTERS, COURSE_CHARACTERS = 270_033, 9000, 2200
dice = np.random.default_rng(0)


def draw_times(n):
    return pyarrow.array(dice.integers(1.2e15, 1.7e15, n), pyarrow.timestamp("us"))


def write_ehrshot(folder):
    """Some patients have far more events than others, so that some records pass max_length."""
    weights = dice.lognormal(0, 1, PATIENTS)
    names = pyarrow.array([f"SNOMED/{100_000 + 37 * number}" for number in range(CODES)])
    tables = {
        "data/data.parquet": {
            "subject_id": dice.choice(PATIENTS, EVENTS, p=weights / weights.sum()),
            "time": draw_times(EVENTS),
            "code": names.take(dice.integers(0, CODES, EVENTS)),
        },
        "labels/lab_anemia/labels.parquet": {
            "subject_id": dice.choice(PATIENTS, LABELS, p=weights / weights.sum()),
            "prediction_time": draw_times(LABELS),
            "boolean_value": dice.random(LABELS) < 0.3,
        },
    }
    for name, columns in tables.items():
        (folder / name).parent.mkdir(parents=True)
        parquet.write_table(pyarrow.table(columns), folder / name)


def write_mimic_bhc(folder):
    folder.mkdir()
    text = " ".join(dice.choice("patient denies fever stable after dose plan reviewed ward day".split(), 200_000))
    with (folder / "mimic_iv_bhc.json").open("w") as file:
        for number, (first, second) in enumerate(dice.integers(0, len(text) - NOTE_CHARACTERS, (NOTES, 2))):
            note, course = text[first : first + NOTE_CHARACTERS], text[second : second + COURSE_CHARACTERS]
            print(json.dumps({"input": f"{number} {note}", "target": course}), file=file)


if __name__ == "__main__":
    {"ehrshot": write_ehrshot, "mimic_bhc": write_mimic_bhc}[sys.argv[1]](Path(sys.argv[2]))
