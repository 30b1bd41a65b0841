"""What a scenario says of itself, so that no other layer needs to know its name."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from minimed.errors import InputError
from minimed.sources.downloads import Pin
from minimed.types import About, Benchmark, Instance

MEDHELM_CREDIT = "The built-in benchmarks and their prompts are MedHELM's (Bedi et al., 2025)."


class BaseScenario(ABC):
    name: str
    pin: Pin | None = None  # where its data are published, if they are
    credit: tuple[str, ...] = ()
    caveats: tuple[str, ...] = ()
    criteria = About.criteria
    helm_rubric: tuple[str, str] | None = None
    positive = ""  # needed only where no option reads "yes"
    group = ""
    part = ""
    kept_columns: Sequence[str] = ()  # the user's own, which become tags

    @abstractmethod
    def load(self, data: Path | None, skip_bad_rows: bool = False) -> Benchmark: ...

    def from_records(self, records: Iterable[Mapping[str, Any]], source: str, skip_bad_rows: bool) -> Benchmark:
        raise InputError(f"{self.name} reads a folder of notes, not a table. Give the folder's path as `data`.")

    @property
    def spelling(self) -> str:
        """As a command names it."""
        return self.name

    def keeping(self, columns: Sequence[str]) -> Self:
        scenario = copy(self)
        scenario.kept_columns = columns
        return scenario

    def cluster_of(self, instance: Instance) -> str:
        """For instances that repeat each other though their prompts differ. Equal prompts are one cluster anyway."""
        return ""

    def describe(self, about: About) -> About:
        about = replace(about, credit=self.credit, caveats=self.caveats, group=self.group, part=self.part)
        about = replace(about, criteria=self.criteria, helm_rubric=self.helm_rubric, positive=self.positive)
        return add_pin_credit(about, self.pin)


def add_pin_credit(about: About, pin: Pin | None) -> About:
    """What holds for pinned data is said only of exactly those data."""
    if not pin or about.commit != pin.commit:
        return about
    return replace(about, source=pin.title, credit=about.credit + pin.credit, caveats=about.caveats + pin.caveats)
