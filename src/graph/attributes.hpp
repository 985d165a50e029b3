// Reads a node's attributes by name and type.
#pragma once

#include "expr/activation.hpp"
#include "model/model.hpp"

namespace rnnc::graph {

class Attributes {
public:
    explicit Attributes(const Node &node) : node(node) {}

    // Null if it is absent.
    const Attribute *take(std::string_view name, Attribute::Type type) const;
    int64_t take_integer(std::string_view name, std::optional<int64_t> otherwise = {}) const;
    bool take_flag(std::string_view name, bool otherwise = false) const;
    float take_number(std::string_view name, float otherwise) const;
    std::string_view take_text(std::string_view name, std::string_view otherwise) const;
    // The index of its text among these, of which the first is the default. Any other is refused.
    size_t take_choice(std::string_view name,
                       std::initializer_list<std::string_view> choices) const;
    std::optional<Shape> take_integers(std::string_view name) const;

    const Node &node;
};

// The arguments of Model::set_option.
struct LayerOption {
    int direction_index;
    int32_t key;
    double value;
};

// `key` is that of an activation's kind.
void add_activation(std::vector<LayerOption> &options, int direction_index, int32_t key,
                    const Activation &activation);

// The places of the inputs of an RNN, GRU or LSTM node.
enum RecurrentInput : size_t {
    sequence_input,
    input_weights_input,
    hidden_weights_input,
    bias_input,
    lengths_input,
    initial_hidden_input,
    initial_cell_input,
    peephole_input,
};

// What such a node's attributes say.
struct RecurrentSettings {
    // `units` stands in for a missing hidden_size.
    RecurrentSettings(const Attributes &attributes, int64_t units);

    int direction_count() const { return direction == Direction::concat ? 2 : 1; }

    int64_t unit_count;
    int32_t cell;
    int64_t gate_count;
    Direction direction;
    bool is_batch_first;
    std::vector<LayerOption> options;
};

} // namespace rnnc::graph
