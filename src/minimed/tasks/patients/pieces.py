"""Split a long note into overlapping pieces."""

from collections.abc import Iterator
from dataclasses import replace

from minimed.types import Instance

MAX_OVERLAP = 1000  # characters


def split_note(instance: Instance, size: int) -> list[Instance]:
    """Return an instance for each piece of the note, with the rest of the prompt around it."""
    if len(instance.input) <= size:
        return [instance]
    start, end = instance.span or (0, len(instance.prompt))
    before, after = instance.prompt[:start], instance.prompt[end:]
    return [
        replace(instance, id=f"{instance.id}#{number}", prompt=before + text + after, span=(start, start + len(text)))
        for number, text in enumerate(_cut_text(instance.input, size), 1)
    ]


def _cut_text(text: str, size: int) -> Iterator[str]:
    """Yield pieces of at most `size` characters. A passage no longer than the overlap is whole in one of them."""
    start, overlap = 0, min(size // 5, MAX_OVERLAP)
    while len(text) - start > size:
        end = _find_break(text, start + size, overlap)
        yield text[start:end]
        start = _find_break(text, end - overlap, overlap)
    yield text[start:]


def _find_break(text: str, position: int, reach: int) -> int:
    """Return the last start of a word that is at most `reach` before this position, or else the position."""
    return next((index for index in range(position, position - reach, -1) if text[index - 1].isspace()), position)
