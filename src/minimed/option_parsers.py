"""The types of the options' values. They accept the looser forms that people type.

A wrong value raises InputError, which pydantic lets through. No message quotes the value, which could be a key.
"""

import json
import math
import os
import re
from collections.abc import Callable, Hashable, Mapping
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    FiniteFloat,
    PlainValidator,
    ValidationError,
    ValidationInfo,
    WrapValidator,
)

from minimed.errors import InputError

MAX_TRIALS, MAX_NAME_LENGTH = 100, 60
MAX_PRICE = 1e9  # dollars for a million tokens
PARAMETER_NAME = re.compile(r"[A-Za-z_][\w-]{0,79}")
HEADER_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,79}")
RESERVED_HEADERS = ("host", "content-length", "transfer-encoding")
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


class FrameRows(list[dict[str, Any]]):
    """The rows of a pandas DataFrame."""

    frame: Any  # the DataFrame as it was given


class Template(NamedTuple):
    """A template that replaces a scenario's own."""

    name: str
    source: Path | str  # its file, or its text


def _check(message: str) -> WrapValidator:
    """Return a validator that gives `message` in place of pydantic's errors.

    The message names the option as {flag}, or as {name} for a mistake that the command line cannot make.
    """

    def validate(value: Any, handler: Callable[[Any], Any], info: ValidationInfo) -> Any:
        try:
            return handler(value.item() if getattr(value, "shape", None) == () else value)  # a NumPy number
        except ValidationError:
            name = info.field_name or ""
            raise InputError(message.format(name=f"`{name}`", flag=f"--{name.replace('_', '-')}")) from None

    return WrapValidator(validate)


def _to_list(value: Any) -> Any:
    """Accept a single item in place of a list."""
    return value if isinstance(value, list | tuple | set) else [value]


def _split_names(value: Any) -> Any:
    """Accept a list, a single item or comma-separated names."""
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else _to_list(value)


def parse_switch(name: str, value: Any) -> bool:
    """Require True or False. Python would take the text "no" for True."""
    if not isinstance(value, Hashable) or value not in (True, False):
        raise InputError(f"`{name}` must be True or False.")
    return bool(value)


def parse_table_source(name: str, value: Any) -> Path | list[dict[str, Any]]:
    """Return a path, or the rows of a pandas DataFrame. A DataFrame is recognised without importing pandas."""
    if isinstance(value, str | os.PathLike):
        return Path(value).expanduser()
    if not all(hasattr(value, member) for member in ("columns", "index", "notna", "to_dict")):
        raise InputError(f"`{name}` must be a path or a pandas DataFrame.")
    rows = FrameRows()
    rows.frame = value.copy()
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
    rows += cells.where(value.notna(), None).to_dict("records")
    return rows


def _parse_templates(given: Any) -> tuple[Template, ...]:
    """Return the templates in one or more files, or in a dict of texts or `Path`s by name."""
    if isinstance(given, Mapping):
        if not all(isinstance(name, str) and name.strip() and name.isprintable() for name in given):
            raise InputError("`prompt`: each key must be a name on one line.")
        if not all(isinstance(source, str | Path) for source in given.values()):
            raise InputError("`prompt`: each value must be a template's text, or the Path of its file.")
        return tuple(Template(name, source) for name, source in given.items())
    if not all(isinstance(file, str | os.PathLike) for file in _to_list(given)):
        raise InputError("`prompt` must be a path, a list of paths, or a dict of texts by name.")
    return tuple(Template(Path(file).stem, Path(file).expanduser()) for file in _to_list(given))


def _to_dict(given: Any, flag: str, split: Callable[[str, str], tuple[str, str, str]] = str.partition) -> Any:
    """Accept NAME=VALUE texts in place of a dict."""
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        pairs = [(name.strip(), value.strip()) for name, _, value in (split(str(one), "=") for one in _to_list(given))]
    if len({str(name).strip().lower() for name, _ in pairs}) < len(pairs):
        raise InputError(f"{flag}: a name is given twice. Give each once.")
    return dict(pairs)


def _parse_parameters(given: Any) -> dict[str, Any]:
    """Return request parameters from a dict or from KEY=VALUE texts."""
    parameters: dict[str, Any] = {}
    for name, value in _to_dict(given, "--param").items():
        value = value if isinstance(given, Mapping) else _read_parameter(name, value)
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
        try:
            parameters[name] = json.loads(json.dumps(value, allow_nan=False))
        except (TypeError, ValueError, RecursionError):
            raise InputError(f"--param {name}: its value cannot be sent as JSON. Correct it.") from None
    temperature = parameters.get("temperature", 0)
    if type(temperature) not in (int, float) or temperature < 0:
        raise InputError("--param temperature must be a number, 0 or above, such as 0.7.")
    return dict(sorted(parameters.items()))


def _read_parameter(name: str, value: str) -> Any:
    """Return the value of KEY=VALUE as JSON if it can be read so, and otherwise as text."""
    if not name or not value:
        raise InputError("--param takes KEY=VALUE, such as temperature=0.7.")
    try:
        return json.loads(value)
    except (ValueError, RecursionError):
        # Mistyped JSON must not be sent as text: a server could take the string "False" as true.
        if value.startswith(("{", "[")) or value.lower() in ("true", "false", "null") or value == "None":
            raise InputError(
                f"--param {name[:80]}: its value looks like JSON but is not. Write true and false in small letters, "
                "put names in double quotes, and the whole in single quotes."
            ) from None
        return value


