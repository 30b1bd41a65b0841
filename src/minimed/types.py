"""The frozen values that travel through a run, and the three extension points."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Protocol, runtime_checkable

Status = Literal["ok", "empty", "blocked", "too_long", "rejected", "failed"]
UNANSWERED = ("blocked", "too_long", "rejected")  # the server gave no reply, and the instance gets the floor score
SMALLEST_MAX_TOKENS = 16  # tokens, for a model that refuses fewer
MAX_PRIVATE_GROUPS = 20  # a column with more values may identify a patient
JURY = "jury"  # the name of the judges' score, and of its metric


def digest(parts: Iterable[object]) -> str:
    """A stable hash of JSON values. Stored runs and the cache depend on it: never change it."""
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(json.dumps(part, sort_keys=True).encode() + b"\n")
    return hashed.hexdigest()


@dataclass(frozen=True, slots=True)
class Instance:
    id: str
    prompt: str
    reference: str
    # Where the note stands in the prompt. Offsets, because a second copy of long notes would double the memory.
    span: tuple[int, int] | None = None
    section: str = ""  # of the note, from which the reference came
    helm_position: int | None = None
    _: KW_ONLY
    options: Mapping[str, str] = field(default_factory=dict, compare=False)  # by letter; the benchmark's if empty
    tags: Mapping[str, str] = field(default_factory=dict, compare=False)  # such as sex or site
    cluster: str = field(default="", compare=False)  # shared by instances that are not independent
    label: str = field(default="", compare=False)  # the class of a reference that is not itself a letter
    metadata: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)

    @property
    def truth(self) -> str:
        return self.label or self.reference

    @property
    def input(self) -> str:
        """The note: what judges see and what --truncate shortens."""
        return self.prompt[slice(*self.span)] if self.span else self.prompt

    @property
    def leaked(self) -> bool:
        return not self.label and self.reference in self.prompt


@dataclass(frozen=True)
class Funnel:
    """How files or rows became instances."""

    unit: str = "instances"
    read: int = 0
    dropped: dict[str, int] = field(default_factory=dict)
    repeats: int = 0  # rows that ask what an earlier row asks, whether kept or not


@dataclass(frozen=True)
class Origin:
    """Where the instances came from."""

    data_hash: str = ""
    private: bool = True
    seal: str = ""  # a hash of the instances that all this is true of
    commit: str = ""  # set only when the data are exactly the pinned ones
    source: str = ""  # the pinned data, in words
    credit: tuple[str, ...] = ()
    caveats: tuple[str, ...] = ()  # true of any result on these data
    numbered: bool = False  # ids are row numbers, which identify nobody
    group: str = ""  # results of one group also get an unweighted mean
    part: str = ""  # this benchmark's name within its group
    funnel: Funnel = field(default_factory=Funnel)
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Selection:
    """Which of the instances were taken, how much of each, and how they are grouped."""

    subset: str = ""
    limit: int | None = None
    truncate: int | None = None
    truncated: int = 0
    by: tuple[str, ...] = ()  # the user's columns that slice the results
    cluster: str = ""  # the column whose values are the independent units


@dataclass(frozen=True)
class Procedure:
    """How the task is asked and graded."""

    prompt_hash: str = ""
    max_tokens: int | None = None
    system_hash: str = ""
    parameters: dict[str, Any] = field(default_factory=dict)  # of the candidate's requests
    metrics: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()  # that its first metric reads from a reply, when the task has no options
    positive: str = ""  # the class that a screening looks for
    criteria: str = "treatment_plan"  # the name of built-in criteria for the jury
    rubric: str = ""  # the scenario's own text, in their place
    rubric_is_yaml: bool = False
    helm_rubric: tuple[str, str] | None = None  # the name and SHA-256 of HELM's annotator file
    checks: tuple[str, ...] = ()  # of an audit, whose replies are made from the references and are no model's
    task: str = ""  # the name of the task type


@dataclass(frozen=True)
class About(Procedure, Selection, Origin):
    """All three, flat as they are stored. It holds no note text."""


@dataclass(frozen=True)
class Benchmark:
    """A scenario's instances. `choices` maps each letter to its text, and is empty for free-text tasks."""

    name: str
    instances: Sequence[Instance] = field(repr=False)
    choices: Mapping[str, str] = field(default_factory=dict)
    about: About = field(default_factory=About, repr=False)
    dropped: Mapping[str, str] = field(default_factory=dict, repr=False)
    _: KW_ONLY
    system: str = field(default="", repr=False)
    # The SCENARIO and --data that would load it again. Not in `about`, which reaches reports.
    recipe: tuple[str, str] | None = field(default=None, repr=False, compare=False)

    @property
    def classes(self) -> Sequence[str]:
        """What a reply is read as. Empty for a task that is graded as text."""
        return (*self.choices, *self.about.classes)

    @property
    def positive(self) -> str:
        return self.about.positive or find_yes_option(self.choices)


