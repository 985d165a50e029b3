/* Writes those of the committed chains that are missing. usage: write_models tests/models */
#include "fixed_call.h"
#include "tensor_file.h"

#include <unistd.h>

static Network network;

static Layer *start_with(int cell, int projection, int direction) {
    free_network(&network);
    network = (Network){.inputs = 3};
    return add_recurrent(&network, cell, 4, projection, direction);
}

/* Takes the model over. */
static void write_model(const char *name, rnn_model *model) {
    float output[MOST_OUTPUTS];
    char text[MOST_OUTPUTS * 20];
    char *end = text;
    const int64_t count = run_fixed_call(model, output);
    for (int64_t at = 0; at < count; at++) end += sprintf(end, " %.7g", output[at]);
    OK(rnn_model_set_metadata(model, "output", text + 1));
    sprintf(text, "%s.safetensors", name);
    if (access(text, F_OK) != 0) OK(rnn_model_save(model, text));
    rnn_model_destroy(model);
}

static void write_network(const char *name) {
    check_loaded(&network, build_model(&network));
    write_model(name, build_model(&network));
}

static void write_recurrent_layers(void) {
    for (int index = 0; index < cell_count(); index++) {
        start_with(nth_cell(index), 0, RNN_FORWARD);
        write_network(rnn_constant_name(nth_cell(index)));
    }
    for (int direction = RNN_REVERSE; direction <= RNN_BIDIRECTIONAL_SUM; direction++) {
        start_with(RNN_CELL_GRU, 0, direction);
        write_network(rnn_constant_name(direction));
    }
    add_towers(&network, RNN_CELL_VANILLA, 2, 0, RNN_BIDIRECTIONAL_CONCAT);
    write_network("towers");
    start_with(RNN_CELL_LSTM, 2, RNN_FORWARD);
    write_network("projection");
    add_weights(start_with(RNN_CELL_LSTM, 0, RNN_FORWARD), RNN_PEEPHOLE_WEIGHTS);
    write_network("peepholes");
    add_weights(start_with(RNN_CELL_LSTM, 0, RNN_FORWARD), RNN_INITIAL_HIDDEN);
    add_weights(network.layers, RNN_INITIAL_CELL);
    write_network("initial_states");
    remove_weights(start_with(RNN_CELL_LBR_GRU, 0, RNN_FORWARD), RNN_INPUT_BIAS);
    remove_weights(network.layers, RNN_HIDDEN_BIAS);
    write_network("no_biases");

    Side *sides = start_with(RNN_CELL_LSTM, 0, RNN_BIDIRECTIONAL_CONCAT)->sides;
    sides[0].clip = 0.5;
    sides[0].activations[GATE] = (Activation){RNN_HARD_SIGMOID, true, 0.25, 0.375};
    sides[1].coupled = true;
    sides[1].activations[CANDIDATE] = (Activation){RNN_SCALED_TANH, true, 1.5, 0.75};
    sides[1].activations[OUTPUT].kind = RNN_SOFTSIGN;
    write_network("layer_options");
}

static void write_other_layers(void) {
    for (int first = RNN_IDENTITY; first <= RNN_SOFTPLUS; first++) {
        char name[40];
        free_network(&network);
        network = (Network){.inputs = 3};
        add_dense(&network, 4, first);
        sprintf(name, "dense_%s", rnn_constant_name(first));
        write_network(name);
    }
    free_network(&network);
    network = (Network){.inputs = 1};
    add_embedding(&network, 5, 3);
    write_network("embedding");
    add_normalization(&network, 1e-3);
    write_network("normalization");
    add_activation(&network, RNN_ELU);
    write_network("activation");
}

