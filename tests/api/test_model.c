/* Building a model: conventions, options, queries and refusals. */
#include "trial.h"

/* The gates in each convention's order, as letters. */
static const char *gate_order(const Layer *layer, int role, int convention) {
    if (role == RNN_PEEPHOLE_WEIGHTS) return convention == RNN_ONNX ? "iof" : "ifo";
    if (role > RNN_HIDDEN_BIAS || gate_count(layer) == 1) return "z";
    if (layer->cell == RNN_CELL_LSTM) return convention == RNN_ONNX ? "iofg" : "ifgo";
    return convention == RNN_PYTORCH ? "run" : "urn";
}

static float *in_convention(const Layer *layer, int role, int convention) {
    const char *ours = gate_order(layer, role, RNN_PYTORCH);
    const char *theirs = gate_order(layer, role, convention);
    const int64_t columns = role == RNN_INPUT_WEIGHTS        ? layer->inputs
                            : role == RNN_HIDDEN_WEIGHTS     ? side_width(layer)
                            : role == RNN_PROJECTION_WEIGHTS ? layer->units
                                                             : 1;
    const int64_t rows = weight_count(layer, role) / columns;
    const int64_t block = rows / (int64_t)strlen(ours);
    float *moved = calloc(rows * columns, sizeof *moved);
    for (int64_t row = 0; row < rows; row++) {
        const int64_t to = (strchr(theirs, ours[row / block]) - theirs) * block + row % block;
        for (int64_t column = 0; column < columns; column++)
            moved[convention >= RNN_KERAS ? column * rows + to : to * columns + column] =
                WEIGHTS(layer->sides, role)[row * columns + column];
    }
    return moved;
}

static void check_role(rnn_model *model, int index, const Layer *layer, int role, int given_as) {
    const int64_t count = weight_count(layer, role);
    assert_int_equal(QUERY(rnn_model_query_weights, model, index, 0, role, RNN_WEIGHTS_COUNT),
                     count);
    float *given = in_convention(layer, role, given_as);
    OK(rnn_model_set_weights(model, index, 0, role, given_as, given, count));
    for (int convention = RNN_PYTORCH; convention <= RNN_ONEDNN; convention++) {
        float *wanted = in_convention(layer, role, convention);
        OK(rnn_model_get_weights(model, index, 0, role, convention, given, count));
        assert_memory_equal(given, wanted, count * sizeof *given);
        free(wanted);
    }
    free(given);
}

TEST(weights_go_in_and_come_out_in_every_convention) {
    seed_random(1);
    Network network = {.inputs = 1};
    add_embedding(&network, 7, 3);
    Layer *lstm = add_recurrent(&network, RNN_CELL_LSTM, 5, 2, RNN_FORWARD);
    add_weights(lstm, RNN_PEEPHOLE_WEIGHTS);
    add_weights(lstm, RNN_INITIAL_CELL);
    add_recurrent(&network, RNN_CELL_LBR_GRU, 4, 0, RNN_FORWARD);
    add_recurrent(&network, RNN_CELL_AUGRU, 3, 0, RNN_FORWARD);
    add_recurrent(&network, RNN_CELL_VANILLA, 6, 0, RNN_FORWARD);
    add_dense(&network, 2, RNN_IDENTITY);
    for (int convention = RNN_PYTORCH; convention <= RNN_ONEDNN; convention++) {
        rnn_model *model = build_model(&network);
        for (int index = 0; index < network.layer_count; index++) {
            for (int role = RNN_INPUT_WEIGHTS; role <= RNN_INITIAL_CELL; role++) {
                const bool is_set = WEIGHTS(network.layers[index].sides, role) != NULL;
                assert_int_equal(
                    QUERY(rnn_model_query_weights, model, index, 0, role, RNN_WEIGHTS_ARE_SET),
                    is_set);
                if (is_set) check_role(model, index, &network.layers[index], role, convention);
            }
        }
        Trial trial = start_trial_on(&network, model, RNN_ISA_BEST, 1);
        check_call(&trial, 4, 2, 0, NULL);
        end_trial(&trial);
        rnn_model_destroy(model);
    }
    free_network(&network);
}

