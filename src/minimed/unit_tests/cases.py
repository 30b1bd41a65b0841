"""Expand a file's tests into cases, and gather those in one benchmark.

A test starts from notes: its own, with their slots filled, or the scenario's instances. Each note is then edited, if
the test has an edit, and given what the test expects. Whatever is wrong with a test is refused here.
"""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice, product

from minimed.data.tables.rows import normalize_label
from minimed.data.templates import fill_template
from minimed.errors import InputError, describe_unknown_name
from minimed.formatting import join_truncated, join_words
from minimed.options import Options
from minimed.scenarios.provenance import add_checksum
from minimed.scenarios.rows import look_up_label
from minimed.scenarios.selection import apply_selection, sample_like_helm
from minimed.tasks.choice.option_rows import shuffle_options
from minimed.tasks.extraction.requests import describe_type
from minimed.tasks.extraction.task import Extraction, dump_values
from minimed.tasks.task import TaskType
from minimed.types import About, Benchmark, Funnel, Instance, UnitTest, digest
from minimed.unit_tests.edits import MAX_CHARACTERS, TOO_LONG
from minimed.unit_tests.scenario import ScenarioUnderTest
from minimed.unit_tests.schema import Definition, Expectation, UnitTestFile
from minimed.unit_tests.slots import Slots
from minimed.unit_tests.task import Case

log = logging.getLogger("minimed")

MAX_CASES = 100_000
EXTRA_CONTROLS = 5


@dataclass(frozen=True)
class _Note:
    """A note before any edit."""

    id: str  # within its test
    instance: Instance
    shuffled: Instance | None  # the instance with its options reordered, if the test's edit does that
    values: Mapping[str, str]  # by slot
    prompt_values: Mapping[str, str]  # those of them that the scenario's prompt uses
    labels: Mapping[str, str]  # the letter for each label that the scenario accepts
    row: str = ""  # where it stands in the scenario's data, if it came from there


def make_test_benchmark(file: UnitTestFile, only: Sequence[str], options: Options) -> Benchmark:
    """Return a benchmark of the cases of the named tests, or of all tests. It may have no instances."""
    if (options.data or options.subset) and all(t.notes is not None for t in file.tests.values()):
        raise InputError(
            f"{file.location}: every test has its own `notes`, so --data and --subset would do nothing. "
            "Leave them out, or write a test without `notes`."
        )
    tests, builder = file.select(only), _CaseBuilder(ScenarioUnderTest(file, options), options)
    for test in tests:  # all are checked before any case is made
        with _naming_test(test):
            builder.check_test(test)
    descriptions = []
    for test in tests:
        with _naming_test(test):
            descriptions.append(builder.add_test(test, file.synthetic))
    benchmark = _gather(file, descriptions, builder)
    for warning in benchmark.about.warnings:
        log.warning("%s", warning)
    return add_checksum(apply_selection(benchmark, Options(truncate=options.truncate)))


