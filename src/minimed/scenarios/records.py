"""Base classes for benchmarks whose files are no ordinary table, such as XML, and for those that are very large."""

import csv
import zlib
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from gzip import BadGzipFile
from pathlib import Path
from typing import Any, TypeVar
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

from minimed.data.tables.reader import Table
from minimed.data.tables.rows import normalize_column
from minimed.errors import InputError, MissingData, describe_unknown_name
from minimed.options import Options
from minimed.scenarios.provenance import add_checksum, identify_origin, list_data_folders
from minimed.scenarios.rows import RowScenario
from minimed.scenarios.scenario import BaseScenario, LoadContext
from minimed.scenarios.selection import apply_selection
from minimed.types import Benchmark, Instance, digest

DEFAULT_MAX_LENGTH = 100_000  # tokens, for the benchmarks that take the argument `max_length`
MAX_LARGE_ROWS = 2_000_000
MAX_CHARACTERS = 4_000_000_000  # in the prompts of one benchmark
# What a reader raises for a file that is damaged, or that has another layout.
LAYOUT_ERRORS = (ValueError, LookupError, TypeError, AttributeError, EOFError, ParseError, BadZipFile, BadGzipFile)

Part = TypeVar("Part", bound=BaseScenario)


def find_files(
    scenario: BaseScenario, data: Path | None, names: Sequence[str], inside: Sequence[str] = ()
) -> list[Path]:
    """Return the paths of a scenario's files, which must be in one folder. Raise MissingData if they are not there.

    `data` may be that folder, a folder above it, or one of the files. A file of another name stands for the first.
    `inside` lists further subfolders to try.
    """
    advice = scenario.data_help or f"Pass --data the folder that holds {', '.join(names)}."
    if data is None:
        raise MissingData(f"{type(scenario).name} needs data that minimed cannot download. {advice}")
    if data.name in names and data.exists():
        return [data.parent / name for name in names]
    if data.is_file():
        return [data, *(data.parent / name for name in names[1:])]
    for parent in list_data_folders(data, type(scenario).name):
        for folder in (parent, *(parent / subfolder for subfolder in inside)):
            if all((folder / name).exists() for name in names):
                return [folder / name for name in names]
    raise MissingData(f"{data}: does not hold the files of {scenario.name}. {advice}")


def choose_parts(
    scenarios: Sequence[Part], named: str | None, context: LoadContext, on_leaderboard: Container[str] = ()
) -> list[Part]:
    """Return the member of a group that is named, or else every member whose files are there.

    Under `--subset helm`, only the members that are `on_leaderboard` count, if that lists any.
    """
    if named:
        if chosen := [one for one in scenarios if normalize_column(one.part) == normalize_column(named)]:
            return chosen
        raise InputError(describe_unknown_name(scenarios[0].part_kind, named, [one.part for one in scenarios]))
    if on_leaderboard and context.options.subset == "helm":
        scenarios = [one for one in scenarios if one.part in on_leaderboard]
    if context.rows is not None or (context.data and context.data.is_file()):
        first = scenarios[0]
        raise InputError(f"A single table holds one {first.part_kind}. Say which, as in {first.name}.")
    found, errors = [], []
    for scenario in scenarios:
        try:
            scenario.find_paths(context.data)
            found.append(scenario)
        except MissingData as error:
            errors.append(error)
    if not found:
        raise errors[0]
    return found


@contextmanager
def explain_layout_errors(scenario: BaseScenario, path: Path) -> Iterator[None]:
    """Turn an error in parsing a scenario's files into an InputError that quotes nothing from them."""
    try:
        yield
    except UnicodeError:
        raise InputError(f"{path}: is not UTF-8 text. Use the file as it was published.") from None
    except (*LAYOUT_ERRORS, csv.Error, zlib.error, RecursionError):
        advice = scenario.data_help or "Copy it again."
        raise InputError(f"{path}: is damaged, or not in the layout of {scenario.name}. {advice}") from None


