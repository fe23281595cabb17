"""Builds and runs OpenCL C on the first device, with nothing of ours in between."""

import ctypes
import functools

import numpy as np

HANDLE, SIZE = ctypes.c_void_p, ctypes.c_size_t
ALL_DEVICES, PLATFORM_NAME, COPY_HOST_PTR, BUILD_LOG = 0xFFFFFFFF, 0x902, 0x20, 0x1183


def call(name, *arguments):
    """A function that makes an object gives its handle."""
    function = getattr(ctypes.CDLL("libOpenCL.so.1"), f"cl{name}")
    words = [HANDLE(each) if isinstance(each, int) else each for each in arguments]
    status = ctypes.c_int()
    if name.startswith("Create"):
        function.restype = HANDLE
        made = function(*words, ctypes.byref(status))
    else:
        made, status.value = None, function(*words)
    assert status.value == 0, f"cl{name} gave {status.value}"
    return made


@functools.cache
def opened():
    """The platform's name, the device, a context and a queue. A GPU's platform is preferred."""
    platforms, names = (HANDLE * 8)(), {}
    call("GetPlatformIDs", 8, platforms, None)
    for platform in filter(None, platforms):
        name = ctypes.create_string_buffer(256)
        call("GetPlatformInfo", platform, PLATFORM_NAME, 256, name, None)
        names[name.value.decode()] = platform
    name, device = min(names, key=lambda each: "Portable" in each), HANDLE()
    call("GetDeviceIDs", names[name], ALL_DEVICES, 1, ctypes.byref(device), None)
    context = call("CreateContext", None, 1, ctypes.byref(device), None, None)
    return name, device, context, call("CreateCommandQueue", context, device, 0)


def build(source, options=""):
    _, _, context, _ = opened()
    text, length = ctypes.c_char_p(source.encode()), SIZE(len(source))
    program = call("CreateProgramWithSource", context, 1, ctypes.byref(text), ctypes.byref(length))
    call("BuildProgram", program, 0, None, f"-cl-std=CL1.2 -w {options}".encode(), None, None)
    return program


def image_of_ramp():
    """An argument: the handle of an image whose int32 texels are 0, 1, 2 and 3."""
    red_int32, flat = np.uint32([0x10B0, 0x10D9]), np.uint64([0x10F1, 4, 1, 0, 0, 0, 0, 0, 0])
    texels = np.arange(4, dtype=np.int32)
    addresses = (each.ctypes.data for each in (red_int32, flat, texels))
    return np.uint64(call("CreateImage", opened()[2], COPY_HOST_PTR, *addresses))


def run(program, name, arguments, groups, threads):
    """Arguments are NumPy scalars, or arrays, of which it returns copies as they are left."""
    _, _, context, queue = opened()
    kernel, buffers = call("CreateKernel", program, name.encode()), []
    for i, each in enumerate(arguments):
        if isinstance(each, np.ndarray):
            memory = call("CreateBuffer", context, COPY_HOST_PTR, each.nbytes, each.ctypes.data)
            buffers.append((memory, each.copy()))
        value = np.uint64(memory) if isinstance(each, np.ndarray) else each
        call("SetKernelArg", kernel, i, value.nbytes, value.tobytes())
    whole, local = (SIZE * 3)(*np.multiply(groups, threads)), (SIZE * 3)(*threads)
    call("EnqueueNDRangeKernel", queue, kernel, 3, None, whole, local, 0, None, None)
    for memory, copy in buffers:
        call("EnqueueReadBuffer", queue, memory, 1, 0, copy.nbytes, copy.ctypes.data, 0, None, None)
    return [copy for _, copy in buffers]