def find_yes_option(choices: Mapping[str, str]) -> str:
    return next((letter for letter, text in choices.items() if text.strip().casefold() in ("yes", "y", "true")), "")


@dataclass(frozen=True)
class Request:
    prompt: str
    max_tokens: int
    # Openings of the reply. With none, the continuations are weighed as its very start.
    leads: tuple[str, ...] = ()
    _: KW_ONLY
    continuations: tuple[str, ...] = ()  # whose probabilities are wanted, after each lead
    system: str = ""
    parameters: Mapping[str, Any] = field(default_factory=dict, hash=False)  # for the request's body

    @property
    def messages(self) -> list[dict[str, str]]:
        """As chat templates and OpenAI's format take them."""
        user = {"role": "user", "content": self.prompt}
        return [{"role": "system", "content": self.system}, user] if self.system else [user]

    @cached_property
    def key(self) -> str:
        """A field joins the hash only when it is set, so that released keys hold."""
        extras: dict[str, object] = {"system": self.system, "parameters": dict(self.parameters)}
        if not self.leads:  # a lead spells out what may follow it, and was released without its continuations
            extras["continuations"] = self.continuations
        given = [(name, value) for name, value in extras.items() if value]
        return digest((self.prompt, self.max_tokens, self.leads, *given))


@dataclass(frozen=True, slots=True)
class Completion:
    text: str
    status: Status = "ok"
    thinking: str = ""
    cut: bool = False  # the token budget ended the reply
    model: str = ""  # as the reply names it
    prompt_tokens: int | None = None
    adapted: tuple[str, ...] = ()  # parameters that the server refused
    _: KW_ONLY
    output_tokens: int | None = None
    seconds: float | None = None
    date: str = ""  # of the request, in UTC
    # For each lead, each continuation's share of all that could have come next.
    probabilities: tuple[Mapping[str, float], ...] = field(default=(), hash=False)

    @property
    def starved(self) -> bool:
        """The budget ran out before the answer began."""
        return self.cut and self.status == "empty" and (bool(self.thinking) or not self.text)


@dataclass(frozen=True, slots=True)
class Verdict:
    scores: dict[str, int] = field(default_factory=dict)
    explanations: dict[str, str] = field(default_factory=dict)
    invalid: str = ""  # the cause, when there are no scores
    repaired: bool = False


@dataclass(frozen=True)
class Score:
    """What one of a metric's numbers means. None stands for not declared."""

    name: str
    _: KW_ONLY
    scale: tuple[float, float] | None = None
    higher_is_better: bool | None = None
    proportion: bool | None = None  # each value is 0 or 1
    kind: Literal["built_in", "jury", "own"] = "own"
    # A result leads with its first main score. A detail stays out of the terminal.
    prominence: Literal["main", "usual", "detail"] = "usual"
    method: str = ""  # a sentence for a paper


@dataclass(frozen=True)
class Grade:
    """What a metric gives one response, when it has more to say than numbers.

    For example: `Grade(scores={"doses": 2}, details="Not in the note: 40 mg, 5 ml")`.

    Attributes:
        scores: Each score by name. None means that it does not apply to this instance, and is left out of the mean.
        details: Text that the report shows beside the response. It is treated as being as private as the response.
    """

    scores: Mapping[str, float | None]
    details: str = field(default="", repr=False)


@dataclass(frozen=True)
class Notice:
    """A warning about a result. `text` is the sentence, and `code` says which kind of warning it is.

    Attributes:
        rank: 1 if it can change the conclusion, 2 if it biases a score, and 3 if it is background.
        opening: The sentence up to its figure.
        figure: The part that differs between results, such as "3 of 40". It lets one sentence serve several.
        ending: The rest of the sentence.
        code: A name that never changes, such as "below_majority". docs/results.md lists them.
    """

    rank: int
    opening: str
    figure: str = ""
    ending: str = ""
    code: str = ""

    @property
    def text(self) -> str:
        """The whole sentence."""
        return self.opening + self.figure + self.ending


@runtime_checkable
class Scenario(Protocol):
    def load(self, data: Path | None, skip_bad_rows: bool = False) -> Benchmark: ...


@runtime_checkable
class Client(Protocol):
    """Makes one attempt, and may raise Retry. `endpoint` is the URL that gets the prompt, or "" in this process."""

    name: str
    endpoint: str

    def complete(self, request: Request) -> Completion: ...


@runtime_checkable
class Metric(Protocol):
    """Gives named scores for each reply. A blocked or over-long instance comes with an empty reply.

    It may also have `declares`, a list of Scores.
    """

    name: str

    def score(
        self, instances: Sequence[Instance], replies: Sequence[str]
    ) -> Sequence[Mapping[str, float | None] | Grade]: ...
