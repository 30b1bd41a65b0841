"""Print plain lines, JSON, messages and progress, safe from control characters and broken pipes."""

import io
import logging
import os
import sys
import time
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, TextIO

import click

from minimed.formatting import escape_controls, format_duration

PROGRESS_LINE_SECONDS = 10.0  # between progress lines, when standard error is not a terminal
RESUME_SECONDS = 0.5  # what is done so soon was stored already, and says nothing about the pace


class _BrokenPipeIgnoringFile(io.FileIO):
    """A file that discards what is written to it once its reader has closed the pipe."""

    def write(self, content: Any) -> int:
        try:
            return super().write(content)
        except BrokenPipeError:
            return len(content)


def ignore_broken_pipe(stream: TextIO | None) -> TextIO:
    """Return a replacement for a standard stream that ignores a closed pipe. A missing stream becomes os.devnull.

    A reader that exits early, as `head` does, then neither stops a run nor changes its exit code.
    """
    if stream is None:
        return Path(os.devnull).open("w", encoding="utf-8")
    if stream.isatty():
        return stream
    buffer = io.BufferedWriter(_BrokenPipeIgnoringFile(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(buffer, stream.encoding, stream.errors, line_buffering=True)


def print_line(text: object) -> None:
    """Print text that must not be wrapped, such as a path, with control characters escaped."""
    click.echo(escape_controls(text))


def print_json(value: object) -> None:
    from minimed.store.folder import to_json

    click.echo(to_json(value, indent=2))


def print_warnings(*warnings: str) -> None:
    for warning in warnings:
        print_message(f"Warning: {warning}")


def print_message(message: object) -> None:
    """Print a line on standard error, with control characters escaped."""
    # sys.stderr is looked up now, because a progress bar replaces it to keep messages above itself.
    click.echo(escape_controls(message), file=sys.stderr)


class LogHandler(logging.Handler):
    """Prints log records on standard error. Those at warning level or above start with "Warning:"."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            print_warnings(record.getMessage())
        else:
            print_message(record.getMessage())


class ProgressDisplay:
    """A progress callback, which is also a context manager that removes its bars on exit.

    On a terminal it draws a bar for each step. Elsewhere it prints a line for each step every ten seconds, and one when
    the step ends. Within its block, what a user's own code prints goes to standard error, and so cannot spoil the JSON.
    """

    def __init__(self) -> None:
        self.bars: Any = None
        self.tasks: dict[str, Any] = {}  # the id of each step's bar
        self.last_printed: dict[str, float] = {}  # when each step last had a line printed
        self.starts: dict[str, tuple[float, int]] = {}  # when each step began, and how much was done at once
        self.ended: set[str] = set()
        self.on_terminal = sys.stderr.isatty()
        self.redirection = redirect_stdout(sys.stderr)

    def __call__(self, step: str, done: int, total: int) -> None:
        """Show that `done` of a step's `total` items are finished. A total of 0 means that it is unknown."""
        if self.on_terminal:
            self._draw(step, done, total)
            return
        now = time.monotonic()
        started, _ = self.starts.setdefault(step, (now, done))
        if now - started < RESUME_SECONDS:
            self.starts[step] = started, done
        is_due = now - self.last_printed.setdefault(step, now) > PROGRESS_LINE_SECONDS
        if step in self.ended or not (is_due or done == total):
            return
        self.last_printed[step] = now
        if done == total:
            self.ended.add(step)
        rest = self._describe_rest(step, done, total)
        print_message(f"{step}: {done:,} of {total:,}{rest}" if total else f"{step}: {done:,}")

    def _describe_rest(self, step: str, done: int, total: int) -> str:
        """Return the time that a step still needs at its pace so far, or "" if that is unknown."""
        started, done_at_start = self.starts[step]
        if not done_at_start < done < total:
            return ""
        seconds_each = (time.monotonic() - started) / (done - done_at_start)
        return f", about {format_duration(seconds_each * (total - done))} left"

    def _draw(self, step: str, done: int, total: int) -> None:
        from rich import console, progress

        if not self.bars:
            name = progress.TextColumn("{task.description}", markup=False)
            columns = (name, progress.BarColumn(None), progress.MofNCompleteColumn(), progress.TimeRemainingColumn())
            self.bars = progress.Progress(
                *columns,
                console=console.Console(stderr=True),
                transient=True,
                redirect_stdout=False,
                speed_estimate_period=600,
            )
            self.bars.start()
        if step not in self.tasks:
            self.tasks[step] = self.bars.add_task(escape_controls(step)[:48])
        self.bars.update(self.tasks[step], completed=done, total=total or None)

    def __enter__(self) -> "ProgressDisplay":
        self.redirection.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self.redirection.__exit__(None, None, None)
        if self.bars:
            self.bars.stop()
