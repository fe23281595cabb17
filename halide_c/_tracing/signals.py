"""Keeps Ctrl-C, and the exceptions of other signal handlers, from leaving an array half made.

A signal waits for one of NumPy's steps to end. Here it waits for a flush.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]  # The public module's enums cost ten times as much.
import signal
import threading
import traceback
from types import FrameType
from typing import Any

_USUAL = tuple(map(int, (signal.SIGINT, signal.SIGTERM, signal.SIGALRM)))


class SignalsHeld:
    """A context whose signals are handled when it ends."""

    __slots__ = ("arrived", "handlers")

    def __enter__(self) -> None:
        self.handlers: dict[int, Any] = {}
        self.arrived: dict[int, FrameType | None] = {}
        if threading.get_ident() == threading.main_thread().ident:
            for number in _USUAL:
                if callable(_signal.getsignal(number)):
                    self.handlers[number] = _signal.signal(number, self.arrived.__setitem__)

    def __exit__(self, *_: object) -> None:
        for number, handler in self.handlers.items():
            _signal.signal(number, handler)
        for number, frame in self.arrived.items():
            self.handlers[number](number, frame)


def is_from_signal(error: Exception) -> bool:
    """Whether a handler raised it, as one for a timeout does, and not the step that was running."""
    handlers = [getattr(_signal.getsignal(number), "__code__", None) for number in _USUAL]
    return any(frame.f_code in handlers for frame, _ in traceback.walk_tb(error.__traceback__))
