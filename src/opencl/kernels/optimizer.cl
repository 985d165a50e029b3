// The optimizer's step, over all of a plan's weights at once.

// As in runtime/training_backend.hpp.
typedef struct {
    uchar is_adaptive;
    float gradient_scale, coupled_decay, first_decay, first_gain, second_decay, second_gain;
    float kept, rate, root_scale, epsilon;
} Descent;

KERNEL descend(global float *weights, global const float *gradients, global float *moments,
               int count, Descent step) {
    if (get_global_id(0) >= count) return;
    const int at = get_global_id(0);
    const float slope = step.gradient_scale * gradients[at] + step.coupled_decay * weights[at];
    float move = moments[at] = step.first_decay * moments[at] + step.first_gain * slope;
    if (step.is_adaptive != 0) {
        global float *second = moments + count + at;
        *second = step.second_decay * *second + step.second_gain * slope * slope;
        move /= step.root_scale * sqrt(*second) + step.epsilon;
    }
    weights[at] = step.kept * weights[at] - step.rate * move;
}

// A device may lack doubles, so a sum is held as a float and what its rounding has lost.
typedef struct {
    float rounded, lost;
} ExactSum;

INLINE void add_exactly(ExactSum *total, float rounded, float lost) {
    const float sum = total->rounded + rounded;
    const float taken = sum - total->rounded;
    lost = (total->rounded - (sum - taken)) + (rounded - taken) + (total->lost + lost);
    total->rounded = sum + lost;
    total->lost = lost - (total->rounded - sum);
}

// Each group gives the sum of the squares of its values over 2^exponent, which cannot overflow, and
// that exponent.
KERNEL sum_squares(global const float *values, int count, global float *results) {
    local float scratch[ITEMS];
    local ExactSum totals[ITEMS];
    float most = FLT_MIN;
    for (size_t at = get_global_id(0); at < count; at += get_global_size(0))
        most = fmax(most, fabs(values[at]));
    const int exponent = (as_int(largest_in_group(most, scratch)) >> 23) - 127;
    ExactSum total = {0, 0};
    for (size_t at = get_global_id(0); at < count; at += get_global_size(0)) {
        const float share = ldexp(values[at], -exponent);
        add_exactly(&total, share * share, fma(share, share, -(share * share)));
    }
    totals[get_local_id(0)] = total;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) {
        for (int item = 1; item < ITEMS; ++item)
            add_exactly(&total, totals[item].rounded, totals[item].lost);
        results += 3 * get_group_id(0);
        results[0] = total.rounded, results[1] = total.lost, results[2] = exponent;
    }
}
