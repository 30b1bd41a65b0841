"""Options that are written KEY=VALUE, or given as a dict in Python."""

import json
import math
import re
from collections.abc import Mapping
from typing import Any

from minimed.errors import InputError

NAME = re.compile(r"[A-Za-z_][\w-]{0,79}")
# What minimed writes itself, with the way to change it.
RESERVED = {
    "model": "Use --model",
    "messages": "Change the scenario's prompt",
    "system": "Use --system",
    "max_tokens": "Use --max-tokens",
    "max_completion_tokens": "Use --max-tokens",
    "logprobs": "Use --probabilities",
    "stream": "Leave it out",
    "n": "Leave it out",
}


def parse_parameters(given: Any) -> dict[str, Any]:
    """Errors quote no value, which could be a key."""
    pairs = given.items() if isinstance(given, Mapping) else map(_parameter, _texts(given))
    parameters: dict[str, Any] = {}
    for name, value in pairs:
        if not isinstance(name, str) or not NAME.fullmatch(name):
            raise InputError(
                """--param: a key is a plain name. Nest with JSON, as in thinking='{"type": "disabled"}'."""
            )
        if name in RESERVED:
            raise InputError(f"--param {name}: minimed sets this itself. {RESERVED[name]}.")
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


def _texts(given: Any) -> list[str]:
    return [str(text) for text in given] if isinstance(given, list | tuple) else [str(given)]


def _parameter(text: str) -> tuple[str, Any]:
    name, _, value = (part.strip() for part in text.partition("="))
    if not name or not value:
        raise InputError("--param takes KEY=VALUE, such as temperature=0.7.")
    try:
        return name, json.loads(value)
    except (ValueError, RecursionError):
        # Sent as text, "False" would switch a thing on.
        if value.startswith(("{", "[")) or value.lower() in ("true", "false", "null") or value == "None":
            raise InputError(
                f"--param {name[:80]}: its value looks like JSON but is not. Write true and false in small letters, "
                "put names in double quotes, and the whole in single quotes."
            ) from None
        return name, value


def parse_prices(given: Any) -> dict[str, tuple[float, float]]:
    """Errors quote nothing, since a model's URL may hold a password."""
    pairs = given.items() if isinstance(given, Mapping) else (text.rpartition("=")[::2] for text in _texts(given))
    prices = {}
    for model, price in pairs:
        try:
            parts = price.replace("$", "").split(",") if isinstance(price, str) else price
            tokens_in, tokens_out = map(float, parts)
            if not (model.strip() and 0 <= tokens_in < math.inf and 0 <= tokens_out < math.inf):
                raise ValueError
        except (TypeError, ValueError, AttributeError):
            raise InputError(
                "--price takes MODEL=IN,OUT, in dollars for a million tokens, such as openai/gpt-4o=2.5,10."
            ) from None
        if model.strip() in prices:
            raise InputError("--price is given twice for one model. Give it once.")
        prices[model.strip()] = tokens_in, tokens_out
    return prices
