// One run of a module: where each of its arrays is.
#pragma once

#include "device/driver.h"

typedef struct HlcBinding {
    HlcMirror *mirror; // NULL while the array is not allocated. Else `own`, or the caller's.
    HlcMirror own;
    int64_t origin; // Where in the mirror's block element 0 is, in elements.
} HlcBinding;

typedef struct HlcDeviceRun {
    HlcDeviceServices services;
    HlcProgram *program;
    void *stream;
    bool has_mirrors; // Of the caller's, whose other uses are on the device's own queue.
    HlcComplaint *complaint;
    HlcBinding bindings[];
} HlcDeviceRun;

HlcDeviceService hlc_launch_kernel;
// The image's handle, up to date, for the next launch. `bytes` are an element's. It needs the
// device's lock.
void *hlc_use_image(HlcBinding *binding, HlcView view, int bytes, HlcComplaint *complaint);
