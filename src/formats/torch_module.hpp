// What the names and shapes in a PyTorch state dict reveal about the modules that it came from.
#pragma once

#include "formats/torch_tensors.hpp"

namespace rnnc {

inline constexpr double pytorch_epsilon = 1e-5;

struct TorchModule {
    enum class Kind {
        recurrent,   // nn.RNN, nn.LSTM, nn.GRU, one of their Cell forms, or of torch_cells.hpp
        linear,      // a matrix and a bias
        bare_matrix, // nn.Embedding, or nn.Linear without a bias: the file does not say which
        scaling,     // a vector and perhaps a bias: nn.LayerNorm, if the user says so
        batch_norm,  // running statistics, and perhaps a vector and a bias
        unknown,
    };

    std::string name; // the prefix of its keys; empty for the root
    std::vector<std::string> keys{};
    std::set<std::string> used_keys{}; // those that a module of its kind has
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

    bool is_of_torch_nn() const { return kind == Kind::recurrent && cell <= RNN_CELL_LBR_GRU; }
    bool is_matrix() const { return kind == Kind::linear || kind == Kind::bare_matrix; }
    bool is_norm() const { return kind == Kind::scaling || kind == Kind::batch_norm; }
    std::string key(std::string_view parameter) const;
    std::string recurrent_key(std::string_view parameter, int layer, int direction_index) const;
    // Its own keys and those of the modules within it. The root's children stand for themselves.
    std::vector<std::string> keys_within(const TorchTensors &tensors) const;

    // For Role::initial_hidden or Role::initial_cell; 0 where it has no such state.
    int64_t state_size(Role state) const;
    // Whether the shape is that of one state for all layers and directions, or of one for each.
    bool takes_as_state(Role state, std::span<const int64_t> shape) const;

    // "lstm (lstm 40 -> 54)"
    std::string describe() const;
};

// In natural order, "2" before "10", and not yet examined: an unselected module may be anything.
std::vector<TorchModule> list_modules(const TorchTensors &tensors);
// Fills in the kind and sizes. Refuses a module that lacks a tensor, or has one of a wrong shape.
void examine(TorchModule &module, const TorchTensors &tensors);

// Counts it among the module's, and refuses it unless it has this shape.
void use_tensor(TorchModule &module, const TorchTensors &tensors, const std::string &key,
                const std::vector<int64_t> &shape);

// For messages: the first few, and how many more there are.
std::string abridged(std::vector<std::string> items);
std::string describe_modules(const std::vector<TorchModule> &modules);

} // namespace rnnc
