/* Static int8, against the reference on the same grid. */
#include "trial.h"

static Grid grid_of(int type, double scale, double shift) {
    return type == RNN_TYPE_U8 ? (Grid){scale, shift, 0, 255} : (Grid){scale, shift, -128, 127};
}

/* The model gets the weights as they are, and the network as its scales round them. */
static rnn_model *quantize(Network *network, int type, double scale, double shift,
                           bool per_channel) {
    rnn_model *model = build_model(network);
    OK(rnn_model_set_data_quantization(model, type, scale, shift));
    Layer *layer = network->layers;
    layer->grid = grid_of(type, scale, shift);
    for (int at = 0; at < side_count(layer) * ROLE_COUNT; at++) {
        const int side = at / ROLE_COUNT;
        const int role = RNN_INPUT_WEIGHTS + at % ROLE_COUNT;
        float *weights = WEIGHTS(&layer->sides[side], role);
        if (!weights || !is_matrix(role)) continue;
        const int rows =
            role == RNN_PROJECTION_WEIGHTS ? layer->projection : gate_count(layer) * layer->units;
        float *scales = random_floats(rows, 150);
        for (int row = 0; row < rows; row++) scales[row] = per_channel ? 500 + scales[row] : 512;
        OK(rnn_model_set_weight_scales(model, 0, side, role, RNN_PYTORCH, scales,
                                       per_channel ? rows : 1));
        for (int64_t index = 0, count = weight_count(layer, role); index < count; index++) {
            const float own = scales[index / (count / rows)];
            weights[index] = fminf(fmaxf(rintf(own * weights[index]), -128), 127) / own;
        }
        free(scales);
    }
    return model;
}

/* One step from a random state. A code may fall the other way, but only by one, and rarely. */
static void check_step(const Network *network, rnn_session *session) {
    enum { BATCH = 9 };
    const Layer *layer = network->layers;
    const int64_t width = side_width(layer);
    const int64_t sides = side_count(layer);
    float *input = random_input(network, BATCH);
    float *attention = random_floats(BATCH, 0.5F);
    float *hidden = random_floats(sides * BATCH * width, 1);
    OK(rnn_session_reset(session, BATCH));
    OK(rnn_session_set_state(session, 0, RNN_HIDDEN, hidden, sides * BATCH * width));
    float *got = run_network(network, session, 1, BATCH, input, attention, RNN_CONTINUE);
    int64_t differing = 0;
    for (int64_t row = 0; row < BATCH; row++) {
        RowState state = initial_row_state(network);
        double x[64];
        for (int k = 0; k < network->inputs; k++) x[k] = input[row * network->inputs + k];
        for (int64_t at = 0; at < sides * width; at++)
            state.hidden[0][at] = hidden[(at / width * BATCH + row) * width + at % width];
        double *wanted = reference_run(network, &state, 1, x, &(double){attention[row]}, 0);
        for (int at = 0; at < layer_width(layer); at++) {
            const double codes =
                fabs(got[row * layer_width(layer) + at] - wanted[at]) * layer->grid.scale;
            assert_true(codes < 1e-3 || fabs(codes - 1) < 1e-3);
            differing += codes > 0.5;
        }
        free(wanted);
        free_row_state(&state);
    }
    assert_true(differing * 50 < (int64_t)BATCH * layer_width(layer));
    free(got);
    free(hidden);
    free(attention);
    free(input);
}

