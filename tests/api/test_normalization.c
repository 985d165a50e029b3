/* Layer normalization in every place of a model, forward and backward. */
#include "lesson.h"
#include "tensor_file.h"

#include <unistd.h>

/* Before the first layer, between two, after a softmax, after the last, and twice in a row. */
static Network network_with(int width, int direction) {
    Network network = {.inputs = width + 3};
    add_normalization(&network, 1e-5);
    add_recurrent(&network, RNN_CELL_LSTM, width, 0, direction);
    remove_weights(add_normalization(&network, 0.01), RNN_NORMALIZATION_BIAS);
    add_recurrent(&network, RNN_CELL_LBR_GRU, 5, 0, direction);
    remove_weights(add_normalization(&network, 0.1), RNN_NORMALIZATION_WEIGHTS);
    add_dense(&network, 7, RNN_SOFTMAX);
    add_normalization(&network, 0.02);
    add_normalization(&network, 0.5);
    return network;
}

static const int widths[] = {1, 7, 16, 70};

TEST(it_matches_the_reference) {
    for (int at = 0; at < COUNT(widths); at++) {
        Network network = network_with(widths[at], RNN_FORWARD + at);
        Trial trial = start_trial(&network, widest_isa(), 2);
        check_ragged_call(&trial, 9, 30, RNN_LAST_STEP);
        check_ragged_call(&trial, 9, 30, RNN_FINAL_STATE);
        end_trial(&trial);
        check_network(&network);
    }
    Network tokens = {.inputs = 1};
    add_embedding(&tokens, 9, 300);
    add_normalization(&tokens, 1e-5);
    add_activation(&tokens, RNN_RELU);
    check_network(&tokens);
}

TEST(a_large_offset_and_a_constant_row_stay_exact) {
    const float input[] = {1e6F - 1, 1e6F + 1, 1e6F + 1, 1e6F - 1, 3e7F, 3e7F, 3e7F, 3e7F};
    const double wanted[] = {-0.5, 0.5, 0.5, -0.5, 0, 0, 0, 0};
    float got[COUNT(input)];
    rnn_model *model = NULL;
    OK(rnn_model_create(4, &model));
    OK(rnn_model_add_normalization(model, 3));
    rnn_session *session = create_session(model, widest_isa(), 1);
    OK(rnn_execute(session, 2, 1, input, COUNT(input), got, COUNT(got), 0));
    assert_close("output", got, wanted, COUNT(got));
    rnn_session_destroy(session);
    rnn_model_destroy(model);
}

static float *gradients_on(const Lesson *lesson, Purpose purpose, const rnn_model *model,
                           int threads) {
    rnn_plan *plan = create_plan_for(purpose, model, widest_isa(), threads);
    rnn_session *session = session_on(plan);
    float *gradients = run_lesson(lesson, session);
    rnn_session_destroy(session);
    rnn_plan_destroy(plan);
    return gradients;
}

TEST(its_gradients_match_finite_differences) {
    const int flags[] = {0, RNN_USE_LENGTHS | RNN_LAST_STEP, RNN_USE_LENGTHS | RNN_BATCH_FIRST,
                         RNN_USE_LENGTHS | RNN_FINAL_STATE};
    for (int at = 0; at < COUNT(widths); at++) {
        Network network = network_with(widths[at], RNN_BIDIRECTIONAL_SUM - at);
        rnn_model *model = build_model(&network);
        Lesson lesson = create_lesson(&network, 3, 4, flags[at]);
        float *gradients = gradients_on(&lesson, TRAINING, model, 1);
        check_by_finite_differences(&lesson, gradients);
        free(gradients);
        free_lesson(&lesson);
        rnn_model_destroy(model);
        free_network(&network);
    }
}

