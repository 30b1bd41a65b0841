"""Multiple choice by class."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean

from minimed.stats.auroc import estimate_auroc
from minimed.stats.classification import summarize_screening
from minimed.store.results import ChoiceStats, Estimate, Record
from minimed.types import UNANSWERED

UNPARSED = "none"


def summarize_classes(
    records: Sequence[Record], choices: Sequence[str], groups: Mapping[str, Sequence[Record]], brier: Estimate | None
) -> ChoiceStats:
    """On the letters that `answer_match` reads. A class with no instance stays out of macro-F1."""
    from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

    references = [record.truth for record in records]
    answers = [record.answer or UNPARSED for record in records]
    columns, present = [*choices, UNPARSED], sorted(set(references))
    matrix = confusion_matrix(references, answers, labels=columns).tolist()
    _, recall, f1, _ = precision_recall_fscore_support(references, answers, labels=present, zero_division=0)
    off_options = [r.off_options for r in records if r.off_options is not None and r.status not in UNANSWERED]
    return ChoiceStats(
        majority=compute_majority_share(records),
        unparsed=sum(record.answer is None and record.status in ("ok", "empty") for record in records),
        macro_f1=float(f1.mean()),
        accuracy_by_class=dict.fromkeys(choices) | dict(zip(present, recall.tolist(), strict=True)),
        confusion={letter: dict(zip(columns, row, strict=True)) for letter, row in zip(choices, matrix, strict=False)},
        auroc=estimate_auroc(records),
        brier=brier,
        off_options=fmean(off_options) if off_options else None,
        screening=summarize_screening(records),
        screening_by_group={name: found for name, group in groups.items() if (found := summarize_screening(group))},
    )


def compute_majority_share(records: Sequence[Record]) -> float:
    labels: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for record in records:
        labels[record.scenario][record.truth] += 1
    return fmean(max(counts.values()) / counts.total() for counts in labels.values())
