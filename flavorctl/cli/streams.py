"""Make writes to stdout and stderr unable to fail, so that a closed pipe or a full disk never stops a command half way.

This sits below click, rich and logging, so it holds for every command and format.
"""

import io
import os
import select
import sys
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


class _Descriptor(io.FileIO):
    """It drops everything from its first failed write on, so that the output has no hole in the middle."""

    def __init__(self, number: int) -> None:
        super().__init__(number, "w", closefd=False)
        self.was_terminal = self.isatty()
        self.failure: OSError | None = None

    def write(self, data: "ReadableBuffer", /) -> int:
        while not self.failure:
            try:
                return os.write(self.fileno(), data)
            except BlockingIOError:  # Another process has made the pipe non-blocking, and it is full.
                select.select([], [self], [])
            except OSError as error:
                self.failure = error
        return memoryview(data).nbytes


def protect() -> None:
    """Replace the process's own stdout and stderr. Streams that a caller has put in their place are kept."""
    if sys.stdout is sys.__stdout__:
        sys.stdout = _protected(1, sys.__stdout__)
    if sys.stderr is sys.__stderr__:
        sys.stderr = _protected(2, sys.__stderr__)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def _protected(number: int, original: TextIO | None) -> TextIO:
    if original is None:  # After `>&-`, the next file or socket to be opened would otherwise get this number.
        os.dup2(os.open(os.devnull, os.O_RDWR), number)
    descriptor = _Descriptor(number)
    encoding = original.encoding if original else None
    by_line = number == 2 or descriptor.was_terminal
    return io.TextIOWrapper(io.BufferedWriter(descriptor), encoding, line_buffering=by_line)


def why_output_is_lost() -> str | None:
    """Flush stdout, and say why it is incomplete. A reader that has gone away wants no more, so that is no loss."""
    sys.stdout.flush()
    descriptor = getattr(getattr(sys.stdout, "buffer", None), "raw", None)
    if not isinstance(descriptor, _Descriptor) or not descriptor.failure:
        return None
    reader_is_gone = descriptor.was_terminal or isinstance(descriptor.failure, ConnectionError)
    return None if reader_is_gone else descriptor.failure.strerror
