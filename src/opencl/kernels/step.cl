// The kernels that run a stage once. Their groups are [rows][units][directions].
// This text is repeated for each stage.

#define SLICED_KERNEL(name, multiply, rows)                                                        \
    KERNEL name(JOB_PARAMETERS) {                                                                  \
        local Number scratch[SLICED_SCRATCH(rows)];                                                \
        local uint largest[rows];                                                                  \
        const Job job = JOB;                                                                       \
        const Product product = STAGE(product)(&job);                                              \
        multiply(&job, &product, weights_of(&job), get_group_id(0) * rows,                         \
                 get_group_id(1) * (ITEMS >> product.part_bits), scratch, largest);                \
    }

SLICED_KERNEL(STAGE(sliced), STAGE(multiply_sliced), SLICED_ROWS)
SLICED_KERNEL(STAGE(stacked), STAGE(multiply_stacked), STACKED_ROWS)

KERNEL STAGE(tiled)(JOB_PARAMETERS) {
    local Number scratch[TILED_SCRATCH];
    local int starts[TILE_ROWS];
    local uint largest[TILE_ROWS];
    const Job job = JOB;
    const Product product = STAGE(product)(&job);
    STAGE(multiply_tiled)
    (&job, &product, weights_of(&job), get_group_id(0) * TILE_ROWS, get_group_id(1) * TILE_UNITS,
     scratch, starts, largest);
}
