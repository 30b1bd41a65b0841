"""Check the values of options, and accept the looser forms that people type.

Each parser takes the option's flag, for its error messages, and the value that was given. It returns the value to use,
or raises InputError.
"""

import json
import math
import os
import re
from collections.abc import Hashable, Mapping
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from minimed.errors import InputError, describe_unknown_name

MAX_TRIALS, MAX_NAME_LENGTH = 100, 60
MAX_PRICE = 1e9  # dollars for a million tokens
PARAMETER_NAME = re.compile(r"[A-Za-z_][\w-]{0,79}")
# The fields of a request's body that --param may not set, each with a hint on what to do instead.
RESERVED_PARAMETERS = {
    "model": "Use --model",
    "messages": "Change the scenario's prompt",
    "system": "Use --system",
    "max_tokens": "Use --max-tokens",
    "max_completion_tokens": "Use --max-tokens",
    "logprobs": "Use --probabilities",
    "stream": "Leave it out",
    "n": "Leave it out",
}


def parse_switch(flag: str, value: Any) -> bool:
    """Require True or False. Python would take the text "no" for True."""
    if not isinstance(value, Hashable) or value not in (True, False):
        raise InputError(f"`{_name_keyword(flag)}` must be True or False.")
    return bool(value)


def parse_text(flag: str, value: Any) -> str:
    """Require a string."""
    if not isinstance(value, str):
        raise InputError(f"`{_name_keyword(flag)}` must be text.")
    return value


def parse_texts(flag: str, value: Any) -> list[str]:
    """Require a string, or a list of them."""
    return [parse_text(flag, text) for text in parse_list(flag, value)]


def parse_function(flag: str, value: Any) -> Any:
    """Require something that can be called."""
    if not callable(value):
        raise InputError(f"`{_name_keyword(flag)}` must be a function.")
    return value


def parse_name_or_path(flag: str, value: Any) -> str | Path:
    """Require a string, which stays as it is, or a path."""
    return value if isinstance(value, str) else parse_path(flag, value)


def _name_keyword(flag: str) -> str:
    """Return an option's name in Python, for a mistake that the command line cannot make."""
    return flag.removeprefix("--").replace("-", "_")


def parse_count(flag: str, value: Any) -> int:
    """Require a whole number above 0."""
    if isinstance(value, bool) or not (isinstance(value, Integral) and int(value) > 0):
        raise InputError(f"{flag} must be a whole number above 0.")
    return int(value)


def parse_seconds(flag: str, value: Any) -> float:
    """Require a finite number above 0."""
    if isinstance(value, bool) or not (isinstance(value, int | float) and 0 < value < math.inf):
        raise InputError(f"{flag} must be a number of seconds above 0.")
    return value


def parse_path(flag: str, value: Any) -> Path:
    """Return the path, with any ~ expanded."""
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"`{_name_keyword(flag)}` must be a path.")
    return Path(value).expanduser()


def parse_list(flag: str, value: Any) -> Any:
    """Accept a single item in place of a list."""
    return value if isinstance(value, list | tuple | set) else [value]


def parse_metrics(flag: str, value: Any) -> Any:
    """Accept a list, a single metric or comma-separated names."""
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return parse_list(flag, value)


def parse_subset(flag: str, value: Any) -> str:
    """Require "helm", the only subset there is."""
    if value != "helm":
        raise InputError(describe_unknown_name("subset", str(value), ["helm"]))
    return "helm"


def parse_system_prompt(flag: str, value: Any) -> str:
    """Require text that is not blank."""
    if not (isinstance(value, str) and value.strip()):
        raise InputError(f"{flag} is blank. Give it the text, or leave it out.")
    return value


def parse_column(flag: str, value: Any) -> str:
    """Require the name of a column."""
    if not (isinstance(value, str) and value.strip()):
        raise InputError(f"{flag} must be the name of a column.")
    return value.strip()


def parse_columns(flag: str, value: Any) -> list[str]:
    """Require the name of a column, or a list of them."""
    return [parse_column(flag, name) for name in (value if isinstance(value, list | tuple) else [value])]


def parse_table_source(flag: str, value: Any) -> Path | list[dict[str, Any]]:
    """Return a path, or the rows of a pandas DataFrame. A DataFrame is recognised without importing pandas."""
    name = _name_keyword(flag)
    if isinstance(value, str | os.PathLike):
        return Path(value).expanduser()
    if not all(hasattr(value, member) for member in ("columns", "index", "notna", "to_dict")):
        raise InputError(f"`{name}` must be a path or a pandas DataFrame.")
    if index_names := [level for level in value.index.names if level is not None and level not in value.columns]:
        value = value.reset_index(index_names)
    if not value.columns.is_unique:
        raise InputError(f"`{name}` has two columns of one name. Rename or drop one.")
    cells = value.astype(object)
    for column, dtype in value.dtypes.items():
        if str(dtype).lower() in ("float32", "float[pyarrow]"):  # by way of text, or 38.2 would be 38.20000076293945
            cells[column] = (
                value[column].to_numpy("float32", na_value=math.nan).astype(str).astype(float).astype(object)
            )
    return list(cells.where(value.notna(), None).to_dict("records"))


