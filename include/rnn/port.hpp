#ifndef RNN_PORT_HPP
#define RNN_PORT_HPP

#include "detail.hpp"

#include <optional>
#include <vector>

namespace rnn {

// In a port's shape, a size that the model leaves open.
inline constexpr int64_t open_size = -1;

// One of a model's named inputs or outputs.
struct Port {
    std::string name;
    ElementType type; // f32 for an f64 port
    // If the model says it. An input must have this shape, but an output has the one computed.
    std::optional<std::vector<int64_t>> shape;
    std::optional<std::string> carried_with; // the name of its partner on the other side
    // Those that were set for an input.
    std::optional<int32_t> step_axis = std::nullopt;
    std::optional<int32_t> row_axis = std::nullopt;

    bool operator==(const Port &other) const {
        return name == other.name && type == other.type && shape == other.shape &&
               carried_with == other.carried_with && step_axis == other.step_axis &&
               row_axis == other.row_axis;
    }
    bool operator!=(const Port &other) const { return !(*this == other); }
};

// One of a model's arrays of weights, from Model::named_weights.
struct NamedWeights {
    std::string name;
    std::vector<int64_t> shape;
    bool is_frozen;

    bool operator==(const NamedWeights &other) const {
        return name == other.name && shape == other.shape && is_frozen == other.is_frozen;
    }
    bool operator!=(const NamedWeights &other) const { return !(*this == other); }
};

// Where a stream's output has its steps and its rows.
struct StreamOutput {
    std::optional<int32_t> step_axis; // none if it is of the whole stream so far
    std::optional<int32_t> row_axis;
    int64_t steps;       // for each Session::step_multiple() of the inputs
    int64_t extra_steps; // that a whole run has beyond those; negative for fewer

    constexpr bool operator==(const StreamOutput &other) const {
        return step_axis == other.step_axis && row_axis == other.row_axis && steps == other.steps &&
               extra_steps == other.extra_steps;
    }
    constexpr bool operator!=(const StreamOutput &other) const { return !(*this == other); }
};

// The name of a port or of weights as an argument. It copies nothing, so that a real-time call
// allocates nothing.
class PortName {
public:
    PortName(const char *name) noexcept : text_(name) {}
    PortName(const std::string &name) : text_(detail::c_text("the name", name)) {}

    const char *c_str() const noexcept { return text_; }

private:
    const char *text_;
};

namespace detail {

inline std::optional<int32_t> axis_or_none(int64_t axis) {
    if (axis < 0) return std::nullopt;
    return static_cast<int32_t>(axis);
}

inline Port query_port(const rnn_model *model, PortSide side, int64_t index) {
    const auto query = [&](int32_t key) {
        return output<int64_t>(rnn_model_query_port, model, raw(side), index, key);
    };
    const auto name_at = [&](PortSide list, int64_t at) {
        return output<const char *>(rnn_model_get_port_name, model, raw(list), at);
    };
    Port port{name_at(side, index), static_cast<ElementType>(query(RNN_PORT_TYPE)), {}, {}};
    if (const int64_t rank = query(RNN_PORT_RANK); rank >= 0)
        check(rnn_model_get_port_shape(model, raw(side), index,
                                       port.shape.emplace(static_cast<size_t>(rank)).data(), rank));
    if (const int64_t partner = query(RNN_PORT_CARRIED_WITH); partner >= 0)
        port.carried_with = name_at(
            side == PortSide::input_port ? PortSide::output_port : PortSide::input_port, partner);
    port.step_axis = axis_or_none(query(RNN_PORT_STEP_AXIS));
    port.row_axis = axis_or_none(query(RNN_PORT_ROW_AXIS));
    return port;
}

// The C API would take a comma for the end of a name, and drop the blanks around one.
inline std::string name_list(const std::vector<std::string> &names) {
    const auto is_blank = [](char byte) {
        return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
    };
    std::string list;
    for (const std::string &name : names) {
        if (name.find(',') != std::string::npos ||
            (!name.empty() && (is_blank(name.front()) || is_blank(name.back()))))
            throw Error(Status::invalid_argument,
                        "a name in a node holds a comma, or starts or ends with a blank");
        if (&name != names.data()) list += ',';
        list += c_text("a name", name);
    }
    return list;
}

} // namespace detail

} // namespace rnn

#endif
