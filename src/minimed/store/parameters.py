"""Hide the values of request parameters, since one may be an API key or name a patient.

Only a request holds the values themselves. Everything that is stored or shown has those of `hide_parameters`.
"""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from minimed.types import digest

HASH = re.compile(r"sha256:[0-9a-f]{12}")
WORD = re.compile(r"[a-z][a-z_]{0,29}")
# The parameters, at any depth, whose value is one of a few words such as "low".
WORD_PARAMETERS = re.compile(
    r"(reasoning_)?(effort|format)|service_tier|summary|think|thinking_level|tool_choice|type|verbosity"
)
# The parameters whose value may be large. Any other long number could be a key or a record number.
LARGE_PARAMETERS = re.compile(r"(random_)?seed|num_ctx|\w+_tokens|thinking_budget")
LARGEST_HARMLESS_NUMBER = 9999
SHORTEST_SECRET = 4  # characters


def hide_parameters(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Return the parameters with a hash in place of each value that is not known to be harmless.

    Equal values get equal hashes, and a hash stays as it is.
    """
    return {
        name: value if _is_harmless(name, value) else f"sha256:{digest([value])[:12]}"
        for name, value in parameters.items()
    }


def format_parameters(parameters: Mapping[str, Any]) -> dict[str, str]:
    """Return each parameter's value as compact JSON."""
    return {name: json.dumps(value, separators=(",", ":"), sort_keys=True) for name, value in parameters.items()}


def redact_parameters(text: str, parameters: Mapping[str, Any]) -> str:
    """Replace with "…" each hidden value that a server's message repeats, also where it is JSON-escaped."""
    hidden = [value for name, value in parameters.items() if not _is_harmless(name, value)]
    for secret in sorted(_list_secrets(hidden), key=len, reverse=True):
        escaped = json.dumps(secret)[1:-1]
        for spelling in (secret, " ".join(secret.split()), escaped, escaped.replace("/", "\\/")):
            if len(spelling) >= SHORTEST_SECRET:
                text = text.replace(spelling, "…")
    return text


def _list_secrets(value: Any) -> Iterator[str]:
    """Yield the texts and numbers in a JSON value. A text's last word comes too, as the key in "Bearer KEY" does."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _list_secrets(item)
    elif not _is_harmless("", value):
        yield from (str(value), *str(value).split()[-1:])


def _is_harmless(name: str, value: Any) -> bool:
    if isinstance(value, dict):
        return all(WORD.fullmatch(key) and _is_harmless(key, item) for key, item in value.items())
    if isinstance(value, list):
        return all(_is_harmless(name, item) for item in value)
    if isinstance(value, str):
        return bool(HASH.fullmatch(value) or (WORD_PARAMETERS.fullmatch(name) and WORD.fullmatch(value)))
    return value is None or abs(value) <= LARGEST_HARMLESS_NUMBER or bool(LARGE_PARAMETERS.fullmatch(name))