@contextmanager
def _naming_test(test: Definition) -> Iterator[None]:
    """Put the file and the test's name before the message of any InputError in the block."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{test.location}: {error}") from None


def _gather(file: UnitTestFile, tests: Sequence[UnitTest], builder: "_CaseBuilder") -> Benchmark:
    """Return the benchmark of the instances that were built. It is private if any of its tests is."""
    scenario, instances, first = builder.scenario, builder.instances, builder.scenario.first_benchmark
    about = About(
        # Choosing other tests with --only leaves this hash as it is, so that one folder can serve every choice.
        data_hash=digest(repr(replace(test, location="")) for test in file.tests.values()),
        private=any(test.private for test in tests),
        credit=first.about.credit,
        funnel=Funnel(read=len(instances)),
        warnings=(*scenario.warnings, *builder.warnings),
        limit=builder.options.limit if builder.is_limited else None,
        max_tokens=first.about.max_tokens,
        estimated_tokens=first.about.estimated_tokens,
        classes=first.about.classes,
        task=first.about.task,
        extraction=first.about.extraction,
        tests=tuple(tests),
    )
    letters = dict.fromkeys(sorted({letter for instance in instances for letter in instance.options}), "")
    return Benchmark(re.sub(r"[^\w.-]+", "_", file.name), instances, letters, about, system=first.system)


class _CaseBuilder:
    """Collects the cases and controls of one test after another."""

    def __init__(self, scenario: ScenarioUnderTest, options: Options) -> None:
        self.scenario, self.options = scenario, options
        self.instances: list[Instance] = []
        self.characters = 0  # in the prompts of the cases so far
        self.planned_cases, self.planned_characters = 0, 0.0  # at most, and without a table's own prompts
        self.slots: dict[str, Slots] = {}  # by test
        self.is_limited = False  # whether --limit has left out any note
        self.warnings: list[str] = []

    def check_test(self, test: Definition) -> None:
        """Check a test's slots, and refuse it if its cases would be too many or too long. None of them is made."""
        if test.notes is None:
            slots, limit = Slots(test, (), ""), None  # the tables have been sampled already
            counts = {"": sum(len(table.instances) for table in self.scenario.tables)}
        else:
            slots, limit, counts = self._read_slots(test), self.options.limit, Counter(test.notes)
        self.slots[test.name] = slots
        for note, copies in counts.items():
            cases = max(copies, 1) * slots.count_combinations(note)
            self.planned_cases += cases
            if self.planned_cases > MAX_CASES:
                raise InputError(
                    f"brings the cases past the limit of {MAX_CASES:,}. Use fewer notes or values. "
                    "For a large table, use --limit."
                )
            self.planned_characters += slots.measure(note, cases, limit)
            if self.planned_characters > MAX_CHARACTERS:
                raise InputError(TOO_LONG)
        if unused := [name for name in test.values if name not in slots.used]:
            self.warnings.append(f'The test "{test.name}" never uses its values of {join_truncated(unused)}.')

    def _read_slots(self, test: Definition) -> Slots:
        """Return the slots of a test that has its own notes. Refuse it if it lacks a value that the prompt needs."""
        required, optional, template = list(self.scenario.open_arguments), [], ""
        if all(test.values.get(name) for name in required):
            arguments = {name: test.values[name][0] for name in required}
            prompt, template = self.scenario.get_prompt(arguments), self.scenario.get_template(arguments)
            required, optional = [*required, *prompt.required], list(prompt.optional)
        if missing := [f"{{{name}}}" for name in dict.fromkeys(required) if name not in test.values]:
            raise InputError(f"The scenario's prompt needs {join_words(missing)}. Add that to `values`.")
        read = {*required, *optional}
        return Slots(test, [name for name in test.values if name in read], template)

    def add_test(self, test: Definition, is_synthetic: bool) -> UnitTest:
        """Add a test's cases and controls to `instances`, and return its description."""
        from_table = test.notes is None
        notes = self._list_table_notes(test, self.scenario.tables) if from_table else self._list_own_notes(test)
        controls: dict[str, Instance] = {}  # by their prompt
        skipped = 0
        for note in notes:
            if not (edited := _edit(test, note, self.options.truncate)):
                skipped += 1
                continue
            case = self._make_case(test, note, edited)
            if test.needs_controls:
                case = replace(case, control=_add_control(controls, test, note).id)
            elif test.edit and test.edit.repeat:  # both responses must be as expected
                self._add(_make_case_instance(note.instance, note, case))
                case = replace(case, id=f"{case.id} (again)")
            self._add(_make_case_instance(edited, note, case))
        # If the edited notes all have one label, a constant model would look right. Other notes expose it.
        if from_table and len(labels := {control.truth for control in controls.values()}) == 1:
            all_notes = self._list_table_notes(test, self.scenario.whole_tables)
            for note in islice((note for note in all_notes if note.instance.truth not in labels), EXTRA_CONTROLS):
                _add_control(controls, test, note)
        self.instances += controls.values()
        if from_table:
            adds_text = bool(test.edit and (test.edit.append or test.edit.prepend or test.edit.replace))
            is_private = any(table.about.private for table in self.scenario.tables) or (adds_text and not is_synthetic)
        else:
            is_private = not is_synthetic
        has_criteria = bool(test.checks and test.checks.criteria)
        return UnitTest(test.name, test.max_failure_rate, skipped, has_criteria, from_table, is_private)

    def _add(self, instance: Instance) -> None:
        """Add a case. Raise InputError once the prompts, which include those of any table, are too long in total."""
        self.characters += len(instance.prompt)
        if self.characters > MAX_CHARACTERS:
            raise InputError(TOO_LONG)
        self.instances.append(instance)

    def _list_own_notes(self, test: Definition) -> Iterator[_Note]:
        """Yield a test's notes, each with every combination of its values. `--limit` takes a sample of them."""
        slots, is_shuffled = self.slots[test.name], bool(test.edit and test.edit.shuffle_options)
        count = sum(map(slots.count_combinations, test.notes or ()))
        numbers = set(sample_like_helm(range(count), self.options.limit or count))
        self.is_limited |= len(numbers) < count
        expanded = ((note, values) for note in test.notes or () for values in slots.combine_values(note))
        for number, (template, values) in enumerate(expanded):
            if number not in numbers:
                continue
            text, prompt_values = fill_template(template, values), {name: values[name] for name in slots.in_prompt}
            instance = self.scenario.make_instance(text, prompt_values)
            shuffled = self.scenario.make_instance(text, prompt_values, shuffled=True) if is_shuffled else None
            labels = self.scenario.get_prompt(prompt_values).labels
            yield _Note(str(number + 1), instance, shuffled, values, prompt_values, labels)

    def _list_table_notes(self, test: Definition, tables: Sequence[Benchmark]) -> Iterator[_Note]:
        """Yield these tables' instances, each with every combination of the values that the edit uses."""
        scenario, combinations = self.scenario, list(self.slots[test.name].combine_values(""))
        labels = scenario.table_labels if test.answers else {}
        shuffled = scenario.shuffled_instances if test.edit and test.edit.shuffle_options else {}
        for table in tables:
            self.is_limited |= bool(table.about.limit)
            prefix = f"{table.about.part or table.name}/" if len(tables) > 1 else ""
            for instance, (number, values) in product(table.instances, enumerate(combinations, 1)):
                suffix = f" ({number})" if len(combinations) > 1 else ""
                id, row = (prefix + name + suffix for name in (instance.id, scenario.rows[table.name][instance.id]))
                yield _Note(id, instance, shuffled.get((table.name, instance.id)), values, {}, labels, row)

    def _make_case(self, test: Definition, note: _Note, edited: Instance) -> Case:
        """Return what a test expects of one note. Refuse an expectation that does not suit the scenario."""
        task, classes = self.scenario.first_benchmark.task, self.scenario.first_benchmark.about.classes
        expected_fields = _read_fields(test, note.values, task)
        if task.is_free_text and not test.checks and not (test.needs_controls and test.edit and test.edit.repeat):
            raise InputError(
                "The scenario's responses are free text, so they have no answer to compare. "
                "Write `expect` with `contains`, `not_contains` or `criteria`."
            )

        def fill(texts: Sequence[str]) -> list[str]:
            filled = list(dict.fromkeys(fill_template(text, note.values).strip() for text in texts))
            if not all(filled):
                raise InputError("A blank value leaves `expect` empty. Remove that value.")
            return filled

        checks = {name: fill(texts) for name, texts in test.checks or ()}
        answers = [_read_answer(text, note, classes) for text in fill(test.answers)]
        return Case(
            test.name,
            note.id,
            answers=expected_fields or list(dict.fromkeys(answers)),
            edit=test.edit.describe(note.values) if test.edit else "",
            original_note=note.instance.input if edited.input != note.instance.input else "",
            original_letters=shuffle_options(note.instance.options) if note.shuffled else {},
            values=note.prompt_values,
            row=note.row,
            contains=checks.get("contains", ()),
            not_contains=checks.get("not_contains", ()),
            criteria=checks.get("criteria", ()),
        )


