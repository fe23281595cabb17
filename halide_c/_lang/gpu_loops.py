"""The directives that give a definition's loops to a GPU."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

from .. import _native
from .._base.enums import DeviceAPI, TailStrategy
from .._base.support import in_order, listed, wrong_call
from .expr import ExprLike
from .variables import LoopVar

_DEVICES = (DeviceAPI.Default_GPU, DeviceAPI.OpenCL, DeviceAPI.CUDA)


def _forms(*groups: str) -> list[str]:
    """A call's parameters in one, two and three dimensions. Each group has a `{}` for the axis."""
    return [
        ", ".join(group.format(axis) for group in groups for axis in axes)
        for axes in ("x", "xy", "xyz")
    ]


def _without_device(args: tuple[Any, ...], device_api: object) -> tuple[Any, ...]:
    """A call's arguments, less the DeviceAPI that may end them."""
    if args and isinstance(args[-1], DeviceAPI):
        args, device_api = args[:-1], args[-1]
    if device_api not in _DEVICES:
        raise _native.ScheduleError(
            f"A loop cannot be given to {device_api}. Use DeviceAPI.Default_GPU, CUDA or OpenCL."
        )
    return args


def _lists(args: tuple[Any, ...], keywords: dict[str, Any], *groups: str) -> list[tuple[Any, ...]]:
    """One list of loops for each group, from a call that names them one after another."""
    forms = _forms(*groups)
    device_api = keywords.pop("device_api", DeviceAPI.Default_GPU)
    args = _without_device(in_order(args, keywords, *forms), device_api)
    rank, excess = divmod(len(args), len(groups))
    if excess or not 1 <= rank <= len(forms):
        raise wrong_call(*forms)
    return [args[i : i + rank] for i in range(0, len(args), rank)]


class GpuLoops(_native.Reference):
    """The GPU directives of a Stage. On a Func they apply to its first definition."""

    __slots__ = ()

    def gpu_blocks(self, *args: LoopVar | DeviceAPI, **keywords: LoopVar | DeviceAPI) -> Self:
        """Gives each iteration of one to three loops a work-group of its own.

        gpu_blocks(block_x[, block_y[, block_z]], device_api=DeviceAPI.Default_GPU)
        """
        _native.gpu(self, *_lists(args, keywords, "block_{}"), ())
        return self

    def gpu_threads(self, *args: LoopVar | DeviceAPI, **keywords: LoopVar | DeviceAPI) -> Self:
        """Gives each iteration of one to three loops a work-item of the group.

        gpu_threads(thread_x[, thread_y[, thread_z]], device_api=DeviceAPI.Default_GPU)
        """
        _native.gpu(self, (), *_lists(args, keywords, "thread_{}"))
        return self

    def gpu(self, *args: LoopVar | DeviceAPI, **keywords: LoopVar | DeviceAPI) -> Self:
        """`gpu_blocks` of the first half of the loops, and `gpu_threads` of the rest."""
        _native.gpu(self, *_lists(args, keywords, "block_{}", "thread_{}"))
        return self

    def gpu_lanes(self, thread_x: LoopVar, device_api: DeviceAPI = DeviceAPI.Default_GPU) -> Self:
        """`gpu_threads` for the innermost of them, whose work-items are neighbours."""
        _without_device((), device_api)
        _native.gpu_lanes(self, thread_x)
        return self

    def gpu_single_thread(self, device_api: DeviceAPI = DeviceAPI.Default_GPU) -> Self:
        """Runs all its loops on the device, in one work-item."""
        _without_device((), device_api)
        _native.gpu_single_thread(self)
        return self

    def gpu_tile(
        self,
        *args: LoopVar | ExprLike | TailStrategy | DeviceAPI,
        tail: TailStrategy = TailStrategy.Auto,
        device_api: DeviceAPI = DeviceAPI.Default_GPU,
        **keywords: LoopVar | ExprLike,
    ) -> Self:
        """Tiles one to three loops, with a work-group for each tile and a work-item for each point.

            gpu_tile(x, y, bx, by, tx, ty, x_size, y_size, tail=TailStrategy.Auto)

        Leave out the blocks' names, and they keep the old ones.
        """
        forms = _forms("{}", "b{}", "t{}", "{}_size") + _forms("{}", "t{}", "{}_size")
        given = _without_device(in_order(args, keywords, *forms), device_api)
        if given and isinstance(given[-1], TailStrategy):
            given, tail = given[:-1], given[-1]
        rank = {3: 1, 4: 1, 6: 2, 8: 2, 9: 3, 12: 3}.get(len(given))
        if rank is None:
            raise wrong_call(*forms)
        lists = [given[i : i + rank] for i in range(0, len(given), rank)]
        _native.gpu_tile(self, lists[0], lists[-3], lists[-2], lists[-1], tail)
        return self

    def gpu_grid(self, var: LoopVar, blocks: int | None = None) -> Self:
        """Like `gpu_blocks`, but with a fixed number of work-groups, which take turns.

        Each starts at its own id and steps by their number. By default the device decides that.
        """
        _native.gpu_grid(self, var, _group_count(blocks))
        return self

    def gpu_grid_stride(
        self,
        vars: Sequence[LoopVar],
        threads: Sequence[int],
        blocks: Sequence[int] | None = None,
        ilp: int = 1,
    ) -> Self:
        """Covers one to three loops, of any extents, with a fixed grid of work-items.

        Each starts at its global id and steps by the global size. `threads` is the size of a
        work-group, and `blocks` their number, which by default comes from the device. `ilp`
        unrolls that many iterations into each step. The loops keep their names, as those of the
        steps, so a producer can be computed at the first of them.
        """
        loops = listed(vars)
        groups = [0] * len(loops) if blocks is None else map(_group_count, listed(blocks))
        _native.gpu_grid_stride(self, loops, listed(threads), tuple(groups), ilp)
        return self


def _group_count(blocks: int | None) -> int:
    if blocks == 0:
        raise _native.ScheduleError("A grid needs at least one block. None lets the device decide.")
    return blocks or 0
