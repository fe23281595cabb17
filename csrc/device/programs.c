// Building a module's kernels for one device.
#include "device/internal.h"

#ifdef HLC_HAS_OPENCL
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool create_program(HlcProgram *self, const void *code, size_t size, bool is_binary,
                           HlcComplaint *complaint) {
    const HlcDevice *device = self->device;
    const unsigned char *binary = code;
    const char *source = code;
    cl_int status;
    self->program =
        is_binary ? hlc_cl.CreateProgramWithBinary(device->context, 1, &device->id, &size, &binary,
                                                   NULL, &status)
                  : hlc_cl.CreateProgramWithSource(device->context, 1, &source, &size, &status);
    return hlc_succeeds(status, is_binary ? "CreateProgramWithBinary" : "CreateProgramWithSource",
                        complaint);
}

// It turns on the driver's workarounds: see the preambles in opencl/kernels.c.
static const char *driver_macro(const HlcDevice *device) {
    if (device->info.is_nvidia) return "-DON_NVIDIA";
    return strstr(device->info.platform, "Portable Computing Language") ? "-DON_POCL" : "";
}

static bool build_program(const HlcProgram *self, HlcComplaint *complaint) {
    const HlcDevice *device = self->device;
    char options[128];
    (void)snprintf(options, sizeof options, "-cl-std=CL1.2 -w %s %s",
                   device->rounds_division ? "-cl-fp32-correctly-rounded-divide-sqrt" : "",
                   driver_macro(device));
    HlcComplaint failure;
    if (CL(&failure, BuildProgram, self->program, 1, &device->id, options, NULL, NULL)) return true;
    size_t size = 0;
    hlc_cl.GetProgramBuildInfo(self->program, device->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = calloc(size + 1, 1);
    if (log)
        hlc_cl.GetProgramBuildInfo(self->program, device->id, CL_PROGRAM_BUILD_LOG, size, log,
                                   NULL);
    hlc_complain(
        complaint, "%s could not build the kernels for %s. %s\n%s", device->info.limits.name,
        self->module->kernels[self->module->kernel_count - 1].stage, failure.text, log ? log : "");
    free(log);
    return false;
}

static bool create_kernels(HlcProgram *self, HlcComplaint *complaint) {
    for (int i = 0; i < self->module->kernel_count; i++) {
        char name[32];
        (void)snprintf(name, sizeof name, "kernel_%d", i);
        cl_int status;
        self->kernels[i] = hlc_cl.CreateKernel(self->program, name, &status);
        if (!hlc_succeeds(status, "CreateKernel", complaint)) return false;
    }
    return true;
}

// Building takes long, and needs only the context, so it holds no lock.
HlcProgram *hlc_program_new(HlcDevice *device, const HlcModule *module, const void *code,
                            size_t size, bool is_binary, HlcComplaint *complaint) {
    for (int i = 0; i < module->kernel_count; i++)
        if (!hlc_check_types(&device->info.limits, &module->kernels[i], complaint)) return NULL;
    if (!hlc_lock_device(device, complaint)) return NULL;
    hlc_unlock_device(device);
    return hlc_build_program(device, module, code, size, is_binary, complaint);
}

HlcProgram *hlc_build_program(HlcDevice *device, const HlcModule *module, const void *code,
                              size_t size, bool is_binary, HlcComplaint *complaint) {
    HlcProgram *self = calloc(1, sizeof *self + (size_t)module->kernel_count * sizeof(cl_kernel));
    if (!self) {
        hlc_complain(complaint, "Ran out of memory while building kernels.");
        return NULL;
    }
    self->device = device;
    self->module = module;
    if (create_program(self, code, size, is_binary, complaint) && build_program(self, complaint) &&
        create_kernels(self, complaint))
        return self;
    hlc_program_free(self);
    return NULL;
}

// An adopted context may have other devices, each of which has a place in the answers.
void *hlc_program_binary(const HlcProgram *program, size_t *size) {
    enum { MOST_DEVICES = 64 };
    size_t sizes[MOST_DEVICES] = {0}, filled;
    unsigned char *binaries[MOST_DEVICES] = {0};
    HlcComplaint ignored;
    if (!CL(&ignored, GetProgramInfo, program->program, CL_PROGRAM_BINARY_SIZES, sizeof sizes,
            sizes, &filled))
        return NULL;
    int own = 0;
    while (own < MOST_DEVICES - 1 && !sizes[own])
        own++;
    *size = sizes[own];
    binaries[own] = *size ? malloc(*size) : NULL;
    if (binaries[own] && CL(&ignored, GetProgramInfo, program->program, CL_PROGRAM_BINARIES, filled,
                            (void *)binaries, NULL))
        return binaries[own];
    free(binaries[own]);
    return NULL;
}

// The driver keeps what is still queued alive.
void hlc_program_free(HlcProgram *program) {
    if (hlc_can_call_driver(NULL)) {
        for (int i = 0; i < program->module->kernel_count && program->kernels[i]; i++)
            hlc_cl.ReleaseKernel(program->kernels[i]);
        if (program->program) hlc_cl.ReleaseProgram(program->program);
    }
    free(program);
}

#endif
