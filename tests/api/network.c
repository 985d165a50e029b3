#include "network.h"

int64_t weight_count(const Layer *layer, int role) {
    const int64_t units = layer->units;
    switch (role) {
    case RNN_INPUT_WEIGHTS: return gate_count(layer) * units * layer->inputs;
    case RNN_HIDDEN_WEIGHTS: return gate_count(layer) * units * side_width(layer);
    case RNN_PEEPHOLE_WEIGHTS: return 3 * units;
    case RNN_PROJECTION_WEIGHTS: return layer->projection * units;
    case RNN_EMBEDDING_WEIGHTS: return layer->vocabulary * units;
    case RNN_INITIAL_HIDDEN: return side_width(layer);
    case RNN_INITIAL_CELL: return units;
    default: return gate_count(layer) * units;
    }
}

void remove_weights(Layer *layer, int role) {
    for (Side *side = layer->sides; side < layer->sides + 2; side++) {
        free(WEIGHTS(side, role));
        WEIGHTS(side, role) = NULL;
    }
}

void add_weights(Layer *layer, int role) {
    const int fan_in = role == RNN_INPUT_WEIGHTS        ? layer->inputs
                       : role == RNN_HIDDEN_WEIGHTS     ? side_width(layer)
                       : role == RNN_PROJECTION_WEIGHTS ? layer->units
                                                        : 2;
    remove_weights(layer, role);
    for (int d = 0; d < side_count(layer); d++)
        WEIGHTS(&layer->sides[d], role) =
            random_floats(weight_count(layer, role), 1 / sqrtf((float)fan_in));
}

Layer *add_layer(Network *network, Layer layer) {
    assert_true(network->layer_count < MAX_LAYERS);
    if (network->layer_count >= MAX_LAYERS) abort(); /* analyzers cannot see that cmocka stops */
    layer.inputs = layer.towers ? side_width(&network->layers[network->layer_count - 1])
                                : network_width(network);
    if (layer.kind == RNN_RECURRENT_LAYER || layer.kind == RNN_DENSE_LAYER) {
        add_weights(&layer, RNN_INPUT_WEIGHTS);
        add_weights(&layer, RNN_INPUT_BIAS);
    }
    if (layer.kind == RNN_RECURRENT_LAYER) {
        add_weights(&layer, RNN_HIDDEN_WEIGHTS);
        add_weights(&layer, RNN_HIDDEN_BIAS);
    }
    if (layer.projection) add_weights(&layer, RNN_PROJECTION_WEIGHTS);
    if (layer.vocabulary) add_weights(&layer, RNN_EMBEDDING_WEIGHTS);
    network->layers[network->layer_count] = layer;
    return &network->layers[network->layer_count++];
}

Layer *add_recurrent(Network *network, int cell, int units, int projection, int direction) {
    return add_layer(network, (Layer){RNN_RECURRENT_LAYER, cell, direction, .units = units,
                                      .projection = projection});
}

Layer *add_towers(Network *network, int cell, int units, int projection, int direction) {
    return add_layer(network, (Layer){RNN_RECURRENT_LAYER, cell, direction, .units = units,
                                      .projection = projection, .towers = true});
}

Layer *add_dense(Network *network, int units, int activation) {
    return add_layer(network, (Layer){RNN_DENSE_LAYER, .units = units,
                                      .sides[0].activations[OUTPUT].kind = activation});
}

Layer *add_activation(Network *network, int activation) {
    return add_layer(network, (Layer){RNN_ACTIVATION_LAYER, .units = network_width(network),
                                      .sides[0].activations[OUTPUT].kind = activation});
}

Layer *add_embedding(Network *network, int vocabulary, int units) {
    return add_layer(network,
                     (Layer){RNN_EMBEDDING_LAYER, .units = units, .vocabulary = vocabulary});
}

Layer *add_normalization(Network *network, double epsilon) {
    Layer *layer = add_layer(network, (Layer){RNN_NORMALIZATION_LAYER,
                                              .units = network_width(network), .epsilon = epsilon});
    add_weights(layer, RNN_NORMALIZATION_WEIGHTS);
    add_weights(layer, RNN_NORMALIZATION_BIAS);
    return layer;
}

static bool one_in(int odds) { return random_below(odds) == 0; }

static int random_size(void) { return one_in(3) ? 8 << random_below(3) : 1 + random_below(40); }

/* A jump would turn a rounding error into a large one. */
static int random_continuous_activation(void) {
    const int kind = RNN_IDENTITY + random_below(RNN_SOFTPLUS - RNN_IDENTITY + 1);
    return kind == RNN_THRESHOLDED_RELU ? RNN_IDENTITY : kind;
}

