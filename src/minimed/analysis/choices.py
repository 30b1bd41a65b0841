"""Multiple choice by class."""

from collections.abc import Mapping, Sequence

from minimed.analysis.helper import in_helper
from minimed.store.results import ChoiceStats, Record

UNPARSED = "none"


def choice_stats(records: Sequence[Record], choices: Mapping[str, str], majority: float) -> ChoiceStats:
    """On the letters that `answer_match` reads. A class with no instance stays out of macro-F1."""
    unparsed = sum(record.answer is None and record.status in ("ok", "empty") for record in records)
    references, answers = [r.reference for r in records], [r.answer or UNPARSED for r in records]
    return _by_class(references, answers, list(choices), majority, unparsed)


@in_helper
def _by_class(
    references: list[str], answers: list[str], letters: list[str], majority: float, unparsed: int
) -> ChoiceStats:
    from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

    columns, present = [*letters, UNPARSED], sorted(set(references))
    matrix = confusion_matrix(references, answers, labels=columns).tolist()
    _, recall, f1, _ = precision_recall_fscore_support(references, answers, labels=present, zero_division=0)
    return ChoiceStats(
        majority=majority,
        unparsed=unparsed,
        macro_f1=float(f1.mean()),
        accuracy_by_class=dict.fromkeys(letters) | dict(zip(present, recall.tolist(), strict=True)),
        confusion={letter: dict(zip(columns, row, strict=True)) for letter, row in zip(letters, matrix, strict=False)},
    )
