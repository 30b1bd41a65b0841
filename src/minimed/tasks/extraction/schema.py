"""Define the keys of a scenario file with `fields`. docs/extraction.md describes them for users."""

from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from minimed.data.config import StrictModel, Text, Texts
from minimed.data.tables.rows import normalize_column
from minimed.data.templates import find_slots
from minimed.errors import describe_unknown_name
from minimed.formatting import join_truncated
from minimed.scenarios.yaml_schema import JUDGE_KEYS, ScenarioSpec
from minimed.tasks.extraction.values import normalize_text
from minimed.types import JURY, ExtractionRules, FieldDefinition, FieldType, digest

FIELDS_SLOT = "fields"
MAX_FIELDS = 200
RESERVED_NAMES = ("field_accuracy", "all_fields", JURY)  # each field's name is also the name of a score
KEYS_BY_TYPE = {
    "choice": {"choices", "synonyms"},
    "number": {"tolerance", "unit"},
    "date": set(),
    "text": {"synonyms"},
    "list": {"separator", "choices", "synonyms"},
    "records": {"separator", "fields"},
}


class FieldSpec(StrictModel):
    """One field, as a scenario file defines it. `FieldDefinition` explains the keys."""

    type: FieldType = "choice"
    description: str = ""
    choices: Texts = Field(default_factory=list)
    tolerance: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 0.0
    separator: Annotated[str, Field(min_length=1)] = ";"
    synonyms: dict[Text, Texts] = Field(default_factory=dict)
    unit: str = ""
    fields: dict[Text, "FieldSpec"] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, keys: Any) -> Any:
        """Accept a bare type, as in `age: number`, and name any unknown key."""
        keys = {"type": keys} if isinstance(keys, str) else keys
        if not isinstance(keys, dict) or (
            not keys.keys() & {"type", "choices"} and keys.keys() <= cls.model_fields.keys()
        ):
            raise ValueError(
                "give its `type` (number, date, text, list or records), or its `choices`, as in {type: number}"
            )
        if unknown := [key for key in keys if key not in cls.model_fields]:
            hint = " Put a description that has a comma in quotes" if "description" in keys else ""
            raise ValueError((describe_unknown_name("key", unknown[0], cls.model_fields) + hint).rstrip("."))
        return keys

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if unexpected := sorted(self.model_fields_set - KEYS_BY_TYPE[self.type] - {"type", "description"}):
            raise ValueError(f"`{unexpected[0]}` does not apply to a {self.type} field; remove it")
        choices = set(map(normalize_text, self.choices))
        if len(choices) < len(self.choices) or (self.type == "choice" and not choices):
            raise ValueError("`choices` must list different values, as in [yes, no]")
        if self.type == "list" and any(self.separator in text for text in self.choices):
            raise ValueError("a choice holds the `separator`; choose another separator")
        if choices and (others := [term for term in self.synonyms if normalize_text(term) not in choices]):
            raise ValueError(f'`synonyms` has "{others[0][:40]}", which is none of the `choices`')
        groups = [set(map(normalize_text, (term, *synonyms))) for term, synonyms in self.synonyms.items()]
        groups += [{choice} for choice in choices - set(map(normalize_text, self.synonyms))]
        if repeated := [key for key, n in Counter(key for group in groups for key in group).items() if n > 1]:
            raise ValueError(f'`synonyms` gives "{repeated[0][:40]}" two meanings; list it under one term')
        return self

    @model_validator(mode="after")
    def _check_records(self) -> Self:
        if self.type == "records" and not self.fields:
            raise ValueError("give the `fields` of a record, with its key first, as in {drug: text, dose: number}")
        if any(one.type in ("list", "records") for one in self.fields.values()):
            raise ValueError("a record's field holds one value, so it cannot be a list or records")
        if self.fields and "|" in self.separator:
            raise ValueError('"|" stands between the values of one record; choose another `separator`')
        return self

    def make_definition(self, name: str) -> FieldDefinition:
        return FieldDefinition(
            name=name,
            type=self.type,
            description=self.description,
            choices=tuple(self.choices),
            tolerance=self.tolerance,
            separator=self.separator,
            synonyms={term: tuple(synonyms) for term, synonyms in self.synonyms.items()},
            unit=self.unit.strip(),
            fields=tuple(spec.make_definition(name) for name, spec in self.fields.items()),
        )


class FieldsSpec(ScenarioSpec):
    """The keys of an extraction task."""

    markers = ("fields",)
    refused = JUDGE_KEYS | {"drop"}

    fields: dict[Text, FieldSpec]
    blank: Literal["absent", "unlabelled"] | None = None
    absent: Texts = Field(default_factory=list)
    day_first: bool | None = None

    @property
    def own_slots(self) -> set[str]:
        return {FIELDS_SLOT}

    def check(self) -> None:
        slots = find_slots(self.prompt)
        parts = [f"{name}.{part}" for name, spec in self.fields.items() for part in spec.fields]
        self._check_names([*self.fields, *parts], slots)
        super().check()
        told = normalize_column(f"{self.system or ''} {self.prompt}")
        if FIELDS_SLOT not in slots and (unnamed := [f for f in self.fields if normalize_column(f) not in told]):
            raise ValueError(f"`prompt` does not ask for {join_truncated(unnamed)}; add {{fields}} to it")

    def _check_names(self, names: Sequence[str], slots: Sequence[str]) -> None:
        """Raise ValueError if a field's name is taken, or if the prompt's `slots` give its value away."""
        if len(names) > MAX_FIELDS:
            raise ValueError(f"`fields` has more than the limit of {MAX_FIELDS}; split them over several scenarios")
        keys = list(map(normalize_column, names))
        for name, key in zip(names, keys, strict=True):
            if key in RESERVED_NAMES or keys.count(key) > 1:
                raise ValueError(
                    f'`fields`: the name "{name[:60]}" is taken by a score or another field; rename its column'
                )
            if key in (normalize_column(slot) for slot in slots if slot != FIELDS_SLOT):
                raise ValueError(f"`prompt` holds {{{name}}}, which gives the answer away; remove it")

    def make_rules(self) -> ExtractionRules:
        """Return the rules of the fields, with a hash of all that decides how values are scored."""
        fields = tuple(spec.make_definition(name) for name, spec in self.fields.items())
        scoring = {field.name: _describe_scoring(field) for field in fields}
        return ExtractionRules(
            fields, tuple(self.absent), self.day_first, digest([scoring, sorted(self.absent), self.day_first])
        )


def _describe_scoring(field: FieldDefinition) -> dict[str, Any]:
    """Return what is hashed. A description and the order of the choices change only the prompt."""
    keys = {key: getattr(field, key) for key in ("name", "type", "tolerance", "separator", "synonyms")}
    if_set = {"unit": field.unit, "fields": list(map(_describe_scoring, field.fields))}  # stored hashes lack these
    keys |= {"description": "", "choices": sorted(field.choices)}
    return keys | {key: value for key, value in if_set.items() if value}
