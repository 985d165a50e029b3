// RTNeural's JSON: a list of Keras layers with their arrays. AIDA-X adds a skip and two gains.
#include "formats/audio/amplifier.hpp"
#include "os/file.hpp"

#include <cmath>
#include <numbers>

namespace rnnc::audio {
namespace {

using Arrays = std::vector<FloatArray>;

// Keras gives a size for each axis.
int64_t last_size(const Json &sizes) {
    const std::vector<Json> all = sizes.is(Json::Kind::list) ? sizes.items() : std::vector<Json>();
    return (all.empty() ? sizes : all.back()).integer(1, max_width);
}

void check_count(const Arrays &weights, size_t one, size_t other) {
    if (weights.size() != one && weights.size() != other)
        fail(RNN_BAD_FILE, "it has ", counted(std::ssize(weights), "array"), "; expected ", other);
}

void add_cell(Amplifier &amplifier, bool is_lstm, int64_t units, const Arrays &weights) {
    check_count(weights, 2, 3);
    Model layer = amplifier.new_recurrent(is_lstm ? RNN_CELL_LSTM : RNN_CELL_LBR_GRU, units);
    const auto set = [&](Role role, std::span<const float> values) {
        layer.set_weights(0, 0, role, Convention::keras, values);
    };
    const int64_t sums = (is_lstm ? 4 : 3) * units;
    set(Role::input_weights, values_of(weights[0], {amplifier.width, sums}, "kernel"));
    set(Role::hidden_weights, values_of(weights[1], {units, sums}, "recurrent kernel"));
    if (weights.size() == 3) {
        const std::span<const float> biases =
            values_of(weights[2], is_lstm ? graph::Shape{sums} : graph::Shape{2, sums}, "bias");
        set(Role::input_bias, biases.first(sums));
        if (!is_lstm) set(Role::hidden_bias, biases.last(sums));
    }
    amplifier.add_recurrent(layer);
}

// RTNeural's is always causal.
void add_convolution(Amplifier &amplifier, const Json &layer, int64_t units,
                     const Arrays &weights) {
    check_count(weights, 1, 2);
    const int64_t taps = last_size(layer["kernel_size"]);
    const int64_t dilation = last_size(layer["dilation"]);
    if (layer["strides"] && last_size(layer["strides"]) != 1) layer["strides"].refuse("1");
    const int64_t groups = layer["groups"].integer(1, amplifier.width, 1);
    if (amplifier.width % groups != 0 || units % groups != 0)
        layer["groups"].refuse("a divisor of both widths");
    const graph::Shape shape{taps, amplifier.width / groups, units};
    graph::Names inputs{amplifier.add(
        "Transpose", {amplifier.numbers(values_of(weights[0], shape, "kernel"), shape)})};
    if (weights.size() == 2)
        inputs.push_back(amplifier.numbers(values_of(weights[1], {units}, "bias"), {units}));
    amplifier.apply("Transpose");
    amplifier.apply("Unsqueeze", {amplifier.integers({0})});
    amplifier.apply("Conv", inputs,
                    concat("group=", groups, ",dilations=[", dilation, "],pads=[",
                           (taps - 1) * dilation, ",0]"));
    amplifier.apply("Squeeze", {amplifier.integers({0})});
    amplifier.apply("Transpose");
    amplifier.width = units;
}

// The mean and the variance come last. Without a scale and a shift they are all that it has.
void add_batch_norm(Amplifier &amplifier, const Json &layer, const Arrays &weights) {
    check_count(weights, 2, 4);
    const graph::Shape shape{amplifier.width};
    graph::Names inputs;
    if (weights.size() == 2)
        for (const float neutral : {1.0F, 0.0F})
            inputs.push_back(amplifier.numbers(std::vector(amplifier.width, neutral), shape));
    for (const FloatArray &each : weights)
        inputs.push_back(amplifier.numbers(values_of(each, shape, "array"), shape));
    amplifier.apply("BatchNormalization", inputs, concat("epsilon=", layer["epsilon"].number()));
}

void add_prelu(Amplifier &amplifier, const Arrays &weights) {
    check_count(weights, 1, 1);
    const int64_t count = std::ssize(weights[0].values);
    if (count != 1 && count != amplifier.width)
        fail(RNN_BAD_FILE, "it has ", count, " slopes; expected 1 or ", amplifier.width);
    amplifier.apply("PRelu", {amplifier.numbers(weights[0].values, {count})});
}

void add_activation(Amplifier &amplifier, std::string_view name) {
    for (const std::string_view known : {"Tanh", "Relu", "Sigmoid", "Softmax", "Elu"})
        if (name == static_cast<char>(known[0] | ('a' - 'A')) + std::string(known.substr(1)))
            return amplifier.apply(known);
    if (!name.empty() && name != "linear")
        fail(RNN_UNSUPPORTED, "it has the activation ", in_quotes(name), ", which RTNeural lacks");
}

void add_layer(Amplifier &amplifier, const Json &layer, bool is_first) {
    const std::string_view type = layer["type"].text();
    std::string_view activation = layer["activation"].text("");
    const int64_t units = last_size(layer["shape"]);
    Arrays weights;
    for (const Json &each : layer["weights"].items())
        if (each) weights.push_back(each.array());

    if (type == "lstm" || type == "gru") {
        // This one is the cell's own. RTNeural takes tanh, whatever the model was trained with.
        if (activation != "tanh" && !activation.empty())
            fail(RNN_UNSUPPORTED, "it has the activation ", in_quotes(activation),
                 ", for which RTNeural would take tanh; load its Keras file instead");
        activation = "";
        add_cell(amplifier, type == "lstm", units, weights);
    } else if (type == "dense" || type == "time-distributed-dense") {
        check_count(weights, 1, 2);
        amplifier.add_dense(weights[0], true, weights.size() == 2 ? &weights[1] : nullptr);
    } else if (type == "conv1d") {
        add_convolution(amplifier, layer, units, weights);
    } else if (type == "batchnorm") {
        add_batch_norm(amplifier, layer, weights);
    } else if (type == "prelu") {
        add_prelu(amplifier, weights);
    } else if (type == "activation" || (type == "unknown" && is_first)) { // or Keras's InputLayer
        check_count(weights, 0, 0);
    } else {
        fail(RNN_UNSUPPORTED, "its type is ", in_quotes(type),
             "; expected lstm, gru, dense, conv1d, batchnorm, prelu or activation");
    }
    if (units != amplifier.width)
        fail(RNN_BAD_FILE, "its shape has a width of ", units, ", but it gives ", amplifier.width);
    add_activation(amplifier, activation);
}

// AIDA-X takes -90 dB for silence.
float gain_of(const Json &decibels) {
    const double level = decibels.number(0);
    return level > -90 ? std::exp(static_cast<float>(level * std::numbers::ln10 / 20)) : 0;
}

} // namespace

Model read_rtneural(const Json &file) {
    const std::vector<Json> layers = file["layers"].items();
    check_size("the number of its layers", std::ssize(layers), 1, max_layers);
    Amplifier amplifier(last_size(file["in_shape"]), gain_of(file["in_gain"]));
    for (size_t index = 0; index < layers.size(); ++index) {
        amplifier.node_name = concat("layer ", index);
        blame_file(amplifier.node_name, [&] { add_layer(amplifier, layers[index], index == 0); });
    }
    return std::move(amplifier).finish(file["in_skip"].flag(), gain_of(file["out_gain"]));
}

} // namespace rnnc::audio
