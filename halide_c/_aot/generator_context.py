"""GeneratorContext: the target and the automatic scheduler that Generators are made for."""

from __future__ import annotations

from contextvars import ContextVar
from typing import Self

from .._base.target import Target, target_or_default
from .._native import HalideError
from .._run.autoscheduler import AutoschedulerParams

__all__ = ["GeneratorContext", "active_generator_context"]

# Innermost last. Each thread and each task has its own.
_entered: ContextVar[tuple[GeneratorContext, ...]] = ContextVar("generator contexts", default=())


class GeneratorContext:
    """What Generators are made for, while it is entered with `with`."""

    __slots__ = ("_autoscheduler_params", "_target")

    def __init__(
        self, target: Target | str, autoscheduler_params: AutoschedulerParams | None = None
    ) -> None:
        self._target = target_or_default(target)
        self._autoscheduler_params = autoscheduler_params or AutoschedulerParams()

    def target(self) -> Target:
        """The machine to schedule for."""
        return target_or_default(self._target)

    def autoscheduler_params(self) -> AutoschedulerParams:
        """The automatic scheduler that `main` will apply. Its name is empty if there is none."""
        return self._autoscheduler_params

    def __enter__(self) -> Self:
        _entered.set((*_entered.get(), self))
        return self

    def __exit__(self, *exception: object) -> None:
        _entered.set(_entered.get()[:-1])

    def __repr__(self) -> str:
        return f"<halide_c.GeneratorContext target({self._target})>"


def active_generator_context() -> GeneratorContext:
    """The innermost GeneratorContext that has been entered."""
    if not _entered.get():
        raise HalideError(
            "No GeneratorContext is active. Use a Generator inside "
            "`with hl.GeneratorContext(hl.get_jit_target_from_environment()):`."
        )
    return _entered.get()[-1]
