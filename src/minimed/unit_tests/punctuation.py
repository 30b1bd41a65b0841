"""Refuse a test file in which YAML probably reads a comma or a `#` otherwise than its author meant.

Without quotes, " #" starts a comment. A comma separates items inside brackets, and is plain text outside them.
Either way, a test would check something other than what it says.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import yaml

from minimed.errors import InputError
from minimed.files.config import CUT_VALUE

SPLIT = (
    "a comma inside brackets starts a new item. To keep it as text, put the item in quotes. "
    "If they are two items, put each in quotes."
)
NOT_SPLIT = "{key} is one phrase, with its comma. For several, write a list in brackets. For one, put it in quotes."
CUT = 'the text is cut at " #", which starts a comment in YAML. Put the text in quotes, with any comment after them.'
NO_COMMENT = re.compile(r"[ \t]+#[^\s#]")  # as in "bed #B"
PHRASE_KEYS, SENTENCE_KEYS = ("contains", "not_contains"), ("notes", "criteria", "append", "prepend")


def check_punctuation(root: yaml.Node | None, text: str, path: Path) -> None:
    """Raise InputError for the first such comma or `#` in a file, given its tree of nodes and its text."""
    for node, problem in _check_node(root, "", text, set()):
        line = node.start_mark.line + 1
        place = f"Line {line} of the file" if problem == CUT_VALUE else f"line {line}:"
        raise InputError(f"{path}: {place} {problem}")


def _check_node(node: yaml.Node | None, key: str, text: str, seen: set[yaml.Node]) -> Iterator[tuple[yaml.Node, str]]:
    """Yield each doubtful node within this one, with its problem. `key` is the key that it stands under."""
    if node is None or node in seen:  # an alias may repeat a node
        return
    seen.add(node)
    if isinstance(node, yaml.MappingNode):
        for name, value in node.value:
            if node.flow_style and value.start_mark.index == value.end_mark.index == name.end_mark.index:  # no colon
                yield name, SPLIT
            yield from _check_node(value, str(name.value), text, seen)
    elif isinstance(node, yaml.SequenceNode):
        if node.flow_style:
            yield from ((second, SPLIT) for first, second in pairwise(node.value) if _is_split(first, second, key))
        for item in node.value:
            yield from _check_node(item, key if key in SENTENCE_KEYS else "", text, seen)
    elif _is_unquoted(node) and NO_COMMENT.match(text, node.end_mark.index):
        yield node, CUT_VALUE
    elif _is_unquoted(node) and node.value:
        if key in PHRASE_KEYS and ", " in node.value:
            yield node, NOT_SPLIT.format(key=key)
        # In a note, # may mean a number or a fracture. Two spaces before it mark a real comment.
        if key in SENTENCE_KEYS and text.startswith(" #", node.end_mark.index):
            yield node, CUT


def _is_split(first: yaml.Node, second: yaml.Node, key: str) -> bool:
    """Return whether two items look like the halves of a number such as 1,000, or of a sentence."""
    if not (_is_unquoted(first) and _is_unquoted(second)):
        return False
    has_no_space = second.start_mark.index == first.end_mark.index + 1
    if has_no_space and first.value[-1:].isdigit() and re.match(r"\d{3}(?!\d)", second.value):
        return True
    goes_on = not first.value.endswith((".", "?", "!")) and not second.value[:1].isupper()
    return key in SENTENCE_KEYS and goes_on and (first.value[:1].isupper() or second.value.endswith("."))


def _is_unquoted(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and not node.style
