"""Measure how well ROUGE and BERTScore tell summaries with a wrong fact from those without.

The data are the 400 rated summaries of MTS-Dialog (Ben Abacha et al., EACL 2023). docs/statistics.md has the results.
"""

import argparse
import json
from pathlib import Path

from sklearn.metrics import roc_auc_score

from minimed.graders.bertscore import BERTScore
from minimed.graders.rouge import Rouge
from minimed.types import Instance


def main() -> None:
    """Print each score's AUROC: the chance that a summary with no wrong fact scores higher than one with some."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ratings", type=Path, help="a JSONL file with `reference`, `reply` and the raters' `precision`")
    rows = [json.loads(line) for line in parser.parse_args().ratings.read_text(encoding="utf-8").splitlines()]
    instances = [Instance(str(number), "", row["reference"]) for number, row in enumerate(rows)]
    responses = [row["reply"] for row in rows]
    is_correct = [row["precision"] == 1 for row in rows]
    print(f"{is_correct.count(False)} of {len(rows)} summaries have a wrong fact.")

    bertscore = BERTScore()
    bertscore.check(offline=False, download=True)
    scores = {
        "rouge_1": [grade["rouge_1"] for grade in Rouge().score(instances, responses)],
        "bertscore_f": [grade.scores["bertscore_f"] for grade in bertscore.score(instances, responses)],
    }
    for name, values in scores.items():
        print(f"{name}: AUROC {roc_auc_score(is_correct, values):.3f}")


if __name__ == "__main__":
    main()
