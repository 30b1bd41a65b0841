"""Start and end the `minimed` process, and turn errors into messages and exit codes.

Whatever is slow to import is imported inside a function, because Ctrl-C prints a traceback until `main` has begun.
"""

import atexit
import gc
import io
import os
import signal
import sys
from contextlib import suppress

MUST_CHANGE, INCOMPLETE, INTERRUPTED = 2, 3, 130  # exit codes


def main() -> None:
    """Set up the process and its output streams, run the command in `sys.argv`, and exit with its code."""
    code = INTERRUPTED

    def exit_at_once(*_: object) -> None:
        _flush_files()
        os._exit(code)

    def finish() -> None:
        # A stopped run may leave threads inside torch, which would abort an ordinary exit.
        if code >= MUST_CHANGE and "torch" in sys.modules:
            exit_at_once()
        _flush_files()

    # Until the command starts there is nothing to save, and an import could swallow a KeyboardInterrupt.
    while_running = signal.getsignal(signal.SIGINT)
    otherwise = signal.SIG_IGN if while_running == signal.SIG_IGN else exit_at_once  # a background job ignores Ctrl-C
    signal.signal(signal.SIGINT, otherwise)
    import minimed.cli.group  # noqa: F401
    from minimed.cli.output.terminal import ignore_broken_pipe

    sys.stdout, sys.stderr = ignore_broken_pipe(sys.stdout), ignore_broken_pipe(sys.stderr)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    atexit.register(finish)  # before any plugin's handlers, so that it runs after them
    signal.signal(signal.SIGINT, while_running)
    code = invoke()
    signal.signal(signal.SIGINT, otherwise)
    sys.exit(code)


def _flush_files() -> None:
    """Write out every open file. Python never closes a plugin's file while a daemon thread can still reach it."""
    for file in gc.get_objects():
        if type(file) in (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom):
            with suppress(OSError, ValueError, RuntimeError):  # it is broken, closed or in the middle of a write
                file.flush()


def invoke(arguments: list[str] | None = None) -> int:
    """Run a command and return its exit code. An error is printed as a message, without a traceback.

    Without `arguments`, click reads the command line itself, and expands any wildcards on Windows.
    """
    import logging

    import click

    from minimed.cli.group import cli
    from minimed.cli.output.terminal import LogHandler, print_message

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
    from minimed.data.plugins import describe_exception
    from minimed.errors import IncompleteRun, MinimedError, explain_resource_error

    if isinstance(error, MinimedError):
        return str(error), INCOMPLETE if isinstance(error, IncompleteRun) else MUST_CHANGE
    place = ""
    if isinstance(error, OSError):
        place = f"{error.filename or 'A file'}: {error.strerror or type(error).__name__}. "
    if advice := explain_resource_error(error):
        return f"{place}{advice}, then run the same command to resume.", INCOMPLETE
    if place:
        return place.strip(), MUST_CHANGE
    # The exception's own message is left out, since it may quote a note.
    message = f"minimed failed unexpectedly, with {describe_exception(error)}. Any responses so far are kept."
    with suppress(OSError):
        message += f" To report this, attach {_save_stack(error)}"
    return message, MUST_CHANGE


def _save_stack(error: BaseException) -> str:
    """Write where an error arose to a private file, and return its path. Messages and source lines may hold notes."""
    import time
    import traceback

    from minimed import __version__
    from minimed.data.storage import make_cache_folder, write_atomically

    frames = [f"  {one.filename}:{one.lineno} in {one.name}\n" for one in traceback.extract_tb(error.__traceback__)]
    path = make_cache_folder("errors") / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.txt"
    write_atomically(path, [f"minimed {__version__}, Python {sys.version}\n{type(error).__name__}\n", *frames])
    return str(path)
