// Building a module's kernels for one device.
#include "device/driver.h"

// Building takes long, so it holds no lock.
HlcProgram *hlc_program_new(HlcDevice *device, const HlcModule *module, const void *code,
                            size_t size, bool is_binary, HlcComplaint *complaint) {
    for (int i = 0; i < module->kernel_count; i++)
        if (!hlc_check_types(&device->info.limits, &module->kernels[i], complaint)) return NULL;
    if (!hlc_enter_device(device, complaint)) return NULL;
    HlcProgram *program = hlc_build_program(device, module, code, size, is_binary, complaint);
    hlc_leave_device(device);
    return program;
}

HlcProgram *hlc_build_program(HlcDevice *device, const HlcModule *module, const void *code,
                              size_t size, bool is_binary, HlcComplaint *complaint) {
    HlcProgram *self =
        hlc_host_memory(sizeof *self + (size_t)module->kernel_count * sizeof(void *), complaint);
    if (!self) return NULL;
    self->device = device;
    self->module = module;
    if (device->driver->build(self, code, size, is_binary, complaint)) return self;
    device->driver->unload(self);
    free(self);
    return NULL;
}

void hlc_program_rebind(HlcProgram *program, const HlcModule *module) {
    program->module = module;
}

void *hlc_program_binary(const HlcProgram *program, size_t *size) {
    return program->device->driver->binary(program, size);
}

void hlc_program_free(HlcProgram *program) {
    HlcComplaint ignored;
    if (hlc_enter_device(program->device, &ignored)) {
        program->device->driver->unload(program);
        hlc_leave_device(program->device);
    }
    free(program);
}