TEST(every_cell_and_direction_gives_the_reference_codes) {
    const int kinds = cell_count() + 1;
    FOR_EACH_SEED(seed, kinds * 4 * 2) {
        seed_random(seed);
        Network network = {.inputs = 20 + random_below(44)};
        const bool projects = seed / 4 % kinds == cell_count();
        Layer *layer =
            add_recurrent(&network, projects ? RNN_CELL_LSTM : nth_cell(seed / 4 % kinds),
                          21 + seed, projects ? 27 : 0, RNN_FORWARD + seed % 4);
        if (layer->cell == RNN_CELL_LSTM) add_weights(layer, RNN_INITIAL_CELL);
        if (layer->cell == RNN_CELL_LSTM && seed % 2) add_weights(layer, RNN_PEEPHOLE_WEIGHTS);
        const double shifts[] = {128, 100.25, 0};
        rnn_model *model = quantize(&network, seed % 3 == 2 ? RNN_TYPE_S8 : RNN_TYPE_U8, 140,
                                    shifts[seed % 3], seed < kinds * 4);
        FOR_EACH_ISA_FOR(RNN_STATIC_INT8, isa) {
            rnn_session *session = create_session(model, isa, 1);
            check_step(&network, session);
            rnn_session_destroy(session);
        }
        rnn_model_destroy(model);
        free_network(&network);
    }
}

TEST(the_largest_codes_give_the_exact_sum) {
    enum { DEPTH = 101 };
    int8_t codes[DEPTH][2];
    uint8_t data[DEPTH];
    for (int k = 0; k < DEPTH; k++) codes[k][0] = 127, codes[k][1] = -128, data[k] = 255;
    rnn_tensor *weights = wrap(RNN_TYPE_S8, codes, NO_AXIS, DEPTH, 2);
    rnn_model *model = NULL;
    OK(rnn_model_create(DEPTH, &model));
    OK(rnn_model_add_dense(model, 2, RNN_IDENTITY));
    REFUSED(rnn_model_set_weights_tensor(model, 0, 0, RNN_INPUT_WEIGHTS, RNN_ONEDNN, weights),
            RNN_INVALID_STATE, "no scale");
    OK(rnn_model_set_data_quantization(model, RNN_TYPE_U8, 1, 0));
    REFUSED(rnn_model_set_weights_tensor(model, 0, 0, RNN_INPUT_WEIGHTS, RNN_ONEDNN, weights),
            RNN_INVALID_STATE, "rnn_model_set_weight_scales");
    OK(rnn_model_set_weight_scales(model, 0, 0, RNN_INPUT_WEIGHTS, RNN_ONEDNN, (float[]){1, 4}, 2));
    OK(rnn_model_set_weights_tensor(model, 0, 0, RNN_INPUT_WEIGHTS, RNN_ONEDNN, weights));
    memset(codes, 0, sizeof codes);
    OK(rnn_model_get_weights_tensor(model, 0, 0, RNN_INPUT_WEIGHTS, RNN_ONEDNN, weights));
    assert_true(codes[DEPTH - 1][0] == 127 && codes[DEPTH - 1][1] == -128);

    float sums[2];
    rnn_tensor *input = wrap(RNN_TYPE_U8, data, 1, 1, DEPTH);
    rnn_tensor *output = wrap(RNN_TYPE_F32, sums, 1, 1, 2);
    OK(rnn_tensor_set_quantization(input, 1, 0));
    FOR_EACH_ISA_FOR(RNN_STATIC_INT8, isa) {
        rnn_session *session = create_session(model, isa, 1);
        OK(rnn_execute_tensors(session, input, output, 0));
        assert_true(sums[0] == 255 * 127 * DEPTH && sums[1] == 255 * -32 * DEPTH);
        rnn_session_destroy(session);
    }
    rnn_tensor_destroy(output);
    rnn_tensor_destroy(input);
    rnn_tensor_destroy(weights);
    rnn_model_destroy(model);
}

