// The C API's constants as scoped enumerations. The build writes most of them from rnn_c.h, into
// enumerations.hpp; the call flags are here, since C++ has more of them.
#ifndef RNN_CONSTANTS_HPP
#define RNN_CONSTANTS_HPP

#include "../rnn_c.h"

#include <rnn/enumerations.hpp>

#include <string_view>
#include <tuple>
#include <type_traits>
#include <vector>

namespace rnn {

// In place of a direction_index, for a layer's options.
inline constexpr int32_t all_directions = RNN_ALL_DIRECTIONS;
// In place of a row, for a saved state.
inline constexpr int64_t all_rows = RNN_ALL_ROWS;

// How a call runs. Join flags with |.
enum class CallFlags : int32_t {
    none = 0,
    continue_ = RNN_CONTINUE,
    batch_first = RNN_BATCH_FIRST,
    use_lengths = RNN_USE_LENGTHS,
    last_step = RNN_LAST_STEP,
    final_state = RNN_FINAL_STATE,
    no_record = RNN_NO_RECORD,
    accumulate = RNN_ACCUMULATE,
    as_model = RNN_AS_MODEL, // changes nothing, since every call follows its model here
    flush = RNN_FLUSH,       // a stream's input has ended; its steps are counted, but not read
    probabilities = RNN_PROBABILITIES, // for CTC and CRF: the array is a softmax's output
    // These two are no flags of C's. They set the model's own choice aside, for one call.
    steps_first = 1 << 29, // against batch_first
    every_step = 1 << 30,  // against last_step and final_state
};

namespace detail {

template <class Enumeration>
constexpr int32_t raw(Enumeration constant) {
    return static_cast<int32_t>(constant);
}

template <class Type, class... Choices>
inline constexpr bool is_one_of = (std::is_same_v<Type, Choices> || ...);
template <class Type, class... Choices>
using IfOneOf = std::enable_if_t<is_one_of<Type, Choices...>, int>;

} // namespace detail

// NOLINTBEGIN(clang-analyzer-optin.core.EnumCastOutOfRange): flags combine
constexpr CallFlags operator|(CallFlags left, CallFlags right) {
    return static_cast<CallFlags>(detail::raw(left) | detail::raw(right));
}
constexpr CallFlags operator&(CallFlags left, CallFlags right) {
    return static_cast<CallFlags>(detail::raw(left) & detail::raw(right));
}
// NOLINTEND(clang-analyzer-optin.core.EnumCastOutOfRange)
constexpr CallFlags &operator|=(CallFlags &left, CallFlags right) { return left = left | right; }
// Whether `flags` holds at least one of `wanted`.
constexpr bool has_any(CallFlags flags, CallFlags wanted) {
    return (flags & wanted) != CallFlags::none;
}

// The library's short name, such as "log_softmax"; empty for a value that it does not know.
template <class Constant,
          detail::IfOneOf<Constant, Status, EngineKind, Isa, LayerKind, Cell, Direction, Activation,
                          ActivationSlot, LayerOption, Convention, Role, Precision, ElementType,
                          State, OptimizerKind, OptimizerOption, PortSide, Loss> = 0>
std::string_view name(Constant constant) {
    const char *text = rnn_constant_name(detail::raw(constant));
    return text != nullptr ? text : "";
}

// Every value of an enumeration that the loaded library knows, in order: constants<Cell>().
template <class Constant,
          detail::IfOneOf<Constant, EngineKind, Isa, LayerKind, Cell, Direction, Activation,
                          Convention, Role, Precision, ElementType, State, OptimizerKind, Loss> = 0>
std::vector<Constant> constants() {
    constexpr std::tuple first{EngineKind::cpu,
                               Isa::best,
                               LayerKind::recurrent,
                               Cell::vanilla,
                               Direction::forward,
                               Activation::identity,
                               Convention::pytorch,
                               Role::input_weights,
                               Precision::f32,
                               ElementType::f32,
                               State::hidden,
                               OptimizerKind::sgd,
                               Loss::mse};
    std::vector<Constant> all;
    for (int32_t value = detail::raw(std::get<Constant>(first));
         rnn_constant_name(value) != nullptr; ++value)
        all.push_back(static_cast<Constant>(value));
    return all;
}

// The library's, as "major.minor.patch".
inline std::string_view version() { return rnn_version(); }

} // namespace rnn

#endif
