"""Every option of a run, as one frozen object."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from minimed.errors import InputError, unknown
from minimed.pairs import parameters_from, prices_from
from minimed.types import Client, Instance, Metric

Model = str | Client | Callable[[str], str]
MetricChoice = str | Metric | Callable[[Instance, str], Any]
Progress = Callable[[str, int, int], None]

REASONING_TOKENS = 4000

COUNTS = ("limit", "truncate", "max_tokens", "concurrency")
SECONDS = ("timeout", "patience")
PATHS = ("data", "jury", "out")
LISTS = ("judges", "allow_hosts", "metrics")


@dataclass(frozen=True, kw_only=True)
class Settings:
    data: Path | None = None
    subset: str | None = None
    limit: int | None = None
    truncate: int | None = None
    skip_bad_rows: bool = False
    by: Sequence[str] = ()
    cluster: str | None = None
    base_url: str | None = None
    reasoning: bool = False
    max_tokens: int | None = None
    probabilities: bool = False
    system: str = ""
    params: Mapping[str, Any] = field(default_factory=dict)
    judges: Sequence[Model] = ()
    judge_base_url: str | None = None
    jury: Path | None = None
    rubric: str | Path | None = None
    metrics: Sequence[MetricChoice] | None = None
    prices: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    concurrency: int | None = None
    timeout: float = 300.0
    patience: float = 30.0
    out: Path | None = None
    no_cache: bool = False
    ask_again: bool = False
    floor_rejected: bool = False
    offline: bool = False
    allow_hosts: Sequence[str] = ()
    progress: Progress | None = None

    @property
    def columns(self) -> list[str]:
        return [*self.by, self.cluster] if self.cluster else list(self.by)

    def report(self, step: str, done: int, total: int) -> None:
        if self.progress:
            self.progress(step, done, total)


def settings_from(options: dict[str, Any]) -> Settings:
    """Check keyword options, and accept the looser forms that people type."""
    given = {name: _setting(name, value) for name, value in options.items() if value is not None}
    allowed = [*given.get("allow_hosts", ()), os.environ.get("MINIMED_ALLOW_HOSTS", "")]
    given["allow_hosts"] = " ".join(allowed).replace(",", " ").split()
    return Settings(**given)


def _setting(name: str, value: Any) -> Any:
    known = [setting.name for setting in fields(Settings)]
    flag = f"--{name.replace('_', '-')}"
    if name not in known:
        raise InputError(unknown("option", name, known))
    if name in COUNTS and not (isinstance(value, int) and value > 0):
        raise InputError(f"{flag} must be a whole number above 0.")
    if name in SECONDS and not (isinstance(value, int | float) and 0 < value < math.inf):
        raise InputError(f"{flag} must be a number of seconds above 0.")
    if name == "subset" and value != "helm":
        raise InputError(unknown("subset", str(value), ["helm"]))
    if name in ("by", "cluster"):
        return _columns(flag, value) if name == "by" else _columns(flag, [value])[0]
    if name == "system" and not (isinstance(value, str) and value.strip()):
        raise InputError("--system is blank. Give it the text, or leave it out.")
    if name == "params":
        return parameters_from(value)
    if name == "prices":
        return prices_from(value)
    if name in PATHS:
        return Path(value).expanduser()
    if name == "metrics" and isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    if name in LISTS and not isinstance(value, list | tuple | set):
        return [value]
    return value


def _columns(flag: str, value: Any) -> list[str]:
    names = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(name, str) and name.strip() for name in names):
        raise InputError(f"{flag} must be the name of a column.")
    return [name.strip() for name in names]
