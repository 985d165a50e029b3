// The work between the layers' passes. Unless it says otherwise, a kernel has an item for each unit
// of each position.

// An id outside the table, which only a tensor on the device can bring here, gives NaN.
KERNEL look_up(global const int *tokens, long token_offset, global const float *table,
               long table_offset, global float *output, long output_offset,
               global const int *lengths, Extent extent, int width, int vocabulary) {
    if (get_global_id(0) >= extent.steps * extent.batch * width) return;
    const int at = get_global_id(0);
    float value = 0;
    if (!is_padding(lengths, extent, at / width)) {
        const int token = tokens[token_offset + at / width];
        value = token >= 0 && token < vocabulary ? table[table_offset + token * width + at % width]
                                                 : NAN;
    }
    output[output_offset + at] = value;
}

// An item for each unit of each row. A row that does not end among these steps is left alone.
KERNEL pick_last_steps(global const float *sequence, global float *picked,
                       global const int *lengths, Extent extent, int width) {
    if (get_global_id(0) >= extent.batch * width) return;
    const int at = get_global_id(0);
    const int last = length_of(lengths, extent, at / width) - 1;
    if (last >= 0 && last < extent.steps) picked[at] = sequence[last * extent.batch * width + at];
}

KERNEL spread_last_steps(global const float *picked, global float *sequence,
                         global const int *lengths, Extent extent, int width) {
    if (get_global_id(0) >= extent.steps * extent.batch * width) return;
    const int at = get_global_id(0);
    const int in_step = at % (extent.batch * width);
    const int last = length_of(lengths, extent, in_step / width) - 1;
    sequence[at] = at / (extent.batch * width) == last ? picked[in_step] : 0;
}

// As in base/random.hpp.
INLINE ulong random_bits(ulong key, ulong index) {
    ulong bits = key + (index + 1) * 0x9e3779b97f4a7c15UL;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9UL;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebUL;
    return bits ^ (bits >> 31);
}

KERNEL drop_out(global float *sequence, Extent extent, int width, ulong layer_key, ulong threshold,
                float scale) {
    if (get_global_id(0) >= extent.steps * extent.batch * width) return;
    const int at = get_global_id(0);
    const ulong key =
        random_bits(random_bits(layer_key, at / width / extent.batch), at / width % extent.batch);
    sequence[at] *= random_bits(key, at % width) >> 32 < threshold ? 0 : scale;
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

KERNEL undo_softmax(global float *gradient, global const float *output, int width,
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

KERNEL undo_normalize_rows(global const float *input, global float *gradient,
                           global float *input_gradient, global const float *numbers, int weights,
                           float epsilon, global const int *lengths, Extent extent, int width) {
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
