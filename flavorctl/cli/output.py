"""Results go to stdout; progress, logs and errors to stderr. Colour is for terminals, unless NO_COLOR is set."""

import itertools
import json
import os
import shutil
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import click

from flavorctl.errors import FlavorctlError, RefusedError
from flavorctl.report.page import SEVERITY_STYLES, Page, visible
from flavorctl.stored import json_default

_MAX_WIDTH = 120
_JSON = json.JSONEncoder(default=json_default, indent=2)


def _is_terminal(err: bool) -> bool:
    return (sys.stderr if err else sys.stdout).isatty()


def new_page(err: bool = False) -> Page:
    wraps = _is_terminal(err) or "COLUMNS" in os.environ
    return Page(max(40, min(_MAX_WIDTH, shutil.get_terminal_size().columns)) if wraps else None)


def show(page: Page, err: bool = False) -> None:
    if os.environ.get("NO_COLOR") or not (_is_terminal(err) or os.environ.get("FORCE_COLOR")):
        click.echo(page.text(), nl=False, err=err)
        return
    from rich.console import Console
    from rich.segment import Segment, Segments
    from rich.style import Style

    segments = Segments(Segment(text, Style.parse(style) if style else None) for text, style in page.spans())
    Console(stderr=err).print(segments, end="", soft_wrap=True)


def json_text(data: Any) -> str:
    return _JSON.encode(data) + "\n"


def show_json(data: Any) -> None:
    """Print in pieces, since a plan's host lists can add up to hundreds of megabytes."""
    pieces = _JSON.iterencode(data)
    while text := "".join(itertools.islice(pieces, 10_000)):
        click.echo(text, nl=False)
    click.echo()


def show_diff(diff: str) -> None:
    """In a pipe, this prints exactly the bytes that `patch` needs."""
    if not _is_terminal(err=False):
        click.echo(diff.encode(errors="surrogateescape"), nl=False)
        return
    page = Page()
    for line in diff.split("\n")[:-1]:
        page.line((line.removesuffix("\r"), {"+": "green", "-": "red", "@": "cyan"}.get(line[:1], "")))
    show(page)


def say(text: str) -> None:
    """Log one line."""
    sys.stderr.write(visible(text) + "\n")  # one write, as threads share it; a progress bar may stand in for it


def remarks(severity: str, messages: Iterable[str]) -> None:
    """Print warnings or notes that accompany a result."""
    page = new_page(err=True)
    for message in messages:
        page.paragraph(message, (f"{severity}: ", SEVERITY_STYLES[severity]), hang=2)
    show(page, err=True)


def error(failure: FlavorctlError) -> None:
    page = new_page(err=True)
    first, *others = failure.message.split("\n")
    page.paragraph(first, ("error: ", "bold red"), hang=2)
    for line in others:
        page.paragraph(line, "- ", indent=2)
    if failure.fix:
        page.paragraph(failure.fix, ("fix: ", "green"), indent=2)
    show(page, err=True)


def confirm(question: str) -> None:
    """Return only if the user agrees."""
    if not (sys.stdin and sys.stdin.isatty()):
        raise RefusedError("there is no terminal to ask for confirmation on", "add --yes to go ahead without asking")
    if not click.confirm(question, err=True):
        raise RefusedError("nothing was changed")


def log_requests() -> None:
    import logging

    logger = logging.getLogger("flavorctl")  # not the libraries' loggers, which would print request bodies
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.DEBUG)


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[object], None]]:
    """Yield a function that any thread calls with each finished item. It advances a bar, or else logs a line."""
    if not _is_terminal(err=True):
        yield lambda done: say(f"done: {done}")
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True, soft_wrap=True)  # What `say` logs meanwhile passes through it, and may be pasted.
    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=console, transient=True) as bar:
        task = bar.add_task(title, total=total)
        yield lambda _: bar.advance(task)


@contextmanager
def reading_progress() -> Iterator[Callable[[str, int, int | None], None]]:
    """Yield a function that any thread calls with what is being read, how many are done, and the total if it is known.

    On a terminal, each kind gets a bar, which is gone at the end.
    """
    if not _is_terminal(err=True):
        yield lambda *_: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID

    tasks: dict[str, TaskID] = {}
    lock = threading.Lock()
    columns = ("{task.description}", BarColumn(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bars:

        def report(kind: str, done: int, total: int | None) -> None:
            with lock:
                if kind not in tasks:
                    tasks[kind] = bars.add_task(f"reading {kind}", total=total, completed=done)
                bars.update(tasks[kind], completed=done, total=total)

        yield report