def parse_parameters(flag: str, given: Any) -> dict[str, Any]:
    """Return request parameters from a dict or from KEY=VALUE texts.

    Errors quote no value, since it could be an API key.
    """
    pairs = given.items() if isinstance(given, Mapping) else map(_parse_parameter, _list_texts(given))
    parameters: dict[str, Any] = {}
    for name, value in pairs:
        if not isinstance(name, str) or not PARAMETER_NAME.fullmatch(name):
            raise InputError(
                """--param: a key is a plain name. Nest with JSON, as in thinking='{"type": "disabled"}'."""
            )
        if name in RESERVED_PARAMETERS:
            raise InputError(f"--param {name}: minimed sets this itself. {RESERVED_PARAMETERS[name]}.")
        if name in ("extra_headers", "extra_query"):
            raise InputError(f"--param {name} is an option of OpenAI's SDK, and does nothing here. Leave it out.")
        # Gemini's API is the one that reads a field of this name.
        if name == "extra_body" and not (isinstance(value, Mapping) and list(value) == ["google"]):
            raise InputError(
                "--param extra_body is a wrapper of OpenAI's SDK, which servers ignore. "
                "Give each of its fields as a --param of its own."
            )
        if name in parameters:
            raise InputError(f"--param {name} is given twice. Give it once.")
        try:
            parameters[name] = json.loads(json.dumps(value, allow_nan=False))
        except (TypeError, ValueError, RecursionError):
            raise InputError(f"--param {name}: its value cannot be sent as JSON. Correct it.") from None
    temperature = parameters.get("temperature", 0)
    if type(temperature) not in (int, float) or temperature < 0:
        raise InputError("--param temperature must be a number, 0 or above, such as 0.7.")
    return dict(sorted(parameters.items()))


def _list_texts(given: Any) -> list[str]:
    """Return one value, or a list of them, as a list of strings."""
    return [str(text) for text in given] if isinstance(given, list | tuple) else [str(given)]


def _parse_parameter(text: str) -> tuple[str, Any]:
    """Split KEY=VALUE into a name and a value. The value is read as JSON if it can be, and otherwise as text."""
    name, _, value = (part.strip() for part in text.partition("="))
    if not name or not value:
        raise InputError("--param takes KEY=VALUE, such as temperature=0.7.")
    try:
        return name, json.loads(value)
    except (ValueError, RecursionError):
        # Mistyped JSON must not be sent as text: a server could take the string "False" as true.
        if value.startswith(("{", "[")) or value.lower() in ("true", "false", "null") or value == "None":
            raise InputError(
                f"--param {name[:80]}: its value looks like JSON but is not. Write true and false in small letters, "
                "put names in double quotes, and the whole in single quotes."
            ) from None
        return name, value


def parse_prices(flag: str, given: Any) -> dict[str, tuple[float, float]]:
    """Return each model's dollars for a million input and output tokens, from a dict or from MODEL=IN,OUT texts.

    Errors quote nothing, since a model's URL may hold a password.
    """
    pairs = given.items() if isinstance(given, Mapping) else (text.rpartition("=")[::2] for text in _list_texts(given))
    prices = {}
    for model, price in pairs:
        try:
            parts = price.replace("$", "").split(",") if isinstance(price, str) else price
            input_price, output_price = map(float, parts)
            if not (model.strip() and 0 <= input_price <= MAX_PRICE and 0 <= output_price <= MAX_PRICE):
                raise ValueError
        except (TypeError, ValueError, AttributeError, OverflowError):
            raise InputError(
                "--price takes MODEL=IN,OUT, in dollars for a million tokens, such as openai/gpt-4o=2.5,10."
            ) from None
        if model.strip() in prices:
            raise InputError("--price is given twice for one model. Give it once.")
        prices[model.strip()] = input_price, output_price
    return prices


def parse_thresholds(flag: str, given: Any) -> dict[str, float]:
    """Return a threshold for each metric, from a dict or from METRIC=VALUE texts."""
    pairs = given.items() if isinstance(given, Mapping) else (text.partition("=")[::2] for text in _list_texts(given))
    thresholds: dict[str, float] = {}
    for name, value in pairs:
        try:
            metric, threshold = name.strip(), float(value)
            if not (metric and math.isfinite(threshold)):
                raise ValueError
        except (TypeError, ValueError, AttributeError):
            raise InputError(f"{flag} takes METRIC=VALUE, such as sensitivity=0.9.") from None
        if metric in thresholds:
            raise InputError(f"{flag} names {metric[:80]} twice. Give it once.")
        thresholds[metric] = threshold
    return thresholds


def parse_probability(flag: str, value: Any) -> float:
    """Require a number from 0 to 1."""
    if isinstance(value, bool) or not (isinstance(value, Real) and 0 <= float(value) <= 1):
        raise InputError(f"{flag} must be a number from 0 to 1. Write 5% as 0.05.")
    return float(value)


def parse_prevalence(flag: str, value: Any) -> float:
    """Require a number above 0 and below 1."""
    if parse_probability(flag, value) in (0, 1):
        raise InputError(f"{flag} must be above 0 and below 1. Write 1% as 0.01.")
    return float(value)


def parse_trials(flag: str, value: Any) -> int:
    """Require a whole number from 1 to MAX_TRIALS."""
    if parse_count(flag, value) > MAX_TRIALS:
        raise InputError(f"{flag} is past the limit of {MAX_TRIALS}.")
    return int(value)


def parse_paths(flag: str, value: Any) -> list[Path]:
    """Return a path, or a list of them, as a list."""
    return [parse_path(flag, path) for path in parse_list(flag, value)]


def parse_names(flag: str, value: Any) -> list[str]:
    """Require a short name on one line, or a list of different ones."""
    names = [name.strip() for name in _list_texts(value)]
    if not all(0 < len(name) <= MAX_NAME_LENGTH and name.isprintable() for name in names):
        raise InputError(f"{flag} takes from 1 to {MAX_NAME_LENGTH} characters, on one line.")
    if len(set(names)) < len(names):
        raise InputError(f"{flag} gives two models the same name. Give each its own.")
    return names
