"""The options of a run, grouped by concern. Each is declared here once, with its default, parser and description.

Lower-level code takes only the group that it uses. `options.py` builds these objects from keyword arguments or
flags. The candidate is the model that is being evaluated.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import MappingProxyType
from typing import Any

from minimed import option_parsers as parsers
from minimed.types import GENEROUS_MAX_TOKENS, Client, Instance, Metric

Model = str | Client | Callable[[str], str | Mapping[str, float]]
MetricChoice = str | Metric | Callable[[Instance, str], Any]
ProgressCallback = Callable[[str, int, int], None]

DEFAULT_TIMEOUT = 300.0
DEFAULT_PATIENCE = 30.0
DEFAULT_MAX_CONCURRENCY = 16
NOTHING: Mapping[str, Any] = MappingProxyType({})


def option(default: Any, parse: Callable[[str, Any], Any], description: str) -> Any:
    """Declare an option. `parse` gets its flag and the user's value. `description` goes into `help()`."""
    return field(default_factory=lambda: default, metadata={"parse": parse, "description": description})


@dataclass(frozen=True, kw_only=True)
class SourceSettings:
    """Which data to read, and which of their columns to keep."""

    data: Path | None = option(
        None,
        parsers.parse_table_source,
        "The scenario's table or folder, or a pandas DataFrame. Without it, public benchmarks are downloaded.",
    )
    rows: Sequence[Mapping[str, Any]] | None = field(default=None, repr=False)  # when `data` was given a DataFrame
    skip_bad_rows: bool = option(False, parsers.parse_switch, "Leave out rows that cannot be read, instead of raising.")
    by: Sequence[str] = option(
        (), parsers.parse_columns, "A column, or a list of columns, by whose values every result is also reported."
    )
    cluster: str | None = option(
        None,
        parsers.parse_column,
        "A column, such as the patient's id. Rows that share its value count as one in intervals and tests.",
    )

    # A scenario with very large data applies the subset and the limit itself, before it builds any prompt.
    selection: "SelectionSettings | None" = None
    original_labels: bool = False  # whether to prefer HELM's data to a corrected edition, as earlier releases did
    template_file: Path | None = None  # one of the files of `prompt`

    @property
    def columns(self) -> list[str]:
        """The columns that `by` and `cluster` name."""
        return [*self.by, self.cluster] if self.cluster else list(self.by)


@dataclass(frozen=True, kw_only=True)
class SelectionSettings:
    """Which of the instances to use, and how much of each note."""

    subset: str | None = option(
        None, parsers.parse_subset, '"helm" follows HELM: its instances, labels, token limits and main scores.'
    )
    limit: int | None = option(None, parsers.parse_count, "Use a sample of this many instances of each benchmark.")
    truncate: int | None = option(None, parsers.parse_count, "Keep only this many characters of each note.")


@dataclass(frozen=True, kw_only=True)
class RequestSettings:
    """What goes into each request to the model under test."""

    reasoning: bool = option(
        False, parsers.parse_switch, f"Fix the token limit at {GENEROUS_MAX_TOKENS:,}, thinking included."
    )
    max_tokens: int | None = option(
        None, parsers.parse_count, "Fix the most tokens in a response. By default a model gets the room it needs."
    )
    probabilities: bool = option(
        False,
        parsers.parse_switch,
        "Get the probability of each multiple-choice option, for AUROC and the Brier score.",
    )
    json_schema: bool = option(
        False,
        parsers.parse_switch,
        "Also send the JSON schema of an extraction's fields, for servers that enforce one.",
    )
    system: str = option("", parsers.parse_system_prompt, "A system prompt. It replaces the scenario's.")
    params: Mapping[str, Any] = option(
        NOTHING, parsers.parse_parameters, 'More fields for the request body, such as {"temperature": 0.7}.'
    )
    prompt: Sequence[Path] = option(
        (), parsers.parse_paths, "A file whose text replaces the scenario's template. A list gives a run for each file."
    )
    trials: int | None = option(None, parsers.parse_trials, "Ask about each instance this many times.")


@dataclass(frozen=True, kw_only=True)
class ServerSettings:
    """Where the models are, what they cost, and how hard to press them."""

    base_url: str | None = option(
        None, parsers.parse_text, "The URL of the model's server. It also serves the judges of the same provider."
    )
    judge_base_url: str | None = option(None, parsers.parse_text, "The URL of the judges' server.")
    prices: Mapping[str, tuple[float, float]] = option(
        NOTHING,
        parsers.parse_prices,
        'Dollars for a million input and output tokens, such as {"openai/gpt-4o": (2.5, 10)}. '
        "By default, list prices are used where they are known.",
    )
    concurrency: int | None = option(
        None,
        parsers.parse_count,
        f"The most requests in flight for each model. By default it adapts, up to {DEFAULT_MAX_CONCURRENCY}, "
        "and a function gets one at a time.",
    )
    timeout: float = option(
        DEFAULT_TIMEOUT, parsers.parse_seconds, f"Seconds to wait for one response. By default {DEFAULT_TIMEOUT:g}."
    )
    patience: float = option(
        DEFAULT_PATIENCE,
        parsers.parse_seconds,
        f"Give up on a model after this many seconds of nothing but errors. By default {DEFAULT_PATIENCE:g}.",
    )


