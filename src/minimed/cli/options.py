"""The flags that several commands share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])


def together(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _number(flag: str, help: str, metavar: str = "N") -> Callable[[Any], Any]:
    return click.option(flag, type=int, metavar=metavar, help=help)


as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
limit = together(
    _number("--limit", "Use HELM's sample of N instances."),
    _number("--truncate", "Keep only the first CHARS characters of each note.", "CHARS"),
)
data = together(
    click.option("--data", metavar="PATH", help="The scenario's table or folder."),
    click.option("--subset", metavar="helm", help="Use only the instances that HELM gets."),
    click.option("--skip-bad-rows", is_flag=True, help="Go on without rows that cannot be read."),
    click.option("--offline", is_flag=True, help="Reach only this machine, and download nothing."),
)
columns = together(
    click.option("--by", metavar="COLUMN", multiple=True, help="Slice every result by this column, such as sex."),
    click.option("--cluster", metavar="COLUMN", help="Count rows with one value, such as a patient, as one."),
)
grading = together(
    click.option("--base-url", metavar="URL", help="The server of the model, and of judges of its provider."),
    click.option("--judge", "judges", metavar="MODEL", multiple=True, help="A judge. Three are the convention."),
    click.option("--judge-base-url", metavar="URL", help="The server of the judges."),
    click.option("--jury", metavar="FILE", help="A YAML file of judges."),
    click.option("--rubric", metavar="helm|FILE", help="HELM's judge prompt, or your own."),
    click.option("--metrics", metavar="LIST", help="Of exact_match, jury, rouge, bertscore, FILE.py."),
    click.option("--price", "prices", metavar="MODEL=IN,OUT", multiple=True, help="Dollars for a million tokens."),
)
running = together(
    _number("--concurrency", "The most requests in flight for each model.  [default: adapts, up to 16]"),
    click.option("--timeout", type=float, metavar="SECONDS", help="The wait for one reply.  [default: 300]"),
    click.option("--patience", type=float, metavar="SECONDS", help="Give up a model that only fails.  [default: 30]"),
    click.option("--out", metavar="DIR", help="The run folder.  [default: under runs/]"),
    click.option("--no-cache", is_flag=True, help="Neither read nor fill the shared reply cache."),
    click.option("--ask-again", is_flag=True, help="Ask once more for what was blocked, too long or rejected."),
    click.option("--floor-rejected", is_flag=True, help="Give the floor score to prompts that the server refuses."),
    click.option("--allow-host", "allow_hosts", metavar="HOST", multiple=True, help="Let HOST have private notes."),
    click.option("--dry-run", is_flag=True, help="Show what would be sent, and where. Send nothing."),
    as_json,
)
