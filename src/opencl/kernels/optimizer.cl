// The optimizer's step, over all of a plan's weights at once.

// As in runtime/training_backend.hpp.
typedef struct {
    uchar is_adaptive;
    float gradient_scale, coupled_decay, first_decay, first_gain, second_decay, second_gain;
    float kept, rate, root_scale, epsilon;
} Descent;

typedef struct {
    float weight, first, second;
} Stepped;

INLINE Stepped step_at(global const float *weights, global const float *gradients,
                       global const float *moments, int count, Descent step, int at) {
    const float slope = step.gradient_scale * gradients[at] + step.coupled_decay * weights[at];
    Stepped next = {0, step.first_decay * moments[at] + step.first_gain * slope, 0};
    float move = next.first;
    if (step.is_adaptive != 0) {
        next.second = step.second_decay * (moments + count)[at] + step.second_gain * slope * slope;
        move /= step.root_scale * sqrt(next.second) + step.epsilon;
    }
    next.weight = step.kept * weights[at] - step.rate * move;
    return next;
}

KERNEL descend(global float *weights, global const float *gradients, global float *moments,
               int count, Descent step, int first, int size) {
    if (get_global_id(0) >= size) return;
    const int at = first + get_global_id(0);
    const Stepped next = step_at(weights, gradients, moments, count, step, at);
    weights[at] = next.weight;
    moments[at] = next.first;
    if (step.is_adaptive != 0) (moments + count)[at] = next.second;
}

INLINE float magnitude_of(float value) { return isnan(value) ? INFINITY : fabs(value); }

// Each group gives the StepOutcome of its share of the `size` weights from `first` on.
KERNEL try_step(global const float *weights, global const float *gradients,
                global const float *moments, int count, Descent step, int first, int size,
                global float *outcomes) {
    local float scratch[ITEMS];
    const int at = first + min(get_global_id(0), (size_t)size - 1);
    const Stepped next = step_at(weights, gradients, moments, count, step, at);
    const float move =
        step.is_adaptive != 0 ? next.first / (sqrt(next.second) + step.epsilon) : next.first;
    const float largest_weight = largest_in_group(magnitude_of(next.weight), scratch);
    const float largest_move = largest_in_group(magnitude_of(move), scratch);
    if (get_local_id(0) == 0) {
        outcomes += 2 * get_group_id(0);
        outcomes[0] = largest_weight, outcomes[1] = largest_move;
    }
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

// What rounding takes from a square. Halves of 12 bits multiply exactly, so this needs no fma.
INLINE float lost_in_square(float value) {
    const float high = as_float(as_uint(value) & 0xFFFFF000);
    const float low = value - high;
    return high * high - value * value + 2 * high * low + low * low;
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
        add_exactly(&total, share * share, lost_in_square(share));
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
