"""Load a scenario that is described in a YAML file.

Each kind of file is a scenario class that is made from `(spec, name, pin, built_in)`, and whose `keys` is its subclass
of `ScenarioSpec`. To add a kind, list its class in registry.py.
"""

import re
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Self

from pydantic import create_model

from minimed import registry
from minimed.data.config import StrictModel, parse_yaml, validate_config
from minimed.data.sources.datasets import find_dataset_tables, read_dataset
from minimed.data.tables.rows import normalize_column
from minimed.data.templates import adapt_template, check_system_prompt, find_slots
from minimed.data.text import MB, is_yaml, read_text
from minimed.errors import InputError
from minimed.scenarios.columns import recode_tags
from minimed.scenarios.scenario import BaseScenario, NotePrompt
from minimed.scenarios.yaml_rows import YamlRows
from minimed.scenarios.yaml_schema import ScenarioSpec
from minimed.types import Benchmark

KINDS: list[Any] = list(map(resolve_name, registry.KINDS))
SLOT_OR_SPACE = re.compile(r"\{[^{}]*\}|\s")
_ALL_KEYS: dict[str, Any] = {name: (Any, None) for kind in KINDS for name in kind.keys.model_fields}
_AnyKind = create_model("_AnyKind", __base__=StrictModel, **_ALL_KEYS)  # it refuses only a key that no kind has


def read_spec(path: Path, needs_data: bool = True) -> ScenarioSpec:
    """Read a scenario file, as `parse_spec` does."""
    return parse_spec(parse_yaml(read_text(path, MB)[0], path)[0], path, needs_data)


def parse_spec(content: object, location: Path | str, needs_data: bool = True) -> ScenarioSpec:
    """Return a scenario's keys, checked by the schema of its kind. `location` names it in errors.

    Without `needs_data` it may lack a source and an answer column. Unit tests bring notes, and Python a table.
    """
    keys = validate_config(content, location, _AnyKind).model_dump(exclude_unset=True)
    schema: type[ScenarioSpec] = next((k for k in KINDS if keys.keys() & set(k.keys.markers)), KINDS[-1]).keys
    if problem := schema.describe_wrong_keys(keys, needs_data):
        raise InputError(f"{location}: {problem}.")
    if keys.get("response") and "prompt" not in keys:  # the responses exist, so only their source needs a name
        if not isinstance(keys.get("note"), str):
            raise InputError(f"{location}: add `note`, the column that the responses were written from.")
        keys["prompt"] = "\n".join(f"{{{slot}}}" for slot in (keys["note"], *(keys.keys() & {"fields", "options"})))
    return validate_config(keys, location, schema)


