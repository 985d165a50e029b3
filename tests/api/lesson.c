#include "lesson.h"

static const double tolerance = 5e-5;

static bool returns_one_step(const Lesson *lesson) {
    return lesson->flags & (RNN_LAST_STEP | RNN_FINAL_STATE);
}

static int64_t index_of(const Lesson *lesson, int64_t step, int64_t row) {
    return lesson->flags & RNN_BATCH_FIRST ? row * lesson->steps + step
                                           : step * lesson->batch + row;
}

int64_t output_count(const Lesson *lesson) {
    return (int64_t)(returns_one_step(lesson) ? 1 : lesson->steps) * lesson->batch *
           network_width(lesson->network);
}

static int64_t state_width(const Layer *layer, int which) {
    if (which == 0) return layer->cell ? side_width(layer) : 0;
    return has_cell_state(layer) ? layer->units : 0;
}

static int64_t state_count(const Lesson *lesson, int index, int which) {
    const Layer *layer = &lesson->network->layers[index];
    return state_width(layer, which) * side_count(layer) * lesson->batch;
}

static void add_variable(Lesson *lesson, Variable variable) {
    if (!variable.values) return;
    if (variable.key) variable.name = rnn_constant_name(variable.key);
    variable.offset = lesson->gradient_count;
    lesson->gradient_count += variable.count;
    lesson->variables[lesson->variable_count++] = variable;
}

static void spoil(float *values, int64_t index, int64_t width) {
    for (int64_t at = 0; at < width; at++) values[index * width + at] = NAN;
}

static void spoil_padding(Lesson *lesson) {
    const int64_t width = network_width(lesson->network);
    for (int row = 0; row < lesson->batch; row++) {
        if (lesson->flags & RNN_LAST_STEP && lesson->lengths[row] == 0)
            spoil(lesson->output_gradient, row, width);
        for (int step = lesson->lengths[row]; step < lesson->steps; step++) {
            const int64_t index = index_of(lesson, step, row);
            spoil(lesson->input, index, lesson->network->inputs);
            spoil(lesson->attention, index, 1);
            if (!returns_one_step(lesson)) spoil(lesson->output_gradient, index, width);
        }
    }
}

static void add_layer_variables(Lesson *lesson, int index) {
    const Layer *layer = &lesson->network->layers[index];
    for (int which = 0; which < 2; which++) {
        const int64_t count = state_count(lesson, index, which);
        if (count == 0) continue;
        if (random_below(3)) lesson->final_gradients[index][which] = random_floats(count, 1);
        if (lesson->flags & RNN_CONTINUE)
            lesson->initial_states[index][which] = random_floats(count, 1);
        add_variable(lesson, (Variable){NULL, index, 0, RNN_INITIAL_HIDDEN_GRADIENT + which,
                                        lesson->initial_states[index][which], count, 0});
    }
    for (int side = 0; side < side_count(layer); side++)
        for (int role = RNN_INPUT_WEIGHTS; role <= LAST_ROLE; role++)
            add_variable(lesson,
                         (Variable){NULL, index, side, role, WEIGHTS(&layer->sides[side], role),
                                    weight_count(layer, role), 0});
}

Lesson create_lesson(const Network *network, int steps, int batch, int flags) {
    const int64_t positions = (int64_t)steps * batch;
    Lesson lesson = {network, steps, batch, flags, .lengths = calloc(batch, sizeof(int32_t))};
    for (int row = 0; row < batch; row++)
        lesson.lengths[row] =
            flags & RNN_USE_LENGTHS && random_below(4) ? random_below(steps + 1) : steps;
    lesson.input = random_input(network, positions);
    lesson.attention = random_floats(positions, 1);
    for (int64_t at = 0; at < positions; at++) lesson.attention[at] = fabsf(lesson.attention[at]);
    lesson.output_gradient = random_floats(output_count(&lesson), 1);
    spoil_padding(&lesson);

    if (!network->layers[0].vocabulary)
        add_variable(&lesson, (Variable){"input", .values = lesson.input,
                                         .count = positions * network->inputs});
    if (uses_attention(network))
        add_variable(&lesson,
                     (Variable){"attention", .values = lesson.attention, .count = positions});
    for (int index = 0; index < network->layer_count; index++) add_layer_variables(&lesson, index);
    return lesson;
}

