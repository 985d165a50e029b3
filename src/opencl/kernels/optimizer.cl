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

// Each group gives a scale, and the sum of its squares over that scale's. A device may lack
// doubles, and plain squares would overflow.
KERNEL sum_squares(global const float *values, int count, global float2 *results) {
    local float scratch[ITEMS];
    float most = FLT_MIN;
    for (size_t at = get_global_id(0); at < count; at += get_global_size(0))
        most = fmax(most, fabs(values[at]));
    most = largest_in_group(most, scratch);
    float total = 0;
    for (size_t at = get_global_id(0); at < count; at += get_global_size(0)) {
        const float share = values[at] / most;
        total += share * share;
    }
    total = sum_over_group(total, scratch);
    if (get_local_id(0) == 0) results[get_group_id(0)] = (float2)(most, total);
}
