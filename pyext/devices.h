// Devices, the mirrors that Buffers have on them, and the simulator's settings.
#pragma once

#include "executable.h"

// Brings the Buffer's elements to the host, where they may then be changed. Raises.
bool claim_for_host(PyObject *buffer);

typedef struct DeviceCall DeviceCall;

// These go around a run that is simulated, or that has a Buffer with a mirror among its values. The
// first raises. The second raises what a simulator's callback did, which has failed the run.
DeviceCall *begin_device_call(const ExecutableObject *executable, PyObject *const *values,
                              Call *call);
void end_device_call(DeviceCall *self);
// What `hl.simulating` has set, for as long as the attempt lasts. NULL for any other target.
const struct Simulation *simulation_for(const Target *target);
