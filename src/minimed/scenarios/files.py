"""Scenarios that users describe in YAML."""

import re
from dataclasses import replace
from pathlib import Path

from minimed.errors import InputError
from minimed.files.config import cut_by_comments, read_config
from minimed.files.templates import NEAR_SLOT
from minimed.files.text import MB, read_text
from minimed.scenarios.mtsamples import PUBLIC_TREES, MTSamplesProcedures, MTSamplesReplicate
from minimed.scenarios.published import PUBLISHED
from minimed.scenarios.scenario import DescribedScenario
from minimed.scenarios.sections import SectionScenario
from minimed.scenarios.spec import Spec
from minimed.scenarios.specified import SpecifiedRows
from minimed.sources.hub import read_dataset
from minimed.types import Benchmark

PINS = {scenario.name: scenario.pin for scenario in (MTSamplesProcedures, MTSamplesReplicate)}


class ScenarioFile(DescribedScenario):
    """Paths in the file are relative to the file. --data replaces its source."""

    def __init__(self, path: Path, offline: bool = False, built_in: bool = False) -> None:
        self.path, self.offline, self.built_in = path, offline, built_in
        self.spec = read_config(path, Spec)
        self.name = self.spec.name or re.sub(r"[^\w.-]+", "_", path.stem)
        self.pin = PINS.get(self.spec.notes or "") or PUBLISHED.get(self.spec.published or "")

    @property
    def spelling(self) -> str:
        return self.name if self.built_in else str(self.path.resolve())

    def load(self, data: Path | None, skip_bad_rows: bool = False) -> Benchmark:
        spec, benchmark = self.spec, self._read(data, skip_bad_rows)
        rubric = read_text(self.path.parent / spec.rubric, MB)[0] if spec.rubric else ""
        if spec.rubric and not rubric.strip():
            raise InputError(f"{self.path}: its rubric {spec.rubric} is empty. Write it, or remove `rubric`.")
        about = replace(benchmark.about, max_tokens=spec.max_tokens, metrics=tuple(spec.metrics), rubric=rubric)
        about = replace(about, criteria=spec.criteria or about.criteria, by=tuple(spec.by), cluster=spec.cluster or "")
        about = replace(about, warnings=(*self._warnings(), *about.warnings))
        return replace(benchmark, about=about, system=spec.system or "")

    def _read(self, data: Path | None, skip_bad_rows: bool) -> Benchmark:
        spec = self.spec
        source = data or self.path.parent / Path(spec.table or spec.notes or spec.dataset or "").expanduser()
        if spec.notes:
            return _Sections(self).load(source)
        kept = [*spec.by, *filter(None, [spec.cluster]), *self.kept_columns]
        rows = SpecifiedRows(self.name, spec, self.pin, self.built_in).keeping(kept)
        if spec.dataset and not source.is_file():
            name = str(source) if data or source.exists() else spec.dataset
            records = read_dataset(name, spec.config, spec.split, self.offline, rows.means_numbers)
            return rows.from_records(records, name, skip_bad_rows)
        # A built-in file's `table` is only a name to look for under --data.
        return rows.load(data if self.built_in else source, skip_bad_rows)

    def _warnings(self) -> list[str]:
        warnings = cut_by_comments(self.path)
        if near := NEAR_SLOT.search(self.spec.prompt):
            warnings.append(f"The prompt's {near[0]} is not filled as a slot. Write a column's name in single braces.")
        return warnings


class _Sections(SectionScenario):
    public_trees = PUBLIC_TREES

    def __init__(self, file: ScenarioFile) -> None:
        spec = file.spec
        self.name, self.pin, self.template, self.slot = file.name, file.pin, spec.prompt, spec.note_slot
        # YAML reads a bare `PLAN:` as a mapping, so the colon is optional.
        self.headers = [f"{header.removesuffix(':')}:" for header in spec.sections]
        self.cut_at = self.headers if spec.cut is None else [f"{header.removesuffix(':')}:" for header in spec.cut]
