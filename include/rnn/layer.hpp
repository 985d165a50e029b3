#ifndef RNN_LAYER_HPP
#define RNN_LAYER_HPP

#include "detail.hpp"

#include <optional>
#include <variant>

namespace rnn {

// The kind and the sizes of a layer. A size is 0 where the layer has no such thing.
struct Layer {
    LayerKind kind;
    int64_t input_size; // what each direction reads
    int64_t output_size;
    int64_t direction_count;
    std::optional<Cell> cell;
    std::optional<Direction> direction;
    int64_t hidden_size;
    int64_t projection_size;
    int64_t hidden_state_size; // these two for each direction and row
    int64_t cell_state_size;
    int64_t span = 0; // the layers that a residual one goes round

    constexpr bool operator==(const Layer &other) const {
        return kind == other.kind && input_size == other.input_size &&
               output_size == other.output_size && direction_count == other.direction_count &&
               cell == other.cell && direction == other.direction &&
               hidden_size == other.hidden_size && projection_size == other.projection_size &&
               hidden_state_size == other.hidden_state_size &&
               cell_state_size == other.cell_state_size && span == other.span;
    }
    constexpr bool operator!=(const Layer &other) const { return !(*this == other); }
};

// One option of a layer with its value, from Model::layer_settings. A switch is 0 or 1.
struct LayerSetting {
    std::string_view name; // the library's, such as "gate_activation" or "clip"
    std::variant<Activation, double> value;

    constexpr bool operator==(const LayerSetting &other) const {
        return name == other.name && value == other.value;
    }
    constexpr bool operator!=(const LayerSetting &other) const { return !(*this == other); }
};

namespace detail {

template <class Value>
std::optional<Value> unless_zero(int64_t value) {
    if (value == 0) return std::nullopt;
    return static_cast<Value>(value);
}

template <class Function, class Raw>
Layer query_layer(Function function, const Raw *handle, int32_t layer) {
    const auto query = [&](int32_t key) { return output<int64_t>(function, handle, layer, key); };
    Layer sizes{}; // NOLINT(bugprone-invalid-enum-default-initialization): the kind follows
    sizes.kind = static_cast<LayerKind>(query(RNN_LAYER_KIND));
    sizes.input_size = query(RNN_LAYER_INPUT_SIZE);
    sizes.output_size = query(RNN_LAYER_OUTPUT_SIZE);
    sizes.direction_count = query(RNN_LAYER_DIRECTION_COUNT);
    sizes.cell = unless_zero<Cell>(query(RNN_LAYER_CELL));
    sizes.direction = unless_zero<Direction>(query(RNN_LAYER_DIRECTION));
    sizes.hidden_size = query(RNN_LAYER_HIDDEN_SIZE);
    sizes.projection_size = query(RNN_LAYER_PROJECTION_SIZE);
    sizes.hidden_state_size = query(RNN_LAYER_HIDDEN_STATE_SIZE);
    sizes.cell_state_size = query(RNN_LAYER_CELL_STATE_SIZE);
    sizes.span = query(RNN_LAYER_SPAN);
    return sizes;
}

} // namespace detail
} // namespace rnn

#endif
