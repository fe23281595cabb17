// Launching a kernel, and passing on what it reports.
#include "device/runs.h"

#ifdef HLC_HAS_OPENCL
#include <stdlib.h>

#include "runtime/services.h"

// A host loop could queue launches far faster than they run, so every so often it waits. That keeps
// the queue small, and lets the run be cancelled.
enum { LONGEST_BACKLOG = 1024 };

typedef struct Launch {
    HlcDeviceRun *run;
    HlcDevice *device;
    const HlcKernel *description;
    cl_kernel kernel;
    HlcGrid grid;
    cl_uint argument_count;
    HlcBlock *blocks;  // For each parameter, and then for the reports. Most have no memory.
    uint64_t *reports; // A copy on the host, once the kernel has run.
} Launch;

static bool add_argument(Launch *self, size_t bytes, const void *value) {
    return CL(self->run->complaint, SetKernelArg, self->kernel, self->argument_count++, bytes,
              value);
}

static bool add_block(Launch *self, size_t bytes, HlcBlock *block) {
    return hlc_take_block(self->device, bytes, self->description->stage, block,
                          self->run->complaint) &&
           add_argument(self, sizeof(cl_mem), (const void *)&block->memory);
}

static bool add_array(Launch *self, uint64_t number, bool writes) {
    HlcBinding *binding = &self->run->bindings[number];
    return hlc_update_mirror(binding->mirror, HLC_DEVICE, writes, self->run->complaint) &&
           add_argument(self, sizeof(cl_mem), (const void *)&binding->mirror->block.memory) &&
           (self->run->program->module->arrays[number].parameter < 0 ||
            add_argument(self, sizeof binding->origin, &binding->origin));
}

static bool add_image(Launch *self, HlcView view, int bytes) {
    HlcComplaint *complaint = self->run->complaint;
    cl_mem image = hlc_use_image(&self->run->bindings[view.array], view, bytes, complaint);
    if (!image || !add_argument(self, sizeof(cl_mem), (const void *)&image)) return false;
    if (view.sampler == HLC_NO_SAMPLER) return true;
    cl_sampler sampler = hlc_use_sampler(self->device, (int)view.sampler, complaint);
    return sampler && add_argument(self, sizeof(cl_sampler), (const void *)&sampler);
}

// A scalar's bytes are the first of its slot's, since every host that we have is little-endian.
static bool add_parameter(Launch *self, int i, const uint64_t *slots) {
    const uint64_t *slot = &slots[HLC_PARAMETER_SLOTS + i];
    HlcParameter parameter = self->description->parameters[i];
    size_t bytes = (size_t)parameter.bytes;
    switch (parameter.role) {
    case HLC_ROLE_SCALAR:
        return add_argument(self, bytes < 4 && self->device->info.is_nvidia ? 4 : bytes, slot);
    case HLC_ROLE_LOCAL:
        return add_argument(
            self, (*slot * bytes + HLC_DEVICE_ALIGNMENT - 1) & -(size_t)HLC_DEVICE_ALIGNMENT, NULL);
    case HLC_ROLE_SCRATCH:
        return add_block(self, *slot * bytes * (size_t)self->grid.group_count, &self->blocks[i]);
    case HLC_ROLE_IMAGE: return add_image(self, hlc_view_in(slots, i), parameter.bytes);
    default: return add_array(self, *slot, parameter.role == HLC_ROLE_WRITTEN);
    }
}

static size_t report_bytes(const Launch *self, size_t prints) {
    return sizeof(uint64_t) * (1 + (1 + prints) * (size_t)self->description->record_words);
}

static bool add_reports(Launch *self, HlcBlock *block) {
    static const uint64_t none = 0;
    return add_block(self, report_bytes(self, HLC_MOST_PRINTS), block) &&
           CL(self->run->complaint, EnqueueWriteBuffer, self->device->queue, block->memory,
              CL_FALSE, 0, sizeof none, &none, 0, NULL, NULL);
}

static uint32_t kept_prints(uint64_t counts) {
    return (uint32_t)counts < HLC_MOST_PRINTS ? (uint32_t)counts : HLC_MOST_PRINTS;
}

