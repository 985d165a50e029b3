/* PyTorch state dicts: what loads by itself, what needs a selection, and what is refused. */
#include "tensor_file.h"

static TensorFile file;
static Network network;
static rnn_model *model;

static void start(int inputs) {
    free_network(&network);
    network = (Network){.inputs = inputs};
    memset(&file, 0, sizeof file);
}

static void expect_load(const char *selection) {
    OK(load_tensors(&file, selection, &model));
    check_loaded(&network, model);
}

#define EXPECT_REFUSAL(selection, ...) REFUSED(load_tensors(&file, selection, &model), __VA_ARGS__)

/* The file is refused, and the selection in the refusal loads the network. */
static void expect_suggestion(const char *wanted) {
    char phrase[256];
    snprintf(phrase, sizeof phrase, "such as \"%s\"", wanted);
    EXPECT_REFUSAL(NULL, RNN_INVALID_ARGUMENT, phrase);
    expect_load(wanted);
}

/* To 7 bits, which every type holds. */
static void coarsen(Layer *layer) {
    for (int role = 0; role < ROLE_COUNT; role++)
        for (Side *side = layer->sides; side < layer->sides + 2; side++)
            for (int at = 0;
                 side->weights[role] && at < weight_count(layer, RNN_INPUT_WEIGHTS + role); at++)
                side->weights[role][at] = roundf(side->weights[role][at] * 128) / 128;
}

static void make_tagger(const char *type, const char *omitted) {
    start(1);
    file.type = type;
    file.omitted = omitted;
    add_embedding(&network, 9, 5);
    for (int layer = 0; layer < 3; layer++)
        add_recurrent(&network, RNN_CELL_LSTM, 4, 3, RNN_BIDIRECTIONAL_CONCAT);
    add_dense(&network, 2, RNN_IDENTITY);
    for (int layer = 0; layer < network.layer_count; layer++) coarsen(&network.layers[layer]);
    put_module(&file, "module.head.", &network.layers[4], 0);
    put_module(&file, "module.lstm.", &network.layers[1], 3);
    put_module(&file, "module.embed.", &network.layers[0], 0);
}

TEST(a_whole_file_loads_in_every_float_type) {
    const char *types[] = {"F32", "F16", "BF16", "F64"};
    for (int type = 0; type < COUNT(types); type++) {
        make_tagger(types[type], NULL);
        expect_suggestion("module.embed:embedding,module.lstm,module.head");
    }
}

TEST(f16_subnormals_are_read_exactly) {
    const float values[] = {0x1p-24F, -0x3p-20F, 65504, -0.0F};
    float got[COUNT(values)];
    start(1);
    file.type = "F16";
    put_tensor(&file, "weight", values, 2, 2);
    OK(load_tensors(&file, ":identity", &model));
    OK(rnn_model_get_weights(model, 0, 0, RNN_INPUT_WEIGHTS, RNN_PYTORCH, got, COUNT(got)));
    assert_memory_equal(got, values, sizeof values);
    rnn_model_destroy(model);
}

TEST(a_selection_may_leave_out_prefixes_and_modules) {
    make_tagger(NULL, NULL);
    expect_load("module.embed,module.lstm,module.head");
    network.layers[4].sides[0].activations[OUTPUT].kind = RNN_SIGMOID;
    add_activation(&network, RNN_LOG_SOFTMAX);
    expect_load(" embed:embedding, lstm , head:sigmoid,+log_softmax\n");
    OK(load_tensors(&file, "lstm", &model));
    check_loaded(&(Network){5, 3, {network.layers[1], network.layers[2], network.layers[3]}},
                 model);
}