void free_lesson(Lesson *lesson) {
    for (int index = 0; index < MAX_LAYERS; index++) {
        for (int which = 0; which < 2; which++) {
            free(lesson->initial_states[index][which]);
            free(lesson->final_gradients[index][which]);
        }
    }
    free(lesson->output_gradient);
    free(lesson->attention);
    free(lesson->input);
    free(lesson->lengths);
}

/* ---- The library ---- */

static void set_states(const Lesson *lesson, rnn_session *session, int first_key,
                       float *const states[MAX_LAYERS][2]) {
    for (int index = 0; index < MAX_LAYERS; index++)
        for (int which = 0; which < 2; which++)
            if (states[index][which])
                OK(rnn_session_set_state(session, index, first_key + which, states[index][which],
                                         state_count(lesson, index, which)));
}

float *run_forward(const Lesson *lesson, rnn_session *session) {
    OK(rnn_session_reset(session, lesson->batch));
    set_states(lesson, session, RNN_HIDDEN, lesson->initial_states);
    OK(rnn_session_set_lengths(session, lesson->lengths, lesson->batch));
    return run_network(lesson->network, session, lesson->steps, lesson->batch, lesson->input,
                       lesson->attention, lesson->flags);
}

static void read_gradient(const Lesson *lesson, const rnn_session *session,
                          const Variable *variable, float *to) {
    float *guarded = guarded_allocate(variable->count);
    if (variable->values == lesson->attention)
        OK(rnn_session_get_attention_gradient(session, guarded, variable->count));
    else if (variable->key >= RNN_INITIAL_HIDDEN_GRADIENT)
        OK(rnn_session_get_state(session, variable->layer, variable->key, guarded,
                                 variable->count));
    else
        OK(rnn_session_get_gradient(session, variable->layer, variable->side, variable->key,
                                    RNN_PYTORCH, guarded, variable->count));
    memcpy(to, guarded, variable->count * sizeof *to);
    guarded_free(guarded, variable->count);
}

float *run_backward(const Lesson *lesson, rnn_session *session, const rnn_record *record,
                    int flags) {
    const bool has_input = !lesson->network->layers[0].vocabulary;
    const int64_t inputs = has_input ? lesson->variables[0].count : 0;
    const int64_t outputs = output_count(lesson);
    float *dx = guarded_allocate(inputs);
    float *dy = memcpy(guarded_allocate(outputs), lesson->output_gradient, outputs * sizeof *dy);
    set_states(lesson, session, RNN_FINAL_HIDDEN_GRADIENT, lesson->final_gradients);
    OK(record ? rnn_backward_record(session, record, dy, outputs, dx, inputs, flags)
              : rnn_backward(session, dy, outputs, dx, inputs, flags));
    assert_memory_equal(dy, lesson->output_gradient, outputs * sizeof *dy);

    float *gradients = non_null(calloc(lesson->gradient_count + 1, sizeof *gradients));
    memcpy(gradients, dx, inputs * sizeof *dx);
    for (int at = has_input ? 1 : 0; at < lesson->variable_count; at++)
        read_gradient(lesson, session, &lesson->variables[at],
                      gradients + lesson->variables[at].offset);
    guarded_free(dy, outputs);
    guarded_free(dx, inputs);
    return gradients;
}

float *run_lesson(const Lesson *lesson, rnn_session *session) {
    free(run_forward(lesson, session));
    return run_backward(lesson, session, NULL, 0);
}

/* ---- The reference ---- */

/* With `load`, copies the lesson's initial states in. Returns the states' part of the loss. */
static double visit_states(const Lesson *lesson, RowState *state, int64_t row, bool load) {
    double loss = 0;
    for (int index = 0; index < lesson->network->layer_count; index++) {
        const Layer *layer = &lesson->network->layers[index];
        for (int which = 0; which < 2; which++) {
            const int64_t width = state_width(layer, which);
            const float *given =
                (load ? lesson->initial_states : lesson->final_gradients)[index][which];
            double *values = (which ? state->cell : state->hidden)[index];
            for (int64_t at = 0; given && at < side_count(layer) * width; at++) {
                const float value = given[(at / width * lesson->batch + row) * width + at % width];
                if (load) values[at] = value;
                loss += values[at] * value;
            }
        }
    }
    return loss;
}

