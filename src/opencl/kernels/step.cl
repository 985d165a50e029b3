// The two kernels that run a stage once. Their groups are [rows][units][directions].
// This text is repeated for each stage.

KERNEL STAGE(sliced)(JOB_PARAMETERS) {
    local Number scratch[SLICED_SCRATCH(SLICED_ROWS)];
    local uint largest[SLICED_ROWS];
    const Job job = JOB;
    const Product product = STAGE(product)(&job);
    STAGE(multiply_sliced)
    (&job, &product, weights_of(&job), get_group_id(0) * SLICED_ROWS,
     get_group_id(1) * (ITEMS >> product.part_bits), scratch, largest);
}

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
