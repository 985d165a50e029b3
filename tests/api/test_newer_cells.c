/* The cells that the reference lacks. bindings/python/tests compares a plain call of each with its
 * authors' code, and here every other way to call them must agree with a plain call. */
#include "network.h"

enum { STEPS = 6, ROWS = 3, WIDTH = 10, ROW = STEPS * WIDTH, ALL = ROWS * ROW };
static const int32_t lengths[ROWS] = {4, 0, STEPS};
static float *input; /* batch first */

#define FOR_EACH_CELL                                                                              \
    for (int cell = nth_cell(cell_count()); rnn_constant_name(cell); cell += sweep_stride())

static rnn_model *create_layer(int cell, int direction) {
    rnn_model *model = NULL;
    OK(rnn_model_create(WIDTH, &model));
    OK(rnn_model_add_recurrent(model, cell, WIDTH, 0, direction));
    if (cell == RNN_CELL_SLSTM)
        OK(rnn_model_set_layer_option(model, 0, RNN_ALL_DIRECTIONS, RNN_LAYER_HEADS, 2));
    if (cell == RNN_CELL_MAMBA)
        OK(rnn_model_set_layer_option(model, 0, RNN_ALL_DIRECTIONS, RNN_LAYER_STATE_SIZE, 3));
    OK(rnn_model_initialize_weights(model, cell));
    return model;
}

/* The cell in both directions, an older cell, a residual round the two, and a head. */
static rnn_model *create_stack(int cell) {
    rnn_model *model = create_layer(cell, RNN_BIDIRECTIONAL_SUM);
    OK(rnn_model_add_recurrent(model, RNN_CELL_LBR_GRU, WIDTH, 0, RNN_FORWARD));
    OK(rnn_model_add_residual(model, 2));
    OK(rnn_model_add_dense(model, WIDTH, RNN_LOG_SOFTMAX));
    OK(rnn_model_initialize_weights(model, cell));
    return model;
}

static void run(rnn_session *session, int steps, int rows, const float *from, float *to,
                int flags) {
    const int64_t count = (int64_t)steps * rows * WIDTH;
    const bool is_one_step = flags & (RNN_LAST_STEP | RNN_FINAL_STATE);
    if (flags & RNN_USE_LENGTHS) OK(rnn_session_set_lengths(session, lengths, rows));
    OK(rnn_execute(session, steps, rows, from, count, to,
                   is_one_step ? (int64_t)rows * WIDTH : count, flags | RNN_BATCH_FIRST));
}

static void assert_agree(int cell, const float *got, const float *wanted, int count) {
    double wide[ALL];
    for (int at = 0; at < count; at++) wide[at] = wanted[at];
    assert_close(rnn_constant_name(cell), got, wide, count);
}

static void fill_padding(float *array, float value) {
    for (int row = 0; row < ROWS; row++)
        for (int at = lengths[row] * WIDTH; at < ROW; at++) array[row * ROW + at] = value;
}

TEST(chunks_go_on_from_a_saved_state) {
    FOR_EACH_CELL {
        rnn_model *model = create_layer(cell, RNN_FORWARD);
        FOR_EACH_ISA(isa) {
            float whole[ROW];
            float pieces[ROW];
            char state[4096];
            int64_t size = 0;
            rnn_session *first = create_session(model, isa, 2);
            rnn_session *second = create_session(model, isa, 1);
            run(first, STEPS, 1, input, whole, 0);
            run(first, 1, 1, input, pieces, 0);
            run(first, 0, 1, input, pieces, RNN_CONTINUE);
            run(first, 1, 1, input + WIDTH, pieces + WIDTH, RNN_CONTINUE);
            OK(rnn_session_get_saved_bytes(first, 0, &size));
            assert_in_range(size, 1, sizeof state);
            OK(rnn_session_save_state(first, 0, state, size));
            OK(rnn_session_reset(second, 1));
            OK(rnn_session_restore_state(second, 0, state, size));
            const int done = 2 * WIDTH;
            run(second, STEPS - 2, 1, input + done, pieces + done, RNN_CONTINUE);
            assert_agree(cell, pieces, whole, ROW);
            rnn_session_destroy(first);
            rnn_session_destroy(second);
        }
        rnn_model_destroy(model);
    }
}