def _edit(test: Definition, note: _Note, truncate: int | None) -> Instance | None:
    """Return the instance with the test's edit made, or None if the model would see no change."""
    instance = note.instance
    if not test.edit:
        return instance
    if test.edit.repeat:
        return replace(instance, trial=1)
    start, end = instance.span or (0, len(instance.prompt))
    text = test.edit.apply(instance.input, note.values)
    if note.shuffled:
        return note.shuffled if note.shuffled.prompt != instance.prompt else None
    if text[:truncate] == instance.input[:truncate]:
        return None
    prompt = instance.prompt[:start] + text + instance.prompt[end:]
    return replace(instance, prompt=prompt, span=(start, start + len(text)))


def _read_fields(test: Definition, values: Mapping[str, str], task: TaskType) -> list[str]:
    """Return the values that a test expects of an extraction as a list of one answer, or else an empty list."""
    readers = task.test_readers if isinstance(task, Extraction) else {}
    if readers and test.answers:
        raise InputError(f"The scenario extracts fields. Write `expect` as {{{next(iter(readers))}: VALUE}}.")
    expected = {}
    for name, texts in test.fields.items():
        if name not in readers:
            raise InputError(f"expect: {describe_unknown_name('key', name, [*readers, *Expectation.model_fields])}")
        reader = readers[name]
        expected[name] = reader.read_json([fill_template(text, values) for text in texts if text != "~"])  # YAML's null
        if not reader.is_valid(expected[name]):
            raise InputError(f"`expect` has a value of {name} that is not {describe_type(reader.definition)}.")
    return [dump_values(expected)] if expected else []


def _read_answer(text: str, note: _Note, classes: Sequence[str]) -> str:
    """Return the letter or class that a test's `expect` names by a label, a letter or an option's text."""
    options = note.instance.options
    if not options and not classes:  # an answer of any form, such as a number
        return text
    by_letter = {normalize_label(name): name for name in (*options, *classes)}
    by_text = {normalize_label(option): letter for letter, option in options.items()}
    for names in (note.labels, by_letter, by_text):
        if (answer := look_up_label(text, names)) in (*options, *classes):
            return answer
    labels = [label for label, letter in note.labels.items() if letter in options and label not in by_letter]
    raise InputError(
        f'`expect` has "{text[:40]}", which is no option. Choose from: {", ".join([*options, *classes, *labels])}.'
    )


def _make_case_instance(edited: Instance, note: _Note, case: Case) -> Instance:
    """Return a case as an instance of the run. Its reference is its first right answer, or else the table's."""
    reference = case.answers[0] if case.answers else note.instance.reference
    moved_to = {old: new for new, old in case.original_letters.items()}
    return Instance(
        f"{case.test}/{case.id}",
        edited.prompt,
        moved_to.get(reference, reference),
        edited.span,
        options=edited.options,
        label="" if case.answers else note.instance.label,
        metadata=case.to_metadata(),
        trial=edited.trial,
    )


def _add_control(controls: dict[str, Instance], test: Definition, note: _Note) -> Instance:
    """Return the instance of an unedited note. It is added to `controls` unless one with its prompt is there."""
    control = _make_case_instance(note.instance, note, Case(test.name, note.id, is_control=True))
    return controls.setdefault(control.prompt, replace(control, id=f"{control.id} (unedited)"))
