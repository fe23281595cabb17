// Running a variant that has kernels on a device.
//
// If the host has nothing to do but launch them, its calls are read straight off the tape, and LLVM
// is never run.
#pragma once

#include "device/device.h"
#include "driver/executable.h"
#include "ir/kernel.h"

// NULL if the variant has no kernels.
static inline const HlcModule *module_of(const Variant *variant) {
    const Offload *offload = variant->program->offload;
    return offload ? offload->module : NULL;
}

// Records the variant's closure as its direct calls, and returns true, if that is all that it does.
bool record_direct_calls(Variant *variant);

// The one that the call's buffers are on, or else the current one of the target's driver.
HlcDevice *device_for(const Target *target, const Call *call, HlcComplaint *complaint);

// Its kernels, built for the call's device. NULL if the call has failed. It may let go of the
// lock.
HlcProgram *device_program(Variant *variant, Call *call);
void free_device_programs(Variant *variant);

// The whole of the variant's task, while unlocked.
int32_t run_on_device(HlcProgram *program, const Variant *variant, const uint64_t *closure,
                      HlcRun *run, Call *call);

// Brings those of the call's mirrors to the host that are not the module's arrays. `module` may be
// NULL. It lets go of the lock.
bool fetch_mirrors(const Executable *executable, const HlcModule *module, Call *call);
// Brings one argument's elements to the host, if it has a mirror.
bool fetch_mirror(Call *call, int parameter, bool writes);
