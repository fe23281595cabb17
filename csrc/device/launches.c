// Launching a kernel, and passing on what it reports.
#include "device/runs.h"

#include <stdlib.h>

#include "runtime/services.h"

typedef struct Launch {
    HlcLaunch common;
    HlcDeviceRun *run;
    HlcDevice *device;
    const HlcKernel *description;
    HlcBlock *blocks;  // For each operand. Most have no memory.
    uint64_t *reports; // A copy on the host, once the kernel has run.
} Launch;

static bool give_block(Launch *self, int i, size_t bytes) {
    if (!hlc_take_block(self->device, bytes, self->description->stage, &self->blocks[i],
                        self->run->complaint))
        return false;
    self->common.operands[i] = (HlcOperand){HLC_ROLE_SCRATCH, .handle = self->blocks[i].memory};
    return true;
}

static bool give_array(Launch *self, HlcOperand *operand, uint64_t number) {
    HlcBinding *binding = &self->run->bindings[number];
    bool writes = operand->role == HLC_ROLE_WRITTEN;
    if (!hlc_update_mirror(binding->mirror, HLC_DEVICE, writes, self->run->complaint)) return false;
    operand->handle = binding->mirror->block.memory;
    operand->has_origin = self->run->program->module->arrays[number].parameter >= 0;
    operand->origin = binding->origin;
    return true;
}

static bool give_image(Launch *self, HlcOperand *operand, HlcView view) {
    operand->bits = (uint64_t)view.sampler;
    operand->handle = hlc_use_image(&self->run->bindings[view.array], view, (int)operand->bytes,
                                    self->run->complaint);
    return operand->handle;
}

static bool give_operand(Launch *self, int i, const uint64_t *slots) {
    uint64_t slot = slots[HLC_PARAMETER_SLOTS + i];
    HlcParameter parameter = self->description->parameters[i];
    HlcOperand *operand = &self->common.operands[i];
    *operand = (HlcOperand){parameter.role, (size_t)parameter.bytes, .bits = slot};
    switch (parameter.role) {
    case HLC_ROLE_SCALAR: return true;
    case HLC_ROLE_LOCAL:
        operand->bytes =
            (slot * operand->bytes + HLC_DEVICE_ALIGNMENT - 1) & -(size_t)HLC_DEVICE_ALIGNMENT;
        return true;
    case HLC_ROLE_SCRATCH:
        return give_block(self, i, slot * operand->bytes * (size_t)self->common.grid.group_count);
    case HLC_ROLE_IMAGE: return give_image(self, operand, hlc_view_in(slots, i));
    default: return give_array(self, operand, slot);
    }
}

static size_t report_bytes(const Launch *self, size_t prints) {
    return sizeof(uint64_t) * (1 + (1 + prints) * (size_t)self->description->record_words);
}

// From or to the start of the reports.
static bool transfer_reports(Launch *self, HlcSide destination, void *host, size_t bytes) {
    void *memory = self->blocks[self->description->parameter_count].memory;
    return self->device->driver->transfer(self->device,
                                          (HlcTransfer){destination, memory, 0, bytes, host, NULL},
                                          self->run->complaint);
}

static bool give_reports(Launch *self) {
    return give_block(self, self->common.operand_count++, report_bytes(self, HLC_MOST_PRINTS)) &&
           transfer_reports(self, HLC_DEVICE, &(uint64_t){0}, sizeof(uint64_t));
}

static uint32_t kept_prints(uint64_t counts) {
    return (uint32_t)counts < HLC_MOST_PRINTS ? (uint32_t)counts : HLC_MOST_PRINTS;
}

static bool read_reports(Launch *self) {
    uint64_t counts;
    if (!transfer_reports(self, HLC_HOST, &counts, sizeof counts)) return false;
    if (!counts) return true;
    size_t bytes = report_bytes(self, kept_prints(counts));
    self->reports = hlc_host_memory(bytes, self->run->complaint);
    return self->reports && transfer_reports(self, HLC_HOST, self->reports, bytes);
}

static bool enqueue(Launch *self, const uint64_t *slots) {
    const HlcKernel *description = self->description;
    for (int i = 0; i < description->parameter_count; i++)
        if (!give_operand(self, i, slots)) return false;
    if (description->record_words && !give_reports(self)) return false;
    if (!self->device->driver->launch(self->device, &self->common, self->run->complaint))
        return false;
    self->device->usage.launches++;
    return !description->record_words || read_reports(self);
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
    HlcOperand operands[description->parameter_count + 1];
    Launch self = {{program, (int)slots[0], .operands = operands, description->parameter_count},
                   state,
                   program->device,
                   description,
                   .blocks = blocks};
    if (!hlc_plan_launch(&self.device->info.limits, description, slots, &self.common.grid,
                         state->complaint) ||
        !hlc_check_views(&self.device->info.limits, program->module, slots, state->complaint) ||
        !hlc_lock_device(self.device, state->stream, state->complaint))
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
