// One stage of kernels/sequence.cl. This text is repeated for each.
//
// A slab is a group's share of the stage's units, and a column is one gate of one of those. Each
// item holds the weights of one part of the depth, for COLUMNS columns.

#define PART_DEPTH STAGE(part_depth)
#define COLUMNS STAGE(columns)

INLINE void STAGE(hold)(const Job *job, int slab_index, int slabs, Number *held) {
    const Product product = STAGE(product)(job);
    const Slab slab = slab_of(product.units, slab_index, slabs);
    const int lanes = ITEMS / parts_of(&product, PART_DEPTH);
    const int first_k = get_local_id(0) / lanes * PART_DEPTH;
#pragma unroll
    for (int each = 0; each < COLUMNS; ++each) {
        const int column = each * lanes + (int)get_local_id(0) % lanes;
        const int gate = column / slab.pitch, unit = slab.first + column % slab.pitch;
        const int count = gate < GATES && unit < slab.last ? product.depth - first_k : 0;
        int at = product.first_weight + first_k * product.weight_step + gate * product.units + unit;
#pragma unroll
        for (int k = 0; k < PART_DEPTH; ++k, at += product.weight_step)
            held[each * PART_DEPTH + k] = k < count ? WIDEN(weights_of(job) + at) : 0;
    }
}

// Posts the state with which the launch starts, as if the step before had just written it.
INLINE void STAGE(post_state)(const Job *job, int slab_index, int slabs, int last_row) {
    if (!STAGE(is_carried)) return;
    const Product product = STAGE(product)(job);
    const Slab slab = slab_of(product.depth, slab_index, slabs);
    for (int at = get_local_id(0); at < (last_row - job->first_row) * slab.pitch; at += ITEMS) {
        const int row = job->first_row + at / slab.pitch, k = slab.first + at % slab.pitch;
        if (k < slab.last)
            post(job, job->step - 1, row, PLACE(STAGE(), k),
                 product.source[STAGE(source_start)(job, row) + k]);
    }
}

// Waits for the source of these rows, and brings it into local memory. Several reads are under way
// at once, since each takes as long as the rest of a step.
INLINE void STAGE(collect)(const Job *job, int depth, int first_row, int rows) {
    enum {
        in_a_row = (MOST_PARTS * PART_DEPTH + ITEMS - 1) / ITEMS,
        rows_at_once = max_constant(8 / in_a_row, 1)
    };
    const int step = job->step - STAGE(is_carried);
    for (int done = 0; done < rows; done += rows_at_once) {
        bool is_whole;
        do {
            ulong letters[rows_at_once * in_a_row];
#pragma unroll
            for (int at = 0; at < rows_at_once * in_a_row; ++at) {
                const int row = done + at / in_a_row, k = at % in_a_row * ITEMS + get_local_id(0);
                letters[at] = row < rows && k < depth
                                  ? *mailbox(job, step, first_row + row, PLACE(STAGE(), k))
                                  : letter(step, 0);
            }
            is_whole = true;
#pragma unroll
            for (int at = 0; at < rows_at_once * in_a_row; ++at) {
                const int row = done + at / in_a_row, k = at % in_a_row * ITEMS + get_local_id(0);
                is_whole &= letters[at] >> 32 == letter(step, 0) >> 32;
                if (row < rows && k < depth)
                    job->sources[row * SOURCES_WIDTH + PLACE(STAGE(), k)] =
                        as_float((uint)letters[at]);
            }
        } while (!is_whole);
    }
}

INLINE void STAGE(encode)(const Job *job, int depth, int rows, local uint *largest) {
#if defined(DYNAMIC_CODES) || defined(STATIC_CODES)
    largest[get_local_id(0)] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int row = 0; row < rows; ++row)
        for (int k = get_local_id(0); k < depth; k += ITEMS)
            atomic_max(&largest[row],
                       magnitude_bits(job->sources[row * SOURCES_WIDTH + PLACE(STAGE(), k)]));
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int row = 0; row < rows; ++row) {
        for (int k = get_local_id(0); k < depth; k += ITEMS) {
            local float *source = job->sources + row * SOURCES_WIDTH + PLACE(STAGE(), k);
            *source = as_float(encoded(*source, &largest[row]));
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
}

// An item finishes the same unit of the same row in every stage of its size. So what one stage
// stores for the next needs no barrier, unless it is a product's source.
INLINE void STAGE(take_turn)(const Job *job, int slab_index, int slabs, int first_row, int rows,
                             const Number *held, local Number *sums, local uint *largest) {
    const int item = get_local_id(0);
    const Product product = STAGE(product)(job);
    const Slab slab = slab_of(product.units, slab_index, slabs);
    const int parts = parts_of(&product, PART_DEPTH);
    const int lanes = ITEMS / parts;
    const int own_row = item / slab.pitch, own_unit = slab.first + item % slab.pitch;
    const bool finishes = own_row < rows && own_unit < slab.last;

    // These arrive while the product is taken.
    float inputs[STAGE(input_count)];
    Column columns[GATES];
    if (finishes) {
        STAGE(fetch)(job, first_row + own_row, own_unit, inputs);
#pragma unroll
        for (int gate = 0; gate < GATES; ++gate)
            columns[gate] = column_at(&product, gate, own_unit);
    }

    if (COLUMNS != 0) {
#ifdef IN_TEAMS
        STAGE(collect)(job, product.depth, first_row, rows);
        barrier(CLK_LOCAL_MEM_FENCE);
#endif
        STAGE(encode)(job, product.depth, rows, largest);
        const int part = item / lanes;
        for (int row = 0; row < (part < parts ? rows : 0); ++row) {
            Number own[max_constant(COLUMNS, 1)] = {0};
#pragma unroll
            for (int k = 0; k < PART_DEPTH; k += 4)
                add_four(job->sources + row * SOURCES_WIDTH + STAGE(source_place) +
                             part * (PART_DEPTH + PART_GAP) + k,
                         held + k, PART_DEPTH, COLUMNS, own);
#pragma unroll
            for (int each = 0; each < COLUMNS; ++each)
                sums[((row * parts + part) * COLUMNS + each) * lanes + item % lanes] = own[each];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    if (finishes) {
        Total totals[GATES] = {0};
        local const Number *own = sums + own_row * parts * COLUMNS * lanes + item % slab.pitch;
#pragma unroll
        for (int part = 0; part < MOST_PARTS; ++part) {
            if (COLUMNS == 0 || part == parts) break;
#pragma unroll
            for (int gate = 0; gate < GATES; ++gate)
                totals[gate] += own[part * COLUMNS * lanes + gate * slab.pitch];
        }
        float products[GATES];
#pragma unroll
        for (int gate = 0; gate < GATES; ++gate)
            products[gate] =
                COLUMNS != 0 ? product_value(columns[gate], totals[gate], &largest[own_row]) : 0;
        STAGE(conclude)(job, first_row + own_row, own_unit, inputs, products);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

#undef PART_DEPTH
#undef COLUMNS
