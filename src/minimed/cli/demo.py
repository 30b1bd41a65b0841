"""Run `minimed demo`: small local models on the bundled synthetic notes. "Plan" here means a treatment plan."""

from dataclasses import replace
from typing import Any

from minimed import registry
from minimed.api.judge_checks import plan_audit
from minimed.api.loading import load
from minimed.api.results import write_report
from minimed.api.running import evaluate, execute_plans, score
from minimed.api.unit_tests import run_tests
from minimed.cli.output.summary import list_shown_runs
from minimed.cli.output.terminal import ProgressDisplay, print_json, print_line
from minimed.data.sources.fixtures import get_bundled_folder
from minimed.errors import require_extra
from minimed.facts.offline import QUICK_MODEL
from minimed.judge_checks.audit import summarize_audit
from minimed.options import Options, parse_options
from minimed.render.terminal import print_tables, print_text
from minimed.scenarios.loading import load_benchmarks
from minimed.scenarios.scenario import LoadContext
from minimed.scenarios.selection import apply_selection
from minimed.store.run import Run
from minimed.store.shown import make_scores_table
from minimed.types import Benchmark
from minimed.unit_tests.results import ModelOutcome, describe_failures

MODEL = "hf/google/flan-t5-base"
JUDGES = (MODEL, "hf/HuggingFaceTB/SmolLM2-135M-Instruct", "hf/google/flan-t5-small")
METRICS = "exact_match,jury,rouge,bertscore"
PLAN_LIMIT, PLAN_MAX_TOKENS, SCRIBE_LIMIT, AUDIT_CHECKS = 3, 32, 2, ["other_patient"]  # little work, for speed


def run_demo(out: str | None, offline: bool, as_json: bool) -> None:
    """Run the five main scenarios, an audit of their judges, unit tests, and a check of a scribe's notes."""
    require_extra("local", "The demo")
    choices, plans = _load_benchmarks()
    benchmarks = [*choices, *(apply_selection(one, Options(limit=PLAN_LIMIT)) for one in plans)]
    # An audit needs ten pairs of responses, and neither benchmark has enough notes alone.
    audited = replace(plans[0], name="synthetic notes", instances=[i for one in plans for i in one.instances])
    tests_path = get_bundled_folder("scenarios/unit_tests") / "history.tests.yaml"
    visits = get_bundled_folder("scenarios/scribes") / "visits.csv"
    scribe = {"table": str(visits), "note": "transcript", "response": "scribe_b"}
    with ProgressDisplay() as progress:
        flags: dict[str, Any] = {"offline": offline, "progress": progress}
        run = evaluate(benchmarks, MODEL, judges=JUDGES, metrics=METRICS, probabilities=True, out=out, **flags)
        audit_options = parse_options(flags | {"judges": JUDGES, "out": run.folder / "audit"})
        (audit,) = execute_plans(plan_audit(audited, audit_options, AUDIT_CHECKS))
        (tests,) = run_tests(tests_path, MODEL, out=run.folder / "tests", **flags).models
        checked = score(scribe, judges=[f"hf/{QUICK_MODEL}"], limit=SCRIBE_LIMIT, out=run.folder / "scribe", **flags)
    report = write_report([run, audit, tests.folder])
    if as_json:
        print_json(run.summary)
    else:
        _show_findings(tests, run, audit, checked)
        print_line(f"\nThe report has all five scenarios, with every note and response: {report}")


def _load_benchmarks() -> tuple[list[Benchmark], list[Benchmark]]:
    """Return the multiple-choice benchmarks, which read tables, and those that ask for a plan."""
    names, public, folder = registry.list_featured_names(), registry.list_pins(), get_bundled_folder("fixtures")
    choices = load([name for name in names if name not in public], data=folder / "demo").benchmarks
    plans = load_benchmarks([name for name in names if name in public], LoadContext(Options(data=folder)))
    # These notes have deliberate problems for the tests, so their warnings are not shown.
    return choices, [replace(b, about=replace(b.about, max_tokens=PLAN_MAX_TOKENS, warnings=())) for b in plans]


def _show_findings(tests: ModelOutcome, run: Run, audit: Run, checked: Run) -> None:
    passed = sum(test.passed for test in tests.tests)
    print_text(f"\nIn unit tests, {tests.model} passes {passed} of {len(tests.tests)}.")
    worst_first = replace(tests, tests=sorted(tests.tests, key=lambda test: -test.failed / test.n))
    print_line(next(describe_failures([worst_first], shown=1), ""))
    # A score says little if no answer could be read, or if it comes from judges as small as these.
    telling = [
        one
        for one in list_shown_runs(run.summary)
        if not one.result.jury and all(notice.code != "unreadable_answers" for notice in one.result.notices)
    ]
    print_tables(make_scores_table("\nThe same model on synthetic notes", telling, "terminal", main_only=True))
    *_, on_jury, _ = summarize_audit(audit).conclusions
    print_text(f"\n{len(JUDGES)} small judges graded its treatment plans, and were audited. {on_jury}")
    print_text("Trust no judge that fails an audit. `minimed audit` has five more checks.")
    worst = min((one for record in checked.instances for one in record.findings), key=lambda one: one.probability or 0)
    print_text(f'\nIn a scribe\'s notes, the visit gives the least support to: "{worst.text}"')
