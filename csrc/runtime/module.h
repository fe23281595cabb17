// Modules: what a pipeline asks of a GPU, as plain data, and the rules that every launch obeys.
//
// Compiled code drives a device through four services. An array is a memory that some kernel uses,
// and is named by its position in the module.
//
//   hlc_device_allocate(array, count, its memory on the host or 0)
//   hlc_device_release(array)
//   hlc_device_fetch(array, whether the host is about to write it)
//   hlc_device_launch(kernel, blocks along x, y and z, threads likewise, one slot per parameter)
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "runtime/runtime.h"

// Where each group of a launch's slots begins.
enum { HLC_BLOCK_SLOTS = 1, HLC_THREAD_SLOTS = 4, HLC_PARAMETER_SLOTS = 7 };

// Element 0 of every array is aligned to this on the device, which allows accesses as wide.
enum { HLC_DEVICE_ALIGNMENT = 16 };

typedef enum HlcRole {
    HLC_ROLE_SCALAR,  // Its slot holds the value...
    HLC_ROLE_READ,    // ...or the number of an array that is only read...
    HLC_ROLE_WRITTEN, // ...or of one that may be written...
    HLC_ROLE_LOCAL,   // ...or how many elements each work-group needs, of local memory...
    HLC_ROLE_SCRATCH, // ...or of global memory...
    HLC_ROLE_IMAGE,   // ...or where its view is: see runtime/images.h.
} HlcRole;

typedef struct HlcParameter {
    HlcRole role;
    int32_t bytes; // Of the scalar, or of an element.
} HlcParameter;

// A number of work-groups along one dimension, unless it is one of these.
enum { HLC_GROUP_PER_BLOCK = 0, HLC_DEVICE_DECIDES = -1 };

// A kernel that reports takes one more parameter: 64-bit words, of which the first holds two 32-bit
// counts, of prints and of failures. Records follow, each a message and its holes. Record 0 is the
// first failure's.
enum { HLC_MOST_PRINTS = 1 << 16 };

typedef struct HlcKernel {
    const char *stage;     // "Func blur (defined at demo.py:12)"
    const char *residents; // The Funcs that it keeps in local memory.
    const HlcParameter *parameters;
    int32_t parameter_count;
    int32_t groups[3];
    int32_t record_words; // 0 if it reports nothing.
    int64_t local_bytes;  // Those that it declares itself.
    bool uses_float64, uses_atomics64, uses_images, writes_3d_images;
} HlcKernel;

typedef struct HlcArray {
    const char *name;
    int32_t bytes;     // Of an element.
    int32_t parameter; // The pipeline's, or -1 if it allocates the array itself.
    bool is_output;
    bool has_contents; // Before the run, which it may read or leave as they are.
} HlcArray;

typedef struct HlcModule {
    const HlcKernel *kernels;
    const HlcArray *arrays;
    int32_t kernel_count, array_count;
} HlcModule;

typedef struct HlcLimits {
    const char *name;
    int64_t threads, threads_along[3]; // In a work-group.
    int64_t local_bytes, allocation_bytes;
    int64_t compute_units;
    bool has_float64, has_atomics64;
    int64_t image_side, image_side_3d; // In texels; 0 if it has no images.
    bool has_3d_image_writes;
} HlcLimits;

typedef struct HlcComplaint {
    char text[2048];
} HlcComplaint;

typedef struct HlcGrid {
    int64_t groups[3], threads[3];
    int64_t group_count;
} HlcGrid;

// Each of these returns false, having complained, if the device cannot do what is asked.
bool hlc_complain(HlcComplaint *complaint, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
bool hlc_check_types(const HlcLimits *limits, const HlcKernel *kernel, HlcComplaint *complaint);
bool hlc_check_allocation(const HlcLimits *limits, const char *name, int64_t bytes,
                          HlcComplaint *complaint);
// `slots` are those of hlc_device_launch.
bool hlc_plan_launch(const HlcLimits *limits, const HlcKernel *kernel, const uint64_t *slots,
                     HlcGrid *grid, HlcComplaint *complaint);

// How a run's HLC_DEVICE_CONTEXT begins.
typedef struct HlcDeviceServices HlcDeviceServices;
typedef int32_t HlcDeviceService(HlcDeviceServices *self, HlcRun *run, const uint64_t *slots);
struct HlcDeviceServices {
    HlcDeviceService *allocate, *release, *fetch, *launch;
};
