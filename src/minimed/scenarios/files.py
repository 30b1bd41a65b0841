"""Scenarios that users describe in YAML."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from minimed.errors import InputError
from minimed.files.config import find_values_cut_by_comments, read_config
from minimed.files.templates import MALFORMED_SLOT
from minimed.files.text import MB, is_yaml, read_text
from minimed.scenarios.mtsamples import PUBLIC_TREES, MTSamplesProcedures, MTSamplesReplicate
from minimed.scenarios.published import PUBLISHED
from minimed.scenarios.scenario import BaseScenario
from minimed.scenarios.sections import SectionScenario
from minimed.scenarios.spec import ScenarioSpec
from minimed.scenarios.specified import YamlRows
from minimed.sources.hub import read_dataset
from minimed.types import Benchmark

PINS = {scenario.name: scenario.pin for scenario in (MTSamplesProcedures, MTSamplesReplicate)}


class YamlScenario(BaseScenario):
    """Paths in the file are relative to the file. --data replaces its source."""

    def __init__(self, path: Path, offline: bool = False, built_in: bool = False) -> None:
        self.path, self.offline, self.built_in = path, offline, built_in
        self.spec = read_config(path, ScenarioSpec)
        self.name = self.spec.name or re.sub(r"[^\w.-]+", "_", path.stem)
        self.pin = PINS.get(self.spec.notes or "") or PUBLISHED.get(self.spec.published or "")

    @property
    def spelling(self) -> str:
        return self.name if self.built_in else str(self.path.resolve())

    def load(self, data: Path | None, skip_bad_rows: bool = False) -> Benchmark:
        return self._as_specified(self._read(data, skip_bad_rows))

    def from_records(self, records: Iterable[Mapping[str, Any]], source: str, skip_bad_rows: bool) -> Benchmark:
        if self.spec.notes:
            return super().from_records(records, source, skip_bad_rows)
        return self._as_specified(self._rows().from_records(records, source, skip_bad_rows))

    def _as_specified(self, benchmark: Benchmark) -> Benchmark:
        spec = self.spec
        rubric = read_text(self.path.parent / spec.rubric, MB)[0] if spec.rubric else ""
        if spec.rubric and not rubric.strip():
            raise InputError(f"{self.path}: its rubric {spec.rubric} is empty. Write it, or remove `rubric`.")
        about = replace(benchmark.about, max_tokens=spec.max_tokens, metrics=tuple(spec.metrics), rubric=rubric)
        about = replace(about, rubric_is_yaml=is_yaml(spec.rubric or ""))
        about = replace(about, criteria=spec.criteria or about.criteria, by=tuple(spec.by), cluster=spec.cluster or "")
        about = replace(about, warnings=(*self._warnings(), *about.warnings))
        return replace(benchmark, about=about, system=spec.system or "")

    def _read(self, data: Path | None, skip_bad_rows: bool) -> Benchmark:
        spec = self.spec
        source = data or self.path.parent / Path(spec.table or spec.notes or spec.dataset or "").expanduser()
        if spec.notes:
            return _YamlSections(self).load(source)
        rows = self._rows()
        if spec.dataset and not source.is_file():
            name = str(source) if data or source.exists() else spec.dataset
            records = read_dataset(name, spec.config, spec.split, self.offline, rows.means_numbers)
            return rows.from_records(records, name, skip_bad_rows)
        # A built-in file's `table` is only a name to look for under --data.
        return rows.load(data if self.built_in else source, skip_bad_rows)

    def _rows(self) -> YamlRows:
        kept = [*self.spec.by, *filter(None, [self.spec.cluster]), *self.kept_columns]
        return YamlRows(self.name, self.spec, self.pin, self.built_in).keeping(kept)

    def _warnings(self) -> list[str]:
        warnings = find_values_cut_by_comments(self.path)
        if near := MALFORMED_SLOT.search(self.spec.prompt):
            warnings.append(f"The prompt's {near[0]} is not filled as a slot. Write a column's name in single braces.")
        return warnings


class _YamlSections(SectionScenario):
    public_trees = PUBLIC_TREES

    def __init__(self, file: YamlScenario) -> None:
        spec = file.spec
        self.name, self.pin, self.template, self.slot = file.name, file.pin, spec.prompt, spec.note_slot
        # YAML reads a bare `PLAN:` as a mapping, so the colon is optional.
        self.headers = [f"{header.removesuffix(':')}:" for header in spec.sections]
        self.cut_at = self.headers if spec.cut is None else [f"{header.removesuffix(':')}:" for header in spec.cut]
