"""A pytest plugin, with which SciPy's own tests get our module when they ask for theirs."""

import types

import scipy
import scipy.ndimage
from scipy._lib._array_api import xp_capabilities_table

import halide_c.ndimage
from halide_c.ndimage._plans import kernel_for

stand_in = types.ModuleType("ndimage")
vars(stand_in).update(vars(scipy.ndimage))
for name in set(halide_c.ndimage.__all__) & set(scipy.ndimage.__all__):
    ours = vars(stand_in)[name] = getattr(halide_c.ndimage, name)
    # The tests look up which array libraries each function is meant to take.
    xp_capabilities_table[ours] = xp_capabilities_table[getattr(scipy.ndimage, name)]
scipy.ndimage = stand_in


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line(f"{kernel_for.cache_info().misses} pipelines were made")
