"""Measure how well the offline check finds unsupported and omitted statements, beside word overlap and ROUGE.

The labels are a clinician's on PriMock57, two raters' on TN-Eval, and the raters' recall on MTS-Dialog. Every third
conversation of TN-Eval was used to choose the models, the question and the weights, and is left out here.
"""

import argparse
import json
import os
import re
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from rouge_score.rouge_scorer import RougeScorer
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

from minimed.facts.offline import DEFAULT_MODEL, OfflineChecker
from minimed.facts.statements import is_heading, split_statements

RESAMPLES = 1000
PARTS = ("primock57", "tn-eval", "mts-dialog")


def read_rows(path: Path) -> list[dict]:
    """Return the rows of a JSONL file."""
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def measure_overlap(source: str, statement: str) -> float:
    """Return the share of a statement's words that are in the source."""
    known = set(re.findall(r"\w+", source.lower()))
    return float(np.mean([word in known for word in re.findall(r"\w+", statement.lower())]))


def print_figures(title: str, statistic: Callable, labels: list, scores: dict[str, list], visits: list) -> None:
    """Print each score's statistic, and the first score's lead over it, with 95% intervals from resampled visits."""
    groups = [np.flatnonzero(np.array(visits) == visit) for visit in sorted(set(visits))]
    draws = np.random.default_rng(0).integers(len(groups), size=(RESAMPLES, len(groups)))
    samples = [np.arange(len(labels)), *(np.concatenate([groups[group] for group in draw]) for draw in draws)]
    truth, table = np.array(labels), np.array(list(scores.values()))
    figures = np.array([[statistic(truth[sample], row[sample]) for sample in samples] for row in table])

    def describe(values: np.ndarray) -> str:
        low, high = np.percentile(values[1:], [2.5, 97.5])
        return f"{values[0]:.3f} ({low:.3f} to {high:.3f})"

    print(f"  {title}")
    for position, name in enumerate(scores):
        lead = f", behind by {describe(figures[0] - figures[position])}" if position else ""
        print(f"    {name}: {describe(figures[position])}{lead}")


def measure_support(checker: OfflineChecker, name: str, notes: list[dict]) -> None:
    """Print the AUROC for the statements on which the raters agree, and the time that they took."""
    labels, visits, probabilities, overlaps = [], [], [], []
    wall, cpu = time.perf_counter(), time.process_time()
    for note in notes:
        agreed = [statement for statement in note["statements"] if len(set(statement["supported"])) == 1]
        labels += [statement["supported"][0] for statement in agreed]
        visits += [note["visit"]] * len(agreed)
        probabilities += checker.estimate_support(note["source"], [statement["text"] for statement in agreed])
        overlaps += [measure_overlap(note["source"], statement["text"]) for statement in agreed]
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"{name}: {len(labels)} statements from {len(set(visits))} visits, {labels.count(False)} unsupported")
    print(f"  20 statements take {20 * wall / len(labels):.1f} s, and {20 * cpu / len(labels):.1f} s of CPU time")
    print(f"  {np.mean(labels):.2f} are supported, and the mean probability is {np.mean(probabilities):.2f}")
    print_figures("AUROC", roc_auc_score, labels, {"offline check": probabilities, "word overlap": overlaps}, visits)


def measure_coverage(checker: OfflineChecker, rows: list[dict]) -> None:
    """Print how well `covered` and ROUGE follow the share of the reference's facts that raters found in a summary."""
    scorer = RougeScorer(["rouge1"])
    scores = {"covered": [], "ROUGE-1 F1": [], "ROUGE-1 recall": []}
    for row in rows:
        facts = [statement.text for statement in split_statements(row["reference"]) if not is_heading(statement.text)]
        rouge = scorer.score(row["reference"], row["reply"])["rouge1"]
        scores["covered"].append(np.mean(checker.estimate_support(row["reply"], facts or [row["reference"]])))
        scores["ROUGE-1 F1"].append(rouge.fmeasure)
        scores["ROUGE-1 recall"].append(rouge.recall)
    visits, is_complete = [row["dialogue"] for row in rows], [row["omission"] == 0 for row in rows]
    print(f"mts-dialog: {len(rows)} summaries of {len(set(visits))} visits, {is_complete.count(False)} with omissions")
    print_figures("AUROC for omitting nothing", roc_auc_score, is_complete, scores, visits)
    kept = [1 - row["omission"] for row in rows]
    print_figures("Spearman's rho with the share not omitted", lambda *pair: spearmanr(*pair)[0], kept, scores, visits)


def main() -> None:
    """Run the parts of the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reference", default=os.environ.get("MINIMED_REFERENCE"), help="see docs/development.md")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    arguments = parser.parse_args()
    if not arguments.reference:
        parser.error("give --reference or set MINIMED_REFERENCE")
    data = Path(arguments.reference) / "data"
    checker = OfflineChecker(arguments.model)
    checker.check(offline=False, download=True)
    checker.estimate_support("The model loads.", ["The model loads."])  # so that loading is not timed

    if "primock57" in arguments.parts:
        measure_support(checker, "primock57", read_rows(data / "facts/primock57.jsonl"))
    if "tn-eval" in arguments.parts:
        notes = read_rows(data / "facts/tn-eval.jsonl")
        development = sorted({note["visit"] for note in notes}, key=int)[::3]
        measure_support(checker, "tn-eval", [note for note in notes if note["visit"] not in development])
    if "mts-dialog" in arguments.parts:
        measure_coverage(checker, read_rows(data / "ratings/mts-dialog.jsonl"))


if __name__ == "__main__":
    main()
