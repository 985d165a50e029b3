// What all the kernels of a matrix product share: its types, and the order of its sums.
//
// The depth is cut into at most MOST_PARTS parts, each a whole number of STRIPs. A part is summed
// from 0 in the order of k, and the parts are then added in turn. Items can take the parts side by
// side or one after another, and get the same bits.

#if defined(F16_WEIGHTS)
typedef ushort Weight;
#define WIDEN(pointer) vload_half(0, (global const half *)(pointer))
#elif defined(BF16_WEIGHTS)
typedef ushort Weight;
#define WIDEN(pointer) widen_bf16(*(pointer))
#else
typedef WEIGHT_TYPE Weight;
#define WIDEN(pointer) ((Number) * (pointer))
#endif

#if defined(DYNAMIC_CODES) || defined(STATIC_CODES) || defined(GIVEN_CODES)
typedef int Number;
typedef long Total;
typedef int4 Number4;
#define as_number as_int
#define multiply_add mad24
#else
typedef float Number;
typedef float Total;
typedef float4 Number4;
#define as_number as_float
#define multiply_add times_plus
#endif

// rows x depth numbers of the source, times depth x (gates x units) weights
typedef struct {
    global const float *source;
    global const float *biases;      // [gates][units], like the next; or null
    global const float *code_values; // what an integer weight's code of 1 stands for
    int source_step;                 // from each k to the next
    int first_weight;
    int weight_step;
    int rows;
    int units;
    int depth;
    int part_depth;
    int part_bits; // log2 of the number of parts, rounded up
    // The depth may be several runs, each so long. For each, these are where it starts in
    // the source and in the weights.
    global const int *run_starts;
    int source_run;
    int weight_run;
} Product;

INLINE int in_source(const Product *product, int k) {
    if (product->run_starts == 0 || k < product->source_run) return k * product->source_step;
    return product->run_starts[k / product->source_run * 2] +
           k % product->source_run * product->source_step;
}

INLINE int in_weights(const Product *product, int k) {
    if (product->run_starts == 0 || k < product->weight_run) return k * product->weight_step;
    return product->run_starts[k / product->weight_run * 2 + 1] +
           k % product->weight_run * product->weight_step;
}

// Dynamic codes fill s8 with a row's largest magnitude, whose bits are `largest`.
INLINE float row_scale(uint largest) {
    return 127 / fmax(fmin(as_float(largest), FLT_MAX), 1e-30f);
}

INLINE uint magnitude_bits(float value) { return as_uint(value) & 0x7FFFFFFF; }

// `start` is the row's place in the source; a row of zeros has -1.
INLINE void measure_row(const Product *product, int start, int lane, int lanes,
                        local uint *largest) {
    uint most = 0;
    for (int k = lane; k < product->depth && start >= 0; k += lanes)
        most = max(most, magnitude_bits(product->source[start + in_source(product, k)]));
    if (most != 0) atomic_max(largest, most);
}

INLINE Number encoded(float value, local const uint *largest) {
#if defined(DYNAMIC_CODES)
    return (int)round_within(value * row_scale(*largest), -127, 127);
#elif defined(STATIC_CODES)
    // Less the middle code, whose product the host has put in the bias.
    return (int)round_within(value * DATA_SCALE + DATA_SHIFT, MIDDLE_CODE - 128,
                             MIDDLE_CODE + 127) -
           MIDDLE_CODE;
#else
    return value;
#endif
}

INLINE Number read_source(const Product *product, int start, int k, local const uint *largest) {
    return start >= 0 && k < product->depth
               ? encoded(product->source[start + in_source(product, k)], largest)
               : 0;
}

INLINE Number read_weight(const Product *product, global const Weight *weights, int k, int gate,
                          int unit) {
    return WIDEN(weights +
                 (product->first_weight + in_weights(product, k) + gate * product->units + unit));
}

// The row and the k of one of rows x depth numbers, so that neighbouring items read neighbours.
INLINE int2 share_of(const Product *product, uint at, uint rows, uint depth) {
    return product->source_step == 1 ? (int2)(at / depth, at % depth)
                                     : (int2)(at % rows, at / rows);
}

// Four more k's of one row, for columns whose weights lie `pitch` apart. One read brings all four.
INLINE void add_four(local const void *sources, const Number *weights, int pitch, int columns,
                     Number *sums) {
    const Number4 four = *(local const Number4 *)sources;
    const Number each[4] = {four.x, four.y, four.z, four.w};
#pragma unroll
    for (int at = 0; at < 4 * columns; ++at)
        sums[at % columns] = multiply_add(
            each[at / columns], weights[at % columns * pitch + at / columns], sums[at % columns]);
}

typedef struct {
    float bias;
    float code_value; // loaded only for integer weights
} Column;

INLINE Column column_at(const Product *product, int gate, int unit) {
    Column column = {product->biases != 0 ? product->biases[gate * product->units + unit] : 0, 0};
#if defined(DYNAMIC_CODES) || defined(STATIC_CODES) || defined(S16_WEIGHTS)
    column.code_value = product->code_values[gate * product->units + unit];
#endif
    return column;
}

INLINE float product_value(Column column, Total total, local const uint *largest) {
#if defined(DYNAMIC_CODES)
    const float code_value = isnan(as_float(*largest)) ? NAN : 1 / row_scale(*largest);
    return times_plus((float)total * column.code_value, code_value, column.bias);
#elif defined(STATIC_CODES)
    // No code stands for NaN, so a row is measured only to see whether it holds one.
    const float code_value = isnan(as_float(*largest)) ? NAN : 1 / DATA_SCALE;
    return times_plus((float)total * column.code_value, code_value, column.bias);
#elif defined(S16_WEIGHTS)
    return times_plus(total, column.code_value, column.bias);
#else
    return total + column.bias;
#endif
}

// A group's scratch holds first its operands, and then its sums: those of TURN_ROWS at a time. The
// gaps put what neighbouring items use into different banks.
#define TURN_ROWS(rows) (GATES == 1 ? (rows) : SLICED_ROWS)
#define SLICED_PITCH (MOST_PARTS * (STRIP + PART_GAP) + 4)
#define SLICED_SCRATCH(rows) max_constant((rows)*SLICED_PITCH, TURN_ROWS(rows) * GATES * ITEMS)
#define TILE_ROWS (SIDE * TILE_EACH)
#define SOURCE_PITCH (TILE_ROWS + 4)
#define TILED_SCRATCH                                                                              \
    max_constant(STRIP * (SOURCE_PITCH + TILE_COLUMNS), TILE_ROWS * TILE_COLUMNS)
#define max_constant(left, right) ((left) > (right) ? (left) : (right))
