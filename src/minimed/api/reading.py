"""What finished runs show."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from minimed.errors import file_errors

if TYPE_CHECKING:
    from minimed.analysis.comparison import Comparison
    from minimed.store.run import Run


def compare(*runs: Run | str | Path, metric: str | None = None, require_no_worse: float | None = None) -> Comparison:
    """Each later run minus each earlier one, on the main metric unless another is named."""
    from minimed.analysis.comparison import compare_runs
    from minimed.importers.stored import open_comparable

    with file_errors():
        return compare_runs([open_comparable(run) for run in runs], metric, margin=require_no_worse)
