// Many steps in one launch. A group has all the units of its own rows, so it needs no other group.
// The host has defined FOR_EACH_STAGE, and RESIDENT if the recurrent weights fit on the chip.

#define RUN_STAGE(number)                                                                          \
    {                                                                                              \
        const Product product = product_##number(&job);                                            \
        int unit = 0;                                                                              \
        do {                                                                                       \
            multiply_in_sequence_##number(&job, &product, weights, first_row, unit, scratch,       \
                                          largest);                                                \
            barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);                                   \
        } while ((unit += ITEMS >> product.part_bits) < product.units);                            \
    }

KERNEL sequence(JOB_PARAMETERS, int step_count, local Weight *resident) {
    local Number scratch[SLICED_SCRATCH(SEQUENCE_ROWS)];
    local uint largest[SEQUENCE_ROWS];
    Job job = JOB;
#ifdef RESIDENT
    for (int at = get_local_id(0); at < job.table[WEIGHT_COUNT]; at += ITEMS)
        resident[at] = weights_of(&job)[at];
    barrier(CLK_LOCAL_MEM_FENCE);
    local const Weight *weights = resident;
#else
    global const Weight *weights = weights_of(&job);
#endif
    const int first_row = get_group_id(0) * SEQUENCE_ROWS;
    do {
        FOR_EACH_STAGE(RUN_STAGE)
    } while (++job.step != step + step_count);
}