TEST(a_ragged_row_is_that_row_alone) {
    float ragged[ALL];
    memcpy(ragged, input, sizeof ragged);
    fill_padding(ragged, NAN);
    FOR_EACH_CELL {
        rnn_model *model = create_stack(cell);
        rnn_session *session = create_session(model, RNN_ISA_BEST, 2);
        float wanted[ALL] = {0};
        float got[ALL];
        for (int64_t row = 0; row < ROWS; row++)
            run(session, lengths[row], 1, input + row * ROW, wanted + row * ROW, 0);
        run(session, STEPS, ROWS, ragged, got, RNN_USE_LENGTHS);
        assert_agree(cell, got, wanted, ALL);
        run(session, STEPS, ROWS, ragged, got, RNN_USE_LENGTHS | RNN_LAST_STEP);
        for (int64_t row = 0; row < ROWS; row += 2)
            assert_agree(cell, got + row * WIDTH,
                         wanted + row * ROW + (int64_t)(lengths[row] - 1) * WIDTH, WIDTH);
        rnn_session_destroy(session);
        rnn_model_destroy(model);
    }
}

TEST(a_reserved_session_pads_smaller_calls_to_the_same_results) {
    const int all_flags[] = {0, RNN_USE_LENGTHS, RNN_LAST_STEP, RNN_FINAL_STATE};
    const int cells[] = {RNN_CELL_LN_GRU, RNN_CELL_MAMBA};
    for (int at = 0; at < COUNT(cells); at++) {
        rnn_model *model = create_layer(cells[at], RNN_BIDIRECTIONAL_SUM);
        OK(rnn_model_add_recurrent(model, RNN_CELL_LBR_GRU, WIDTH, 0, RNN_FORWARD));
        OK(rnn_model_initialize_weights(model, 1));
        rnn_session *plain = create_session(model, RNN_ISA_BEST, 1);
        rnn_session *reserved = create_session(model, RNN_ISA_BEST, 1);
        OK(rnn_session_reserve(reserved, STEPS + 1, ROWS + 1));
        float *longer = random_floats(40L * ROW, 1);
        run(reserved, 40 * STEPS, 1, longer, longer, 0);
        free(longer);
        for (int call = 0; call < COUNT(all_flags); call++) {
            const int flags = all_flags[call];
            const int steps = call == 1 ? STEPS : 3;
            float outputs[2][ALL] = {0};
            run(plain, steps, ROWS, input, outputs[0], flags);
            run(reserved, steps, ROWS, input, outputs[1], flags);
            assert_agree(cells[at], outputs[1], outputs[0], ALL);
            for (int layer = 0; layer < 2; layer++) {
                const int64_t count =
                    QUERY(rnn_model_query_layer, model, layer, RNN_LAYER_HIDDEN_STATE_SIZE) * ROWS *
                    (layer == 0 ? 2 : 1);
                float states[2][2 * ALL];
                OK(rnn_session_get_state(plain, layer, RNN_HIDDEN, states[0], count));
                OK(rnn_session_get_state(reserved, layer, RNN_HIDDEN, states[1], count));
                assert_true(decibels(states[1], states[0], count) > 100);
            }
        }
        rnn_session_destroy(plain);
        rnn_session_destroy(reserved);
        rnn_model_destroy(model);
    }
}

static void reverse_steps(const float *from, float *to) {
    for (int at = 0; at < ROW; at++) to[at] = from[(STEPS - 1 - at / WIDTH) * WIDTH + at % WIDTH];
}

