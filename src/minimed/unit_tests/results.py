"""Turn stored runs of a test file into a result: which tests each model passed, and which cases failed.

The fields here are the JSON of `minimed test`.
"""

import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import InitVar, dataclass, field

from minimed.formatting import escape_controls, pluralize, shorten_middle
from minimed.registry import get_task_type
from minimed.render.html import format_notebook
from minimed.results.diagnostics.results import list_run_notices
from minimed.store.results import Record
from minimed.store.run import Run
from minimed.tables import Cell, Column, Table
from minimed.types import About, UnitTest
from minimed.unit_tests.task import PASSED, UnitTesting, read_case
from minimed.warnings import merge_warnings

FAILURES_SHOWN = 3  # for each test, in text
MAX_QUOTED = 240  # characters of a note or a response, in text
WIDTH = 80
CONSTANT = "The model's answer was constant: every note got the same one, so this test shows little."
HIDDEN = (
    "Failures on private notes show only their numbers, unless you pass {option}. "
    "A test file's own notes are private unless it says `synthetic: true`."
)


@dataclass(frozen=True)
class FailedCase:
    """One case that failed. The notes and responses are None where they are hidden.

    Attributes:
        id: Its number within the test, or the id of the scenario's instance. A hidden id is replaced, as in "row 7".
        note: The note as the model saw it, after any edit.
        expected: The answers that would have passed, or else the checks on the text, such as 'contains "left"'.
        answer: The letter or class that was read from the response, with any shuffle undone. None if there was none.
        response: The model's response.
        reason: A sentence that says what was expected and what came.
        edit: The edit in words, or "" if there was none.
        original_note: The note before the edit. It is None if there was no edit.
        original_response: The response to the unedited note, if the test compares the two.
        values: What the prompt holds besides the note, such as the question.
    """

    id: str
    note: str | None
    expected: list[str]
    answer: str | None
    response: str | None
    reason: str
    edit: str = ""
    original_note: str | None = None
    original_response: str | None = None
    values: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class UnitTestOutcome:
    """How one model did on one test.

    Attributes:
        name: The test's name.
        n: The number of its cases.
        failed: How many of them failed.
        passed: Whether it has no `problem`, and the share that failed is at most `max_failure_rate`.
        failures: The cases that failed.
        max_failure_rate: The largest share of its cases that may fail.
        skipped: How many notes its edit left unchanged. They are not cases.
        problem: Why it fails whatever its cases do, or "": it has no cases, or notes with different labels all
            got one answer.
        remark: A sentence that says so if an edit test passed with one answer to every note, or "".
    """

    name: str
    n: int
    failed: int
    passed: bool
    failures: list[FailedCase] = field(repr=False)
    max_failure_rate: float = 0.0
    skipped: int = 0
    problem: str = ""
    remark: str = ""

    @property
    def cell(self) -> str:
        """The outcome in a few words, for a grid of tests by models."""
        if self.remark:
            return "pass (constant)"
        if self.passed:
            return f"pass ({self.failed:,} failed)" if self.failed else "pass"
        return "FAIL" if self.problem else f"FAIL {self.failed:,}"

    @property
    def sentence(self) -> str:
        """A sentence that says how many cases failed, followed by any problem or remark."""
        allowed = f", where {100 * self.max_failure_rate:g}% may" if self.max_failure_rate else ""
        counts = f"{self.failed:,} of {pluralize(self.n, 'case')} failed{allowed}." if self.n else ""
        return f"{counts} {self.problem or self.remark}".strip()


@dataclass(frozen=True)
class ModelOutcome:
    """How one model did on all the tests.

    Attributes:
        model: The model's name.
        passed: Whether it passed every test.
        tests: The outcome of each test, in the file's order.
        warnings: Sentences on what could make these outcomes misleading.
        folder: The run's folder, which `write_report` takes. It is "" if no test had a case.
    """

    model: str
    passed: bool
    tests: list[UnitTestOutcome]
    warnings: list[str] = field(default_factory=list)
    folder: str = ""


