"""Prompts with `{name}` slots. Filling is one pass, so braces in a note stay text."""

import re
from collections.abc import Mapping

from minimed.types import Instance

SLOT = re.compile(r"""\{(\w[\w .-]*(?:\[[\w'"-]+\][\w.]*)*)\}""")
# Forms that Python or Jinja would fill, and that stay text here.
MALFORMED_SLOT = re.compile(r"\{\{ ?\w+ ?\}\}|\{ \w+ \}|\{\w+(?:![rsa]|:[<>^.,][^{}\s]*|\[[^\]{}]*:[^\]{}]*\])\}")


def find_slots(template: str) -> list[str]:
    return SLOT.findall(template)


def fill_template(template: str, values: Mapping[str, str]) -> str:
    return SLOT.sub(lambda slot: values.get(slot[1], slot[0]), template)


def make_instance(id: str, template: str, values: Mapping[str, str], note: str, reference: str) -> Instance:
    """`note` names the slot that holds the note."""
    start = len(fill_template(template.partition(f"{{{note}}}")[0], values))
    return Instance(id, fill_template(template, values), reference, (start, start + len(values[note])))
