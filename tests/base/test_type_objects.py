"""Type answers as NumPy does about the same types."""

import itertools
import pickle

import numpy as np
import pytest

import halide_c as hl

INTEGERS = {
    f"{prefix}int{bits}": make(bits)
    for prefix, make in (("", hl.Int), ("u", hl.UInt))
    for bits in (8, 16, 32, 64)
}
FLOATS = {f"float{bits}": hl.Float(bits) for bits in (16, 32, 64)}
TYPES = {"bool": hl.Bool(), **INTEGERS, **FLOATS}


@pytest.mark.parametrize("name", TYPES)
def test_a_type_describes_itself(name):
    type, dtype = TYPES[name], np.dtype(name)
    assert str(type) == name
    assert type.bytes() == dtype.itemsize
    assert (type.is_bool(), type.is_int(), type.is_uint(), type.is_float()) == (
        dtype.kind == "b",
        dtype.kind == "i",
        dtype.kind in "ub",
        dtype.kind == "f",
    )
    assert hl.cast(type, hl.Var()).type() == type
    assert pickle.loads(pickle.dumps(type)) == type


@pytest.mark.parametrize("name", INTEGERS)
def test_integer_limits(name):
    type, limits = TYPES[name], np.iinfo(name)
    assert type.is_min(limits.min) and not type.is_min(limits.min + 1)
    assert type.is_max(limits.max) and not type.is_max(limits.max - 1)
    f = hl.lambda_func(x := hl.Var(), hl.select(x == 0, type.min(), type.max()))
    assert np.asarray(f.realize([2])).tolist() == [limits.min, limits.max]


def test_can_represent_is_numpys_safe_cast_where_that_is_exact():
    for wide, narrow in itertools.product(TYPES, TYPES):
        rounds = wide == "float64" and narrow in ("int64", "uint64")
        expected = np.can_cast(narrow, wide) and not rounds
        assert TYPES[wide].can_represent(TYPES[narrow]) == expected, (wide, narrow)


def test_derived_types():
    assert hl.UInt(8).with_bits(16).with_code(hl.TypeCode.Int) == hl.Int(16)
    assert hl.Type(hl.TypeCode.Float, 32, 4) == hl.Float(32).with_lanes(4) != hl.Float(32)
    assert hl.Float(32, lanes=4).element_of().is_scalar()
    assert str(hl.Float(32, 4)) == "float32x4"
    assert {hl.Int(8): 1}[hl.Int(8)] == 1
    assert hl.Int(8) != "int8"


@pytest.mark.parametrize("type", [hl.Int(7), hl.Float(8), hl.Int(32, 4), hl.Type()], ids=str)
def test_an_expression_cannot_have_an_odd_type(type):
    for use in (lambda: hl.cast(type, 1), lambda: hl.Param(type), type.max):
        with pytest.raises(hl.HalideError):
            use()


def test_a_width_that_would_wrap_is_refused():
    with pytest.raises(hl.HalideError, match="264 bits"):
        hl.Int(256 + 8)
