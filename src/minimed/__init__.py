"""minimed scores language models on MedHELM's benchmarks, and on your own clinical notes.

Start with `evaluate`, which runs a model, and `compare`, which says whether one run is better than another.
`run_tests` unit-tests a model on synthetic notes. The names in `__all__` are the whole public interface.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from minimed.version import __version__

if TYPE_CHECKING:
    from minimed.api.judge_checks import audit, calibrate
    from minimed.api.loading import Suite, load
    from minimed.api.results import compare, write_report
    from minimed.api.running import evaluate, score
    from minimed.api.unit_tests import list_tests, run_tests
    from minimed.benchmarks.clear import CLEAR
    from minimed.benchmarks.mtsamples import MTSamplesProcedures, MTSamplesReplicate
    from minimed.benchmarks.shc import SHCBMT, SHCSequoia
    from minimed.errors import IncompleteRun, InputError, MinimedError, Retry
    from minimed.judge_checks.audit import Audit
    from minimed.judge_checks.calibration import Calibration
    from minimed.results.compare.compare import Comparison
    from minimed.scenarios.rows import RowScenario
    from minimed.store.run import Run
    from minimed.types import Benchmark, Client, Completion, Grade, Instance, Metric, Request, Scenario, Score
    from minimed.unit_tests.results import UnitTestResult

__all__ = [
    "CLEAR",
    "SHCBMT",
    "Audit",
    "Benchmark",
    "Calibration",
    "Client",
    "Comparison",
    "Completion",
    "Grade",
    "IncompleteRun",
    "InputError",
    "Instance",
    "MTSamplesProcedures",
    "MTSamplesReplicate",
    "Metric",
    "MinimedError",
    "Request",
    "Retry",
    "RowScenario",
    "Run",
    "SHCSequoia",
    "Scenario",
    "Score",
    "Suite",
    "UnitTestResult",
    "__version__",
    "audit",
    "calibrate",
    "compare",
    "evaluate",
    "list_tests",
    "load",
    "run_tests",
    "score",
    "write_report",
]

# Each name is imported when it is first used. The command imports this file before it can handle Ctrl-C.
_NAMES_BY_MODULE = {
    "minimed.results.compare.compare": ("Comparison",),
    "minimed.judge_checks.audit": ("Audit",),
    "minimed.judge_checks.calibration": ("Calibration",),
    "minimed.unit_tests.results": ("UnitTestResult",),
    "minimed.api.judge_checks": ("audit", "calibrate"),
    "minimed.api.loading": ("Suite", "load"),
    "minimed.api.results": ("compare", "write_report"),
    "minimed.api.running": ("evaluate", "score"),
    "minimed.api.unit_tests": ("list_tests", "run_tests"),
    "minimed.errors": ("IncompleteRun", "InputError", "MinimedError", "Retry"),
    "minimed.benchmarks.clear": ("CLEAR",),
    "minimed.benchmarks.mtsamples": ("MTSamplesProcedures", "MTSamplesReplicate"),
    "minimed.benchmarks.shc": ("SHCBMT", "SHCSequoia"),
    "minimed.scenarios.rows": ("RowScenario",),
    "minimed.store.run": ("Run",),
    "minimed.types": (
        "Benchmark",
        "Client",
        "Completion",
        "Grade",
        "Instance",
        "Metric",
        "Request",
        "Scenario",
        "Score",
    ),
}


def __getattr__(name: str) -> Any:
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module 'minimed' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
