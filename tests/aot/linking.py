"""Links what was compiled ahead of time, and calls it through Halide's layouts."""

import ctypes
import platform
import subprocess

import numpy as np

import halide_c as hl

CODES = {"i": 0, "u": 1, "b": 1, "f": 2}
WARNINGS = ["-Wall", "-Wextra", "-Werror"]
# Without the compiler's own libraries, so that anything else that is needed fails the link.
ONLY_LIBC = ["-nodefaultlibs", "-Wl,--no-undefined", "-lc", "-lm", "-lpthread"]
FOREIGN = {"x86_64": ("aarch64", "arm-64-linux"), "aarch64": ("x86_64", "x86-64-linux")}[
    platform.machine()
]


class Dimension(ctypes.Structure):
    _fields_ = [(name, ctypes.c_int32) for name in ("min", "extent", "stride", "flags")]


class HalideBuffer(ctypes.Structure):
    _fields_ = (
        ("device", ctypes.c_uint64),
        ("device_interface", ctypes.c_void_p),
        ("host", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("dimensions", ctypes.c_int32),
        ("dim", ctypes.POINTER(Dimension)),
        ("padding", ctypes.c_void_p),
    )

    def shape(self):
        return [(d.min, d.extent, d.stride) for d in self.dim[: self.dimensions]]


def buffer_of(array, mins=None, **changes):
    """Describes an ndarray, with its axes reversed."""
    view = array.T
    rows = zip(mins or [0] * view.ndim, view.shape, view.strides, strict=True)
    dimensions = [Dimension(low, extent, step // view.itemsize) for low, extent, step in rows]
    buffer = HalideBuffer(
        host=view.ctypes.data,
        code=CODES[view.dtype.kind],
        bits=1 if view.dtype == bool else 8 * view.itemsize,
        lanes=1,
        dimensions=view.ndim,
        dim=(Dimension * view.ndim)(*dimensions),
    )
    buffer.array = array
    for name, value in changes.items():
        setattr(buffer, name, value)
    return buffer


def run(*command, **options):
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, check=False, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


HANDLER = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_char_p)


class Library:
    """A shared library made of these files. It collects its errors and what it prints."""

    def __init__(self, *files, flags=(), libraries=ONLY_LIBC):
        path = f"{files[0]}.so"
        whole = ["-Wl,--whole-archive", *files, "-Wl,--no-whole-archive"]
        run("cc", "-shared", "-fPIC", *flags, *whole, *libraries, "-o", path)
        self.symbols = ctypes.CDLL(path)
        self.errors, self.printed = [], []
        if hasattr(self.symbols, "halide_set_error_handler"):
            self.on_error = HANDLER(lambda _, text: self.errors.append(text.decode()))
            self.on_print = HANDLER(lambda _, text: self.printed.append(text.decode()))
            self.symbols.halide_set_error_handler(self.on_error)
            self.symbols.halide_set_custom_print(self.on_print)

    def call(self, name, *values):
        def passed(value):
            if isinstance(value, np.ndarray):
                value = buffer_of(value)
            if isinstance(value, np.generic):
                return np.ctypeslib.as_ctypes_type(value.dtype)(value.item())
            return ctypes.byref(value) if isinstance(value, HalideBuffer) else value

        return getattr(self.symbols, name)(*map(passed, values))


def linked(folder, output, inputs, target="host", name="f", package=hl):
    path = f"{folder}/{name}.o"
    output.compile_to_object(path, inputs, name, package.Target(target))
    return Library(path)


def blur(hl=hl):
    """A scheduled stencil with a ranged Param, and its inputs."""
    x, y, inner = hl.Var("x"), hl.Var("y"), hl.Var("inner")
    image, gain = hl.ImageParam(hl.UInt(8), 2, "image"), hl.Param(hl.Float(32), "gain")
    gain.set_range(0.0, 4.0)
    rows, soft = hl.Func("rows"), hl.Func("soft")
    rows[x, y] = hl.f32(image[x, y]) + image[x + 1, y] + image[x + 2, y]
    soft[x, y] = (rows[x, y] + rows[x, y + 1] + rows[x, y + 2]) * gain
    soft.split(y, y, inner, 4).parallel(y).vectorize(x, 8)
    rows.compute_at(soft, y).vectorize(x, 8)
    return soft, [image, gain]


def blurred(pixels, gain):
    wide = pixels.astype(np.float32)
    rows = wide[:, :-2] + wide[:, 1:-1] + wide[:, 2:]
    return (rows[:-2] + rows[1:-1] + rows[2:]) * np.float32(gain)


def noise(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


def check_blur(library, name="f"):
    pixels, result = noise(23, 39), np.zeros((21, 37), np.float32)
    assert library.call(name, pixels, np.float32(1.5), result) == 0
    np.testing.assert_array_equal(result, blurred(pixels, 1.5))
