"""Record options in a result's `About`, and read them back for the roles that options.py gives them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from minimed.options import DECLARATIONS, Options, Roles, Topic
from minimed.store.parameters import hide_parameters
from minimed.types import About

UNSET = About()


@dataclass(frozen=True)
class RecordedOption:
    """An option's value in one result."""

    name: str
    topic: Topic
    roles: Roles
    value: Any
    is_set: bool

    def show(self, hash_length: int = 8) -> Any:
        """Return the value in a form that may be stored or shown."""
        if self.roles.field.endswith("_hash"):
            return self.value[:hash_length]
        return hide_parameters(self.value) if isinstance(self.value, dict) else self.value

    def fill(self, text: str, scenario: str = "") -> str:
        """Fill in the text of one of its roles."""
        return text.format(option=self.name, value=self.show(), scenario=scenario)


def record_options(about: About, options: Options) -> About:
    """Return `about` with the options that are set and have roles, but have no field of their own."""
    names = {name for name, one in DECLARATIONS.items() if one.roles and not one.roles.field}
    given = options.model_dump(mode="json", include=names, exclude_defaults=True)
    return replace(about, options=about.options | hide_parameters(given))


def list_recorded_options(about: About) -> Iterator[RecordedOption]:
    """Yield each option that has roles, with its value in a result."""
    for name, declaration in DECLARATIONS.items():
        if roles := declaration.roles:
            value = getattr(about, roles.field) if roles.field else about.options.get(name)
            yield RecordedOption(name, declaration.flag.topic, roles, value, value != getattr(UNSET, roles.field, None))
