// What the names and shapes in a PyTorch state dict reveal about the modules that it came from.
#pragma once

#include "formats/safetensors.hpp"

namespace rnnc {

struct TorchModule {
    enum class Kind {
        recurrent,   // nn.RNN, nn.LSTM, nn.GRU, or one of their Cell forms
        linear,      // a matrix and a bias
        bare_matrix, // nn.Embedding, or nn.Linear without a bias: the file does not say which
        scaling,     // a vector and perhaps a bias: nn.LayerNorm, if the user says so
        unknown,
    };

    std::string name; // the prefix of its keys; empty for the root
    std::vector<std::string> keys{};
    Kind kind = Kind::unknown;
    // A bare matrix is given as a linear module; as an embedding it writes input_size numbers.
    int64_t input_size = 0;
    int64_t output_size = 0;

    int32_t cell = 0;
    int64_t hidden_size = 0;
    int64_t projection_size = 0;
    int layer_count = 1;
    int direction_count = 1;
    bool is_single_cell = false;
    bool has_bias = false;

    std::string key(std::string_view parameter) const;
    std::string recurrent_key(std::string_view parameter, int layer, int direction_index) const;
    // "lstm (lstm 40 -> 54)"
    std::string describe() const;
};

// In natural order, "2" before "10", and not yet examined: an unselected module may be anything.
std::vector<TorchModule> list_modules(const SafetensorsFile &file);
// Fills in the kind and sizes.
void examine(TorchModule &module, const SafetensorsFile &file);

} // namespace rnnc
