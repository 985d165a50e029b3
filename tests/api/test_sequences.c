/* Stacks, lengths, layouts and flags, against the reference and by their properties. */
#include "trial.h"

static int random_flags(void) {
    const int results[] = {0, 0, RNN_LAST_STEP, RNN_FINAL_STATE};
    const int result = results[random_below(COUNT(results))];
    return result | (random_below(2) ? RNN_BATCH_FIRST : 0);
}

TEST(random_stacks_with_random_calls) {
    FOR_EACH_SEED(seed, 150) {
        seed_random(seed);
        Network network = random_network(seed % 3 == 0);
        FOR_EACH_ISA(isa) {
            Trial trial = start_trial(&network, isa, 1 + seed % 4);
            for (int round = 0; round < 2; round++) {
                const int batch = 1 + random_below(round ? 20 : 3);
                const int steps = random_below(9);
                check_call(&trial, steps, batch, random_flags(), NULL);
                check_ragged_call(&trial, 1 + steps, batch, random_flags() | RNN_CONTINUE);
                check_call(&trial, 1, batch, random_flags() | RNN_CONTINUE | RNN_NO_RECORD, NULL);
            }
            end_trial(&trial);
        }
        free_network(&network);
    }
}

/* Rows are taken in groups of 96, steps in chunks of 96 positions, input products in spans of 48.
 */
TEST(sizes_around_groups_and_chunks) {
    const int sizes[][2] = {{47, 1}, {48, 1}, {49, 1}, {95, 1}, {96, 1}, {97, 1}, {200, 1},
                            {70, 3}, {5, 48}, {5, 49}, {3, 95}, {3, 96}, {3, 97}, {2, 300}};
    FOR_EACH_SEED(seed, 8) {
        seed_random(1000 + seed);
        Network network = random_network(seed % 2 == 0);
        Trial trial = start_trial(&network, widest_isa(), 1 + seed % 3);
        for (int at = 0; at < COUNT(sizes); at++) {
            check_call(&trial, sizes[at][0], sizes[at][1], random_flags(), NULL);
            check_ragged_call(&trial, sizes[at][0], sizes[at][1], random_flags() | RNN_CONTINUE);
        }
        end_trial(&trial);
        free_network(&network);
    }
}

typedef struct {
    Network network;
    rnn_session *session;
    int64_t inputs, width;
    int steps, batch, isa;
    float *input, *attention, *whole;
} Sample;

static void run_whole(Sample *sample, int isa, int threads) {
    rnn_model *model = build_model(&sample->network);
    sample->session = create_session(model, isa, threads);
    rnn_model_destroy(model);
    sample->isa = isa;
    sample->inputs = sample->network.inputs;
    sample->width = network_width(&sample->network);
    sample->input = random_input(&sample->network, (int64_t)sample->steps * sample->batch);
    sample->attention = random_floats((int64_t)sample->steps * sample->batch, 0.5F);
    sample->whole = run_network(&sample->network, sample->session, sample->steps, sample->batch,
                                sample->input, sample->attention, 0);
}

static void free_sample(Sample *sample) {
    free(sample->whole);
    free(sample->attention);
    free(sample->input);
    rnn_session_destroy(sample->session);
    free_network(&sample->network);
}

static void for_random_samples(bool forward_only, void (*check)(Sample *)) {
    FOR_EACH_SEED(seed, 25) {
        FOR_EACH_ISA(isa) {
            seed_random(2000 + seed);
            Sample sample = {
                .network = random_network(forward_only), .steps = 23, .batch = 1 + seed};
            run_whole(&sample, isa, 1 + seed % 2);
            check(&sample);
            free_sample(&sample);
        }
    }
}

static void check_chunks(Sample *s) {
    for (int64_t done = 0, steps = 0; done < s->steps; done += steps) {
        steps = random_below(6);
        if (steps > s->steps - done) steps = s->steps - done;
        const int64_t at = done * s->batch;
        float *part =
            run_network(&s->network, s->session, (int)steps, s->batch, s->input + at * s->inputs,
                        s->attention + at, done ? RNN_CONTINUE : 0);
        assert_memory_equal(part, s->whole + at * s->width,
                            steps * s->batch * s->width * sizeof *part);
        free(part);
    }
}

TEST(chunks_equal_the_whole_bit_for_bit) { for_random_samples(true, check_chunks); }

static void check_row_alone(Sample *s) {
    const int64_t row = random_below(s->batch);
    float *input = calloc(s->steps * s->inputs, sizeof *input);
    float *attention = calloc(s->steps, sizeof *attention);
    for (int64_t step = 0; step < s->steps; step++) {
        memcpy(input + step * s->inputs, s->input + (step * s->batch + row) * s->inputs,
               s->inputs * sizeof *input);
        attention[step] = s->attention[step * s->batch + row];
    }
    float *alone = run_network(&s->network, s->session, s->steps, 1, input, attention, 0);
    for (int64_t step = 0; step < s->steps; step++)
        assert_memory_equal(alone + step * s->width, s->whole + (step * s->batch + row) * s->width,
                            s->width * sizeof *alone);
    free(alone);
    free(attention);
    free(input);
}

