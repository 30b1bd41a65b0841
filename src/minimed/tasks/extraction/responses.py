"""Find the fields in a response, which should be one JSON object but may have a code fence or words around it."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from minimed.data.tables.rows import normalize_column
from minimed.data.text import MAX_REPAIRED_CHARACTERS, repair_json
from minimed.tasks.final import find_final_answer

MAX_OBJECTS, MAX_DEPTH = 50, 10  # these bound the time that a strange response can take
STRING = r'(?<!\\)"(?:[^"\\\n]|\\.)*+"'  # to start at each escaped quote would take quadratic time
BRACE_OR_STRING = re.compile(rf"{STRING}|[{{}}]")
UNIT_KEY = re.compile(r"(.*)units?", re.IGNORECASE)
# An object is empty, or starts with a comment or a key. Any other brace belongs to the words around it.
OBJECT_START = re.compile(r"""\{\s*(?:["'}#/]|[^\W\d][\w ]{0,80}:)""")
STRING_OR_HASH_COMMENT = re.compile(rf"{STRING}|'[^'\n]*'|((?<=\s)#\s[^\n]*)")
# A value without quotes that has digits, such as 55%, <5 or 4 March 2024. The group captures it.
STRING_OR_BARE_VALUE = re.compile(
    rf"""{STRING} | '[^'\n]*'
    | (?<=:) [ ]*+ ( [<>≤≥~+\d-] [^\n"'{{}}\[\]]{{0,60}}? )
      (?= [ ]*+ (?: ,\s*+ (?: ["'}}] | [^\W\d]\w*+: ) | ,?[ ]*+ (?: [}}\n] | /[/*] ) ) )  # the next key, or an end
    """,
    re.VERBOSE,
)


def _simplify_key(key: str) -> str:
    """Return the form that "heart_rate", "heartRate" and "Heart rate:" share. Signs such as + and % count."""
    return re.sub(r"[\s_\\:*`?]|(?<=\w)[-\u2010\u2011](?=\w)", "", normalize_column(key))


def index_keys(names: Iterable[str]) -> dict[str, str]:
    """Return the fields' names by the keys that stand for them. A simplified key counts if it fits only one field."""
    exact = {normalize_column(name): name for name in names}
    fits = Counter(map(_simplify_key, exact))
    return {_simplify_key(key): name for key, name in exact.items() if fits[_simplify_key(key)] == 1} | exact


def find_name(key: str, keys: Mapping[str, str]) -> str | None:
    """Return the name of the field for which a key stands, or None. `keys` is from `index_keys`."""
    return keys.get(normalize_column(key)) or keys.get(_simplify_key(key))


def name_pairs(item: Mapping[str, Any], keys: Mapping[str, str]) -> list[tuple[str | None, Any]]:
    """Return an object's values, each with its field's name or None. A spare key for a unit joins its number."""
    pairs: list[tuple[str | None, Any]] = []
    for key, value in getattr(item, "pairs", item.items()):
        name = find_name(key, keys)
        if not name and pairs and (spare := UNIT_KEY.fullmatch(key)):
            previous, number = pairs[-1]
            is_bare_number = isinstance(number, str) and number[-1:].isdigit()
            if previous and is_bare_number and find_name(spare[1], keys) in (None, previous):
                pairs[-1] = previous, {"value": number, "unit": value}
        pairs.append((name, value))
    return pairs


class _Object(dict[str, Any]):
    """A JSON object that also keeps its pairs, since a dict hides a repeated key."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.pairs = pairs


# Numbers stay text, so that the code 250.00 is not read as 250.0.
DECODER = json.JSONDecoder(object_pairs_hook=_Object, parse_int=str, parse_float=str, parse_constant=str, strict=False)


def find_written_values(response: str, keys: Mapping[str, str]) -> dict[str, list[Any]] | None:
    """Return everything that a response gives for each field, by its name. `keys` is from `index_keys`.

    Return None if no whole object names a field. The exception is an empty object, which says that all are absent.
    An object that is announced as the final answer replaces any drafts.
    """
    return _read_objects(find_final_answer(response), keys) or _read_objects(response, keys)


def parse_json_text(text: str) -> Any:
    """Return the list or object that a text holds, repaired if need be. Return None if it has no whole one."""
    try:
        return DECODER.decode(text)
    except (ValueError, RecursionError):
        parsed = _repair(text) if text.rstrip().endswith(("]", "}")) else None
        return parsed if isinstance(parsed, list | dict) else None


def _read_objects(response: str, keys: Mapping[str, str]) -> dict[str, list[Any]] | None:
    objects = list(_find_objects(response))
    written = defaultdict(list)
    for key, value in _find_pairs(objects, keys, MAX_DEPTH):
        written[key].append(value)
    return written if written or (objects == [{}] and response.count("{") == 1) else None


def _find_pairs(value: Any, keys: Mapping[str, str], depth: int) -> Iterator[tuple[str, Any]]:
    """Yield the fields' names and values. Objects may be nested in others, as in {"fields": {...}}."""
    if depth and isinstance(value, list):
        for item in value:
            yield from _find_pairs(item, keys, depth - 1)
    elif depth and isinstance(value, dict):
        pairs = name_pairs(value, keys)
        own = [(name, inner) for name, inner in pairs if name]
        yield from own
        # If a field is named here, the same key in a nested object holds something else, such as its evidence.
        nested, named = [inner for name, inner in pairs if not name], {name for name, _ in own}
        yield from (pair for pair in _find_pairs(nested, keys, depth - 1) if pair[0] not in named)


def _find_objects(text: str) -> Iterator[Any]:
    """Yield each outermost JSON object in a text. One that is broken is repaired, unless its end is missing."""
    end, allowance = 0, MAX_REPAIRED_CHARACTERS  # for all the broken objects together
    for _ in range(MAX_OBJECTS):
        if not (opening := OBJECT_START.search(text, end)):
            return
        start = opening.start()
        try:
            found, end = DECODER.raw_decode(text, start)
        except (ValueError, RecursionError):
            if not (end := _find_end(text, start, allowance)):
                return  # what follows is inside this object, and was probably cut off
            found, allowance = _repair(text[start:end]), allowance - (end - start)
        yield found


def _find_end(text: str, start: int, limit: int) -> int:
    """Return the offset after the brace that closes the one at `start`, or 0 if none does within the limit."""
    depth = 0
    for token in BRACE_OR_STRING.finditer(text, start, start + limit):
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if not depth:
            return token.end()
    return 0


def _repair(text: str) -> Any:
    """Return an object that has faults such as single quotes, comments or a trailing comma, or None."""
    text = STRING_OR_HASH_COMMENT.sub(lambda match: "" if match[1] else match[0], text)
    # json-repair would keep only the first number of a bare value, and so read <5 as 5.
    quoted = STRING_OR_BARE_VALUE.sub(lambda match: json.dumps(match[1]) if match[1] else match[0], text)
    return repair_json(quoted)
