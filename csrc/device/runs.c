// Beginning and ending a run, and the services that allocate, release and fetch its arrays.
#include "device/runs.h"

#include <stdlib.h>

#include "runtime/services.h"

// The caller's arrays.

// A mirror of all the bytes from the buffer's lowest element to its highest.
static HlcMirror mirror_of(HlcDevice *device, const HlcArray *array, const HlcBuffer *buffer) {
    int64_t below = 0, span = array->bytes, count = 1;
    for (int d = 0; d < buffer->rank; d++) {
        HlcDimension dimension = buffer->dimensions[d];
        if (dimension.extent == 0) return (HlcMirror){device, .name = array->name};
        int64_t reach = (int64_t)(dimension.extent - 1) * dimension.stride * array->bytes;
        if (reach < 0) below -= reach;
        span += reach < 0 ? -reach : reach;
        if (array->is_output) count *= dimension.extent;
    }
    char *lowest = (char *)buffer->host - below;
    if (buffer->is_on_device)
        return (HlcMirror){device, array->name, {lowest, (size_t)span}, .is_foreign = true};
    bool has_gaps = array->is_output && count * array->bytes < span;
    return (HlcMirror){device,
                       array->name,
                       .host = lowest,
                       .bytes = (size_t)span,
                       .lead = (size_t)-below % HLC_DEVICE_ALIGNMENT,
                       .elements = has_gaps ? buffer : NULL,
                       .may_borrow = true,
                       .is_read_only = !array->is_output,
                       .newer = array->has_contents ? HLC_HOST : HLC_NEITHER};
}

// The caller's mirror can serve unless it is on another device, or the buffer is a misaligned part
// of it. One that is exposed serves only if the buffer is all of it, since it is copied back whole.
static bool can_serve(const HlcMirror *given, HlcDevice *device, const HlcArray *array,
                      const HlcBuffer *buffer) {
    HlcMirror own = mirror_of(device, array, buffer);
    bool is_whole = given->bytes == own.bytes && !own.elements;
    return given->device == device && (is_whole || !given->is_exposed) &&
           ((char *)buffer->host - given->host) % HLC_DEVICE_ALIGNMENT == 0;
}

// An output that a mirror cannot serve is written to its host's side, which must then stay the
// newer. So it serves no other array either.
static bool is_bypassed(const HlcMirror *given, const HlcProgram *program,
                        const HlcArgument *arguments, HlcMirror *const *mirrors) {
    for (int i = 0; i < program->module->array_count; i++) {
        const HlcArray *array = &program->module->arrays[i];
        if (array->is_output && mirrors[array->parameter] == given &&
            !can_serve(given, program->device, array, arguments[array->parameter].buffer))
            return true;
    }
    return false;
}

static bool bind_argument(HlcDeviceRun *self, const HlcArray *array, const HlcArgument *arguments,
                          HlcMirror *const *mirrors, HlcBinding *binding) {
    HlcDevice *device = self->program->device;
    const HlcBuffer *buffer = arguments[array->parameter].buffer;
    HlcMirror *given = mirrors ? mirrors[array->parameter] : NULL;
    bool serves = given && can_serve(given, device, array, buffer) &&
                  !is_bypassed(given, self->program, arguments, mirrors);
    if (given && (!serves || given->is_exposed) &&
        !hlc_mirror_use(given, HLC_HOST, array->is_output || given->is_exposed, self->complaint))
        return false;
    binding->own = mirror_of(device, array, buffer);
    const HlcMirror *mirror = binding->mirror = serves ? given : &binding->own;
    const char *start = mirror->is_foreign ? mirror->block.memory : mirror->host;
    if (start)
        binding->origin = ((char *)buffer->host - start + (int64_t)mirror->lead) / array->bytes;
    self->has_mirrors |= serves;
    return true;
}

// Services.

static int32_t allocate(HlcDeviceServices *services, HlcRun *run, const uint64_t *slots) {
    (void)run;
    HlcDeviceRun *self = (HlcDeviceRun *)services;
    const HlcArray *array = &self->program->module->arrays[slots[0]];
    HlcBinding *binding = &self->bindings[slots[0]];
    size_t bytes;
    if (__builtin_mul_overflow(slots[1], (size_t)array->bytes, &bytes)) bytes = SIZE_MAX;
    binding->own = (HlcMirror){self->program->device, array->name, .host = hlc_address(slots[2]),
                               .bytes = bytes, .may_borrow = true};
    binding->mirror = &binding->own;
    return HLC_OK;
}

