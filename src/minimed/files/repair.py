"""Read broken JSON from an untrusted source in bounded time."""

import re
from contextlib import suppress
from itertools import accumulate
from typing import Any

# json-repair is slow on long texts, and very slow on deeply nested ones.
MAX_REPAIRED_CHARACTERS, MAX_REPAIRED_NESTING = 30_000, 12


def repair_json(text: str) -> Any:
    """Return the value of a text that has faults such as single quotes, comments or a trailing comma, or None."""
    if len(text) > MAX_REPAIRED_CHARACTERS:
        return None
    for opening, closing in ("{}", "[]", "()"):
        steps = (1 if bracket == opening else -1 for bracket in re.findall(rf"[\{opening}\{closing}]", text))
        if max(accumulate(steps, lambda depth, step: max(0, depth + step)), default=0) > MAX_REPAIRED_NESTING:
            return None
    import json_repair

    with suppress(ValueError, RecursionError):
        return json_repair.loads(text) or None
    return None
