"""Write a user's Python values as JSON."""

from collections.abc import Mapping
from typing import Any


def format_object(value: object) -> str:
    """Return a dict or list as JSON, with any dates, sets, dataclasses and NumPy's values. NaN and NA become null."""
    from pydantic_core import to_json

    return to_json(_simplify(value), inf_nan_mode="null", fallback=str).decode()


def _simplify(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _simplify(item) for key, item in value.items()}
    if getattr(value, "ndim", 0) or isinstance(value, list | tuple):
        return list(map(_simplify, value))
    if not isinstance(value, str) and str(value) in ("<NA>", "NaT"):
        return None
    kind = getattr(getattr(value, "dtype", None), "kind", "")
    if kind == "f":
        return float(str(value))  # by way of text, or a float32 of 38.2 would be 38.20000076293945
    return value.item() if kind in ("b", "i", "u") else value
