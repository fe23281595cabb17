// Stands in for libOpenCL.so.1. It passes calls on to REAL_LOADER, and fails on request.
//
// Every argument in OpenCL's interface is an integer or a pointer, so ten words serve for all.
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { OUT_OF_RESOURCES = -5, RETURNED = -1, MOST_ARGUMENTS = 10 };

#define PARAMETERS                                                                                 \
    intptr_t a, intptr_t b, intptr_t c, intptr_t d, intptr_t e, intptr_t f, intptr_t g,            \
        intptr_t h, intptr_t i, intptr_t j

// NOLINTBEGIN(misc-use-internal-linkage): dlsym and ctypes find these by name.

// The call that takes this from 1 to 0 fails.
_Atomic long calls_left;

static intptr_t pass_on(const char *name, const intptr_t *w) {
    // Khronos's loader does this to the environment.
    char *drivers = getenv("OCL_ICD_FILENAMES");
    if (drivers && strcmp(name, "clGetPlatformIDs") == 0) drivers[strcspn(drivers, ":")] = '\0';
    intptr_t (*real)(PARAMETERS) = dlsym(dlopen(getenv("REAL_LOADER"), RTLD_NOW), name);
    return real(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9]);
}

// `code_at` is the argument through which the function gives its error code.
static intptr_t serve(const char *name, int code_at, const intptr_t *words) {
    if (calls_left-- != 1) return pass_on(name, words);
    // A device that reports a failure to a thread that waits is no longer at work.
    if (strcmp(name, "clFinish") == 0 || strcmp(name, "clWaitForEvents") == 0) pass_on(name, words);
    if (code_at == RETURNED) return OUT_OF_RESOURCES;
    if (words[code_at]) *(int32_t *)words[code_at] = OUT_OF_RESOURCES;
    return 0;
}

#define MAKES(name, code_at)                                                                       \
    intptr_t cl##name(PARAMETERS) {                                                                \
        return serve("cl" #name, code_at,                                                          \
                     (intptr_t[MOST_ARGUMENTS]){a, b, c, d, e, f, g, h, i, j});                    \
    }
#define DOES(name) MAKES(name, RETURNED)

// clang-format off
MAKES(CreateContext, 5) MAKES(CreateCommandQueue, 3) MAKES(CreateBuffer, 4) MAKES(CreateImage, 5)
MAKES(CreateProgramWithSource, 4) MAKES(CreateProgramWithBinary, 6) MAKES(CreateKernel, 2)
MAKES(CreateSampler, 4) MAKES(EnqueueMapBuffer, 9)
DOES(GetPlatformIDs) DOES(GetPlatformInfo) DOES(GetDeviceIDs) DOES(GetDeviceInfo) DOES(Flush)
DOES(RetainContext) DOES(GetContextInfo) DOES(RetainCommandQueue) DOES(GetCommandQueueInfo)
DOES(Finish) DOES(ReleaseMemObject) DOES(EnqueueReadBuffer) DOES(EnqueueWriteBuffer)
DOES(WaitForEvents) DOES(ReleaseEvent) DOES(BuildProgram) DOES(GetProgramInfo) DOES(SetKernelArg)
DOES(GetProgramBuildInfo) DOES(ReleaseProgram) DOES(GetSupportedImageFormats) DOES(ReleaseKernel)
DOES(EnqueueCopyBufferToImage) DOES(EnqueueCopyImageToBuffer) DOES(GetSamplerInfo)
DOES(RetainSampler) DOES(ReleaseSampler) DOES(EnqueueNDRangeKernel)
    // clang-format on

    // NOLINTEND(misc-use-internal-linkage)
