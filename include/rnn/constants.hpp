// The C API's constants as scoped enumerations; rnn_c.h says what each means.
#ifndef RNN_CONSTANTS_HPP
#define RNN_CONSTANTS_HPP

#include "../rnn_c.h"

#include <concepts>
#include <string_view>

namespace rnn {

enum class Status : int32_t {
    invalid_argument = RNN_INVALID_ARGUMENT,
    unsupported = RNN_UNSUPPORTED,
    out_of_memory = RNN_OUT_OF_MEMORY,
    limit_exceeded = RNN_LIMIT_EXCEEDED,
    bad_file = RNN_BAD_FILE,
    io_error = RNN_IO_ERROR,
    device_error = RNN_DEVICE_ERROR,
    internal_error = RNN_INTERNAL_ERROR,
    invalid_state = RNN_INVALID_STATE,
    busy = RNN_BUSY,
    not_finite = RNN_NOT_FINITE,
};

enum class EngineKind : int32_t { cpu = RNN_ENGINE_CPU, opencl = RNN_ENGINE_OPENCL };

enum class Isa : int32_t {
    best = RNN_ISA_BEST,
    portable = RNN_ISA_PORTABLE,
    avx2 = RNN_ISA_AVX2,
    avx512 = RNN_ISA_AVX512,
    amx = RNN_ISA_AMX,
};

enum class LayerKind : int32_t {
    recurrent = RNN_RECURRENT_LAYER,
    dense = RNN_DENSE_LAYER,
    activation = RNN_ACTIVATION_LAYER,
    embedding = RNN_EMBEDDING_LAYER,
    normalization = RNN_NORMALIZATION_LAYER,
};

enum class Cell : int32_t {
    vanilla = RNN_CELL_VANILLA,
    lstm = RNN_CELL_LSTM,
    gru = RNN_CELL_GRU,
    lbr_gru = RNN_CELL_LBR_GRU, // PyTorch's GRU, and Keras's default
    augru = RNN_CELL_AUGRU,
    lbr_augru = RNN_CELL_LBR_AUGRU,
    mgu = RNN_CELL_MGU, // the minimal gated unit
};

enum class Direction : int32_t {
    forward = RNN_FORWARD,
    reverse = RNN_REVERSE,
    bidirectional_concat = RNN_BIDIRECTIONAL_CONCAT,
    bidirectional_sum = RNN_BIDIRECTIONAL_SUM,
};

// In place of a direction_index, for a layer's options.
inline constexpr int32_t all_directions = RNN_ALL_DIRECTIONS;

enum class Activation : int32_t {
    identity = RNN_IDENTITY,
    relu = RNN_RELU,
    tanh = RNN_TANH,
    sigmoid = RNN_SIGMOID,
    softmax = RNN_SOFTMAX,
    log_softmax = RNN_LOG_SOFTMAX,
    leaky_relu = RNN_LEAKY_RELU,
    thresholded_relu = RNN_THRESHOLDED_RELU,
    elu = RNN_ELU,
    hard_sigmoid = RNN_HARD_SIGMOID,
    scaled_tanh = RNN_SCALED_TANH,
    affine = RNN_AFFINE,
    softsign = RNN_SOFTSIGN,
    softplus = RNN_SOFTPLUS,
};

enum class ActivationSlot : int32_t {
    gate = RNN_LAYER_GATE_ACTIVATION,
    candidate = RNN_LAYER_CANDIDATE_ACTIVATION,
    output = RNN_LAYER_OUTPUT_ACTIVATION,
};

enum class LayerOption : int32_t {
    gate_alpha = RNN_LAYER_GATE_ALPHA,
    gate_beta = RNN_LAYER_GATE_BETA,
    candidate_alpha = RNN_LAYER_CANDIDATE_ALPHA,
    candidate_beta = RNN_LAYER_CANDIDATE_BETA,
    output_alpha = RNN_LAYER_OUTPUT_ALPHA,
    output_beta = RNN_LAYER_OUTPUT_BETA,
    clip = RNN_LAYER_CLIP,
    epsilon = RNN_LAYER_EPSILON,
};

enum class Convention : int32_t {
    pytorch = RNN_PYTORCH,
    onnx = RNN_ONNX,
    keras = RNN_KERAS,
    onednn = RNN_ONEDNN,
};

enum class Role : int32_t {
    input_weights = RNN_INPUT_WEIGHTS,
    hidden_weights = RNN_HIDDEN_WEIGHTS,
    input_bias = RNN_INPUT_BIAS,
    hidden_bias = RNN_HIDDEN_BIAS,
    peephole_weights = RNN_PEEPHOLE_WEIGHTS,
    projection_weights = RNN_PROJECTION_WEIGHTS,
    embedding_weights = RNN_EMBEDDING_WEIGHTS,
    initial_hidden = RNN_INITIAL_HIDDEN,
    initial_cell = RNN_INITIAL_CELL,
    normalization_weights = RNN_NORMALIZATION_WEIGHTS,
    normalization_bias = RNN_NORMALIZATION_BIAS,
};

enum class Precision : int32_t {
    f32 = RNN_F32,
    bf16 = RNN_BF16,
    f16 = RNN_F16,
    int8 = RNN_INT8,
    int16 = RNN_INT16,
    static_int8 = RNN_STATIC_INT8,
};

enum class ElementType : int32_t {
    f32 = RNN_TYPE_F32,
    bf16 = RNN_TYPE_BF16,
    f16 = RNN_TYPE_F16,
    u8 = RNN_TYPE_U8,
    s8 = RNN_TYPE_S8,
    s16 = RNN_TYPE_S16,
    s32 = RNN_TYPE_S32,
};

enum class State : int32_t {
    hidden = RNN_HIDDEN,
    cell = RNN_CELL,
    final_hidden_gradient = RNN_FINAL_HIDDEN_GRADIENT,
    final_cell_gradient = RNN_FINAL_CELL_GRADIENT,
    initial_hidden_gradient = RNN_INITIAL_HIDDEN_GRADIENT,
    initial_cell_gradient = RNN_INITIAL_CELL_GRADIENT,
};

enum class OptimizerKind : int32_t { sgd = RNN_SGD, adamw = RNN_ADAMW };

enum class OptimizerOption : int32_t {
    learning_rate = RNN_OPTIMIZER_LEARNING_RATE,
    weight_decay = RNN_OPTIMIZER_WEIGHT_DECAY,
    max_gradient_norm = RNN_OPTIMIZER_MAX_GRADIENT_NORM,
    momentum = RNN_OPTIMIZER_MOMENTUM,
    beta1 = RNN_OPTIMIZER_BETA1,
    beta2 = RNN_OPTIMIZER_BETA2,
    epsilon = RNN_OPTIMIZER_EPSILON,
};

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
concept OneOf = (std::same_as<Type, Choices> || ...);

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

// The library's short name, such as "log_softmax"; empty for a value that it does not know.
template <detail::OneOf<Status, EngineKind, Isa, LayerKind, Cell, Direction, Activation,
                        ActivationSlot, LayerOption, Convention, Role, Precision, ElementType,
                        State, OptimizerKind, OptimizerOption>
              Constant>
std::string_view name(Constant constant) {
    const char *text = rnn_constant_name(detail::raw(constant));
    return text != nullptr ? text : "";
}

// The library's, as "major.minor.patch".
inline std::string_view version() { return rnn_version(); }

} // namespace rnn

#endif
