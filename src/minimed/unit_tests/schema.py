"""Read and check a test file, or a dict with the same keys. docs/unit-tests.md describes the keys for users."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Self

import yaml
from pydantic import BeforeValidator, Field, model_validator

from minimed.data.config import StrictModel, Text, Texts, convert_to_text, parse_yaml, validate_config
from minimed.data.sources.fixtures import get_bundled_folder
from minimed.data.text import MB, is_yaml, read_text
from minimed.errors import InputError, describe_unknown_name
from minimed.registry import find_name, list_featured_names
from minimed.unit_tests.edits import Edit

UnitTests = str | Path | Mapping[str, Any]  # a built-in name, a file's path, or the contents of a file
Values = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class Expectation(StrictModel):
    """A test's `expect`, where that is a mapping: checks on the words of the response."""

    contains: Texts = Field(default_factory=list)
    not_contains: Texts = Field(default_factory=list)
    criteria: Texts = Field(default_factory=list)

    @property
    def texts(self) -> list[str]:
        """The texts in it, which may have slots."""
        return [*self.contains, *self.not_contains, *self.criteria]

    @model_validator(mode="after")
    def _check_not_empty(self) -> Self:
        if not self.texts:
            raise ValueError("it checks nothing. Give `contains`, `not_contains` or `criteria`")
        return self


class _Answers(StrictModel):
    """A test's `expect`, where that is a label or a list of them."""

    expect: Annotated[Texts, Field(min_length=1)]


def _dump_records(value: object) -> object:
    """Return a list with each record, which is written as a mapping, as JSON text."""
    if not isinstance(value, list):
        return value
    return [
        json.dumps(one, ensure_ascii=False).replace('"~"', "null") if isinstance(one, dict) else one for one in value
    ]


class _FieldValues(StrictModel):
    """The part of a test's `expect` that gives the values of fields."""

    expect: dict[Text, Annotated[Values, BeforeValidator(_dump_records)]]


class _TestKeys(StrictModel):
    """The keys of one test. `expect` and `edit` have several forms each, so they are checked afterwards."""

    notes: Texts | None = None
    values: dict[Text, Values] = Field(default_factory=dict)
    expect: Any = None
    edit: Any = None
    max_failure_rate: Annotated[float, Field(ge=0, le=1)] = 0.0

    @model_validator(mode="before")
    @classmethod
    def _check_quotes(cls, keys: dict[str, Any]) -> dict[str, Any]:
        """Explain the commonest mistake: without quotes, YAML reads some notes as mappings."""
        notes = keys.get("notes")
        if any(isinstance(note, dict) for note in (notes if isinstance(notes, list) else [notes])):
            raise ValueError('put each note in quotes, since one holds ": " or starts with "{"')
        return keys


class _FileKeys(StrictModel):
    """The keys at the top of a test file."""

    scenario: Any
    synthetic: bool = False
    tests: dict[Text, Any] = Field(min_length=1)

    @model_validator(mode="after")
    def _check_scenario(self) -> Self:
        if isinstance(self.scenario, str) and not self.scenario.strip():
            raise ValueError("scenario: is blank. Give it a name, a file's path, or a scenario's keys")
        return self


@dataclass(frozen=True)
class Definition:
    """One test, as its file defines it."""

    name: str
    location: str  # the file and the test's name, for error messages
    notes: Sequence[str] | None  # None if it uses the scenario's instances
    values: Mapping[str, Sequence[str]]  # by slot
    answers: Sequence[str]  # the labels or letters that pass
    checks: Expectation | None
    edit: Edit | None
    max_failure_rate: float
    fields: Mapping[str, Sequence[str]] = field(default_factory=dict)  # the expected items, in an extraction

    @property
    def needs_controls(self) -> bool:
        """Whether each answer is compared with the answer to the unedited note, since the test expects nothing else."""
        return not (self.answers or self.checks or self.fields)


@dataclass(frozen=True)
class UnitTestFile:
    """A test file whose keys have been checked."""

    name: str  # of its run
    location: str  # what error messages call it
    folder: Path  # to which its paths are relative
    is_dict: bool  # it came from Python, and so may name a scenario that is code
    scenario: Any  # a name, a path, a mapping or an object
    synthetic: bool
    tests: Mapping[str, Definition]

    def select(self, only: Sequence[str]) -> list[Definition]:
        """Return the named tests in the file's order, or all of them if none is named."""
        if unknown := [name for name in only if name not in self.tests]:
            raise InputError(f"{self.location}: {describe_unknown_name('test', str(unknown[0]), self.tests)}")
        return [test for test in self.tests.values() if test.name in only or not only]


def read_test_file(source: UnitTests) -> UnitTestFile:
    """Return the tests of a file, of a dict, or that are built in for a scenario."""
    if isinstance(source, Mapping):
        name, location, folder = "tests", "The tests", Path()
        keys = validate_config(convert_to_text(source), location, _FileKeys)
    else:
        path = _find_path(source)
        name, location, folder = path.stem, str(source), path.parent
        text = read_text(path, MB)[0]
        content, root = parse_yaml(text, path)
        keys = validate_config(content, path, _FileKeys)
        _check_punctuation(root, text, path)
    tests = {test: _parse_test(test, its, f'{location}: test "{test[:80]}"') for test, its in keys.tests.items()}
    return UnitTestFile(name, location, folder, isinstance(source, Mapping), keys.scenario, keys.synthetic, tests)


