"""The lists of benchmarks, kinds of scenario file and task types. Adding one takes one line here.

They are named as text and imported when needed, so that the layers below them can look them up.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, cast

from minimed.data.sources.downloads import Pin, fetch_pinned
from minimed.data.sources.fixtures import get_bundled_folder
from minimed.data.sources.tokenizer import fetch_tokenizer
from minimed.errors import InputError, describe_unknown_name
from minimed.settings import DownloadSettings
from minimed.types import MEDHELM, About, Benchmark

if TYPE_CHECKING:
    from minimed.scenarios.scenario import BaseScenario
    from minimed.tasks.task import TaskType

# The modules with benchmarks. A scenario file in the project's scenarios/medhelm/ needs no entry.
BUILTIN_FILES = (
    "mtsamples",
    "shc",  # Stanford Health Care
    "clear",
    "medec",
    "pubmed_qa",
    "aci_bench",
    "medbullets",
    "medication_qa",
    "medcalc_bench",
    "medhallu",
    "head_qa",
    "med_qa",
    "med_mcqa",
    "medi_qa",
    "race_based_med",
    "ehr_sql",
    "med_dialog",
    "mimic_rrs",
    "mimic_bhc",
    "mimiciv_billing_code",
    "dischargeme",
    "n2c2_ct_matching",
    "medalign",
    "ehrshot",
    "chw_care_plan",
    "starr_patient_instructions",
    "mental_health",
    "healthbench",
)
# The kinds of scenario file. A file is of the first kind one of whose `markers` it has, or else of the last.
KINDS = (
    "minimed.tasks.free_text.scenario_files:NoteSections",
    "minimed.tasks.extraction.rows:FieldRows",
    "minimed.tasks.choice.scenario_files:OptionRows",
    "minimed.tasks.choice.scenario_files:ChoiceRows",
    "minimed.tasks.free_text.scenario_files:ReferenceRows",
)
PATIENT_ROWS = "minimed.tasks.patients.rows:PatientRows"  # it extends the kind of a file with `patient` or `chunk`
# The task types that any scenario may have. A benchmark brings any other with it, as its `task_type`.
TASK_TYPES = (
    "minimed.tasks.choice.multiple_choice:MultipleChoice",
    "minimed.tasks.free_text.task:FreeText",
    "minimed.tasks.extraction.task:Extraction",
)
# The metrics that ask judges questions of their own. The first that a run uses gives its main score.
JUDGED_METRICS = {"checklist": "minimed.facts.checklist:Checklist", "facts": "minimed.facts.grader:Facts"}
UNIT_TESTING = "minimed.unit_tests.task:UnitTesting"  # it wraps the task type of the scenario under test


@cache
def list_classes() -> dict[str, type[BaseScenario]]:
    """Return the benchmarks that are written in Python, by name. The five main ones come first."""
    base: Any = resolve_name("minimed.scenarios.scenario:BaseScenario")
    modules = [import_module(f"minimed.benchmarks.{file}") for file in BUILTIN_FILES]
    members = (member for module in modules for member in vars(module).values() if isinstance(member, type))
    classes: list[Any] = [member for member in members if issubclass(member, base) and "name" in vars(member)]
    return {scenario.name: scenario for scenario in sorted(classes, key=lambda scenario: not scenario.is_featured)}


@cache
def list_yaml_files() -> dict[str, Path]:
    """Return the benchmarks that are scenario files, by name."""
    return {path.stem: path for path in sorted(get_bundled_folder("scenarios/medhelm").glob("*.yaml"))}


def list_names() -> list[str]:
    """Return the name of every built-in benchmark."""
    return [*list_classes(), *list_yaml_files()]


def list_featured_names() -> list[str]:
    """Return the names of the five main benchmarks."""
    return [name for name, scenario in list_classes().items() if scenario.is_featured]


def find_name(name: str) -> str | None:
    """Return the full name of a built-in benchmark, or None. A user may leave out the ending "_med"."""
    return next((known for known in (name, f"{name}_med") if known in list_names()), None)


def list_pins() -> dict[str, Pin]:
    """Return where each public benchmark's data are published, by its name."""
    return {name: scenario.pin for name, scenario in list_classes().items() if scenario.pin}


@dataclass(frozen=True)
class Download:
    """One thing to fetch. `fetch` returns its path in the cache, and `credit` names its authors."""

    name: str
    fetch: Callable[[DownloadSettings], Path]
    credit: str = ""


TOKENIZER = Download("tokenizer", partial(fetch_tokenizer, keep=True))


def list_downloads(names: Sequence[str]) -> list[Download]:
    """Return what the named scenarios need. Raise InputError for one that is unknown, or has nothing to download."""
    classes = list_classes()
    downloads: dict[str, Download] = {}
    for name in names:
        full_name = find_name(name.partition(":")[0])
        if not full_name and name != MEDHELM:
            raise InputError(describe_unknown_name("scenario", name, [*list_pins(), MEDHELM]))
        scenarios = [scenario for known, scenario in classes.items() if name == MEDHELM or known == full_name]
        if not (needed := [download for scenario in scenarios for download in _list_needs(scenario)]):
            raise InputError(f"{name} is not published. Pass your own table as --data.")
        downloads |= {download.name: download for download in needed}
    # The tokenizer comes last, since it is the only one from another host than GitHub.
    return sorted(downloads.values(), key=lambda download: download is TOKENIZER)


def _list_needs(scenario: type[BaseScenario]) -> Iterator[Download]:
    for name, pin in ((scenario.name, scenario.pin), (f"corrected {scenario.name}", scenario.corrected_pin)):
        if pin:
            yield Download(name, partial(fetch_pinned, pin, credit=False), pin.download_message)
    if scenario.helm_source:
        yield Download(f"HELM's text for {scenario.name}", partial(scenario.helm_source.fetch, keep=True))
    if scenario.uses_tokenizer:
        yield TOKENIZER


@cache
def list_task_types() -> dict[str, TaskType]:
    """Return the task types of scenario files, and those that the benchmarks bring with them, by name."""
    tasks = [*(resolve_name(name)() for name in TASK_TYPES), *(one.task_type for one in list_classes().values())]
    return {task.name: task for task in tasks if task}


def get_task_type(about: About) -> TaskType:
    """Return the task type of a loaded benchmark or of a result."""
    if about.task not in list_task_types():
        raise InputError(f'This minimed does not know the task type "{about.task[:40]}". Upgrade it.')
    task = list_task_types()[about.task].configure(about)
    return cast("TaskType", resolve_name(UNIT_TESTING)(task, about)) if about.tests else task


def choose_task_name(benchmark: Benchmark) -> str:
    """Return the name of the task type that a scenario set. Without one, `choices` decide between the usual two."""
    if benchmark.about.task not in ("", "free_text", "multiple_choice"):
        return benchmark.about.task
    return "multiple_choice" if benchmark.choices else "free_text"
