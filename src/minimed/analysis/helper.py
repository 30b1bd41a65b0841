"""A second process for the statistics. It gets numbers and letters, never text.

Importing SciPy and scikit-learn takes seconds, and a thread would take them from the requests.
"""

import gc
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import wraps
from importlib import import_module
from typing import ParamSpec, TypeVar, cast

P = ParamSpec("P")
T = TypeVar("T")

_running: "ContextVar[subprocess.Popen[bytes] | None]" = ContextVar("helper", default=None)


@contextmanager
def helper() -> Iterator[None]:
    process = None
    if "sklearn" not in sys.modules:
        start = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
        pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
        with suppress(OSError):
            process = subprocess.Popen(
                [sys.executable, "-c", start, *sys.path], stdin=pipe, stdout=pipe, stderr=nowhere
            )
    token = _running.set(process)
    try:
        yield
    finally:
        _running.reset(token)
        if process:
            with suppress(OSError), process:
                process.kill()


def in_helper(function: Callable[P, T]) -> Callable[P, T]:
    """Run in the helper if there is one. Should that fail in any way, run here."""

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        if (process := _running.get()) and process.stdin and process.stdout:
            try:
                pickle.dump((call, args, kwargs), process.stdin)
                process.stdin.flush()
                return cast(T, pickle.load(process.stdout))
            except Exception:
                _running.set(None)
        return function(*args, **kwargs)

    return call


def serve() -> None:
    """Ends when its input does, so it never outlives a killed run."""
    gc.disable()  # nearly all that it makes lives to the end
    for module in ("sklearn.metrics", "minimed.analysis.summary"):
        import_module(module)

    while True:
        function, args, kwargs = pickle.load(sys.stdin.buffer)
        pickle.dump(function(*args, **kwargs), sys.stdout.buffer)
        sys.stdout.buffer.flush()
