"""Read and validate the YAML files that configure scenarios, juries and rubrics.

The files are only ever data. YAML tags are refused, and every scalar stays a string until a pydantic model converts it.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from itertools import chain, count
from pathlib import Path
from typing import Annotated, Any, TypeVar

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from minimed.data.text import MAX_NESTING, fix_surrogates
from minimed.errors import InputError, describe_unknown_name

FORMAT = 1  # the version that a file's optional `format` key must give
REPEATED_KEY = "is given twice"
# The most nodes that aliases may add to a file. A long text counts as one node for every NODE_CHARACTERS.
MAX_ALIASED_NODES, NODE_CHARACTERS = 200_000, 100
MAX_DICT_VALUES = 1_000_000  # in a Python dict that stands for a file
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

    def __init__(self, text: str, path: Path | str) -> None:
        super().__init__(text)
        self.path, self.depth, self.aliased = path, 0, 0
        self.extents: dict[yaml.Node, tuple[int, int]] = {}  # each node's size and height, with its aliases expanded

    def compose_node(self, parent: Any, index: Any) -> Any:
        """Parse a node. Refuse any tag but `!!str`, and a document that is too deep or too large."""
        event = self.peek_event()  # type: ignore[no-untyped-call]
        if getattr(event, "tag", None) not in (None, "tag:yaml.org,2002:str"):
            raise InputError(f"{self.path}: YAML tags (!…) are not allowed, as this file is data only.")
        self._check_depth(0)
        self.depth += 1
        node: Any = super().compose_node(parent, index)
        self.depth -= 1
        if isinstance(event, yaml.AliasEvent):
            self.aliased += self.extents.get(node, (0, 0))[0]
        elif isinstance(node, yaml.ScalarNode):
            self.extents[node] = 1 + len(node.value) // NODE_CHARACTERS, 0
        else:
            children = chain(*node.value) if isinstance(node, yaml.MappingNode) else node.value
            sizes, heights = zip((1, 0), *(self.extents.get(child, (0, 0)) for child in children), strict=True)
            self.extents[node] = sum(sizes), 1 + max(heights)
        self._check_depth(self.extents.get(node, (0, 0))[1])
        if self.aliased > MAX_ALIASED_NODES:
            limit = f"the limit of {MAX_ALIASED_NODES:,} values"
            raise InputError(f"{self.path}: its aliases (*name) expand past {limit}. Use fewer of them.")
        return node

    def _check_depth(self, height: int) -> None:
        if self.depth + height > MAX_NESTING:
            raise InputError(f"{self.path}: nested deeper than the limit of {MAX_NESTING}.")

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


def parse_config(text: str, path: Path | str, schema: type[Schema], *nested: type[StrictModel]) -> Schema:
    """Return YAML text as an instance of `schema`, or raise InputError with its first problem.

    `path` names the file in errors. `nested` is the schema of the mappings inside it, if it has any. That is used only
    to suggest a key in place of a mistyped one.
    """
    return validate_config(parse_yaml(text, path)[0], path, schema, *nested)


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


def convert_to_text(content: object) -> object:
    """Return a Python value as a YAML file would give it, with text for numbers.

    A key that is None is left out, except in a test's `expect`, where None says that a field is absent.
    """
    counter = count(1)  # a range, or a list that is used in many places, can be far larger than its memory

    def convert(value: object, depth: int, keeps_none: bool = False) -> object:
        if depth > MAX_NESTING:
            raise InputError(f"The dict is nested deeper than the limit of {MAX_NESTING}.")
        if next(counter) > MAX_DICT_VALUES:
            raise InputError(f"The dict expands past the limit of {MAX_DICT_VALUES:,} values. Use fewer of them.")
        if isinstance(value, Mapping):
            converted = {str(key): convert(inner, depth + 1, key == "expect") for key, inner in value.items()}
            return {key: "" if one is None else one for key, one in converted.items() if one is not None or keeps_none}
        if isinstance(value, list | tuple | range):
            return [convert(inner, depth + 1) for inner in value]
        return str(value) if isinstance(value, int | float | Path | date) else value

    return convert(content, 0)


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


def parse_yaml(text: str, path: Path | str) -> tuple[object, yaml.Node | None]:
    """Return YAML text's value and its tree of nodes. A syntax error becomes an InputError with a hint."""
    try:
        loader = _TextLoader(text, path)
        if not (root := loader.get_single_node()):
            return None, None
        content = loader.construct_document(root)
        if cut := next(_find_cut_lines(root, text), 0):
            raise InputError(f"{path}: Line {cut} of the file {CUT_VALUE} A comment can follow the quotes.")
        return content, root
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