TEST(the_reverse_direction_reads_the_steps_backwards) {
    FOR_EACH_CELL {
        float backwards[ROW];
        float outputs[2][ROW];
        reverse_steps(input, backwards);
        for (int is_reverse = 0; is_reverse < 2; is_reverse++) {
            rnn_model *model = create_layer(cell, is_reverse ? RNN_REVERSE : RNN_FORWARD);
            rnn_session *session = create_session(model, RNN_ISA_BEST, 1);
            run(session, STEPS, 1, is_reverse ? backwards : input, outputs[is_reverse], 0);
            rnn_session_destroy(session);
            rnn_model_destroy(model);
        }
        reverse_steps(outputs[1], backwards);
        assert_agree(cell, backwards, outputs[0], ROW);
    }
}

TEST(narrow_types_stay_near) {
    FOR_EACH_CELL {
        rnn_model *model = create_layer(cell, RNN_FORWARD);
        float outputs[2][ALL];
        const int precisions[] = {RNN_F32, RNN_BF16, RNN_F16, RNN_INT8};
        for (int at = 0; at < (on_opencl() ? 2 : COUNT(precisions)); at++) {
            OK(rnn_model_set_precision(model, precisions[at]));
            rnn_session *session = create_session(model, RNN_ISA_BEST, 1);
            OK(rnn_session_reserve(session, STEPS, ROWS));
            run(session, STEPS, ROWS, input, outputs[at != 0], 0);
            if (at != 0) assert_true(decibels(outputs[1], outputs[0], ALL) > 25);
            rnn_session_destroy(session);
        }
        rnn_model_destroy(model);
    }
}

static double loss_of(rnn_session *session, const float *from, float *gradient) {
    static const int32_t labels[ROWS * STEPS] = {1, 7, 3, 0, 0, 0, 0, 0, 0,
                                                 0, 0, 0, 9, 2, 2, 5, 4, 8};
    float output[ALL];
    double loss = 0;
    OK(rnn_session_set_dropout(session, 0.25, 1));
    run(session, STEPS, ROWS, from, output, RNN_USE_LENGTHS);
    OK(rnn_cross_entropy(session, output, ALL, labels, COUNT(labels), gradient, ALL, &loss));
    return loss;
}

static double length_of(const float *values, int64_t count) {
    double squares = 0;
    for (int64_t at = 0; at < count; at++) squares += (double)values[at] * values[at];
    return sqrt(squares);
}

/* A short step against a gradient lowers the loss by the step times the gradient's length. */
TEST(gradients_foretell_the_loss_with_lengths_and_dropout) {
    const double step = 0.002;
    FOR_EACH_CELL {
        rnn_model *model = create_stack(cell);
        rnn_plan *plan = create_plan_for(cell % 2 ? TRAINING : RECOMPUTING, model, RNN_ISA_BEST, 2);
        rnn_session *session = session_on(plan);
        const int64_t count = QUERY(rnn_plan_query, plan, RNN_PLAN_PARAMETER_COUNT);
        float *flat = non_null(calloc(count, sizeof *flat));
        float moved[ALL];
        float seed[ALL];
        float of_input[ALL];
        memcpy(moved, input, sizeof moved);
        fill_padding(moved, NAN);
        const double loss = loss_of(session, moved, seed);
        OK(rnn_backward(session, seed, ALL, of_input, ALL, 0));
        OK(rnn_session_get_flat_gradient(session, flat, count));

        const double slope = length_of(of_input, ALL);
        for (int at = 0; at < ALL; at++) moved[at] -= (float)(step * of_input[at] / slope);
        assert_float_equal((loss - loss_of(session, moved, seed)) / step / slope, 1, 0.03);

        rnn_optimizer *optimizer = NULL;
        OK(rnn_optimizer_create(plan, RNN_SGD, &optimizer));
        OK(rnn_optimizer_set(optimizer, RNN_OPTIMIZER_LEARNING_RATE,
                             step / length_of(flat, count)));
        OK(rnn_optimizer_step(optimizer, session));
        assert_float_equal((loss - loss_of(session, input, seed)) / step / length_of(flat, count),
                           1, 0.03);
        free(flat);
        rnn_optimizer_destroy(optimizer);
        rnn_session_destroy(session);
        rnn_plan_destroy(plan);
        rnn_model_destroy(model);
    }
}

