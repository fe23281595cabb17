"""Each of NumPy's functions that fuses does so, and gives NumPy's result."""

import numpy as np
import pytest
import scipy.special
from numpy.lib.stride_tricks import sliding_window_view
from tracing.comparing import check, handovers, numbers, runs

from halide_c._tracing.arithmetic import RULES

A, B = numbers(11, 14), numbers(11, 14, seed=1)
A_WITH_NANS = np.where(B > 6, np.nan, A)
WHOLE = numbers(11, 14, dtype=np.int32)

EXACT = {
    "where": lambda a, b: np.where(a > b, a, 2),
    "clip": lambda a, b: np.clip(a, -1, b) + a.clip(max=3),
    "select": lambda a, b: np.select([a > 2, b > 2], [a, 1], -b),
    "astype": lambda a, b: (a * 40).astype(np.uint8) + np.float32(b),
    "round": lambda a, b: np.round(a, 2) + b.round(),
    "slices": lambda a, b: (a * b)[1::2, ::-3] + (a - b)[:5, None, 2],
    "transposes": lambda a, b: (a + b).T[:11] * np.flip(a - b)[:, :11],
    "reshape": lambda a, b: (a * b).reshape(11, 7, 2).max(2),
    "ravel": lambda a, b: (a * b + 1).ravel() - (a > b).reshape(-1, 2)[::-1, 1].repeat(2),
    "windows": lambda a, b: sliding_window_view(a * b, (3, 2)).min((2, 3)),
    "lookup": lambda a, b: (a * 2)[np.clip(b.astype(int), -11, 10), np.arange(14)],
    "roll": lambda a, b: np.roll(a + b, (1, -20), (0, 1)),
    "pad": lambda a, b: np.pad(a + b, ((1, 0), (2, 9)), constant_values=4) * 2,
    "pad edge": lambda a, b: np.pad(a + b, 12, "edge"),
    "pad wrap": lambda a, b: np.pad(a + b, 3, "wrap"),
    "pad reflect": lambda a, b: np.pad(a + b, 3, "reflect") - np.pad(a, 3, "symmetric"),
    "diff": lambda a, b: np.diff(a * b, 2, 0),
    "gradient": lambda a, b: np.gradient(a * b, 0.3)[1] * 2,
    "concatenate": lambda a, b: np.concatenate([a + 1, b[:, :3], a > 0], 1) * 2,
    "stack": lambda a, b: np.stack([a, a + b, b], -1),
    "repeat and tile": lambda a, b: np.repeat(a + b, 2, 0) + np.tile(b, (2, 1)),
    "ranges": lambda a, b: a * np.arange(0.3, 4.4, 0.3) + np.linspace(-1, 0.7, 14),
    "grids": lambda a, b: np.meshgrid(a[0], b[:, 0])[0] + np.indices(a.shape)[1],
    "fills": lambda a, b: np.zeros_like(a) + np.ones(14, int) * np.full(a.shape, 0.1) + b,
    "extremes": lambda a, b: (a * b).max(0) - (a + b).min(1, keepdims=True),
    "places": lambda a, b: (a * b).argmax(1) + np.argmin(a + b, keepdims=True),
    "truths": lambda a, b: (a > 8).any(0) ^ np.all(b > -8, 0),
    "integer sums": lambda a, b: (
        (a * 20).astype(np.int8).sum(0) + (b > 0).sum(axis=(0, 1), keepdims=True)
    ),
    "cumsum": lambda a, b: (a * b).cumsum(0) + np.cumsum(b > 0, 1),
    "bincount": lambda a, b: np.bincount(a.ravel().astype(int) % 5, b.ravel(), 7),
    "histogram": lambda a, b: np.histogram(a * b, 9, (-30, 30))[0],
    "ufunc methods": lambda a, b: np.minimum.reduce(np.subtract.outer(a[0], b + 1), 1),
    "NumPy's own Python": lambda a, b: np.polyval([1, 2, 3], np.append(a, b, 0)),
    "nan_to_num": lambda a, b: np.nan_to_num(np.sqrt(a) / b.round(), neginf=3),
    "integer product": lambda a, b: a.astype(int) @ b.T.astype(np.int16),
    "complex": lambda a, b: ((a + 1j * b) * (b - 2j) / (a + 1j)).conj(),
}
ROUGH = {
    "sums": lambda a, b: (a * b).sum(0) + np.mean(a, 1, keepdims=True),
    "spreads": lambda a, b: (a * b).std(1) + np.var(a, axis=1, ddof=1),
    "einsum": lambda a, b: np.einsum("ij,kj", a, b),
    "thin product": lambda a, b: (a[:, :3] * 2) @ b[:3, :3] + np.dot(a * 2, b[0])[:, None],
    "powers": lambda a, b: a**3 + abs(a) ** b.clip(-2, 2) + 2.0**b + abs(a + 1j * b),
}


@pytest.mark.parametrize("name", [*EXACT, *ROUGH])
def test_it_is_all_one_pipeline(name):
    journal = check((EXACT | ROUGH)[name], A, B, tolerance=1e-12 * (name in ROUGH))
    assert (handovers(journal), runs(journal)) == ([], 1)


@pytest.mark.parametrize("name", [*EXACT, *ROUGH])
def test_numpy_can_stand_in_for_the_pipeline(name, monkeypatch):
    monkeypatch.setattr("halide_c._tracing.jobs._MOST_COMPILES", 0)
    assert runs(check((EXACT | ROUGH)[name], A, B, tolerance=1e-12 * (name in ROUGH))) == 0


