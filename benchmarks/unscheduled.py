"""A pipeline's algorithm alone, for an automatic scheduler to work on."""

import contextlib
from unittest import mock

# `bound` and the buffers' constraints stay: they are facts about the job.
DIRECTIVES = """
    align_bounds align_extent align_storage atomic bound_storage clone_in compute_at compute_root
    compute_with fold_storage fuse gpu gpu_blocks gpu_grid_stride gpu_lanes gpu_single_thread
    gpu_threads gpu_tile hoist_storage in_ never_partition parallel partition prefetch rename
    reorder reorder_storage rfactor serial specialize split store_at store_in store_root tile
    unroll update vectorize
""".split()  # noqa: SIM905


class Ignored:
    """What a directive returns once it has been ignored. It ignores any more."""

    def __call__(self, *arguments, **keywords):
        return self

    def __getattr__(self, name):
        return self

    def __getitem__(self, index):
        return self


def without_schedule(define):
    """A `define` like this one, whose scheduling directives do nothing."""

    def define_bare(hl, target):
        with contextlib.ExitStack() as stack:
            for owner in (hl.Func, hl.ImageParam):
                for name in DIRECTIVES:
                    if hasattr(owner, name):
                        stack.enter_context(mock.patch.object(owner, name, Ignored()))
            return define(hl, target)

    return define_bare
