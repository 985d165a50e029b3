// A product for many rows. The group is a square of SIDE x SIDE items, which brings a strip of both
// operands into local memory. Each item keeps TILE_EACH rows by COLUMNS_EACH columns in registers.
//
// This text is repeated for each stage, which has defined GATES, STAGE(source_start) and
// STAGE(finish). The groups are [rows][units][directions].

#define UNITS_EACH max_constant(TILE_EACH / GATES, 1)
#define COLUMNS_EACH (UNITS_EACH * GATES)
#define TILE_UNITS (SIDE * UNITS_EACH)
#define TILE_COLUMNS (SIDE * COLUMNS_EACH) // [GATES][TILE_UNITS]
#define SOURCES_EACH (STRIP * TILE_ROWS / ITEMS)
#define WEIGHTS_EACH (STRIP * TILE_COLUMNS / ITEMS)
#define READ_STRIP                                                                                 \
    STAGE(read_strip)                                                                              \
    (&product, weights_of(&job), done, first_unit, starts, largest, next_sources, next_weights)

// Reads this item's share of a strip, which may wait in registers while the one before is multiplied.
INLINE void STAGE(read_strip)(const Product *product, global const Weight *weights, int first_k,
                              int first_unit, local const int *starts, local const uint *largest,
                              Number *next_sources, Number *next_weights) {
#pragma unroll
    for (int turn = 0; turn < SOURCES_EACH; ++turn) {
        const int2 own = share_of(product, turn * ITEMS + get_local_id(0), TILE_ROWS, STRIP);
        next_sources[turn] = read_source(product, starts[own.x], first_k + own.y, &largest[own.x]);
    }
#pragma unroll
    for (int turn = 0; turn < WEIGHTS_EACH; ++turn) {
        const uint at = turn * ITEMS + get_local_id(0);
        const int k = first_k + at / TILE_COLUMNS;
        const int unit = first_unit + at % TILE_UNITS;
        next_weights[turn] =
            k < product->depth && unit < product->units
                ? read_weight(product, weights, k, at % TILE_COLUMNS / TILE_UNITS, unit)
                : 0;
    }
}

KERNEL STAGE(tiled)(JOB_PARAMETERS) {
    local Number scratch[TILED_SCRATCH] __attribute__((aligned(16)));
    local int starts[TILE_ROWS];
    local uint largest[TILE_ROWS];
    const Job job = JOB;
    const Product product = STAGE(product)(&job);
    const int item = get_local_id(0);
    const int first_row = get_group_id(0) * TILE_ROWS;
    const int first_unit = get_group_id(1) * TILE_UNITS;
    const int own_row = item / SIDE * TILE_EACH;
    const int own_column = item % SIDE * COLUMNS_EACH;
    local Number *sources = scratch;
    local Number *columns = scratch + STRIP * SOURCE_PITCH;

    if (item < TILE_ROWS) {
        starts[item] =
            first_row + item < product.rows ? STAGE(source_start)(&job, first_row + item) : -1;
        largest[item] = 0;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
#if defined(DYNAMIC_CODES) || defined(STATIC_CODES)
    for (int row = own_row; row < own_row + TILE_EACH; ++row)
        measure_row(&product, starts[row], item % SIDE, SIDE, &largest[row]);
    barrier(CLK_LOCAL_MEM_FENCE);
#endif

    Number sums[TILE_EACH * COLUMNS_EACH];
    Total totals[TILE_EACH * COLUMNS_EACH];
#pragma unroll
    for (int at = 0; at < TILE_EACH * COLUMNS_EACH; ++at) sums[at] = 0, totals[at] = 0;
    Number next_sources[SOURCES_EACH], next_weights[WEIGHTS_EACH];
    int done = 0, part_end = product.part_depth;
    if (READS_AHEAD) READ_STRIP;
    do {
        if (!READS_AHEAD) READ_STRIP;
#pragma unroll
        for (int turn = 0; turn < SOURCES_EACH; ++turn) {
            const int2 own = share_of(&product, turn * ITEMS + item, TILE_ROWS, STRIP);
            sources[own.y * SOURCE_PITCH + own.x] = next_sources[turn];
        }
#pragma unroll
        for (int turn = 0; turn < WEIGHTS_EACH; ++turn)
            columns[turn * ITEMS + item] = next_weights[turn];
        barrier(CLK_LOCAL_MEM_FENCE);
        done += STRIP;
        if (READS_AHEAD) READ_STRIP;
#pragma unroll
        for (int k = 0; k < STRIP; ++k) {
#pragma unroll
            for (int at = 0; at < TILE_EACH * COLUMNS_EACH; ++at)
                sums[at] = multiply_add(sources[k * SOURCE_PITCH + own_row + at / COLUMNS_EACH],
                                        columns[k * TILE_COLUMNS + own_column + at % COLUMNS_EACH],
                                        sums[at]);
        }
        if (done == part_end) {
            part_end += product.part_depth;
#pragma unroll
            for (int at = 0; at < TILE_EACH * COLUMNS_EACH; ++at)
                totals[at] += sums[at], sums[at] = 0;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    } while (done < product.depth);

    // Through local memory, a unit's gates reach one item, and the graph's code stands only once.
#pragma unroll
    for (int each = 0; each < COLUMNS_EACH; ++each) {
        const int place = own_column + each;
        const Column column = column_at(&product, place / TILE_UNITS,
                                        min(first_unit + place % TILE_UNITS, product.units - 1));
#pragma unroll
        for (int row = 0; row < TILE_EACH; ++row) {
            const int at = row * COLUMNS_EACH + each;
            scratch[(own_row + row) * TILE_COLUMNS + place] =
                as_number(product_value(column, totals[at] + sums[at], &largest[own_row + row]));
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int at = item; at < TILE_ROWS * TILE_UNITS; at += ITEMS) {
        const int row = at / TILE_UNITS;
        const int unit = at % TILE_UNITS;
        if (first_row + row >= product.rows || first_unit + unit >= product.units) continue;
        float values[GATES];
#pragma unroll
        for (int gate = 0; gate < GATES; ++gate)
            values[gate] = as_float(scratch[row * TILE_COLUMNS + gate * TILE_UNITS + unit]);
        STAGE(finish)(&job, first_row + row, first_unit + unit, values);
    }
}
