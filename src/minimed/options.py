"""Declare every option once, as a field of `Options`.

The flags, the keywords of the Python functions, the checks and the docs' tables all come from these fields. So does
each option's effect on a run's folder, signature, comparisons, baseline file and methods paragraph: see `Roles`.
"""

import inspect
import logging
import os
import textwrap
from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from minimed import option_parsers as values
from minimed.errors import InputError, describe_unknown_name
from minimed.formatting import pluralize
from minimed.settings import DEFAULT_MAX_CONCURRENCY, DownloadSettings
from minimed.types import GENEROUS_MAX_TOKENS, About

log = logging.getLogger("minimed")

Function = TypeVar("Function", bound=Callable[..., Any])
Topic = Literal["Models", "Data", "Grading", "Running", "Privacy", "Output"]  # the headings of `--help`

# The command whose options each Python function takes. `load` has no command, and goes by its own name.
COMMANDS_BY_FUNCTION = {"load": "load", "score": "score", "audit": "audit", "run_tests": "test", "evaluate": "run"}
ASKING = ("run", "test")  # the commands that call the model under test
SCORING = ("run", "score")
CALLING = ("run", "test", "score", "audit")  # those that may call any model
SELECTING = (*CALLING, "load", "prompts")
READING = (*SELECTING, "count")


@dataclass(frozen=True, kw_only=True)
class Roles:
    """Where an option matters once a result has recorded it. Unless it says otherwise, only a set option has a role.

    In the texts, {option} is the option's name, {value} its recorded value, and {scenario} a benchmark's name. Stored
    runs are found by `identity` and `scoring`, so neither may change for an option that has been released.
    """

    field: str = ""  # the field of `About` that records it; without one, planning puts it into `About.options`
    identity: str = ""  # its key in a folder's identity, if responses made with another value belong to another run
    always_in_identity: bool = False
    scoring: bool = False  # whether it can change a result although the responses stay the same
    signature: str = ""  # its key in a signature
    signature_default: str = ""  # what a signature says if it is not set
    warning: str = ""  # the code of the warning when compared runs differ in it
    compared_as: Callable[[Any], Hashable] | None = None  # what is compared in its place; None is like any value
    baseline: bool = True  # whether a baseline file keeps it
    methods: str | Callable[[About], str] = ""  # its phrase in the methods paragraph


# The roles of most new options. Their values are stored as those of `params` are, with a hash in place of any text.
CHANGES_REQUESTS = Roles(
    identity="{option}", signature="{option}", warning="option_differs", methods="{option} {value}"
)


@dataclass(frozen=True)
class Flag:
    """Which commands take an option, and how their `--help` shows it."""

    topic: Topic
    commands: Collection[str]
    metavar: str  # "" for an on/off flag
    help: str  # "" if only Python takes it
    name: str = ""  # if it is not the option's name with hyphens


@dataclass(frozen=True)
class Declaration:
    """All that is known of an option, besides its name, type and default."""

    flag: Flag
    doc: str
    roles: Roles | None
    is_keyword: bool  # whether Python takes it


def option(default: Any, flag: Flag, doc: str = "", *, roles: Roles | None = None, is_keyword: bool = True) -> Any:
    """Declare a field of `Options`. `doc` describes it for Python, if the flag's help does not suit.

    The flag can be repeated if the default is a tuple or a dict.
    """
    field = Field(default, repr=False)  # a value may hold notes or a key
    field.metadata.append(Declaration(flag, doc or flag.help, roles, is_keyword))
    return field


def _describe_subset(about: About) -> str:
    return about.subset and ("HELM's subset" if about.subset == "helm" else f"the subset {about.subset}")


def _describe_truncation(about: About) -> str:
    return f"{pluralize(about.truncated, 'note')} cut to {about.truncate} characters" if about.truncated else ""


