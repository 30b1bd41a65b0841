"""Give a command the flags that options.py declares for it, and list them by topic in `--help`."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, get_args

import click

from minimed.cli.output.terminal import ProgressDisplay

if TYPE_CHECKING:
    from minimed.options import Options, Topic

# These come first in `--help`, in this order, under a heading of their own.
FIRST_FLAGS = ("--model", "--predictions", "--base-url", "--data", "--limit", "--judge", "--out", "--dry-run")


class _TopicOption(click.Option):
    """A click option that knows which heading of `--help` it belongs under."""

    def __init__(self, *names: Any, topic: "Topic", metavar: str, **attributes: Any) -> None:
        attributes |= {"metavar": metavar} if metavar else {"is_flag": True}
        super().__init__(*names, **attributes)
        self.topic = topic


class OptionsCommand(click.Command):
    """A command that also takes the options that name it, apart from those that it defines in its own words."""

    @cached_property
    def declared_options(self) -> list[click.Parameter]:
        """The declared options. They are made on first use, so that `minimed --help` need not import pydantic."""
        from minimed.options import DECLARATIONS

        own = [parameter.name for parameter in self.params]
        taken = [name for name, one in DECLARATIONS.items() if one.flag.help and self.name in one.flag.commands]
        return [_make_declared_option(name) for name in taken if name not in own]

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        return [*self.declared_options, *super().get_params(ctx)]


class GroupedHelpCommand(OptionsCommand):
    """A command with many options, whose `--help` lists them by topic. An option with no topic goes under Output."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        from minimed.options import Topic

        options = [parameter for parameter in self.get_params(ctx) if isinstance(parameter, click.Option)]
        first = [option for flag in FIRST_FLAGS for option in options if flag in option.opts]
        sections = {"Start here": first} | {
            topic: [option for option in options if getattr(option, "topic", "Output") == topic and option not in first]
            for topic in get_args(Topic)
        }
        for heading, its_options in sections.items():
            if records := [record for option in its_options if (record := option.get_help_record(ctx))]:
                with formatter.section(heading):
                    formatter.write_dl(records)


def _make_declared_option(name: str) -> click.Option:
    from minimed.option_parsers import find_plain_type
    from minimed.options import DECLARATIONS, Options, get_flag

    flag, field = DECLARATIONS[name].flag, Options.model_fields[name]
    plain_type = find_plain_type(field.annotation)
    return _TopicOption(
        [get_flag(name), name],
        topic=flag.topic,
        metavar=flag.metavar,
        help=flag.help + (f"  [default: {field.default}]" if field.default else ""),
        type=plain_type if plain_type in (int, float) else None,
        multiple=isinstance(field.default, tuple | dict),
    )


def make_option(topic: "Topic", names: str, metavar: str, help: str, **attributes: Any) -> Callable[[Any], Any]:
    """Return a decorator that adds an option of one command's own. An empty `metavar` makes it an on/off flag.

    `names` is the flag and, after a space, the parameter's name if that differs, as in "--json as_json".
    """
    return click.option(*names.split(), cls=_TopicOption, topic=topic, metavar=metavar, help=help, **attributes)


@contextmanager
def parse_with_progress(flags: Mapping[str, Any]) -> Iterator["Options"]:
    """Yield the options that the flags give. Within the block, the progress of whatever uses them is shown."""
    from minimed.options import parse_options

    with ProgressDisplay() as progress:
        yield parse_options({**flags, "progress": progress})


as_json = make_option("Output", "--json as_json", "", "Print one JSON document.")
