"""Decorated NumPy functions on the CUDA arrays of PyTorch, CuPy and JAX."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest

import halide_c as hl
from halide_c._tracing.whole import Recording

PIXELS = np.random.default_rng(0).random((5, 6), np.float32)
TABLE = np.linspace(0, 1, 256, dtype=np.float32) ** 2


def sharpen(a, amount=1.0):
    p = np.pad(a, 1, "edge")
    soft = (p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:]) / 4
    return np.clip((a + amount * (a - soft)) * 255, 0, 255).astype(np.uint8)


def test_the_result_is_numpys_and_of_the_arguments_kind(library):
    given = library.put(PIXELS)
    result = hl.jit(sharpen)(given, amount=0.5)
    assert type(result) is type(given)
    np.testing.assert_array_equal(library.get(result), sharpen(PIXELS, 0.5), strict=True)


def accumulated(a):
    total = 0
    for weight in a[0]:
        total = total + weight * a[1, 2]
    return total - a.sum()


def diffused(a):
    for _ in range(3):
        a = (a + np.roll(a, 1, 0)) / 2
    return a


def framed(a):
    out = np.zeros_like(a)
    out[1:-1] = a[2:] - a[:-2]
    out[out < 0] = 7
    return out


FUSED = {
    "numbers from the array": lambda a: (a - a.mean()) / a.std(),
    "single elements": accumulated,
    "a check for a number": lambda a: a * 2 if isinstance(a, (int, np.generic)) else a * 3,
    "one of NumPy's in Python": lambda a: np.linalg.norm(np.sinc(a), axis=1),
    "a time loop": diffused,
    "writes to its own array": framed,
    "a table on the host": lambda a: TABLE[(a * 255).astype(np.uint8)],
    "a clipped index": lambda a: a[0][np.clip((a * 9).astype(np.int32), 0, 5)],
    "a view": lambda a: (a * 2).T[::-1],
    "nothing of the argument": lambda a: np.ones_like(a),
}


@pytest.mark.parametrize("name", FUSED)
def test_a_function_fuses_whole(named, name):
    cupy = named("cupy")
    function, given = hl.jit(FUSED[name]), cupy.put(PIXELS)
    assert "fuses whole" in function.explain(given)
    result, expected = cupy.get(function(given)), FUSED[name](PIXELS)
    np.testing.assert_allclose(result, expected, rtol=1e-5, atol=1e-5, strict=True)


def test_containers_go_in_and_out(named):
    @hl.jit
    def mixed(pair):
        return {"sum": pair[0] + pair[1], "rest": [pair[0].max(axis=0), len(pair)]}

    cupy = named("cupy")
    result = mixed([cupy.put(PIXELS), PIXELS[0]])
    np.testing.assert_array_equal(cupy.get(result["sum"]), PIXELS + PIXELS[0])
    np.testing.assert_array_equal(cupy.get(result["rest"][0]), PIXELS.max(axis=0))
    assert result["rest"][1] == 2


def overwriting(a):
    a += 1
    return a


def masking(a):
    a[a < 0.5] = 0


def forgiving(a):
    try:
        return np.sort(a)
    except Exception:
        return a


AS_WRITTEN = {
    "sort: it is not fused": (forgiving, PIXELS),
    "Python looks at": (lambda a: a + 1 if a.sum() > 2 else -a, PIXELS),
    "writes to an argument": (overwriting, PIXELS),
    "an argument, or to an array": (masking, PIXELS),
    "shares its memory": (lambda a: a.T, PIXELS),
    "asks for an array's type": (lambda a: a * isinstance(a, np.ndarray), PIXELS),
    "device: it is not fused": (lambda a: a * (a.device == "cpu"), PIXELS),
    "float16": (lambda a: a * 2, PIXELS.astype(np.float16)),
    "complex64": (lambda a: a * 2, PIXELS * 1j),
    "float32[0, 6]": (lambda a: a * 2, PIXELS[:0]),
}


@pytest.mark.parametrize("reason", AS_WRITTEN)
def test_a_function_that_does_not_fuse_whole_does_what_it_did(named, reason):
    (function, values), cupy = AS_WRITTEN[reason], named("cupy")
    ours, theirs = cupy.put(values), cupy.put(values)
    assert reason in hl.jit(function).explain(ours)
    result, expected = hl.jit(function)(ours), function(theirs)
    assert (result is ours) == (expected is theirs)
    np.testing.assert_array_equal(cupy.get(ours), cupy.get(theirs))
    if expected is not None:
        np.testing.assert_array_equal(cupy.get(result), cupy.get(expected), strict=True)


def test_effects_happen_once(named, capsys):
    log, state, cupy = [], SimpleNamespace(calls=0), named("cupy")

    def appending(a, given):
        b = a * 2
        given.append(1)
        log.append(2)
        return np.sort(b)

    def counting(a, _):
        state.calls += 1
        print("called")
        return np.sort(a)

    def consuming(a, pairs):
        for i, j in pairs:
            a = a + i * j
        return np.sort(a)

    for function in (appending, counting):
        hl.jit(function)(cupy.put(PIXELS), log)
    assert (log, state.calls, capsys.readouterr().out) == ([1, 2], 1, "called\n")
    result = hl.jit(consuming)(cupy.put(PIXELS), itertools.product([1], [3]))
    np.testing.assert_array_equal(cupy.get(result), np.sort(PIXELS + 3))


def test_a_result_on_the_host_stays_there(named):
    _, steps = hl.jit(lambda a: (a * 2, np.arange(3)))(named("cupy").put(PIXELS))
    assert type(steps) is np.ndarray


def test_an_error_is_the_librarys_and_says_why_nothing_was_fused(named):
    function = hl.jit(lambda index: TABLE[index])  # Its stand-in, of zeros, would be in range.
    with pytest.raises(TypeError) as caught:
        function(named("cupy").put(np.int32([-1, 300])))
    (note,) = caught.value.__notes__
    assert "an unclipped index" in note
    assert "TABLE[index]" in note


GAINS = [2.0]


class Settings:
    offset = 1.0


def test_a_call_is_recorded_again_only_if_what_it_reads_has_changed(named, monkeypatch):
    cupy, recordings, script, sign = named("cupy"), [], Recording.script, 1
    monkeypatch.setattr(Recording, "script", lambda *all: recordings.append(1) or script(*all))

    def helper(a):
        return np.sqrt(a) * GAINS[0] * sign

    @hl.jit
    def scaled(a, b, bias=0.0):
        return helper(a) - b + Settings.offset + bias

    def count_recordings(*values, **named):
        recordings.clear()
        given = {id(each): cupy.put(each) for each in values}
        result = cupy.get(scaled(*(given[id(each)] for each in values), **named))
        np.testing.assert_array_equal(result, scaled.__wrapped__(*values, **named))
        return len(recordings)

    assert count_recordings(PIXELS, PIXELS) == 1
    assert count_recordings(PIXELS, PIXELS * 2) == 1
    assert count_recordings(PIXELS * 3, PIXELS) == 0
    assert count_recordings(PIXELS * 3, PIXELS, bias=0.5) == 1
    monkeypatch.setitem(globals(), "GAINS", [3.0])
    assert count_recordings(PIXELS * 3, PIXELS) == 1
    GAINS[0] = 4.0
    assert count_recordings(PIXELS * 3, PIXELS) == 1
    sign = -1
    assert count_recordings(PIXELS * 3, PIXELS) == 1
    monkeypatch.setattr(Settings, "offset", 5.0)
    assert count_recordings(PIXELS * 3, PIXELS) == 1
    assert count_recordings(PIXELS * 4, PIXELS) == 0
    monkeypatch.setitem(globals(), "GAINS", np.float32([2]))
    assert count_recordings(PIXELS * 3, PIXELS) == 1
    GAINS[0] = 7
    assert count_recordings(PIXELS * 3, PIXELS) == 1


@pytest.mark.filterwarnings("error")
def test_grey_becomes_colour_without_leaving_the_device(library):
    grey = np.random.default_rng(0).random((6, 8), np.float32)
    tinted = hl.jit(lambda a: np.stack([a, a * 2, a * 3], -1))(library.put(grey))
    np.testing.assert_array_equal(library.get(tinted), np.stack([grey, grey * 2, grey * 3], -1))
