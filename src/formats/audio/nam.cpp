// Neural Amp Modeler's LSTM, whose weights are one list. Each layer has a matrix with the input's
// columns and then the state's, a bias, and its two initial states. A dense layer comes last.
#include "formats/audio/amplifier.hpp"

namespace rnnc::audio {

Model read_nam(const Json &file) {
    if (const std::string_view name = file["architecture"].text(); name != "LSTM")
        fail(RNN_UNSUPPORTED, "its architecture is ", in_quotes(name),
             "; of Neural Amp Modeler's, only LSTM is read");
    const Json settings = file["config"];
    const int64_t units = settings["hidden_size"].integer(1, max_width);
    const int64_t layer_count = settings["num_layers"].integer(1, max_layers);
    const int64_t outputs = settings["out_channels"].integer(1, max_width, 1);
    Amplifier amplifier(settings["input_size"].integer(1, max_width));

    const std::vector<float> weights = file["weights"].array().values;
    const int64_t sums = 4 * units;
    const int64_t wanted = sums * (amplifier.width + (2 * layer_count - 1) * units) +
                           layer_count * (sums + 2 * units) + outputs * (units + 1);
    if (std::ssize(weights) != wanted)
        fail(RNN_BAD_FILE, "it has ", counted(std::ssize(weights), "weight"),
             ", but its config needs ", wanted);
    const float *next = weights.data();
    const auto take = [&](int64_t count) {
        next += count;
        return std::vector(next - count, next);
    };

    for (int64_t index = 0; index < layer_count; ++index) {
        Model layer = amplifier.new_recurrent(RNN_CELL_LSTM, units);
        const auto set = [&](Role role, const std::vector<float> &values) {
            layer.set_weights(0, 0, role, Convention::pytorch, values);
        };
        std::vector<float> of_input(sums * amplifier.width);
        std::vector<float> of_state(sums * units);
        for (int64_t row = 0; row < sums; ++row) {
            std::ranges::copy(take(amplifier.width), &of_input[row * amplifier.width]);
            std::ranges::copy(take(units), &of_state[row * units]);
        }
        set(Role::input_weights, of_input);
        set(Role::hidden_weights, of_state);
        set(Role::input_bias, take(sums));
        set(Role::initial_hidden, take(units));
        set(Role::initial_cell, take(units));
        amplifier.node_name = concat("layer ", index);
        amplifier.add_recurrent(layer);
    }
    const FloatArray head{{outputs, units}, take(outputs * units)};
    const FloatArray bias{{outputs}, take(outputs)};
    amplifier.node_name = "head";
    amplifier.add_dense(head, false, &bias);
    return std::move(amplifier).finish(false);
}

} // namespace rnnc::audio
