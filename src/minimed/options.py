"""The options as people give them, checked on their way to Settings."""

import inspect
import math
import os
from collections.abc import Callable, Mapping, Sequence
from inspect import Parameter
from pathlib import Path
from typing import Any, TypedDict, TypeVar

from minimed.errors import InputError, describe_unknown
from minimed.pairs import parse_parameters, parse_prices
from minimed.settings import MetricChoice, Model, ProgressCallback, Settings

Function = TypeVar("Function", bound=Callable[..., Any])

COUNTS = ("limit", "truncate", "max_tokens", "concurrency")
SECONDS = ("timeout", "patience")
PATHS = ("jury", "out")
LISTS = ("judges", "allow_hosts", "metrics")


class _SourceOptions(TypedDict, total=False):
    """None stands for the default."""

    data: Any  # a path, or a pandas DataFrame
    subset: str | None
    limit: int | None
    truncate: int | None
    skip_bad_rows: bool | None
    cluster: str | None
    offline: bool | None
    progress: ProgressCallback | None


class DataOptions(_SourceOptions, total=False):
    """What `load` takes."""

    by: str | Sequence[str] | None


class AuditOptions(_SourceOptions, total=False):
    """What `audit` takes."""

    base_url: str | None
    judges: Model | Sequence[Model] | None
    judge_base_url: str | None
    jury: str | Path | None
    rubric: str | Path | None
    prices: Mapping[str, tuple[float, float]] | None
    concurrency: int | None
    timeout: float | None
    patience: float | None
    out: str | Path | None
    no_cache: bool | None
    ask_again: bool | None
    floor_rejected: bool | None
    allow_hosts: str | Sequence[str] | None


class GradingOptions(DataOptions, AuditOptions, total=False):
    """What `score` takes."""

    metrics: MetricChoice | Sequence[MetricChoice] | None


class Options(GradingOptions, total=False):
    """What `evaluate` takes."""

    reasoning: bool | None
    max_tokens: int | None
    probabilities: bool | None
    system: str | None
    params: Mapping[str, Any] | None


def accept_options(options: type) -> Callable[[Function], Function]:
    """Spells `**options` out in a function's signature. Editors read its annotation, but notebooks read this."""

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        *fixed, _ = signature.parameters.values()
        named = [Parameter(name, Parameter.KEYWORD_ONLY, default=None) for name in options.__annotations__]
        function.__signature__ = signature.replace(parameters=[*fixed, *named])  # type: ignore[attr-defined]
        return function

    return decorate


def parse_settings(options: Mapping[str, Any]) -> Settings:
    """Check keyword options, and accept the looser forms that people type."""
    given = {name: _setting(name, value) for name, value in options.items() if value is not None}
    if isinstance(given.get("data"), list):
        given["rows"] = given.pop("data")
    allowed = [*given.get("allow_hosts", ()), os.environ.get("MINIMED_ALLOW_HOSTS", "")]
    given["allow_hosts"] = " ".join(allowed).replace(",", " ").split()
    return Settings(**given)


def _setting(name: str, value: Any) -> Any:
    known = list(Options.__annotations__)
    flag = f"--{name.replace('_', '-')}"
    if name not in known:
        raise InputError(describe_unknown("option", name, known))
    if name in COUNTS and not (isinstance(value, int) and value > 0):
        raise InputError(f"{flag} must be a whole number above 0.")
    if name in SECONDS and not (isinstance(value, int | float) and 0 < value < math.inf):
        raise InputError(f"{flag} must be a number of seconds above 0.")
    if name == "subset" and value != "helm":
        raise InputError(describe_unknown("subset", str(value), ["helm"]))
    if name in ("by", "cluster"):
        return _columns(flag, value) if name == "by" else _columns(flag, [value])[0]
    if name == "system" and not (isinstance(value, str) and value.strip()):
        raise InputError("--system is blank. Give it the text, or leave it out.")
    if name == "params":
        return parse_parameters(value)
    if name == "prices":
        return parse_prices(value)
    if name == "data":
        return parse_table_source(name, value)
    if name in PATHS:
        return Path(value).expanduser()
    if name == "metrics" and isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    if name in LISTS and not isinstance(value, list | tuple | set):
        return [value]
    return value


def parse_table_source(name: str, value: Any) -> Path | list[dict[str, Any]]:
    """A path, or the rows of a pandas DataFrame, which is known without importing pandas."""
    if isinstance(value, str | os.PathLike):
        return Path(value).expanduser()
    if not all(hasattr(value, member) for member in ("columns", "index", "notna", "to_dict")):
        raise InputError(f"`{name}` must be a path or a pandas DataFrame.")
    if named := [level for level in value.index.names if level is not None and level not in value.columns]:
        value = value.reset_index(named)
    if not value.columns.is_unique:
        raise InputError(f"`{name}` has two columns of one name. Rename or drop one.")
    return list(value.astype(object).where(value.notna(), None).to_dict("records"))


def _columns(flag: str, value: Any) -> list[str]:
    names = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(name, str) and name.strip() for name in names):
        raise InputError(f"{flag} must be the name of a column.")
    return [name.strip() for name in names]
