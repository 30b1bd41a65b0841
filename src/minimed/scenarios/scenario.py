"""The base class of minimed's scenarios. A scenario describes itself, so no other code needs its name."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from minimed.data.sources.downloads import Pin
from minimed.data.sources.helm import HelmFile
from minimed.errors import InputError
from minimed.option_parsers import Template
from minimed.options import Options
from minimed.settings import DownloadSettings
from minimed.types import About, Benchmark, Instance

if TYPE_CHECKING:
    from minimed.tasks.task import TaskType

MEDHELM_CREDIT = "The built-in benchmarks and their prompts are MedHELM's (Bedi et al., 2025)."
LEADERBOARD_CAP = 1000  # the most instances of a benchmark that MedHELM's leaderboard uses
NO_CAP = sys.maxsize  # as a `helm_cap`, it says that HELM uses every instance


@dataclass(frozen=True)
class LoadContext:
    """What one loading of a scenario goes by: the user's options, and what minimed itself has chosen."""

    options: Options = field(default_factory=Options.model_construct)
    template_file: Template | None = None  # the one of the `prompt` templates that is in use
    original_labels: bool = False  # whether to prefer HELM's data to a corrected edition, as earlier releases did
    shuffles_options: bool = False  # whether each question's options are reordered, as a unit test may ask

    @property
    def data(self) -> Path | None:
        """The file or folder to read, if one was given."""
        return self.options.data if isinstance(self.options.data, Path) else None

    @property
    def rows(self) -> list[dict[str, Any]] | None:
        """The rows to read, if a DataFrame was given."""
        return self.options.data if isinstance(self.options.data, list) else None

    def with_options(self, **changes: Any) -> Self:
        """Return a copy with other values of some options."""
        return replace(self, options=self.options.replace(**changes))


@dataclass(frozen=True)
class NotePrompt:
    """How a scenario asks about a note that is given directly, as the notes of a unit test are."""

    benchmark: Benchmark  # without instances
    make_instance: Callable[[str, Mapping[str, str]], Instance]  # from a note and the prompt's other values
    required: Sequence[str] = ()  # the values that the prompt needs besides the note, such as "question"
    optional: Sequence[str] = ()
    labels: Mapping[str, str] = field(default_factory=dict)  # as in RowScenario


