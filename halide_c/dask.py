"""Running a Kernel over Dask arrays, a chunk at a time, with the answer of one whole call.

    result = halide_c.dask.apply(sharpen, dask.array.from_zarr("huge.zarr"), amount=1.5)

Bounds inference gives the *window* of each input that a chunk of the result reads. The chunk's task
gathers those from the blocks that they overlap, and runs a form of the Kernel whose definitions
still see each image's whole extents: see csrc/driver/windows.c.
"""

from __future__ import annotations

import functools
import itertools
import math
import uuid
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from . import _native
from ._base.arrays import Array, Axes, as_array, dtype_of, inverse
from ._base.support import import_extra, plain_name
from ._base.target import jit_target
from ._data.buffer import Buffer
from ._native import BoundsError, Executable
from ._run.kernel import Kernel
from ._run.running import Slot, as_image, new_buffer, shape_of, warn
from ._run.staging import check_image

__all__ = ["apply"]

_da = import_extra("dask.array", "dask")
_base = import_extra("dask.base", "dask")
_graphs = import_extra("dask.highlevelgraph", "dask")

_Span: TypeAlias = tuple[int, int]  # A min and an extent.
_Box: TypeAlias = tuple[tuple[int, int], ...]  # A start and a stop on each axis of a block.
_Chunks: TypeAlias = tuple[tuple[int, ...], ...]
_NO_WRAPPING, _REPEAT, _MIRROR, _MIRROR_INTERIOR = range(4)  # As in csrc/lang/model.h.


class _Job(NamedTuple):
    """What all the tasks of one `apply` share. Each list has an item for each slot."""

    encoding: bytes
    target: str | None
    fast_math: bool
    wholes: tuple[Any, ...]  # A scalar's value, or an image's (min, extent, stride)s.
    axes: tuple[Axes, ...]


@functools.lru_cache(maxsize=16)
def _windowed(job: _Job) -> tuple[Executable, list[int]]:
    target = jit_target(job.target, job.fast_math)
    executable = _native.decode_executable(job.encoding, target, 0, None)
    return executable, _native.use_windows(executable, job.wholes)


def _executable_for(job: _Job) -> tuple[Executable, list[int]]:
    """It is lowered once in each process, whatever the scalars' values."""
    shapes = tuple(whole if isinstance(whole, tuple) else None for whole in job.wholes)
    return _windowed(job._replace(wholes=shapes))


def _sources(window: _Span, whole: Sequence[int], wrapping: int) -> Array:
    """The array index that each of a window's coordinates stands for."""
    index, extent = np.arange(window[1]) + (window[0] - whole[0]), whole[1]
    if wrapping == _NO_WRAPPING:
        return index
    if wrapping == _REPEAT:
        return index % extent
    turn = 2 * extent - (1 if wrapping == _MIRROR else 2)
    phase = index % (2 * extent if wrapping == _MIRROR else max(turn, 1))
    return np.minimum(phase, turn - phase)


# What the workers run.


def _piece(box: _Box, source: Any) -> Any:
    """Part of a block, from the block itself or from its halos."""
    if isinstance(source, dict):
        return source[box]
    index: Any = (*itertools.starmap(slice, box), ...)
    return as_array(source)[index]


def _cut_halos(boxes: Iterable[_Box], block: Any) -> dict[_Box, Array]:
    """Copies of its small parts, so that neighbours neither fetch the block nor keep it alive."""
    return {box: _piece(box, block).copy() for box in boxes}


def _gather(job: _Job, position: int, window: Sequence[_Span], pieces: Any) -> Buffer:
    """`pieces` are nested in lists as for `np.block`, and hold each needed element once."""
    executable, wrappings = _executable_for(job)
    axes, mins = job.axes[position], [low for low, _ in window]
    if pieces is None:
        empty = np.empty(
            [extent for _, extent in window], dtype_of(executable.slots[position].type)
        )
        return Buffer._of(empty, mins, axes)
    array = _joined(pieces)
    for span, whole, axis in zip(window, job.wholes[position], axes, strict=True):
        if span[0] < whole[0] or sum(span) > whole[0] + whole[1]:
            _, order = np.unique(_sources(span, whole, wrappings[position]), return_inverse=True)
            array = array.take(order, axis)
    return Buffer._of(array.transpose(axes), mins, axes)


def _joined(pieces: Any) -> Array:
    lone = pieces
    while isinstance(lone, list) and len(lone) == 1:
        lone = lone[0]
    return np.block(pieces) if isinstance(lone, list) else as_array(lone)


