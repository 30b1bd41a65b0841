"""The CLEAR benchmark asks whether a clinical note shows a history of a condition, such as chronic pain.

Each condition has its own table and is a benchmark of its own, in the group "clear". The user supplies the tables.
"""

import logging
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Self

from minimed.data.tables.reader import TABLE_SUFFIXES, find_table
from minimed.data.tables.rows import normalize_column
from minimed.data.templates import fill_template, find_slots, replace_slots
from minimed.errors import InputError, MissingData, describe_unknown_name
from minimed.formatting import join_truncated
from minimed.scenarios.provenance import list_data_folders
from minimed.scenarios.records import choose_parts
from minimed.scenarios.rows import RowScenario
from minimed.scenarios.scenario import MEDHELM_CREDIT, LoadContext
from minimed.scenarios.selection import mark_helm_subset, sample_like_helm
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
    data_help = (
        "Pass --data a folder of tables named for their conditions, such as chronic_pain.xlsx, with the columns text "
        "and result_human."
    )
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
        self.name, self.part = f"clear:condition={condition}", condition
        self.template = fill_template(TEMPLATE, {"c": words, "d": described})
        self.choices = {
            "A": f"Has a history of {described}",
            "B": f"Does not have a history of {described}",
            "C": "Uncertain",
        }

    @classmethod
    def create_all(cls, arguments: Mapping[str, str], context: LoadContext) -> list[Self]:
        """Return a scenario for the condition that is named, or else for each condition that has a table."""
        data, named = context.data, arguments.get("condition")
        if data and data.is_file() and normalize_column(data.stem) in CONDITIONS:
            named = named or data.stem
        scenarios = choose_parts(list(map(cls, CONDITIONS)), named, context)
        if not named and data and data.is_dir():
            _warn_of_unread_tables(list_data_folders(data, cls.group)[0])
        return scenarios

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
        return mark_helm_subset(benchmark, (i.id for i in sample_like_helm(benchmark.instances, HELM_SUBSET_SIZE)))

    def find_paths(self, data: Path | None) -> list[Path]:
        """Return this condition's table. One that is named for another condition is never taken."""
        if data is None:
            raise MissingData(f"{self.group} needs your own tables. {self.data_help}")
        if data.is_dir():
            if not (table := find_table(list_data_folders(data, self.group)[0], [self.part])):
                raise MissingData(f"{data}: holds no matching CLEAR table. {self.data_help}")
            return [table]
        if data.is_file() and (other := normalize_column(data.stem)) in CONDITIONS and other != self.part:
            raise InputError(f"{data}: named for {other}, but the scenario is {self.name}. Change one of them.")
        return [data]

    def load(self, data: Path | None, skip_bad_rows: bool = False) -> Benchmark:
        """Read the table `data`, or this condition's table in the folder `data`."""
        return super().load(self.find_paths(data)[0], skip_bad_rows)


def _warn_of_unread_tables(folder: Path) -> None:
    """Name the tables that no condition reads, since a mistyped name would silently leave one out of the mean."""
    tables = sorted(path for path in folder.glob("[!.~]*") if path.suffix.lower() in TABLE_SUFFIXES)
    if unread := [path.name for path in tables if normalize_column(path.stem) not in CONDITIONS]:
        log.warning("Not named for a CLEAR condition, so not read: %s.", join_truncated(unread))