TEST(queries_tell_all_about_a_model_and_its_plan) {
    Network network = {.inputs = 1};
    add_embedding(&network, 7, 3);
    add_recurrent(&network, RNN_CELL_LSTM, 5, 2, RNN_BIDIRECTIONAL_CONCAT);
    add_towers(&network, RNN_CELL_LBR_AUGRU, 4, 0, RNN_BIDIRECTIONAL_SUM);
    add_activation(&network, RNN_SOFTMAX);
    rnn_model *model = build_model(&network);
    rnn_plan *plan = create_plan(model, RNN_ISA_PORTABLE, 3);

    const int64_t layers[][10] = {
        {RNN_EMBEDDING_LAYER, 1, 3, 1},
        {RNN_RECURRENT_LAYER, 3, 4, 2, RNN_CELL_LSTM, RNN_BIDIRECTIONAL_CONCAT, 5, 2, 2, 5},
        {RNN_RECURRENT_LAYER, 2, 4, 2, RNN_CELL_LBR_AUGRU, RNN_BIDIRECTIONAL_SUM, 4, 0, 4, 0},
        {RNN_ACTIVATION_LAYER, 4, 4, 1}};
    for (int index = 0; index < COUNT(layers); index++) {
        for (int key = 0; key < COUNT(*layers); key++) {
            assert_int_equal(QUERY(rnn_model_query_layer, model, index, RNN_LAYER_KIND + key),
                             layers[index][key]);
            assert_int_equal(QUERY(rnn_plan_query_layer, plan, index, RNN_LAYER_KIND + key),
                             layers[index][key]);
        }
    }
    const int64_t of_model[] = {1, 4, 4, 7, 1, 0, 21 + 2 * (20 * 7 + 10) + 2 * 12 * 8, 0};
    for (int key = 0; key < COUNT(of_model); key++)
        assert_int_equal(QUERY(rnn_model_query, model, RNN_MODEL_INPUT_SIZE + key), of_model[key]);
    const int64_t of_plan[] = {1, 4, RNN_ISA_PORTABLE, 4, 7, 1, 0, on_opencl() ? 0 : 3, RNN_F32};
    for (int key = 0; key < COUNT(of_plan); key++)
        assert_int_equal(QUERY(rnn_plan_query, plan, RNN_PLAN_INPUT_SIZE + key), of_plan[key]);
    assert_contains(rnn_plan_describe(plan), on_opencl() ? "opencl" : "portable kernels");
    assert_contains(rnn_plan_describe(plan),
                    "layer 2: lbr_augru 2 -> 4, bidirectional_sum, towers");
    REFUSED(rnn_plan_query(plan, RNN_MODEL_INPUT_SIZE, &query_result), RNN_INVALID_ARGUMENT,
            "key is 1500");
    rnn_plan_destroy(plan);
    rnn_model_destroy(model);
    free_network(&network);
}

static double option(const rnn_model *model, int direction, int key) {
    double value = 0;
    OK(rnn_model_get_layer_option(model, 0, direction, key, &value));
    return value;
}

TEST(options_have_defaults_and_refuse_what_has_no_effect) {
    rnn_model *model = NULL;
    OK(rnn_model_create(2, &model));
    OK(rnn_model_add_recurrent(model, RNN_CELL_GRU, 3, 0, RNN_BIDIRECTIONAL_CONCAT));
    OK(rnn_model_add_recurrent(model, RNN_CELL_VANILLA, 1, 0, RNN_BIDIRECTIONAL_CONCAT));
    assert_true(option(model, RNN_ALL_DIRECTIONS, RNN_LAYER_GATE_ACTIVATION) == RNN_SIGMOID);
    assert_true(isinf(option(model, 1, RNN_LAYER_CLIP)));
#define SET(...) rnn_model_set_layer_option(model, __VA_ARGS__)
    REFUSED(SET(0, 0, RNN_LAYER_GATE_ALPHA, 1), RNN_INVALID_ARGUMENT, "gate_alpha", "sigmoid");
    OK(SET(0, 1, RNN_LAYER_GATE_ACTIVATION, RNN_HARD_SIGMOID));
    REFUSED(SET(0, RNN_ALL_DIRECTIONS, RNN_LAYER_GATE_ALPHA, 1), RNN_INVALID_ARGUMENT, "sigmoid");
    assert_true(option(model, 1, RNN_LAYER_GATE_ALPHA) == 0.2F &&
                option(model, 1, RNN_LAYER_GATE_BETA) == 0.5);
    REFUSED(rnn_model_get_layer_option(model, 0, RNN_ALL_DIRECTIONS, RNN_LAYER_GATE_ACTIVATION,
                                       &(double){0}),
            RNN_INVALID_ARGUMENT, "differ");
    REFUSED(SET(0, 1, RNN_LAYER_GATE_BETA, NAN), RNN_INVALID_ARGUMENT, "finite");
    REFUSED(SET(0, 0, RNN_LAYER_GATE_ACTIVATION, RNN_SOFTMAX), RNN_INVALID_ARGUMENT,
            "inside a cell");
    REFUSED(SET(0, 0, RNN_LAYER_GATE_ACTIVATION, 402.5), RNN_INVALID_ARGUMENT, "402.5");
    REFUSED(SET(0, 0, RNN_LAYER_OUTPUT_ACTIVATION, RNN_RELU), RNN_INVALID_ARGUMENT,
            "layer 0 (gru) has no output_activation");
    REFUSED(SET(1, 0, RNN_LAYER_CANDIDATE_ACTIVATION, RNN_RELU), RNN_INVALID_ARGUMENT, "vanilla");
    REFUSED(SET(0, 0, RNN_LAYER_COUPLED_GATES, 1), RNN_INVALID_ARGUMENT, "coupled_gates");
    REFUSED(SET(0, 0, RNN_LAYER_CLIP, 0), RNN_INVALID_ARGUMENT, "positive");
    REFUSED(SET(0, 2, RNN_LAYER_CLIP, 1), RNN_INVALID_ARGUMENT, "direction_index is 2");
    REFUSED(SET(0, 0, RNN_LAYER_KIND, 1), RNN_INVALID_ARGUMENT, "key is 1400");
    REFUSED(SET(0, RNN_ALL_DIRECTIONS, RNN_LAYER_TOWERS, 1), RNN_INVALID_ARGUMENT,
            "bidirectional layer below");
    REFUSED(SET(1, 0, RNN_LAYER_TOWERS, 1), RNN_INVALID_ARGUMENT, "RNN_ALL_DIRECTIONS");
    OK(rnn_model_set_weights(model, 1, 1, RNN_INPUT_WEIGHTS, RNN_ONNX, (float[6]){0}, 6));
    REFUSED(SET(1, RNN_ALL_DIRECTIONS, RNN_LAYER_TOWERS, 1), RNN_INVALID_STATE,
            "before its input_weights");
    rnn_model_destroy(model);
}