TEST(a_row_in_a_batch_equals_that_row_alone_bit_for_bit) {
    for_random_samples(false, check_row_alone);
}

static void check_repeat(Sample *s) {
    float *again =
        run_network(&s->network, s->session, s->steps, s->batch, s->input, s->attention, 0);
    assert_memory_equal(again, s->whole, s->width * s->steps * s->batch * sizeof *again);
    free(again);
}

TEST(the_same_input_twice_gives_the_same_bits) { for_random_samples(false, check_repeat); }

static void reverse_steps(float *values, int64_t steps, int64_t size) {
    for (int64_t at = 0; at < steps / 2 * size; at++) {
        float *other = &values[(steps - 1 - at / size) * size + at % size];
        const float kept = values[at];
        values[at] = *other;
        *other = kept;
    }
}

static void check_reversal(Sample *s) {
    for (int index = 0; index < s->network.layer_count; index++)
        if (s->network.layers[index].cell) s->network.layers[index].direction = RNN_REVERSE;
    rnn_model *model = build_model(&s->network);
    rnn_session *forward = s->session;
    s->session = create_session(model, s->isa, 1);
    reverse_steps(s->input, s->steps, s->batch * s->inputs);
    reverse_steps(s->attention, s->steps, s->batch);
    reverse_steps(s->whole, s->steps, s->batch * s->width);
    check_repeat(s);
    rnn_session_destroy(forward);
    rnn_model_destroy(model);
}

TEST(reversed_input_equals_reversed_direction) { for_random_samples(true, check_reversal); }

TEST(a_stack_equals_its_layers_chained) {
    /* Steps, rows, inputs, units: ordinary sizes, then 1 in each dimension in turn. */
    const int sizes[][4] = {
        {4, 3, 5, 10}, {1, 3, 5, 10}, {4, 1, 5, 10}, {4, 3, 1, 10}, {4, 3, 5, 1}};
    seed_random(1);
    for (int at = 0; at < COUNT(sizes) * cell_count(); at++) {
        const int *size = sizes[at % COUNT(sizes)];
        Sample sample = {.network.inputs = size[2], .steps = size[0], .batch = size[1]};
        for (int layer = 0; layer < 2; layer++)
            add_recurrent(&sample.network, nth_cell(at / COUNT(sizes)), size[3], 0,
                          RNN_FORWARD + at % 4);
        run_whole(&sample, widest_isa(), 1);
        for (const Layer *layer = sample.network.layers; layer < sample.network.layers + 2;
             layer++) {
            const Network single = {layer->inputs, 1, {*layer}};
            Trial trial = start_trial(&single, widest_isa(), 1);
            float *output = run_network(&single, trial.session, size[0], size[1], sample.input,
                                        sample.attention, 0);
            free(sample.input);
            sample.input = output;
            end_trial(&trial);
        }
        assert_memory_equal(sample.input, sample.whole,
                            sample.width * size[0] * size[1] * sizeof(float));
        free_sample(&sample);
    }
}

TEST(empty_rows_steps_and_batches_leave_the_state) {
    seed_random(2);
    for (int cell = 0; cell < cell_count(); cell++) {
        Network network = {.inputs = 3};
        add_recurrent(&network, nth_cell(cell), 9, 0, RNN_BIDIRECTIONAL_CONCAT);
        add_dense(&network, 4, RNN_SIGMOID);
        FOR_EACH_ISA(isa) {
            Trial trial = start_trial(&network, isa, 1);
            check_call(&trial, 3, 3, 0, NULL);
            check_call(&trial, 4, 3, RNN_CONTINUE, (int32_t[]){2, 0, 3});
            for (int result = 0; result <= RNN_FINAL_STATE; result += RNN_LAST_STEP) {
                check_call(&trial, 3, 3, RNN_CONTINUE | result, (int32_t[]){0, 0, 0});
                check_call(&trial, 0, 3, RNN_CONTINUE | result, NULL);
                OK(rnn_execute(trial.session, 5, 0, NULL, 0, NULL, 0, result));
                check_states(&trial);
            }
            check_call(&trial, 0, 2, 0, NULL);
            end_trial(&trial);
        }
        free_network(&network);
    }
}

TEST(a_reverse_row_starts_at_its_own_last_step) {
    seed_random(3);
    Network network = {.inputs = 4};
    add_recurrent(&network, RNN_CELL_GRU, 6, 0, RNN_REVERSE);
    FOR_EACH_ISA(isa) {
        Trial trial = start_trial(&network, isa, 1);
        for (int result = 0; result <= RNN_FINAL_STATE; result += RNN_LAST_STEP)
            check_call(&trial, 7, 3, result, (int32_t[]){3, 7, 5});
        end_trial(&trial);
    }
    free_network(&network);
}

