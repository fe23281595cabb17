"""Twenty NumPy functions as scientists write them, timed with `hl.jit`, Numba and JAX."""