TEST(a_bidirectional_sum_holds_the_shift_once) {
    enum { STEPS = 5, UNITS = 12 };
    seed_random(1);
    Network network = {.inputs = 4};
    add_recurrent(&network, RNN_CELL_GRU, UNITS, 0, RNN_BIDIRECTIONAL_SUM);
    float *values = random_input(&network, STEPS);
    rnn_model *models[] = {build_model(&network), build_model_in(RNN_STATIC_INT8, &network)};
    rnn_session *sessions[] = {create_session(models[0], RNN_ISA_BEST, 1),
                               create_session(models[1], RNN_ISA_BEST, 1)};
    float *exact = run_network(&network, sessions[0], STEPS, 1, values, NULL, 0);
    uint8_t codes[STEPS * UNITS];
    rnn_tensor *input = wrap(RNN_TYPE_F32, values, STEPS, 1, 4);
    rnn_tensor *output = wrap(RNN_TYPE_U8, codes, STEPS, 1, UNITS);
    OK(rnn_tensor_set_quantization(output, 63, 128));
    OK(rnn_execute_tensors(sessions[1], input, output, 0));
    for (int at = 0; at < STEPS * UNITS; at++)
        assert_true(fabsf((float)codes[at] - (63 * exact[at] + 128)) < 3);
    rnn_tensor_destroy(output);
    rnn_tensor_destroy(input);
    for (int at = 0; at < 2; at++) rnn_session_destroy(sessions[at]), rnn_model_destroy(models[at]);
    free(exact);
    free(values);
    free_network(&network);
}

TEST(scales_follow_the_conventions_gate_order) {
    Network network = {.inputs = 1};
    Layer *layer = add_recurrent(&network, RNN_CELL_GRU, 1, 0, RNN_FORWARD);
    memcpy(WEIGHTS(layer->sides, RNN_HIDDEN_WEIGHTS), (float[]){1, -0.5F, 0.25F},
           3 * sizeof(float));
    rnn_model *model = build_model_in(RNN_STATIC_INT8, &network);
    float scales[3];
    OK(rnn_model_get_weight_scales(model, 0, 0, RNN_HIDDEN_WEIGHTS, RNN_ONEDNN, scales, 3));
    assert_true(scales[0] == 254 && scales[1] == 127 && scales[2] == 508);
    OK(rnn_model_set_weight_scales(model, 0, 0, RNN_INPUT_WEIGHTS, RNN_ONEDNN, (float[]){1, 2, 3},
                                   3));
    REFUSED(rnn_model_set_weight_scales(model, 0, 0, RNN_INPUT_WEIGHTS, RNN_ONEDNN,
                                        (float[]){1, 0, 3}, 3),
            RNN_INVALID_ARGUMENT, "a scale is 0");
    REFUSED(rnn_model_set_weight_scales(model, 0, 0, RNN_INPUT_WEIGHTS, RNN_ONEDNN, scales, 2),
            RNN_INVALID_ARGUMENT, "expected 3");
    REFUSED(rnn_model_set_weight_scales(model, 0, 0, RNN_INPUT_BIAS, RNN_ONEDNN, scales, 3),
            RNN_INVALID_ARGUMENT, "only a matrix");
    REFUSED(rnn_model_set_data_quantization(model, RNN_TYPE_F16, 1, 0), RNN_INVALID_ARGUMENT,
            "u8 or s8");
    REFUSED(rnn_model_set_data_quantization(model, RNN_TYPE_U8, 1, NAN), RNN_INVALID_ARGUMENT,
            "shift");
    OK(rnn_model_get_weight_scales(model, 0, 0, RNN_INPUT_WEIGHTS, RNN_PYTORCH, scales, 3));
    assert_true(scales[0] == 2 && scales[1] == 1 && scales[2] == 3);
    rnn_model_destroy(model);
    free_network(&network);
}

TEST(calibration_covers_what_each_layer_makes) {
    Network network = {.inputs = 1};
    for (int index = 0; index < 2; index++) {
        Layer *layer = add_dense(&network, 1, RNN_IDENTITY);
        remove_weights(layer, RNN_INPUT_BIAS);
        WEIGHTS(layer->sides, RNN_INPUT_WEIGHTS)[0] = -4;
    }
    rnn_model *model = build_model(&network);
    float values[] = {0.5F, 0.25F, -0.125F};
    rnn_tensor *sample = wrap(RNN_TYPE_F32, values, 3, 1, 1);
    int32_t type = 0;
    double scale = 0;
    double shift = 0;
    OK(rnn_model_calibrate(model, RNN_TYPE_S8, sample));
    OK(rnn_model_get_data_quantization(model, &type, &scale, &shift));
    assert_true(type == RNN_TYPE_S8 && scale == 63.5 && shift == 0);
    OK(rnn_model_calibrate(model, RNN_TYPE_U8, sample));
    values[1] = NAN;
    REFUSED(rnn_model_calibrate(model, RNN_TYPE_S8, sample), RNN_NOT_FINITE, "nan");
    OK(rnn_model_get_data_quantization(model, &type, &scale, &shift));
    assert_true(type == RNN_TYPE_U8 && fabs(scale - 254 / 2.5) < 1e-4 && shift == 204);
    rnn_tensor_destroy(sample);
    rnn_model_destroy(model);
    free_network(&network);
}