TEST(a_long_forward_stack_needs_no_more_scratch_than_a_short_one) {
    seed_random(4);
    Sample sample = {.network.inputs = 4, .steps = 65536, .batch = 2};
    for (int layer = 0; layer < 3; layer++)
        add_recurrent(&sample.network, RNN_CELL_LSTM, 128, 0, RNN_FORWARD);
    run_whole(&sample, widest_isa(), 1);

    /* An LSTM with such weights forgets, so the last steps alone lead to the same end. */
    const int64_t skipped = (int64_t)(sample.steps - 200) * sample.batch;
    Trial brief = start_trial(&sample.network, widest_isa(), 1);
    float *end = run_network(&sample.network, brief.session, 200, 2, sample.input + skipped * 4,
                             NULL, RNN_LAST_STEP);
    for (int at = 0; at < 2 * 128; at++)
        assert_float_equal(end[at], sample.whole[(sample.steps - 1) * 256 + at], 1e-6);
    if (on_opencl()) { /* its chunks are longer */
        OK(rnn_session_reserve(brief.session, 8192, 2));
        OK(rnn_session_reserve(sample.session, 8192, 2));
    }
    const int64_t bytes = QUERY(rnn_session_query, brief.session, RNN_SESSION_BYTES);
    assert_int_equal(QUERY(rnn_session_query, sample.session, RNN_SESSION_BYTES), bytes);
    free(end);
    end_trial(&brief);
    free_sample(&sample);
}

TEST(a_call_as_the_model_takes_its_layout_and_steps) {
    enum { STEPS = 3, ROWS = 2, WIDTH = 4 };
    Network network = {.inputs = 2};
    add_recurrent(&network, RNN_CELL_GRU, WIDTH / 2, 0, RNN_BIDIRECTIONAL_CONCAT);
    rnn_model *model = build_model(&network);
    float *input = random_input(&network, (int64_t)STEPS * ROWS);
    const struct {
        int own, given, meant;
    } cases[] = {
        {0, RNN_AS_MODEL, 0},
        {RNN_BATCH_FIRST | RNN_LAST_STEP, 0, 0},
        {RNN_BATCH_FIRST, RNN_AS_MODEL, RNN_BATCH_FIRST},
        {RNN_BATCH_FIRST | RNN_LAST_STEP, RNN_AS_MODEL, RNN_BATCH_FIRST | RNN_LAST_STEP},
        {RNN_BATCH_FIRST | RNN_LAST_STEP, RNN_AS_MODEL | RNN_FINAL_STATE,
         RNN_BATCH_FIRST | RNN_FINAL_STATE},
    };
    rnn_session *plain = create_session(model, RNN_ISA_BEST, 1);
    for (int at = 0; at < COUNT(cases); at++) {
        OK(rnn_model_set_call_flags(model, cases[at].own));
        rnn_session *session = create_session(model, RNN_ISA_BEST, 1);
        const bool has_one_step = cases[at].meant & ~RNN_BATCH_FIRST;
        const int64_t count = (has_one_step ? 1L : STEPS) * ROWS * WIDTH;
        float outputs[3][STEPS * ROWS * WIDTH];
        OK(rnn_execute(plain, STEPS, ROWS, input, 12, outputs[0], count, cases[at].meant));
        OK(rnn_execute(session, STEPS, ROWS, input, 12, outputs[1], count, cases[at].given));
        const int outer = cases[at].meant & RNN_BATCH_FIRST ? ROWS : STEPS;
        const int middle = STEPS * ROWS / outer;
        rnn_tensor *from = wrap(RNN_TYPE_F32, input, outer, middle, 2);
        rnn_tensor *to = has_one_step ? wrap(RNN_TYPE_F32, outputs[2], NO_AXIS, ROWS, WIDTH)
                                      : wrap(RNN_TYPE_F32, outputs[2], outer, middle, WIDTH);
        OK(rnn_execute_tensors(session, from, to, cases[at].given));
        assert_memory_equal(outputs[1], outputs[0], count * sizeof(float));
        assert_memory_equal(outputs[2], outputs[0], count * sizeof(float));
        rnn_tensor_destroy(to);
        rnn_tensor_destroy(from);
        rnn_session_destroy(session);
    }
    rnn_session_destroy(plain);
    free(input);
    rnn_model_destroy(model);
    free_network(&network);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_stacks_with_random_calls),
        cmocka_unit_test(sizes_around_groups_and_chunks),
        cmocka_unit_test(chunks_equal_the_whole_bit_for_bit),
        cmocka_unit_test(a_row_in_a_batch_equals_that_row_alone_bit_for_bit),
        cmocka_unit_test(the_same_input_twice_gives_the_same_bits),
        cmocka_unit_test(reversed_input_equals_reversed_direction),
        cmocka_unit_test(a_stack_equals_its_layers_chained),
        cmocka_unit_test(empty_rows_steps_and_batches_leave_the_state),
        cmocka_unit_test(a_reverse_row_starts_at_its_own_last_step),
        cmocka_unit_test(a_long_forward_stack_needs_no_more_scratch_than_a_short_one),
        cmocka_unit_test(a_call_as_the_model_takes_its_layout_and_steps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
