// The OpenCL driver of a build that found no OpenCL headers. It has no devices.
#include "device/opencl/api.h"

#ifndef HLC_HAS_OPENCL
#pragma GCC diagnostic ignored "-Wunused-parameter"

static void *explain(HlcComplaint *complaint) {
    hlc_complain(complaint,
                 "This halide_c was built without OpenCL, because its headers were not found. On "
                 "Debian or Ubuntu, install opencl-c-headers, and then install halide_c again with "
                 "pip's --force-reinstall and --no-cache-dir. The target \"host-simulator\" works "
                 "as it is.");
    return NULL;
}

static bool list_devices(HlcComplaint *complaint) {
    return explain(complaint);
}

HlcDriver hlc_opencl = {.list = list_devices, .name = "OpenCL"};

// clang-format off
HlcDevice *hlc_adopt_device(void *context, void *queue, HlcComplaint *complaint) {
    return explain(complaint);
}
void hlc_hold_sampler(int modes) {}
void hlc_let_go_of_sampler(int modes, HlcSampler *adopted) {}
HlcSampler *hlc_adopt_sampler(void *sampler, int *modes, HlcComplaint *complaint) {
    *modes = 0;
    return explain(complaint);
}
HlcSamplerCounts hlc_count_samplers(void) { return (HlcSamplerCounts){0}; }
// clang-format on

#endif
