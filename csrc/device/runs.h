// One run of a module: where each of its arrays is.
#pragma once

#include "device/internal.h"

#ifdef HLC_HAS_OPENCL

typedef struct HlcBinding {
    HlcMirror *mirror; // NULL while the array is not allocated. Else `own`, or the caller's.
    HlcMirror own;
    cl_long origin; // Where in the mirror's block element 0 is, in elements.
} HlcBinding;

typedef struct HlcDeviceRun {
    HlcDeviceServices services;
    HlcProgram *program;
    HlcComplaint *complaint;
    HlcBinding bindings[];
} HlcDeviceRun;

HlcDeviceService hlc_launch_kernel;
// The image, up to date, for the next launch. `bytes` are an element's. It needs the device's lock.
cl_mem hlc_use_image(HlcBinding *binding, HlcView view, int bytes, HlcComplaint *complaint);

#endif
