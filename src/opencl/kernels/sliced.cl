// A product for few rows, where only its depth has work enough for a device. Each slice of the
// group sums one part, for some units and ROWS rows, and reads each of its weights once.
//
// This text is repeated, with MULTIPLY, ROWS and the weights' SPACE defined anew. The stage has
// defined GATES, STAGE(source_start) and STAGE(finish).

INLINE void MULTIPLY(const Job *job, const Product *product, SPACE const Weight *weights,
                     int first_row, int first_unit, local Number *scratch, local uint *largest) {
    const int item = get_local_id(0);
    const int unit_bits = ITEM_BITS - product->part_bits;
    const int unit_mask = (1 << unit_bits) - 1;
    const int slice = item >> unit_bits;
    const int own_unit = first_unit + (item & unit_mask);

    int starts[ROWS];
#pragma unroll
    for (int row = 0; row < ROWS; ++row)
        starts[row] =
            first_row + row < product->rows ? STAGE(source_start)(job, first_row + row) : -1;
#if defined(DYNAMIC_CODES) || defined(STATIC_CODES)
    if (item < ROWS) largest[item] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
    for (int row = 0; row < ROWS; ++row)
        measure_row(product, starts[row], item, ITEMS, &largest[row]);
    barrier(CLK_LOCAL_MEM_FENCE);
#endif

    Number sums[ROWS * GATES];
#pragma unroll
    for (int at = 0; at < ROWS * GATES; ++at) sums[at] = 0;
    int done = 0;
    do {
        // The scratch holds a strip of each part: [parts][STRIP][ROWS].
        for (int at = item; at < STRIP << product->part_bits; at += ITEMS) {
            const int k = at / STRIP * product->part_depth + done + at % STRIP;
#pragma unroll
            for (int row = 0; row < ROWS; ++row)
                scratch[at * ROWS + row] = read_source(product, starts[row], k, &largest[row]);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        const int first_k = slice * product->part_depth + done;
        const int count = own_unit < product->units ? min(STRIP, product->depth - first_k) : 0;
#pragma unroll 8
        for (int k = 0; k < count; ++k) {
            SPACE const Weight *line =
                weights + product->first_weight + (first_k + k) * product->weight_step + own_unit;
#pragma unroll
            for (int gate = 0; gate < GATES; ++gate) {
                const Number weight = WIDEN(SPACE, line + gate * product->units);
#pragma unroll
                for (int row = 0; row < ROWS; ++row)
                    sums[row * GATES + gate] =
                        multiply_add(scratch[(slice * STRIP + k) * ROWS + row], weight,
                                     sums[row * GATES + gate]);
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    } while ((done += STRIP) < product->part_depth);

    done = 0;
    do {
        // Now it holds the parts' sums: [TURN_ROWS][GATES][parts][units].
#pragma unroll
        for (int at = 0; at < TURN_ROWS(ROWS) * GATES; ++at) scratch[at * ITEMS + item] = sums[at];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int at = item; at < TURN_ROWS(ROWS) << unit_bits; at += ITEMS) {
            const int row = at >> unit_bits;
            const int unit = first_unit + (at & unit_mask);
            if (first_row + done + row >= product->rows || unit >= product->units) continue;
            float values[GATES];
#pragma unroll
            for (int gate = 0; gate < GATES; ++gate) {
                Total total = 0;
                for (int from = at & unit_mask; from < ITEMS; from += 1 << unit_bits)
                    total += scratch[(row * GATES + gate) * ITEMS + from];
                values[gate] =
                    product_value(column_at(product, gate, unit), total, &largest[done + row]);
            }
            STAGE(finish)(job, first_row + done + row, unit, values);
        }
#if ROWS > SLICED_ROWS
        // The next rows move down, since an array indexed at run time would leave the registers.
#pragma unroll
        for (int at = SLICED_ROWS * GATES; at < ROWS * GATES; ++at)
            sums[at - SLICED_ROWS * GATES] = sums[at];
        barrier(CLK_LOCAL_MEM_FENCE);
#endif
    } while (ROWS > SLICED_ROWS && (done += SLICED_ROWS) < min(ROWS, product->rows - first_row));
}

#undef MULTIPLY
#undef ROWS
#undef SPACE
