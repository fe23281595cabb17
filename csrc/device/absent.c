// The device runtime of a build that found no OpenCL headers. It has no devices, so nothing can be
// given to the functions that take one.
#include "device/internal.h"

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

// clang-format off
HlcDevice *const *hlc_devices(HlcComplaint *complaint) { return (HlcDevice **)explain(complaint); }
HlcDevice *hlc_current_device(HlcComplaint *complaint) { return explain(complaint); }
HlcDevice *hlc_adopt_device(void *context, void *queue, HlcComplaint *complaint) {
    return explain(complaint);
}
void hlc_choose_device(HlcDevice *device) {}
void hlc_hold_sampler(int modes) {}
void hlc_let_go_of_sampler(int modes, HlcSampler *adopted) {}
HlcSampler *hlc_adopt_sampler(void *sampler, int *modes, HlcComplaint *complaint) {
    *modes = 0;
    return explain(complaint);
}
HlcSamplerCounts hlc_count_samplers(void) { return (HlcSamplerCounts){0}; }

#define NEVER { __builtin_trap(); }
const HlcDeviceInfo *hlc_device_info(const HlcDevice *device) NEVER
bool hlc_finish(HlcDevice *device, HlcComplaint *complaint) NEVER
HlcDeviceUsage hlc_device_usage(HlcDevice *device) NEVER
void hlc_empty_pool(HlcDevice *device) NEVER
void hlc_force_copies(HlcDevice *device, bool forces) NEVER
HlcMirror *hlc_mirror_new(HlcDevice *device, void *host, size_t bytes, bool is_exposed,
                          HlcComplaint *complaint) NEVER
void hlc_mirror_free(HlcMirror *mirror) NEVER
bool hlc_mirror_use(HlcMirror *mirror, HlcSide side, bool writes, HlcComplaint *complaint) NEVER
HlcSide hlc_mirror_newer(const HlcMirror *mirror) NEVER
HlcDevice *hlc_mirror_device(const HlcMirror *mirror) NEVER
HlcProgram *hlc_program_new(HlcDevice *device, const HlcModule *module, const void *code,
                            size_t size, bool is_binary, HlcComplaint *complaint) NEVER
void *hlc_program_binary(const HlcProgram *program, size_t *size) NEVER
void hlc_program_free(HlcProgram *program) NEVER
HlcDeviceServices *hlc_begin_device_run(HlcProgram *program, const HlcArgument *arguments,
                                        HlcMirror *const *mirrors, HlcComplaint *complaint) NEVER
bool hlc_end_device_run(HlcDeviceServices *services, bool succeeded) NEVER
// clang-format on

#endif
