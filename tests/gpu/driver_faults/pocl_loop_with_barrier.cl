// PoCL 3.1 has all the work-items take the first one's path between the end of an iteration and the
// next barrier.
// Driver: Portable Computing Language
// Given: 0 0 0 0 0 0 0
// Right: 1 1 1 2 0 0 0
kernel void k(global int *data) {
    const int x = get_local_id(0);
    for (int i = 0; i <= 1; i++) {
        barrier(CLK_GLOBAL_MEM_FENCE); BARRIER_ON_POCL;
        if (i <= 0) {
            for (int j = 0; j <= data[6]; j++) data[x + j] += 1;
        } else if (x + i * 3 <= 3) {
            for (int j = 0; j <= data[6]; j++) data[x + i * 3 + j] += 2;
        }
        BARRIER_ON_POCL;
    }
    barrier(CLK_GLOBAL_MEM_FENCE); BARRIER_ON_POCL;
}