TEST(any_calibrated_network_stays_near_f32) {
    enum { STEPS = 6, BATCH = 8 };
    FOR_EACH_SEED(seed, 40) {
        seed_random(seed);
        Network network = random_network(false);
        float *input = random_input(&network, (int64_t)STEPS * BATCH);
        int32_t tokens[STEPS * BATCH];
        for (int at = 0; at < STEPS * BATCH; at++) tokens[at] = (int32_t)input[at];
        rnn_tensor *sample = network.layers[0].vocabulary
                                 ? wrap(RNN_TYPE_S32, tokens, NO_AXIS, STEPS, BATCH)
                                 : wrap(RNN_TYPE_F32, input, STEPS, BATCH, network.inputs);
        rnn_model *model = build_model(&network);
        float *outputs[2];
        for (int at = 0; at < 2; at++) {
            if (at == 1)
                OK(rnn_model_calibrate(model, seed % 2 ? RNN_TYPE_U8 : RNN_TYPE_S8, sample));
            rnn_session *session = create_session(model, widest_isa(), 1);
            outputs[at] =
                run_network(&network, session, STEPS, BATCH, input, (float[STEPS * BATCH]){0}, 0);
            rnn_session_destroy(session);
        }
        const double ratio =
            decibels(outputs[1], outputs[0], (int64_t)STEPS * BATCH * network_width(&network));
        if (!(ratio > 18)) fail_msg("network %d keeps %.1f dB", seed, ratio);
        free(outputs[1]);
        free(outputs[0]);
        rnn_model_destroy(model);
        rnn_tensor_destroy(sample);
        free(input);
        free_network(&network);
    }
}

TEST(nan_stays_nan_in_its_own_row_from_its_step_on) {
    enum { STEPS = 4, INPUTS = 70, UNITS = 20 };
    seed_random(1);
    Network network = {.inputs = INPUTS};
    add_recurrent(&network, RNN_CELL_LSTM, 80, 0, RNN_FORWARD);
    add_dense(&network, UNITS, RNN_RELU);
    rnn_model *model = build_model_in(RNN_STATIC_INT8, &network);
    FOR_EACH_ISA_FOR(RNN_STATIC_INT8, isa) for (int batch = 2; batch < 100; batch *= 6) {
        float *input = random_input(&network, (int64_t)STEPS * batch);
        const int row = batch / 2;
        input[(2 * batch + row) * INPUTS + (batch - 3 + INPUTS) % INPUTS] = NAN;
        rnn_session *session = create_session(model, isa, 1);
        float *output = run_network(&network, session, STEPS, batch, input, NULL, 0);
        for (int at = 0; at < STEPS * batch * UNITS; at++)
            assert_int_equal(!!isnan(output[at]),
                             at / UNITS % batch == row && at / UNITS / batch >= 2);
        free(output);
        free(input);
        rnn_session_destroy(session);
    }
    rnn_model_destroy(model);
    free_network(&network);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_cell_and_direction_gives_the_reference_codes),
        cmocka_unit_test(the_largest_codes_give_the_exact_sum),
        cmocka_unit_test(a_bidirectional_sum_holds_the_shift_once),
        cmocka_unit_test(scales_follow_the_conventions_gate_order),
        cmocka_unit_test(calibration_covers_what_each_layer_makes),
        cmocka_unit_test(any_calibrated_network_stays_near_f32),
        cmocka_unit_test(nan_stays_nan_in_its_own_row_from_its_step_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
