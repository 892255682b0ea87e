"""Ctrl-C, SIGTERM and SIGHUP stop a sweep, but only where that loses no finished trial."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Stopped(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.signal = number


class Interrupts:
    def __init__(self) -> None:
        self._received: int | None = None
        self._at_once = False

    def check(self) -> None:
        if self._received:
            raise Stopped(self._received)

    @contextmanager
    def at_once(self) -> Iterator[None]:
        """Around slow work that holds no results."""
        self._at_once = True
        try:
            self.check()
            yield
        finally:
            self._at_once = False
        self.check()  # compiled code may have swallowed the exception

    def _receive(self, number: int, _: object) -> None:
        self._received = self._received or number
        if self._at_once:
            self._at_once = False  # a second signal must not break the cleaning up
            self.check()


@contextmanager
def deferred_interrupts() -> Iterator[Interrupts]:
    """Hold signals back until `check` or `at_once`. Under nohup, SIGHUP stays ignored."""
    interrupts = Interrupts()
    previous = {}
    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
                previous[number] = signal.signal(number, interrupts._receive)
    try:
        yield interrupts
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
