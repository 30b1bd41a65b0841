"""Prints docs/commands.md from the commands' own help. `./dev docs` saves it."""

import click

from minimed.cli.group import cli

WIDTH = 110


def help_of(command, name, parent=None):
    context = click.Context(command, parent, name, terminal_width=WIDTH, **command.context_settings)
    return context, f"```text\n{command.get_help(context)}\n```"


if __name__ == "__main__":
    root, overview = help_of(cli, "minimed")
    parts = ["# Commands", "This is each command's `--help`. `./dev docs` writes the page from the code.", overview]
    for name, command in cli.commands.items():
        parts += [f"## {name}", help_of(command, name, root)[1]]
    click.echo("\n\n".join(parts))
