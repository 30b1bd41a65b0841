"""The CLEAR benchmark asks whether a clinical note shows a history of a condition, such as chronic pain.

Each condition has its own table and is a benchmark of its own, in the group "clear". The user supplies the tables. The
prompt is HELM's (Stanford CRFM, Apache-2.0), byte for byte.
"""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType
from typing import Self

from minimed.data.tables.reader import TABLE_SUFFIXES, find_table
from minimed.data.tables.rows import normalize_column
from minimed.data.templates import fill_template, find_slots, replace_slots
from minimed.errors import InputError, MissingData, describe_unknown_name
from minimed.formatting import join_truncated
from minimed.scenarios.rows import RowScenario
from minimed.scenarios.scenario import MEDHELM_CREDIT, LoadContext
from minimed.scenarios.selection import sample_like_helm
from minimed.types import Benchmark

log = logging.getLogger("minimed")

CONDITIONS = (
    "alcohol_dependence",
    "attention_deficit_hyperactivity_disorder",
    "bipolar_disorder",
    "chronic_pain",
    "homelessness",
    "liver_disease",
    "major_depression",
    "personality_disorder",
    "post_traumatic_stress_disorder",
    "substance_use_disorder",
    "suicidal_behavior",
    "tobacco_dependence",
    "unemployment",
)
# How the prompt describes a condition, where that is not just its name with spaces.
DESCRIPTIONS = {
    "attention_deficit_hyperactivity_disorder": "attention deficit hyperactivity disorder (ADHD)",
    "post_traumatic_stress_disorder": "post-traumatic stress disorder (PTSD)",
}
# {c} is the condition's name and {d} its description. The options appear twice, as they do in HELM's prompt.
TEMPLATE = (
    "Answer 'A' for 'Has a history of {c}', 'B' for 'Does not have a history of {c}', or 'C' for 'Uncertain'\n\n"
    "You are a medical assistant reviewing patient notes. Determine whether the patient has a history of {d}.\n\n"
    "Original Clinical Note:\n{text}\n\n"
    "A. Has a history of {d}\nB. Does not have a history of {d}\nC. Uncertain\n\n"
    "Answer:A. Has a history of {d}\nB. Does not have a history of {d}\nC. Uncertain\n"
    "Respond only with 'A', 'B', or 'C'. Do not add any other text, punctuation, or symbols:"
)
HELM_SUBSET_SIZE = 100  # the instances of each condition that HELM's leaderboard samples


class CLEAR(RowScenario):
    """Spot a history of a condition in a note."""

    name = group = "clear"
    is_featured = True
    arguments = ("condition",)
    arguments_help = f"Conditions, as in clear:condition=NAME: {', '.join(CONDITIONS)}."
    credit = (MEDHELM_CREDIT,)
    positive = "A"
    fields = ("text",)
    strips_fields = True
    note = "text"
    answer = "result_human"
    labels = MappingProxyType(
        {"1": "A", "yes": "A", "a": "A", "0": "B", "no": "B", "b": "B", "2": "C", "uncertain": "C", "c": "C"}
    )
    labels_in_words = "1 (yes), 0 (no) or 2 (uncertain)"

    def __init__(self, condition: str) -> None:
        if condition not in CONDITIONS:
            raise InputError(describe_unknown_name("condition", condition, CONDITIONS))
        words = condition.replace("_", " ")
        described = self.described = DESCRIPTIONS.get(condition, words)
        self.name = f"clear:condition={condition}"
        self.part, self.stems = condition, (condition,)  # its name within the group, and its table's file name
        self.template = fill_template(TEMPLATE, {"c": words, "d": described})
        self.choices = {
            "A": f"Has a history of {described}",
            "B": f"Does not have a history of {described}",
            "C": "Uncertain",
        }

    @classmethod
    def create_all(cls, arguments: Mapping[str, str], context: LoadContext) -> list[Self]:
        """Return a scenario for the condition that is named, or else for each condition that has a table."""
        if "condition" in arguments:
            return [cls(arguments["condition"])]
        if context.rows is not None:
            raise InputError("A DataFrame holds one condition. Say which, as in clear:condition=chronic_pain.")
        conditions = _find_conditions(context.data)
        if context.data and (unread := _find_unread_tables(context.data)):
            log.warning("Not named for a CLEAR condition, so not read: %s.", join_truncated(unread))
        return list(map(cls, conditions))

    @classmethod
    def create_named(cls, name: str) -> Self | None:
        return next((scenario for scenario in map(cls, CONDITIONS) if scenario.name == name), None)

    def list_other_slots(self) -> list[str]:
        return ["condition"]

    def with_template(self, template: str, location: str) -> Self:
        if "condition" not in find_slots(template):  # a prompt for this condition alone may spell it out
            template = template.replace(self.described, "{condition}")
        adapted = super().with_template(template, location)
        return adapted._replace(template=replace_slots(adapted.template, {"condition": self.described}))

    def arrange(self, benchmark: Benchmark) -> Benchmark:
        """Mark the instances that HELM's leaderboard would sample as HELM's subset."""
        positions = {i.id: n for n, i in enumerate(sample_like_helm(benchmark.instances, HELM_SUBSET_SIZE))}
        instances = [replace(i, helm_position=positions.get(i.id)) for i in benchmark.instances]
        return replace(benchmark, instances=instances)

    def load(self, data: Path | None, skip_bad_rows: bool = False) -> Benchmark:
        """Read this condition's table. Raise InputError if `data` is a file that is named for another condition."""
        if (
            data
            and data.is_file()
            and (file_condition := normalize_column(data.stem)) in set(CONDITIONS) - set(self.stems)
        ):
            raise InputError(
                f"{data}: named for {file_condition}, but the scenario is {self.name}. Change one of them."
            )
        return super().load(data and _find_table_folder(data), skip_bad_rows)


def _find_table_folder(data: Path) -> Path:
    """Return the subfolder `clear` if `data` has one, and otherwise `data` itself."""
    return data / "clear" if (data / "clear").is_dir() else data


def _find_conditions(data: Path | None) -> list[str]:
    """Return the conditions that have a table in the file or folder `data`. Raise InputError if there are none."""
    layout = "tables named for their conditions, such as chronic_pain.xlsx, with the columns text and result_human"
    if data is None:
        raise MissingData(f"Pass --data a folder of {layout}.")
    if not data.exists():
        raise InputError(f"{data}: no such folder. Pass --data a folder of {layout}.")
    if data.is_file():
        if normalize_column(data.stem) not in CONDITIONS:
            raise InputError(f"{data}: not named for a condition. Say which, as in clear:condition=chronic_pain.")
        return [normalize_column(data.stem)]
    if conditions := [condition for condition in CONDITIONS if find_table(_find_table_folder(data), [condition])]:
        return conditions
    raise MissingData(f"{data}: holds no CLEAR table. It needs {layout}.")


def _find_unread_tables(data: Path) -> list[str]:
    """Return the file names of the folder's tables that are not named for a condition.

    Without a warning, a mistyped name would silently leave its condition out of the mean. Hidden files and Excel's lock
    files ("~$") are ignored.
    """
    tables = (
        [p for p in _find_table_folder(data).iterdir() if p.suffix.lower() in TABLE_SUFFIXES] if data.is_dir() else []
    )
    return sorted(
        p.name for p in tables if normalize_column(p.stem) not in CONDITIONS and not p.name.startswith((".", "~$"))
    )
