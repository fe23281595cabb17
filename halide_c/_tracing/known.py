"""The values and functions that are known to run no one else's code.

Only exact types count as known, since a subclass may run any code.
"""

from __future__ import annotations

import cmath
import inspect
import itertools
import math
import types
from typing import Any

import numpy as np

import halide_c as hl

from .elementwise import arrays_in
from .pipelines import Options
from .views import INTEGERS, NUMBERS

ATOMS = NUMBERS | {str, type(None), type(...), range, np.ufunc, hl.Sampler, hl.Kernel}
ATOMS |= {type(np.dtype(each)) for each in NUMBERS}
_BOUNDS = INTEGERS | {type(None)}
SEQUENCES = (list, tuple)
CONTAINERS = (*SEQUENCES, dict, set, frozenset, str, range)
QUIET_ITERABLES = {*CONTAINERS, itertools.product, np.ndindex}
QUIET_ITERABLES |= {type({}.items()), type({}.keys()), type({}.values())}
QUIET_OWNERS = ATOMS | {*CONTAINERS, slice, np.finfo, np.iinfo}
_USUAL_CLASSES = (object, tuple, types.SimpleNamespace)
_TUPLE_FIELD = type(vars(Options)["target"])  # Of any named tuple.
_QUIET_DESCRIPTORS = (types.FunctionType, staticmethod, types.MemberDescriptorType, _TUPLE_FIELD)
_QUIET_MEMBERS = {*NUMBERS, np.ndarray, types.FunctionType, staticmethod}  # Of a class.
ADDRESSES = {"base", "ctypes", "data", "__array_interface__", "__array_struct__"}
_ABSENT = object()
_LONGEST_LIST = 256  # That is searched for arrays.

# With plain arguments these change nothing, and run no one else's code.
PURE = {
    *map(
        id, (abs, bool, complex, divmod, enumerate, float, int, list, max, min, pow, range, round)
    ),
    *map(id, (slice, tuple, zip, itertools.product, np.ndindex, np.dtype, np.finfo, np.iinfo)),
    *map(id, (np.issubdtype, np.can_cast, np.promote_types, np.broadcast_shapes)),
    *(id(each) for module in (math, cmath) for each in vars(module).values()),
}
SHALLOW = {id(len), id(type), id(list), id(tuple)}  # These do not look inside the items.
SHALLOW_METHODS: dict[Any, set[str]] = {list: {"copy"}, dict: {"items", "keys", "values"}}
# NumPy writes these in Python, with steps that fuse. So they are rewritten as a helper would be.
IN_TERMS_OF_OTHERS = {
    *map(id, (np.sinc, np.polyval, np.angle, np.linalg.norm, np.column_stack, np.append))
}


def is_plain(value: Any) -> bool:
    """Whether it is made only of numbers and the like, and arrays of them."""
    kind = type(value)
    if kind is np.ndarray:
        return not value.dtype.hasobject
    if kind in SEQUENCES:
        return len(value) <= _LONGEST_LIST and all(map(is_plain, value))
    if kind is slice:
        return is_basic(value)
    return kind in ATOMS or (kind is type and value in NUMBERS)


def is_basic(index: Any) -> bool:
    """Whether an index gives a view, or one element."""
    for each in index if type(index) is tuple else (index,):
        if type(each) is slice:
            is_usual = type(each.start) in _BOUNDS and type(each.stop) in _BOUNDS
            if not is_usual or type(each.step) not in _BOUNDS:
                return False
        elif type(each) not in _BOUNDS and each is not ...:
            return False
    return True


def are_small(a: Any, b: Any, least: int) -> bool:
    """Whether it is clear at a glance that an operator on them is not worth recording."""
    if type(a) is not np.ndarray:
        a, b = b, a
    if type(a) is not np.ndarray or a.nbytes >= least:
        return False
    return type(b) in NUMBERS or (type(b) is np.ndarray and b.shape == a.shape and b.nbytes < least)


def is_key(container: Any, index: Any) -> bool:
    """Whether it is one of Python's own containers, and the index needs no one's help."""
    is_simple = type(index) in ATOMS or (is_plain(index) and not arrays_in([index]))
    return is_simple and type(container) in CONTAINERS


def is_stored(owner: Any, name: str) -> bool:
    """Whether an attribute is got with no code being run."""
    kind: Any = type(owner)
    if kind is type:
        return type(vars(owner).get(name)) in _QUIET_MEMBERS
    if not any(kind.__getattribute__ is usual.__getattribute__ for usual in _USUAL_CLASSES):
        return False
    found = inspect.getattr_static(owner, name, _ABSENT)
    is_quiet = type(found) in _QUIET_DESCRIPTORS or not hasattr(type(found), "__get__")
    return is_quiet and found is not _ABSENT