def _split_price(price: Any) -> Any:
    """Accept IN,OUT in place of a pair."""
    return price.replace("$", "").split(",") if isinstance(price, str) else price


def parse_headers(given: Any, where: str = "--header") -> dict[str, str]:
    """Return the environment variable of each header, from a dict or from NAME=VARIABLE texts.

    Errors quote no variable, since people paste the value in its place.
    """
    headers = {str(name).strip(): str(variable).strip() for name, variable in _to_dict(given, where).items()}
    for name, variable in headers.items():
        if not (HEADER_NAME.fullmatch(name) and variable.isidentifier()):
            raise InputError(
                f"{where} takes NAME=VARIABLE, such as X-Api-Key=GATEWAY_KEY. "
                "Put the value in that environment variable, and write its name without $."
            )
        if name.lower() in RESERVED_HEADERS:
            raise InputError(f"{where}: minimed sets {name} itself. Leave it out.")
    return headers


def _parse_names(value: Any) -> list[str]:
    """Require a short name on one line, or a list of different ones."""
    names = [str(name).strip() for name in _to_list(value)]
    if not all(0 < len(name) <= MAX_NAME_LENGTH and name.isprintable() for name in names):
        raise InputError(f"--name takes from 1 to {MAX_NAME_LENGTH} characters, on one line.")
    if len(set(names)) < len(names):
        raise InputError("--name gives two models the same name. Give each its own.")
    return names


def find_plain_type(annotation: Any) -> Any:
    """Return a value's type without its checks and without None, or None if it may have several types."""
    if get_origin(annotation) in (Annotated, Union, UnionType):
        first, *others = get_args(annotation)
        is_single = get_origin(annotation) is Annotated or others == [type(None)]
        return find_plain_type(first) if is_single else None
    return annotation


Switch = Annotated[bool, PlainValidator(lambda value, info: parse_switch(info.field_name or "", value))]
Count = Annotated[int, Field(strict=True, gt=0), _check("{flag} must be a whole number above 0.")]
Trials = Annotated[
    int,
    Field(strict=True, gt=0, le=MAX_TRIALS),
    _check(f"--trials must be a whole number from 1 to the limit of {MAX_TRIALS}."),
]
Seconds = Annotated[float, Field(strict=True, gt=0, lt=math.inf), _check("{flag} must be a number of seconds above 0.")]
Probability = Annotated[
    float, Field(strict=True, ge=0, le=1), _check("{flag} must be a number from 0 to 1. Write 5% as 0.05.")
]
Prevalence = Annotated[
    float, Field(strict=True, gt=0, lt=1), _check("{flag} must be above 0 and below 1. Write 5% as 0.05.")
]
Text = Annotated[str, Field(strict=True), _check("{name} must be text.")]
Texts = Annotated[tuple[Text, ...], BeforeValidator(_to_list)]
Prompt = Annotated[
    str, Field(strict=True, pattern=r"\S"), _check("{flag} is blank. Give it the text, or leave it out.")
]
Word = Annotated[str, Field(strict=True, pattern=r"\S"), AfterValidator(str.strip)]
Column = Annotated[Word, _check("{flag} must be the name of a column.")]
Columns = Annotated[tuple[Column, ...], BeforeValidator(_to_list)]
Subset = Annotated[Literal["helm"], _check('Unknown subset. {flag} takes only "helm".')]
File = Annotated[Path, AfterValidator(Path.expanduser), _check("{name} must be a path.")]
Templates = Annotated[tuple[Template, ...], PlainValidator(_parse_templates)]
NameOrFile = Annotated[Annotated[str, Field(strict=True)] | File, Field(union_mode="left_to_right")]
Table = Annotated[
    Path | list[dict[str, Any]], PlainValidator(lambda value, info: parse_table_source(info.field_name or "", value))
]
Items = Annotated[tuple[Any, ...], BeforeValidator(_to_list)]
Metrics = Annotated[tuple[Any, ...], BeforeValidator(_split_names)]
Callback = Annotated[Callable[..., None], _check("{name} must be a function.")]
Names = Annotated[tuple[str, ...], BeforeValidator(_parse_names)]
Parameters = Annotated[dict[str, Any], PlainValidator(_parse_parameters)]
Headers = Annotated[dict[str, str], PlainValidator(lambda value: parse_headers(value))]
Dollars = Annotated[float, Field(ge=0, le=MAX_PRICE)]
Prices = Annotated[
    dict[Word, Annotated[tuple[Dollars, Dollars], BeforeValidator(_split_price)]],
    BeforeValidator(lambda value: _to_dict(value, "--price", str.rpartition)),  # a model's URL may hold "="
    _check("--price takes MODEL=IN,OUT, in dollars for a million tokens, such as openai/NAME=2.5,10."),
]
Thresholds = Annotated[
    dict[Word, FiniteFloat],
    BeforeValidator(lambda value: _to_dict(value, "--require")),
    _check("--require takes METRIC=VALUE, such as sensitivity=0.9."),
]
