// NVIDIA's driver 580, having made a * 4 for two products, uses it for a third that wants a * 2.
// Driver: NVIDIA CUDA
// Given: 3 5 7 11 100 200 300
// Right: 3 5 7 11 160 284 366
kernel void k(global int *data) {
    if (get_local_id(0)) return;
    const int a = data[0], b = data[1], c = data[2], d = data[3];
    data[4] += PRODUCT(int, a, b) * 4;
    data[5] += PRODUCT(int, a, c) * 4;
    data[6] += PRODUCT(int, a, d) * 2;
}
