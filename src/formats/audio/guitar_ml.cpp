// The JSON of GuitarML's trainer: settings, and the state dict of a PyTorch module that has a
// recurrent stack named rec and a dense layer named lin.
#include "formats/audio/amplifier.hpp"

namespace rnnc::audio {

Model read_guitar_ml(const Json &file) {
    const Json settings = file["model_data"];
    if (const std::string_view name = settings["model"].text(); name != "SimpleRNN")
        fail(RNN_UNSUPPORTED, "its architecture is ", in_quotes(name),
             "; of GuitarML's, only SimpleRNN is read");
    const std::string_view type = settings["unit_type"].text();
    if (type != "LSTM" && type != "GRU" && type != "RNN")
        settings["unit_type"].refuse("LSTM, GRU or RNN");
    const int32_t cell = type == "LSTM"  ? RNN_CELL_LSTM
                         : type == "GRU" ? RNN_CELL_LBR_GRU
                                         : RNN_CELL_VANILLA;
    const int64_t units = settings["hidden_size"].integer(1, max_width);
    const int64_t layer_count = settings["num_layers"].integer(1, max_layers, 1);

    const Json tensors = file["state_dict"];
    std::set<std::string_view> used;
    const auto take = [&](const std::string &key) {
        FloatArray array = tensors[key].array();
        used.insert(tensors[key].key());
        return array;
    };
    Amplifier amplifier(settings["input_size"].integer(1, max_width));
    amplifier.node_name = "rec";
    for (int64_t index = 0; index < layer_count; ++index) {
        Model layer = amplifier.new_recurrent(cell, units);
        for (const auto &[role, name] : {std::pair(Role::input_weights, "weight_ih"),
                                         {Role::hidden_weights, "weight_hh"},
                                         {Role::input_bias, "bias_ih"},
                                         {Role::hidden_bias, "bias_hh"}}) {
            const std::string key = concat("rec.", name, "_l", index);
            const graph::Shape shape(layer.structure().layers[0].weight_shape(role).dimensions());
            layer.set_weights(0, 0, role, Convention::pytorch, values_of(take(key), shape, key));
        }
        amplifier.add_recurrent(layer);
    }
    amplifier.node_name = "lin";
    const bool has_bias = settings["bias_fl"].flag(true);
    const FloatArray bias = has_bias ? take("lin.bias") : FloatArray();
    amplifier.add_dense(take("lin.weight"), false, has_bias ? &bias : nullptr);

    for (const Json &tensor : tensors.items())
        if (!used.contains(tensor.key()))
            fail(RNN_UNSUPPORTED, "its tensor ", in_quotes(tensor.key()),
                 " is no part of the SimpleRNN that its model_data describes");
    return std::move(amplifier).finish(settings["skip"].integer(0, 1) == 1);
}

} // namespace rnnc::audio
