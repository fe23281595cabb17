"""Turns NumPy's floating-point warnings off during a call, so that no array's size decides them.

`np.errstate` would take as long as several steps on small arrays. So this sets the context
variable that it sets, to a value that is worked out once.
"""

from __future__ import annotations

from collections.abc import Callable
from contextvars import Context, ContextVar
from typing import Any

import numpy as np

_TRAPS = {"raise", "call"}  # The settings that change what a function does.


def _variable() -> ContextVar[Any]:
    context = Context()
    context.run(np.errstate(all="ignore").__enter__)
    return next(iter(context), ContextVar("unused"))  # NumPy 1 has none.


_SETTINGS = _variable()
# The last caller's value, the quiet one for it, and what that means.
_latest: list[tuple[Any, Any, Any]] = [(..., ..., {})]


def is_trapping() -> bool:
    """Whether `np.errstate` asks for floating-point errors."""
    _, quiet, settings = _latest[0]
    return not _TRAPS.isdisjoint(
        (settings if _SETTINGS.get(None) is quiet else np.geterr()).values()
    )


def _quieter(usual: Any) -> tuple[Any, Any, Any]:
    warned: Any = {kind: "ignore" for kind, mode in np.geterr().items() if mode == "warn"}
    with np.errstate(**warned):
        found = usual, _SETTINGS.get(None), np.geterr()
    _latest[:] = [found]
    return found


def call_quietly(function: Callable[..., Any], values: Any, named: Any) -> Any:
    """What the function itself changes with `np.seterr` stays changed."""
    usual = _SETTINGS.get(None)
    found = _latest[0]
    _, quiet, settings = found if found[0] is usual else _quieter(usual)
    token = _SETTINGS.set(quiet)
    try:
        return function(*values, **named)
    finally:
        changed = _SETTINGS.get() is not quiet and np.geterr().items() - settings.items()
        _SETTINGS.reset(token)
        if changed:
            np.seterr(**dict[str, Any](changed))
