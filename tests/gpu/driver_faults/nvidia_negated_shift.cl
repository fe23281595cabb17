// NVIDIA's driver 580 makes one instruction of (-x >> 1) + 2, which computes -(x >> 1) + 2. It does
// so where x is the low half of a 64-bit register.
// Driver: NVIDIA CUDA
// Given: 0 0 0 3
// Right: 2 1 1 3
kernel void k(global int *data) {
    const int x = get_local_id(0);
    if (x < data[3]) data[x] = (-x >> PLACES(1)) + 2;
}
