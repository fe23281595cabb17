// The limits on images. A driver may create one that is too large, and fail only later or never.
#include "runtime/images.h"

#include <inttypes.h>
#include <string.h>

static const char *const advice = "Leave out hardware=True and MemoryType.GPUTexture.";

HlcView hlc_view_in(const uint64_t *slots, int parameter) {
    HlcView view;
    memcpy(&view, slots + slots[HLC_PARAMETER_SLOTS + parameter], sizeof view);
    return view;
}

bool hlc_check_image_support(const HlcLimits *limits, const HlcKernel *kernel,
                             HlcComplaint *complaint) {
    if (kernel->uses_images && !limits->image_side)
        return hlc_complain(complaint, "%s needs images, which %s does not have. %s", kernel->stage,
                            limits->name, advice);
    if (kernel->writes_3d_images && !limits->has_3d_image_writes)
        return hlc_complain(complaint,
                            "%s writes a 3D image, but %s lacks cl_khr_3d_image_writes. Leave out "
                            "MemoryType.GPUTexture.",
                            kernel->stage, limits->name);
    return true;
}

static bool check_view(const HlcLimits *limits, const char *stage, const char *name, HlcView view,
                       HlcComplaint *complaint) {
    int64_t side = view.rank == 3 ? limits->image_side_3d : limits->image_side;
    for (int d = 0; d < view.rank; d++)
        if (view.extents[d] > side)
            return hlc_complain(complaint,
                                "%s needs %s as a %" PRId64 "D image of %" PRId64 " texels along "
                                "dimension %d, but %s allows %" PRId64 ". %s",
                                stage, name, view.rank, view.extents[d], d, limits->name, side,
                                advice);
    return view.extents[HLC_CHANNEL_AXIS] <= HLC_MOST_CHANNELS ||
           hlc_complain(complaint,
                        "%s samples %s, which has %" PRId64 " channels, but no image format has "
                        "more than 4. Leave out hardware=True.",
                        stage, name, view.extents[HLC_CHANNEL_AXIS]);
}

bool hlc_check_views(const HlcLimits *limits, const HlcModule *module, const uint64_t *slots,
                     HlcComplaint *complaint) {
    const HlcKernel *kernel = &module->kernels[slots[0]];
    for (int i = 0; kernel->uses_images && i < kernel->parameter_count; i++) {
        if (kernel->parameters[i].role != HLC_ROLE_IMAGE) continue;
        HlcView view = hlc_view_in(slots, i);
        if (!check_view(limits, kernel->stage, module->arrays[view.array].name, view, complaint))
            return false;
    }
    return true;
}