TEST(bad_layers_and_weights_are_refused) {
    float data[64] = {0};
    rnn_engine *engine = NULL;
    rnn_model *model = (rnn_model *)data;
    rnn_plan *plan = (rnn_plan *)data;
    OK(rnn_engine_create(RNN_ENGINE_CPU, 0, &engine));
    REFUSED(rnn_model_create(0, &model), RNN_INVALID_ARGUMENT, "input_size is 0");
    assert_null(model);
    OK(rnn_model_create(2, &model));
    REFUSED(rnn_plan_create(engine, model, NULL, &plan), RNN_INVALID_STATE, "no layers");
    assert_null(plan);
    REFUSED(rnn_model_add_embedding(model, 5, 5), RNN_INVALID_STATE, "input_size is 2");
    REFUSED(rnn_model_add_recurrent(model, RNN_FORWARD, 3, 0, RNN_FORWARD), RNN_INVALID_ARGUMENT,
            "cell is 300", "lstm");
    REFUSED(rnn_model_add_recurrent(model, RNN_CELL_GRU, 3, 2, RNN_FORWARD), RNN_INVALID_ARGUMENT,
            "no projection");
    REFUSED(rnn_model_add_recurrent(model, RNN_CELL_GRU, INT64_MAX, 0, RNN_FORWARD),
            RNN_LIMIT_EXCEEDED, "hidden_size");
    REFUSED(rnn_model_add_dense(model, 3, RNN_SOFTPLUS + 1), RNN_INVALID_ARGUMENT,
            "activation is 414");
    OK(rnn_model_add_recurrent(model, RNN_CELL_GRU, 3, 0, RNN_FORWARD));
    REFUSED(rnn_model_add_embedding(model, 5, 5), RNN_INVALID_STATE, "first layer");
    REFUSED(rnn_model_set_weights(model, 0, 0, RNN_INPUT_WEIGHTS, RNN_ONNX, data, 17),
            RNN_INVALID_ARGUMENT, "count is 17", "expected 18");
    REFUSED(rnn_model_set_weights(model, 0, 1, RNN_INPUT_WEIGHTS, RNN_ONNX, data, 18),
            RNN_INVALID_ARGUMENT, "direction_index is 1");
    REFUSED(rnn_model_set_weights(model, 0, 0, RNN_ONNX, RNN_INPUT_WEIGHTS, data, 18),
            RNN_INVALID_ARGUMENT, "expected one of");
    REFUSED(rnn_model_set_weights(model, 0, 0, RNN_PEEPHOLE_WEIGHTS, RNN_ONNX, data, 9),
            RNN_INVALID_ARGUMENT, "has no peephole_weights");
    OK(rnn_model_set_weights(model, 0, 0, RNN_INPUT_WEIGHTS, RNN_ONNX, data, 18));
    REFUSED(rnn_plan_create(engine, model, NULL, &plan), RNN_INVALID_STATE,
            "hidden_weights of layer 0", "never set");
    REFUSED(rnn_model_get_weights(model, 0, 0, RNN_HIDDEN_WEIGHTS, RNN_ONNX, data, 27),
            RNN_INVALID_STATE, "never set");
    data[8] = 1;
    OK(rnn_model_get_weights(model, 0, 0, RNN_HIDDEN_BIAS, RNN_ONNX, data, 9));
    assert_true(data[8] == 0);
    assert_int_equal(QUERY(rnn_model_query, model, RNN_MODEL_LAYER_COUNT), 1);
    rnn_model_destroy(model);
    rnn_engine_destroy(engine);
}

