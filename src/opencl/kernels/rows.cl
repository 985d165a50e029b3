// The program's Gather and RowFunction. Unless it says otherwise, a kernel has an item for each
// unit of each position.

enum { SAME, LAST_STEP, AT_LAST_STEP, TOKEN, NONE }; // as Gather::Index

// For the last step it has an item for each unit of each row, and leaves alone a row that ends in
// another chunk. An id outside the table, which only a tensor on the device can bring, gives NaN.
KERNEL gather(global const float *from, long from_offset, int from_stride, global float *to,
              long to_offset, int to_stride, global const float *table, long table_offset,
              int table_rows, global const int *lengths, Extent extent, int width, int index,
              int adds) {
    if (get_global_id(0) >= (index == LAST_STEP ? 1 : extent.steps) * extent.batch * width) return;
    const int position = (int)get_global_id(0) / width;
    const int unit = (int)get_global_id(0) % width;
    const int row = position % extent.batch;
    const int length = length_of(lengths, extent, row);
    if (index == LAST_STEP && (length > extent.steps || (length <= 0 && extent.first_step != 0)))
        return;
    const int step = position / extent.batch;
    const long source_step = index == LAST_STEP ? length - 1 : step;
    const bool exists = index != NONE && step < length &&
                        (index != AT_LAST_STEP || step == length - 1);
    float value = 0;
    if (exists) {
        const long source_row = index == AT_LAST_STEP ? row : source_step * extent.batch + row;
        global const float *source = from + from_offset + source_row * from_stride;
        if (index == TOKEN) {
            const int token = *(global const int *)source;
            value =
                token >= 0 && token < table_rows ? table[table_offset + token * width + unit] : NAN;
        } else {
            value = source[unit];
        }
    }
    global float *target = to + to_offset + position * to_stride + unit;
    *target = adds != 0 ? *target + value : value;
}

// As in base/random.hpp.
INLINE ulong random_bits(ulong key, ulong index) {
    ulong bits = key + (index + 1) * 0x9e3779b97f4a7c15UL;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9UL;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebUL;
    return bits ^ (bits >> 31);
}

KERNEL drop_out(global float *sequence, long offset, int stride, Extent extent, int width,
                int first_unit, ulong layer_key, ulong threshold, float scale) {
    if (get_global_id(0) >= extent.steps * extent.batch * width) return;
    const int at = get_global_id(0);
    const ulong key =
        random_bits(random_bits(layer_key, at / width / extent.batch), at / width % extent.batch);
    sequence[offset + at / width * stride + at % width] *=
        random_bits(key, first_unit + at % width) >> 32 < threshold ? 0 : scale;
}

// The rest have a group for each position.
KERNEL softmax(global float *sequence, long offset, global const int *lengths, Extent extent,
               int width, int takes_logarithm) {
    local float scratch[ITEMS];
    global float *row = sequence + offset + get_group_id(0) * width;
    float most = -INFINITY;
    for (int at = get_local_id(0); at < width; at += ITEMS) most = fmax(most, row[at]);
    most = largest_in_group(most, scratch);
    float total = 0;
    for (int at = get_local_id(0); at < width; at += ITEMS) total += exp(row[at] - most);
    total = sum_over_group(total, scratch);
    const bool padding = is_padding(lengths, extent, get_group_id(0));
    for (int at = get_local_id(0); at < width; at += ITEMS)
        row[at] = padding                ? 0
                  : takes_logarithm != 0 ? row[at] - most - log(total)
                                         : exp(row[at] - most) / total;
}

// One that has underflowed counts as the least normal float, as in the cross-entropy.
INLINE float probability(float output) { return output < FLT_MIN ? FLT_MIN : output; }

KERNEL softmax_gradient(global float *gradient, global const float *output, int width,
                        int takes_logarithm) {
    local float scratch[ITEMS];
    gradient += get_group_id(0) * width;
    output += get_group_id(0) * width;
    float total = 0;
    for (int at = get_local_id(0); at < width; at += ITEMS)
        total += takes_logarithm != 0 ? gradient[at] : gradient[at] * probability(output[at]);
    total = sum_over_group(total, scratch);
    for (int at = get_local_id(0); at < width; at += ITEMS)
        gradient[at] = takes_logarithm != 0 ? gradient[at] - exp(output[at]) * total
                                            : probability(output[at]) * (gradient[at] - total);
}

// A row's number at `at` is standardized as ((row[at] - origin) - mean) * scale. Measuring from one
// of the row's own numbers keeps a large offset that they share out of the sums.
typedef struct {
    float origin, mean, scale;
} Spread;

INLINE Spread spread_of(global const float *row, int width, float epsilon, local float *scratch) {
    Spread spread = {row[0], 0, 0};
    float total = 0;
    for (int at = get_local_id(0); at < width; at += ITEMS) total += row[at] - spread.origin;
    spread.mean = sum_over_group(total, scratch) / width;
    total = 0;
    for (int at = get_local_id(0); at < width; at += ITEMS) {
        const float deviation = row[at] - spread.origin - spread.mean;
        total += deviation * deviation;
    }
    spread.scale = 1 / sqrt(sum_over_group(total, scratch) / width + epsilon);
    return spread;
}

INLINE float standardized(Spread spread, float value) {
    return (value - spread.origin - spread.mean) * spread.scale;
}

INLINE float weighted(global const float *numbers, int weights, int at, float value) {
    return weights < 0 ? value : value * numbers[weights + at];
}

KERNEL normalize_rows(global const float *input, long input_offset, global float *output,
                      long output_offset, global const float *numbers, int weights, int bias,
                      float epsilon, global const int *lengths, Extent extent, int width) {
    local float scratch[ITEMS];
    input += input_offset + get_group_id(0) * width;
    output += output_offset + get_group_id(0) * width;
    const Spread spread = spread_of(input, width, epsilon, scratch);
    const bool padding = is_padding(lengths, extent, get_group_id(0));
    for (int at = get_local_id(0); at < width; at += ITEMS)
        output[at] = padding ? 0
                             : weighted(numbers, weights, at, standardized(spread, input[at])) +
                                   (bias < 0 ? 0 : numbers[bias + at]);
}

KERNEL normalization_gradient(global const float *input, global float *gradient,
                              global float *input_gradient, global const float *numbers,
                              int weights, float epsilon, global const int *lengths, Extent extent,
                              int width) {
    local float scratch[ITEMS];
    input += get_group_id(0) * width;
    gradient += get_group_id(0) * width;
    input_gradient += get_group_id(0) * width;
    const Spread spread = spread_of(input, width, epsilon, scratch);
    float mean = 0;
    float slope = 0;
    for (int at = get_local_id(0); at < width; at += ITEMS) {
        const float own = weighted(numbers, weights, at, gradient[at]);
        mean += own;
        slope += own * standardized(spread, input[at]);
    }
    mean = sum_over_group(mean, scratch) / width;
    slope = sum_over_group(slope, scratch) / width;
    const bool padding = is_padding(lengths, extent, get_group_id(0));
    for (int at = get_local_id(0); at < width; at += ITEMS) {
        const float value = standardized(spread, input[at]);
        const float own = weighted(numbers, weights, at, gradient[at]);
        input_gradient[at] = padding ? 0 : (own - mean - slope * value) * spread.scale;
        gradient[at] = padding ? 0 : gradient[at] * value;
    }
}