def _find_path(source: object) -> Path:
    """Return the path of a test file, given that path or the name of built-in tests."""
    if not isinstance(source, str | Path):
        raise InputError("The tests are a file's path, a dict, or the name of a scenario with built-in tests.")
    built_in = [*list_featured_names(), "history"]
    if (name := find_name(str(source)) or str(source)) in built_in:
        return get_bundled_folder("scenarios/unit_tests") / f"{name}.tests.yaml"
    if is_yaml(source):
        return Path(source).expanduser()
    raise InputError(
        f"{source}: is no test file, whose name ends in .yaml. Tests are built in for: {', '.join(built_in)}."
    )


def _parse_test(name: str, content: object, location: str) -> Definition:
    """Check one test's keys, and return its definition."""
    keys = validate_config(content, location, _TestKeys)
    if keys.expect is None and keys.edit is None:
        raise InputError(f"{location}: checks nothing. Give it `expect`, `edit` or both.")
    answers, checks, fields = [], None, {}
    if isinstance(keys.expect, dict):
        on_text = {key: value for key, value in keys.expect.items() if key in Expectation.model_fields}
        on_fields = {key: value for key, value in keys.expect.items() if key not in on_text}
        fields = validate_config({"expect": on_fields}, location, _FieldValues).expect
        checks = validate_config(on_text, f"{location}: expect", Expectation) if on_text or not fields else None
    elif keys.expect is not None:
        answers = validate_config({"expect": keys.expect}, location, _Answers).expect
    edit = None if keys.edit is None else _parse_edit(keys.edit, f"{location}: edit")
    return Definition(name, location, keys.notes, keys.values, answers, checks, edit, keys.max_failure_rate, fields)


def _parse_edit(content: object, location: str) -> Edit:
    """Return an edit that is written as a mapping, or as a bare word if it takes no value."""
    if content in ("shuffle_options", "repeat"):
        return Edit.model_validate({content: True})
    if isinstance(content, str) and content in Edit.model_fields:
        raise InputError(f"{location}: {content} needs a value. Write {{{content}: VALUE}}.")
    if isinstance(content, str):
        raise InputError(f"{location}: {describe_unknown_name('edit', content, Edit.model_fields)}")
    return validate_config(content, location, Edit)


SPLIT = (
    "a comma inside brackets starts a new item. To keep it as text, put the item in quotes. "
    "If they are two items, put each in quotes."
)
NOT_SPLIT = "{key} is one phrase, with its comma. For several, write a list in brackets. For one, put it in quotes."
CUT = 'the text is cut at " #", which starts a comment in YAML. Put the text in quotes, with any comment after them.'
NO_COMMENT = re.compile(r"[ \t]+#[^\s#]")  # as in "bed #B"
PHRASE_KEYS, SENTENCE_KEYS = ("contains", "not_contains"), ("notes", "criteria", "append", "prepend")


def _check_punctuation(root: yaml.Node | None, text: str, path: Path) -> None:
    """Raise InputError for the first comma or `#` that YAML probably reads otherwise than its author meant.

    Without quotes, " #" starts a comment. A comma separates items inside brackets, and is plain text outside them.
    """
    for node, problem in _check_node(root, "", text, set()):
        raise InputError(f"{path}: line {node.start_mark.line + 1}: {problem}")


def _check_node(node: yaml.Node | None, key: str, text: str, seen: set[yaml.Node]) -> Iterator[tuple[yaml.Node, str]]:
    """Yield each doubtful node within this one, with its problem. `key` is the key that it stands under."""
    if node is None or node in seen:  # an alias may repeat a node
        return
    seen.add(node)
    if isinstance(node, yaml.MappingNode):
        for name, value in node.value:
            if node.flow_style and value.start_mark.index == value.end_mark.index == name.end_mark.index:  # no colon
                yield name, SPLIT
            yield from _check_node(value, str(name.value), text, seen)
    elif isinstance(node, yaml.SequenceNode):
        if node.flow_style:
            yield from ((second, SPLIT) for first, second in pairwise(node.value) if _is_split(first, second, key))
        for item in node.value:
            yield from _check_node(item, key if key in SENTENCE_KEYS else "", text, seen)
    elif _is_unquoted(node):
        end = node.end_mark.index
        # In a note, # may mean a number or a fracture. Two spaces before it mark a real comment.
        if NO_COMMENT.match(text, end) or (node.value and key in SENTENCE_KEYS and text.startswith(" #", end)):
            yield node, CUT
        elif key in PHRASE_KEYS and ", " in node.value:
            yield node, NOT_SPLIT.format(key=key)


def _is_split(first: yaml.Node, second: yaml.Node, key: str) -> bool:
    """Return whether two items look like the halves of a number such as 1,000, or of a sentence."""
    if not (_is_unquoted(first) and _is_unquoted(second)):
        return False
    has_no_space = second.start_mark.index == first.end_mark.index + 1
    if has_no_space and first.value[-1:].isdigit() and re.match(r"\d{3}(?!\d)", second.value):
        return True
    goes_on = not first.value.endswith((".", "?", "!")) and not second.value[:1].isupper()
    return key in SENTENCE_KEYS and goes_on and (first.value[:1].isupper() or second.value.endswith("."))


def _is_unquoted(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and not node.style
