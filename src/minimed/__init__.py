"""MedHELM's benchmarks on clinical notes. The names listed here are the whole public interface."""

from typing import TYPE_CHECKING, Any

from minimed.api.judge_checks import audit, calibrate
from minimed.api.loading import Suite, load
from minimed.api.results import compare, write_report
from minimed.api.running import evaluate, score
from minimed.errors import IncompleteRun, InputError, MinimedError, Retry
from minimed.scenarios.builtin.clear import CLEAR
from minimed.scenarios.builtin.mtsamples import MTSamplesProcedures, MTSamplesReplicate
from minimed.scenarios.builtin.shc import SHCBMT, SHCSequoia
from minimed.types import Benchmark, Client, Completion, Instance, Metric, Request, Scenario, Score
from minimed.version import __version__

if TYPE_CHECKING:
    from minimed.store.run import Run

__all__ = [
    "CLEAR",
    "SHCBMT",
    "Benchmark",
    "Client",
    "Completion",
    "IncompleteRun",
    "InputError",
    "Instance",
    "MTSamplesProcedures",
    "MTSamplesReplicate",
    "Metric",
    "MinimedError",
    "Request",
    "Retry",
    "Run",
    "SHCSequoia",
    "Scenario",
    "Score",
    "Suite",
    "__version__",
    "audit",
    "calibrate",
    "compare",
    "evaluate",
    "load",
    "score",
    "write_report",
]


def __getattr__(name: str) -> Any:
    if name == "Run":  # brings in pydantic, which most commands do not need
        from minimed.store.run import Run

        return Run
    raise AttributeError(f"module 'minimed' has no attribute {name!r}")