TEST(threads_and_recomputing_give_the_same_gradients_to_the_bit) {
    Network network = network_with(70, RNN_BIDIRECTIONAL_CONCAT);
    rnn_model *model = build_model(&network);
    Lesson lesson = create_lesson(&network, 30, 24, RNN_USE_LENGTHS);
    float *alone = gradients_on(&lesson, TRAINING, model, 1);
    float *shared = gradients_on(&lesson, RECOMPUTING, model, 3);
    assert_memory_equal(alone, shared, lesson.gradient_count * sizeof *alone);
    free(shared);
    free(alone);
    free_lesson(&lesson);
    rnn_model_destroy(model);
    free_network(&network);
}

TEST(an_optimizer_trains_it_from_ones_and_zeros) {
    const float input[] = {-1, 1};
    const float gradient[] = {2, 4};
    float output[2];
    rnn_model *model = NULL;
    rnn_optimizer *optimizer = NULL;
    OK(rnn_model_create(2, &model));
    OK(rnn_model_add_normalization(model, 3));
    OK(rnn_model_get_weights(model, 0, 0, RNN_NORMALIZATION_WEIGHTS, RNN_KERAS, output, 2));
    assert_close("weights never set", output, (double[]){1, 1}, 2);
    OK(rnn_model_initialize_weights(model, 1));
    rnn_plan *plan = create_plan_for(TRAINING, model, widest_isa(), 1);
    rnn_session *session = session_on(plan);
    OK(rnn_optimizer_create(plan, RNN_SGD, &optimizer));
    OK(rnn_optimizer_set(optimizer, RNN_OPTIMIZER_LEARNING_RATE, 0.25));
    OK(rnn_execute(session, 1, 1, input, 2, output, 2, 0));
    OK(rnn_backward(session, gradient, 2, NULL, 0, 0));
    OK(rnn_optimizer_step(optimizer, session));
    /* The row is -0.5 and 0.5, so the weights are now 1.25 and 0.5, and the biases -0.5 and -1. */
    OK(rnn_execute(session, 1, 1, input, 2, output, 2, 0));
    assert_close("output", output, (double[]){-1.125, -0.75}, 2);
    rnn_optimizer_destroy(optimizer);
    rnn_session_destroy(session);
    rnn_plan_destroy(plan);
    rnn_model_destroy(model);
}

TEST(it_stays_f32_in_every_precision_and_in_its_file) {
    char path[] = TEMPORARY_FOLDER "rnn-normalization-XXXXXX";
    close(mkstemp(path));
    Network network = {.inputs = 20};
    add_dense(&network, 24, RNN_IDENTITY);
    add_normalization(&network, 0.03);
    Network tail = {.inputs = 24, .layer_count = 1, .layers = {network.layers[1]}};
    Network front = network;
    front.layer_count = 1;
    float *input = random_input(&network, 6);
    for (int precision = RNN_F32; precision <= RNN_STATIC_INT8; precision++) {
        rnn_model *models[] = {build_model_in(precision, &front), build_model(&tail),
                               build_model_in(precision, &network)};
        OK(rnn_model_save(models[2], path));
        rnn_model_destroy(models[2]);
        OK(rnn_model_load(path, NULL, &models[2]));
        const Network *networks[] = {&front, &tail, &network};
        float *outputs[COUNT(models)];
        for (int at = 0; at < COUNT(models); at++) {
            rnn_session *session = create_session(models[at], widest_isa(), 1);
            outputs[at] =
                run_network(networks[at], session, 3, 2, at == 1 ? outputs[0] : input, NULL, 0);
            rnn_session_destroy(session);
            rnn_model_destroy(models[at]);
        }
        assert_memory_equal(outputs[2], outputs[1], sizeof(float[6][24]));
        for (int at = 0; at < COUNT(models); at++) free(outputs[at]);
    }
    free(input);
    free_network(&network);
    unlink(path);
}

