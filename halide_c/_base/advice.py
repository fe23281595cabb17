"""What to write instead, for those who come with NumPy's habits."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

# For each of NumPy's names that we lack, how its work is done.
_SPELLINGS = {
    "hl.select(condition, a, b)": "where",
    "hl.clamp(a, least, greatest)": "clip",
    "hl.mux(c, [a, b])": "stack dstack choose",
    "hl.sum over an RDom": "sum dot matmul einsum convolve",
    "hl.sum over an RDom, divided by its size": "mean average std var",
    "hl.product over an RDom": "prod",
    "hl.maximum over an RDom": "max amax any",
    "hl.minimum over an RDom": "min amin all",
    "hl.argmax over an RDom": "argmax",
    "hl.argmin over an RDom": "argmin",
    "a definition, as in f[x, y] = 0.0": "zeros ones full empty",
    "a Var, which is the coordinate itself": "arange indices meshgrid",
    "hl.Buffer(array), which a definition can index": "array asarray",
    "hl.BoundaryConditions": "pad",
    "hl.cast(np.float16, a)": "f16",
    "hl.pow": "power",
    "hl.is_nan": "isnan",
    "hl.is_inf": "isinf",
    "hl.is_finite": "isfinite",
    "hl.jit": "njit vectorize compile",
}
INSTEAD = {name: spelling for spelling, names in _SPELLINGS.items() for name in names.split()}
INSTEAD |= {f"arc{name}": f"hl.a{name}" for name in ("sin", "cos", "tan", "tan2")}

_INDEX_IT = "Say what one element is, as in f[x, y] = image[x, y] * 2"


def missing_name(name: str) -> str:
    """What follows the news that the package has no such name. It may be nothing."""
    if name in INSTEAD:
        return f". Use {INSTEAD[name]}."
    if name in ("dask", "imageio", "ndimage", "testing", "torch"):
        return f". Write `import halide_c.{name}` first."
    if name.startswith(("repeat_", "mirror_", "constant_")):
        return ". Look in hl.BoundaryConditions."
    is_numpys = (name in np.sctypeDict and len(name) > 1) or name in ("pi", "inf", "nan")
    return f". Use np.{name}." if is_numpys else ""


def not_an_expr(value: Any) -> str | None:
    """Why it cannot stand where an Expr does, if there is more to say than its type."""
    if isinstance(value, NotAnArray):
        return f"This {type(value).__name__} has many elements, and one is wanted. {_INDEX_IT}."
    if isinstance(value, np.ndarray) and value.ndim:
        return (
            f"An array has many elements, and one is wanted. {_INDEX_IT}, where image is "
            "hl.Buffer(array) or an ImageParam. To compute with whole arrays, use NumPy's own "
            "functions, in a function that is decorated with @hl.jit."
        )
    if isinstance(value, slice) or value is Ellipsis:
        return (
            "A coordinate is an Expr or a number, not a slice. In a definition, a Var stands for a "
            "whole axis: a[:, 1:] is image[x + 1, y]. To slice a Buffer, take np.asarray of it."
        )
    return None


class NotAnArray:
    """A base for Funcs and images, which explains itself when it is treated as an ndarray."""

    __slots__ = ()
    _AS_ARRAY: ClassVar[str]  # What to do instead.

    if not TYPE_CHECKING:  # A type checker should go on refusing these.

        def __getattr__(self, name):
            message = f"{type(self).__name__!r} object has no attribute {name!r}"
            if hasattr(type(self), name):  # It is a property that failed, and will say why.
                return object.__getattribute__(self, name)
            if not name.startswith("_") and hasattr(np.ndarray, name):
                message += f". It is not an ndarray. {self._AS_ARRAY}"
            raise AttributeError(message, name=name, obj=self)

        def _refuse(self, other=None):
            if isinstance(other, np.ndarray | np.generic):  # It may take a Buffer as an array.
                return NotImplemented
            raise TypeError(
                f"This {type(self).__name__} is not an ndarray, so it has no operators. "
                f"{_INDEX_IT}. {self._AS_ARRAY}"
            )

        __add__ = __sub__ = __mul__ = __truediv__ = __floordiv__ = __pow__ = __neg__ = _refuse
        __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __matmul__ = _refuse
        __lt__ = __le__ = __gt__ = __ge__ = _refuse
