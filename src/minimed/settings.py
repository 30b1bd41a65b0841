"""The types and defaults that options.py shares with code that needs only a few of the options' values."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from minimed.types import Client, Instance, Metric

Model = str | Client | Callable[[str], object]
MetricChoice = str | Metric | Callable[[Instance, str], Any]
ProgressCallback = Callable[[str, int, int], None]

DEFAULT_MAX_CONCURRENCY = 16
DEFAULT_AUDIT_SIZE = 30  # instances


@dataclass(frozen=True, kw_only=True)
class DownloadSettings:
    """What a download needs to know."""

    offline: bool = False
    progress: ProgressCallback | None = None