static void add_random_recurrent(Network *network, bool forward_only) {
    const int cell = one_in(4) ? RNN_CELL_LSTM : nth_cell(random_below(cell_count()));
    const bool lstm = cell == RNN_CELL_LSTM;
    const int direction = forward_only ? RNN_FORWARD : RNN_FORWARD + random_below(4);
    const bool towers = direction >= RNN_BIDIRECTIONAL_CONCAT && network->layer_count > 0 &&
                        side_count(&network->layers[network->layer_count - 1]) == 2 && one_in(2);
    const int units = random_size();
    Layer *layer = (towers ? add_towers : add_recurrent)(
        network, cell, units, lstm && one_in(3) ? random_size() : 0, direction);
    if (lstm && one_in(3)) add_weights(layer, RNN_PEEPHOLE_WEIGHTS);
    if (lstm && one_in(3)) add_weights(layer, RNN_INITIAL_CELL);
    if (one_in(3)) add_weights(layer, RNN_INITIAL_HIDDEN);
    if (one_in(5)) remove_weights(layer, RNN_INPUT_BIAS);
    if (one_in(5)) remove_weights(layer, RNN_HIDDEN_BIAS);
    for (Side *side = layer->sides; side < layer->sides + side_count(layer); side++) {
        side->coupled = lstm && one_in(5);
        if (one_in(5)) side->clip = random_between(0.3F, 2);
        if (cell != RNN_CELL_VANILLA && one_in(5)) side->activations[GATE].kind = RNN_HARD_SIGMOID;
        if (one_in(5))
            side->activations[cell == RNN_CELL_VANILLA ? OUTPUT : CANDIDATE].kind = RNN_SOFTSIGN;
    }
}

static void maybe_add_stateless(Network *network) {
    if (one_in(3)) {
        const int units = random_size();
        add_dense(network, units, random_continuous_activation());
    } else if (one_in(4)) {
        add_activation(network, random_continuous_activation());
    }
}

Network random_network(bool forward_only) {
    Network network = {.inputs = one_in(4) ? 1 : random_size()};
    if (network.inputs == 1 && !one_in(4)) add_embedding(&network, 11, random_size());
    for (int left = 1 + random_below(3); left > 0; left--) {
        if (one_in(2)) maybe_add_stateless(&network);
        add_random_recurrent(&network, forward_only);
    }
    maybe_add_stateless(&network);
    return network;
}

bool is_matrix(int role) {
    return role == RNN_INPUT_WEIGHTS || role == RNN_HIDDEN_WEIGHTS ||
           role == RNN_PROJECTION_WEIGHTS || role == RNN_EMBEDDING_WEIGHTS;
}

bool has_activation(int cell, int which) {
    return cell == RNN_CELL_LSTM || (cell == RNN_CELL_VANILLA) == (which == OUTPUT);
}

bool uses_attention(const Network *network) {
    for (int index = 0; index < network->layer_count; index++)
        if (network->layers[index].cell == RNN_CELL_AUGRU ||
            network->layers[index].cell == RNN_CELL_LBR_AUGRU)
            return true;
    return false;
}

static void set_side(rnn_model *model, int index, const Layer *layer, int d) {
    const Side *side = &layer->sides[d];
    for (int which = GATE; which <= OUTPUT; which++) {
        const Activation activation = side->activations[which];
        const int key = RNN_LAYER_GATE_ACTIVATION + 3 * which;
        if (activation.kind && layer->cell)
            OK(rnn_model_set_layer_option(model, index, d, key, activation.kind));
        if (!activation.has_parameters) continue;
        OK(rnn_model_set_layer_option(model, index, d, key + 1, activation.alpha));
        if (activation.beta != 0)
            OK(rnn_model_set_layer_option(model, index, d, key + 2, activation.beta));
    }
    if (side->clip != 0)
        OK(rnn_model_set_layer_option(model, index, d, RNN_LAYER_CLIP, side->clip));
    if (side->coupled) OK(rnn_model_set_layer_option(model, index, d, RNN_LAYER_COUPLED_GATES, 1));
    for (int role = RNN_INPUT_WEIGHTS; role <= LAST_ROLE; role++)
        if (WEIGHTS(side, role))
            OK(rnn_model_set_weights(model, index, d, role, RNN_PYTORCH, WEIGHTS(side, role),
                                     weight_count(layer, role)));
}

rnn_model *build_model(const Network *network) {
    rnn_model *model = NULL;
    OK(rnn_model_create(network->inputs, &model));
    for (int index = 0; index < network->layer_count; index++) {
        const Layer *layer = &network->layers[index];
        const int activation = layer->sides[0].activations[OUTPUT].kind;
        if (layer->add_to)
            layer->add_to(model, layer);
        else if (layer->kind == RNN_RECURRENT_LAYER)
            OK(rnn_model_add_recurrent(model, layer->cell, layer->units, layer->projection,
                                       layer->direction));
        if (layer->kind == RNN_DENSE_LAYER)
            OK(rnn_model_add_dense(model, layer->units, activation));
        if (layer->kind == RNN_ACTIVATION_LAYER) OK(rnn_model_add_activation(model, activation));
        if (layer->kind == RNN_EMBEDDING_LAYER)
            OK(rnn_model_add_embedding(model, layer->vocabulary, layer->units));
        if (layer->kind == RNN_NORMALIZATION_LAYER)
            OK(rnn_model_add_normalization(model, layer->epsilon));
        if (layer->towers)
            OK(rnn_model_set_layer_option(model, index, RNN_ALL_DIRECTIONS, RNN_LAYER_TOWERS, 1));
        for (int d = 0; d < side_count(layer); d++) set_side(model, index, layer, d);
    }
    return model;
}

rnn_model *build_model_in(int precision, const Network *network) {
    rnn_model *model = build_model(network);
    if (precision == RNN_STATIC_INT8)
        OK(rnn_model_set_data_quantization(model, RNN_TYPE_U8, 63, 128));
    OK(rnn_model_set_precision(model, precision));
    return model;
}

void free_network(Network *network) {
    for (int index = 0; index < network->layer_count; index++)
        for (int role = RNN_INPUT_WEIGHTS; role <= LAST_ROLE; role++)
            remove_weights(&network->layers[index], role);
}
