/* The layer that a file's constant scale and shift becomes. */
#include "tensor_file.h"

#include <unistd.h>

enum { WIDTH = 19, STEPS = 3, BATCH = 2, COUNT_OF_ALL = STEPS * BATCH * WIDTH };

static float means[WIDTH], weights[WIDTH], x[COUNT_OF_ALL], dy[COUNT_OF_ALL];

static void fill(float *numbers, int count, float scale) {
    for (int at = 0; at < count; at++) numbers[at] = random_between(-scale, scale);
}

/* A batch normalization with no neighbour to be folded into, between two layers that train. */
static rnn_model *load_scaling(void) {
    static TensorFile file;
    memset(&file, 0, sizeof file);
    float variances[WIDTH];
    for (int unit = 0; unit < WIDTH; unit++) variances[unit] = 3.75F;
    fill(means, WIDTH, 1);
    fill(weights, WIDTH, 2);
    fill(x, COUNT_OF_ALL, 1);
    fill(dy, COUNT_OF_ALL, 1);
    put_tensor(&file, "bn.running_mean", means, WIDTH, 0);
    put_tensor(&file, "bn.running_var", variances, WIDTH, 0);
    put_tensor(&file, "bn.weight", weights, WIDTH, 0);
    rnn_model *model = NULL;
    OK(load_tensors(&file, "bn:eps=0.25", &model));
    assert_int_equal(QUERY(rnn_model_query_layer, model, 0, RNN_LAYER_KIND), RNN_SCALING_LAYER);
    OK(rnn_model_set_layer_option(model, 0, 0, RNN_LAYER_OUTPUT_ACTIVATION, RNN_TANH));
    return model;
}

static void assert_scales(const rnn_model *model) {
    float got[WIDTH];
    OK(rnn_model_get_weights(model, 0, 0, RNN_NORMALIZATION_WEIGHTS, RNN_PYTORCH, got, WIDTH));
    for (int unit = 0; unit < WIDTH; unit++) assert_true(got[unit] == weights[unit] / 2);
}

TEST(it_scales_and_passes_gradients_on) {
    rnn_model *model = load_scaling();
    FOR_EACH_ISA(isa) {
        rnn_plan *plan = create_plan_for(TRAINING, model, isa, 1);
        rnn_session *session = session_on(plan);
        float y[COUNT_OF_ALL];
        float dx[COUNT_OF_ALL];
        OK(rnn_execute(session, STEPS, BATCH, x, COUNT_OF_ALL, y, COUNT_OF_ALL, 0));
        OK(rnn_backward(session, dy, COUNT_OF_ALL, dx, COUNT_OF_ALL, 0));
        for (int at = 0; at < COUNT_OF_ALL; at++) {
            const double scale = weights[at % WIDTH] / 2.0;
            const double wanted = tanh((x[at] - (double)means[at % WIDTH]) * scale);
            assert_true(fabs(y[at] - wanted) < 1e-6);
            assert_true(fabs(dx[at] - dy[at] * (1 - wanted * wanted) * scale) < 1e-6);
        }
        rnn_session_destroy(session);
        rnn_plan_destroy(plan);
    }
    rnn_model_destroy(model);
}

TEST(neither_an_optimizer_nor_new_weights_change_it) {
    rnn_model *model = load_scaling();
    OK(rnn_model_add_dense(model, WIDTH, RNN_IDENTITY));
    OK(rnn_model_initialize_weights(model, 1));
    assert_scales(model);
    float before[WIDTH];
    float after[WIDTH];
    OK(rnn_model_get_weights(model, 1, 0, RNN_INPUT_BIAS, RNN_PYTORCH, before, WIDTH));

    rnn_plan *plan = create_plan_for(TRAINING, model, RNN_ISA_BEST, 1);
    rnn_session *session = session_on(plan);
    rnn_optimizer *optimizer = NULL;
    OK(rnn_optimizer_create(plan, RNN_ADAMW, &optimizer));
    OK(rnn_optimizer_set(optimizer, RNN_OPTIMIZER_WEIGHT_DECAY, 10));
    float y[COUNT_OF_ALL];
    OK(rnn_execute(session, STEPS, BATCH, x, COUNT_OF_ALL, y, COUNT_OF_ALL, 0));
    OK(rnn_backward(session, y, COUNT_OF_ALL, NULL, 0, 0));
    OK(rnn_optimizer_step(optimizer, session));
    OK(rnn_plan_get_weights(plan, model));

    assert_scales(model);
    OK(rnn_model_get_weights(model, 1, 0, RNN_INPUT_BIAS, RNN_PYTORCH, after, WIDTH));
    for (int unit = 0; unit < WIDTH; unit++) assert_true(after[unit] != before[unit]);
    rnn_optimizer_destroy(optimizer);
    rnn_session_destroy(session);
    rnn_plan_destroy(plan);
    rnn_model_destroy(model);
}

TEST(alone_it_is_saved_as_format_2) {
    char path[] = TEMPORARY_FOLDER "rnn-scaling-XXXXXX";
    assert_int_equal(close(mkstemp(path)), 0);
    rnn_model *model = load_scaling();
    OK(rnn_model_save(model, path));
    rnn_model_destroy(model);
    OK(rnn_model_load(path, NULL, &model));
    assert_scales(model);
    assert_int_equal(QUERY(rnn_model_query, model, RNN_MODEL_NODE_COUNT), 0);
    char header[1024] = {0};
    FILE *file = non_null(fopen(path, "rb"));
    assert_true(fread(header, 1, sizeof header - 1, file) > 8 && fclose(file) == 0);
    assert_non_null(strstr(header + 8, "\"librnn_c.format\":\"2\""));
    assert_int_equal(remove(path), 0);
    rnn_model_destroy(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_scales_and_passes_gradients_on),
        cmocka_unit_test(neither_an_optimizer_nor_new_weights_change_it),
        cmocka_unit_test(alone_it_is_saved_as_format_2),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
