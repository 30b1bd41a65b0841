"""Fill in prompt templates, which have slots of the form `{name}`.

A template is filled in one pass, so braces inside a note are never taken for slots. A backslash before an opening brace
makes it text.
"""

import re
from collections.abc import Container, Mapping, Sequence
from typing import Any

from minimed.errors import InputError
from minimed.formatting import join_truncated, join_words
from minimed.types import Instance

BRACES = re.compile(
    r"""
    \\ (?P<escaped> \{+ [^{}\n]{0,300} (?<!\\) \} )
    | \\ (?:boxed|text) \{ [^{}]* \}  # LaTeX, which shows a model how to answer
    | \{ (?P<slot>
        \w [\w .-]* (?: \[ [\w'"-]+ \] [\w.]* )*  # {note}, {patient age}, {options.A} and {options[0]}
        # A form's label, such as {Weight (kg)} or {Clinic note:}. JSON and lists of answers have the excluded signs.
        | (?: [%\#(] \ ? )? \w [^{}",|:;=\\\n]{0,200} :?
    ) \}
    """,
    re.VERBOSE,
)
# Forms that look like slots in Python or Jinja but are not supported, such as {{ note }} and {note!r}.
MALFORMED_SLOT = re.compile(
    r"""
    \{\{ [^{}"':\n]{1,60} \}\}  # Jinja's
    | \{ \ + \w [\w .-]{0,60} \}
    | \{ \w+ (?: ![rsa] | :[<>^.,][^{}\s]* | :[\d.]*[dfs%] | \[[^\]{}]*:[^\]{}]*\] ) \}  # Python's
    | \$ (?:input|note|reference|response) \b
    """,
    re.VERBOSE,
)
LITERAL_BRACES = r"To send braces as text, put a backslash before the first, as in \{text}."


def find_slots(template: str) -> list[str]:
    """Return the name in each of the template's slots, in order and with repeats."""
    return [match["slot"] for match in BRACES.finditer(template) if match["slot"]]


def find_other_braces(template: str) -> list[str]:
    """Return the texts in braces that are no slots but could name a column, as "Height, cm" could."""
    texts = re.findall(r"""\{([^{}"'\[\s][^{}\n]{0,300})\}""", BRACES.sub(" ", template))
    return list(dict.fromkeys(texts))


def fill_template(template: str, values: Mapping[str, str]) -> str:
    """Return the text to send: each slot that has a value is filled, and each escaped brace loses its backslash."""
    return BRACES.sub(lambda match: match["escaped"] or values.get(match["slot"], match[0]), template)


def replace_slots(template: str, values: Mapping[str, str]) -> str:
    """Replace some slots, and return a template that `fill_template` can finish."""
    return BRACES.sub(lambda match: values.get(match["slot"], match[0]), template)


def describe_unfilled_slots(template: str, filled: Container[str] = ()) -> str:
    """List what looks like a slot in the template but would reach the model as it stands, or return "" if nothing does.

    `filled` names the slots that get a value. A range, such as {1-5}, is text.
    """
    template = BRACES.sub(lambda match: match[0] if match["slot"] else " ", template)  # without escapes and LaTeX
    names = find_slots(MALFORMED_SLOT.sub(" ", template))
    unknown = [f"{{{name}}}" for name in names if name not in filled and not re.fullmatch(r"\d+\W+\d+", name)]
    return join_truncated([slot[:60] for slot in dict.fromkeys([*MALFORMED_SLOT.findall(template), *unknown])])


def check_slots(template: str, filled: Container[str], what: str, advice: str) -> None:
    """Raise InputError if a slot would be sent as text. Every kind of template is checked so, before any request."""
    if slots := describe_unfilled_slots(template, filled):
        raise InputError(f"{what} has {slots}, which would be sent unfilled. {advice} {LITERAL_BRACES}")


def check_system_prompt(system: str, what: str = "The system prompt") -> None:
    """Raise InputError if a system prompt has a slot."""
    check_slots(system, (), what, "Only the prompt has slots, so move it there.")


def make_instance(
    id: str, template: str, values: Mapping[str, str], note: str, reference: str, **fields: Any
) -> Instance:
    """Return an instance whose prompt is the filled template. `fields` are its other fields, such as `options`.

    `note` is the name of the slot that holds the note. The instance's `span` records where the note is in the prompt.
    """
    slot_start = next((match.start() for match in BRACES.finditer(template) if match["slot"] == note), None)
    start = len(fill_template(template[:slot_start], values))
    return Instance(id, fill_template(template, values), reference, (start, start + len(values[note])), **fields)


def adapt_template(
    template: str, note: str, other_slots: Sequence[str], location: str, required: Sequence[str] = ()
) -> str:
    """Return a user's template for a scenario, in which `{note}` may stand for `note`, the slot of the note.

    Raise InputError unless it holds the note once, and otherwise has only `other_slots`, including all the `required`.
    """
    if "note" not in other_slots:
        template = replace_slots(template, {"note": f"{{{note}}}"})
    slots = find_slots(template)
    others = ", ".join(f"{{{slot}}}" for slot in other_slots)
    advice = f"Its other slots may be {others}." if others else "It may have no other slot."
    once = f"the note once, as {{{note}}}"
    check_slots(template, (note, *other_slots), f"{location}: the prompt", f"It must hold {once}. {advice}")
    if slots.count(note) != 1:
        raise InputError(f"{location}: the prompt must hold {once}. {advice}")
    if lost := [f"{{{slot}}}" for slot in required if slot not in slots]:
        raise InputError(
            f"{location}: the prompt has no {join_words(lost)}, so the model would not be told that part of each "
            "question. Add it. To ask without it, write a scenario file."
        )
    return template
