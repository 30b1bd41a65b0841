"""The frozen values that travel through a run, and the three protocols that custom code can implement.

A `Scenario` loads a `Benchmark` of `Instance`s. Each instance becomes a `Request`, which a `Client` answers with a
`Completion`. A `Metric` then scores the response. The candidate is the model under test. A judge is a model that
grades the candidate's responses, and the jury is all the judges of a run. HELM is Stanford's evaluation framework,
whose results minimed reproduces.
"""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Final, Literal, NamedTuple, Protocol, runtime_checkable

if TYPE_CHECKING:
    from minimed.tasks.task import TaskType

Status = Literal["ok", "empty", "blocked", "too_long", "rejected", "failed"]  # explained in Completion
FieldType = Literal["choice", "number", "date", "text", "list", "records"]
UNANSWERED = ("blocked", "too_long", "rejected")  # the server gave no response, so the instance gets the worst score
SMALLEST_MAX_TOKENS = 16  # the token limit that is sent to a model that refuses a smaller one
# Room to answer: a short answer's first token limit and its last, and the last limit of a model that thinks.
FIRST_MAX_TOKENS, GENEROUS_MAX_TOKENS, MAX_TOKENS_WITH_THINKING = 256, 4000, 16_000
MAX_PRIVATE_GROUPS = 20  # the most subgroups in a column of private data, since more could identify a patient
CUSTOM: Final = "own"  # the stored word for a score or rubric that the user wrote
JURY = "jury"  # the name of the judges' score, and of its metric
RARE_LABEL_RATIO = 0.5  # a label is rare below this fraction of the share it would have if all were equally common
MESSAGES = "chat_messages"  # in an instance's metadata: the roles and texts of the conversation that its prompt holds
LOGGED = "logged/"  # starts the name of a run whose responses stand in a column of its scenario's table
MEDHELM = "medhelm"  # the scenario that means all of MedHELM's benchmarks
YES, NO = ("yes", "y", "true"), ("no", "n", "false")  # the spellings that stand for each other
_SORTED_JSON = json.JSONEncoder(sort_keys=True)


def digest(parts: Iterable[object]) -> str:
    """Return a stable SHA-256 of JSON values. Stored runs and the cache depend on it, so it must never change."""
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(_SORTED_JSON.encode(part).encode() + b"\n")
    return hashed.hexdigest()


@dataclass(frozen=True, slots=True)
class Instance:
    """One question for a model, with its expected answer.

    For example: `Instance("1", "Give half of 10 mg.", "5 mg")`.

    Attributes:
        id: A name that is unique within the benchmark.
        prompt: The whole text that the model gets, apart from any system prompt.
        reference: The expected answer. For multiple choice, it is the right option's letter.
        span: The start and end offsets of the clinical note within `prompt`. None means the whole prompt.
        section: The section of the note that the reference came from, such as "PLAN", if it came from one.
        helm_position: Its index among the instances that HELM uses, or None if HELM leaves it out.
        options: The text of each multiple-choice option, by letter. If empty, loading fills in the benchmark's.
        tags: Values such as {"sex": "F"}. Results are also reported for each subgroup that shares a value.
        cluster: A key shared by instances that are not independent, such as one patient's notes. They count as one
            in intervals and tests. If it is empty, instances with equal prompts form a cluster.
        label: The reference's class, for a task whose references are not classes themselves, such as "error".
        metadata: JSON values for a custom metric to read. They are stored with the run, but form no subgroups.
        trial: Which asking of this prompt it is, from 0. Equal prompts share one response unless their trials differ.
        parts: What the model is asked in place of `prompt`, in order: a patient's notes, or the pieces of a long note.
            Their answers are combined into one. The pieces of one note share a `cluster`.
    """

    id: str
    prompt: str
    reference: str
    span: tuple[int, int] | None = None  # offsets, because a second copy of long notes would double the memory
    section: str = ""
    helm_position: int | None = None
    _: KW_ONLY
    options: Mapping[str, str] = field(default_factory=dict, compare=False)
    tags: Mapping[str, str] = field(default_factory=dict, compare=False)
    cluster: str = field(default="", compare=False)
    label: str = field(default="", compare=False)
    metadata: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)
    trial: int = field(default=0, repr=False)
    parts: tuple["Instance", ...] = field(default=(), repr=False)

    @property
    def truth(self) -> str:
        """The right class: `label` if there is one, and otherwise `reference`."""
        return self.label or self.reference

    @property
    def input(self) -> str:
        """The clinical note within the prompt. It is what `truncate` shortens, and usually what judges see."""
        return self.prompt[slice(*self.span)] if self.span else self.prompt

    def get_judge_input(self, trim: tuple[int, int] | None) -> str:
        """Return what judges and raters see of the prompt. `trim` is the benchmark's `judge_trim`."""
        return self.prompt[trim[0] : len(self.prompt) - trim[1]] if trim else self.input

    @property
    def leaked(self) -> bool:
        """Whether the prompt contains the reference, so that a model could copy it. It is meant for free-text tasks."""
        return not self.label and bool(self.reference.strip()) and self.reference in self.prompt