static double reference_row_loss(const Lesson *lesson, int64_t row) {
    const Network *network = lesson->network;
    const int64_t length = lesson->lengths[row];
    const int64_t width = network_width(network);
    double *input = calloc(length * network->inputs + 1, sizeof *input);
    double *attention = calloc(length + 1, sizeof *attention);
    for (int64_t step = 0; step < length; step++) {
        const int64_t index = index_of(lesson, step, row);
        attention[step] = lesson->attention[index];
        for (int k = 0; k < network->inputs; k++)
            input[step * network->inputs + k] = lesson->input[index * network->inputs + k];
    }
    RowState state = initial_row_state(network);
    visit_states(lesson, &state, row, true);
    double *output = reference_run(network, &state, (int)length, input, attention, lesson->flags);
    double loss = visit_states(lesson, &state, row, false);
    int64_t steps = length;
    if (returns_one_step(lesson)) steps = length > 0 || lesson->flags & RNN_FINAL_STATE;
    for (int64_t step = 0; step < steps; step++) {
        const int64_t index = returns_one_step(lesson) ? row : index_of(lesson, step, row);
        for (int64_t at = 0; at < width; at++)
            loss += output[step * width + at] * lesson->output_gradient[index * width + at];
    }
    free_row_state(&state);
    free(output);
    free(attention);
    free(input);
    return loss;
}

static double reference_loss(const Lesson *lesson) {
    double loss = 0;
    for (int row = 0; row < lesson->batch; row++) loss += reference_row_loss(lesson, row);
    return loss;
}

static double slope_towards(const Lesson *lesson, double loss, float *value, float nudge) {
    const float original = *value;
    if (isnan(original)) return 0;
    *value += nudge * fmaxf(1, fabsf(original));
    const double slope = (reference_loss(lesson) - loss) / ((double)*value - original);
    *value = original;
    return slope;
}

static double bound_for(const Variable *variable, const float *gradients) {
    double largest = 1;
    for (int64_t at = 0; at < variable->count; at++) {
        assert_true(isfinite(gradients[variable->offset + at]));
        largest = fmax(largest, fabsf(gradients[variable->offset + at]));
    }
    return tolerance * largest;
}

static void complain(const Variable *variable, int64_t at, double got, double wanted) {
    fail_msg("gradient %" PRId64 " of the %s of layer %d, direction %d, is %.9g; expected %.9g", at,
             variable->name, variable->layer, variable->side, got, wanted);
}

/* Takes an element from each of a dozen stretches, and the last. A corner of an activation may lie
 * just to one side of the point, and then the slope on the other side is the true one. */
void check_by_finite_differences(const Lesson *lesson, const float *gradients) {
    const double loss = reference_loss(lesson);
    for (int index = 0; index < lesson->variable_count; index++) {
        const Variable *variable = &lesson->variables[index];
        const double bound = bound_for(variable, gradients);
        const int stretch = (int)(variable->count + 11) / 12;
        for (int64_t first = 0; first < variable->count; first += stretch) {
            const int64_t at = first + stretch >= variable->count ? variable->count - 1
                                                                  : first + random_below(stretch);
            const double got = gradients[variable->offset + at];
            double wanted = slope_towards(lesson, loss, &variable->values[at], 0x1p-22F);
            if (!(fabs(got - wanted) <= bound))
                wanted = slope_towards(lesson, loss, &variable->values[at], -0x1p-22F);
            if (!(fabs(got - wanted) <= bound)) complain(variable, at, got, wanted);
        }
    }
}

void assert_gradients_close(const Lesson *lesson, const float *got, const float *wanted) {
    for (int index = 0; index < lesson->variable_count; index++) {
        const Variable *variable = &lesson->variables[index];
        const double bound = bound_for(variable, wanted);
        for (int64_t at = variable->offset; at < variable->offset + variable->count; at++)
            if (!(fabsf(got[at] - wanted[at]) <= bound))
                complain(variable, at - variable->offset, got[at], wanted[at]);
    }
}
