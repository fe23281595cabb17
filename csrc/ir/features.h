// The words that a target string may hold, numbered as in Halide and in halide_c/_target_enums.py.
// Most describe machines that we generate no code for: they can be set and printed, and no more.
#pragma once

// clang-format off
#define FOR_EACH_FEATURE(X)                                                                        \
    X(JIT, "jit") X(DEBUG, "debug") X(ENABLE_BACKTRACES, "enable_backtraces")                      \
    X(NO_ASSERTS, "no_asserts") X(NO_BOUNDS_QUERY, "no_bounds_query") X(SSE41, "sse41")            \
    X(AVX, "avx") X(AVX2, "avx2") X(AVXVNNI, "avxvnni") X(FMA, "fma") X(FMA4, "fma4")              \
    X(F16C, "f16c") X(ARMV7S, "armv7s") X(NO_NEON, "no_neon") X(VSX, "vsx")                        \
    X(POWER_ARCH_2_07, "power_arch_2_07") X(CUDA, "cuda")                                          \
    X(CUDA_CAPABILITY_30, "cuda_capability_30") X(CUDA_CAPABILITY_32, "cuda_capability_32")        \
    X(CUDA_CAPABILITY_35, "cuda_capability_35") X(CUDA_CAPABILITY_50, "cuda_capability_50")        \
    X(CUDA_CAPABILITY_61, "cuda_capability_61") X(CUDA_CAPABILITY_70, "cuda_capability_70")        \
    X(CUDA_CAPABILITY_75, "cuda_capability_75") X(CUDA_CAPABILITY_80, "cuda_capability_80")        \
    X(CUDA_CAPABILITY_86, "cuda_capability_86") X(OPENCL, "opencl") X(CL_DOUBLES, "cl_doubles")    \
    X(CL_ATOMICS64, "cl_atomics64") X(USER_CONTEXT, "user_context") X(PROFILE, "profile")          \
    X(NO_RUNTIME, "no_runtime") X(METAL, "metal")                                                  \
    X(C_PLUS_PLUS_NAME_MANGLING, "c_plus_plus_name_mangling") X(LARGE_BUFFERS, "large_buffers")    \
    X(HVX, "hvx") X(HVX_V62, "hvx_v62") X(FUZZ_FLOAT_STORES, "fuzz_float_stores")                  \
    X(SOFT_FLOAT_ABI, "soft_float_abi") X(MSAN, "msan") X(AVX512, "avx512")                        \
    X(AVX512_KNL, "avx512_knl") X(AVX512_SKYLAKE, "avx512_skylake")                                \
    X(AVX512_CANNONLAKE, "avx512_cannonlake") X(AVX512_ZEN4, "avx512_zen4")                        \
    X(AVX512_ZEN5, "avx512_zen5") X(AVX512_SAPPHIRERAPIDS, "avx512_sapphirerapids")                \
    X(TRACE_LOADS, "trace_loads") X(TRACE_STORES, "trace_stores")                                  \
    X(TRACE_REALIZATIONS, "trace_realizations") X(TRACE_PIPELINE, "trace_pipeline")                \
    X(HVX_V65, "hvx_v65") X(HVX_V66, "hvx_v66") X(HVX_V68, "hvx_v68") X(CL_HALF, "cl_half")        \
    X(STRICT_FLOAT, "strict_float") X(TSAN, "tsan") X(ASAN, "asan")                                \
    X(D3D12COMPUTE, "d3d12compute") X(CHECK_UNSAFE_PROMISES, "check_unsafe_promises")              \
    X(HEXAGON_DMA, "hexagon_dma") X(EMBED_BITCODE, "embed_bitcode")                                \
    X(ENABLE_LLVM_LOOP_OPT, "enable_llvm_loop_opt") X(WASM_MVPONLY, "wasm_mvponly")                \
    X(WASM_SIMD128, "wasm_simd128") X(WASM_THREADS, "wasm_threads")                                \
    X(WASM_BULK_MEMORY, "wasm_bulk_memory") X(WEBGPU, "webgpu") X(SVE, "sve") X(SVE2, "sve2")      \
    X(EGL, "egl") X(ARM_DOT_PROD, "arm_dot_prod") X(ARM_FP16, "arm_fp16")                          \
    X(LLVM_LARGE_CODE_MODEL, "llvm_large_code_model") X(RVV, "rvv") X(ARMV8A, "armv8a")            \
    X(ARMV81A, "armv81a") X(ARMV82A, "armv82a") X(ARMV83A, "armv83a") X(ARMV84A, "armv84a")        \
    X(ARMV85A, "armv85a") X(ARMV86A, "armv86a") X(ARMV87A, "armv87a") X(ARMV88A, "armv88a")        \
    X(ARMV89A, "armv89a") X(SANITIZER_COVERAGE, "sanitizer_coverage")                              \
    X(PROFILE_BY_TIMER, "profile_by_timer") X(SPIRV, "spirv") X(VULKAN, "vulkan")                  \
    X(VK_INT8, "vk_int8") X(VK_INT16, "vk_int16") X(VK_INT64, "vk_int64")                          \
    X(VK_FLOAT16, "vk_float16") X(VK_FLOAT64, "vk_float64") X(VK_V10, "vk_v10")                    \
    X(VK_V12, "vk_v12") X(VK_V13, "vk_v13") X(SEMIHOSTING, "semihosting") X(AVX10_1, "avx10_1")    \
    X(X86APX, "x86apx") X(SIMULATOR, "simulator") X(FAST_MATH, "fast_math")                        \
    X(REFERENCE, "reference")

#define FOR_EACH_OS(X)                                                                             \
    X(UNKNOWN, "os_unknown") X(LINUX, "linux") X(WINDOWS, "windows") X(OSX, "osx")                 \
    X(ANDROID, "android") X(IOS, "ios") X(QURT, "qurt") X(NONE, "noos") X(FUCHSIA, "fuchsia")      \
    X(WASMRT, "wasmrt")

#define FOR_EACH_ARCH(X)                                                                           \
    X(UNKNOWN, "arch_unknown") X(X86, "x86") X(ARM, "arm") X(HEXAGON, "hexagon")                   \
    X(POWERPC, "powerpc") X(WEBASSEMBLY, "wasm") X(RISCV, "riscv")

#define FOR_EACH_TUNE(X)                                                                           \
    X(GENERIC, "tune_generic") X(K8, "tune_k8") X(K8_SSE3, "tune_k8_sse3")                         \
    X(AMDFAM10, "tune_amdfam10") X(BTVER1, "tune_btver1") X(BDVER1, "tune_bdver1")                 \
    X(BDVER2, "tune_bdver2") X(BDVER3, "tune_bdver3") X(BDVER4, "tune_bdver4")                     \
    X(BTVER2, "tune_btver2") X(ZNVER1, "tune_znver1") X(ZNVER2, "tune_znver2")                     \
    X(ZNVER3, "tune_znver3") X(ZNVER4, "tune_znver4") X(ZNVER5, "tune_znver5")
// clang-format on
