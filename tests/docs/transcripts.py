"""Follow a page of the manual as a reader would, in a terminal of 80 columns.

A `console` block holds commands after `$ `, each followed by what it prints, line for line. There, `...` stands for any
lines if it is alone on its line, and otherwise for any part of that line. Ids, ports, times and empty lines may differ.
Questions get the answer "y".

A `diff` block is an edit of the one file that has its old lines. If it has only new lines, they go to the end of
catalog/catalog.yaml. A `yaml` block whose first line is a comment with a path is a new file.
"""

import os
import pty
import re
import subprocess
from contextlib import suppress
from typing import NamedTuple

COLUMNS = 80
QUESTION = b"[y/N]: "
VARYING = re.compile(
    r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}"  # an id
    r"|127\.0\.0\.1:\d+"
    r"|\d{4}-?\d\d-?\d\d[T ]\d\d:?\d\d(?::?\d\d)?"
)
ALARM = re.compile(r"^(?:warning|error):|: (?:warning|error) \[")
TERMINAL = {"TERM": "dumb", "NO_COLOR": "1", "COLUMNS": str(COLUMNS), "PAGER": "cat", "GIT_PAGER": "cat"}


class Command(NamedTuple):
    line: str
    shown: str
    """The output that the page shows."""


class Edit(NamedTuple):
    old: str
    new: str


class NewFile(NamedTuple):
    path: str
    text: str


class Result(NamedTuple):
    command: Command
    status: int
    output: str


def steps(page):
    """Yield the page's commands, edits and new files in order."""
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL):
        if language == "yaml" and (name := re.match(r"# (\S+\.yaml)\n", block)):
            yield NewFile(name[1], block)
        elif language == "diff":
            lines = [line or " " for line in block.splitlines()]
            yield Edit(*("".join(line[1:] + "\n" for line in lines if line[0] in signs) for signs in (" -", " +")))
        elif language == "console":
            for part in re.split(r"^\$ ", block.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
                yield Command(*part.split("\n", 1))


def follow(page, folder, environ):
    """Make the page's edits in `folder`, and yield the result of each of its commands."""
    for step in steps(page):
        if isinstance(step, Edit):
            _edit(folder, step)
        elif isinstance(step, NewFile):
            (folder / step.path).write_text(step.text)
        else:
            yield Result(step, *_run_in_terminal(step.line, folder, environ))


def check(result):
    """A command must print what the page shows, and no warning or error that the page leaves out."""
    command, status, output = result
    report = f"$ {command.line}\nexited with {status} and printed:\n{output}\nThe page shows:\n{command.shown}"
    assert "Traceback" not in output, report
    assert is_shown(output, command.shown), report
    for alarm in filter(ALARM.search, output.splitlines()):
        assert any(is_shown(alarm, line) for line in command.shown.splitlines() if line != "..."), report
    if command.line.startswith("flavorctl") and "--format" not in command.line:
        # A command, or the JSON of a replaced object, is offered for pasting and never wrapped.
        prose = [line for line in output.splitlines() if not re.search(r"\b(flavorctl|openstack) |by hand: \{", line)]
        assert [line for line in prose if len(line) > COLUMNS] == [], report


def is_shown(output, shown):
    pattern = "".join(
        r"(?:.*\n)*?" if line == "...\n" else ".*".join(map(re.escape, line.split("..."))) for line in _lines(shown)
    )
    return bool(re.fullmatch(pattern, "".join(_lines(output))))


def _lines(text):
    return [VARYING.sub("*", line.rstrip()) + "\n" for line in text.splitlines() if line.strip()]


def _edit(folder, edit):
    if not edit.old:
        with open(folder / "catalog/catalog.yaml", "a") as file:
            file.write(edit.new)
        return
    places = [path for path in folder.rglob("*.yaml") for _ in range(path.read_text().count(edit.old))]
    assert len(places) == 1, f"these lines are in {len(places)} places:\n{edit.old}"
    places[0].write_text(places[0].read_text().replace(edit.old, edit.new))


def _run_in_terminal(line, folder, environ):
    controller, terminal = pty.openpty()
    process = subprocess.Popen(
        ["bash", "-c", line], cwd=folder, env=environ | TERMINAL, stdin=terminal, stdout=terminal, stderr=terminal
    )
    os.close(terminal)
    output = b""
    with open(controller, "r+b", buffering=0) as screen, suppress(OSError):  # Linux ends a terminal's output so.
        while chunk := screen.read(65536):
            output += chunk
            if output.endswith(QUESTION):
                screen.write(b"y\n")
    return process.wait(), output.decode().replace("\r\n", "\n")