@dataclass(frozen=True)
class Funnel:
    """The counts of how many files or rows were read, and how many were filtered out on the way to instances.

    Attributes:
        unit: What was counted: "files", "rows" or "instances".
        read: How many were read, including those that were then dropped.
        dropped: How many were left out for each reason, such as "no_header" or "over_limit".
        repeats: How many rows ask the same as an earlier row, whether or not they were kept.
    """

    unit: str = "instances"
    read: int = 0
    dropped: dict[str, int] = field(default_factory=dict)
    repeats: int = 0


@dataclass(frozen=True)
class Origin:
    """Where a benchmark's instances came from. Pinned data are the exact published files, known by their hashes.

    Attributes:
        data_hash: A hash of the data, from before any subset, limit or truncation.
        private: Whether the privacy rules apply, as they do to all but known public data and the bundled fixtures.
        seal: A checksum of the instances. If they no longer match it, the origin is reset and they count as private.
        commit: The commit at which the data were published. It is empty unless they are exactly the pinned data.
        source: The pinned data in words, such as "MTSamples notes". It is empty for other data.
        credit: Sentences that credit the authors of the benchmark and its data in a report.
        caveats: Sentences that warn of something true of any result on these data.
        numbered: Whether the ids are row numbers, which identify nobody and so are safe to show.
        group: The name of its group of benchmarks, such as "clear". A group's results also get an unweighted mean.
        part: This benchmark's name within its group.
        part_kind: What the group's members are called, such as "condition" or "subject".
        helm_is_sample: Whether HELM's subset is a random sample, whose start is also HELM's sample of any smaller size.
        funnel: How many files or rows were read and dropped.
        warnings: Sentences about problems that were found while the data were read.
    """

    data_hash: str = ""
    private: bool = True
    seal: str = ""
    commit: str = ""
    source: str = ""
    credit: tuple[str, ...] = ()
    caveats: tuple[str, ...] = ()
    numbered: bool = False
    group: str = ""
    part: str = ""
    part_kind: str = "condition"
    helm_is_sample: bool = False
    funnel: Funnel = field(default_factory=Funnel)
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Selection:
    """Which of a benchmark's instances were used, how much of each note, and how they are split into subgroups.

    Attributes:
        subset: "helm" for HELM's subset, or "" for all. If it was narrowed twice, it names the earlier steps too,
            as in "helm+limit50".
        limit: The size of the sample that was drawn, or None if none was.
        truncate: The most characters that were kept of each note, or None if there was no such limit.
        truncated: How many notes `truncate` shortened.
        by: The columns by whose values the results are also reported.
        cluster: The column whose values are the independent units, such as patients, or "" if none was named.
    """

    subset: str = ""
    limit: int | None = None
    truncate: int | None = None
    truncated: int = 0
    by: tuple[str, ...] = ()
    cluster: str = ""

    @property
    def is_helm_subset(self) -> bool:
        """Whether `--subset helm` chose the instances."""
        return "helm" in self.subset


@dataclass(frozen=True)
class UnitTest:
    """What a run stores about one test of a test file. Its cases are among the run's instances.

    Attributes:
        name: The test's name in the file.
        max_failure_rate: The largest share of its cases that may fail.
        skipped: How many notes its edit left unchanged. They are not cases.
        has_criteria: Whether judges check its responses.
        from_table: Whether its notes come from the scenario's data, rather than from the test file.
        private: Whether those notes, or the text that its edit adds, may be real and private.
    """

    name: str
    max_failure_rate: float = 0.0
    skipped: int = 0
    has_criteria: bool = False
    from_table: bool = False
    private: bool = True


