/* The audio trainers' JSON, on weights whose results can be worked out by hand. */
#include "support.h"

#include <math.h>
#include <string.h>

static rnn_status load_text(const char *text, rnn_model **model) {
    return rnn_model_load_memory(text, (int64_t)strlen(text), NULL, model);
}

/* Streams the samples one at a time, and destroys the model. */
static void assert_streams(rnn_model *model, int width, const float *input, const double *wanted,
                           int count) {
    rnn_engine *engine;
    rnn_plan *plan;
    rnn_session *session;
    OK(rnn_engine_create(RNN_ENGINE_CPU, 0, &engine));
    OK(rnn_plan_create(engine, model, NULL, &plan));
    OK(rnn_session_create(plan, &session));
    for (int64_t at = 0; at < count; at++) {
        float got;
        OK(rnn_execute(session, 1, 1, input + at * width, width, &got, 1, RNN_CONTINUE));
        assert_true(fabs(got - wanted[at]) < 1e-5);
    }
    rnn_session_destroy(session);
    rnn_plan_destroy(plan);
    rnn_engine_destroy(engine);
    rnn_model_destroy(model);
}

TEST(a_skip_adds_the_audio_and_not_the_knob) {
    rnn_model *model;
    OK(load_text(
        "{\"model_data\": {\"model\": \"SimpleRNN\", \"unit_type\": \"RNN\", \"input_size\": 2,"
        " \"hidden_size\": 1, \"skip\": 1},"
        " \"state_dict\": {\"rec.weight_ih_l0\": [[1, 0.5]], \"rec.weight_hh_l0\": [[0.25]],"
        " \"rec.bias_ih_l0\": [0], \"rec.bias_hh_l0\": [0], \"lin.weight\": [[2]], \"lin.bias\": "
        "[0]}}",
        &model));
    const double first = tanh(0.5 + 0.5), second = tanh(-1 + 0.5 + 0.25 * first);
    assert_streams(model, 2, (float[]){0.5F, 1, -1, 1}, (double[]){2 * first + 0.5, 2 * second - 1},
                   2);
}

TEST(a_convolution_is_causal) {
    rnn_model *model;
    OK(load_text(
        "{\"in_shape\": [null, null, 1], \"layers\": [{\"type\": \"conv1d\", \"shape\": [null, "
        "null, 1],"
        " \"kernel_size\": [2], \"dilation\": [2], \"weights\": [[[[10]], [[1]]], [0.5]]}]}",
        &model));
    assert_streams(model, 1, (float[]){1, 2, 3, 4}, (double[]){1.5, 2.5, 13.5, 24.5}, 4);
}

/* Every gate is a half and the candidate 0, so the cell state halves from the file's 0.8. */
TEST(an_lstm_starts_from_the_state_in_its_file) {
    rnn_model *model;
    const char *rate;
    OK(load_text("{\"architecture\": \"LSTM\", \"config\": {\"input_size\": 1, \"hidden_size\": 1, "
                 "\"num_layers\": 1},"
                 " \"weights\": [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0.3, 0.8, 2, 1], "
                 "\"sample_rate\": 4.8e4}",
                 &model));
    OK(rnn_model_get_metadata(model, "sample_rate", &rate));
    assert_string_equal(rate, "48000");
    assert_int_equal(QUERY(rnn_model_query, model, RNN_MODEL_LAYER_COUNT), 2);
    assert_streams(model, 1, (float[]){0, 0}, (double[]){tanh(0.4) + 1, tanh(0.2) + 1}, 2);
}

TEST(another_architecture_is_named) {
    rnn_model *model;
    REFUSED(load_text("{\"architecture\": \"WaveNet\"}", &model), RNN_UNSUPPORTED, "\"WaveNet\"");
    REFUSED(load_text("{\"architecture\": \"LSTM\"", &model), RNN_BAD_FILE, "cut off");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_skip_adds_the_audio_and_not_the_knob),
        cmocka_unit_test(a_convolution_is_causal),
        cmocka_unit_test(an_lstm_starts_from_the_state_in_its_file),
        cmocka_unit_test(another_architecture_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