@dataclass(frozen=True)
class UnitTestResult:
    """What `run_tests` returns. In a notebook, it displays as a grid of tests by models.

    Attributes:
        passed: Whether every model passed every test. The result itself is true or false with it.
        models: The outcome for each model, in the order given.
    """

    passed: bool
    models: list[ModelOutcome]
    shown: InitVar[list[ModelOutcome] | None] = None  # the outcomes for messages, if `models` hold private text

    def __post_init__(self, shown: list[ModelOutcome] | None) -> None:
        object.__setattr__(self, "shown", shown)  # no field, so that it stays out of the JSON

    def __bool__(self) -> bool:
        return self.passed  # otherwise `assert run_tests(...)` could never fail

    def assert_passed(self) -> None:
        """Raise AssertionError unless every test passed. Its message shows the first few failed cases of each test."""
        __tracebackhide__ = True  # pytest then points at the user's own line
        if not self.passed:
            models = vars(self)["shown"] or self.models
            hints = [HIDDEN.format(option="include_private_text=True")] if has_hidden_failures(models) else []
            warnings = dict.fromkeys(f"Warning: {text}" for model in models for text in model.warnings)
            raise AssertionError(escape_controls("\n\n".join([*describe_failures(models), *hints, *warnings])))

    def _repr_html_(self) -> str:
        warnings = [text for model in self.models for text in model.warnings]
        return format_notebook([make_grid(self.models)], warnings=warnings)


def summarize_tests(run: Run, include_private_text: bool, for_python: bool = False) -> ModelOutcome:
    """Return the outcome of a complete run. A private test's text and ids are left out, unless they are asked for.

    `for_python` keeps the ids and the test file's own notes, for objects that the caller inspects and nobody passes on.
    """
    tests = check_tests(run.results[0].about, run.instances, include_private_text, for_python)
    warnings = [*run.results[0].about.warnings, *merge_warnings(list_run_notices(run.summary))]
    return ModelOutcome(run.summary.model.name, all(test.passed for test in tests), tests, warnings, str(run.folder))


def check_tests(
    about: About, records: Sequence[Record], include_private_text: bool = False, for_python: bool = False
) -> list[UnitTestOutcome]:
    """Return the outcome of each of a benchmark's tests, given its scored records."""
    task = get_task_type(about)
    assert isinstance(task, UnitTesting)
    by_test = defaultdict(list)
    for record in records:
        by_test[read_case(record).test].append(record)
    outcomes = []
    for test in about.tests:
        show_text = include_private_text or not test.private or (for_python and not test.from_table)
        outcomes.append(_check_test(task, test, by_test[test.name], show_text, show_ids=show_text or for_python))
    return outcomes


def _check_test(
    task: UnitTesting, test: UnitTest, records: Sequence[Record], show_text: bool, show_ids: bool
) -> UnitTestOutcome:
    """Return one test's outcome. `records` are its cases and its controls, which are the unedited notes."""
    controls = {record.id: record for record in records if read_case(record).is_control}
    cases, failures = [record for record in records if record.id not in controls], []
    for number, record in enumerate(cases, 1):
        if record.scores[PASSED.name] == 0:
            case = read_case(record)
            id = case.id if show_ids or not test.from_table else case.row or str(number)  # older runs have no `row`
            failures.append(_make_failed_case(task, id, record, controls.get(case.control), show_text))
    n, problem = len(cases), ""
    answered = [control for control in controls.values() if task.get_answer(control)]
    is_constant = len(set(map(task.get_answer, answered))) == 1
    if not n:
        problem = "It has no cases" + (", since its edit changed no note." if test.skipped else ".")
    elif is_constant and len({control.truth for control in answered}) > 1:
        problem = "The model gave every unedited note the same answer, although their labels differ."
    passed = not problem and len(failures) / n <= test.max_failure_rate
    is_constant &= len(set(filter(None, map(task.get_answer, records)))) == 1
    details = test.max_failure_rate, test.skipped, problem, CONSTANT if passed and is_constant else ""
    return UnitTestOutcome(test.name, n, len(failures), passed, failures, *details)


