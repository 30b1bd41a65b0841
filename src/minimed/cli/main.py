"""Define the `minimed` command, and turn errors into messages and exit codes."""

import atexit
import gc
import io
import logging
import os
import sys
from contextlib import suppress

import click

from minimed.cli.commands import data, demo, judge_checks, results, run, unit_tests
from minimed.cli.output.terminal import LogHandler, ignore_broken_pipe, print_message
from minimed.errors import IncompleteRun, MinimedError, describe_unknown_name, explain_resource_error
from minimed.files.plugins import describe_exception
from minimed.version import __version__

MUST_CHANGE, INCOMPLETE, INTERRUPTED = 2, 3, 130  # exit codes
COMMANDS = (
    demo.demo,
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


def main() -> None:
    """Set up the process and its output streams, run the command in `sys.argv`, and exit with its code."""
    # Most objects here come from imports and live to the end, so collecting garbage often is wasted time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    sys.stdout, sys.stderr = ignore_broken_pipe(sys.stdout), ignore_broken_pipe(sys.stderr)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    if code := invoke():
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError):
                stream.flush()
        # A stopped run may leave threads inside torch, which would abort or delay an ordinary exit.
        os._exit(code)


def invoke(arguments: list[str] | None = None) -> int:
    """Run a command and return its exit code. An error is printed as a message, without a traceback.

    Without `arguments`, click reads the command line itself, and expands any wildcards on Windows.
    """
    log = logging.getLogger("minimed")
    log.handlers, log.propagate = [LogHandler()], False
    log.setLevel(logging.INFO)
    try:
        return int(cli.main(arguments, prog_name="minimed", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
        return MUST_CHANGE
    except (click.Abort, KeyboardInterrupt):
        print_message("Interrupted. The same command resumes the run.")
        return INTERRUPTED
    except BaseException as error:  # a plugin may raise asyncio.CancelledError, which is no Exception
        message, code = _explain_error(error)
        print_message(f"Error: {message}")
        return code


def _explain_error(error: BaseException) -> tuple[str, int]:
    """Return the message and the exit code for any error. The code is never 1, which means that a gate failed.

    A machine that ran out of a resource gives the code of an incomplete run, because the same command can resume it.
    """
    if isinstance(error, MinimedError):
        return str(error), INCOMPLETE if isinstance(error, IncompleteRun) else MUST_CHANGE
    place = (
        f"{error.filename or 'A file'}: {error.strerror or type(error).__name__}. "
        if isinstance(error, OSError)
        else ""
    )
    if advice := explain_resource_error(error):
        return f"{place}{advice}, then run the same command to resume.", INCOMPLETE
    if place:
        return place.strip(), MUST_CHANGE
    # The exception's own message is left out, since it may quote a note.
    return f"minimed failed unexpectedly, with {describe_exception(error)}. Any responses so far are kept.", MUST_CHANGE
