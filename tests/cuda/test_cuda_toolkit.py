"""Our PTX and our declarations, against NVIDIA's toolkit, where that is installed."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import halide_c as hl
from benchmarks.corpus import jobs

ROOT, TOOLKIT = Path(__file__).parents[2], Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
PTXAS, NVDISASM = (
    shutil.which(name) or shutil.which(name, path=TOOLKIT / "bin") for name in ("ptxas", "nvdisasm")
)
FAULTS = sorted(ROOT.glob("tests/gpu/driver_faults/*.ptx"))
needs_ptxas = pytest.mark.skipif(not PTXAS, reason="There is no ptxas.")


def assemble(ptx):
    assert ".entry kernel_0" in ptx
    subprocess.run([PTXAS, "-arch=sm_90", "-o", os.devnull, "-"], input=ptx, text=True, check=True)


@needs_ptxas
@pytest.mark.parametrize(
    "seed", [s if s < 4 else pytest.param(s, marks=pytest.mark.slow) for s in range(1, 12)]
)
def test_a_generated_pipeline_assembles(seed):
    job = jobs.draw(seed)
    assemble(job.kernel().source("ptx", *job.draft.inputs.values(), out=job.out))


def test_a_loop_ends_on_a_signed_comparison():
    x, y = hl.vars("x y")
    f = hl.lambda_func(x, y, hl.select((x >= 0) & (x < 2), y, x * y)).gpu_single_thread()
    ptx = hl.jit(f, target="host-cuda").source("ptx", shape=(9, 9))
    kinds = {predicate: kind for kind, predicate in re.findall(r"setp\.(\S+)\s+(%p\d+)", ptx)}
    branches = {kinds[predicate] for predicate in re.findall(r"@!?(%p\d+) bra", ptx)}
    assert "lt.s32" in branches
    assert not any(kind.startswith(("eq", "ne")) for kind in branches)


@needs_ptxas
def test_the_mover_assembles():
    source = (ROOT / "csrc/device/cuda/textures.c").read_text().partition("hlc_cuda_mover[]")[2]
    assemble("\n".join(re.findall(r'"(.*)\\n"', source)))


@pytest.mark.skipif(not (PTXAS and NVDISASM), reason="There is no ptxas and nvdisasm.")
@pytest.mark.parametrize("path", FAULTS, ids=lambda path: path.stem)
def test_the_assembler_has_the_fault_that_we_work_around(path, tmp_path):
    if "release 13.0" not in subprocess.check_output([PTXAS, "--version"], text=True):
        pytest.skip("It is known of release 13.0.")
    subprocess.run([PTXAS, "-arch=sm_90", "-o", tmp_path / "binary", path], check=True)
    listing = subprocess.check_output([NVDISASM, tmp_path / "binary"], text=True)
    assert re.search(re.search("// Machine code has: (.*)", path.read_text())[1], listing)


SAME = {
    "CUDA_OUT_OF_MEMORY": "CUDA_ERROR_OUT_OF_MEMORY",
    "CUDA_NO_DEVICE": "CUDA_ERROR_NO_DEVICE",
    "CUDA_MOST_THREADS": "CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK",
    "CUDA_MOST_THREADS_X + 2": "CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z",
    "CUDA_MULTIPROCESSORS": "CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT",
    "CUDA_TEXTURE_2D_HEIGHT": "CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_HEIGHT",
    "CUDA_TEXTURE_3D_DEPTH": "CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_DEPTH",
    "CUDA_CAPABILITY_MAJOR": "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR",
    "CUDA_MOST_SHARED_BYTES": "CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN",
    "CUDA_KERNEL_SHARED_BYTES": "CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES",
    "CUDA_POOL_THRESHOLD": "CU_MEMPOOL_ATTR_RELEASE_THRESHOLD",
    "CUDA_POOL_RESERVED": "CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT",
    "CUDA_EVENT_BLOCKS": "CU_EVENT_BLOCKING_SYNC",
    "CUDA_EVENT_UNTIMED": "CU_EVENT_DISABLE_TIMING",
    "CUDA_ERROR_LOG": "CU_JIT_ERROR_LOG_BUFFER",
    "CUDA_ERROR_LOG_BYTES": "CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES",
    "CUDA_INPUT_PTX": "CU_JIT_INPUT_PTX",
    "CUDA_IN_DEVICE": "CU_MEMORYTYPE_DEVICE",
    "CUDA_IN_ARRAY": "CU_MEMORYTYPE_ARRAY",
    "CUDA_READ_AS_INTEGER": "CU_TRSF_READ_AS_INTEGER",
    "CUDA_NORMALIZED": "CU_TRSF_NORMALIZED_COORDINATES",
    "CUDA_UINT32": "CU_AD_FORMAT_UNSIGNED_INT32",
    "CUDA_INT32": "CU_AD_FORMAT_SIGNED_INT32",
    "CUDA_FLOAT16": "CU_AD_FORMAT_HALF",
    "CUDA_FLOAT32": "CU_AD_FORMAT_FLOAT",
    **{
        f"CUDA_{mode}": f"CU_TR_ADDRESS_MODE_{mode}"
        for mode in ("WRAP", "CLAMP", "MIRROR", "BORDER")
    },
}
STRUCTS = {
    ("CudaPoolSettings", "CUmemPoolProps"): {"device": "location.id"},
    ("CudaArrayShape", "CUDA_ARRAY3D_DESCRIPTOR"): {"channels": "NumChannels"},
    ("CudaCopy", "CUDA_MEMCPY3D"): {
        "from.device": "srcDevice",
        "from.rows": "srcHeight",
        "to.array": "dstArray",
        "rows": "Height",
    },
    ("CudaResource", "CUDA_RESOURCE_DESC"): {"array": "res", "flags": "flags"},
    ("CudaTexture", "CUDA_TEXTURE_DESC"): {"is_linear": "filterMode", "flags": "flags"},
}


@pytest.mark.skipif(not (TOOLKIT / "include/cuda.h").exists(), reason="There is no cuda.h.")
def test_our_declarations_agree_with_the_header():
    pairs = [*SAME.items()]
    for (ours, theirs), fields in STRUCTS.items():
        pairs += [(f"sizeof({ours})", f"sizeof({theirs})")]
        pairs += [(f"offsetof({ours}, {a})", f"offsetof({theirs}, {b})") for a, b in fields.items()]
    source = '#include <cuda.h>\n#include "device/cuda/api.h"\n'
    source += "".join(f'_Static_assert((int)({a}) == (int){b}, "{a}");\n' for a, b in pairs)
    source += "#define X(name, version, ...) (void *)cu##name##version,\n"
    source += "void *functions[] = {FOR_EACH_CUDA_FUNCTION(X)};"
    folders = [f"-I{TOOLKIT / 'include'}", f"-I{ROOT / 'csrc'}"]
    subprocess.run(
        ["cc", *folders, "-fsyntax-only", "-xc", "-"], input=source, text=True, check=True
    )
