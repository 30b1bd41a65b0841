"""Define `minimed demo`, a first run that uses small local models on the bundled synthetic notes.

It shows unit tests, a check of a scribe's notes, and two kinds of benchmark. In multiple-choice ones the model picks a
letter. In the others it writes a treatment plan, which judges grade. "Plan" in this file's names means such a plan.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from minimed.cli import options
from minimed.cli.output.terminal import ProgressDisplay
from minimed.data.sources.fixtures import get_bundled_folder
from minimed.errors import require_extra
from minimed.formatting import escape_controls, join_words
from minimed.registry import list_featured_names, list_pins
from minimed.types import Benchmark

if TYPE_CHECKING:
    from minimed.options import Options
    from minimed.store.results import Summary
    from minimed.store.run import Run
    from minimed.unit_tests.results import ModelOutcome

MODEL = "hf/google/flan-t5-base"
JUDGES = (MODEL, "hf/HuggingFaceTB/SmolLM2-135M-Instruct", "hf/google/flan-t5-small")
PLAN_LIMIT, PLAN_MAX_TOKENS = 3, 32  # few and short treatment plans, for speed
METRICS, AUDIT_CHECK = "exact_match,jury,rouge,bertscore", "other_patient"
TESTS = "history.tests.yaml"
SCRIBE, SCRIBE_LIMIT = {"note": "transcript", "response": "scribe_b"}, 2


@click.command()
@click.option("--out", metavar="DIR", help="The run folder.  [default: under runs/]")
@click.option("--offline", is_flag=True, help="Download nothing.")
@options.as_json
def demo(as_json: bool, **flags: Any) -> None:
    """Try unit tests and five scenarios with small local models.

    Runs on bundled synthetic notes, with no key and no server. The first run downloads about 1.8 GB of models.

    \b
    Example:
      minimed demo
    """
    from minimed.api import results, running, unit_tests
    from minimed.options import Options, parse_options
    from minimed.scenarios.loading import load_benchmarks
    from minimed.scenarios.scenario import LoadContext
    from minimed.store.folder import to_json

    require_extra("local", "The demo")
    # These notes have deliberate problems for the tests, so their warnings are not shown.
    plan_benchmarks = load_benchmarks(
        [name for name in list_featured_names() if name in list_pins()],  # the two MTSamples scenarios
        LoadContext(Options(data=get_bundled_folder("fixtures"))),
    )
    plan_benchmarks = [
        replace(b, about=replace(b.about, max_tokens=PLAN_MAX_TOKENS, warnings=())) for b in plan_benchmarks
    ]
    with ProgressDisplay() as progress:
        flags |= {"judges": JUDGES, "progress": progress}
        run = running.evaluate(
            _collect_benchmarks(plan_benchmarks), MODEL, metrics=METRICS, probabilities=True, **flags
        )
        audit = _run_audit(plan_benchmarks, parse_options(flags | {"out": run.folder / "audit"}))
        tests_path = get_bundled_folder("scenarios/unit_tests") / TESTS
        test_options = {"out": run.folder / "tests", "offline": flags["offline"], "progress": progress}
        (tests,) = unit_tests.run_tests(tests_path, MODEL, **test_options).models
        checked = _check_scribe(test_options | {"out": run.folder / "scribe"})
    report = results.write_report([run, audit, tests.folder])
    if as_json:
        click.echo(to_json(run.summary, indent=2))
        return
    _show_finding(tests)
    _show_least_supported(checked)
    _show_scores(run.summary)
    _show_audit(audit)
    click.echo(escape_controls(f"\nThe report has every note, reply and warning: {report}"))


def _collect_benchmarks(plan_benchmarks: list[Benchmark]) -> list[Benchmark]:
    """Return the bundled multiple-choice benchmarks, followed by a small sample of each treatment-plan benchmark."""
    from minimed.api import loading
    from minimed.options import Options
    from minimed.registry import list_featured_names, list_pins
    from minimed.scenarios.selection import apply_selection

    tables = loading.load(
        [name for name in list_featured_names() if name not in list_pins()],  # the three that read tables
        data=get_bundled_folder("fixtures") / "demo",
    )
    return [
        *tables.benchmarks,
        *(apply_selection(benchmark, Options(limit=PLAN_LIMIT)) for benchmark in plan_benchmarks),
    ]


def _run_audit(plan_benchmarks: list[Benchmark], options: Options) -> Run:
    """Test whether the judges give a lower grade to another patient's plan, and return that audit's run.

    Only this one check is run, for speed. The benchmarks are merged because an audit needs ten pairs of responses, and
    neither has enough notes alone.
    """
    from minimed.api import judge_checks, running

    combined = replace(
        plan_benchmarks[0],
        name="synthetic notes",
        instances=[i for benchmark in plan_benchmarks for i in benchmark.instances],
    )
    return running.execute_plans(judge_checks.plan_audit(combined, options, checks=[AUDIT_CHECK]))[0]


def _check_scribe(options: dict[str, Any]) -> Run:
    """Check a few of a scribe's notes against their transcripts, with the quick offline model."""
    from minimed.api import running
    from minimed.facts.offline import QUICK_MODEL

    scenario = SCRIBE | {"table": str(get_bundled_folder("scenarios/scribes") / "visits.csv")}
    run: Run = running.score(scenario, judges=[f"hf/{QUICK_MODEL}"], limit=SCRIBE_LIMIT, **options)
    return run


def _show_least_supported(run: Run) -> None:
    """Print the statement that the offline check found least supported."""
    from minimed.render.terminal import print_text

    worst = min((one for record in run.instances for one in record.findings), key=lambda one: one.probability or 0)
    print_text(f'In a scribe\'s notes, it finds a statement that the visit does not support: "{worst.text}"')


def _show_finding(outcome: ModelOutcome) -> None:
    """Print which unit tests the model passed and which it failed most, with one note that it got wrong."""
    from minimed.render.terminal import print_text
    from minimed.unit_tests.results import describe_case

    passed = join_words([f'"{test.name}"' for test in outcome.tests if test.passed]) or "none"
    worst = max(outcome.tests, key=lambda test: test.failed / test.n)
    if not worst.failures:
        print_text(f"\n{outcome.model} passes every unit test.")
        return
    print_text(
        f"\nIn unit tests, {outcome.model} passes {passed}, but fails {worst.failed} of {worst.n} cases of "
        f'"{worst.name}". For example:'
    )
    click.echo(escape_controls("\n".join(describe_case(worst.failures[0]))))


def _show_scores(summary: Summary) -> None:
    """Print the main score on each scenario."""
    from minimed.cli.output.summary import list_shown_runs
    from minimed.render.terminal import print_tables
    from minimed.store.shown import make_scores_table

    title = "\nThe same model on the five scenarios' synthetic notes"
    print_tables(make_scores_table(title, list_shown_runs(summary), "terminal", main_only=True))


def _show_audit(run: Run) -> None:
    """Print how many of the judges passed the audit."""
    from minimed.judge_checks.audit import summarize_audit
    from minimed.render.terminal import print_text

    audit = summarize_audit(run)
    passed = sum(finding.verdict == "pass" for judge in audit.judges for finding in audit.of(judge.name))
    print_text(
        f"In an audit, {passed} of the {len(audit.judges)} local judges clearly marked down another patient's plan."
    )
    print_text("Trust no judge that fails this. `minimed audit` has five more checks.")