TEST(a_wrong_selection_is_explained) {
    make_tagger(NULL, NULL);
    EXPECT_REFUSAL("embed,rnn", RNN_INVALID_ARGUMENT, "\"rnn\" names none", "module.lstm");
    EXPECT_REFUSAL("head,lstm", RNN_INVALID_ARGUMENT, "cannot follow", "width 2");
    EXPECT_REFUSAL("head:gelu", RNN_INVALID_ARGUMENT, "\"gelu\"", "softplus");
    EXPECT_REFUSAL("lstm:relu", RNN_INVALID_ARGUMENT, "lstm,+relu");
    EXPECT_REFUSAL("head:embedding", RNN_INVALID_ARGUMENT, "cannot be an embedding");
    EXPECT_REFUSAL("embed", RNN_INVALID_ARGUMENT, "embed:embedding", "embed:identity");
    EXPECT_REFUSAL("+relu", RNN_INVALID_ARGUMENT, "names no module");
    EXPECT_REFUSAL("head:tanh=2", RNN_INVALID_ARGUMENT, "tanh has no parameter");
    EXPECT_REFUSAL("head:elu=inf", RNN_INVALID_ARGUMENT, "should be like \"elu=0.2\"");
    EXPECT_REFUSAL("head:relu:tanh", RNN_INVALID_ARGUMENT, "an item of its own");
    EXPECT_REFUSAL("head.bias", RNN_INVALID_ARGUMENT, "is a tensor, not a module");
    EXPECT_REFUSAL("lstm:h0=bias", RNN_INVALID_ARGUMENT, "lstm:initial_hidden=h0");
    EXPECT_REFUSAL("lstm:initial_cell=c0", RNN_INVALID_ARGUMENT, "none of the file's tensors");
    EXPECT_REFUSAL("lstm:initial_cell=bias", RNN_INVALID_ARGUMENT, "is [2]; expected [6, 1, 4]");
    EXPECT_REFUSAL("head:initial_cell=bias", RNN_INVALID_ARGUMENT, "has no initial_cell state");
}

TEST(cells_and_modules_without_biases_load) {
    for (int layers = 0; layers <= 1; layers++) {
        for (int cell = RNN_CELL_LSTM; cell <= RNN_CELL_LBR_GRU; cell += 2) {
            start(3);
            Layer *layer = add_recurrent(&network, cell, 4, 0, RNN_FORWARD);
            put_module(&file, "", layer, layers);
            expect_load(NULL);
            memset(&file, 0, sizeof file);
            remove_weights(layer, RNN_INPUT_BIAS);
            remove_weights(layer, RNN_HIDDEN_BIAS);
            put_module(&file, "rnn.", layer, layers);
            expect_load(NULL);
        }
    }
}

TEST(a_missing_tensor_is_named) {
    const char *names[] = {"module.lstm.weight_ih_l0",         "module.lstm.weight_hh_l1",
                           "module.lstm.bias_hh_l0",           "module.lstm.weight_hr_l0",
                           "module.lstm.weight_ih_l2_reverse", "module.lstm.bias_ih_l2"};
    for (int at = 0; at < COUNT(names); at++) {
        make_tagger(NULL, names[at]);
        EXPECT_REFUSAL(NULL, RNN_BAD_FILE, names[at], "missing");
    }
    make_tagger(NULL, "module.head.bias");
    file.omitted = NULL;
    put_tensor(&file, "module.head.bias", NULL, 3, 0);
    EXPECT_REFUSAL(NULL, RNN_BAD_FILE, "module.head.bias", "is [3]", "expected [2]");
}

TEST(an_unread_tensor_is_named) {
    const char *names[] = {"module.lstm.weight_hh_l0_raw", "module.head.lora_A.scale"};
    for (int at = 0; at < COUNT(names); at++) {
        make_tagger(NULL, NULL);
        put_tensor(&file, names[at], NULL, 2, 0);
        EXPECT_REFUSAL("embed,lstm,head", RNN_UNSUPPORTED, names[at]);
    }
    make_tagger(NULL, NULL);
    file.type = "I32";
    put_tensor(&file, "norm.running_mean", NULL, 6, 0);
    EXPECT_REFUSAL(NULL, RNN_UNSUPPORTED, "norm.running_mean",
                   "module.embed:embedding,module.lstm,module.head");
    assert_null(strstr(rnn_last_error(), "such as"));
    expect_load("embed,lstm,head");
}

TEST(an_ambiguous_order_is_listed_with_a_selection_that_works) {
    start(3);
    put_module(&file, "encoder.", add_recurrent(&network, RNN_CELL_LBR_GRU, 5, 0, RNN_FORWARD), 1);
    put_module(&file, "decoder.", add_dense(&network, 3, RNN_IDENTITY), 0);
    EXPECT_REFUSAL(NULL, RNN_INVALID_ARGUMENT, "ambiguous", "(lbr_gru 3 -> 5)", "(dense 5 -> 3)",
                   "\"encoder,decoder\"");
    expect_load("encoder,decoder");
    put_tensor(&file, "other.weight", NULL, 11, 13);
    EXPECT_REFUSAL(NULL, RNN_INVALID_ARGUMENT, "no single chain");
}

