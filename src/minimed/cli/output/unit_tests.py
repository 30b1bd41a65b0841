"""Print the result of unit tests in the terminal: a grid of tests by models, and the first failed cases."""

from collections.abc import Container, Sequence
from dataclasses import replace

from minimed.cli.output.terminal import print_line, print_warnings
from minimed.formatting import pluralize
from minimed.render.terminal import print_tables, print_text
from minimed.results.compare.inputs import label_runs
from minimed.store.run import Run
from minimed.unit_tests.results import (
    FAILURES_SHOWN,
    HIDDEN,
    UnitTestResult,
    describe_failures,
    has_hidden_failures,
    make_grid,
)


def show_test_result(result: UnitTestResult, runs: Sequence[Run]) -> None:
    """Print the failures, and then the grid, so that the overview is what stays on the screen."""
    labels = label_runs(runs) if runs else [model.model for model in result.models]
    models = [replace(model, model=label) for model, label in zip(result.models, labels, strict=True)]
    for paragraph in describe_failures(models, FAILURES_SHOWN if len(models) == 1 else 1):
        print_line(f"{paragraph}\n")
    print_tables(make_grid(models))
    print_text("")
    for test in models[0].tests:
        if test.skipped:
            print_text(f"{test.name}: skipped {pluralize(test.skipped, 'note')} that the edit left unchanged.")
    for model in models:
        for test in (test for test in model.tests if test.remark):
            print_text(f"{test.name}, {model.model}: {test.remark}" if models[1:] else f"{test.name}: {test.remark}")
        passed = sum(test.passed for test in model.tests)
        print_text(f"{model.model} passed {passed:,} of {pluralize(len(model.tests), 'test')}.")
    if has_hidden_failures(models):
        print_text(HIDDEN.format(option="--include-private-text"))


def show_test_warnings(result: UnitTestResult, already_shown: Container[str]) -> None:
    """Print each model's warnings. If there are several models, each line names its model."""
    for model in result.models:
        prefix = f"{model.model}: " if len(result.models) > 1 else ""
        print_warnings(*(prefix + warning for warning in model.warnings if warning not in already_shown))