@pytest.mark.parametrize("name", ["sum", "mean", "std", "var", "min", "max", "argmin", "argmax"])
@pytest.mark.parametrize("prefix", ["", "nan"])
@pytest.mark.parametrize("axis", [None, 0, -1])
def test_reductions_treat_nan_as_numpy_does(name, prefix, axis):
    reduce = getattr(np, prefix + name)
    assert runs(check(lambda a: reduce(a * 2, axis), A_WITH_NANS, tolerance=1e-12))


def awkward(dtype):
    if dtype is bool:
        return np.array([False, True])
    if np.dtype(dtype).kind == "f":
        values = [0, -0.0, 1, -1, 0.5, -2.5, 8, 1000, 1e-20, 1e30, np.inf, -np.inf, np.nan]
        return np.array(values, dtype)
    limits = np.iinfo(dtype)
    return np.array([0, 1, 2, 7, -1, -2, -7, 31, 32, 64, limits.min, limits.max // 2]).astype(dtype)


UFUNCS = [name for name in RULES if isinstance(getattr(np, name, None), np.ufunc)]
INEXACT = (
    "arc",
    "sin",
    "cos",
    "tan",
    "exp",
    "log2",
    "log1",
    "loga",
    "pow",
    "hyp",
    "cbrt",
    "deg",
    "rad",
)


@pytest.mark.parametrize("name", UFUNCS)
def test_a_ufunc_on_awkward_values(name):
    ufunc, fused = getattr(np, name), 0
    is_inexact = name == "log" or any(stem in name for stem in INEXACT)
    for dtype in (bool, np.int8, np.uint16, np.int32, np.int64, np.uint64, np.float32, np.float64):
        line = awkward(dtype)
        operands = [line[:, None], line][: ufunc.nin]
        try:
            with np.errstate(all="ignore"):
                kind = ufunc(*operands).dtype
        except (TypeError, ValueError):
            continue
        tolerance = 8 * np.finfo(kind).eps if is_inexact and kind.kind == "f" else 0
        function = lambda *values: np.stack([ufunc(*values)] * 2) + False  # noqa: E731
        fused += not handovers(check(function, *operands, tolerance=tolerance))
    assert fused


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "function",
    [
        lambda a: np.linalg.norm(a + 1, axis=1),
        lambda a: np.sinc(a) + np.angle(np.exp(a * 1j + 2)),
        lambda a: scipy.special.erf(a) * scipy.special.expit(a),
    ],
)
def test_more_functions_fuse_and_are_close(function, dtype):
    journal = check(function, numbers(9, 14, dtype=dtype), tolerance=20 * np.finfo(dtype).eps)
    assert (runs(journal), handovers(journal)) == (1, [])


def test_a_mask_that_is_written_over_is_left_to_numpy():
    def function(a):
        mask = a > 4
        mask[::-1][mask] = True
        return mask

    assert handovers(check(function, numbers(30)))


def test_the_conjugate_of_a_small_array_with_gaps():
    z = numbers(56, dtype=np.complex64)
    assert runs(check(lambda z: z[::2].conj(), z, min_bytes=200)) == 0


def test_complex_exp_at_extremes():
    parts = [0, 1, -1, 709.9, -800, np.inf, -np.inf, np.nan]
    z = np.array([complex(a, b) for a in parts for b in parts])
    assert runs(check(lambda z: np.exp(z).view(float), z, tolerance=1e-14))


def test_what_a_mask_selects_and_puts_back_is_fused():
    def function(a, b):
        out, high = np.zeros_like(a), a > 0
        picked = a[high]
        out[high] = np.sqrt(picked) + b[high]
        del picked
        out[~high] -= a[~high] * 2
        return out

    def crossed(a, b):
        b[a < 0] = a[a[::-1] < 0] * 2
        return a[a > 0].max()

    assert handovers(check(function, numbers(9, 14), numbers(9, 14, seed=1))) == []
    assert len(handovers(check(crossed, numbers(9, 14), numbers(9, 14, seed=1)))) > 1


def test_logarithms_of_whole_powers_are_whole():
    twos, tens = 2.0 ** np.arange(-60, 60), 10.0 ** np.arange(22)
    for dtype in (np.float32, np.float64):
        function = lambda a, b: (np.floor(np.log2(a)), np.floor(np.log10(b)))  # noqa: E731
        assert runs(check(function, twos.astype(dtype), tens[:10].astype(dtype)))


@pytest.mark.parametrize(
    "function",
    [
        lambda a: a + a[:3],
        lambda a: a[a + 100],
        lambda a: a.astype(np.uint8) + 300,
        lambda a: (a + 1) ** -1,
        lambda a: (a + 1).sum(axis=2),
        lambda a: (a + 1)[:0].max(),
        lambda a: np.add(a, 0.5, out=a),
        lambda a: np.bincount(a[0] * 2),
        lambda a: np.nanargmax(a * np.nan, 0),
        lambda a: np.concatenate([a + 1, a.T]),
        lambda a: bool(a + 1),
        lambda a: np.select([a > 0], [1], a.astype(np.uint8)),
    ],
)
def test_a_mistake_raises_numpys_error(function):
    with pytest.raises(Exception) as expected:
        function(WHOLE.copy())
    with pytest.raises(expected.type) as actual:
        check(function, WHOLE)
    assert str(actual.value) == str(expected.value)
    assert "comparing.py" in str(actual.traceback[1].path)
    assert "traced" in [entry.name for entry in actual.traceback]


def test_a_result_has_numpys_order_in_memory():
    def function(a):
        results = a + 1, (a * 2).copy(), np.pad(a, 1, "edge"), (a + 1).sum(1), a[:, [0, 1]] * 2
        results += (np.count_nonzero(np.broadcast_to(a[0] + 1, a.shape), axis=1),)
        return [each.strides for each in results]

    check(function, np.asfortranarray(numbers(4, 5, 6)))
    check(function, numbers(4, 5, 6).transpose(1, 0, 2))
