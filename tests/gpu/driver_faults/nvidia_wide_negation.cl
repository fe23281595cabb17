// NVIDIA's driver 580 negates a 16-bit integer in 32 bits, and does not wrap it.
// Driver: NVIDIA CUDA
// Given: -32768 5 -32768
// Right: -32768 -5 -32768
kernel void k(global int *data) {
    const int x = get_local_id(0);
    data[x] = (short)LOW_HALF(-((global short *)data)[2 * x]);
}