TEST(many_equal_modules_are_refused_without_trying_every_order) {
    start(2);
    const Layer *layer = add_dense(&network, 2, RNN_IDENTITY);
    for (int index = 0; index < 40; index++) {
        char prefix[16];
        snprintf(prefix, sizeof prefix, "%d.", index);
        put_module(&file, prefix, layer, 0);
    }
    put_tensor(&file, "misfit.weight", NULL, 11, 13);
    EXPECT_REFUSAL(NULL, RNN_INVALID_ARGUMENT, "give a selection", "29 more");
}

TEST(an_activation_is_never_guessed) {
    start(3);
    Layer *vanilla = add_recurrent(&network, RNN_CELL_VANILLA, 4, 0, RNN_BIDIRECTIONAL_CONCAT);
    put_module(&file, "rnn.", vanilla, 1);
    put_module(&file, "fc1.", add_dense(&network, 5, RNN_IDENTITY), 0);
    put_module(&file, "fc2.", add_dense(&network, 2, RNN_IDENTITY), 0);
    expect_suggestion("rnn:tanh,fc1:identity,fc2");
    EXPECT_REFUSAL("rnn,fc1,fc2", RNN_INVALID_ARGUMENT, "activation of \"rnn\"",
                   "such as \"rnn:tanh,fc1:identity,fc2\"");
    EXPECT_REFUSAL("rnn:relu,fc1,fc2", RNN_INVALID_ARGUMENT, "activation of \"fc1\"");
    vanilla->sides[0].activations[OUTPUT].kind = vanilla->sides[1].activations[OUTPUT].kind =
        RNN_RELU;
    expect_load("rnn:relu,fc1:identity,fc2");
}

TEST(a_dense_module_before_any_other_names_its_activation) {
    start(3);
    put_module(&file, "front.", add_dense(&network, 4, RNN_IDENTITY), 0);
    put_module(&file, "lstm.", add_recurrent(&network, RNN_CELL_LSTM, 5, 0, RNN_FORWARD), 1);
    expect_suggestion("front:identity,lstm");
    EXPECT_REFUSAL("front,lstm", RNN_INVALID_ARGUMENT, "activation of \"front\"",
                   "such as \"front:identity,lstm\"");
    EXPECT_REFUSAL("front,+normalization,lstm", RNN_INVALID_ARGUMENT, "activation of \"front\"");
    put_tensor(&file, "h0", NULL, 5, 0);
    EXPECT_REFUSAL("front,lstm", RNN_INVALID_ARGUMENT, "as in \"front:identity,lstm\"");
}

TEST(batch_normalization_is_folded_into_a_neighbour) {
    /* With an epsilon of 1, it gives (x - 1) / 2 and 3 + (x + 2) / 4. */
    const float mean[] = {1, -2}, variance[] = {3, 15}, ones[] = {1, 1}, bias[] = {0, 3};
    const float matrix[] = {1, 2, 3, 4};
    const struct {
        const char *selection;
        float weights[4], bias[2];
    } cases[] = {{"bn:eps=1,fc", {0.5F, 0.5F, 1.5F, 1}, {6.5F, 12.5F}},
                 {"fc:identity,bn:eps=1", {0.5F, 1, 0.75F, 1}, {-0.5F, 3.5F}}};
    start(2);
    put_tensor(&file, "fc.weight", matrix, 2, 2);
    put_tensor(&file, "bn.running_mean", mean, 2, 0);
    put_tensor(&file, "bn.running_var", variance, 2, 0);
    put_tensor(&file, "bn.weight", ones, 2, 0);
    put_tensor(&file, "bn.bias", bias, 2, 0);
    for (int at = 0; at < COUNT(cases); at++) {
        float got[4];
        OK(load_tensors(&file, cases[at].selection, &model));
        assert_int_equal(QUERY(rnn_model_query, model, RNN_MODEL_LAYER_COUNT), 1);
        OK(rnn_model_get_weights(model, 0, 0, RNN_INPUT_WEIGHTS, RNN_PYTORCH, got, 4));
        assert_memory_equal(got, cases[at].weights, sizeof cases[at].weights);
        OK(rnn_model_get_weights(model, 0, 0, RNN_INPUT_BIAS, RNN_PYTORCH, got, 2));
        assert_memory_equal(got, cases[at].bias, sizeof cases[at].bias);
        rnn_model_destroy(model);
    }
    EXPECT_REFUSAL("bn:relu", RNN_INVALID_ARGUMENT, "bn:eps=1e-5", "bn,+relu");
    EXPECT_REFUSAL("bn:eps=-1", RNN_INVALID_ARGUMENT, "0 or more");
}