TEST(its_epsilon_is_checked_and_is_its_only_option) {
    rnn_model *model = NULL;
    double epsilon = 0;
    OK(rnn_model_create(3, &model));
    REFUSED(rnn_model_add_normalization(model, 0), RNN_INVALID_ARGUMENT, "epsilon is 0");
    REFUSED(rnn_model_add_normalization(model, NAN), RNN_INVALID_ARGUMENT, "epsilon is nan");
    OK(rnn_model_add_normalization(model, 1e-5));
    OK(rnn_model_add_dense(model, 2, RNN_TANH));
    OK(rnn_model_set_layer_option(model, 0, 0, RNN_LAYER_EPSILON, 0.25));
    OK(rnn_model_get_layer_option(model, 0, 0, RNN_LAYER_EPSILON, &epsilon));
    assert_true(epsilon == 0.25);
    REFUSED(rnn_model_set_layer_option(model, 0, 0, RNN_LAYER_EPSILON, -1), RNN_INVALID_ARGUMENT,
            "positive");
    REFUSED(rnn_model_set_layer_option(model, 1, 0, RNN_LAYER_EPSILON, 1), RNN_INVALID_ARGUMENT,
            "has no epsilon");
    REFUSED(rnn_model_set_layer_option(model, 0, 0, RNN_LAYER_OUTPUT_ACTIVATION, RNN_RELU),
            RNN_INVALID_ARGUMENT, "layer 0 (normalization) has no");
    rnn_model_destroy(model);
}

TEST(a_state_dict_needs_a_selection_for_it) {
    static TensorFile file;
    rnn_model *model = NULL;
    Network network = {.inputs = 3};
    put_module(&file, "lstm.", add_recurrent(&network, RNN_CELL_LSTM, 6, 0, RNN_FORWARD), 1);
    Layer *norm = add_normalization(&network, 1e-5);
    put_module(&file, "head.", add_dense(&network, 2, RNN_IDENTITY), 0);
    put_tensor(&file, "norm.weight", WEIGHTS(norm->sides, RNN_NORMALIZATION_WEIGHTS), 6, 0);
    REFUSED(load_tensors(&file, "lstm,norm,head", &model), RNN_INVALID_ARGUMENT,
            "\"norm:normalization\"");
    put_tensor(&file, "norm.bias", WEIGHTS(norm->sides, RNN_NORMALIZATION_BIAS), 6, 0);
    REFUSED(load_tensors(&file, NULL, &model), RNN_INVALID_ARGUMENT,
            "\"lstm,norm:normalization=1e-05,head\"");
    REFUSED(load_tensors(&file, "lstm,norm:relu", &model), RNN_INVALID_ARGUMENT, "can only be");
    REFUSED(load_tensors(&file, "lstm,norm:normalization=x", &model), RNN_INVALID_ARGUMENT,
            "should be like");
    OK(load_tensors(&file, "lstm,norm,head", &model));
    check_loaded(&network, model);
    norm->epsilon = 0.5;
    OK(load_tensors(&file, "lstm,norm:normalization=0.5,head", &model));
    check_loaded(&network, model);
    remove_weights(norm, RNN_NORMALIZATION_WEIGHTS);
    remove_weights(norm, RNN_NORMALIZATION_BIAS);
    OK(load_tensors(&file, "lstm,+normalization=0.5,head", &model));
    check_loaded(&network, model);
    put_tensor(&file, "norm.running_mean", NULL, 6, 0);
    REFUSED(load_tensors(&file, "lstm,norm,head", &model), RNN_UNSUPPORTED, "\"norm\"");
    free_network(&network);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_matches_the_reference),
        cmocka_unit_test(a_large_offset_and_a_constant_row_stay_exact),
        cmocka_unit_test(its_gradients_match_finite_differences),
        cmocka_unit_test(threads_and_recomputing_give_the_same_gradients_to_the_bit),
        cmocka_unit_test(an_optimizer_trains_it_from_ones_and_zeros),
        cmocka_unit_test(it_stays_f32_in_every_precision_and_in_its_file),
        cmocka_unit_test(its_epsilon_is_checked_and_is_its_only_option),
        cmocka_unit_test(a_state_dict_needs_a_selection_for_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
