"""Read and validate the YAML files that configure scenarios, juries and rubrics.

The files are only ever data. YAML tags are refused, and every scalar stays a string until a pydantic model converts it.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Annotated, Any, TypeVar

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from minimed.errors import InputError, describe_unknown_name
from minimed.files.text import MAX_NESTING, MB, fix_surrogates, read_text

FORMAT = 1  # the version that a file's optional `format` key must give
REPEATED_KEY = "is given twice"
# The most nodes that aliases may add to a file. A long text counts as one node for every NODE_CHARACTERS.
MAX_ALIASED_NODES, NODE_CHARACTERS = 200_000, 100
# The keys, each after those above it, whose text is sent to a model or a judge.
PROSE_KEY = re.compile(r"(scenario/)?(prompt|system|fields/.*/description)|criteria|axes/.*")
CUT_VALUE = 'is cut at " #", which starts a comment in YAML. Put the text in quotes or in a `|-` block.'

Text = Annotated[str, Field(pattern=r"\S")]  # not blank
# A list, which may be written as a single string.
Texts = Annotated[list[Text], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class StrictModel(BaseModel):
    """The base class of a config file's schema. It is immutable, and refuses unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)  # most commands use few of the schemas


Schema = TypeVar("Schema", bound=StrictModel)


class _TextLoader(yaml.BaseLoader):
    """A YAML loader that builds only strings, lists and mappings, so that a label `no` does not become False."""

    def construct_scalar(self, node: Any) -> str:
        return fix_surrogates(super().construct_scalar(node))

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        """Build a mapping, but refuse a repeated key. PyYAML would silently keep the last value."""
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                raise yaml.MarkedYAMLError(problem=f'"{key.value[:40]}" {REPEATED_KEY}', problem_mark=key.start_mark)
            seen.add(key.value)
        return super().construct_mapping(node, deep)


def read_config(path: Path, schema: type[Schema], *nested: type[StrictModel]) -> Schema:
    """Read a YAML file of at most 1 MB, and return it as `parse_config` does."""
    return parse_config(read_text(path, MB)[0], path, schema, *nested)


def parse_config(text: str, path: Path | str, schema: type[Schema], *nested: type[StrictModel]) -> Schema:
    """Return YAML text as an instance of `schema`, or raise InputError with its first problem.

    `path` names the file in errors. `nested` is the schema of the mappings inside it, if it has any. That is used only
    to suggest a key in place of a mistyped one.
    """
    return validate_config(_load_yaml(text, path), path, schema, *nested)


def validate_config(content: object, path: Path | str, schema: type[Schema], *nested: type[StrictModel]) -> Schema:
    """Return parsed YAML as an instance of `schema`, as `parse_config` does."""
    if not isinstance(content, dict):
        raise InputError(f"{path}: expected lines of `key: value`, with keys from: {', '.join(schema.model_fields)}.")
    if content.get("format", str(FORMAT)) != str(FORMAT):
        raise InputError(f"{path}: this minimed reads `format: {FORMAT}` only. Upgrade minimed.")
    try:
        return schema.model_validate({key: value for key, value in content.items() if key != "format"})
    except ValidationError as error:
        raise InputError(f"{path}: {_describe_first_problem(error, schema, nested)}") from None


def convert_to_text(value: object, depth: int = 0, keeps_none: bool = False) -> object:
    """Return a Python value as a YAML file would give it, with text for numbers.

    A key that is None is left out, except in a test's `expect`, where None says that a field is absent.
    """
    if depth > MAX_NESTING:
        raise InputError(f"The dict is nested deeper than the limit of {MAX_NESTING}.")
    if isinstance(value, Mapping):
        return {
            str(key): "" if inner is None else convert_to_text(inner, depth + 1, keeps_none=key == "expect")
            for key, inner in value.items()
            if inner is not None or keeps_none
        }
    if isinstance(value, list | tuple | range):
        return [convert_to_text(inner, depth + 1) for inner in value]
    return str(value) if isinstance(value, int | float | Path | date) else value


def find_values_truncated_by_comments(path: Path) -> list[str]:
    """Describe each unquoted value that is ended by a `#` with no space after it, as in "bed #B".

    This is for a file in which any value may be clinical text.
    """
    text = read_text(path, MB)[0]
    ends = (e.end_mark for e in yaml.parse(text, _TextLoader) if isinstance(e, yaml.ScalarEvent) and not e.style)
    cut = re.compile(r"[ \t]+#[^\s#]")
    return [f"Line {end.line + 1} of the file {CUT_VALUE}" for end in ends if end and cut.match(text, end.index)]