static int32_t release(HlcDeviceServices *services, HlcRun *run, const uint64_t *slots) {
    (void)run;
    HlcDeviceRun *self = (HlcDeviceRun *)services;
    HlcDevice *device = self->program->device;
    if (!hlc_lock_device(device, self->stream, self->complaint)) return HLC_REPORTED;
    self->bindings[slots[0]].mirror = NULL;
    bool succeeded = hlc_close_mirror(&self->bindings[slots[0]].own, self->complaint);
    hlc_unlock_device(device);
    return succeeded ? HLC_OK : HLC_REPORTED;
}

// An array that is not allocated yet will be, on the host alone, by the statement that follows.
static int32_t fetch(HlcDeviceServices *services, HlcRun *run, const uint64_t *slots) {
    (void)run;
    HlcDeviceRun *self = (HlcDeviceRun *)services;
    HlcMirror *mirror = self->bindings[slots[0]].mirror;
    if (!mirror) return HLC_OK;
    if (!hlc_lock_device(mirror->device, self->stream, self->complaint)) return HLC_REPORTED;
    bool succeeded = hlc_update_mirror(mirror, HLC_HOST, slots[1], self->complaint);
    hlc_unlock_device(mirror->device);
    return succeeded ? HLC_OK : HLC_REPORTED;
}

HlcDeviceServices *hlc_begin_device_run(HlcProgram *program, const HlcArgument *arguments,
                                        HlcMirror *const *mirrors, void *stream,
                                        HlcComplaint *complaint) {
    const HlcModule *module = program->module;
    size_t bytes = sizeof(HlcDeviceRun) + (size_t)module->array_count * sizeof(HlcBinding);
    HlcDeviceRun *self = hlc_host_memory(bytes, complaint);
    if (!self) return NULL;
    *self = (HlcDeviceRun){
        {allocate, release, fetch, hlc_launch_kernel}, program, stream, .complaint = complaint};
    bool succeeded = true;
    for (int i = 0; succeeded && i < module->array_count; i++)
        succeeded = module->arrays[i].parameter < 0 ||
                    bind_argument(self, &module->arrays[i], arguments, mirrors, &self->bindings[i]);
    if (succeeded &&
        (!self->has_mirrors || hlc_order_streams(program->device, NULL, stream, complaint)))
        return &self->services;
    free(self);
    return NULL;
}

// After a failure the first complaint stands.
bool hlc_end_device_run(HlcDeviceServices *services, bool succeeded) {
    HlcDeviceRun *self = (HlcDeviceRun *)services;
    HlcDevice *device = self->program->device;
    const HlcModule *module = self->program->module;
    HlcComplaint ignored;
    if (!hlc_lock_device(device, self->stream, succeeded ? self->complaint : &ignored)) {
        free(self);
        return false;
    }
    for (int i = 0; i < module->array_count; i++) {
        HlcBinding *binding = &self->bindings[i];
        HlcMirror *mirror = binding->mirror;
        if (!mirror) continue;
        bool is_wanted = module->arrays[i].is_output && !mirror->is_foreign &&
                         (mirror == &binding->own || mirror->is_exposed);
        if (is_wanted && succeeded)
            succeeded = hlc_update_mirror(mirror, HLC_HOST, false, self->complaint);
        if (mirror->is_exposed && mirror->newer == HLC_DEVICE) mirror->newer = HLC_NEITHER;
        if (mirror == &binding->own)
            succeeded &= hlc_close_mirror(mirror, succeeded ? self->complaint : &ignored);
    }
    const HlcDriver *driver = device->driver;
    if (self->has_mirrors && self->stream)
        succeeded &=
            driver->order(device, self->stream, NULL, succeeded ? self->complaint : &ignored);
    succeeded = succeeded && (!driver->flush || driver->flush(device, self->complaint));
    hlc_unlock_device(device);
    free(self);
    return succeeded;
}
