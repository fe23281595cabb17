// NVIDIA's driver 580 reads texel `1 - x` at an offset of 1 from `-x`, which it negates as a float.
// Driver: NVIDIA CUDA
// Takes: image
// Given: 1 0 -1
// Right: 0 1 2
kernel void k(global int *data, read_only image2d_t ramp) {
    const sampler_t nearest = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
    const int i = get_local_id(0), x = data[i];
    data[i] = read_imagei(ramp, nearest, (int2)(WHOLE(1 - x), i)).s0;
}