@dataclass(frozen=True)
class FieldDefinition:
    """One field that a model extracts from each note.

    Attributes:
        name: Its column in the table, and its key in the response.
        type: The kind of value that it holds.
        description: What the prompt says of it, or "".
        choices: The values that a choice can have. A list may have them too, for its items.
        tolerance: How far a number may be from the expected one.
        separator: The text between a list's items, or between records, in a cell.
        synonyms: The other spellings of each term.
        unit: The unit in which a number is asked for and scored, or "".
        has_ranges: Whether the table has a range, a limit or a pair for this number, so that a model is offered them.
        fields: The fields of each of its records. The first is the key.
    """

    name: str
    type: FieldType
    description: str = ""
    choices: tuple[str, ...] = ()
    tolerance: float = 0.0
    separator: str = ";"
    synonyms: dict[str, tuple[str, ...]] = field(default_factory=dict)
    unit: str = ""
    has_ranges: bool = False
    fields: tuple["FieldDefinition", ...] = ()

    def list_scored(self) -> list["FieldDefinition"]:
        """Return the fields that have results: this one, or those of its records, named as in "medicines.dose"."""
        return [replace(one, name=f"{self.name}.{one.name}") for one in self.fields] or [self]


@dataclass(frozen=True)
class ExtractionRules:
    """The fields of an extraction scenario, and how their values are read.

    Attributes:
        fields: The fields, in the scenario's order.
        absent: The spellings of "the note does not say".
        day_first: Whether 03/04/2024 is the third of April. With None, such a date cannot be read.
        hash: A hash of all that decides how a value is scored. Runs can be compared only if theirs are equal.
    """

    fields: tuple[FieldDefinition, ...] = ()
    absent: tuple[str, ...] = ()
    day_first: bool | None = None
    hash: str = ""

    def list_scored(self) -> list[FieldDefinition]:
        """Return the fields that have results. A list of records has one for each field of a record."""
        return [one for definition in self.fields for one in definition.list_scored()]


class Counts(NamedTuple):
    """How the extracted values of one field stand to the expected ones. A list is counted item by item.

    Attributes:
        correct: The table has a value, and the answer equals it.
        incorrect: Both have a value, and they differ.
        missing: Only the table has one.
        spurious: Only the answer has one.
    """

    correct: int = 0
    incorrect: int = 0
    missing: int = 0
    spurious: int = 0

    @property
    def expected(self) -> int:
        """The number of values in the table."""
        return self.correct + self.incorrect + self.missing

    @property
    def extracted(self) -> int:
        """The number of values in the answer."""
        return self.correct + self.incorrect + self.spurious

    @property
    def is_right(self) -> bool:
        return not (self.incorrect or self.missing or self.spurious)


