"""The functions from expressions to an expression: sqrt, clamp, u8_sat and the rest.

They and their docstrings come from a table in csrc/lang, and math.pyi gives their types.
"""

from .._native import functions

globals().update(functions)
__all__ = list(functions)
