// An item takes one turn of an instruction's loops. The host defines ARRAYS and BODY.

// `depth` is [runs] [a run's length] [the source's step] [the weights' step], and then for each run
// where it starts in the source and in the weights.
INLINE float product(global const float *source, global const float *weights,
                     global const int *depth) {
    const int length = depth[1], source_step = depth[2], weight_step = depth[3];
    float sum = 0;
    for (int run = 0; run < depth[0]; ++run) {
        global const float *left = source + depth[4 + 2 * run];
        global const float *right = weights + depth[5 + 2 * run];
        for (int k = 0; k < length; ++k)
            sum = times_plus(left[k * source_step], right[k * weight_step], sum);
    }
    return sum;
}

// These two pass on a NaN.
INLINE float smaller(float a, float b) { return a < b || isnan(a) ? a : b; }
INLINE float larger(float a, float b) { return a > b || isnan(a) ? a : b; }

// Folds one piece of a row. `row` is [the kind] [a piece's length] [the row's length] [its step].
INLINE float fold(global const float *piece, int index, global const int *row) {
    enum { SUM, PRODUCT, MINIMUM }; // as in graph::Reduce
    const int kind = row[0], length = min(row[1], row[2] - index * row[1]), step = row[3];
    float total = *piece;
    for (int at = 1; at < length; ++at) {
        const float next = piece[at * step];
        total = kind == SUM       ? total + next
                : kind == PRODUCT ? total * next
                : kind == MINIMUM ? smaller(total, next)
                                  : larger(total, next);
    }
    return total;
}

INLINE float rounded_to_f16(float value) {
    ushort bits;
    vstore_half_rte(value, 0, (half *)&bits);
    return vload_half(0, (const half *)&bits);
}

INLINE float rounded_to_bf16(float value) { return widen_bf16(narrow_to_bf16(value)); }

KERNEL each_turn(global const int *table, long start, int turns, ARRAYS) {
    if (get_global_id(0) >= turns) return;
    int at[VIEWS];
    global const int *own = locate(table + start, get_global_id(0), at);
    BODY
}
