"""Say what a model is asked for: the text of `{fields}`, the JSON schema and the token limit.

Changing the text or the limit would make every stored response to an extraction scenario out of date.
"""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from minimed.formatting import join_words
from minimed.types import FieldDefinition

FORMS = {"number": "a number", "date": "a date as YYYY-MM-DD", "text": "a short text", "list": "a list of short texts"}
MIN_MAX_TOKENS = 512
TOKENS_AROUND_OBJECT, TOKENS_AROUND_VALUE = 128, 8  # for a code fence and a sentence; for quotes and indentation
TOKENS_BY_TYPE = {"number": 8, "date": 12, "choice": 0, "text": 64, "list": 192}
CHARACTERS_PER_TOKEN = 2  # few, since drug names and codes take many tokens


def describe_fields(fields: Sequence[FieldDefinition]) -> str:
    """Return the text that replaces `{fields}` in a prompt. It names no synonym, so adding one needs no new request."""
    lines = [f"- {_quote(field.name)}: {_describe_value(field)}" for field in fields]
    return "\n".join(
        [
            "Extract these fields from the note:",
            *lines,
            "Reply with one JSON object that has these keys, and nothing else. "
            "Use null for a value that the note does not give.",
        ]
    )


def _describe_value(field: FieldDefinition) -> str:
    return f"{field.description.strip()} ({describe_type(field)})" if field.description else describe_type(field)


def describe_type(field: FieldDefinition) -> str:
    """Return what a field's value must be, such as "a number"."""
    choices = join_words(list(map(_quote, field.choices)), "or")
    return f"a list of any of {choices}" if choices and field.type == "list" else choices or FORMS[field.type]


def _quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def make_json_schema(fields: Sequence[FieldDefinition]) -> dict[str, Any]:
    """Return the schema of a response. Every key is required and may be null, as OpenAI's strict mode demands."""
    return {
        "type": "object",
        "properties": {field.name: {"anyOf": [_make_value_schema(field), {"type": "null"}]} for field in fields},
        "required": [field.name for field in fields],
        "additionalProperties": False,
    }


def _make_value_schema(field: FieldDefinition) -> dict[str, Any]:
    text = {"type": "string", "enum": list(field.choices)} if field.choices else {"type": "string"}
    others: dict[str, dict[str, Any]] = {
        "number": {"type": "number"},
        "date": {"type": "string", "format": "date"},
        "list": {"type": "array", "items": text},
    }
    return others.get(field.type, text)


def estimate_max_tokens(fields: Sequence[FieldDefinition], references: Iterable[str]) -> int:
    """Return a token limit that fits a value for every field, and the longest of the references.

    A long reference doubles the limit, rather than setting it. The limit is part of each request, so it must rarely
    change when a row is added.
    """
    limit = TOKENS_AROUND_OBJECT
    for field in fields:
        characters = len(field.name) + max(map(len, field.choices), default=0)
        limit += TOKENS_AROUND_VALUE + TOKENS_BY_TYPE[field.type] + characters // CHARACTERS_PER_TOKEN
    limit, longest = max(limit, MIN_MAX_TOKENS), max(map(len, references), default=0)
    while limit < TOKENS_AROUND_OBJECT + longest / CHARACTERS_PER_TOKEN:
        limit *= 2
    return limit
