// The device runtime: GPUs, their memory and programs, and running a module on one.
//
// It knows nothing of the compiler or of Python, and needs only csrc/runtime and a driver's
// library, which it opens at first use. Everything may be called from any thread. What can fail
// returns NULL or false, having complained; so does everything in the child of a process that had
// used the driver.
#pragma once

#include "runtime/buffer.h"
#include "runtime/module.h"

// Devices, which last as long as the process.

typedef struct HlcDriver HlcDriver;
typedef struct HlcDevice HlcDevice;

extern HlcDriver hlc_opencl, hlc_cuda;

typedef struct HlcDeviceInfo {
    HlcLimits limits;
    const char *api;  // "OpenCL" or "CUDA".
    const char *kind; // "gpu", "cpu" or "other".
    const char *platform, *driver;
    int64_t memory_bytes;
    bool shares_host_memory;
    bool has_exact_floats; // Denormals, and correctly rounded division and square roots.
} HlcDeviceInfo;

// GPUs first, and then NULL. CUDA's are in the order in which it numbers them.
HlcDevice *const *hlc_devices(HlcDriver *driver, HlcComplaint *complaint);
// A device that works in the caller's cl_command_queue, which is in order, or if that is NULL in
// the caller's cl_context. It retains them.
HlcDevice *hlc_adopt_device(void *context, void *queue, HlcComplaint *complaint);
const HlcDeviceInfo *hlc_device_info(const HlcDevice *device);

// The one that was chosen; or else the one that HL_GPU_DEVICE numbers, or the first.
HlcDevice *hlc_current_device(HlcDriver *driver, HlcComplaint *complaint);
// NULL restores the default.
void hlc_choose_device(HlcDriver *driver, HlcDevice *device);
HlcDriver *hlc_driver_of(const HlcDevice *device);

// Waits for all that has been launched.
bool hlc_finish(HlcDevice *device, HlcComplaint *complaint);

typedef struct HlcDeviceUsage {
    int64_t bytes_in_use, bytes_pooled;                               // Now.
    int64_t bytes_uploaded, bytes_downloaded, launches, image_copies; // Ever.
} HlcDeviceUsage;

HlcDeviceUsage hlc_device_usage(HlcDevice *device);
// Returns the pooled memory to the driver.
void hlc_empty_pool(HlcDevice *device);
// Makes a device that shares the host's memory copy through pinned memory, as a discrete one does.
void hlc_force_copies(HlcDevice *device, bool forces);

// CUDA's streams, which belong to other libraries. NULL is the default one.

typedef struct HlcMark HlcMark;

// What is queued on `later` from now on waits for what is now on `earlier`.
bool hlc_order_streams(HlcDevice *device, void *earlier, void *later, HlcComplaint *complaint);
// A mark is how far a stream has been filled. Waiting for it to get that far frees the mark.
HlcMark *hlc_mark_stream(HlcDevice *device, void *stream, HlcComplaint *complaint);
void hlc_wait_for_mark(HlcDevice *device, HlcMark *mark);

// Mirrors: a range of the host's memory and its twin on a device, either of which may be the newer.

typedef struct HlcMirror HlcMirror;

typedef enum HlcSide { HLC_NEITHER, HLC_HOST, HLC_DEVICE } HlcSide;

// Neither side is the newer. The range must outlive the mirror. If it is exposed, others may read
// and write it at any time, so each run copies it afresh.
HlcMirror *hlc_mirror_new(HlcDevice *device, void *host, size_t bytes, bool is_exposed,
                          HlcComplaint *complaint);
void hlc_mirror_free(HlcMirror *mirror);
// Brings one side up to date, and makes it the newer if it is about to be written.
bool hlc_mirror_use(HlcMirror *mirror, HlcSide side, bool writes, HlcComplaint *complaint);
HlcSide hlc_mirror_newer(const HlcMirror *mirror);
HlcDevice *hlc_mirror_device(const HlcMirror *mirror);

// Samplers, whose modes are as in runtime/images.h. Holding needs no OpenCL, and makes nothing.

typedef struct HlcSampler HlcSampler;

void hlc_hold_sampler(int modes);
// The last holder releases every cl_sampler that has these modes. `adopted` may be NULL.
void hlc_let_go_of_sampler(int modes, HlcSampler *adopted);
// Retains the caller's cl_sampler, which launches in its context then use.
HlcSampler *hlc_adopt_sampler(void *sampler, int *modes, HlcComplaint *complaint);

typedef struct HlcSamplerCounts {
    int64_t made, references; // Ever, and now.
} HlcSamplerCounts;

HlcSamplerCounts hlc_count_samplers(void);

// Programs.

typedef struct HlcProgram HlcProgram;

// `code` is OpenCL C or PTX, which ends with a zero, or what `hlc_program_binary` gave for the same
// device and driver. The module must outlive the program.
HlcProgram *hlc_program_new(HlcDevice *device, const HlcModule *module, const void *code,
                            size_t size, bool is_binary, HlcComplaint *complaint);
// Has it read another copy of its module from now on. Building reads only the kernels' stages and
// types.
void hlc_program_rebind(HlcProgram *program, const HlcModule *module);
// To be freed by the caller. NULL if the driver has none.
void *hlc_program_binary(const HlcProgram *program, size_t *size);
void hlc_program_free(HlcProgram *program);

// Runs.

// The result is the run's HLC_DEVICE_CONTEXT. `mirrors` is NULL, or has for each argument the
// mirror that its buffer lies in, or NULL. `stream` is NULL but for CUDA. The services complain to
// `complaint`, and return HLC_REPORTED.
HlcDeviceServices *hlc_begin_device_run(HlcProgram *program, const HlcArgument *arguments,
                                        HlcMirror *const *mirrors, void *stream,
                                        HlcComplaint *complaint);
// Leaves each output on the host, unless it has a mirror or is on the device. Kernels that touch
// only such arrays may still be running. Returns `succeeded`, unless it fails itself.
bool hlc_end_device_run(HlcDeviceServices *services, bool succeeded);
