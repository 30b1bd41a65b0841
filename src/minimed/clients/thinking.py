"""Thinking is stored, and never scored."""

from dataclasses import replace

from minimed.files.text import well_formed
from minimed.types import Completion

OPEN, CLOSE = "<think>", "</think>"


def split_thinking(text: str) -> tuple[str, str]:
    """The answer and the thinking. A block may be unclosed, or opened by the chat template rather than the model."""
    if OPEN not in text and CLOSE not in text:
        return text, ""
    *closed, last = text.split(CLOSE)
    answer, thoughts = [], []
    for part in closed:
        before, opened, inside = part.partition(OPEN)
        answer.append(before if opened else "")
        thoughts.append(inside if opened else part)
    before, _, unclosed = last.partition(OPEN)
    return "".join([*answer, before]).strip(), "\n".join([*thoughts, unclosed]).strip()


def finished(completion: Completion) -> Completion:
    """A reply from any source, in the form that is stored and scored."""
    text, inline = split_thinking(well_formed(completion.text))
    thinking = well_formed(completion.thinking + inline)
    status = "empty" if completion.status == "ok" and not text.strip() else completion.status
    return replace(completion, text=text, thinking=thinking, status=status, model=well_formed(completion.model))
