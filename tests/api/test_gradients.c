/* Every gradient, against finite differences on the reference. Those take a sample of a large
 * tensor; the instruction sets, whose tiles all end in different places, must agree on the rest. */
#include "lesson.h"

typedef struct {
    int steps, batch, flags;
} Sizes;

static void check_lesson(const Lesson *lesson, rnn_plan *const *plans, const rnn_model *model) {
    float *first = NULL;
    FOR_EACH_ISA(isa) {
        rnn_session *session = session_on(plans[isa - RNN_ISA_PORTABLE]);
        float *output = run_forward(lesson, session);
        float *gradients = run_backward(lesson, session, NULL, 0);
        if (!first) first = gradients;
        assert_gradients_close(lesson, gradients, first);
        if (isa == widest_isa()) {
            check_by_finite_differences(lesson, gradients);
            rnn_session *inference = create_session(model, isa, 1);
            float *inferred = run_forward(lesson, inference);
            assert_memory_equal(output, inferred, output_count(lesson) * sizeof *output);
            free(inferred);
            rnn_session_destroy(inference);
        }
        if (gradients != first) free(gradients);
        free(output);
        rnn_session_destroy(session);
    }
    free(first);
}

/* Frees the network. */
static void check_gradients(Network *network, const Sizes *calls, int count) {
    rnn_model *model = build_model(network);
    rnn_plan *plans[3] = {NULL};
    FOR_EACH_ISA(isa) plans[isa - RNN_ISA_PORTABLE] = create_plan_for(TRAINING, model, isa, 1);
    for (const Sizes *call = calls; call < calls + count; call++) {
        Lesson lesson = create_lesson(network, call->steps, call->batch, call->flags);
        check_lesson(&lesson, plans, model);
        free_lesson(&lesson);
    }
    for (int index = 0; index < COUNT(plans); index++) rnn_plan_destroy(plans[index]);
    rnn_model_destroy(model);
    free_network(network);
}

static void check_usual_calls(Network *network) {
    const Sizes calls[] = {{3, 1, 0}, {4, 7, RNN_CONTINUE | RNN_USE_LENGTHS | RNN_BATCH_FIRST}};
    check_gradients(network, calls, COUNT(calls));
}

TEST(every_cell_in_every_direction) {
    for (int cell = 0; cell < cell_count(); cell++) {
        for (int direction = RNN_FORWARD; direction <= RNN_BIDIRECTIONAL_SUM; direction++) {
            Network network = {.inputs = 5};
            add_recurrent(&network, nth_cell(cell), 10, 0, direction);
            add_recurrent(&network, nth_cell(cell), 3, 0, direction);
            check_usual_calls(&network);
        }
    }
}

TEST(sizes_below_at_and_above_each_tile) {
    const int widths[] = {7, 8, 9, 16, 17, 33, 64, 65, 100};
    for (int index = 0; index < COUNT(widths); index++) {
        Network network = {.inputs = widths[COUNT(widths) - 1 - index]};
        add_recurrent(&network, nth_cell((index + 1) % cell_count()), widths[index], 0,
                      RNN_FORWARD);
        const Sizes calls[] = {{2, 1 + index, RNN_CONTINUE}};
        check_gradients(&network, calls, COUNT(calls));
    }
}

TEST(one_in_each_dimension_in_turn) {
    for (int cell = 0; cell < cell_count(); cell++) {
        for (int one = 0; one < 3; one++) {
            Network network = {.inputs = one == 1 ? 3 : 1};
            add_recurrent(&network, nth_cell(cell), one == 0 ? 3 : 1, 0, RNN_BIDIRECTIONAL_CONCAT);
            const Sizes calls[] = {{1, 2, RNN_CONTINUE}, {2, 1, RNN_CONTINUE}, {1, 1, 0}};
            check_gradients(&network, calls, COUNT(calls));
        }
    }
}

TEST(every_combination_of_an_lstms_options) {
    for (int options = 0; options < 16; options++) {
        Network network = {.inputs = 4};
        Layer *layer = add_recurrent(&network, RNN_CELL_LSTM, 6, options & 1 ? 1 + options : 0,
                                     RNN_FORWARD + options % 3);
        if (options & 2) add_weights(layer, RNN_PEEPHOLE_WEIGHTS);
        layer->sides[0].coupled = options & 4;
        layer->sides[0].clip = options & 8 ? 0.6 : 0;
        add_weights(layer, RNN_INITIAL_HIDDEN);
        add_weights(layer, RNN_INITIAL_CELL);
        check_usual_calls(&network);
    }
}

static void check_activation_everywhere(Activation activation, double clip) {
    Network network = {.inputs = 3};
    const int cells[] = {RNN_CELL_VANILLA, RNN_CELL_LSTM, RNN_CELL_AUGRU, RNN_CELL_LBR_GRU};
    for (int cell = 0; cell < COUNT(cells); cell++) {
        Side *side = add_recurrent(&network, cells[cell], 4, 0, RNN_FORWARD)->sides;
        side->clip = clip;
        for (int which = GATE; which <= OUTPUT; which++)
            if (has_activation(cells[cell], which)) side->activations[which] = activation;
        if (cell == 0) add_dense(&network, 5, 0)->sides[0].activations[OUTPUT] = activation;
        if (cell == 1) add_activation(&network, 0)->sides[0].activations[OUTPUT] = activation;
    }
    const Sizes calls[] = {{2, 5, 0}};
    check_gradients(&network, calls, COUNT(calls));
}

