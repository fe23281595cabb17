// NVIDIA's driver 580 makes one instruction of a clamp and a comparison with its limit, wrongly.
// Driver: NVIDIA CUDA
// Given: -2 1 5 3
// Right: 0 1 77 3
kernel void k(global int *data) {
    const int x = get_local_id(0), a = data[x], n = data[3];
    const int low = CHOOSING(a < n) ? a : n, clamped = CHOOSING(low > 0) ? low : 0;
    data[x] = CHOOSING(clamped != n) ? clamped : 77;
}
