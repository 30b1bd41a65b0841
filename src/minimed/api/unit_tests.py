"""The public functions that unit-test a model on synthetic notes: `run_tests` and `list_tests`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

from minimed.api.keywords import Keywords
from minimed.api.running import isolate_python_models, plan_models
from minimed.engine.execution import combine_errors, execute
from minimed.engine.plan import Plan
from minimed.errors import InputError, MinimedError, convert_os_errors
from minimed.option_parsers import parse_switch
from minimed.options import Options, document_options, parse_keywords
from minimed.settings import Model
from minimed.store.run import Run
from minimed.unit_tests.cases import make_test_benchmark
from minimed.unit_tests.results import ModelOutcome, UnitTestResult, check_tests, summarize_tests
from minimed.unit_tests.schema import read_test_file


@document_options
def run_tests(
    tests: str | Path | Mapping[str, Any],
    model: Model | list[Model],
    only: str | Sequence[str] | None = None,
    *,
    include_private_text: bool = False,
    **keywords: Unpack[Keywords],
) -> UnitTestResult:
    """Run unit tests on a model: notes with known answers, and edits that must not change the answer.

    The model is asked afresh each time, so a pass always describes the model as it is. Only a run that was interrupted
    resumes. The responses are stored in a run folder, as those of `evaluate` are.

    Args:
        tests: The path of a test file, a dict with the same keys, or the name of built-in tests: "history", or one
            of the five main scenarios.
        model: A model in any form that `evaluate` takes, or a list of them.
        only: The name of the test to run, or a list of names. By default all are run.
        include_private_text: Whether the message of `assert_passed()` may show private notes, responses and ids. The
            tests' own notes are private unless they say `synthetic: true`. It also puts a private table's text into
            the result's `failures`, which always keep the ids and the tests' own notes.

    Returns:
        A `UnitTestResult`. A test that fails raises nothing until you call its `assert_passed()`.

    Raises:
        InputError: The tests or an option must change, or private notes would go to a host that is not allowed.
        IncompleteRun: Some responses are missing, as after an outage. Those that arrived are kept.

    Example:
        minimed.run_tests("clear", my_model, only="family history").assert_passed()
    """
    options = parse_keywords(keywords, "run_tests")
    include_private_text = parse_switch("include_private_text", include_private_text)
    models = list(model) if isinstance(model, list | tuple) else [model]
    if only is not None and not only:
        raise InputError("`only` is empty. Name a test, or leave it out to run them all.")
    with convert_os_errors():
        plans = plan_tests(tests, models, [only] if isinstance(only, str) else list(only or ()), options)
        plans = [isolate_python_models(plan, one) for plan, one in zip(plans, models, strict=True)]
        result, runs, error = execute_tests(plans, include_private_text)
        if error:
            raise error
        outcomes = [summarize_tests(run, include_private_text, for_python=True) for run in runs]
    return UnitTestResult(result.passed, outcomes or result.models, shown=result.models)


def list_tests(tests: str | Path | Mapping[str, Any]) -> list[str]:
    """Return the names of the tests, in order. No model is called, and no table is read.

    Args:
        tests: A test file, a dict or a scenario's name, as `run_tests` takes.

    Raises:
        InputError: The tests cannot be read.

    Example:
        @pytest.mark.parametrize("name", minimed.list_tests("smoking.tests.yaml"))
        def test_smoking(name):
            minimed.run_tests("smoking.tests.yaml", my_model, only=name).assert_passed()
    """
    with convert_os_errors():
        return list(read_test_file(tests).tests)


def plan_tests(
    tests: str | Path | Mapping[str, Any], models: Sequence[Model], only: Sequence[str], options: Options
) -> list[Plan]:
    """Expand the tests into cases, and return a plan for each model."""
    benchmark = make_test_benchmark(read_test_file(tests), only, options)
    judged = [test.name for test in benchmark.about.tests if test.has_criteria]
    if judged and not (options.judges or options.jury):
        raise InputError(
            f'The test "{judged[0]}" has `criteria`, which need judges. Pass --judge MODEL or --jury FILE.'
        )
    return plan_models([benchmark], models, options)


def execute_tests(
    plans: Sequence[Plan], include_private_text: bool
) -> tuple[UnitTestResult, list[Run], MinimedError | None]:
    """Execute the plans. Return the result and the runs of the models that finished, and the error of any other."""
    if not plans[0].items:  # there is nothing to ask, and a test without cases fails
        about = plans[0].benchmarks[0].about
        tests = check_tests(about, [])
        models = [ModelOutcome(plan.candidate.name, False, tests, list(about.warnings)) for plan in plans]
        return UnitTestResult(False, models), [], None
    outcomes = execute(plans)
    runs, error = [outcome.run for outcome in outcomes if outcome.run and not outcome.error], combine_errors(outcomes)
    models = [summarize_tests(run, include_private_text) for run in runs]
    return UnitTestResult(not error and all(model.passed for model in models), models), runs, error
