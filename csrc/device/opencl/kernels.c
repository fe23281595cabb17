// Building OpenCL's kernels, and launching them.
#include "device/opencl/api.h"

#ifdef HLC_HAS_OPENCL
#include <stdio.h>
#include <string.h>

// A host loop could queue launches far faster than they run, so every so often it waits. That keeps
// the queue small, and lets the run be cancelled.
enum { LONGEST_BACKLOG = 1024 };

static bool create_program(HlcProgram *self, const void *code, size_t size, bool is_binary,
                           HlcComplaint *complaint) {
    const HlcOpenCLDevice *device = hlc_as_opencl(self->device);
    const unsigned char *binary = code;
    const char *source = code;
    cl_int status;
    self->handle =
        is_binary ? hlc_cl.CreateProgramWithBinary(device->context, 1, &device->id, &size, &binary,
                                                   NULL, &status)
                  : hlc_cl.CreateProgramWithSource(device->context, 1, &source, &size, &status);
    return hlc_succeeds(status, is_binary ? "CreateProgramWithBinary" : "CreateProgramWithSource",
                        complaint);
}

// It turns on the driver's workarounds: see the preambles in csrc/opencl/kernels.c.
static const char *driver_macro(const HlcOpenCLDevice *device) {
    if (device->is_nvidia) return "-DON_NVIDIA";
    return strstr(device->platform, "Portable Computing Language") ? "-DON_POCL" : "";
}

static bool build_program(const HlcProgram *self, HlcComplaint *complaint) {
    const HlcOpenCLDevice *device = hlc_as_opencl(self->device);
    char options[128];
    (void)snprintf(options, sizeof options, "-cl-std=CL1.2 -w %s %s",
                   device->rounds_division ? "-cl-fp32-correctly-rounded-divide-sqrt" : "",
                   driver_macro(device));
    HlcComplaint failure;
    if (CL(&failure, BuildProgram, self->handle, 1, &device->id, options, NULL, NULL)) return true;
    size_t size = 0;
    hlc_cl.GetProgramBuildInfo(self->handle, device->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = calloc(size + 1, 1);
    if (log)
        hlc_cl.GetProgramBuildInfo(self->handle, device->id, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    hlc_complain(complaint, "%s could not build the kernels for %s. %s\n%s", device->name,
                 self->module->kernels[self->module->kernel_count - 1].stage, failure.text,
                 log ? log : "");
    free(log);
    return false;
}

static bool create_kernels(HlcProgram *self, HlcComplaint *complaint) {
    for (int i = 0; i < self->module->kernel_count; i++) {
        char name[32];
        (void)snprintf(name, sizeof name, "kernel_%d", i);
        cl_int status;
        self->kernels[i] = hlc_cl.CreateKernel(self->handle, name, &status);
        if (!hlc_succeeds(status, "CreateKernel", complaint)) return false;
    }
    return true;
}

bool hlc_opencl_build(HlcProgram *program, const void *code, size_t size, bool is_binary,
                      HlcComplaint *complaint) {
    return create_program(program, code, size, is_binary, complaint) &&
           build_program(program, complaint) && create_kernels(program, complaint);
}

// An adopted context may have other devices, each of which has a place in the answers.
void *hlc_opencl_binary(const HlcProgram *program, size_t *size) {
    size_t sizes[HLC_MOST_DEVICES] = {0}, filled;
    unsigned char *binaries[HLC_MOST_DEVICES] = {0};
    HlcComplaint ignored;
    if (!CL(&ignored, GetProgramInfo, program->handle, CL_PROGRAM_BINARY_SIZES, sizeof sizes, sizes,
            &filled))
        return NULL;
    int own = 0;
    while (own < HLC_MOST_DEVICES - 1 && !sizes[own])
        own++;
    *size = sizes[own];
    binaries[own] = *size ? malloc(*size) : NULL;
    if (binaries[own] && CL(&ignored, GetProgramInfo, program->handle, CL_PROGRAM_BINARIES, filled,
                            (void *)binaries, NULL))
        return binaries[own];
    free(binaries[own]);
    return NULL;
}

// The driver keeps what is still queued alive.
void hlc_opencl_unload(HlcProgram *program) {
    for (int i = 0; i < program->module->kernel_count && program->kernels[i]; i++)
        hlc_cl.ReleaseKernel(program->kernels[i]);
    if (program->handle) hlc_cl.ReleaseProgram(program->handle);
}

typedef struct Arguments {
    cl_kernel kernel;
    cl_uint count;
    HlcComplaint *complaint;
} Arguments;

static bool add_argument(Arguments *self, size_t bytes, const void *value) {
    return CL(self->complaint, SetKernelArg, self->kernel, self->count++, bytes, value);
}

// A scalar's bytes are the first of its bits, since every host that we have is little-endian.
static bool add_operand(Arguments *self, HlcDevice *device, const HlcOperand *operand) {
    bool is_widened = operand->bytes < 4 && hlc_as_opencl(device)->is_nvidia;
    if (operand->role == HLC_ROLE_SCALAR)
        return add_argument(self, is_widened ? 4 : operand->bytes, &operand->bits);
    if (operand->role == HLC_ROLE_LOCAL) return add_argument(self, operand->bytes, NULL);
    if (!add_argument(self, sizeof(cl_mem), (const void *)&operand->handle)) return false;
    if (operand->has_origin) return add_argument(self, sizeof operand->origin, &operand->origin);
    if (operand->role != HLC_ROLE_IMAGE || (int)operand->bits == HLC_NO_SAMPLER) return true;
    cl_sampler sampler = hlc_use_sampler(device, (int)operand->bits, self->complaint);
    return sampler && add_argument(self, sizeof(cl_sampler), (const void *)&sampler);
}

bool hlc_opencl_launch(HlcDevice *device, const HlcLaunch *launch, HlcComplaint *complaint) {
    Arguments arguments = {launch->program->kernels[launch->kernel], 0, complaint};
    for (int i = 0; i < launch->operand_count; i++)
        if (!add_operand(&arguments, device, &launch->operands[i])) return false;
    cl_command_queue queue = hlc_as_opencl(device)->queue;
    size_t local[3], global[3];
    for (int d = 0; d < 3; d++) {
        local[d] = (size_t)launch->grid.threads[d];
        global[d] = local[d] * (size_t)launch->grid.groups[d];
    }
    HlcComplaint failure;
    if (!CL(&failure, EnqueueNDRangeKernel, queue, arguments.kernel, 3, NULL, global, local, 0,
            NULL, NULL))
        return hlc_complain(complaint,
                            "%s could not launch %s in %zu x %zu x %zu threads, in groups of %zu x "
                            "%zu x %zu. %s If it ran out of registers, use fewer threads in "
                            "gpu_tile or gpu_threads, or a constant number.",
                            device->info.limits.name,
                            launch->program->module->kernels[launch->kernel].stage, global[0],
                            global[1], global[2], local[0], local[1], local[2], failure.text);
    return (device->usage.launches + 1) % LONGEST_BACKLOG != 0 || CL(complaint, Finish, queue);
}

#endif