class BaseScenario(ABC):
    """Turns data into a Benchmark. The first line of a subclass's docstring is what `minimed list` shows.

    Attributes:
        name: The name on the command line and in results.
        task_type: Needed only for an answer format other than multiple choice or free text.
        pin: Where the data are published, at which commit and with which hashes. None for private data.
        corrected_pin: A later edition with corrected labels, which replaces `pin` except under `--subset helm`.
        credit: Sentences that credit the benchmark's authors in a report.
        caveats: Sentences that hold for any result on this benchmark.
        max_tokens: The most tokens in a response, if the usual number for this kind of task does not suit.
        criteria: The name of the judges' criteria.
        criteria_text: The instructions for the judges that `criteria` names. A scenario that reuses the criteria of
            another leaves it empty.
        axes: The qualities that the judges grade under `criteria_text`, if they are not the usual three.
        judges_see_reference: Whether the judges get the reference under `criteria_text`.
        grounded: Whether a response may say only what its source says. A plan or an answer rightly adds to it.
        judge_trim: What judges see of a prompt, if that is more than the note. `Procedure` explains it.
        helm_cap: How many instances the leaderboard samples. It is None if `arrange` marks HELM's subset instead.
        data_help: Sentences that say where to get data that are not downloaded, and in which layout.
        helm_source: The file of HELM that holds a long text of the prompt, if there is one.
        uses_tokenizer: Whether long records are measured with a tokenizer, which must be downloaded.
        helm_rubric: The name and SHA-256 of the file in HELM that holds its own prompt for the judges.
        positive: The class that a screening looks for. It is needed only if no option reads "yes".
        group: The name of a group of benchmarks, such as "clear", whose results also get a mean.
        part: This benchmark's name within its group.
        part_kind: What the group's members are called.
        is_featured: Whether it is one of the five main benchmarks.
        arguments: The keys that may follow the name, as `condition` does in "clear:condition=chronic_pain".
        optional_arguments: Further such keys, which have defaults.
        arguments_help: A sentence on those for `minimed list`.
        load_context: The user's options, such as the subset and the columns to keep.
    """

    name: str
    task_type: "TaskType | None" = None
    pin: Pin | None = None
    corrected_pin: Pin | None = None
    credit: tuple[str, ...] = ()
    caveats: tuple[str, ...] = ()
    max_tokens: int | None = None
    criteria = About.criteria
    criteria_text = ""
    axes: tuple[str, ...] = ()
    judges_see_reference = True
    grounded = True
    judge_trim: tuple[int, int] | None = None
    helm_cap: int | None = None
    data_help = ""
    helm_source: HelmFile | None = None
    uses_tokenizer = False
    helm_rubric: tuple[str, str] | None = None
    positive = ""
    group = ""
    part = ""
    part_kind = About.part_kind
    is_featured = False
    arguments: Sequence[str] = ()
    optional_arguments: Sequence[str] = ()
    arguments_help = ""
    load_context = LoadContext()

    @classmethod
    def create_all(cls, arguments: Mapping[str, str], context: LoadContext) -> list[Self]:
        """Return the scenarios that this name means, given its arguments and the data. Most names mean just one."""
        return [cls()]

    @classmethod
    def create_named(cls, name: str) -> Self | None:
        """Return the scenario of this class whose benchmark has this name, or None."""
        return cls() if name == cls.name else None

    @abstractmethod
    def load(self, data: Path | None, skip_bad_rows: bool = False) -> Benchmark:
        """Read the file or folder `data`, and return its instances."""

    def find_paths(self, data: Path | None) -> list[Path]:
        """Return the files that `load` would read, or raise MissingData. Only a group's members must define this."""
        raise NotImplementedError

    def from_records(self, records: Iterable[Mapping[str, Any]], source: str, skip_bad_rows: bool) -> Benchmark:
        """Return the instances of rows that are given as dicts. `source` names the rows in error messages."""
        raise InputError(f"{self.name} reads a folder of notes, not a table. Give the folder's path as `data`.")

    @property
    def spelling(self) -> str:
        """What to type as SCENARIO on the command line to get this scenario again."""
        return self.name

    @property
    def downloads(self) -> DownloadSettings:
        """Whether it may download what its prompts need."""
        return self.load_context.options.downloads

    @property
    def pins(self) -> list[Pin]:
        """The published editions of its data that may be used, the wanted one first. HELM's subset has only HELM's."""
        pins = [pin for pin in (self.pin, None if self.load_context.options.subset else self.corrected_pin) if pin]
        return pins if self.load_context.original_labels else pins[::-1]

    @property
    def has_own_options(self) -> bool:
        """Whether each question has options of its own, which can be reordered."""
        return False

    def _replace(self, **attributes: Any) -> Self:
        """Return a copy with other attributes. A scenario never changes once it is made, so it can be used again."""
        scenario = copy(self)
        vars(scenario).update(attributes)
        return scenario

    def configure(self, context: LoadContext) -> Self:
        """Return a copy of this scenario that loads as the user asked."""
        return self._replace(load_context=context)

    def with_template(self, template: str, location: str) -> Self:
        """Return a copy of this scenario with another prompt template. `location` names it in errors."""
        raise InputError(f"{location}: {self.name} has no template to replace. Leave out --prompt.")

    def make_note_prompt(self) -> NotePrompt:
        """Return how this scenario asks about a note that does not come from its data."""
        raise InputError(f"{self.name} has no prompt template for a note. Remove the test's `notes`.")

    def describe(self, about: About) -> About:
        """Return `about`, the description of a benchmark that goes into results, with this scenario's attributes."""
        about = replace(
            about,
            task=self.task_type.name if self.task_type else about.task,
            credit=self.credit,
            caveats=self.caveats,
            group=self.group,
            part=self.part,
            part_kind=self.part_kind,
            # For MedHELM's benchmarks `facts` asks the class instead, since their stored runs may lack this field.
            grounded=self.grounded or MEDHELM_CREDIT in self.credit,
            judge_trim=self.judge_trim,
            max_tokens=self.max_tokens or about.max_tokens,
            criteria=self.criteria,
            helm_rubric=self.helm_rubric,
            positive=self.positive,
        )
        # What a pin says holds only for exactly the pinned data.
        if not (pin := next((pin for pin in self.pins if pin.commit == about.commit), None)):
            return about
        return replace(about, source=pin.title, credit=about.credit + pin.credit, caveats=about.caveats + pin.caveats)
