"""Let a command finish the writes that it has begun when it is told to stop."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_SIGNALS = (signal.SIGINT, signal.SIGTERM)  # a cancelled pipeline sends either


@contextmanager
def deferred(notice: str) -> Iterator[threading.Event]:
    """Yields an event that Ctrl-C, SIGTERM or a hang-up sets. After that, Ctrl-C or SIGTERM ends the process."""
    stop = threading.Event()

    def handle(_number: int, _frame: object) -> None:
        stop.set()
        for number in _SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # a lost terminal sends two: the shell's and the kernel's
        with suppress(OSError):
            os.write(2, f"\n{notice}; press Ctrl-C again to stop at once\n".encode())  # stderr is not reentrant

    previous = {number: signal.signal(number, handle) for number in (*_SIGNALS, signal.SIGHUP)}
    if previous[signal.SIGHUP] == signal.SIG_IGN:  # under nohup
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        yield stop
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