static void write_model_settings(void) {
    start_with(RNN_CELL_LSTM, 2, RNN_REVERSE);
    for (int precision = RNN_BF16; precision <= RNN_STATIC_INT8; precision++)
        write_model(rnn_constant_name(precision), build_model_in(precision, &network));
    rnn_model *model = build_model(&network);
    OK(rnn_model_set_data_quantization(model, RNN_TYPE_S8, 60.5, 0));
    OK(rnn_model_set_weight_scales(model, 0, 0, RNN_INPUT_WEIGHTS, RNN_ONEDNN, (float[]){90}, 1));
    write_model("static_int8_with_given_scales", model);

    const int flags[] = {RNN_BATCH_FIRST, RNN_LAST_STEP, RNN_FINAL_STATE};
    const char *names[] = {"batch_first", "last_step", "final_state"};
    for (int at = 0; at < COUNT(flags); at++) {
        model = build_model(&network);
        OK(rnn_model_set_call_flags(model, flags[at]));
        write_model(names[at], model);
    }
    model = build_model(&network);
    OK(rnn_model_set_metadata(model, "caf\xC3\xA9", "\"a\"\\\n\t\xF0\x9F\x8E\xB5"));
    write_model("metadata", model);
}

static void write_newer_cells(void) {
    for (int cell = nth_cell(cell_count()); rnn_constant_name(cell); cell++) {
        rnn_model *model = NULL;
        OK(rnn_model_create(4, &model));
        OK(rnn_model_add_recurrent(model, cell, 4, 0, RNN_FORWARD));
        if (cell >= RNN_CELL_SLSTM)
            OK(rnn_model_set_layer_option(model, 0, RNN_ALL_DIRECTIONS, RNN_LAYER_TAPS, 2));
        if (cell == RNN_CELL_CAUSAL_CONVOLUTION) OK(rnn_model_add_residual(model, 1));
        OK(rnn_model_initialize_weights(model, cell));
        write_model(rnn_constant_name(cell), model);
    }
}

/* The metadata that `rnn forecast`, `rnn generate` and `rnn run --ctc` read. */
static void write_jobs(void) {
    rnn_model *model = NULL;
    OK(rnn_model_create(1, &model));
    OK(rnn_model_add_scaling(model, RNN_IDENTITY));
    OK(rnn_model_add_recurrent(model, RNN_CELL_GRU, 3, 0, RNN_FORWARD));
    OK(rnn_model_add_dense(model, 2, RNN_IDENTITY));
    OK(rnn_model_add_scaling(model, RNN_IDENTITY));
    OK(rnn_model_initialize_weights(model, 1));
    OK(rnn_model_set_weights(model, 0, 0, RNN_NORMALIZATION_BIAS, RNN_PYTORCH, (float[]){-2}, 1));
    OK(rnn_model_set_weights(model, 3, 0, RNN_NORMALIZATION_WEIGHTS, RNN_PYTORCH, (float[]){5, 5},
                             2));
    OK(rnn_model_set_call_flags(model, RNN_BATCH_FIRST | RNN_LAST_STEP));
    OK(rnn_model_set_metadata(model, "forecast.window", "3"));
    OK(rnn_model_set_metadata(model, "forecast.columns", "Temp"));
    OK(rnn_model_set_metadata(model, "forecast.targets", "Temp"));
    OK(rnn_model_set_metadata(model, "forecast.quantiles", "0.5\n0.9"));
    write_model("forecaster", model);
    for (int is_ctc = 0; is_ctc < 2; is_ctc++) {
        OK(rnn_model_create(1, &model));
        if (!is_ctc) OK(rnn_model_add_embedding(model, 5, 3));
        OK(rnn_model_add_recurrent(model, RNN_CELL_GRU, 4, 0, RNN_FORWARD));
        OK(rnn_model_initialize_weights(model, 2));
        OK(rnn_model_set_metadata(model, is_ctc ? "alphabet" : "vocabulary",
                                  is_ctc ? "ab\xC3\xA9" : "one\ntwo\nthree\nfour\nfive"));
        if (is_ctc) OK(rnn_model_set_metadata(model, "ctc.blank", "1"));
        write_model(is_ctc ? "transcriber" : "writer", model);
    }
}

int main(int argc, char **argv) {
    if (argc != 2 || chdir(argv[1]) != 0 || chdir("format-1") != 0) return 2;
    write_recurrent_layers();
    write_other_layers();
    write_model_settings();
    if (chdir("../format-2") != 0) return 2;
    write_newer_cells();
    write_jobs();
    return 0;
}
