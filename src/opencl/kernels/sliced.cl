// A product for few rows, where only its depth has work enough for a device. Each slice of the
// group sums one part, for some units and ROWS rows, and reads each of its weights once.
//
// This text is repeated, with NAME and ROWS defined anew. The stage has defined GATES,
// STAGE(source_start) and STAGE(finish). The groups are [rows][units][directions].

KERNEL NAME(JOB_PARAMETERS) {
    local Number scratch[SLICED_SCRATCH(ROWS)] __attribute__((aligned(16)));
    local int starts[ROWS];
    local uint largest[ROWS];
    const Job job = JOB;
    const Product product = STAGE(product)(&job);
    const int item = get_local_id(0);
    const int unit_bits = ITEM_BITS - product.part_bits;
    const int unit_mask = (1 << unit_bits) - 1;
    const int slice = item >> unit_bits;
    const int first_row = get_group_id(0) * ROWS;
    const int first_unit = get_group_id(1) << unit_bits;
    const int own_unit = first_unit + (item & unit_mask);

    if (item < ROWS) {
        starts[item] =
            first_row + item < product.rows ? STAGE(source_start)(&job, first_row + item) : -1;
        largest[item] = 0;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
#if defined(DYNAMIC_CODES) || defined(STATIC_CODES)
    measure_row(&product, starts[item / (ITEMS / ROWS)], item % (ITEMS / ROWS), ITEMS / ROWS,
                &largest[item / (ITEMS / ROWS)]);
    barrier(CLK_LOCAL_MEM_FENCE);
#endif

    Number sums[ROWS * GATES];
#pragma unroll
    for (int at = 0; at < ROWS * GATES; ++at) sums[at] = 0;
    int done = 0;
    do {
        const int first_k = slice * product.part_depth + done;
        const int count = own_unit < product.units ? product.depth - first_k : 0;
        // The scratch holds a strip of each part: [ROWS][parts][STRIP].
#if READS_AHEAD
        // All of a strip's reads are under way before the first is needed.
        Number weights[GATES * STRIP];
#pragma unroll
        for (int at = 0; at < GATES * STRIP; ++at)
            weights[at] = at % STRIP < count
                              ? read_weight(&product, weights_of(&job), first_k + at % STRIP,
                                            at / STRIP, own_unit)
                              : 0;
        enum { strips = MOST_PARTS * STRIP, each = ROWS * strips / ITEMS };
        Number sources[each];
#pragma unroll
        for (int turn = 0; turn < each; ++turn) {
            const int2 own = share_of(&product, turn * ITEMS + item, ROWS, strips);
            sources[turn] = read_source(&product, starts[own.x],
                                        own.y / STRIP * product.part_depth + done + own.y % STRIP,
                                        &largest[own.x]);
        }
#pragma unroll
        for (int turn = 0; turn < each; ++turn) {
            const int2 own = share_of(&product, turn * ITEMS + item, ROWS, strips);
            scratch[own.x * SLICED_PITCH + own.y + own.y / STRIP * PART_GAP] = sources[turn];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
        for (int at = 0; at < ROWS * STRIP / 4; ++at)
            add_four(scratch + at % ROWS * SLICED_PITCH + slice * (STRIP + PART_GAP) +
                         at / ROWS * 4,
                     weights + at / ROWS * 4, STRIP, GATES, sums + at % ROWS * GATES);
#else
        for (int at = item; at < STRIP << product.part_bits; at += ITEMS) {
            const int k = at / STRIP * product.part_depth + done + at % STRIP;
            local Number *place = scratch + at + at / STRIP * PART_GAP;
#pragma unroll
            for (int row = 0; row < ROWS; ++row)
                place[row * SLICED_PITCH] = read_source(&product, starts[row], k, &largest[row]);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        local const Number *own_strip = scratch + slice * (STRIP + PART_GAP);
#pragma unroll 8
        for (int k = 0; k < min(count, STRIP); ++k) {
#pragma unroll
            for (int gate = 0; gate < GATES; ++gate) {
                const Number weight =
                    read_weight(&product, weights_of(&job), first_k + k, gate, own_unit);
#pragma unroll
                for (int row = 0; row < ROWS; ++row)
                    sums[row * GATES + gate] = multiply_add(own_strip[row * SLICED_PITCH + k], weight,
                                                            sums[row * GATES + gate]);
            }
        }
#endif
        barrier(CLK_LOCAL_MEM_FENCE);
    } while ((done += STRIP) < product.part_depth);

    done = 0;
    do {
        // Now it holds the parts' sums: [TURN_ROWS][GATES][parts][units].
#pragma unroll
        for (int at = 0; at < TURN_ROWS(ROWS) * GATES; ++at) scratch[at * ITEMS + item] = sums[at];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int at = item; at < TURN_ROWS(ROWS) << unit_bits; at += ITEMS) {
            const int row = at >> unit_bits;
            const int unit = first_unit + (at & unit_mask);
            if (first_row + done + row >= product.rows || unit >= product.units) continue;
            Total totals[GATES] = {0};
#pragma unroll 4
            for (int from = at & unit_mask; from < ITEMS; from += 1 << unit_bits) {
#pragma unroll
                for (int gate = 0; gate < GATES; ++gate)
                    totals[gate] += scratch[(row * GATES + gate) * ITEMS + from];
            }
            float values[GATES];
#pragma unroll
            for (int gate = 0; gate < GATES; ++gate)
                values[gate] = product_value(column_at(&product, gate, unit), totals[gate],
                                             &largest[done + row]);
            STAGE(finish)(&job, first_row + done + row, unit, values);
        }
#if ROWS > TURN_ROWS(ROWS)
        // The next rows move down, since an array indexed at run time would leave the registers.
#pragma unroll
        for (int at = TURN_ROWS(ROWS) * GATES; at < ROWS * GATES; ++at)
            sums[at - TURN_ROWS(ROWS) * GATES] = sums[at];
        barrier(CLK_LOCAL_MEM_FENCE);
#endif
    } while (ROWS > TURN_ROWS(ROWS) &&
             (done += TURN_ROWS(ROWS)) < min(ROWS, product.rows - first_row));
}
