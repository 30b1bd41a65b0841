"""The two kinds of scenario file for free text: a table, and `notes` whose section is the reference."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import Field

from minimed.data.config import Text, Texts
from minimed.data.sources.downloads import Pin
from minimed.data.tables.reader import Table
from minimed.data.tables.rows import Row
from minimed.facts import checklist
from minimed.registry import list_pins
from minimed.scenarios.sections import SectionScenario
from minimed.scenarios.yaml_rows import YamlRows
from minimed.scenarios.yaml_schema import ROW_KEYS, ScenarioSpec
from minimed.types import About, Instance


class ReferenceSpec(ScenarioSpec):
    """The keys of a table for free text. A file that is of no other kind is of this one."""

    refused = ()

    reference: Text | None = None
    checklist: Text | None = None
    grounded: bool = True

    @property
    def answer_column(self) -> str:
        return self.reference or ""


class ReferenceRows(YamlRows):
    """Reads a table of notes, which may have a column of references and one of checklists."""

    keys = ReferenceSpec
    spec: ReferenceSpec

    def __init__(self, spec: ReferenceSpec, name: str, pin: Pin | None, built_in: bool) -> None:
        super().__init__(spec, name, pin, built_in)
        self.other_columns = [spec.checklist] if spec.checklist else []

    def _make_table(self, source: Path | str) -> Table:
        table, checklists = super()._make_table(source), self.other_columns
        table.columns = replace(table.columns, lists=checklists, objects=[*table.columns.objects, *checklists])
        return table

    def _read_metadata(self, row: Row) -> dict[str, Any]:
        column = self.spec.checklist
        return {checklist.NAME: checklist.read_checklist(row.cells.get(column, ""))} if column else {}

    def fault(self, row: Row) -> tuple[str, str] | None:
        try:
            self._read_metadata(row)
        except ValueError as error:
            return super().fault(row) or (f"{error} in {self.spec.checklist}", str(row))
        return super().fault(row)

    def instance(self, row: Row, counter: int) -> Instance:
        instance = super().instance(row, counter)
        return replace(instance, metadata={**instance.metadata, **self._read_metadata(row)})

    def describe(self, about: About) -> About:
        metrics = (checklist.NAME,) if self.spec.checklist else () if self.spec.reference else ("facts",)
        return replace(super().describe(about), metrics=metrics, grounded=self.spec.grounded)


class NotesSpec(ScenarioSpec):
    """The keys of a folder of notes."""

    markers, required, refused = ("notes",), ("sections",), ROW_KEYS
    has_one_slot = True

    sections: Texts = Field(default_factory=list)
    cut: Texts | None = None
    grounded: bool = True


class NoteSections(SectionScenario):
    """Reads a folder of notes as `sections` and `cut` say."""

    keys = NotesSpec

    def __init__(self, spec: NotesSpec, name: str, pin: Pin | None, built_in: bool) -> None:
        self.name, self.pin, self.template, self.slot = name, pin, spec.prompt, spec.note_slot
        self.public_trees = [pin.tree_hash for pin in list_pins().values() if pin.tree_hash]
        # YAML reads a bare `PLAN:` as a mapping, so the colon is optional.
        self.headers = [f"{header.removesuffix(':')}:" for header in spec.sections]
        self.cut_at = self.headers if spec.cut is None else [f"{header.removesuffix(':')}:" for header in spec.cut]
        self.grounded = spec.grounded