class YamlScenario(BaseScenario):
    """A scenario file. Its paths are relative to the file, and `--data` replaces its source."""

    def __init__(self, path: Path, built_in: bool = False, spec: ScenarioSpec | None = None) -> None:
        """Read the file, unless its contents are given as `spec`. Then `path` need not exist."""
        self.path, self.built_in = path, built_in
        self.spec = spec or read_spec(path)
        self.name = self.spec.name or re.sub(r"[^\w.-]+", "_", path.stem)
        check_system_prompt(self.spec.system or "", f"{path}: `system`")
        # `notes` and `published` may name the public data of a built-in benchmark.
        pin = registry.list_pins().get(self.spec.notes or self.spec.published or "")
        self.pin = pin if pin and (pin.tree_hash or self.spec.published) else None

    @property
    def spelling(self) -> str:
        return self.name if self.built_in else str(self.path.resolve())

    @property
    def source(self) -> Path:
        """The path of the table, folder or dataset that the file names."""
        return self.path.parent / Path(self.spec.table or self.spec.notes or self.spec.dataset or "").expanduser()

    @property
    def has_own_options(self) -> bool:
        return self.make_reader().has_own_options

    def load(self, data: Path | None, skip_bad_rows: bool = False) -> Benchmark:
        return self._apply_other_keys(self._read_source(data, skip_bad_rows))

    def from_records(self, records: Iterable[Mapping[str, Any]], source: str, skip_bad_rows: bool) -> Benchmark:
        return self._apply_other_keys(self.make_reader().from_records(records, source, skip_bad_rows))

    def make_note_prompt(self) -> NotePrompt:
        prompt = self.make_reader().make_note_prompt()
        return replace(prompt, benchmark=self._apply_other_keys(prompt.benchmark))

    def with_template(self, template: str, location: str) -> Self:
        note, slots = self.spec.note_slot, find_slots(self.spec.prompt)
        required = [slot for slot in dict.fromkeys(slots) if slot not in (note, *self.spec.own_slots)]
        if not self.built_in:  # any column of the user's own table may be a slot
            slots += [slot for slot in find_slots(template) if slot != "note" or f"{{{note}}}" in template]
        others = [slot for slot in dict.fromkeys(slots) if slot != note]
        template = adapt_template(template, note, others, location, required)
        keys = self.spec.model_dump(exclude_unset=True) | {"prompt": template, "note": note}
        return self._replace(spec=validate_config(keys, location, type(self.spec)))

    def _read_source(self, data: Path | None, skip_bad_rows: bool) -> Benchmark:
        """Read the instances from the file's folder of notes, dataset or table."""
        spec, source, rows = self.spec, data or self.source, self.make_reader()
        if not isinstance(rows, YamlRows):
            return rows.load(source, skip_bad_rows)
        if spec.dataset and (tables := find_dataset_tables(source, spec.config, spec.split)):
            return rows.from_tables(tables, source, skip_bad_rows)
        if spec.dataset and (source.suffix == ".parquet" or not source.is_file()):
            name = str(source) if data or source.exists() else spec.dataset
            records = read_dataset(name, spec.config, spec.split, self.downloads.offline, rows.uses_class_numbers)
            with closing(records):
                return rows.from_records(records, name, skip_bad_rows)
        # A built-in file's `table` is only a name to look for under --data.
        return rows.load(data if self.built_in else source, skip_bad_rows)

    def make_reader(self) -> BaseScenario:
        """Return the scenario of this file's kind. It also keeps the columns of the keys `by` and `cluster`."""
        spec, kind = self.spec, next(kind for kind in KINDS if kind.keys is type(self.spec))
        columns = (*spec.by, *filter(None, [spec.cluster]), *self.load_context.options.columns)
        if spec.patient or spec.chunk:  # that reader wraps several steps of any kind's own, so it is mixed in
            kind = type(kind.__name__, (resolve_name(registry.PATIENT_ROWS), kind), {})
        reader: BaseScenario = kind(spec, self.name, self.pin, self.built_in)
        return reader.configure(self.load_context.with_options(by=columns, cluster=None))

    def _apply_other_keys(self, benchmark: Benchmark) -> Benchmark:
        """Apply the keys that do not affect how instances are read, such as `rubric` and `system`."""
        spec = self.spec
        rubric = read_text(self.path.parent / spec.rubric, MB)[0] if spec.rubric else ""
        if spec.rubric and not rubric.strip():
            raise InputError(f"{self.path}: its rubric {spec.rubric} is empty. Write it, or remove `rubric`.")
        by = set(map(normalize_column, (*spec.by, *self.load_context.options.columns)))
        unused = [column for column in spec.recode if normalize_column(column) not in by]
        warnings = [f"`recode` names {one}, which is not among the `by` columns, so it does nothing." for one in unused]
        about = replace(
            benchmark.about,
            max_tokens=spec.max_tokens or benchmark.about.max_tokens,
            metrics=tuple(spec.metrics) or benchmark.about.metrics,
            rubric=rubric,
            rubric_is_yaml=is_yaml(spec.rubric or ""),
            criteria=spec.criteria or benchmark.about.criteria,
            lacks_prompt=bool(spec.response) and not SLOT_OR_SPACE.sub("", spec.prompt),
            by=tuple(spec.by),
            cluster=spec.cluster or benchmark.about.cluster,
            warnings=(*warnings, *benchmark.about.warnings),
        )
        return recode_tags(replace(benchmark, about=about, system=spec.system or ""), spec.recode)