def _compute(job: _Job, windows: Any, chunk: Sequence[_Span], *pieces: Any) -> Any:
    executable, _ = _executable_for(job)
    values, images = list(job.wholes), iter(pieces)
    for position, window in windows:
        slot = executable.slots[position]
        if slot.is_output:
            region = [(low, extent, None) for low, extent in window]
            values[position] = new_buffer(slot, region, job.axes[position])
        else:
            values[position] = _gather(job, position, window, next(images))
    executable.run(values)
    pairs = zip(executable.slots, values, strict=True)
    results = [value.cropped(chunk)._array() for slot, value in pairs if slot.is_output]
    return results[0] if len(results) == 1 else tuple(results)


# Planning.


def _dense(mins: Sequence[int], shape: Sequence[int], axes: Axes) -> tuple[Any, ...]:
    """The (min, extent, stride)s of a contiguous array."""
    pairs = zip(mins, axes, strict=True)
    return tuple((low, int(shape[axis]), math.prod(shape[axis + 1 :])) for low, axis in pairs)


def _mapped(file: Array) -> Any:
    """Dask's `from_array` would copy it whole, and read it all again to give it a name."""
    chunks = _da.core.normalize_chunks("auto", file.shape, dtype=file.dtype)
    name, view = f"mapped-{uuid.uuid4().hex}", np.asarray(file)
    blocks = itertools.product([name], *(range(len(sizes)) for sizes in chunks))
    parts = (view[(*index, ...)] for index in _da.core.slices_from_chunks(chunks))
    return _da.Array(dict(zip(blocks, parts, strict=True)), name, chunks, file.dtype)


def _is_data_array(value: Any) -> bool:
    """Whether it is xarray's, which we need not import to know."""
    return hasattr(value, "variable")


def _as_dask(slot: Slot, value: Any) -> tuple[Any, Axes, Axes]:
    """An input as a Dask array, with its mins and its layout."""
    mins, axes = (0,) * slot.rank, slot.axes or ()
    if isinstance(value, Buffer):
        value, mins, axes = value._array(), value._mins, value._axes
    elif _is_data_array(value):  # It may be on disk.
        value = (value.chunk("auto") if value.chunks is None else value).data
    elif isinstance(value, np.memmap):
        value = _mapped(value)
    elif hasattr(value, "chunks") and not isinstance(value, _da.Array):
        value = _da.asarray(value)  # Zarr and HDF5, which are not to be read whole.
    if not isinstance(value, _da.Array):
        value = _da.from_array(as_array(as_image(slot, value)), chunks=-1)
    if any(map(math.isnan, value.shape)):
        raise BoundsError(f"{slot} has chunks of unknown sizes. Call compute_chunk_sizes() on it.")
    check_image(slot, np.broadcast_to(np.zeros((), value.dtype), value.shape))
    return value, mins, axes


