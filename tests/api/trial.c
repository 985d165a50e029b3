#include "trial.h"

Trial start_trial_on(const Network *network, const rnn_model *model, int isa, int threads) {
    return (Trial){network, create_session(model, isa, threads), 0, NULL};
}

Trial start_trial(const Network *network, int isa, int threads) {
    rnn_model *model = build_model(network);
    const Trial trial = start_trial_on(network, model, isa, threads);
    rnn_model_destroy(model);
    return trial;
}

void reset_reference(Trial *trial, int batch) {
    for (int row = 0; row < trial->batch; row++) free_row_state(&trial->rows[row]);
    free(trial->rows);
    trial->batch = batch;
    trial->rows = batch ? calloc(batch, sizeof *trial->rows) : NULL;
    for (int row = 0; row < batch; row++) trial->rows[row] = initial_row_state(trial->network);
}

void end_trial(Trial *trial) {
    reset_reference(trial, 0);
    rnn_session_destroy(trial->session);
}

static void check_state(const Trial *trial, int index, int which) {
    const Layer *layer = &trial->network->layers[index];
    const int64_t width = which == RNN_CELL ? layer->units : side_width(layer);
    const int64_t count = width * side_count(layer) * trial->batch;
    float *got = guarded_allocate(count);
    double *wanted = calloc(count, sizeof *wanted);
    for (int64_t d = 0; d < side_count(layer); d++) {
        for (int row = 0; row < trial->batch; row++) {
            const RowState *state = &trial->rows[row];
            memcpy(wanted + (d * trial->batch + row) * width,
                   (which == RNN_CELL ? state->cell : state->hidden)[index] + d * width,
                   width * sizeof *wanted);
        }
    }
    OK(rnn_session_get_state(trial->session, index, which, got, count));
    assert_close(rnn_constant_name(which), got, wanted, count);
    free(wanted);
    guarded_free(got, count);
}

void check_states(const Trial *trial) {
    for (int index = 0; index < trial->network->layer_count; index++) {
        if (trial->network->layers[index].cell) check_state(trial, index, RNN_HIDDEN);
        if (has_cell_state(&trial->network->layers[index])) check_state(trial, index, RNN_CELL);
    }
}

float *random_input(const Network *network, int64_t positions) {
    float *input = random_floats(positions * network->inputs, 1);
    for (int64_t at = 0; network->layers[0].vocabulary && at < positions; at++)
        input[at] = (float)random_below(network->layers[0].vocabulary);
    return input;
}

static bool returns_one_step(int flags) { return flags & (RNN_LAST_STEP | RNN_FINAL_STATE); }

float *run_network(const Network *network, rnn_session *session, int steps, int batch,
                   const float *input, const float *attention, int flags) {
    const int64_t positions = (int64_t)steps * batch;
    const int64_t input_count = positions * network->inputs;
    const int64_t output_count =
        (returns_one_step(flags) ? batch : positions) * network_width(network);
    void *given = guarded_allocate(input_count);
    float *output = guarded_allocate(output_count);
    if (uses_attention(network)) OK(rnn_session_set_attention(session, attention, positions));
    if (network->layers[0].vocabulary) {
        int32_t *tokens = given;
        for (int64_t at = 0; at < positions; at++)
            tokens[at] = isnan(input[at]) ? INT32_MIN : (int32_t)input[at];
        OK(rnn_execute_tokens(session, steps, batch, tokens, positions, output, output_count,
                              flags));
    } else {
        memcpy(given, input, input_count * sizeof *input);
        OK(rnn_execute(session, steps, batch, given, input_count, output, output_count, flags));
        assert_memory_equal(given, input, input_count * sizeof *input);
    }
    float *copy =
        memcpy(calloc(output_count + 1, sizeof *copy), output, output_count * sizeof *copy);
    guarded_free(output, output_count);
    guarded_free(given, input_count);
    return copy;
}

/* Where a row's steps lie in a call's arrays. */
typedef struct {
    int64_t first, stride;
    int length, steps;
} RowLayout;

/* Spoils the row's padding, and returns the reference's output for the rest. */
static double *run_reference_row(const Network *network, RowState *state, RowLayout row,
                                 float *input, float *attention, int flags) {
    const int64_t inputs = network->inputs;
    double *row_input = calloc(row.steps * inputs + 1, sizeof *row_input);
    double *row_attention = calloc(row.steps + 1, sizeof *row_attention);
    for (int64_t step = 0, at = row.first; step < row.steps; step++, at += row.stride) {
        const float spoilt = step < row.length ? 0 : NAN;
        row_attention[step] = attention[at] = fabsf(attention[at]) + spoilt;
        for (int k = 0; k < inputs; k++)
            row_input[step * inputs + k] = input[at * inputs + k] += spoilt;
    }
    double *output = reference_run(network, state, row.length, row_input, row_attention, flags);
    free(row_attention);
    free(row_input);
    return output;
}

void check_call(Trial *trial, int steps, int batch, int flags, const int32_t *lengths) {
    const Network *network = trial->network;
    const int64_t width = network_width(network);
    const int64_t positions = (int64_t)steps * batch;
    if (!(flags & RNN_CONTINUE) || trial->batch == 0) reset_reference(trial, batch);
    float *input = random_input(network, positions);
    float *attention = random_floats(positions, 1);
    double *wanted = calloc((positions + batch) * width, sizeof *wanted);

    for (int64_t row = 0; row < batch; row++) {
        const bool batch_first = flags & RNN_BATCH_FIRST;
        const RowLayout layout = {batch_first ? row * steps : row, batch_first ? 1 : batch,
                                  lengths ? lengths[row] : steps, steps};
        double *output =
            run_reference_row(network, &trial->rows[row], layout, input, attention, flags);
        if (returns_one_step(flags))
            memcpy(wanted + row * width, output, width * sizeof *output);
        else
            for (int64_t step = 0; step < layout.length; step++)
                memcpy(wanted + (layout.first + step * layout.stride) * width,
                       output + step * width, width * sizeof *output);
        free(output);
    }

    if (lengths) OK(rnn_session_set_lengths(trial->session, lengths, batch));
    float *got = run_network(network, trial->session, steps, batch, input, attention,
                             flags | (lengths ? RNN_USE_LENGTHS : 0));
    assert_close("output", got, wanted, (returns_one_step(flags) ? batch : positions) * width);
    check_states(trial);
    free(got);
    free(wanted);
    free(attention);
    free(input);
}

void check_ragged_call(Trial *trial, int steps, int batch, int flags) {
    int32_t *lengths = calloc(batch, sizeof *lengths);
    for (int row = 0; row < batch; row++)
        lengths[row] = random_below(4) ? random_below(steps + 1) : steps * random_below(2);
    check_call(trial, steps, batch, flags, lengths);
    free(lengths);
}

void check_network(Network *network) {
    FOR_EACH_ISA(isa) {
        Trial trial = start_trial(network, isa, 1);
        check_call(&trial, 5, 1, 0, NULL);
        check_call(&trial, 1, 1, RNN_CONTINUE, NULL);
        check_call(&trial, 3, 17, 0, NULL);
        check_ragged_call(&trial, 4, 17, RNN_CONTINUE | RNN_BATCH_FIRST);
        end_trial(&trial);
    }
    free_network(network);
}