class Options(BaseModel):
    """The options of one command or call. Their order is that of `--help`, of a signature and of the scoring hash."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, hide_input_in_errors=True)

    data: values.Table | None = option(
        None,
        Flag("Data", READING, "PATH", "The scenario's table or folder."),
        "The scenario's table or folder, or a pandas DataFrame. Without it, public benchmarks are downloaded.",
    )
    subset: values.Subset | None = option(
        None,
        Flag("Data", READING, "helm", "Follow HELM: its instances, labels, token limits and main scores."),
        '`"helm"` follows HELM\'s whole protocol: its instances, labels, token limits and main scores.',
        roles=Roles(field="subset", signature="subset", signature_default="all", methods=_describe_subset),
    )
    skip_bad_rows: values.Switch = option(False, Flag("Data", READING, "", "Go on without rows that cannot be read."))
    limit: values.Count | None = option(
        None,
        Flag("Data", SELECTING, "N", "Use a random sample of N instances, the same that HELM draws."),
        "Use a sample of this many instances of each benchmark.",
        roles=Roles(field="limit", signature="limit", methods="capped at {value}"),
    )
    truncate: values.Count | None = option(
        None,
        Flag("Data", SELECTING, "CHARS", "Keep only this many characters of each note."),
        roles=Roles(
            field="truncate",
            identity="truncate",
            always_in_identity=True,
            signature="truncate",
            warning="truncation_differs",
            methods=_describe_truncation,
        ),
    )
    by: values.Columns = option(
        (),
        Flag("Data", (*SCORING, "load"), "COLUMN", "Slice every result by this column, such as sex."),
        "A column, or a list of columns, by whose values every result is also reported.",
        roles=Roles(field="by", scoring=True, baseline=False),
    )
    cluster: values.Column | None = option(
        None,
        Flag(
            "Data",
            (*SCORING, "load", "audit"),
            "COLUMN",
            "Count the rows that share a value, such as a patient, as one.",
        ),
        "A column, such as the patient's id. Rows that share its value count as one in intervals and tests.",
        roles=Roles(
            field="cluster",
            scoring=True,
            signature="cluster",
            warning="clusters_differ",
            compared_as=lambda column: column.lower() or None,
        ),
    )

    judges: values.Items = option(
        (),
        Flag("Grading", CALLING, "MODEL[@URL]", "A judge. Three are the convention.", "--judge"),
        "The models that grade free-text responses. Three are the convention.",
    )
    judge_base_url: values.Text | None = option(None, Flag("Grading", CALLING, "URL", "The URL of the judges' server."))
    jury: values.File | None = option(
        None,
        Flag("Grading", CALLING, "FILE", "A YAML file of judges."),
        "A YAML file that lists judges. `judges` adds to them.",
    )
    rubric: values.NameOrFile | None = option(
        None,
        Flag("Grading", (*SCORING, "audit"), "helm|FILE", "HELM's judge prompt, or your own."),
        "The judges' instructions: `\"helm\"` for HELM's, or a file. The default is the scenario's.",
    )
    metrics: values.Metrics | None = option(
        None,
        Flag(
            "Grading", (*SCORING, "audit"), "LIST", "Of exact_match, jury, rouge, bertscore, facts, checklist, FILE.py."
        ),
        'A list of metrics. Each is a name (`"exact_match"`, `"jury"`, `"rouge"`, `"bertscore"`, `"facts"` or '
        '`"checklist"`), the path of a `.py` file, a function of `(instance, response)` or a `Metric`. The default is '
        "all that suit the scenario and are installed, with `facts` only where there is no reference, and BERTScore "
        "only for the two MTSamples benchmarks.",
    )
    require: values.Thresholds = option(
        {},
        Flag("Grading", SCORING, "METRIC=VALUE", "Exit 1 unless the whole 95% interval is at least this good."),
        'Thresholds by metric, such as `{"sensitivity": 0.9}`. The run\'s `passed` then says whether each whole '
        "95% interval is at least that good. `evaluate` then asks the model afresh, while `score` checks stored "
        "responses.",
    )
    trials: values.Trials | None = option(
        None,
        Flag("Models", ["run"], "K", "Ask about each instance this many times."),
        roles=Roles(
            field="trials", signature="trials", warning="trials_differ", methods="{value} trials of each instance"
        ),
    )
    threshold: values.Probability | None = option(
        None,
        Flag("Grading", SCORING, "P", "Flag a note if the positive class has probability P or more."),
        "In the screening figures, flag a note if the positive class has this probability or more.",
        roles=Roles(
            field="threshold",
            scoring=True,
            signature="threshold",
            warning="thresholds_differ",
            methods="a probability threshold of {value} for sensitivity, specificity and predictive values",
        ),
    )
    prevalence: values.Prevalence | None = option(
        None,
        Flag("Grading", SCORING, "P", "Also give PPV, NPV and alerts where this share is positive."),
        "The share of positives at your site, for its PPV, NPV and rate of alerts.",
        roles=Roles(field="prevalence", scoring=True, baseline=False),
    )

    prompt: values.Templates = option(
        (),
        Flag("Models", ["run"], "FILE", "Replace the template. Repeat it to rank several."),
        "A file whose text replaces the scenario's template. A list of files, or a dict of texts by name, gives a run "
        "for each.",
        roles=Roles(
            field="prompt_hash",
            identity="prompt of {scenario}",
            always_in_identity=True,
            signature="prompt",
            warning="prompts_differ",
            methods=lambda about: about.prompt_name and f"our own prompt, {about.prompt_name}",
        ),
    )
    reasoning: values.Switch = option(
        False, Flag("Models", ASKING, "", f"Fix the token limit at {GENEROUS_MAX_TOKENS:,}, thinking included.")
    )
    max_tokens: values.Count | None = option(
        None,
        Flag("Models", ASKING, "N", "Fix the most tokens in a response.  [default: the room that it needs]"),
        "Fix the most tokens in a response. By default a model gets the room that it needs.",
        roles=Roles(
            field="max_tokens",
            identity="max_tokens of {scenario}",
            always_in_identity=True,
            warning="max_tokens_differ",
            compared_as=lambda limit: limit,
        ),
    )
    json_schema: values.Switch = option(
        False,
        Flag("Models", ASKING, "", "Have the server enforce the JSON of an extraction."),
        "Also send the JSON schema of an extraction's fields, for servers that enforce one.",
        roles=Roles(
            field="json_schema", identity="--json-schema", warning="json_schema_differs", methods="with a JSON schema"
        ),
    )
    system: values.Prompt = option(
        "",
        Flag("Models", ASKING, "TEXT", "A system prompt. It replaces the scenario's."),
        roles=Roles(
            field="system_hash",
            identity="system prompt of {scenario}",
            signature="system",
            warning="system_prompts_differ",
            methods="the system prompt {value}",
        ),
    )
    params: values.Parameters = option(
        {},
        Flag("Models", ASKING, "KEY=VALUE", "A field for the model's requests, such as temperature=0.7.", "--param"),
        'More fields for the request body, such as `{"temperature": 0.7}`.',
        roles=Roles(field="parameters", identity="parameters", warning="parameters_differ"),
    )
    probabilities: values.Switch = option(
        False, Flag("Models", ["run"], "", "Get each option's probability, for AUROC and the Brier score.")
    )
    base_url: values.Text | None = option(
        None, Flag("Models", CALLING, "URL", "The server of the model, and of judges of its provider.")
    )
    headers: values.Headers = option(
        {},
        Flag("Models", CALLING, "NAME=VARIABLE", "Send a header whose value is in that variable.", "--header"),
        "Headers for the model's server, each with the environment variable that holds its value, such as "
        '`{"X-Api-Key": "GATEWAY_KEY"}`.',
    )
    prices: values.Prices = option(
        {},
        Flag("Models", CALLING, "MODEL=IN,OUT", "Dollars for a million tokens in and out.", "--price"),
        'Dollars for a million input and output tokens, such as `{"openai/NAME": (2.5, 10)}`. By default, list '
        "prices are used where they are known.",
    )

    concurrency: values.Count | None = option(
        None,
        Flag(
            "Running",
            CALLING,
            "N",
            f"The most requests in flight for a model.  [default: up to {DEFAULT_MAX_CONCURRENCY}]",
        ),
        f"The most requests in flight for each model. By default it adapts, up to {DEFAULT_MAX_CONCURRENCY}, and a "
        "function gets one at a time.",
    )
    timeout: values.Seconds = option(300, Flag("Running", CALLING, "SECONDS", "Seconds to wait for one response."))
    patience: values.Seconds = option(
        30, Flag("Running", CALLING, "SECONDS", "Give up on a model after this many seconds of only errors.")
    )
    no_cache: values.Switch = option(
        False, Flag("Running", CALLING, "", "Neither read nor fill the cache that runs share.")
    )
    ask_again: values.Switch = option(
        False, Flag("Running", CALLING, "", "Ask once more for what was blocked, too long or rejected.")
    )
    floor_rejected: values.Switch = option(
        False,
        Flag("Running", CALLING, "", "Give the worst score to prompts that the server refuses."),
        "Give the worst score to a prompt that the server refuses for an unknown reason. Otherwise such a prompt "
        "leaves the run incomplete.",
    )
    fresh: values.Switch = option(
        False,
        Flag("Running", ASKING, "", "Ask the model again for everything, whatever is stored."),
        "Ask the model again for everything, whatever the folder and the cache hold. No stored response is "
        "deleted, and the same call resumes an incomplete run.",
    )

    offline: values.Switch = option(
        False, Flag("Privacy", READING, "", "Reach only this machine, and download nothing.")
    )
    allow_hosts: values.Texts = option(
        (),
        Flag("Privacy", CALLING, "HOST", "Let HOST have private notes.", "--allow-host"),
        "The hosts that may receive private notes. By default only this machine may.",
    )

    name: values.Names = option(
        (),
        Flag("Output", SCORING, "NAME", "What tables call the model. Repeat it for several."),
        "What tables and figures call the model. A list follows the order of the models.",
    )
    out: values.File | None = option(
        None,
        Flag("Output", CALLING, "DIR", "The run folder.  [default: under runs/]"),
        "The run's folder. The same call resumes an incomplete run in it. The default is a folder under `runs/`.",
    )
    dry_run: values.Switch = option(
        False,
        Flag("Output", CALLING, "", "Show what would be sent, where, and at what cost. Send nothing."),
        is_keyword=False,
    )
    progress: values.Callback | None = option(
        None,
        Flag("Output", READING, "", ""),
        "A function of `(step, done, total)` that is called as the work advances.",
    )

    @property
    def columns(self) -> list[str]:
        """The columns that `by` and `cluster` name."""
        return [*self.by, self.cluster] if self.cluster else list(self.by)

    @property
    def downloads(self) -> DownloadSettings:
        """The settings for downloads. A dry run downloads nothing."""
        return DownloadSettings(offline=self.offline or self.dry_run, progress=self.progress)

    def replace(self, **changes: Any) -> Self:
        """Return a copy with other values, which are not checked."""
        return self.model_copy(update=changes)

    def report(self, step: str, done: int, total: int) -> None:
        """Pass progress on to the user's callback, if there is one."""
        if self.progress:
            self.progress(step, done, total)


