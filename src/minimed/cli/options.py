"""Define the options that several commands share, as click decorators.

Each option has a topic, which is the heading that it appears under in `--help`.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from minimed.settings import DEFAULT_MAX_CONCURRENCY, DEFAULT_PATIENCE, DEFAULT_TIMEOUT
from minimed.types import GENEROUS_MAX_TOKENS

Command = TypeVar("Command", bound=Callable[..., Any])
Decorator = Callable[[Any], Any]

TOPICS = ("Models", "Data", "Grading", "Running", "Privacy", "Output")
MODELS, DATA, GRADING, RUNNING, PRIVACY, OUTPUT = TOPICS
# These come first in `--help`, in this order, under a heading of their own.
FIRST_FLAGS = ("--model", "--predictions", "--base-url", "--data", "--limit", "--judge", "--out", "--dry-run")


class _TopicOption(click.Option):
    """A click option that knows which heading of `--help` it belongs under."""

    def __init__(self, *names: Any, topic: str, **attributes: Any) -> None:
        super().__init__(*names, **attributes)
        self.topic = topic


class GroupedHelpCommand(click.Command):
    """A command with many options, whose `--help` lists them by topic. An option with no topic goes under Output."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = [parameter for parameter in self.get_params(ctx) if isinstance(parameter, click.Option)]
        first = [option for flag in FIRST_FLAGS for option in options if flag in option.opts]
        sections = {"Start here": first} | {
            topic: [option for option in options if getattr(option, "topic", OUTPUT) == topic and option not in first]
            for topic in TOPICS
        }
        for heading, its_options in sections.items():
            if records := [record for option in its_options if (record := option.get_help_record(ctx))]:
                with formatter.section(heading):
                    formatter.write_dl(records)


def combine(*decorators: Decorator) -> Callable[[Command], Command]:
    """Return one decorator that applies all of these, as if they were written above a function in this order."""

    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def make_option(topic: str, names: str, metavar: str, help: str, **attributes: Any) -> Decorator:
    """Return a decorator that adds an option under a topic. An empty `metavar` makes it an on/off flag.

    `names` is the flag and, after a space, the parameter's name if that differs, as in "--json as_json".
    """
    attributes |= {"metavar": metavar} if metavar else {"is_flag": True}
    return click.option(*names.split(), cls=_TopicOption, topic=topic, help=help, **attributes)


as_json = make_option(OUTPUT, "--json as_json", "", "Print one JSON document.")
truncate = make_option(DATA, "--truncate", "CHARS", "Keep only the first CHARS characters of each note.", type=int)
limit_and_truncate = combine(
    make_option(DATA, "--limit", "N", "Use a random sample of N instances, the same that HELM draws.", type=int),
    truncate,
)
data = combine(
    make_option(DATA, "--data", "PATH", "The scenario's table or folder."),
    make_option(DATA, "--subset", "helm", "Follow HELM: its instances, labels, token limits and main scores."),
    make_option(DATA, "--skip-bad-rows", "", "Go on without rows that cannot be read."),
    make_option(PRIVACY, "--offline", "", "Reach only this machine, and download nothing."),
)
cluster = make_option(DATA, "--cluster", "COLUMN", "Count the rows that share a value, such as a patient, as one.")
columns = combine(
    make_option(DATA, "--by", "COLUMN", "Slice every result by this column, such as sex.", multiple=True), cluster
)
generation = combine(
    make_option(MODELS, "--system", "TEXT", "A system prompt for the model."),
    make_option(
        MODELS,
        "--param params",
        "KEY=VALUE",
        "A field for the model's requests, such as temperature=0.7.",
        multiple=True,
    ),
    make_option(MODELS, "--reasoning", "", f"Fix the token limit at {GENEROUS_MAX_TOKENS:,}, thinking included."),
    make_option(
        MODELS, "--max-tokens", "N", "Fix the most tokens in a response.  [default: the room that it needs]", type=int
    ),
    make_option(MODELS, "--json-schema", "", "Have the server enforce the JSON of an extraction."),
)
probabilities = make_option(
    MODELS, "--probabilities", "", "Get each option's probability, for AUROC and the Brier score."
)
servers = combine(
    make_option(MODELS, "--base-url", "URL", "The server of the model, and of judges of its provider."),
    make_option(MODELS, "--price prices", "MODEL=IN,OUT", "Dollars for a million tokens in and out.", multiple=True),
)
judges = combine(
    make_option(GRADING, "--judge judges", "MODEL[@URL]", "A judge. Three are the convention.", multiple=True),
    make_option(GRADING, "--judge-base-url", "URL", "The server of the judges."),
    make_option(GRADING, "--jury", "FILE", "A YAML file of judges."),
)
rubric = make_option(GRADING, "--rubric", "helm|FILE", "HELM's judge prompt, or your own.")
metrics = make_option(GRADING, "--metrics", "LIST", "Of exact_match, jury, rouge, bertscore, FILE.py.")
require = make_option(
    GRADING, "--require", "METRIC=VALUE", "Exit 1 unless the whole 95% interval is at least this good.", multiple=True
)
deployment = combine(
    make_option(
        GRADING, "--threshold", "P", "Flag a note if the positive class has probability P or more.", type=float
    ),
    make_option(
        GRADING, "--prevalence", "P", "Also give PPV, NPV and alerts where this share is positive.", type=float
    ),
    make_option(OUTPUT, "--name", "NAME", "What tables call the model. Repeat it for several.", multiple=True),
)
variations = combine(
    make_option(MODELS, "--prompt", "FILE", "Replace the template. Repeat it to rank several.", multiple=True),
    make_option(MODELS, "--trials", "K", "Ask about each instance K times.", type=int),
)
fresh = make_option(RUNNING, "--fresh", "", "Ask the model again for everything, whatever is stored.")
running = combine(
    make_option(
        RUNNING,
        "--concurrency",
        "N",
        f"The most requests in flight for each model.  [default: up to {DEFAULT_MAX_CONCURRENCY}]",
        type=int,
    ),
    make_option(
        RUNNING, "--timeout", "SECONDS", f"The wait for one reply.  [default: {DEFAULT_TIMEOUT:g}]", type=float
    ),
    make_option(
        RUNNING,
        "--patience",
        "SECONDS",
        f"Give up on a model after this long with only errors.  [default: {DEFAULT_PATIENCE:g}]",
        type=float,
    ),
    make_option(RUNNING, "--no-cache", "", "Neither read nor fill the shared reply cache."),
    make_option(RUNNING, "--ask-again", "", "Ask once more for what was blocked, too long or rejected."),
    make_option(RUNNING, "--floor-rejected", "", "Give the worst score to prompts that the server refuses."),
    make_option(PRIVACY, "--allow-host allow_hosts", "HOST", "Let HOST have private notes.", multiple=True),
    make_option(OUTPUT, "--out", "DIR", "The run folder.  [default: under runs/]"),
    make_option(OUTPUT, "--dry-run", "", "Show what would be sent, where, and at what cost. Send nothing."),
    as_json,
)