TEST(every_activation_in_every_place) {
    const Activation activations[] = {{RNN_IDENTITY, false, 0, 0},
                                      {RNN_RELU, false, 0, 0},
                                      {RNN_RELU, true, -0.3, 0},
                                      {RNN_TANH, false, 0, 0},
                                      {RNN_SIGMOID, false, 0, 0},
                                      {RNN_LEAKY_RELU, true, 0.2, 0},
                                      {RNN_THRESHOLDED_RELU, true, -0.25, 0},
                                      {RNN_ELU, true, 0.7, 0},
                                      {RNN_HARD_SIGMOID, true, -0.9, 0.4},
                                      {RNN_SCALED_TANH, true, 1.2, 0.7},
                                      {RNN_AFFINE, true, 0.6, 0.1},
                                      {RNN_SOFTSIGN, false, 0, 0},
                                      {RNN_SOFTPLUS, false, 0, 0}};
    for (int index = 0; index < COUNT(activations); index += sweep_stride()) {
        check_activation_everywhere(activations[index], 0);
        check_activation_everywhere(activations[index], 0.8);
    }
}

static const Sizes every_result[] = {
    {3, 5, RNN_USE_LENGTHS},
    {3, 5, RNN_USE_LENGTHS | RNN_LAST_STEP},
    {2, 6, RNN_USE_LENGTHS | RNN_FINAL_STATE | RNN_BATCH_FIRST},
    {0, 2, RNN_CONTINUE},
    {0, 2, RNN_LAST_STEP | RNN_CONTINUE},
    {0, 2, RNN_FINAL_STATE},
};

TEST(heads_and_towers_for_every_kind_of_result) {
    const int heads[] = {0, RNN_SOFTMAX, RNN_LOG_SOFTMAX};
    for (int variant = 0; variant < 6; variant++) {
        const int direction = RNN_BIDIRECTIONAL_CONCAT + variant % 2;
        Network network = {.inputs = 1};
        add_embedding(&network, 4, 3);
        add_recurrent(&network, RNN_CELL_LBR_AUGRU, 3, 0, direction);
        add_weights(add_towers(&network, RNN_CELL_LSTM, 4, 3, direction), RNN_INITIAL_HIDDEN);
        if (heads[variant / 2]) add_dense(&network, 5, heads[variant / 2]);
        check_gradients(&network, every_result, COUNT(every_result));
    }
}

TEST(a_model_without_a_recurrent_layer) {
    Network network = {.inputs = 3};
    add_activation(&network, RNN_SOFTMAX);
    add_dense(&network, 4, RNN_LOG_SOFTMAX);
    check_gradients(&network, every_result, 2);
}

TEST(calls_of_several_segments_and_groups_of_rows) {
    for (int cell = RNN_CELL_LSTM; cell <= RNN_CELL_AUGRU; cell += 3) {
        Network network = {.inputs = 2};
        add_recurrent(&network, cell, 2, 0, RNN_BIDIRECTIONAL_SUM);
        add_dense(&network, 2, RNN_TANH);
        const Sizes calls[] = {
            {401, 1, 0}, {19, 100, RNN_USE_LENGTHS | RNN_CONTINUE}, {1, 500, RNN_FINAL_STATE}};
        check_gradients(&network, calls, COUNT(calls));
    }
}

static int random_flags(void) {
    const int results[] = {0, 0, RNN_LAST_STEP, RNN_FINAL_STATE};
    return random_below(8) | results[random_below(COUNT(results))];
}

TEST(random_networks) {
    FOR_EACH_SEED(seed, 40) {
        seed_random(seed);
        Network network = random_network(false);
        const int steps = 1 + random_below(3);
        const int batch = 1 + random_below(3);
        check_gradients(&network, &(Sizes){steps, batch, random_flags()}, 1);
    }
}

TEST(recomputing_gives_the_same_bits) {
    FOR_EACH_SEED(seed, 30) {
        seed_random(seed);
        Network network = random_network(false);
        rnn_model *model = build_model(&network);
        const int isa = RNN_ISA_PORTABLE + seed % (widest_isa() - RNN_ISA_PORTABLE + 1);
        const int batch = seed % 7 ? 1 + random_below(60) : 2;
        Lesson lesson = create_lesson(&network, seed % 7 ? 27 : 500, batch, random_flags());
        float *gradients[2];
        for (int way = 0; way < 2; way++) {
            rnn_plan *plan = create_plan_for(way ? RECOMPUTING : TRAINING, model, isa, 1);
            rnn_session *session = session_on(plan);
            gradients[way] = run_lesson(&lesson, session);
            rnn_session_destroy(session);
            rnn_plan_destroy(plan);
        }
        assert_memory_equal(gradients[0], gradients[1], lesson.gradient_count * sizeof(float));
        free(gradients[0]);
        free(gradients[1]);
        free_lesson(&lesson);
        rnn_model_destroy(model);
        free_network(&network);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_cell_in_every_direction),
        cmocka_unit_test(sizes_below_at_and_above_each_tile),
        cmocka_unit_test(one_in_each_dimension_in_turn),
        cmocka_unit_test(every_combination_of_an_lstms_options),
        cmocka_unit_test(every_activation_in_every_place),
        cmocka_unit_test(heads_and_towers_for_every_kind_of_result),
        cmocka_unit_test(a_model_without_a_recurrent_layer),
        cmocka_unit_test(calls_of_several_segments_and_groups_of_rows),
        cmocka_unit_test(random_networks),
        cmocka_unit_test(recomputing_gives_the_same_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