TEST(the_deepest_and_the_widest_models_run) {
    enum { DEEPEST = 1024, WIDEST = 262144 };
    const float weight = 1;
    float result = 0;
    rnn_model *model = NULL;
    OK(rnn_model_create(1, &model));
    for (int layer = 0; layer < DEEPEST; layer++) {
        OK(rnn_model_add_recurrent(model, RNN_CELL_VANILLA, 1, 0, RNN_FORWARD));
        OK(rnn_model_set_layer_option(model, layer, 0, RNN_LAYER_OUTPUT_ACTIVATION, RNN_RELU));
        for (int role = RNN_INPUT_WEIGHTS; role <= RNN_INPUT_BIAS; role++)
            OK(rnn_model_set_weights(model, layer, 0, role, RNN_KERAS, &weight, 1));
    }
    REFUSED(rnn_model_add_activation(model, RNN_RELU), RNN_LIMIT_EXCEEDED, "1024");
    rnn_session *session = create_session(model, RNN_ISA_BEST, 0);
    OK(rnn_execute(session, 1, 1, &weight, 1, &result, 1, 0));
    assert_true(result == DEEPEST + 1);
    rnn_session_destroy(session);
    rnn_model_destroy(model);

    REFUSED(rnn_model_create(WIDEST + 1, &model), RNN_LIMIT_EXCEEDED, "262144");
    seed_random(2);
    Network network = {.inputs = 2};
    add_recurrent(&network, RNN_CELL_LSTM, WIDEST, 3, RNN_FORWARD);
    Trial trial = start_trial(&network, widest_isa(), 0);
    check_call(&trial, 2, 2, 0, NULL);
    end_trial(&trial);
    free_network(&network);
}

TEST(a_plan_is_untouched_by_later_changes_to_its_model) {
    Network network = {.inputs = 2};
    add_dense(&network, 2, RNN_IDENTITY);
    rnn_model *model = build_model(&network);
    Trial trial = start_trial_on(&network, model, RNN_ISA_BEST, 1);
    OK(rnn_model_set_weights(model, 0, 0, RNN_INPUT_WEIGHTS, RNN_ONNX, (float[4]){0}, 4));
    OK(rnn_model_add_activation(model, RNN_SIGMOID));
    check_call(&trial, 2, 2, 0, NULL);
    REFUSED(rnn_execute(trial.session, 1, 1, (float[2]){0}, 2, (float[2]){0}, 2, RNN_FINAL_STATE),
            RNN_INVALID_ARGUMENT, "no recurrent layer");
    rnn_model_destroy(model);
    end_trial(&trial);
    free_network(&network);
}

TEST(a_wrong_engine_or_option_is_refused_by_name) {
    rnn_engine *engine = NULL;
    rnn_options *options = NULL;
    REFUSED(rnn_engine_create(RNN_ENGINE_CPU, 1, &engine), RNN_INVALID_ARGUMENT, "index is 1");
    OK(rnn_options_create(&options));
    REFUSED(rnn_options_set(options, RNN_OPTION_PRECISION, RNN_TYPE_S8), RNN_INVALID_ARGUMENT,
            "int8");
    REFUSED(rnn_options_set(options, RNN_OPTION_TRAINING, 2), RNN_INVALID_ARGUMENT, "0 or 1");
    REFUSED(rnn_options_set(options, RNN_OPTION_MAX_ISA, (1LL << 32) + RNN_ISA_AVX2),
            RNN_INVALID_ARGUMENT, "MAX_ISA");
    REFUSED(rnn_options_set(options, RNN_OPTION_THREADS, -1), RNN_INVALID_ARGUMENT,
            "THREADS is -1");
    rnn_options_destroy(options);
    rnn_engine_destroy(NULL);
    rnn_model_destroy(NULL);
    rnn_options_destroy(NULL);
    rnn_plan_destroy(NULL);
    rnn_session_destroy(NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(weights_go_in_and_come_out_in_every_convention),
        cmocka_unit_test(queries_tell_all_about_a_model_and_its_plan),
        cmocka_unit_test(options_have_defaults_and_refuse_what_has_no_effect),
        cmocka_unit_test(bad_layers_and_weights_are_refused),
        cmocka_unit_test(the_deepest_and_the_widest_models_run),
        cmocka_unit_test(a_plan_is_untouched_by_later_changes_to_its_model),
        cmocka_unit_test(a_wrong_engine_or_option_is_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
