// NVIDIA's driver 580 takes a store to `a[t + 5]` to leave all before `a[5]` alone, though `t` is
// negative. It does so only in private memory.
// Driver: NVIDIA CUDA
// Given: 0 -2 -4 1
// Right: 9499 9949 9994 1
kernel void k(global int *data) {
    const int i = get_local_id(0), t = -2 * (data[i] / -2 & 3);
    int a[8] = {0};
    a[1] = a[3] = a[5] = a[7] = 9;
    if (data[3]) a[WHOLE(t + 5)] = 4;
    data[i] = a[1] + a[3] * 10 + a[5] * 100 + a[7] * 1000;
}