def parse_max_length(arguments: Mapping[str, str]) -> int:
    """Return the argument `max_length`, or its default."""
    text = arguments.get("max_length", str(DEFAULT_MAX_LENGTH))
    if not (text.isascii() and text.isdecimal() and 0 < len(text) < 10 and int(text)):
        raise InputError("max_length is a number of tokens, such as max_length=100000.")
    return int(text)


def find_judge_trim(template: str, start: str, end: str) -> tuple[int, int]:
    """Return the `judge_trim` of a template whose judges see it from the text `start` to just before its `end`."""
    return template.index(start), len(end)


class RecordScenario(RowScenario):
    """Reads its files into records, each of which is then treated as a table's row."""

    file_names: Sequence[str] = ()  # by default those of the pin
    subfolders: Sequence[str] = ()  # further places to look for them, inside the --data folder

    def read_records(self, paths: Sequence[Path]) -> Iterable[Mapping[str, Any]]:
        """Return a dict for each row. `paths` are those of `file_names`."""
        raise NotImplementedError

    def find_paths(self, data: Path | None) -> list[Path]:
        return find_files(self, data, self.file_names or list(self.pin.files if self.pin else ()), self.subfolders)

    def load(self, data: Path | None, skip_bad_rows: bool = False) -> Benchmark:
        return self._load_paths(self.find_paths(data), skip_bad_rows)

    def _load_paths(
        self, paths: Sequence[Path], skip_bad_rows: bool, shrink: Callable[[Instance], Instance] | None = None
    ) -> Benchmark:
        source = paths[0] if len(paths) == 1 else paths[0].parent
        table = self._make_table(source)
        with explain_layout_errors(self, source):
            converted = self._convert_rows(table.read_records(self.read_records(paths)), source, skip_bad_rows, shrink)
        origin = identify_origin(paths, self.pins)
        return self._make_benchmark(converted, replace(origin, warnings=(*table.warnings, *origin.warnings)))


class LargeScenario(RecordScenario):
    """Reads its records twice, so that only the selected ones are ever held in memory.

    The first pass checks every row, and makes an outline of its instance: one without its text.
    """

    def load(self, data: Path | None, skip_bad_rows: bool = False) -> Benchmark:
        paths, sizes = self.find_paths(data), {}

        def outline_instance(instance: Instance) -> Instance:
            sizes[instance.id] = len(instance.prompt) + len(instance.reference)
            return replace(instance, prompt="", reference=digest([instance.reference]), span=None)

        outlines = self._load_paths(paths, skip_bad_rows, outline_instance)
        benchmark = select_outlines(outlines, sizes, self.load_context.options)
        by_id = {outline.id: outline for outline in benchmark.instances}
        with explain_layout_errors(self, paths[0]):
            for row in self._make_table(paths[0]).read_records(self.read_records(paths)):
                if outline := by_id.get(self._get_id(row)):
                    whole = self.instance(row, row.number)
                    by_id[whole.id] = replace(outline, prompt=whole.prompt, reference=whole.reference, span=whole.span)
        return add_checksum(replace(benchmark, instances=list(by_id.values())))

    def _make_table(self, source: Path | str) -> Table:
        table = super()._make_table(source)
        table.max_rows = MAX_LARGE_ROWS
        return table


def select_outlines(benchmark: Benchmark, sizes: Mapping[str, int], options: Options) -> Benchmark:
    """Apply the subset and the limit to instances that have no text yet. Refuse a selection that is too large."""
    if benchmark.instances:
        benchmark = apply_selection(benchmark, options.replace(truncate=None))
    if sum(sizes[instance.id] for instance in benchmark.instances) > MAX_CHARACTERS:
        raise InputError(
            f"The {len(benchmark.instances):,} instances of {benchmark.name} pass the limit of {MAX_CHARACTERS:,} "
            "characters. Use --subset helm or --limit."
        )
    return benchmark