@dataclass(frozen=True)
class Procedure:
    """How a benchmark's questions are asked, and how the responses are graded.

    Attributes:
        prompt_hash: A hash of the prompt's template, or of the instances if there is no template.
        max_tokens: The most tokens in a response. In a loaded benchmark, None means the task type's default. In a
            result, None means that minimed could set no limit, as for a Python function or imported responses.
        system_hash: A hash of the system prompt, or "" if there was none.
        parameters: The extra fields in the body of the candidate's requests, such as {"temperature": 0.7}.
        metrics: The names of the scenario's default metrics. If it is empty, the task type's are used.
        classes: The classes that an answer can have, for a task that has classes but no lettered options.
        positive: The class that counts as positive in sensitivity and specificity, or "" if there is none.
        criteria: The name of the built-in criteria by which the judges grade.
        rubric: The text of the scenario's custom rubric, which replaces `criteria`, or "" if it has none.
        rubric_is_yaml: Whether `rubric` is the text of a YAML file rather than plain instructions.
        helm_rubric: The name and SHA-256 of the file in HELM that holds its prompt for the judges, if there is one.
        judge_trim: How many characters to leave off the start and the end of a prompt to get the text that judges see.
            With None, they see the note.
        checks: The names of an audit's checks. Only an audit has them, and its responses come from no model.
        task: The name of the task type, such as "multiple_choice", "free_text" or "extraction".
        tests: The unit tests whose cases the instances are. Only a run of `minimed test` has them.
        extraction: The fields of an extraction task, or None for any other task.
        json_schema: Whether the requests also held the JSON schema of the answer.
        prompt_name: The name of the file whose text replaced the scenario's template, or "" if none did.
        trials: How many times the model was asked about each instance.
        threshold: The probability from which the screening figures count a note as flagged. With None, they use the
            model's answer.
        prevalence: The share of positives at the user's site, if that was given.
        protocol: "helm" if the token limits and the main score are HELM's, and no request was asked twice. That holds
            under `--subset helm`, and for the runs of releases before 0.3.
        has_rare_label: Whether a label is rare in the whole table, so that accuracy would reward ignoring it.
        has_room: Whether minimed chose the token limit. Thinking then did not count against it, and a short answer
            that was cut off all the same is unanswered.
        grounded: Whether a response may say only what its source says, as a summary must and a plan need not.
        lacks_prompt: Whether the responses were logged, and the scenario does not say how they were asked for.
        estimated_tokens: How many tokens a bare answer may need, if that depends on the data.
        combine: How the answers about a patient's notes are combined, "any" or "latest". It is "" without patients.
        chunk: The most characters of a note that one request holds, or None if notes are not split.
        options: The other options that shaped the result, by name, with a hash in place of any text.
    """

    prompt_hash: str = ""
    max_tokens: int | None = None
    system_hash: str = ""
    parameters: dict[str, Any] = field(default_factory=dict)
    metrics: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()
    positive: str = ""
    criteria: str = "treatment_plan"
    rubric: str = ""
    rubric_is_yaml: bool = False
    helm_rubric: tuple[str, str] | None = None
    judge_trim: tuple[int, int] | None = None
    checks: tuple[str, ...] = ()
    task: str = ""
    tests: tuple[UnitTest, ...] = ()
    extraction: ExtractionRules | None = None
    json_schema: bool = False
    prompt_name: str = ""
    trials: int = 1
    threshold: float | None = None
    prevalence: float | None = None
    protocol: Literal["default", "helm"] = "default"
    has_rare_label: bool = False
    has_room: bool = False
    estimated_tokens: int | None = None
    grounded: bool = True
    lacks_prompt: bool = False
    combine: str = ""
    chunk: int | None = None
    options: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class About(Procedure, Selection, Origin):
    """A description of a benchmark's data and of how it was run. It holds no note text, so it can go into reports.

    It has all the fields of `Origin`, `Selection` and `Procedure`, which explain them. They are stored as one object.
    """


@dataclass(frozen=True)
class Benchmark:
    """A named set of instances, which is what a scenario loads.

    For example: `Benchmark("doses", [Instance("1", "Give half of 10 mg.", "5 mg")])`.

    Attributes:
        name: The name under which its results appear.
        instances: Its instances, each with a different id.
        choices: The text of each multiple-choice option, by letter. It is empty for other tasks.
        about: Where the data came from, and how they are used. minimed fills it in for a custom benchmark.
        dropped: The reason why each file or row was left out, by its name or row number.
        system: A system prompt for every request. The `system` option replaces it.
        recipe: The SCENARIO and --data arguments that would load it again, if they are known. They may hold private
            paths, so they are kept out of `about`, which goes into reports.
    """

    name: str
    instances: Sequence[Instance] = field(repr=False)
    choices: Mapping[str, str] = field(default_factory=dict)
    about: About = field(default_factory=About, repr=False)
    dropped: Mapping[str, str] = field(default_factory=dict, repr=False)
    _: KW_ONLY
    system: str = field(default="", repr=False)
    recipe: tuple[str, str] | None = field(default=None, repr=False, compare=False)

    @cached_property
    def task(self) -> "TaskType":
        """The task type, which reads and scores the answers, and gives the figures, tables and warnings."""
        from minimed.registry import get_task_type

        return get_task_type(self.about)

    @property
    def asked(self) -> list[Instance]:
        """What the model is asked: each instance, or each of its parts if it has any."""
        return [part for instance in self.instances for part in instance.parts or [instance]]

    @property
    def classes(self) -> Sequence[str]:
        """The classes that an answer can have, such as the options' letters. A free-text task has none."""
        return (*self.choices, *self.about.classes)

    @property
    def positive(self) -> str:
        """The class that counts as positive in sensitivity and specificity. By default it is any "yes" option."""
        return self.about.positive or find_yes_option(self.choices)


def list_synonyms(word: str) -> list[str]:
    """Return a lower-case word, followed by the other spellings of yes or no if it is one."""
    meaning = {"checked": "yes", "unchecked": "no"}.get(word, word)  # as REDCap exports a checkbox
    return [word, *(synonym for synonyms in (YES, NO) if meaning in synonyms for synonym in synonyms)]


