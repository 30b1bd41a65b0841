"""Define the `minimed` command as the group of its subcommands."""

import click

from minimed.cli.commands import data, judge_checks, results, run, unit_tests
from minimed.errors import describe_unknown_name
from minimed.version import __version__

COMMANDS = (
    run.demo,
    data.list_command,
    data.fetch,
    data.count_command,
    data.prompts,
    unit_tests.run_tests_command,
    run.run,
    run.score,
    results.compare,
    results.report,
    results.export_command,
    judge_checks.audit,
    judge_checks.rate,
    judge_checks.calibrate,
    data.cache,
)


class CommandGroup(click.Group):
    """A click group that lists its commands in the order given, and has its own message for an unknown one."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in self.commands and not ctx.resilient_parsing:
            ctx.fail(describe_unknown_name("command", args[0], self.commands))
        return super().resolve_command(ctx, args)


@click.group(cls=CommandGroup, commands=COMMANDS, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="minimed")
def cli() -> None:
    """MedHELM's benchmarks on clinical notes.

    \b
    Example:
      minimed run shc_bmt_med --data bmt.csv --model baseline/majority

    Exit codes: 0 complete, 1 a test, a gate or --require failed, 2 the command or its input must change,
    3 incomplete, 130 interrupted. After 3 or 130, the same command resumes the run.
    """
