// Running a variant that launches OpenCL kernels. Only functions that do so refer to this file.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "device/device.h"
#include "standalone/invocation.h"

// A module's program, which is built at its first call and kept for good.
typedef struct Built {
    const HlcModule *module;
    HlcProgram *program;
    struct Built *earlier;
} Built;

static HlcProgram *built_program(const HlcOffload *offload, HlcComplaint *complaint) {
    static pthread_mutex_t building = PTHREAD_MUTEX_INITIALIZER;
    static Built *latest_built;
    HlcDevice *device = hlc_current_device(&hlc_opencl, complaint);
    if (!device) return NULL;
    pthread_mutex_lock(&building);
    Built *built = latest_built;
    while (built && built->module != offload->module)
        built = built->earlier;
    if (!built && (built = malloc(sizeof *built))) {
        *built = (Built){offload->module, NULL, latest_built};
        latest_built = built;
    }
    if (built && !built->program)
        built->program = hlc_program_new(device, offload->module, offload->source,
                                         strlen(offload->source), false, complaint);
    HlcProgram *program = built ? built->program : NULL;
    pthread_mutex_unlock(&building);
    if (!built) hlc_complain(complaint, "Ran out of memory.");
    return program;
}

static void read_frame(const HlcInvocation *call, HlcArgument *arguments, HlcBuffer *buffers) {
    const uint64_t *word = call->frame;
    for (int i = 0; i < call->function->parameter_count; i++) {
        const HlcFormal *formal = &call->function->parameters[i];
        buffers[i] = (HlcBuffer){.host = hlc_address(*word),
                                 .type_code = (uint8_t)formal->type_code,
                                 .type_bits = (uint8_t)formal->type_bits,
                                 .rank = (int32_t)formal->rank};
        arguments[i].scalar = *word++;
        if (formal->kind != halide_argument_kind_input_scalar) arguments[i].buffer = &buffers[i];
        for (int d = 0; d < formal->rank; d++, word += 3)
            buffers[i].dimensions[d] =
                (HlcDimension){(int32_t)word[0], (int32_t)word[1], (int64_t)word[2]};
    }
}

int32_t hlc_run_on_opencl(HlcRun *run, const uint64_t *closure, int64_t first, int64_t last) {
    HlcInvocation *call = hlc_context(run, HLC_EXTERN_CONTEXT);
    const HlcOffload *offload = call->variant->offload;
    HlcArgument arguments[call->function->parameter_count];
    HlcBuffer buffers[call->function->parameter_count];
    read_frame(call, arguments, buffers);
    HlcComplaint complaint;
    *complaint.text = 0;
    HlcProgram *program = built_program(offload, &complaint);
    HlcDeviceServices *services =
        program ? hlc_begin_device_run(program, arguments, NULL, NULL, &complaint) : NULL;
    call->contexts[HLC_DEVICE_CONTEXT] = services;
    int32_t status = services ? offload->host_part(run, closure, first, last) : HLC_REPORTED;
    if (services && !hlc_end_device_run(services, status == HLC_OK) && status == HLC_OK)
        status = HLC_REPORTED;
    if (*complaint.text) hlc_reject(call, halide_error_code_gpu_device_error, "%s", complaint.text);
    return status;
}
