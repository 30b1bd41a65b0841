"""Gather what the report shows of unit tests: a grid of tests by models, and each failed case with its edit marked."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from rapidfuzz.distance import Indel

from minimed.formatting import pluralize, shorten_middle
from minimed.results.compare.inputs import label_runs
from minimed.store.run import Run
from minimed.tables import Table
from minimed.unit_tests.results import ModelOutcome, make_grid, summarize_tests
from minimed.unit_tests.task import read_case

MAX_FAILURES_SHOWN = 500  # for each test and model
MAX_PASSAGE = 600  # characters of a changed passage, or of the text between two changes

Passages = list[tuple[str, bool]]  # the pieces of a text, each with whether an edit changed it


@dataclass(frozen=True)
class UnitTestGrid:
    """The runs of one version of a test file. Each model has its run's label as its name.

    `questions` has the names of the tests that ask each prompt, in which a placeholder stands for the note.
    """

    title: str
    models: list[ModelOutcome]
    questions: dict[str, list[str]]

    def make_table(self, anchor: str) -> Table:
        return make_grid(self.models, anchor)

    @property
    def verdict(self) -> str:
        return " ".join(
            f"{one.model} passes {sum(test.passed for test in one.tests)} of {pluralize(len(one.tests), 'test')}."
            for one in self.models
        )

    @property
    def warnings(self) -> list[str]:
        return [f"{model.model}: {text}" for model in self.models for text in model.warnings]


def make_test_grids(runs: Sequence[Run], include_private_text: bool) -> list[UnitTestGrid]:
    """Return a grid for each test file that these runs used."""
    by_file = defaultdict(list)
    for run in runs:
        by_file[run.results[0].scenario, run.results[0].about.data_hash].append(run)
    grids = []
    for (title, _), its_runs in by_file.items():
        labelled = zip(its_runs, label_runs(its_runs), strict=True)
        models = [replace(summarize_tests(run, include_private_text), model=name) for run, name in labelled]
        grids.append(UnitTestGrid(title, models, _find_questions(its_runs[0], include_private_text)))
    return grids


def _find_questions(run: Run, include_private_text: bool) -> dict[str, list[str]]:
    """Return the prompt of each test's first case, with the tests that share it. It is as private as its test."""
    firsts = {read_case(record).test: record for record in reversed(run.instances)}
    questions = defaultdict(list)
    for test in run.results[0].about.tests:
        if (include_private_text or not test.private) and (record := firsts.get(test.name)) and record.span:
            questions[f"{record.prompt[: record.span[0]]}[the note]{record.prompt[record.span[1] :]}"].append(test.name)
    return questions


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
