"""Say what a model is asked for: the text of `{fields}`, the JSON schema and the token limit.

Changing the text or the limit would make every stored response to an extraction scenario out of date.
"""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from minimed.formatting import join_words
from minimed.types import FieldDefinition

CLOSING = (
    "Reply with one JSON object that has these keys, and nothing else. "
    "Use null for a value that the note does not give."
)
RANGES = ', or a text such as "1-2", "<1" or "2/1" if the note gives a range, a limit or a pair'
FORMS = {"date": "a date as YYYY-MM-DD", "text": "a short text", "list": "a list of short texts"}
MIN_MAX_TOKENS = 512
TOKENS_AROUND_OBJECT, TOKENS_AROUND_VALUE = 128, 8  # for a code fence and a sentence; for quotes and indentation
TOKENS_BY_TYPE = {"number": 8, "date": 12, "choice": 0, "text": 64, "list": 192, "records": 0}
RECORDS_WITH_ROOM = 8
CHARACTERS_PER_TOKEN = 2  # few, since drug names and codes take many tokens


def describe_fields(fields: Sequence[FieldDefinition]) -> str:
    """Return the text that replaces `{fields}` in a prompt. It names no synonym, so adding one needs no new request."""
    lines = ["Extract these fields from the note:"]
    for field in fields:
        lines.append(f"- {_quote(field.name)}: {_describe_value(field)}")
        lines += [f"  - {_quote(part.name)}: {_describe_value(part)}" for part in field.fields]
    return "\n".join([*lines, CLOSING])


def _describe_value(field: FieldDefinition) -> str:
    return f"{field.description.strip()} ({describe_type(field)})" if field.description else describe_type(field)


def describe_type(field: FieldDefinition) -> str:
    """Return what a field's value must be, such as "a number"."""
    if field.fields:
        return f"a list of objects with the keys {', '.join(_quote(part.name) for part in field.fields)}"
    if field.type == "number":
        return "a number" + f" in {field.unit}" * bool(field.unit) + RANGES * field.has_ranges
    choices = join_words(list(map(_quote, field.choices)), "or")
    return f"a list of any of {choices}" if choices and field.type == "list" else choices or FORMS[field.type]


def _quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def make_json_schema(fields: Sequence[FieldDefinition], max_unions: int | None) -> dict[str, Any]:
    """Return the schema of a response. Every key is required, as OpenAI's strict mode demands.

    Each value may be null, which makes it a union. If a server allows too few of those, an absent value is "" or [].
    """
    unions = len(fields) + sum(len(field.fields) for field in fields)
    return _make_object_schema(fields, has_null=max_unions is None or unions <= max_unions)


def _make_object_schema(fields: Sequence[FieldDefinition], has_null: bool) -> dict[str, Any]:
    values = {field.name: _make_value_schema(field, has_null) for field in fields}
    return {
        "type": "object",
        "properties": {name: {"anyOf": [one, {"type": "null"}]} if has_null else one for name, one in values.items()},
        "required": list(values),
        "additionalProperties": False,
    }


def _make_value_schema(field: FieldDefinition, has_null: bool) -> dict[str, Any]:
    if field.fields:
        return {"type": "array", "items": _make_object_schema(field.fields, has_null)}
    choices = [*field.choices] if has_null else [*field.choices, ""]
    text = {"type": "string", "enum": choices} if field.choices else {"type": "string"}
    if field.type == "list":
        return {"type": "array", "items": text}
    strict: dict[str, dict[str, Any]] = {"number": {"type": "number"}, "date": {"type": "string", "format": "date"}}
    return strict.get(field.type, text) if has_null and not field.has_ranges else text


def estimate_max_tokens(fields: Sequence[FieldDefinition], references: Iterable[str]) -> int:
    """Return a token limit that fits a value for every field, and the longest of the references.

    A long reference doubles the limit, rather than setting it. The limit is part of each request, so it must rarely
    change when a row is added.
    """
    limit = TOKENS_AROUND_OBJECT + sum(map(_estimate_tokens, fields))
    limit, longest = max(limit, MIN_MAX_TOKENS), max(map(len, references), default=0)
    while limit < TOKENS_AROUND_OBJECT + longest / CHARACTERS_PER_TOKEN:
        limit *= 2
    return limit


def _estimate_tokens(field: FieldDefinition) -> int:
    characters = len(field.name) + max(map(len, field.choices), default=0)
    records = RECORDS_WITH_ROOM * sum(map(_estimate_tokens, field.fields))
    return TOKENS_AROUND_VALUE + TOKENS_BY_TYPE[field.type] + characters // CHARACTERS_PER_TOKEN + records
