"""Every option of a run, as one frozen object."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from minimed.types import Client, Instance, Metric

Model = str | Client | Callable[[str], str]
MetricChoice = str | Metric | Callable[[Instance, str], Any]
ProgressCallback = Callable[[str, int, int], None]


REASONING_MAX_TOKENS = 4000


@dataclass(frozen=True, kw_only=True)
class Settings:
    data: Path | None = None
    rows: Sequence[Mapping[str, Any]] | None = field(default=None, repr=False)  # of a DataFrame given as `data`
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
    progress: ProgressCallback | None = None

    @property
    def columns(self) -> list[str]:
        return [*self.by, self.cluster] if self.cluster else list(self.by)

    def report(self, step: str, done: int, total: int) -> None:
        if self.progress:
            self.progress(step, done, total)
