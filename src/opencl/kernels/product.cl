// What sliced.cl and tiled.cl share: the types of a matrix product, and the order of its sums.
//
// The depth is cut into at most MOST_PARTS parts, each a whole number of STRIPs. A part is summed
// from 0 in the order of k, and the parts are then added in turn. Items can take the parts side by
// side or one after another, and get the same bits.

#if defined(F16_WEIGHTS)
typedef ushort Weight;
#define WIDEN(space, pointer) vload_half(0, (space const half *)(pointer))
#elif defined(BF16_WEIGHTS)
typedef ushort Weight;
#define WIDEN(space, pointer) widen_bf16(*(pointer))
#else
typedef WEIGHT_TYPE Weight;
#define WIDEN(space, pointer) ((Number) * (pointer))
#endif

#if defined(DYNAMIC_CODES) || defined(STATIC_CODES)
typedef int Number;
typedef long Total;
#define as_number as_int
#define multiply_add mad24
#else
typedef float Number;
typedef float Total;
#define as_number as_float
#define multiply_add times_plus
#endif

// rows x depth numbers of the source, times depth x (gates x units) weights
typedef struct {
    global const float *source;
    global const float *biases;      // [gates][units], like the next
    global const float *code_values; // what an integer weight's code of 1 stands for
    int source_step;                 // from each k to the next
    int first_weight;
    int weight_step;
    int rows;
    int units;
    int depth;
    int part_depth;
    int part_bits; // log2 of the number of parts, rounded up
} Product;

// Dynamic codes fill s8 with a row's largest magnitude, whose bits are `largest`.
INLINE float row_scale(uint largest) {
    return 127 / fmax(fmin(as_float(largest), FLT_MAX), 1e-30f);
}

// `start` is the row's place in the source; a row of zeros has -1.
INLINE void measure_row(const Product *product, int start, int lane, int lanes,
                        local uint *largest) {
    uint most = 0;
    for (int k = lane; k < product->depth && start >= 0; k += lanes)
        most = max(most, as_uint(product->source[start + k * product->source_step]) & 0x7FFFFFFF);
    if (most != 0) atomic_max(largest, most);
}

INLINE Number read_source(const Product *product, int start, int k, local const uint *largest) {
    if (start < 0 || k >= product->depth) return 0;
    const float value = product->source[start + k * product->source_step];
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

typedef struct {
    float bias;
    float code_value; // loaded only for integer weights
} Column;

INLINE Column column_at(const Product *product, int gate, int unit) {
    Column column = {product->biases[gate * product->units + unit], 0};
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

// A group's scratch holds first its operands, and then its sums: SLICED_ROWS of them at a time.
#define TURN_ROWS(rows) ((rows) < SLICED_ROWS ? (rows) : SLICED_ROWS)
#define SLICED_SCRATCH(rows)                                                                       \
    max_constant((rows)*STRIP * MOST_PARTS, TURN_ROWS(rows) * MOST_GATES * ITEMS)
#define TILE_ROWS (SIDE * TILE_EACH)
#define SOURCE_PITCH (TILE_ROWS + 4) // so that a row's k's fall into different banks
#define MOST_TILE_COLUMNS (SIDE * max_constant(TILE_EACH, MOST_GATES))
#define TILED_SCRATCH                                                                              \
    max_constant(STRIP * (SOURCE_PITCH + MOST_TILE_COLUMNS), TILE_ROWS * MOST_TILE_COLUMNS)
#define max_constant(left, right) ((left) > (right) ? (left) : (right))
