// In nested loops, PoCL 3.1 gives some work-items the wrong paths unless each barrier is followed by
// another.
// Driver: Portable Computing Language
// Given: 0 0 0 1
// Right: 8 12 4 1
kernel void k(global int *data) {
    const int x = get_local_id(0);
    for (int i = 0; i <= data[3]; i++) {
        for (int j = 0; j <= data[3]; j++) {
            if (x >= 1) data[x] += 1;
            barrier(CLK_GLOBAL_MEM_FENCE); BARRIER_ON_POCL;
            if (x <= 1) for (int k = 0; k <= data[3]; k++) data[x] += 1;
            barrier(CLK_GLOBAL_MEM_FENCE);
        }
        for (int j = 0; j <= data[3]; j++) barrier(CLK_GLOBAL_MEM_FENCE);
        barrier(CLK_GLOBAL_MEM_FENCE);
    }
}