def _rescaled(chunks: Sequence[int], extent: int) -> tuple[int, ...]:
    """As many chunks over another extent, in the same proportions."""
    edges = {edge * extent // max(sum(chunks), 1) for edge in itertools.accumulate(chunks)}
    return tuple(map(int, np.diff(sorted({0, extent, *edges})))) or (0,)


class _Plan:
    """Builds the graph: for each chunk of the results, one task; and for each block, its halos."""

    def __init__(self, kernel: Kernel, inputs: list[Any], shape: Any) -> None:
        self.slots, self.count = kernel._slots, len(inputs)
        self.arrays: dict[int, Any] = {}
        wholes, axes, stand_ins = list(inputs), [tuple[int, ...]()] * self.count, list(inputs)
        for position, slot in enumerate(self.slots[: self.count]):
            if slot.axes is None:
                continue
            array, mins, axes[position] = _as_dask(slot, inputs[position])
            self.arrays[position] = array
            wholes[position] = _dense(mins, array.shape, axes[position])
            nothing = np.broadcast_to(False, array.shape).transpose(axes[position])
            stand_ins[position] = Buffer._of(nothing, mins, axes[position])
        for region, layout in kernel._result_regions(stand_ins, shape):
            extents = [region[d][1] for d in inverse(layout)]
            wholes.append(_dense([low for low, _, _ in region], extents, layout))
            axes.append(layout)
        executable, settings = kernel._pinned(wholes)._executable, kernel._settings
        self.job = _Job(
            executable.encoding, settings.target, settings.fast_math, tuple(wholes), tuple(axes)
        )
        # An image in memory whose elements decide what is read goes whole to every chunk.
        self.known = {
            position: shape_of(self.slots[position], inputs[position])
            for position in executable.peeked
            if isinstance(inputs[position], np.ndarray | Buffer)
        }
        self.outputs = tuple(range(self.count, len(self.slots)))
        self._check_whole_call(executable)
        self.executable, self.wrappings = _executable_for(self.job)
        self.name = _base.tokenize(tuple(self.job), [array.name for array in self.arrays.values()])
        self.layer: dict[Any, Any] = {}
        self.halos: dict[tuple[Any, Any], set[_Box]] = {}  # By their key, and their block's.

    def _check_whole_call(self, executable: Executable) -> None:
        """Raises now whatever a call on the whole arrays would."""
        shapes = [self.known.get(i, whole) for i, whole in enumerate(self.job.wholes)]
        for position in self.outputs:
            if (shapes[position], self.job.axes[position]) != (shapes[-1], self.job.axes[-1]):
                raise BoundsError(
                    f"{self.slots[position]} and {self.slots[-1]} differ in shape or layout, so "
                    "their chunks cannot be computed together. Make a Kernel for each."
                )
        regions = executable.query_bounds(shapes, self.outputs)
        for position, region in zip(self.outputs, regions, strict=True):
            buffer = [(low, extent, stride or 1) for low, extent, stride in region]
            shapes[position] = buffer if all(extent for _, extent, _ in shapes[-1]) else shapes[-1]
        executable.source("stmt", shapes)

    def windows(self, chunk: Sequence[_Span]) -> list[tuple[int, tuple[_Span, ...]]]:
        """The part of each image that computing the chunk touches. A result's may be larger."""
        shapes = list(self.job.wholes)
        for position in self.arrays:
            shapes[position] = self.known.get(position, [(0, 0, 0)] * self.slots[position].rank)
        shapes[self.count :] = [[(*span, 0) for span in chunk]] * len(self.outputs)
        images = (*self.arrays, *self.outputs)
        if all(extent for _, extent in chunk):
            asked = tuple(position for position in images if position not in self.known)
            regions = self.executable.query_bounds(shapes, asked)
            for position, region in zip(asked, regions, strict=True):
                shapes[position] = region
        return [(i, tuple((low, extent) for low, extent, _ in shapes[i])) for i in images]

    def chunks(self, sources: Sequence[tuple[int, int] | None], asked: Any) -> _Chunks:
        """Those asked for, or the sources'; but one along an axis that is always computed whole."""
        whole, axes = self.job.wholes[-1], self.job.axes[-1]
        shape = tuple(whole[d][1] for d in inverse(axes))
        dtype = dtype_of(self.slots[-1].type)
        if asked is not None:
            return tuple(_da.core.normalize_chunks(asked, shape, dtype=dtype))
        chunks = list(_da.core.normalize_chunks("auto", shape, dtype=dtype))
        corner = self.windows([(low, min(extent, 1)) for low, extent, _ in whole])[-1][1]
        for d, axis in enumerate(axes):
            if corner[d][1] >= shape[axis]:
                chunks[axis] = (shape[axis],)
            elif source := sources[d]:
                own = self.arrays[source[0]].chunks[self.job.axes[source[0]][source[1]]]
                chunks[axis] = _rescaled(own, shape[axis])
        return tuple(chunks)

    def _runs(self, position: int, d: int, span: _Span) -> list[tuple[int, int, int]]:
        """The block, start and stop of each stretch that a window has along one dimension."""
        sizes = self.arrays[position].chunks[self.job.axes[position][d]]
        return _runs_in(sizes, span, self.job.wholes[position][d], self.wrappings[position])

    def pieces(self, name: str, position: int, window: Sequence[_Span]) -> Any:
        """Tasks for a window's pieces, nested by axis. The small ones are noted as halos."""
        array = self.arrays[position]
        runs = [self._runs(position, d, window[d]) for d in inverse(self.job.axes[position])]

        def nest(chosen: tuple[tuple[int, int, int], ...]) -> Any:
            if len(chosen) < len(runs):
                return [nest((*chosen, run)) for run in runs[len(chosen)]]
            block = (array.name, *(number for number, _, _ in chosen))
            box = tuple((start, stop) for _, start, stop in chosen)
            size = math.prod(array.chunks[axis][run[0]] for axis, run in enumerate(chosen))
            if 4 * math.prod(stop - start for start, stop in box) > size:
                return functools.partial(_piece, box), block
            key = (f"halos-{name}", position, *block[1:])
            self.halos.setdefault((key, block), set()).add(box)
            return functools.partial(_piece, box), key

        return nest(()) if all(runs) else None

    def add_tasks(self, name: str, chunks: _Chunks) -> None:
        """Warns of an input whose chunks are all needed by every task."""
        whole, axes = self.job.wholes[-1], self.job.axes[-1]
        starts = [[0, *itertools.accumulate(sizes)] for sizes in chunks]
        always_whole = {i for i, array in self.arrays.items() if array.npartitions > 1}
        blocks = list(itertools.product(*(range(len(sizes)) for sizes in chunks)))
        for block in blocks:
            chunk = [
                (whole[d][0] + starts[axis][block[axis]], chunks[axis][block[axis]])
                for d, axis in enumerate(axes)
            ]
            windows = self.windows(chunk)
            inputs = windows[: len(self.arrays)]
            always_whole &= {i for i, window in inputs if self._is_whole(i, window)}
            task = functools.partial(_compute, self.job, windows, chunk)
            self.layer[(name, *block)] = (task, *(self.pieces(name, *each) for each in inputs))
        for (key, source), boxes in self.halos.items():
            self.layer[key] = (functools.partial(_cut_halos, sorted(boxes)), source)
        for position in sorted(always_whole):
            warn(
                f"{self.slots[position]} is needed whole for every chunk of {self.slots[-1].name}, "
                "so it must fit in one worker's memory. Compute what reads all of it, such as a "
                "histogram or a mean, with Dask, and pass that in as another input."
            )

    def _is_whole(self, position: int, window: Sequence[_Span]) -> bool:
        pairs = zip(window, self.job.wholes[position], strict=True)
        return all(span[1] >= whole[1] for span, whole in pairs)


@functools.lru_cache(maxsize=1024)
def _runs_in(sizes: Axes, span: _Span, whole: Axes, wrapping: int) -> list[tuple[int, int, int]]:
    needed, edges = np.unique(_sources(span, whole, wrapping)), np.cumsum((0, *sizes))
    blocks = np.searchsorted(edges, needed, side="right") - 1
    breaks = np.flatnonzero((np.diff(needed) > 1) | (np.diff(blocks) > 0)) + 1
    return [
        (int(owners[0]), int(run[0] - edges[owners[0]]), int(run[-1] + 1 - edges[owners[0]]))
        for run, owners in zip(np.split(needed, breaks), np.split(blocks, breaks), strict=True)
        if run.size
    ]


def apply(kernel: Kernel, /, *arrays: Any, chunks: Any = None, **values: Any) -> Any:
    """What `kernel(*arrays, **values)` would return, as a lazy Dask array or a tuple of them.

    Images may be Dask, Zarr or NumPy arrays, chunked in any way. No overlap is given: each chunk of
    the result fetches just the parts that it reads, and has the bits of one call on the whole.

    `shape` is as for the call. `chunks` are the result's, in any form that Dask takes; by default
    they follow the image that shapes it. A RuntimeWarning names any input that is needed whole.

    If that image is an xarray DataArray, so is the result, with its labels.
    """
    if not isinstance(kernel, Kernel):
        raise TypeError(f"apply takes a Kernel, not {kernel!r}. Make one with hl.jit.")
    *given, out, shape, param_map = kernel._bind(*arrays, **values)
    if out is not None:
        raise TypeError("A Dask array is lazy, so apply takes no out=. Use dask.array.store.")
    inputs = kernel._inputs(given, param_map)
    plan = _Plan(kernel, inputs, shape)
    chunks = plan.chunks(kernel._sources[-1], chunks)
    name = f"{plain_name(plan.slots[-1].name)}-{_base.tokenize(plan.name, chunks)}"
    plan.add_tasks(name, chunks)
    graph = _graphs.HighLevelGraph.from_collections(name, plan.layer, list(plan.arrays.values()))
    metas = [np.empty((0,) * len(chunks), dtype_of(plan.slots[i].type)) for i in plan.outputs]
    joint = _da.Array(graph, name, chunks, meta=metas[0])
    label = functools.partial(_labelled, inputs, kernel._sources[-1], plan.job.axes)
    if len(metas) == 1:
        return label(joint)
    return tuple(label(joint.map_blocks(_pick, i, meta=meta)) for i, meta in enumerate(metas))


def _labelled(
    inputs: Sequence[Any],
    sources: Sequence[tuple[int, int] | None],
    axes: Sequence[Axes],
    result: Any,
) -> Any:
    """A DataArray, if any of the images that shape the result is one.

    Each axis is named after the one that shapes it, and has its coordinates if it is as long.
    """
    names = [f"dim_{axis}" for axis in range(result.ndim)]
    kept: dict[int, set[str]] = {}  # For each DataArray, the axes whose coordinates still apply.
    for axis, source in zip(axes[-1], sources, strict=True):
        if source and _is_data_array(image := inputs[source[0]]):
            name = image.dims[axes[source[0]][source[1]]]
            if name not in names:
                names[axis] = name
                own = kept.setdefault(source[0], set())
                own.update([name] if image.sizes[name] == result.shape[axis] else [])
    if not kept:
        return result
    coordinates = {
        key: values.variable
        for position, own in sorted(kept.items(), reverse=True)
        for key, values in inputs[position].coords.items()
        if own.issuperset(values.dims) and (values.dims or key not in names)
    }
    first = inputs[min(kept)]
    return type(first)(result, coordinates, names, attrs=first.attrs).rename(first.name)


def _pick(results: tuple[Array, ...], index: int) -> Array:
    return results[index]
