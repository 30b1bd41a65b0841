"""Scenario, jury and rubric files: YAML that is only ever data."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from minimed.errors import InputError, describe_unknown
from minimed.files.text import MAX_NESTING, MB, fix_surrogates, read_text

FORMAT = 1


class StrictModel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


Schema = TypeVar("Schema", bound=StrictModel)


class _TextLoader(yaml.BaseLoader):
    """Builds only text, lists and mappings, so a label `no` stays "no"."""

    def construct_scalar(self, node: Any) -> str:
        return fix_surrogates(super().construct_scalar(node))

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                raise yaml.MarkedYAMLError(problem=f'"{key.value[:40]}" is given twice', problem_mark=key.start_mark)
            seen.add(key.value)
        return super().construct_mapping(node, deep)


def read_config(path: Path, schema: type[Schema], *nested: type[StrictModel]) -> Schema:
    return parse_config(read_text(path, MB)[0], path, schema, *nested)


def parse_config(text: str, path: Path | str, schema: type[Schema], *nested: type[StrictModel]) -> Schema:
    content = _load_yaml(text, path)
    if not isinstance(content, dict):
        raise InputError(f"{path}: expected lines of `key: value`, with keys from: {', '.join(schema.model_fields)}.")
    if content.pop("format", str(FORMAT)) != str(FORMAT):
        raise InputError(f"{path}: this minimed reads `format: {FORMAT}` only. Upgrade minimed.")
    try:
        return schema.model_validate(content)
    except ValidationError as error:
        raise InputError(f"{path}: {_describe_first_problem(error, schema, nested)}") from None


def find_values_cut_by_comments(path: Path) -> list[str]:
    """A warning for each unquoted value that a `#` ends, where that may have been meant as text."""
    text, warnings, key = read_text(path, MB)[0], [], ""
    for event in yaml.parse(text, _TextLoader):
        if not isinstance(event, yaml.ScalarEvent) or not event.end_mark:
            continue
        after = text[event.end_mark.index : event.end_mark.index + 200]
        ends_prompt = key == "prompt" and re.match(r"[ \t]*(\n[ \t]+)?#", after)
        if not event.style and (ends_prompt or re.match(r"[ \t]+#[^\s#]", after)):
            warnings.append(
                f'Line {event.end_mark.line + 1} of the file is cut at " #", which starts a comment in YAML. '
                "To keep the rest, put the text in quotes or in a `|-` block."
            )
        key = event.value
    return warnings


def _load_yaml(text: str, path: Path | str) -> object:
    try:
        _check_tags_and_depth(path, text)
        return yaml.load(text, _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        hint = (
            "Use plain spaces rather than tabs or no-break spaces, leave out any ``` fence, "
            'and put text that holds ": " or starts with "{" in quotes.'
        )
        raise InputError(f"{path}: {line}{error.problem}. {hint}") from None
    except (yaml.YAMLError, ValueError, OverflowError):
        raise InputError(f"{path}: holds characters that YAML does not allow. Save it as plain UTF-8 text.") from None


def _check_tags_and_depth(path: Path | str, text: str) -> None:
    depth = 0
    for event in yaml.parse(text, _TextLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
        if isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
        if depth > MAX_NESTING:
            raise InputError(f"{path}: nested deeper than the limit of {MAX_NESTING}.")
        if getattr(event, "tag", None) not in (None, "tag:yaml.org,2002:str"):
            raise InputError(f"{path}: YAML tags (!…) are not allowed, as this file is data only.")


def _describe_first_problem(
    error: ValidationError, schema: type[StrictModel], nested: Sequence[type[StrictModel]]
) -> str:
    problems = error.errors()
    # A mistyped key also shows as a missing one, and is the better clue.
    if unknown_key := next((problem["loc"] for problem in problems if problem["type"] == "extra_forbidden"), None):
        owner = nested[0] if len(unknown_key) > 1 else schema
        return describe_unknown("key", str(unknown_key[-1]), owner.model_fields)
    first = problems[0]
    location = "".join(f"{part + 1 if isinstance(part, int) else part}: " for part in first["loc"])
    if isinstance(first["input"], str) and not first["input"].strip():
        return f"{location}is blank. Give it a value."
    return f"{location}{first['msg'].removeprefix('Value error, ')}."