TEST(frozen_weights_stay_and_have_no_gradient) {
    const int cells[] = {RNN_CELL_LSTM, RNN_CELL_LN_GRU};
    for (int at = 0; at < COUNT(cells); at++) {
        rnn_model *model = create_stack(cells[at]);
        const int64_t count =
            QUERY(rnn_model_query_weights, model, 0, 0, RNN_INPUT_WEIGHTS, RNN_WEIGHTS_COUNT);
        float before[2][4 * WIDTH * WIDTH];
        float after[4 * WIDTH * WIDTH];
        float seed[ALL];
        for (int which = 0; which < 2; which++)
            OK(rnn_model_get_weights(model, 0, 0, RNN_INPUT_WEIGHTS + which, RNN_PYTORCH,
                                     before[which], count));
        REFUSED(rnn_model_freeze(model, "weights", 1), RNN_INVALID_ARGUMENT, "\"weights\"");
        OK(rnn_model_freeze(model, "layers.0.0.input_weights", 1));
        rnn_plan *plan = create_plan_for(TRAINING, model, RNN_ISA_BEST, 1);
        rnn_session *session = session_on(plan);
        rnn_optimizer *optimizer = NULL;
        OK(rnn_optimizer_create(plan, RNN_ADAMW, &optimizer));
        loss_of(session, input, seed);
        OK(rnn_backward(session, seed, ALL, NULL, 0, 0));
        OK(rnn_session_get_gradient(session, 0, 0, RNN_INPUT_WEIGHTS, RNN_PYTORCH, after, count));
        assert_true(length_of(after, count) == 0);
        OK(rnn_optimizer_step(optimizer, session));
        OK(rnn_plan_get_weights(plan, model));
        OK(rnn_model_get_weights(model, 0, 0, RNN_INPUT_WEIGHTS, RNN_PYTORCH, after, count));
        assert_memory_equal(after, before[0], count * sizeof *after);
        OK(rnn_model_get_weights(model, 0, 0, RNN_HIDDEN_WEIGHTS, RNN_PYTORCH, after, count));
        assert_memory_not_equal(after, before[1], count * sizeof *after);
        rnn_optimizer_destroy(optimizer);
        rnn_session_destroy(session);
        rnn_plan_destroy(plan);
        rnn_model_destroy(model);
    }
}

TEST(sizes_and_spans_that_do_not_fit_are_refused) {
    rnn_model *model = NULL;
    OK(rnn_model_create(6, &model));
    REFUSED(rnn_model_add_residual(model, 1), RNN_INVALID_ARGUMENT, "span is 1", "0 layers");
    OK(rnn_model_add_recurrent(model, RNN_CELL_SLSTM, 4, 0, RNN_FORWARD));
    REFUSED(rnn_model_add_residual(model, 1), RNN_INVALID_ARGUMENT, "reads 6", "writes 4");
    REFUSED(rnn_model_set_layer_option(model, 0, RNN_ALL_DIRECTIONS, RNN_LAYER_HEADS, 3),
            RNN_INVALID_ARGUMENT, "heads is 3", "4 units");
    REFUSED(rnn_model_set_layer_option(model, 0, RNN_ALL_DIRECTIONS, RNN_LAYER_RANK, 3),
            RNN_INVALID_ARGUMENT, "rank");
    rnn_model_destroy(model);
}

int main(void) {
    seed_random(1);
    input = random_floats(ALL, 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(chunks_go_on_from_a_saved_state),
        cmocka_unit_test(a_ragged_row_is_that_row_alone),
        cmocka_unit_test(a_reserved_session_pads_smaller_calls_to_the_same_results),
        cmocka_unit_test(the_reverse_direction_reads_the_steps_backwards),
        cmocka_unit_test(narrow_types_stay_near),
        cmocka_unit_test(gradients_foretell_the_loss_with_lengths_and_dropout),
        cmocka_unit_test(frozen_weights_stay_and_have_no_gradient),
        cmocka_unit_test(sizes_and_spans_that_do_not_fit_are_refused),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    free(input);
    return failures;
}
