"""Gather what the report shows of unit tests: a grid of tests by models, and each failed case with its edit marked."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from rapidfuzz.distance import Indel

from minimed.formatting import shorten_middle
from minimed.results.compare.inputs import label_runs
from minimed.store.run import Run
from minimed.tables import Table
from minimed.unit_tests.results import ModelOutcome, make_grid, summarize_tests

MAX_FAILURES_SHOWN = 500  # for each test and model
MAX_PASSAGE = 600  # characters of a changed passage, or of the text between two changes

Passages = list[tuple[str, bool]]  # the pieces of a text, each with whether an edit changed it


@dataclass(frozen=True)
class UnitTestGrid:
    """The runs of one version of a test file. Each model has its run's label as its name."""

    title: str
    models: list[ModelOutcome]

    @property
    def table(self) -> Table:
        return make_grid(self.models)

    @property
    def warnings(self) -> list[str]:
        return [f"{model.model}: {text}" for model in self.models for text in model.warnings]


def make_test_grids(runs: Sequence[Run], include_private_text: bool) -> list[UnitTestGrid]:
    """Return a grid for each test file that these runs used."""
    by_file = defaultdict(list)
    for run in runs:
        by_file[run.results[0].scenario, run.results[0].about.data_hash].append(run)
    return [_make_grid(title, its_runs, include_private_text) for (title, _), its_runs in by_file.items()]


def _make_grid(title: str, runs: Sequence[Run], include_private_text: bool) -> UnitTestGrid:
    labelled = zip(runs, label_runs(runs), strict=True)
    return UnitTestGrid(
        title, [replace(summarize_tests(run, include_private_text), model=name) for run, name in labelled]
    )


def mark_changes(original: str, edited: str) -> tuple[Passages, Passages]:
    """Split two versions of a note into passages, and mark those that only one has. Long passages lose their middle."""
    if original in edited:  # comparing word by word could match the note's words with those of added text
        before, _, after = edited.partition(original)
        old, new = [(original, False)], [(before, True), (original, False), (after, True)]
    else:
        old_words, new_words = (re.findall(r"\w+|\s+|.", text) for text in (original, edited))
        steps = Indel.opcodes(old_words, new_words)
        old = [("".join(old_words[step.src_start : step.src_end]), step.tag != "equal") for step in steps]
        new = [("".join(new_words[step.dest_start : step.dest_end]), step.tag != "equal") for step in steps]
    return _shorten(old), _shorten(new)


def _shorten(passages: Passages) -> Passages:
    return [(shorten_middle(text, MAX_PASSAGE), is_changed) for text, is_changed in passages if text]