def find_yes_option(choices: Mapping[str, str]) -> str:
    """Return the letter of the first option that reads "yes", "y" or "true", or "" if none does."""
    return next((letter for letter, text in choices.items() if text.strip().casefold() in YES), "")


def is_any_label_rare(counts: Mapping[str, float], positive: str) -> bool:
    """Return whether the rarest label that occurs is rare, given the number of instances with each.

    One of several negative labels does not count, since balanced accuracy does not tell those apart.
    """
    counts = {label: count for label, count in counts.items() if count}
    candidates = [counts.get(positive)] if positive and len(counts) > 2 else counts.values()
    return any(count and count < RARE_LABEL_RATIO * sum(counts.values()) / len(counts) for count in candidates)


@dataclass(frozen=True)
class Request:
    """What a model is asked in one call.

    Attributes:
        prompt: The user's message.
        max_tokens: The most tokens that the response may have.
        leads: Prefills, which are openings of the response that are written for the model. Each is tried by itself,
            to score the continuations after it. Only minimed's in-process judges get them.
        continuations: Texts whose probabilities are requested, such as the options' letters. They are scored after
            each of `leads`, or at the very start of the response if there are no leads.
        system: The system prompt, or "" for none.
        parameters: Extra fields for the body of the request, such as {"temperature": 0.7}.
        trial: Which asking of this request it is, from 0. A later one needs a new response from the model.
        json_schema: The JSON schema that the response must follow. It is empty if there is none.
        first_max_tokens: The limit to try first, if minimed may change it so that the model can finish. It is 0 if
            `max_tokens` is fixed. A custom client needs to heed only `max_tokens`.
        turns: The role and text of each message, if `prompt` spells out a conversation.
        read_choice: Returns the option that a response chooses, so that an in-process model can stop once it has.
        options: The text of each multiple-choice option, by letter. It is empty for other questions.
        positive: The class that counts as positive, or "" if there is none.
    """

    prompt: str
    max_tokens: int
    leads: tuple[str, ...] = ()
    _: KW_ONLY
    continuations: tuple[str, ...] = ()
    system: str = ""
    parameters: Mapping[str, Any] = field(default_factory=dict, hash=False)
    trial: int = 0
    json_schema: Mapping[str, Any] = field(default_factory=dict, hash=False)
    first_max_tokens: int = 0
    turns: tuple[tuple[str, str], ...] = ()
    read_choice: Callable[[str], str | None] | None = field(default=None, compare=False, repr=False)
    options: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)
    positive: str = field(default="", compare=False, repr=False)

    @property
    def least_max_tokens(self) -> int:
        """The limit that must fit in the model's context. A short answer can do with a single token."""
        return 1 if 0 < self.first_max_tokens < self.max_tokens else self.max_tokens

    @property
    def messages(self) -> list[dict[str, str]]:
        """The system prompt, if any, and the user's message, in the form that chat templates and OpenAI's API take."""
        turns = [{"role": role, "content": text} for role, text in self.turns or [("user", self.prompt)]]
        return [{"role": "system", "content": self.system}, *turns] if self.system else turns

    @cached_property
    def key(self) -> str:
        """A hash of the request, under which its completion is stored in the journal and the cache.

        The later fields are hashed only when they are set, so that the keys of earlier releases stay valid.
        """
        extras: dict[str, object] = {"system": self.system, "parameters": dict(self.parameters), "trial": self.trial}
        if not self.leads:  # a lead's text implies its continuations, and the keys of earlier versions omit them
            extras["continuations"] = self.continuations
        extras |= {"json_schema": dict(self.json_schema), "turns": self.turns}
        given = [(name, value) for name, value in extras.items() if value]
        return digest((self.prompt, self.max_tokens, self.leads, *given))


