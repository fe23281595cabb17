// The ICD loader, which is opened at first use so that nothing else needs it, and its error codes.
#include "device/opencl/api.h"

#ifdef HLC_HAS_OPENCL
#include <stdio.h>

#include "os/libraries.h"

HlcOpenCL hlc_cl;

static HlcComplaint failure; // Empty if the loader is open.

static void note_fork(void) {
    hlc_opencl.is_forked = true;
}

static void *find_function(void *library, const char *name) {
    void *function = hlc_find_symbol(library, name);
    if (!function) hlc_complain(&failure, "libOpenCL.so.1 has no %s. OpenCL 1.2 is needed.", name);
    return function;
}

static void open_loader(void) {
    const char *problem;
    void *library = hlc_open_library("libOpenCL.so.1", &problem);
    if (!library) {
        hlc_complain(&failure,
                     "OpenCL is not installed (%s). On Debian or Ubuntu, install "
                     "ocl-icd-libopencl1 and your GPU's driver, or pocl-opencl-icd to use the CPU. "
                     "The target \"host-simulator\" needs neither.",
                     problem);
        return;
    }
#define X(name) hlc_cl.name = find_function(library, "cl" #name);
    FOR_EACH_OPENCL_FUNCTION(X)
#undef X
    pthread_atfork(NULL, NULL, note_fork);
}

bool hlc_open_loader(HlcComplaint *complaint) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_loader);
    if (*failure.text) return hlc_complain(complaint, "%s", failure.text);
    return hlc_can_call(&hlc_opencl, complaint);
}

static const char *name_of(cl_int code) {
    // clang-format off
#define X(name) [-CL_##name] = "CL_" #name,
    static const char *const names[] = {
        X(DEVICE_NOT_FOUND) X(DEVICE_NOT_AVAILABLE) X(COMPILER_NOT_AVAILABLE)
        X(MEM_OBJECT_ALLOCATION_FAILURE) X(OUT_OF_RESOURCES) X(OUT_OF_HOST_MEMORY)
        X(PROFILING_INFO_NOT_AVAILABLE) X(MEM_COPY_OVERLAP) X(IMAGE_FORMAT_MISMATCH)
        X(IMAGE_FORMAT_NOT_SUPPORTED) X(BUILD_PROGRAM_FAILURE) X(MAP_FAILURE)
        X(MISALIGNED_SUB_BUFFER_OFFSET) X(EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST)
        X(COMPILE_PROGRAM_FAILURE) X(LINKER_NOT_AVAILABLE) X(LINK_PROGRAM_FAILURE)
        X(DEVICE_PARTITION_FAILED) X(KERNEL_ARG_INFO_NOT_AVAILABLE) X(INVALID_VALUE)
        X(INVALID_DEVICE_TYPE) X(INVALID_PLATFORM) X(INVALID_DEVICE) X(INVALID_CONTEXT)
        X(INVALID_QUEUE_PROPERTIES) X(INVALID_COMMAND_QUEUE) X(INVALID_HOST_PTR)
        X(INVALID_MEM_OBJECT) X(INVALID_IMAGE_FORMAT_DESCRIPTOR) X(INVALID_IMAGE_SIZE)
        X(INVALID_SAMPLER) X(INVALID_BINARY) X(INVALID_BUILD_OPTIONS) X(INVALID_PROGRAM)
        X(INVALID_PROGRAM_EXECUTABLE) X(INVALID_KERNEL_NAME) X(INVALID_KERNEL_DEFINITION)
        X(INVALID_KERNEL) X(INVALID_ARG_INDEX) X(INVALID_ARG_VALUE) X(INVALID_ARG_SIZE)
        X(INVALID_KERNEL_ARGS) X(INVALID_WORK_DIMENSION) X(INVALID_WORK_GROUP_SIZE)
        X(INVALID_WORK_ITEM_SIZE) X(INVALID_GLOBAL_OFFSET) X(INVALID_EVENT_WAIT_LIST)
        X(INVALID_EVENT) X(INVALID_OPERATION) X(INVALID_GL_OBJECT) X(INVALID_BUFFER_SIZE)
        X(INVALID_MIP_LEVEL) X(INVALID_GLOBAL_WORK_SIZE) X(INVALID_PROPERTY)
        X(INVALID_IMAGE_DESCRIPTOR) X(INVALID_COMPILER_OPTIONS) X(INVALID_LINKER_OPTIONS)
        X(INVALID_DEVICE_PARTITION_COUNT)
    };
#undef X
    // clang-format on
    bool is_listed = code < 0 && code > -(cl_int)(sizeof names / sizeof *names) && names[-code];
    return is_listed ? names[-code] : "an error of the driver's own";
}

bool hlc_succeeds(cl_int code, const char *function, HlcComplaint *complaint) {
    return code == CL_SUCCESS || hlc_complain(complaint, "OpenCL's cl%s failed with %s (%d).",
                                              function, name_of(code), code);
}

#endif
