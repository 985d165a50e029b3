#include "formats/audio/amplifier.hpp"

#include "chain/finder.hpp"

namespace rnnc::audio {

using graph::Names;

Amplifier::Amplifier(int64_t input_width, float gain) : signal("input"), width(input_width) {
    prefix = "#";
    graph.network.inputs = {{signal, graph::DataType::f32, graph::Shape{0, width}}};
    if (gain != 1) {
        std::vector<float> gains(width, 1);
        gains.front() = gain;
        apply("Mul", {numbers(gains, {width})});
    }
    input_ = signal;
}

void Amplifier::apply(std::string_view operator_name, Names others, std::string_view attributes) {
    others.insert(others.begin(), signal);
    signal = add(operator_name, others, attributes);
}

void Amplifier::add_dense(const FloatArray &matrix, bool is_transposed, const FloatArray *bias) {
    const int64_t units = std::ssize(matrix.values) / width;
    const graph::Shape shape =
        is_transposed ? graph::Shape{width, units} : graph::Shape{units, width};
    Names weights{numbers(values_of(matrix, shape, "matrix"), shape)};
    if (bias != nullptr) weights.push_back(numbers(values_of(*bias, {units}, "bias"), {units}));
    apply("Gemm", weights, is_transposed ? "" : "transB=1");
    width = units;
}

Model Amplifier::new_recurrent(int32_t cell, int64_t units) const {
    Model layer(width);
    layer.add_recurrent(cell, units, 0, Direction::forward);
    return layer;
}

void Amplifier::add_recurrent(const Model &layer) {
    const int32_t cell = layer.structure().layers.front().cell->constant;
    width = layer.structure().output_size();
    Names inputs = recurrent_weights(layer);
    inputs.emplace_back(); // it has no lengths
    for (const Role state : {Role::initial_hidden, Role::initial_cell})
        if (const Parameters &given = layer.parameters(0, 0); given.has(state))
            inputs.push_back(numbers(given.weights.at(state), {1, 1, width}));
    apply("Unsqueeze", {integers({1})});
    apply(cell == RNN_CELL_LSTM      ? "LSTM"
          : cell == RNN_CELL_VANILLA ? "RNN"
                                     : "GRU",
          inputs, cell == RNN_CELL_LBR_GRU ? "linear_before_reset=1" : "");
    apply("Squeeze", {integers({1, 2})});
}

Model Amplifier::finish(bool skips, float gain) && {
    node_name.clear();
    if (skips) apply("Add", {add("Slice", {input_, integers({0}), integers({1}), integers({1})})});
    if (gain != 1) apply("Mul", {numbers({gain}, {})});
    add("Identity", {signal}, "", {"output"});
    graph.network.outputs = {{"output", graph::DataType::f32, graph::Shape{0, width}}};
    Model model = chain::model_with(std::move(graph));
    model.set_step_axis("input", 0);
    return model;
}

const std::vector<float> &values_of(const FloatArray &array, const graph::Shape &shape,
                                    std::string_view name) {
    if (array.shape != shape)
        fail(RNN_BAD_FILE, "its ", name, " is ", shape_text(array.shape), "; expected ",
             shape_text(shape));
    return array.values;
}

} // namespace rnnc::audio
