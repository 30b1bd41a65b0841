"""Load scenarios, metrics and models from the user's Python code, and name them by a hash of that code.

A plugin is an object in a Python file. The user names it with a spec, which is `file.py` or `file.py:name`.
"""

import dis
import re
import runpy
import sysconfig
import traceback
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import CodeType
from typing import Any

from minimed.data.text import MB, guard_read
from minimed.errors import InputError
from minimed.types import digest

PLUGIN = re.compile(r"(.+\.py)(?::(\w+))?")
LIBRARY_FOLDERS = (Path(sysconfig.get_path("stdlib")), Path(__file__).parents[1])
LIBRARY_FILE = re.compile(r"(site|dist)-packages|^<(frozen |string>)|\.px[id]$|\.pyx$")


def is_plugin(spec: str) -> bool:
    """Return whether the text has the form `file.py` or `file.py:name`. The file need not exist."""
    return bool(PLUGIN.fullmatch(spec))


def load_plugin(spec: str, default: str) -> tuple[Any, str]:
    """Run a plugin's file, and return the object that `spec` names and a name that changes whenever the file does.

    `default` is the object to take if `spec` names only a file. If the object is a class, an instance of it is
    returned.
    """
    file, name = PLUGIN.findall(spec)[0]
    path, name = Path(file).expanduser(), name or default
    with guard_read(path, 10 * MB):
        version = digest([path.read_bytes().hex()])[:8]
    try:
        plugin = runpy.run_path(str(path), run_name=f"minimed_plugin_{version}").get(name)
        plugin = plugin() if isinstance(plugin, type) else plugin
    except (Exception, SystemExit) as error:
        # The plugin has not been given any note yet, so the exception's message is safe to show.
        raise InputError(f"{path}: {describe_exception(error)} ({error}). Fix the file.") from error
    if plugin is None:
        raise InputError(f"{path}: defines no `{name}`. Define it, or name another as {path}:NAME.")
    return plugin, f"{path.stem}{'' if name == default else ':' + name}@{version}"


def make_versioned_name(function: Any) -> str:
    """Return a function's name with a hash of its code, so that an edited function counts as a new model or metric.

    A callable that has no `__code__` gets its name alone.
    """

    def list_code_parts(code: CodeType) -> list[object]:
        """Return the bytecode, names and constants of a function, including those of the functions inside it."""
        # Sets are sorted, because their order changes from one process to the next.
        constants = [sorted(map(repr, c)) if isinstance(c, frozenset) else c for c in code.co_consts]
        return [
            code.co_code.hex(),
            code.co_names,
            [list_code_parts(c) if isinstance(c, CodeType) else repr(c) for c in constants],
        ]

    name = getattr(function, "__name__", type(function).__name__).strip("<>")
    code = getattr(function, "__code__", None)
    return f"{name}@{digest(list_code_parts(code))[:8]}" if code else str(name)


def name_model(function: Any) -> str:
    """Return a function's versioned name. That of a closure or a partial also has a hash of the values bound to it.

    Only values that cannot change count, so that a function that keeps a list of its calls keeps its name.
    """
    bound: list[tuple[object, object]] = []
    while isinstance(function, partial):
        bound += [*enumerate(function.args), *sorted(function.keywords.items())]
        function = function.func
    if cells := getattr(function, "__closure__", None):
        assigned = {step.argval for step in dis.get_instructions(function) if step.opname == "STORE_DEREF"}
        for name, cell in zip(function.__code__.co_freevars, cells, strict=True):
            with suppress(ValueError):  # it has no value yet
                bound += [] if name in assigned else [(name, cell.cell_contents)]
    constants = [[name, repr(value)] for name, value in bound if _is_constant(value)]
    return make_versioned_name(function) + (f"-{digest(constants)[:6]}" if constants else "")


def _is_constant(value: object) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_constant, value))
    return isinstance(value, str | bytes | int | float | Path | re.Pattern | None)


def describe_exception(error: BaseException) -> str:
    """Return an exception's type, file and line. Its message is left out, since it may quote a note.

    The line is the last one in the user's own code, if it passed through any.
    """
    frames: list[traceback.FrameSummary] = traceback.extract_tb(error.__traceback__)
    frames = [frame for frame in frames if not _is_library(frame.filename)] or frames
    return type(error).__name__ + (f" at {Path(frames[-1].filename).name}:{frames[-1].lineno}" if frames else "")


def _is_library(file: str) -> bool:
    return bool(LIBRARY_FILE.search(file)) or any(map(Path(file).is_relative_to, LIBRARY_FOLDERS))
