// Samplers: one cl_sampler for each context and combination of modes, made when a launch first
// needs it, and released when the last of those who hold that combination lets go.
#include "device/opencl/api.h"

#ifdef HLC_HAS_OPENCL
#include <stdlib.h>

// One reference to a cl_sampler: a device's, for its launches, or if that is NULL an adopter's.
struct HlcSampler {
    HlcSampler *next;
    HlcDevice *device;
    cl_context context;
    int modes;
    cl_sampler sampler;
};

static const cl_addressing_mode addressing_modes[] = {CL_ADDRESS_NONE, CL_ADDRESS_CLAMP_TO_EDGE,
                                                      CL_ADDRESS_CLAMP, CL_ADDRESS_REPEAT,
                                                      CL_ADDRESS_MIRRORED_REPEAT};
enum { ADDRESSING_MODES = sizeof addressing_modes / sizeof *addressing_modes };

// The mutex guards the list, and is taken after a device's.
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static HlcSampler *samplers;
static _Atomic int64_t holders[2 * HLC_NORMALIZED], made_count;

// OpenCL's `none` may read anything, or anywhere, so it is served by `clamp_to_edge`.
static int served_by(int modes) {
    enum { CLAMP_TO_EDGE = 1 };
    return modes & HLC_ADDRESSING ? modes : modes | CLAMP_TO_EDGE;
}

static HlcSampler *add_reference(HlcSampler reference, HlcComplaint *complaint) {
    HlcSampler *entry = hlc_host_memory(sizeof *entry, complaint);
    if (!entry) {
        hlc_cl.ReleaseSampler(reference.sampler);
        return NULL;
    }
    *entry = reference;
    entry->next = samplers;
    return samplers = entry;
}

static HlcSampler *find_or_make(HlcDevice *device, int modes, HlcComplaint *complaint) {
    HlcSampler wanted = {
        .device = device, .context = hlc_as_opencl(device)->context, .modes = modes};
    for (HlcSampler *each = samplers; each; each = each->next) {
        if (each->context != wanted.context || each->modes != modes) continue;
        if (each->device == device) return each;
        wanted.sampler = each->sampler;
    }
    if (wanted.sampler)
        return CL(complaint, RetainSampler, wanted.sampler) ? add_reference(wanted, complaint)
                                                            : NULL;
    cl_int code;
    wanted.sampler = hlc_cl.CreateSampler(
        wanted.context, (modes & HLC_NORMALIZED) != 0, addressing_modes[modes & HLC_ADDRESSING],
        modes & HLC_LINEAR ? CL_FILTER_LINEAR : CL_FILTER_NEAREST, &code);
    if (!hlc_succeeds(code, "CreateSampler", complaint)) return NULL;
    made_count++;
    return add_reference(wanted, complaint);
}

cl_sampler hlc_use_sampler(HlcDevice *device, int modes, HlcComplaint *complaint) {
    pthread_mutex_lock(&mutex);
    const HlcSampler *entry = find_or_make(device, served_by(modes), complaint);
    cl_sampler sampler = entry ? entry->sampler : NULL;
    pthread_mutex_unlock(&mutex);
    return sampler;
}

void hlc_hold_sampler(int modes) {
    holders[served_by(modes)]++;
}

// Unlinks `adopted`, or else any device's reference with these modes if nobody holds them.
static HlcSampler *take_reference(int modes, const HlcSampler *adopted) {
    pthread_mutex_lock(&mutex);
    HlcSampler **link = &samplers;
    while (*link && *link != adopted &&
           (!(*link)->device || (*link)->modes != modes || holders[modes]))
        link = &(*link)->next;
    HlcSampler *taken = *link;
    if (taken) *link = taken->next;
    pthread_mutex_unlock(&mutex);
    return taken;
}

// Not every driver retains a sampler that is queued, so its device is waited for.
void hlc_let_go_of_sampler(int modes, HlcSampler *adopted) {
    HlcComplaint ignored;
    holders[served_by(modes)]--;
    if (!hlc_can_call(&hlc_opencl, NULL)) return;
    for (HlcSampler *entry; (entry = take_reference(served_by(modes), adopted)); free(entry)) {
        if (entry == adopted) adopted = NULL;
        if (entry->device) hlc_finish(entry->device, &ignored);
        hlc_cl.ReleaseSampler(entry->sampler);
    }
}

HlcSampler *hlc_adopt_sampler(void *sampler, int *modes, HlcComplaint *complaint) {
    HlcSampler reference = {.sampler = sampler};
    cl_addressing_mode addressing;
    cl_filter_mode filter;
    cl_bool is_normalized;
    if (!hlc_open_loader(complaint) ||
        !CL(complaint, GetSamplerInfo, sampler, CL_SAMPLER_CONTEXT, sizeof(cl_context),
            (void *)&reference.context, NULL) ||
        !CL(complaint, GetSamplerInfo, sampler, CL_SAMPLER_ADDRESSING_MODE, sizeof addressing,
            &addressing, NULL) ||
        !CL(complaint, GetSamplerInfo, sampler, CL_SAMPLER_FILTER_MODE, sizeof filter, &filter,
            NULL) ||
        !CL(complaint, GetSamplerInfo, sampler, CL_SAMPLER_NORMALIZED_COORDS, sizeof is_normalized,
            &is_normalized, NULL))
        return NULL;
    while (reference.modes < ADDRESSING_MODES && addressing_modes[reference.modes] != addressing)
        reference.modes++;
    if (reference.modes == ADDRESSING_MODES) {
        hlc_complain(complaint, "The sampler's addressing mode, 0x%X, is not OpenCL's.",
                     addressing);
        return NULL;
    }
    reference.modes |=
        (filter == CL_FILTER_LINEAR ? HLC_LINEAR : 0) | (is_normalized ? HLC_NORMALIZED : 0);
    *modes = reference.modes;
    if (!CL(complaint, RetainSampler, sampler)) return NULL;
    pthread_mutex_lock(&mutex);
    HlcSampler *entry = add_reference(reference, complaint);
    pthread_mutex_unlock(&mutex);
    return entry;
}

HlcSamplerCounts hlc_count_samplers(void) {
    HlcSamplerCounts counts = {.made = made_count};
    pthread_mutex_lock(&mutex);
    for (const HlcSampler *each = samplers; each; each = each->next)
        counts.references++;
    pthread_mutex_unlock(&mutex);
    return counts;
}

#endif
