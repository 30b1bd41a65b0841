"""Define `minimed test`, which unit-tests models on synthetic notes."""

from functools import partial
from typing import Any

import click

from minimed.cli import options
from minimed.cli.commands.run import show_dry_run
from minimed.cli.output.terminal import print_json


@click.command("test", cls=options.GroupedHelpCommand)
@click.argument("tests")
@options.make_option(
    "Models",
    "--model models",
    "MODEL[@URL]",
    "The model to test, as provider/name. Repeat it for a grid of several.",
    required=True,
    multiple=True,
)
@options.make_option("Data", "--only", "NAME", "Run only this test. Repeat it for several.", multiple=True)
@options.make_option("Data", "--limit", "N", "Use a random sample of N notes for each test.", type=int)
@options.make_option("Privacy", "--include-private-text", "", "Show private notes and ids in failures.")
@options.as_json
def run_tests_command(
    tests: str, models: tuple[str, ...], only: tuple[str, ...], include_private_text: bool, as_json: bool, **flags: Any
) -> int:
    """Unit-test models on synthetic notes.

    TESTS is a test file, or names built-in tests: history, or one of the five main scenarios. Exits with 1 if a test
    fails.

    \b
    Examples:
      minimed test clear --model hf/google/flan-t5-base
      minimed test smoking.tests.yaml --model openai/NAME --only negation
    """
    from minimed.api import unit_tests
    from minimed.cli.output.summary import show_request_counts
    from minimed.cli.output.unit_tests import show_test_result, show_test_warnings

    planner = partial(unit_tests.plan_tests, tests, models, only)
    if flags["dry_run"]:
        show_dry_run(planner, flags, as_json)
        return 0
    with options.parse_with_progress(flags) as parsed:
        plans = planner(parsed)
        result, runs, error = unit_tests.execute_tests(plans, include_private_text)
    if result.models and as_json:
        print_json(result)
    elif result.models:
        show_test_result(result, runs)
    show_test_warnings(result, plans[0].benchmarks[0].about.warnings)
    if error:
        raise error
    if runs:
        show_request_counts(runs)
    return 0 if result.passed else 1
