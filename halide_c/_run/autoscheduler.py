"""Halide's way to ask for an automatic schedule. Every one of its schedulers' names means ours."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from .. import _native
from .._base.target import Target, get_jit_target_from_environment
from .._native import Executable, HalideError
from .running import shapes_of

__all__ = ["AutoSchedulerResults", "AutoschedulerParams", "load_plugin"]

_NAMES = ("Mullapudi2016", "Adams2019", "Li2018", "Anderson2021")
_MOST_THREADS = 1024


def _check_name(name: str, described: str) -> None:
    if name.lower() not in map(str.lower, _NAMES):
        raise HalideError(f"{described} is none of the autoschedulers {', '.join(_NAMES)}.")


class AutoschedulerParams:
    """The `name` of one of Halide's autoschedulers, and its `extra` settings as strings.

    halide_c has one scheduler, which answers to every name. Of the settings it reads
    "parallelism", the number of threads to plan for; the rest describe Halide's own searches.
    """

    __slots__ = ("extra", "name")

    def __init__(
        self,
        name: str = "",
        autoscheduler_params: Mapping[str, object] | None = None,
        *,
        target: str = "",
    ) -> None:
        self.name = name or target  # Halide calls it that when settings follow.
        self.extra = {key: str(value) for key, value in (autoscheduler_params or {}).items()}

    def __repr__(self) -> str:
        return f"<halide_c.AutoschedulerParams {self.name!r} {self.extra}>"


class AutoSchedulerResults:
    """What `Pipeline.apply_autoscheduler` did. `schedule_source` is its schedule, as Python.

    `target` and `autoscheduler_params` are what it was given. `featurization` is always empty.
    """

    __slots__ = ("autoscheduler_params", "featurization", "schedule_source", "target")

    def __init__(self) -> None:
        self.target, self.autoscheduler_params = Target(), AutoschedulerParams()
        self.schedule_source, self.featurization = "", list[int]()

    def __repr__(self) -> str:
        return f"<halide_c.AutoSchedulerResults for {self.target}>"


def load_plugin(lib_name: str | os.PathLike[str]) -> None:
    """Accepts the name or path of one of Halide's autoscheduler plugins.

    The scheduler is built in, so no file is opened. Any other plugin is refused.
    """
    stem = os.path.basename(os.fspath(lib_name)).partition(".")[0]
    _check_name(re.sub(r"^(lib)?(autoschedule_)?", "", stem), f"The plugin {lib_name!r}")


def _threads(params: AutoschedulerParams) -> int:
    text = str(params.extra.get("parallelism", 0))
    if not text.isdecimal():
        raise HalideError(f"The autoscheduler's parallelism must be a whole number, not {text!r}.")
    return min(int(text), _MOST_THREADS)


def schedule_in_place(
    pipeline: _native.PipelineBase,
    executable: Executable,
    inputs: Sequence[Any],
    target: Target | str | None,
    params: AutoschedulerParams | None,
) -> AutoSchedulerResults:
    """An output with no estimates is taken to be like the first bound image of its rank."""
    results = AutoSchedulerResults()
    if params is not None:
        if not isinstance(params, AutoschedulerParams):
            raise TypeError(f"The second argument is an hl.AutoschedulerParams, not {params!r}.")
        _check_name(params.name, repr(params.name))
        results.autoscheduler_params = params
    results.target = Target(target) if isinstance(target, str) else target or Target()
    if results.target == Target():
        results.target = get_jit_target_from_environment()
    slots = executable.slots
    shapes = shapes_of(slots, inputs)
    images = [shape for shape in shapes if isinstance(shape, list)]
    for position in range(len(inputs), len(slots)):
        shapes[position] = next((s for s in images if len(s) == slots[position].rank), None)
    threads = _threads(results.autoscheduler_params)
    results.schedule_source = _native.schedule_in_place(
        pipeline, executable, shapes, results.target, threads
    )
    return results