static bool read_reports(Launch *self, cl_mem memory) {
    HlcComplaint *complaint = self->run->complaint;
    cl_command_queue queue = self->device->queue;
    uint64_t counts;
    if (!CL(complaint, EnqueueReadBuffer, queue, memory, CL_TRUE, 0, sizeof counts, &counts, 0,
            NULL, NULL))
        return false;
    if (!counts) return true;
    size_t bytes = report_bytes(self, kept_prints(counts));
    self->reports = hlc_host_memory(bytes, complaint);
    return self->reports && CL(complaint, EnqueueReadBuffer, queue, memory, CL_TRUE, 0, bytes,
                               self->reports, 0, NULL, NULL);
}

static bool enqueue(Launch *self, const uint64_t *slots) {
    const HlcKernel *description = self->description;
    HlcComplaint *complaint = self->run->complaint;
    HlcBlock *reports = &self->blocks[description->parameter_count];
    for (int i = 0; i < description->parameter_count; i++)
        if (!add_parameter(self, i, slots)) return false;
    if (description->record_words && !add_reports(self, reports)) return false;
    size_t local[3], global[3];
    for (int d = 0; d < 3; d++) {
        local[d] = (size_t)self->grid.threads[d];
        global[d] = local[d] * (size_t)self->grid.groups[d];
    }
    HlcComplaint failure;
    if (!CL(&failure, EnqueueNDRangeKernel, self->device->queue, self->kernel, 3, NULL, global,
            local, 0, NULL, NULL))
        return hlc_complain(complaint,
                            "%s could not launch %s in %zu x %zu x %zu threads, in groups of %zu x "
                            "%zu x %zu. %s If it ran out of registers, use fewer threads in "
                            "gpu_tile or gpu_threads, or a constant number.",
                            self->device->info.limits.name, description->stage, global[0],
                            global[1], global[2], local[0], local[1], local[2], failure.text);
    if (++self->device->usage.launches % LONGEST_BACKLOG == 0 &&
        !CL(complaint, Finish, self->device->queue))
        return false;
    return !description->record_words || read_reports(self, reports->memory);
}

static int32_t deliver_reports(const Launch *self, HlcRun *run) {
    uint64_t counts = self->reports[0];
    size_t words = (size_t)self->description->record_words;
    const uint64_t *failure = self->reports + 1;
    for (size_t i = 1; i <= kept_prints(counts); i++) {
        const uint64_t *record = failure + i * words;
        int32_t status = hlc_report(run, (int32_t)record[0], record + 1);
        if (status != HLC_OK) return status;
    }
    if (counts >> 32) return hlc_report(run, (int32_t)failure[0], failure + 1);
    if ((uint32_t)counts <= HLC_MOST_PRINTS) return HLC_OK;
    hlc_complain(self->run->complaint,
                 "%s printed %u times in one launch, but the limit is %d. Use print_when.",
                 self->description->stage, (uint32_t)counts, HLC_MOST_PRINTS);
    return HLC_REPORTED;
}

int32_t hlc_launch_kernel(HlcDeviceServices *services, HlcRun *run, const uint64_t *slots) {
    int32_t status = hlc_attend(run);
    if (status != HLC_OK) return status;
    HlcDeviceRun *state = (HlcDeviceRun *)services;
    const HlcProgram *program = state->program;
    const HlcKernel *description = &program->module->kernels[slots[0]];
    HlcBlock blocks[description->parameter_count + 1];
    for (int i = 0; i <= description->parameter_count; i++)
        blocks[i].memory = NULL;
    Launch self = {state, program->device, description, program->kernels[slots[0]],
                   .blocks = blocks};
    if (!hlc_plan_launch(&self.device->info.limits, description, slots, &self.grid,
                         state->complaint) ||
        !hlc_check_views(&self.device->info.limits, program->module, slots, state->complaint) ||
        !hlc_lock_device(self.device, state->complaint))
        return HLC_REPORTED;
    bool succeeded = enqueue(&self, slots);
    for (int i = 0; i <= description->parameter_count; i++)
        hlc_return_block(self.device, &blocks[i]);
    hlc_unlock_device(self.device);
    // A profile charges the time to whichever Func the host is in.
    if (succeeded && hlc_context(run, HLC_PROFILE_CONTEXT))
        succeeded = hlc_finish(self.device, state->complaint);
    status = !succeeded ? HLC_REPORTED : self.reports ? deliver_reports(&self, run) : HLC_OK;
    free(self.reports);
    return status;
}

#endif
