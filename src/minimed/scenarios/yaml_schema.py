"""Define the keys that all kinds of scenario file share, and check that they fit together.

docs/own-benchmarks.md describes the keys for users. Each kind adds its own keys in a subclass of `ScenarioSpec`.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from minimed.data.config import StrictModel, Text, Texts
from minimed.data.tables.rows import normalize_column, normalize_label
from minimed.data.templates import LITERAL_BRACES, describe_unfilled_slots, find_other_braces, find_slots
from minimed.errors import describe_unknown_name
from minimed.formatting import join_truncated
from minimed.registry import list_pins

NOTE_SLOT_NAMES = ("note", "text", "context", "input")  # these mark the note among several slots
SOURCE_KEYS = {"table", "notes", "dataset", "published"}
ONE_SOURCE = "give exactly one source: `table`, `notes`, `dataset` or `published`"
ROW_KEYS = frozenset({"id", "drop", "repeats", "by", "recode", "cluster", "metadata", "join", "response"})
MIN_CHUNK = 20  # characters
JUDGE_KEYS = frozenset({"rubric", "criteria"})


class ScenarioSpec(StrictModel):
    """The contents of a scenario file. Each field is one of its keys."""

    markers: ClassVar[Sequence[str]] = ()  # the keys that show a file to be of this kind; it must have the first
    required: ClassVar[Sequence[str]] = ()  # the keys without which no data can be read
    alternatives: ClassVar[str] = ""  # what else to suggest if one of those is missing
    refused: ClassVar[Collection[str]] = JUDGE_KEYS  # the keys below that do not apply to this kind
    has_one_slot: ClassVar[bool] = False

    name: Annotated[str, Field(pattern=r"^[\w.-]{1,60}$")] | None = None
    description: Text | None = None
    table: Text | None = None
    published: Text | None = None
    notes: Text | None = None
    dataset: Text | None = None
    config: Text | None = None
    split: Text | None = None
    prompt: Text
    system: Text | None = None
    note: Text | None = None
    id: Text | None = None
    by: Texts = Field(default_factory=list)
    recode: dict[Text, dict[Text, Texts]] = Field(default_factory=dict)
    cluster: Text | None = None
    response: Texts = Field(default_factory=list)
    metadata: Texts = Field(default_factory=list)
    drop: list[str] | Text = Field(default_factory=list)
    join: Text | None = None
    patient: Text | None = None
    combine: Literal["any", "latest"] | None = None
    order: Text | None = None
    day_first: bool | None = None
    chunk: Annotated[int, Field(ge=MIN_CHUNK)] | None = None
    repeats: Literal["keep", "collapse"] = "keep"
    metrics: Texts = Field(default_factory=list)
    rubric: Text | None = None
    criteria: Text | None = None
    max_tokens: Annotated[int, Field(gt=0)] | None = None

    @property
    def dropped_labels(self) -> list[str]:
        """The normalised labels whose rows are left out. A blank one must be in a list, as in `drop: [""]`."""
        return list(map(normalize_label, [self.drop] if isinstance(self.drop, str) else self.drop))

    @property
    def answer_column(self) -> str:
        """The column that holds the right answer, if a single one does."""
        return ""

    @property
    def own_slots(self) -> set[str]:
        """The slots that this kind fills or checks by itself."""
        return set()

    @property
    def note_slot(self) -> str:
        """The name of the slot that holds the note, or "" if that is unclear.

        The key `note` names it. Otherwise it is the only slot besides `own_slots`, or else the only one of those that
        has a name in NOTE_SLOT_NAMES.
        """
        if self.note:
            return self.note
        slots = set(find_slots(self.prompt)) - self.own_slots
        if len(slots) > 1:
            slots = {slot for slot in slots if slot.lower() in NOTE_SLOT_NAMES}
        return slots.pop() if len(slots) == 1 else ""

    @classmethod
    def describe_wrong_keys(cls, keys: Mapping[str, Any], needs_data: bool) -> str:
        """Say what to change unless there is one source, every required key, and no key of another kind."""
        if len(keys.keys() & SOURCE_KEYS) > 1:
            return ONE_SOURCE
        if needs_data and (missing := cls._describe_missing_keys(keys, has_data=False)):
            return missing
        if cls.markers and not keys.get(cls.markers[0]):
            return f"add `{cls.markers[0]}`"
        allowed = cls.model_fields.keys() - {*cls.refused, *(() if "dataset" in keys else ("config", "split"))}
        if unexpected := sorted(keys.keys() - allowed):
            return f"`{unexpected[0]}` does not apply to this kind of scenario; remove it"
        return ""

    @classmethod
    def _describe_missing_keys(cls, keys: Mapping[str, Any], has_data: bool) -> str:
        if not (keys.keys() & SOURCE_KEYS or has_data):
            return ONE_SOURCE
        return next((f"add `{key}`{cls.alternatives}" for key in cls.required if not keys.get(key)), "")

    def describe_missing_data(self, has_data: bool) -> str:
        """Return which key must be added before instances can be read, or "". `has_data` says that --data is given."""
        return self._describe_missing_keys(self.model_dump(exclude_unset=True), has_data)

    @model_validator(mode="after")
    def _validate(self) -> Self:
        self.check()
        return self

    def check(self) -> None:
        """Raise ValueError if the keys, each of which is valid, do not fit together."""
        self._check_prompt()
        self._check_parts()
        for column, merged in self.recode.items():
            spellings = [one for value, others in merged.items() for one in set(map(normalize_label, (value, *others)))]
            if len(set(spellings)) < len(spellings):
                raise ValueError(f"`recode` puts one spelling of {column} under two values")
        published = [name for name, pin in list_pins().items() if pin.files]
        if self.published and self.published not in published:
            raise ValueError(describe_unknown_name("published table", self.published, published).rstrip("."))
        if any(".py" in metric for metric in self.metrics):
            raise ValueError("a scenario file runs no code; name Python metrics with --metrics")

    def _check_parts(self) -> None:
        """Raise ValueError unless the keys for patients, pieces and split notes fit together."""
        if self.join and not self.id:
            raise ValueError("`join` needs `id`, the column that a note's rows share, as in `id: NOTE_ID`")
        if (self.combine or self.order) and not self.patient:
            raise ValueError("`combine` and `order` need `patient`, the column of the patient's id")
        if not (self.patient or self.chunk):
            return
        if not {"choices", "fields"}.intersection(self.markers) or self.repeats != "keep":
            raise ValueError("`patient` and `chunk` need `choices` or `fields`, and no `options` or `repeats`")
        if self.patient and not self.combine:
            raise ValueError("add `combine: any` if any of a patient's notes can decide, or `combine: latest`")
        if self.patient and not self.order and (self.combine == "latest" or "fields" in self.markers):
            raise ValueError("add `order`, the column of dates or numbers that says which note is the latest")

    def _check_prompt(self) -> None:
        """Raise ValueError unless the prompt holds the note once, and neither the answer nor an unfilled slot."""
        slots, literal_braces = find_slots(self.prompt), LITERAL_BRACES.rstrip(".")
        if unfilled := describe_unfilled_slots(self.prompt, slots):
            raise ValueError(
                f"`prompt` has {unfilled}, which would be sent unfilled. Write a slot as {{column}}. {literal_braces}"
            )
        if slots.count(self.note_slot) != 1 or (self.has_one_slot and len(slots) > 1):
            found = join_truncated([f"{{{slot[:60]}}}" for slot in slots]) or "none"
            others = [f" {{{text[:60]}}} is no slot, because of its signs." for text in find_other_braces(self.prompt)]
            raise ValueError(
                "`prompt` must hold the note once, as {column}; among several slots, name it with `note`. "
                f"Its slots: {found}.{''.join(others[:1])} {literal_braces}"
            )
        if given := next((one for one in self.response if normalize_column(one) in map(normalize_column, slots)), ""):
            raise ValueError(f"{given} is both the `response` and a part of the question; name another column")
        answer = self.answer_column
        if answer and normalize_column(answer) in map(normalize_column, slots):
            raise ValueError(f"`prompt` holds {{{answer}}}, which gives the answer away; remove it")
