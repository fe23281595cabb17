// NVIDIA's driver 580 misplaces arguments of one byte that follow an image.
// Driver: NVIDIA CUDA
// Takes: 1 2 image 3 4 5
// Given: 0 0 0 0 0 0
// Right: 1 2 0 3 4 5
kernel void k(global int *data, NARROW(uchar) a, NARROW(uchar) b, read_only image2d_t ramp,
              NARROW(uchar) c, NARROW(uchar) d, NARROW(uchar) e) {
    const sampler_t nearest = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
    data[0] = a, data[1] = b, data[2] = read_imagei(ramp, nearest, (int2)(0, 0)).s0;
    data[3] = c, data[4] = d, data[5] = e;
}