def _find_cut_lines(node: yaml.Node, text: str, key: str = "", indent: int = 0) -> Iterator[int]:
    """Yield the line of each unquoted value whose comment may be the rest of its text.

    That is "#4" after any value. After prose it is any comment, except one that is set off in the usual way, by two
    spaces before the `#` and one after it. `key` is the path to the node, and `indent` is the column of its last key.
    """
    if isinstance(node, yaml.MappingNode):
        for name, value in node.value:
            yield from _find_cut_lines(value, text, f"{key}/{name.value[:100]}".lstrip("/"), name.start_mark.column)
    elif isinstance(node, yaml.SequenceNode):
        for item in node.value:
            yield from _find_cut_lines(item, text, key, indent)
    elif isinstance(node, yaml.ScalarNode) and not node.style and node.value:
        after = text[node.end_mark.index : node.end_mark.index + 300]
        is_prose = PROSE_KEY.fullmatch(key) and (key != "criteria" or " " in node.value)  # one word names built-in ones
        rest_of_prose = rf"[ \t]#|[ \t]+#(\S|.*\{{\w)|\s*\n {{{indent + 1},}}#"
        if re.match(rest_of_prose if is_prose else r"[ \t]#\d", after):
            yield node.end_mark.line + 1


def _load_yaml(text: str, path: Path | str) -> object:
    """Parse YAML text. A syntax error becomes an InputError with a hint."""
    try:
        _check_tags_and_size(path, text)
        loader = _TextLoader(text)
        if not (root := loader.get_single_node()):
            return None
        content = loader.construct_document(root)
        if cut := next(_find_cut_lines(root, text), 0):
            raise InputError(f"{path}: Line {cut} of the file {CUT_VALUE} A comment can follow the quotes.")
        return content
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        if str(error.problem).endswith(REPEATED_KEY):
            raise InputError(f"{path}: {line}{error.problem}. Remove or rename one.") from None
        hint = (
            "Use plain spaces rather than tabs or no-break spaces, leave out any ``` fence, "
            'and put text that holds ": " or starts with "{" in quotes.'
        )
        raise InputError(f"{path}: {line}{error.problem}. {hint}") from None
    except (yaml.YAMLError, ValueError, OverflowError):
        raise InputError(f"{path}: holds characters that YAML does not allow. Save it as plain UTF-8 text.") from None


def _check_tags_and_size(path: Path | str, text: str) -> None:
    """Raise InputError if the YAML has any tag but `!!str`, or is too deep or too large with its aliases expanded."""
    anchors: dict[str | None, tuple[int, int]] = {}  # the number of nodes under each, and their depth
    open_nodes: list[tuple[str | None, int, int]] = []  # each one's anchor, and `total` and `deepest` at its start
    total = aliased = deepest = 0
    for event in yaml.parse(text, _TextLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append((event.anchor, total, deepest))
            total, deepest = total + 1, len(open_nodes)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, total_before, deepest_before = open_nodes.pop()
            anchors[anchor] = total - total_before, deepest - len(open_nodes)
            deepest = max(deepest, deepest_before)
        elif isinstance(event, yaml.ScalarEvent):
            size = 1 + len(event.value) // NODE_CHARACTERS
            anchors[event.anchor], total = (size, 0), total + size
        elif isinstance(event, yaml.AliasEvent):
            size, depth = anchors.get(event.anchor, (0, 0))
            total, aliased, deepest = total + size, aliased + size, max(deepest, len(open_nodes) + depth)
        if deepest > MAX_NESTING:
            raise InputError(f"{path}: nested deeper than the limit of {MAX_NESTING}.")
        if aliased > MAX_ALIASED_NODES:
            raise InputError(
                f"{path}: its aliases (*name) expand past the limit of {MAX_ALIASED_NODES:,} values. Use fewer of them."
            )
        if getattr(event, "tag", None) not in (None, "tag:yaml.org,2002:str"):
            raise InputError(f"{path}: YAML tags (!…) are not allowed, as this file is data only.")


def _describe_first_problem(
    error: ValidationError, schema: type[StrictModel], nested: Sequence[type[StrictModel]]
) -> str:
    """Return a message about one of pydantic's validation errors: an unknown key if there is one, or else the first."""
    problems = error.errors()
    # A mistyped key is reported as both unknown and missing. The first helps the user more.
    if unknown_key := next((problem["loc"] for problem in problems if problem["type"] == "extra_forbidden"), None):
        owner = nested[0] if len(unknown_key) > 1 else schema
        return describe_unknown_name("key", str(unknown_key[-1]), owner.model_fields)
    first = problems[0]
    location = "".join(f"{part + 1 if isinstance(part, int) else part}: " for part in first["loc"])
    if isinstance(first["input"], str) and not first["input"].strip():
        return f"{location}is blank. Give it a value."
    return f"{location}{first['msg'].removeprefix('Value error, ')}."
