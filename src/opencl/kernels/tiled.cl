// A product for many rows. The group is a square of SIDE x SIDE items, which brings a strip of both
// operands into local memory. Each item keeps TILE_EACH rows by COLUMNS_EACH columns in registers.
//
// This text is repeated for each stage, which has defined GATES, STAGE(source_start) and
// STAGE(finish).

#define UNITS_EACH max_constant(TILE_EACH / GATES, 1)
#define COLUMNS_EACH (UNITS_EACH * GATES)
#define TILE_UNITS (SIDE * UNITS_EACH)
#define TILE_COLUMNS (SIDE * COLUMNS_EACH) // [GATES][TILE_UNITS]

INLINE void STAGE(load_strips)(const Product *product, global const Weight *weights, int first_k,
                               int first_unit, local Number *sources, local Number *columns,
                               local const int *starts, local const uint *largest) {
    const int item = get_local_id(0);
    const bool along_k = product->source_step == 1; // neighbouring items read neighbouring numbers
#pragma unroll
    for (int turn = 0; turn < STRIP * TILE_ROWS / ITEMS; ++turn) {
        const int at = turn * ITEMS + item;
        const int row = along_k ? at / STRIP : at % TILE_ROWS;
        const int k = along_k ? at % STRIP : at / TILE_ROWS;
        sources[k * SOURCE_PITCH + row] =
            read_source(product, starts[row], first_k + k, &largest[row]);
    }
#pragma unroll
    for (int turn = 0; turn < STRIP * TILE_COLUMNS / ITEMS; ++turn) {
        const int at = turn * ITEMS + item;
        const int k = first_k + at / TILE_COLUMNS;
        const int gate = at % TILE_COLUMNS / TILE_UNITS;
        const int unit = first_unit + at % TILE_UNITS;
        columns[at] =
            k < product->depth && unit < product->units
                ? WIDEN(global, weights + product->first_weight + k * product->weight_step +
                                    gate * product->units + unit)
                : 0;
    }
}

INLINE void STAGE(multiply_tiled)(const Job *job, const Product *product,
                                  global const Weight *weights, int first_row, int first_unit,
                                  local Number *scratch, local int *starts, local uint *largest) {
    const int item = get_local_id(0);
    const int own_row = item / SIDE * TILE_EACH;
    const int own_column = item % SIDE * COLUMNS_EACH;
    local Number *sources = scratch;
    local Number *columns = scratch + STRIP * SOURCE_PITCH;

    if (item < TILE_ROWS) {
        starts[item] =
            first_row + item < product->rows ? STAGE(source_start)(job, first_row + item) : -1;
        largest[item] = 0;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
#if defined(DYNAMIC_CODES) || defined(STATIC_CODES)
    for (int row = own_row; row < own_row + TILE_EACH; ++row)
        measure_row(product, starts[row], item % SIDE, SIDE, &largest[row]);
    barrier(CLK_LOCAL_MEM_FENCE);
#endif

    Number sums[TILE_EACH * COLUMNS_EACH];
    Total totals[TILE_EACH * COLUMNS_EACH];
#pragma unroll
    for (int at = 0; at < TILE_EACH * COLUMNS_EACH; ++at) sums[at] = 0, totals[at] = 0;
    int done = 0;
    do {
        STAGE(load_strips)(product, weights, done, first_unit, sources, columns, starts, largest);
        barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll 4
        for (int k = 0; k < STRIP; ++k) {
#pragma unroll
            for (int at = 0; at < TILE_EACH * COLUMNS_EACH; ++at)
                sums[at] = multiply_add(sources[k * SOURCE_PITCH + own_row + at / COLUMNS_EACH],
                                        columns[k * TILE_COLUMNS + own_column + at % COLUMNS_EACH],
                                        sums[at]);
        }
        if ((done + STRIP) % product->part_depth == 0) {
#pragma unroll
            for (int at = 0; at < TILE_EACH * COLUMNS_EACH; ++at)
                totals[at] += sums[at], sums[at] = 0;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    } while ((done += STRIP) < product->depth);

    // Through local memory, a unit's gates reach one item, and the graph's code stands only once.
#pragma unroll
    for (int each = 0; each < COLUMNS_EACH; ++each) {
        const int place = own_column + each;
        const Column column = column_at(product, place / TILE_UNITS,
                                        min(first_unit + place % TILE_UNITS, product->units - 1));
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
        if (first_row + row >= product->rows || first_unit + unit >= product->units) continue;
        float values[GATES];
#pragma unroll
        for (int gate = 0; gate < GATES; ++gate)
            values[gate] = as_float(scratch[row * TILE_COLUMNS + gate * TILE_UNITS + unit]);
        STAGE(finish)(job, first_row + row, first_unit + unit, values);
    }
}
