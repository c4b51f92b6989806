"""Read the commits, trees and files of a git repository through one `git cat-file` process.

Every name goes to git on its standard input, so none can be taken for an option.
"""

import os
import re
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, NamedTuple

from flavorctl.errors import InputError

# git sets these for a hook. They describe the hook's repository, which need not be the one that is read.
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY")
_HEADER = re.compile(rb"([0-9a-f]+) \w+ (\d+)\n")


class TreeEntry(NamedTuple):
    mode: int
    object_id: str


class GitObjects:
    """The repository of the work tree `top`. Its methods raise InputError if git fails. Call `close` at the end."""

    def __init__(self, top: Path) -> None:
        self.top = top
        self._process: subprocess.Popen[bytes] | None = None
        self._resources = ExitStack()

    def close(self) -> None:
        with suppress(BrokenPipeError):  # git has ended with an error, which was reported.
            self._resources.close()
        self._process = None

    def find_commit(self, revision: str) -> str | None:
        """The id of the commit that a revision names. It is None if the repository has no such commit."""
        # A suffix would become part of the pattern in a revision such as `:/fix`, so it is added in a second step.
        named = None if re.search(r"[\0\r\n]", revision) else self._request(revision)
        commit = named and self._request(f"{named[0]}^{{commit}}")
        return commit[0] if commit else None

    def is_shallow(self) -> bool:
        with self._start("rev-parse", "--is-shallow-repository", stderr=subprocess.DEVNULL) as process:
            return process.communicate()[0].strip() == b"true"

    def read_tree(self, object_id: str) -> dict[str, TreeEntry]:
        """The entries of a tree, or of a commit's tree, by name."""
        entry = re.compile(rb"([0-7]+) ([^\0]+)\0(.{%d})" % (len(object_id) // 2), re.DOTALL)
        return {
            os.fsdecode(name): TreeEntry(int(mode, 8), raw_id.hex())
            for mode, name, raw_id in entry.findall(self.read(f"{object_id}^{{tree}}"))
        }

    def read(self, name: str, most_bytes: int | None = None) -> bytes:
        found = self._request(name, most_bytes)
        if found is None:
            raise InputError(f"the git repository {self.top} lacks the object {name}", "fetch it again")
        return found[1]

    def _request(self, name: str, most_bytes: int | None = None) -> tuple[str, bytes] | None:
        """The id and the content of an object, or None if the name fits no object or several."""
        if self._process is None:
            self._errors = self._resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            self._process = self._resources.enter_context(self._start("cat-file", "--batch", stderr=self._errors))
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        with suppress(BrokenPipeError):  # The empty reply below reports it.
            requests.write(os.fsencode(name) + b"\n")
            requests.flush()
        if not (line := replies.readline()):
            raise self._failure()
        if not (header := _HEADER.fullmatch(line)):
            return None
        object_id, size = header[1].decode(), int(header[2])
        if most_bytes is not None and size > most_bytes:
            data = replies.read(most_bytes)
            self.close()  # The rest may be gigabytes, so the next request starts a new process.
            return object_id, data
        data = replies.read(size)
        if replies.read(1) != b"\n":
            raise self._failure()
        return object_id, data

    def _failure(self) -> InputError:
        self._errors.seek(0)
        reason = " ".join(os.fsdecode(self._errors.read()).split()).removeprefix("fatal: ")
        self.close()
        return InputError(f"git cannot read the repository {self.top}: {reason}")

    def _start(self, *arguments: str, stderr: IO[bytes] | int) -> subprocess.Popen[bytes]:
        environ = {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES}
        # If its .git is damaged, git must not go on to a repository further up, whose paths mean something else.
        environ["GIT_CEILING_DIRECTORIES"] = str(self.top.parent)
        command = ["git", "-C", str(self.top), *arguments]
        try:
            return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=stderr, env=environ)
        except OSError as error:
            raise InputError(f"cannot run git: {error.strerror}", "install it, to read a revision") from error
