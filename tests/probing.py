"""Kernels that are lowered in ways that no call would ask for."""

import halide_c as hl


def probed(kernel, *, cautions=0, last_pass=None):
    """The same Kernel, lowered with these cautions and only as far as this pass."""
    encoding, target = kernel._executable.encoding, kernel._settings.resolved_target()
    executable = hl._native.decode_executable(encoding, target, cautions, last_pass)
    return hl.Kernel(executable, kernel._settings)
