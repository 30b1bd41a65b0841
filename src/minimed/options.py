"""List the keyword options that each public function takes, and turn their values into Settings."""

import inspect
import logging
import os
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from inspect import Parameter
from pathlib import Path
from typing import Any, TypedDict, TypeVar

from minimed.errors import InputError, describe_unknown_name
from minimed.settings import MetricChoice, Model, ProgressCallback, Settings

log = logging.getLogger("minimed")

Function = TypeVar("Function", bound=Callable[..., Any])

# The classes into which Settings groups its options, by field name, such as "server": ServerSettings.
GROUPS: dict[str, Any] = {field.name: field.type for field in fields(Settings) if is_dataclass(field.type)}
# Each option's parser and description, by its name.
DECLARED_OPTIONS = {
    field.name: field.metadata for group in (*GROUPS.values(), Settings) for field in fields(group) if field.metadata
}


class _SourceOptions(TypedDict, total=False):
    """The options of every function that reads a scenario's data.

    These classes only say which function takes which option, and its type. settings.py declares and describes each.
    """

    data: Any  # a path, or a pandas DataFrame
    subset: str | None
    limit: int | None
    truncate: int | None
    skip_bad_rows: bool | None
    offline: bool | None
    progress: ProgressCallback | None


class DataOptions(_SourceOptions, total=False):
    """The options of `load`."""

    by: str | Sequence[str] | None
    cluster: str | None


class _RunningOptions(TypedDict, total=False):
    """The options of every function that may call a model."""

    base_url: str | None
    judges: Model | Sequence[Model] | None
    judge_base_url: str | None
    jury: str | Path | None
    prices: Mapping[str, tuple[float, float]] | None
    concurrency: int | None
    timeout: float | None
    patience: float | None
    out: str | Path | None
    no_cache: bool | None
    ask_again: bool | None
    floor_rejected: bool | None
    allow_hosts: str | Sequence[str] | None


class AuditOptions(_SourceOptions, _RunningOptions, total=False):
    """The options of `audit`."""

    cluster: str | None
    rubric: str | Path | None


class GradingOptions(DataOptions, AuditOptions, total=False):
    """The options of `score`."""

    metrics: MetricChoice | Sequence[MetricChoice] | None
    require: Mapping[str, float] | None
    threshold: float | None
    prevalence: float | None
    name: str | Sequence[str] | None


class _RequestOptions(TypedDict, total=False):
    """The options of every function that calls the model under test."""

    reasoning: bool | None
    max_tokens: int | None
    system: str | None
    params: Mapping[str, Any] | None
    fresh: bool | None
    json_schema: bool | None


class Options(GradingOptions, _RequestOptions, total=False):
    """The options of `evaluate`."""

    probabilities: bool | None
    prompt: str | Path | Sequence[str | Path] | None
    trials: int | None


class UnitTestOptions(_SourceOptions, _RunningOptions, _RequestOptions, total=False):
    """The options of `run_tests`."""


def accept_options(options: type) -> Callable[[Function], Function]:
    """Return a decorator that lists a function's `**options` in its signature and docstring.

    `options` is one of the TypedDicts above. The list is for `help()` and notebooks, and changes no call.
    """

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        *fixed, _ = signature.parameters.values()
        named = [Parameter(name, Parameter.KEYWORD_ONLY, default=None) for name in options.__annotations__]
        function.__signature__ = signature.replace(parameters=[*fixed, *named])  # type: ignore[attr-defined]
        described = [_describe_option(name) for name in DECLARED_OPTIONS if name in options.__annotations__]
        function.__doc__ = "\n".join([inspect.cleandoc(function.__doc__ or ""), "", "Options:", *described])
        return function

    return decorate


def _describe_option(name: str) -> str:
    """Return an option's entry in a docstring."""
    text = f"{name}: {DECLARED_OPTIONS[name]['description']}"
    return textwrap.fill(text, width=110, initial_indent=" " * 4, subsequent_indent=" " * 8)


def drop_unused_options(options: Mapping[str, Any], accepted: type, function: str) -> dict[str, Any]:
    """Return the options without those that only other functions take, and warn of each that is dropped."""
    unused = [name for name in options if name in DECLARED_OPTIONS and name not in accepted.__annotations__]
    for name in unused:
        if options[name]:
            log.warning("%s() ignores the option `%s`. Give it to evaluate().", function, name)
    return {name: value for name, value in options.items() if name not in unused}


def reject_other_options(options: Iterable[str], accepted: type) -> None:
    """Raise InputError for an option that is not among those of the TypedDict `accepted`."""
    if unknown := [name for name in options if name not in accepted.__annotations__]:
        raise InputError(describe_unknown_name("option", unknown[0], accepted.__annotations__))


def parse_settings(options: Mapping[str, Any], dry_run: bool = False) -> Settings:
    """Check keyword options and sort them into Settings. An option that is None keeps its default."""
    given = {name: _parse_option(name, value) for name, value in options.items() if value is not None}
    if isinstance(given.get("data"), list):  # its parser has turned a DataFrame into rows
        given["rows"] = given.pop("data")
    allowed = [*given.get("allow_hosts", ()), os.environ.get("MINIMED_ALLOW_HOSTS", "")]
    given["allow_hosts"] = " ".join(allowed).replace(",", " ").split()
    groups = {
        name: group(**{field.name: given[field.name] for field in fields(group) if field.name in given})
        for name, group in GROUPS.items()
    }
    return Settings(**groups, progress=given.get("progress"), dry_run=dry_run)


def _parse_option(name: str, value: Any) -> Any:
    """Check one option with the parser that it declares."""
    if name not in DECLARED_OPTIONS:
        raise InputError(describe_unknown_name("option", name, DECLARED_OPTIONS))
    return DECLARED_OPTIONS[name]["parse"](f"--{name.replace('_', '-')}", value)