@dataclass(frozen=True, slots=True)
class Completion:
    """A model's response to one request. A custom client needs to give only the text: `Completion("B")`.

    Attributes:
        text: The response. minimed moves any marked thinking, such as a <think> block, from here to `thinking`.
        status: How the request ended. "ok" has a response, and "empty" has a blank one. "blocked" was stopped by a
            content filter, "too_long" did not fit the model's context, and "rejected" was refused for another reason.
            Those three count as results, and get the worst built-in scores. "failed" leaves the run incomplete.
        thinking: The model's reasoning before its answer. It is stored, but never scored.
        cut: Whether the response was truncated by the token limit.
        model: The model's name as the server reported it, or "" if it did not.
        prompt_tokens: The number of tokens in the prompt, if it is known.
        adapted: What the server refused, so that the request was changed: "temperature" (left out), "max_tokens"
            (sent under its newer name), "small_budget" (the token limit was raised) or "many_logprobs" (fewer asked).
        output_tokens: The number of tokens that the model wrote, if it is known.
        seconds: How long the successful attempt took. minimed sets it.
        date: The day of the request in UTC, as YYYY-MM-DD. minimed sets it.
        probabilities: The probability of each of the request's continuations, out of all that could have come next.
            There is one mapping for each lead, or a single one if the request has no leads.
        usage: The token counts in the server's own form, which tell cached tokens apart. They refine the cost.
        service_tier: The tier at which the server processed the request, such as "priority", if it says.
        had_room: Whether a fixed token limit might have given another response. minimed sets it.
        discarded_tokens: The input and output tokens of earlier attempts that were cut off. minimed sets it.
    """

    text: str
    status: Status = "ok"
    thinking: str = ""
    cut: bool = False
    model: str = ""
    prompt_tokens: int | None = None
    adapted: tuple[str, ...] = ()
    _: KW_ONLY
    output_tokens: int | None = None
    seconds: float | None = None
    date: str = ""
    probabilities: tuple[Mapping[str, float], ...] = field(default=(), hash=False)
    usage: Mapping[str, Any] = field(default_factory=dict, hash=False, repr=False)
    service_tier: str = ""
    had_room: bool = False
    discarded_tokens: tuple[int, int] = (0, 0)

    @property
    def starved(self) -> bool:
        """Whether the model ran out of tokens before its answer began, usually while it was still reasoning."""
        return self.cut and self.status == "empty" and (bool(self.thinking) or not self.text)


@dataclass(frozen=True, slots=True)
class Verdict:
    """One judge's grades for one response. It is invalid if no grades could be read from what the judge wrote.

    Attributes:
        scores: The grade on each axis of the rubric, such as {"accuracy": 4}. It is empty for an invalid verdict.
        explanations: The judge's reason for each grade, by axis, if it wrote any.
        invalid: Why the verdict is invalid, such as "no_json", "bad_score" or "out_of_tokens". It is "" if valid.
        repaired: Whether the grades were recovered from broken JSON or from prose.
    """

    scores: dict[str, int] = field(default_factory=dict)
    explanations: dict[str, str] = field(default_factory=dict)
    invalid: str = ""
    repaired: bool = False


@dataclass(frozen=True)
class Score:
    """A declaration of what one of a metric's numbers means. A custom metric may list these in its `declares`.

    For example: `Score("unsafe", scale=(0, 1), higher_is_better=False, proportion=True)`.

    Attributes:
        name: The name under which the metric returns this score.
        scale: The lowest and highest possible values, to which intervals are clipped. None means unknown.
        higher_is_better: The good direction. With None, a comparison says which run is higher, not which is better.
        proportion: Whether every value is 0 or 1, which decides the interval's method. With None, the values tell.
        kind: What gives the score: a "built_in" metric, the "jury", or a custom metric, which is always "own".
        prominence: The first "main" score leads a result. A "detail" is left out of short tables, and "usual" is not.
        method: A sentence on how the score is computed, for the methods paragraph of a report.
        has_rare_extremes: Whether a small sample may lack the few values at the far end of the scale. The interval
            then allows for one at each end. A jury's score always does.
        is_aggregate: Whether it exists only for a set of instances, as balanced accuracy does. No record has it.
        graded_by: What must be the same in runs that are compared by it, with "{judges}" for the judges.
        floor: The least that its mean and interval may be. If higher is better, a missing response gets it.
        measures: What a better run has, if that is less than being better, as in "better supported statements".
        ignores: What it then leaves unchecked. A gate must name such a score.
        applies_to_some: Whether it is None only because of the instance, and never because of the response. The
            option `require` then leaves such instances out. Otherwise they fail it, since they could be refusals.
    """

    name: str
    _: KW_ONLY
    scale: tuple[float, float] | None = None
    higher_is_better: bool | None = None
    proportion: bool | None = None
    kind: Literal["built_in", "jury", "own"] = "own"
    prominence: Literal["main", "usual", "detail"] = "usual"
    method: str = ""
    has_rare_extremes: bool = False
    is_aggregate: bool = False
    graded_by: str = field(default="", repr=False)
    floor: float | None = field(default=None, repr=False)
    measures: str = field(default="", repr=False)
    ignores: str = field(default="", repr=False)
    applies_to_some: bool = field(default=False, repr=False)


