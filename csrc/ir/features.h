// The names that a target string may hold, in Halide's order. Most features describe machines that
// we do not generate code for: they can be named, set and printed, and have no effect.
#pragma once

// clang-format off
// X(constant, name in Python, name in a target string)
#define FOR_EACH_FEATURE(X)                                                                        \
    X(JIT, JIT, "jit")                                                                             \
    X(DEBUG, Debug, "debug")                                                                       \
    X(ENABLE_BACKTRACES, EnableBacktraces, "enable_backtraces")                                    \
    X(NO_ASSERTS, NoAsserts, "no_asserts")                                                         \
    X(NO_BOUNDS_QUERY, NoBoundsQuery, "no_bounds_query")                                           \
    X(SSE41, SSE41, "sse41")                                                                       \
    X(AVX, AVX, "avx")                                                                             \
    X(AVX2, AVX2, "avx2")                                                                          \
    X(AVXVNNI, AVXVNNI, "avxvnni")                                                                 \
    X(FMA, FMA, "fma")                                                                             \
    X(FMA4, FMA4, "fma4")                                                                          \
    X(F16C, F16C, "f16c")                                                                          \
    X(ARMV7S, ARMv7s, "armv7s")                                                                    \
    X(NO_NEON, NoNEON, "no_neon")                                                                  \
    X(VSX, VSX, "vsx")                                                                             \
    X(POWER_ARCH_2_07, POWER_ARCH_2_07, "power_arch_2_07")                                         \
    X(CUDA, CUDA, "cuda")                                                                          \
    X(CUDA_CAPABILITY_30, CUDACapability30, "cuda_capability_30")                                  \
    X(CUDA_CAPABILITY_32, CUDACapability32, "cuda_capability_32")                                  \
    X(CUDA_CAPABILITY_35, CUDACapability35, "cuda_capability_35")                                  \
    X(CUDA_CAPABILITY_50, CUDACapability50, "cuda_capability_50")                                  \
    X(CUDA_CAPABILITY_61, CUDACapability61, "cuda_capability_61")                                  \
    X(CUDA_CAPABILITY_70, CUDACapability70, "cuda_capability_70")                                  \
    X(CUDA_CAPABILITY_75, CUDACapability75, "cuda_capability_75")                                  \
    X(CUDA_CAPABILITY_80, CUDACapability80, "cuda_capability_80")                                  \
    X(CUDA_CAPABILITY_86, CUDACapability86, "cuda_capability_86")                                  \
    X(OPENCL, OpenCL, "opencl")                                                                    \
    X(CL_DOUBLES, CLDoubles, "cl_doubles")                                                         \
    X(CL_ATOMICS64, CLAtomics64, "cl_atomics64")                                                   \
    X(USER_CONTEXT, UserContext, "user_context")                                                   \
    X(PROFILE, Profile, "profile")                                                                 \
    X(NO_RUNTIME, NoRuntime, "no_runtime")                                                         \
    X(METAL, Metal, "metal")                                                                       \
    X(C_PLUS_PLUS_NAME_MANGLING, CPlusPlusMangling, "c_plus_plus_name_mangling")                   \
    X(LARGE_BUFFERS, LargeBuffers, "large_buffers")                                                \
    X(HVX, HVX, "hvx")                                                                             \
    X(HVX_V62, HVX_v62, "hvx_v62")                                                                 \
    X(FUZZ_FLOAT_STORES, FuzzFloatStores, "fuzz_float_stores")                                     \
    X(SOFT_FLOAT_ABI, SoftFloatABI, "soft_float_abi")                                              \
    X(MSAN, MSAN, "msan")                                                                          \
    X(AVX512, AVX512, "avx512")                                                                    \
    X(AVX512_KNL, AVX512_KNL, "avx512_knl")                                                        \
    X(AVX512_SKYLAKE, AVX512_Skylake, "avx512_skylake")                                            \
    X(AVX512_CANNONLAKE, AVX512_Cannonlake, "avx512_cannonlake")                                   \
    X(AVX512_ZEN4, AVX512_Zen4, "avx512_zen4")                                                     \
    X(AVX512_ZEN5, AVX512_Zen5, "avx512_zen5")                                                     \
    X(AVX512_SAPPHIRERAPIDS, AVX512_SapphireRapids, "avx512_sapphirerapids")                       \
    X(TRACE_LOADS, TraceLoads, "trace_loads")                                                      \
    X(TRACE_STORES, TraceStores, "trace_stores")                                                   \
    X(TRACE_REALIZATIONS, TraceRealizations, "trace_realizations")                                 \
    X(TRACE_PIPELINE, TracePipeline, "trace_pipeline")                                             \
    X(HVX_V65, HVX_v65, "hvx_v65")                                                                 \
    X(HVX_V66, HVX_v66, "hvx_v66")                                                                 \
    X(HVX_V68, HVX_v68, "hvx_v68")                                                                 \
    X(CL_HALF, CLHalf, "cl_half")                                                                  \
    X(STRICT_FLOAT, StrictFloat, "strict_float")                                                   \
    X(TSAN, TSAN, "tsan")                                                                          \
    X(ASAN, ASAN, "asan")                                                                          \
    X(D3D12COMPUTE, D3D12Compute, "d3d12compute")                                                  \
    X(CHECK_UNSAFE_PROMISES, CheckUnsafePromises, "check_unsafe_promises")                         \
    X(HEXAGON_DMA, HexagonDma, "hexagon_dma")                                                      \
    X(EMBED_BITCODE, EmbedBitcode, "embed_bitcode")                                                \
    X(ENABLE_LLVM_LOOP_OPT, EnableLLVMLoopOpt, "enable_llvm_loop_opt")                             \
    X(WASM_MVPONLY, WasmMvpOnly, "wasm_mvponly")                                                   \
    X(WASM_SIMD128, WasmSimd128, "wasm_simd128")                                                   \
    X(WASM_THREADS, WasmThreads, "wasm_threads")                                                   \
    X(WASM_BULK_MEMORY, WasmBulkMemory, "wasm_bulk_memory")                                        \
    X(WEBGPU, WebGPU, "webgpu")                                                                    \
    X(SVE, SVE, "sve")                                                                             \
    X(SVE2, SVE2, "sve2")                                                                          \
    X(EGL, EGL, "egl")                                                                             \
    X(ARM_DOT_PROD, ARMDotProd, "arm_dot_prod")                                                    \
    X(ARM_FP16, ARMFp16, "arm_fp16")                                                               \
    X(LLVM_LARGE_CODE_MODEL, LLVMLargeCodeModel, "llvm_large_code_model")                          \
    X(RVV, RVV, "rvv")                                                                             \
    X(ARMV8A, ARMv8a, "armv8a")                                                                    \
    X(ARMV81A, ARMv81a, "armv81a")                                                                 \
    X(ARMV82A, ARMv82a, "armv82a")                                                                 \
    X(ARMV83A, ARMv83a, "armv83a")                                                                 \
    X(ARMV84A, ARMv84a, "armv84a")                                                                 \
    X(ARMV85A, ARMv85a, "armv85a")                                                                 \
    X(ARMV86A, ARMv86a, "armv86a")                                                                 \
    X(ARMV87A, ARMv87a, "armv87a")                                                                 \
    X(ARMV88A, ARMv88a, "armv88a")                                                                 \
    X(ARMV89A, ARMv89a, "armv89a")                                                                 \
    X(SANITIZER_COVERAGE, SanitizerCoverage, "sanitizer_coverage")                                 \
    X(PROFILE_BY_TIMER, ProfileByTimer, "profile_by_timer")                                        \
    X(SPIRV, SPIRV, "spirv")                                                                       \
    X(VULKAN, Vulkan, "vulkan")                                                                    \
    X(VK_INT8, VulkanInt8, "vk_int8")                                                              \
    X(VK_INT16, VulkanInt16, "vk_int16")                                                           \
    X(VK_INT64, VulkanInt64, "vk_int64")                                                           \
    X(VK_FLOAT16, VulkanFloat16, "vk_float16")                                                     \
    X(VK_FLOAT64, VulkanFloat64, "vk_float64")                                                     \
    X(VK_V10, VulkanV10, "vk_v10")                                                                 \
    X(VK_V12, VulkanV12, "vk_v12")                                                                 \
    X(VK_V13, VulkanV13, "vk_v13")                                                                 \
    X(SEMIHOSTING, Semihosting, "semihosting")                                                     \
    X(AVX10_1, AVX10_1, "avx10_1")                                                                 \
    X(X86APX, X86APX, "x86apx")                                                                    \
    X(SIMULATOR, Simulator, "simulator")                                                           \
    X(FAST_MATH, FastMath, "fast_math")                                                            \
    X(REFERENCE, Reference, "reference")

