"""Find the commas in a test file that YAML probably reads otherwise than its author meant.

Without quotes, a comma separates items inside brackets, and is plain text outside them.
"""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import yaml

from minimed.files.text import MB, read_text

SPLIT = "a comma inside brackets starts a new item. To keep it as text, put the item in quotes."
NOT_SPLIT = "{key} is one phrase, with its comma. For several, write a list in brackets. For one, put it in quotes."


def find_doubtful_commas(path: Path) -> list[str]:
    """Return a warning for each line with such a comma. The file must be valid YAML."""
    root = yaml.compose(read_text(path, MB)[0], yaml.BaseLoader)
    problems = _check_node(root, "", set())
    return list(dict.fromkeys(f"Line {node.start_mark.line + 1} of the file: {text}" for node, text in problems))


def _check_node(node: yaml.Node | None, key: str, seen: set[yaml.Node]) -> Iterator[tuple[yaml.Node, str]]:
    """Yield each doubtful node within this one, with its problem. `key` is the key that it stands under."""
    if node is None or node in seen:  # an alias may repeat a node
        return
    seen.add(node)
    if isinstance(node, yaml.MappingNode):
        for name, value in node.value:
            if node.flow_style and value.start_mark.index == value.end_mark.index == name.end_mark.index:  # no colon
                yield name, SPLIT
            yield from _check_node(value, str(name.value), seen)
    elif isinstance(node, yaml.SequenceNode):
        if node.flow_style:
            yield from ((second, SPLIT) for first, second in pairwise(node.value) if _is_split(first, second, key))
        for item in node.value:
            yield from _check_node(item, "", seen)
    elif key in ("contains", "not_contains") and _is_unquoted(node) and ", " in node.value:
        yield node, NOT_SPLIT.format(key=key)


def _is_split(first: yaml.Node, second: yaml.Node, key: str) -> bool:
    """Return whether two items look like the halves of a number such as 1,000, or of a sentence."""
    if not (_is_unquoted(first) and _is_unquoted(second)):
        return False
    digits = second.value.partition(" ")[0]
    has_no_space = second.start_mark.index == first.end_mark.index + 1
    is_number = has_no_space and first.value[-1:].isdigit() and len(digits) == 3 and digits.isdigit()
    return is_number or (key in ("notes", "criteria") and second.value[:1].islower())


def _is_unquoted(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and not node.style
