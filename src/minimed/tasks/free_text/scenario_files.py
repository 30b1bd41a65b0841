"""The two kinds of scenario file for free text: a table with a `reference`, and `notes` whose section is one."""

from pydantic import Field

from minimed.data.config import Text, Texts
from minimed.data.sources.downloads import Pin
from minimed.registry import list_pins
from minimed.scenarios.sections import SectionScenario
from minimed.scenarios.yaml_rows import YamlRows
from minimed.scenarios.yaml_schema import ROW_KEYS, ScenarioSpec


class ReferenceSpec(ScenarioSpec):
    """The keys of a table of references. A file that is of no other kind is of this one."""

    required, refused = ("reference",), ()
    alternatives = ", or `label` and `choices`, or `fields`"

    reference: Text | None = None

    @property
    def answer_column(self) -> str:
        return self.reference or ""


class ReferenceRows(YamlRows):
    """Reads a table with a column of references."""

    keys = ReferenceSpec


class NotesSpec(ScenarioSpec):
    """The keys of a folder of notes."""

    markers, required, refused = ("notes",), ("sections",), ROW_KEYS
    has_one_slot = True

    sections: Texts = Field(default_factory=list)
    cut: Texts | None = None


class NoteSections(SectionScenario):
    """Reads a folder of notes as `sections` and `cut` say."""

    keys = NotesSpec

    def __init__(self, spec: NotesSpec, name: str, pin: Pin | None, built_in: bool) -> None:
        self.name, self.pin, self.template, self.slot = name, pin, spec.prompt, spec.note_slot
        self.public_trees = [pin.tree_hash for pin in list_pins().values() if pin.tree_hash]
        # YAML reads a bare `PLAN:` as a mapping, so the colon is optional.
        self.headers = [f"{header.removesuffix(':')}:" for header in spec.sections]
        self.cut_at = self.headers if spec.cut is None else [f"{header.removesuffix(':')}:" for header in spec.cut]