#define FOR_EACH_OS(X)                                                                             \
    X(UNKNOWN, OSUnknown, "os_unknown")                                                            \
    X(LINUX, Linux, "linux")                                                                       \
    X(WINDOWS, Windows, "windows")                                                                 \
    X(OSX, OSX, "osx")                                                                             \
    X(ANDROID, Android, "android")                                                                 \
    X(IOS, IOS, "ios")                                                                             \
    X(QURT, QuRT, "qurt")                                                                          \
    X(NONE, NoOS, "noos")                                                                          \
    X(FUCHSIA, Fuchsia, "fuchsia")                                                                 \
    X(WASMRT, wasmrt, "wasmrt")

#define FOR_EACH_ARCH(X)                                                                           \
    X(UNKNOWN, ArchUnknown, "arch_unknown")                                                        \
    X(X86, X86, "x86")                                                                             \
    X(ARM, ARM, "arm")                                                                             \
    X(HEXAGON, Hexagon, "hexagon")                                                                 \
    X(POWERPC, POWERPC, "powerpc")                                                                 \
    X(WEBASSEMBLY, WebAssembly, "wasm")                                                            \
    X(RISCV, RISCV, "riscv")

// After "tune_", the last column is also LLVM's name for the processor, with _ for -.
#define FOR_EACH_TUNE(X)                                                                           \
    X(GENERIC, TuneGeneric, "tune_generic")                                                        \
    X(K8, TuneK8, "tune_k8")                                                                       \
    X(K8_SSE3, TuneK8_SSE3, "tune_k8_sse3")                                                        \
    X(AMDFAM10, TuneAMDFam10, "tune_amdfam10")                                                     \
    X(BTVER1, TuneBtVer1, "tune_btver1")                                                           \
    X(BDVER1, TuneBdVer1, "tune_bdver1")                                                           \
    X(BDVER2, TuneBdVer2, "tune_bdver2")                                                           \
    X(BDVER3, TuneBdVer3, "tune_bdver3")                                                           \
    X(BDVER4, TuneBdVer4, "tune_bdver4")                                                           \
    X(BTVER2, TuneBtVer2, "tune_btver2")                                                           \
    X(ZNVER1, TuneZnVer1, "tune_znver1")                                                           \
    X(ZNVER2, TuneZnVer2, "tune_znver2")                                                           \
    X(ZNVER3, TuneZnVer3, "tune_znver3")                                                           \
    X(ZNVER4, TuneZnVer4, "tune_znver4")                                                           \
    X(ZNVER5, TuneZnVer5, "tune_znver5")
// clang-format on