@dataclass(frozen=True)
class Finding:
    """What was found about one statement of a response, one key fact or one criterion. It is as private as the note.

    Attributes:
        kind: "statement", "fact" or "criterion".
        text: The statement, fact or criterion.
        verdict: For a statement, "supported", "contradicted", "not_in_source" or "no_claim". For the others, "met" or
            "not_met". Any may be "unchecked". It is None after an offline check.
        major: Whether an error in it could change diagnosis or care, if a judge said.
        quote: The words that show the verdict, which minimed found in the source or the response.
        probability: After an offline check, the probability that it is supported.
    """

    kind: str
    text: str
    verdict: str | None = None
    major: bool | None = None
    quote: str | None = None
    probability: float | None = None


@dataclass(frozen=True)
class Grade:
    """What a metric gives one response, when it has more to say than numbers.

    For example: `Grade(scores={"doses": 2}, details="Not in the note: 40 mg, 5 ml")`.

    Attributes:
        scores: Each score by name. None means that it does not apply to this instance, and is left out of the mean.
        details: Text that the report shows beside the response. It is treated as being as private as the response.
        data: What else one of minimed's own graders found, as JSON values by name, such as the parsed "answer".
    """

    scores: Mapping[str, float | None]
    details: str = field(default="", repr=False)
    data: Mapping[str, Any] = field(default_factory=dict, repr=False, kw_only=True)


@dataclass(frozen=True)
class Notice:
    """A warning about a result. `text` is the sentence, and `code` says which kind of warning it is.

    Attributes:
        rank: 1 if it can change the conclusion, 2 if it biases a score, and 3 if it is background.
        opening: The sentence up to its figure.
        figure: The part that differs between results, such as "3 of 40". It lets one sentence serve several.
        ending: The rest of the sentence.
        code: A name that never changes, such as "below_majority". docs/python.md lists them.
        values: The numbers and names from which the sentence was made, so that a display can word it differently.
    """

    rank: int
    opening: str
    figure: str = ""
    ending: str = ""
    code: str = ""
    values: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)

    @property
    def text(self) -> str:
        """The whole sentence."""
        return self.opening + self.figure + self.ending


@runtime_checkable
class Scenario(Protocol):
    """The protocol of a custom scenario: any object whose `load` method returns a `Benchmark`.

    For a table with one instance in each row, it is easier to subclass `RowScenario`.
    """

    def load(self, data: Path | None, skip_bad_rows: bool = False) -> Benchmark:
        """Read the data, and return all of its instances. minimed applies any subset or limit afterwards.

        Args:
            data: The path that the user gave as `data`, or None.
            skip_bad_rows: Whether to leave out rows that cannot be read, instead of raising `InputError`.
        """


@runtime_checkable
class Client(Protocol):
    """The protocol of a custom model or judge. If the prompt is all that you need, a plain function will do instead.

    Attributes:
        name: The model's name in results. Stored responses are reused by name and endpoint.
        endpoint: The URL that gets the prompts, to which the privacy rules apply. "" means that they stay in this
            process.
    """

    name: str
    endpoint: str

    def complete(self, request: Request) -> Completion:
        """Make one attempt at a request, and return the completion.

        Raise `Retry` to be called again. Any other exception fails the request, and leaves the run without scores.
        """


@runtime_checkable
class Metric(Protocol):
    """The protocol of a custom metric that scores responses in batches.

    To score one response at a time, a plain function of (instance, response) will do instead. A metric may also have
    `declares`, a list of `Score`s that say what its numbers mean.

    Attributes:
        name: The metric's name in results and messages.
    """

    name: str

    def score(
        self, instances: Sequence[Instance], replies: Sequence[str]
    ) -> Sequence[Mapping[str, float | None] | Grade]:
        """Return the scores of each response, in the order given.

        Args:
            instances: A batch of instances. A run may call this method with several batches.
            replies: The response to each instance. It is "" if the prompt was blocked, too long or rejected.

        Returns:
            For each response, a dict of scores by name, or a `Grade`. All must have the same names. A score is a
            finite number, or None where it does not apply.
        """