TEST(a_wide_batch_normalization_takes_no_matrix) {
    start(1);
    put_tensor(&file, "bn.running_mean", NULL, 4097, 0);
    put_tensor(&file, "bn.running_var", NULL, 4097, 0);
    put_tensor(&file, "fc.weight", NULL, 1, 4097);
    OK(load_tensors(&file, "bn,+relu,fc", &model));
    assert_int_equal(QUERY(rnn_model_query, model, RNN_MODEL_PARAMETER_COUNT), 3 * 4097);
    rnn_model_destroy(model);
    EXPECT_REFUSAL("bn:eps=0,fc", RNN_BAD_FILE, "bn.running_var", "above 0");
    OK(load_tensors(&file, "bn,fc", &model));
    assert_int_equal(QUERY(rnn_model_query, model, RNN_MODEL_PARAMETER_COUNT), 4098);
    rnn_model_destroy(model);
}

TEST(aliases_masks_and_weight_norms_combine) {
    const float values[] = {3, 9, 4, 2}, mask[] = {1, 0, 1, 1}, norms[] = {10, 7};
    const float wanted[] = {6, 0, 8, 7}; /* the masked columns have the norms 5 and 2 */
    float got[4];
    start(2);
    strcpy(file.entries, "\"__metadata__\":{\"fc.weight_g\":\"other.g\",\"note\":\"other.g\"}");
    put_tensor(&file, "fc.weight_v_orig", values, 2, 2);
    put_tensor(&file, "fc.weight_v_mask", mask, 2, 2);
    put_tensor(&file, "other.g", norms, 1, 2);
    OK(load_tensors(&file, "fc:identity", &model));
    OK(rnn_model_get_weights(model, 0, 0, RNN_INPUT_WEIGHTS, RNN_PYTORCH, got, COUNT(got)));
    assert_memory_equal(got, wanted, sizeof wanted);
    assert_int_equal(QUERY(rnn_model_query, model, RNN_MODEL_METADATA_COUNT), 1);
    rnn_model_destroy(model);
}

TEST(a_square_matrix_may_be_an_embedding_or_dense) {
    start(4);
    Layer *first = add_dense(&network, 4, RNN_IDENTITY);
    remove_weights(first, RNN_INPUT_BIAS);
    put_module(&file, "first.", first, 0);
    put_module(&file, "gru.", add_recurrent(&network, RNN_CELL_LBR_GRU, 3, 0, RNN_FORWARD), 1);
    EXPECT_REFUSAL(NULL, RNN_INVALID_ARGUMENT, "ambiguous");
    EXPECT_REFUSAL("first,gru", RNN_INVALID_ARGUMENT, "first:embedding");
    expect_load("first:identity,gru");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_whole_file_loads_in_every_float_type),
        cmocka_unit_test(f16_subnormals_are_read_exactly),
        cmocka_unit_test(a_selection_may_leave_out_prefixes_and_modules),
        cmocka_unit_test(a_wrong_selection_is_explained),
        cmocka_unit_test(cells_and_modules_without_biases_load),
        cmocka_unit_test(a_missing_tensor_is_named),
        cmocka_unit_test(an_unread_tensor_is_named),
        cmocka_unit_test(an_ambiguous_order_is_listed_with_a_selection_that_works),
        cmocka_unit_test(many_equal_modules_are_refused_without_trying_every_order),
        cmocka_unit_test(an_activation_is_never_guessed),
        cmocka_unit_test(a_dense_module_before_any_other_names_its_activation),
        cmocka_unit_test(batch_normalization_is_folded_into_a_neighbour),
        cmocka_unit_test(a_wide_batch_normalization_takes_no_matrix),
        cmocka_unit_test(aliases_masks_and_weight_norms_combine),
        cmocka_unit_test(a_square_matrix_may_be_an_embedding_or_dense),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
