"""Fill in prompt templates, which have slots of the form `{name}`.

A template is filled in one pass, so braces inside a note are never taken for slots.
"""

import re
from collections.abc import Container, Mapping, Sequence
from typing import Any

from minimed.errors import InputError
from minimed.formatting import join_truncated
from minimed.types import Instance

# Matches {note}, {patient age}, {options.A} and {options[0]}.
SLOT = re.compile(r"""\{(\w[\w .-]*(?:\[[\w'"-]+\][\w.]*)*)\}""")
# Forms that look like slots in Python or Jinja but are not supported, such as {{ note }} and {note!r}.
MALFORMED_SLOT = re.compile(
    r"""
    \{\{ [^{}"':\n]{1,60} \}\}  # Jinja's
    | \{ \ \w+ \  \}
    | \{ \w+ (?: ![rsa] | :[<>^.,][^{}\s]* | :[\d.]*[dfs%] | \[[^\]{}]*:[^\]{}]*\] ) \}  # Python's
    | \{ \w [\w .-]{0,60} [(/%\#] [\w ()/%\#.-]{0,60} \}  # a column such as Weight (kg), whose name a slot cannot hold
    | \$ (?:input|note|reference|response) \b
    """,
    re.VERBOSE,
)
LATEX_COMMAND = re.compile(r"\\(?:boxed|text)\{[^{}]*\}")  # it shows a model how to answer, and is no slot


def find_slots(template: str) -> list[str]:
    """Return the name in each of the template's slots, in order and with repeats."""
    return SLOT.findall(template)


def fill_template(template: str, values: Mapping[str, str]) -> str:
    """Replace each slot with its value. A slot that has no value is left as it is."""
    return SLOT.sub(lambda slot: values.get(slot[1], slot[0]), template)


def describe_unfilled_slots(template: str, filled: Container[str] = ()) -> str:
    """List what looks like a slot in the template but would reach the model as it stands, or return "" if nothing does.

    `filled` names the slots that get a value. Every kind of template is checked with this before any request.
    """
    template = LATEX_COMMAND.sub("", template)
    unknown = [slot[0] for slot in SLOT.finditer(MALFORMED_SLOT.sub("", template)) if slot[1] not in filled]
    return join_truncated([slot[:60] for slot in dict.fromkeys([*MALFORMED_SLOT.findall(template), *unknown])])


def check_prompt_slots(template: str, filled: Container[str]) -> list[str]:
    """Return a warning if a scenario's prompt has slots that are not filled."""
    slots = describe_unfilled_slots(template, filled)
    advice = "Write a column's name in single braces. Rename a column whose name has signs such as ( or /."
    return [f"The prompt's {slots} is not filled as a slot. {advice}"] if slots else []


def make_instance(
    id: str, template: str, values: Mapping[str, str], note: str, reference: str, **fields: Any
) -> Instance:
    """Return an instance whose prompt is the filled template. `fields` are its other fields, such as `options`.

    `note` is the name of the slot that holds the note. The instance's `span` records where the note is in the prompt.
    """
    start = len(fill_template(template.partition(f"{{{note}}}")[0], values))
    return Instance(id, fill_template(template, values), reference, (start, start + len(values[note])), **fields)


def adapt_template(template: str, note: str, other_slots: Sequence[str], location: str) -> str:
    """Return a user's template for a scenario, in which `{note}` may stand for `note`, the slot of the note.

    Raise InputError unless it holds the note once, and otherwise has only some of `other_slots`.
    """
    if "note" not in other_slots:
        template = template.replace("{note}", f"{{{note}}}")
    slots = find_slots(template)
    if slots.count(note) != 1 or set(slots) - {note, *other_slots}:
        others = ", ".join(f"{{{slot}}}" for slot in other_slots)
        advice = f"Its other slots may be {others}." if others else "It may have no other slot."
        raise InputError(f"{location}: the prompt must hold the note once, as {{{note}}}. {advice}")
    return template