@dataclass(frozen=True, kw_only=True)
class GradingSettings:
    """How responses are scored."""

    metrics: Sequence[MetricChoice] | None = option(
        None,
        parsers.parse_metrics,
        'A list of metrics. Each is a name ("exact_match", "jury", "rouge" or "bertscore"), the path of a .py file, '
        "a function of (instance, response) or a Metric. By default, all that suit the scenario and are installed.",
    )
    judges: Sequence[Model] = option(
        (), parsers.parse_list, "The models that grade free-text responses. Three are the convention."
    )
    jury: Path | None = option(None, parsers.parse_path, "A YAML file that lists judges. `judges` adds to them.")
    rubric: str | Path | None = option(
        None,
        parsers.parse_name_or_path,
        "The judges' instructions: \"helm\" for HELM's, or a file. By default the scenario's.",
    )
    floor_rejected: bool = option(
        False,
        parsers.parse_switch,
        "Give the worst score to a prompt that the server refuses for an unknown reason. "
        "Otherwise such a prompt leaves the run incomplete.",
    )
    require: Mapping[str, float] = option(
        NOTHING,
        parsers.parse_thresholds,
        'Thresholds by metric, such as {"sensitivity": 0.9}. The run\'s `passed` then says whether each whole 95% '
        "interval is at least that good.",
    )
    threshold: float | None = option(
        None,
        parsers.parse_probability,
        "In the screening figures, flag a note if the positive class has this probability or more.",
    )
    prevalence: float | None = option(
        None, parsers.parse_prevalence, "The share of positives at your site, for its PPV, NPV and rate of alerts."
    )


@dataclass(frozen=True, kw_only=True)
class StorageSettings:
    """Where and under which name a run is stored, and which stored responses are reused."""

    out: Path | None = option(
        None,
        parsers.parse_path,
        "The run's folder. The same call resumes an incomplete run in it. By default, a folder under runs/.",
    )
    name: Sequence[str] = option(
        (), parsers.parse_names, "What tables and figures call the model. A list follows the order of the models."
    )
    no_cache: bool = option(
        False, parsers.parse_switch, "Neither read nor fill the cache of responses that runs share."
    )
    fresh: bool = option(
        False,
        parsers.parse_switch,
        "Ask the model again for everything, whatever the folder and the cache hold. No stored response is deleted, "
        "and the same call resumes an incomplete run.",
    )
    ask_again: bool = option(
        False,
        parsers.parse_switch,
        "Ask once more for the instances that a content filter blocked, that were too long, or that the server "
        "rejected.",
    )


@dataclass(frozen=True, kw_only=True)
class NetworkSettings:
    """Which hosts may be reached."""

    offline: bool = option(False, parsers.parse_switch, "Reach only this machine, and download nothing.")
    allow_hosts: Sequence[str] = option(
        (), parsers.parse_texts, "The hosts that may receive private notes. By default only this machine may."
    )


@dataclass(frozen=True, kw_only=True)
class DownloadSettings:
    """What a download needs to know."""

    offline: bool = False
    progress: ProgressCallback | None = None


@dataclass(frozen=True, kw_only=True)
class Settings:
    """All the options of one command or call."""

    source: SourceSettings = field(default_factory=SourceSettings)
    selection: SelectionSettings = field(default_factory=SelectionSettings)
    request: RequestSettings = field(default_factory=RequestSettings)
    server: ServerSettings = field(default_factory=ServerSettings)
    grading: GradingSettings = field(default_factory=GradingSettings)
    storage: StorageSettings = field(default_factory=StorageSettings)
    network: NetworkSettings = field(default_factory=NetworkSettings)
    progress: ProgressCallback | None = option(
        None, parsers.parse_function, "A function of (step, done, total) that is called as the work advances."
    )
    dry_run: bool = False  # only the command line sets it

    @property
    def downloads(self) -> DownloadSettings:
        """The settings for downloads. A dry run downloads nothing."""
        return DownloadSettings(offline=self.network.offline or self.dry_run, progress=self.progress)

    def report(self, step: str, done: int, total: int) -> None:
        """Pass progress on to the user's callback, if there is one."""
        if self.progress:
            self.progress(step, done, total)
