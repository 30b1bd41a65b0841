"""A rubric file, which names its own axes and scale."""

import re
from typing import Annotated

from pydantic import BeforeValidator, Field, field_validator

from minimed.files.config import StrictModel
from minimed.files.tables.rows import normalize_column
from minimed.files.templates import find_slots
from minimed.judges.rubric import DEFAULT_AXES, DEFAULT_SCALE

MOST_AXES, HIGHEST = 12, 100
AXIS = re.compile(r"[^\W\d_](?:[\w -]{0,38}\w)?")
# An axis is a key of a verdict and a column of a ratings table, which have these already.
TAKEN = ("id", "rater", "scenario", "run", "score", "explanation")


def _by_name(axes: object) -> object:
    """A list, of names or of `name: meaning`, is as good as a mapping."""
    if not isinstance(axes, list):
        return axes
    pairs = [pair for item in axes for pair in (item.items() if isinstance(item, dict) else [(str(item), "")])]
    if len(dict(pairs)) < len(pairs):
        raise ValueError("an axis is given twice")
    return dict(pairs)


class RubricSpec(StrictModel):
    criteria: str = ""
    prompt: str = ""
    axes: Annotated[dict[str, str], BeforeValidator(_by_name)] = Field(
        default_factory=lambda: dict.fromkeys(DEFAULT_AXES, "")
    )
    scale: tuple[int, int] = DEFAULT_SCALE

    @field_validator("axes")
    @classmethod
    def _check_axes(cls, axes: dict[str, str]) -> dict[str, str]:
        if not 0 < len(axes) <= MOST_AXES:
            raise ValueError(f"give from 1 to {MOST_AXES}")
        if not all(map(AXIS.fullmatch, axes)):
            raise ValueError("a name starts with a letter, and has up to 40 letters, digits, spaces and hyphens")
        keys = set(map(normalize_column, axes))
        if len(keys) < len(axes):
            raise ValueError("an axis is given twice")
        if taken := sorted(keys.intersection(TAKEN)):
            raise ValueError(f"minimed uses the name {taken[0]} itself. Choose another")
        return axes

    @field_validator("scale", mode="before")
    @classmethod
    def _check_scale(cls, scale: object) -> tuple[int, int]:
        if isinstance(scale, list) and len(scale) == 2 and all(re.fullmatch("[0-9]{1,3}", str(end)) for end in scale):
            low, high = map(int, scale)
            if low < high <= HIGHEST:
                return low, high
        raise ValueError(
            f"write the worst score and then the best, as whole numbers from 0 to {HIGHEST}, such as [0, 2]"
        )

    @field_validator("prompt")
    @classmethod
    def _check_prompt(cls, prompt: str) -> str:
        if "response" not in find_slots(prompt):
            raise ValueError("it is the whole prompt, so it needs the slot {response}")
        return prompt

    @field_validator("criteria")
    @classmethod
    def _check_criteria(cls, criteria: str) -> str:
        if {"input", "response", "reference"} & set(find_slots(criteria)):
            raise ValueError("it has no slots. Write a whole prompt as `prompt`")
        return criteria

    @property
    def in_words(self) -> str:
        lines = [f"- {axis}: {' '.join(meaning.split())}".rstrip(": ") for axis, meaning in self.axes.items()]
        return "\n".join([self.criteria.strip(), "", *lines]).strip()
