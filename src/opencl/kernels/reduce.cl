// Each combines a number from every item of the group, in a fixed order, and gives all the result.

INLINE float reduce(float own, bool takes_largest, local float *scratch) {
    const int item = get_local_id(0);
    scratch[item] = own;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < SIDE) {
        for (int at = item + SIDE; at < ITEMS; at += SIDE)
            own = takes_largest ? fmax(own, scratch[at]) : own + scratch[at];
        scratch[item] = own;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    float all = scratch[0];
    for (int at = 1; at < SIDE; ++at)
        all = takes_largest ? fmax(all, scratch[at]) : all + scratch[at];
    barrier(CLK_LOCAL_MEM_FENCE);
    return all;
}

INLINE float sum_over_group(float own, local float *scratch) { return reduce(own, false, scratch); }
INLINE float largest_in_group(float own, local float *scratch) {
    return reduce(own, true, scratch);
}