def _make_failed_case(
    task: UnitTesting, id: str, record: Record, control: Record | None, show_text: bool
) -> FailedCase:
    """Describe a case that failed. Without `show_text`, only letters, classes and the kinds of check are kept."""
    case = read_case(record)
    checks = {"contains": case.contains, "not_contains": case.not_contains, "criteria": case.criteria}
    expected = [f'{kind} "{text}"' if show_text else kind for kind, texts in checks.items() for text in texts]
    answer = None
    if show_text or task.inner.has_classes:
        expected += task.list_right_answers(record, control)
        answer = None if task.inner.is_free_text else task.get_answer(record)
    reason = task.explain_failure(record, control, show_text) or "It failed under the rules of the release that ran it."
    if not show_text:
        return FailedCase(id, None, expected, answer, None, reason, case.edit.partition(" ")[0])
    note = record.instance.input
    original_note = (case.original_note or note) if case.edit else None
    if moves := case.original_letters:
        original_note = note + "".join(
            f"\n{moves[new]}. {record.options[new]}" for new in sorted(moves, key=moves.__getitem__)
        )
        note += "".join(f"\n{letter}. {text}" for letter, text in record.options.items())
    original_response = control.response if control else None
    details = case.edit, original_note, original_response, dict(case.values)
    return FailedCase(id, note, expected, answer, record.response, reason, *details)


def make_grid(models: Sequence[ModelOutcome], anchor: str = "") -> Table:
    """Return a row for each test: its name, its number of cases, and each model's outcome.

    With `anchor`, a cell with failed cases links to them, as ANCHOR-MODEL-TEST with numbers from 1.
    """
    counts: dict[str, dict[int, None]] = defaultdict(dict)  # runs with different limits have different numbers
    cells: dict[str, list[Cell]] = defaultdict(lambda: [Cell("not run", style="quiet")] * len(models))
    for column, model in enumerate(models):
        for number, test in enumerate(model.tests, 1):
            link = f"#{anchor}-{column + 1}-{number}" if anchor and (test.failures or test.problem) else ""
            cells[test.name][column] = Cell(test.cell, link=link, style="pass" if test.passed else "fail")
            counts[test.name][test.n] = None
    columns = [Column("Test"), Column("Cases", "count"), *(Column(model.model, is_name=True) for model in models)]
    return Table("", columns, [[name, tuple(counts[name]), *row] for name, row in cells.items()])


def has_hidden_failures(models: Sequence[ModelOutcome]) -> bool:
    """Return whether a failed case is shown without its note."""
    return any(failure.note is None for model in models for test in model.tests for failure in test.failures)


def describe_failures(models: Sequence[ModelOutcome], shown: int = FAILURES_SHOWN) -> Iterator[str]:
    """Yield a paragraph for each test that a model failed, with its first few failed cases."""
    for model in models:
        for test in (test for test in model.tests if not test.passed):
            title = f"{test.name}, {model.model}" if len(models) > 1 else test.name
            lines = [textwrap.fill(f"{title}: {test.sentence}", WIDTH)]
            for failure in test.failures[:shown]:
                lines += describe_case(failure)
            if len(test.failures) > shown:
                lines.append(f"  and {len(test.failures) - shown:,} more.")
            yield "\n".join(lines)


def describe_case(failure: FailedCase) -> list[str]:
    """Return the indented lines that show a failed case: its note, any edit, and what was expected and came."""
    details = [f"{name}: {value}" for name, value in failure.values.items() if value not in (failure.note or "")]
    if failure.edit:
        details.append(f"Edit: {failure.edit}")
    details.append(failure.reason)
    if failure.response and not failure.answer:
        details.append(f"Response: {failure.response}")
    place = f"case {failure.id}" if failure.id[:1].isdigit() else failure.id
    first = place if failure.note is None else failure.original_note or failure.note
    return [_wrap(first, "  - "), *(_wrap(text, "    ") for text in details)]


def _wrap(text: str, indent: str) -> str:
    """Return the text on indented lines, without its middle if it is long."""
    short = shorten_middle(" ".join(text.split()), MAX_QUOTED)
    return textwrap.fill(short, WIDTH, initial_indent=indent, subsequent_indent=" " * len(indent))