DECLARATIONS = {
    name: next(item for item in field.metadata if isinstance(item, Declaration))
    for name, field in Options.model_fields.items()
}


def get_flag(name: str) -> str:
    """Return an option's flag on the command line."""
    return DECLARATIONS[name].flag.name or f"--{name.replace('_', '-')}"


def list_keywords(function: str) -> list[str]:
    """Return the names of the options that a public function takes."""
    command = COMMANDS_BY_FUNCTION[function]
    return [name for name, one in DECLARATIONS.items() if one.is_keyword and command in one.flag.commands]


def describe_keyword(name: str) -> str:
    """Return an option's description for Python."""
    default, text = Options.model_fields[name].default, DECLARATIONS[name].doc
    return f"{text} The default is {default}." if default else text


def document_options(function: Function) -> Function:
    """List a public function's `**options` in its signature and docstring, for `help()` and notebooks."""
    names, signature = list_keywords(function.__name__), inspect.signature(function)
    *fixed, _ = signature.parameters.values()
    named = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None) for name in names]
    function.__signature__ = signature.replace(parameters=[*fixed, *named])  # type: ignore[attr-defined]
    entries = [textwrap.fill(f"    {name}: {describe_keyword(name)}", 110, subsequent_indent=" " * 8) for name in names]
    function.__doc__ = "\n".join([inspect.cleandoc(function.__doc__ or ""), "", "Options:", *entries])
    return function


def parse_keywords(given: Mapping[str, Any], function: str) -> Options:
    """Check the keywords of a public function. `load` only warns of those that it does not take."""
    known, taken = list_keywords("evaluate"), list_keywords(function)
    for name, value in given.items():
        if name not in known:
            raise InputError(describe_unknown_name("option", name, taken))
        if name not in taken and value:
            if function != "load":
                raise InputError(f"`{name}` does not apply to {function}(). Leave it out.")
            log.warning("load() ignores the option `%s`. Give it to evaluate().", name)
    return parse_options({name: value for name, value in given.items() if name in taken})


def parse_options(given: Mapping[str, Any]) -> Options:
    """Check the values of options, or raise InputError. One that is None keeps its default."""
    options = Options(**{name: value for name, value in given.items() if value is not None})
    hosts = " ".join([*options.allow_hosts, os.environ.get("MINIMED_ALLOW_HOSTS", "")])
    return options.replace(allow_hosts=tuple(hosts.replace(",", " ").split()))
