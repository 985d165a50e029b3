#include "model/constants.hpp"

#include "base/error.hpp"
#include "cells/cell.hpp"

namespace rnnc {
namespace {

constexpr int32_t family_size = 100;

struct Named {
    int32_t constant;
    const char *name;
};

constexpr auto names = std::to_array<Named>({
    {RNN_OK, "ok"},
    {RNN_INVALID_ARGUMENT, "invalid_argument"},
    {RNN_UNSUPPORTED, "unsupported"},
    {RNN_OUT_OF_MEMORY, "out_of_memory"},
    {RNN_LIMIT_EXCEEDED, "limit_exceeded"},
    {RNN_BAD_FILE, "bad_file"},
    {RNN_IO_ERROR, "io_error"},
    {RNN_DEVICE_ERROR, "device_error"},
    {RNN_INTERNAL_ERROR, "internal_error"},
    {RNN_INVALID_STATE, "invalid_state"},
    {RNN_BUSY, "busy"},
    {RNN_NOT_FINITE, "not_finite"},
    {RNN_ENGINE_CPU, "cpu"},
    {RNN_ENGINE_OPENCL, "opencl"},
    {RNN_FORWARD, "forward"},
    {RNN_REVERSE, "reverse"},
    {RNN_BIDIRECTIONAL_CONCAT, "bidirectional_concat"},
    {RNN_BIDIRECTIONAL_SUM, "bidirectional_sum"},
    {RNN_IDENTITY, "identity"},
    {RNN_RELU, "relu"},
    {RNN_TANH, "tanh"},
    {RNN_SIGMOID, "sigmoid"},
    {RNN_SOFTMAX, "softmax"},
    {RNN_LOG_SOFTMAX, "log_softmax"},
    {RNN_LEAKY_RELU, "leaky_relu"},
    {RNN_THRESHOLDED_RELU, "thresholded_relu"},
    {RNN_ELU, "elu"},
    {RNN_HARD_SIGMOID, "hard_sigmoid"},
    {RNN_SCALED_TANH, "scaled_tanh"},
    {RNN_AFFINE, "affine"},
    {RNN_SOFTSIGN, "softsign"},
    {RNN_SOFTPLUS, "softplus"},
    {RNN_PYTORCH, "pytorch"},
    {RNN_ONNX, "onnx"},
    {RNN_KERAS, "keras"},
    {RNN_ONEDNN, "onednn"},
    {RNN_INPUT_WEIGHTS, "input_weights"},
    {RNN_HIDDEN_WEIGHTS, "hidden_weights"},
    {RNN_INPUT_BIAS, "input_bias"},
    {RNN_HIDDEN_BIAS, "hidden_bias"},
    {RNN_PEEPHOLE_WEIGHTS, "peephole_weights"},
    {RNN_PROJECTION_WEIGHTS, "projection_weights"},
    {RNN_EMBEDDING_WEIGHTS, "embedding_weights"},
    {RNN_INITIAL_HIDDEN, "initial_hidden"},
    {RNN_INITIAL_CELL, "initial_cell"},
    {RNN_NORMALIZATION_WEIGHTS, "normalization_weights"},
    {RNN_NORMALIZATION_BIAS, "normalization_bias"},
    {RNN_ISA_BEST, "best"},
    {RNN_ISA_PORTABLE, "portable"},
    {RNN_ISA_AVX2, "avx2"},
    {RNN_ISA_AVX512, "avx512"},
    {RNN_ISA_AMX, "amx"},
    {RNN_F32, "f32"},
    {RNN_BF16, "bf16"},
    {RNN_F16, "f16"},
    {RNN_INT8, "int8"},
    {RNN_INT16, "int16"},
    {RNN_STATIC_INT8, "static_int8"},
    {RNN_HIDDEN, "hidden"},
    {RNN_CELL, "cell"},
    {RNN_FINAL_HIDDEN_GRADIENT, "final_hidden_gradient"},
    {RNN_FINAL_CELL_GRADIENT, "final_cell_gradient"},
    {RNN_INITIAL_HIDDEN_GRADIENT, "initial_hidden_gradient"},
    {RNN_INITIAL_CELL_GRADIENT, "initial_cell_gradient"},
    {RNN_RECURRENT_LAYER, "recurrent"},
    {RNN_DENSE_LAYER, "dense"},
    {RNN_ACTIVATION_LAYER, "activation"},
    {RNN_EMBEDDING_LAYER, "embedding"},
    {RNN_NORMALIZATION_LAYER, "normalization"},
    {RNN_LAYER_GATE_ACTIVATION, "gate_activation"},
    {RNN_LAYER_GATE_ALPHA, "gate_alpha"},
    {RNN_LAYER_GATE_BETA, "gate_beta"},
    {RNN_LAYER_CANDIDATE_ACTIVATION, "candidate_activation"},
    {RNN_LAYER_CANDIDATE_ALPHA, "candidate_alpha"},
    {RNN_LAYER_CANDIDATE_BETA, "candidate_beta"},
    {RNN_LAYER_OUTPUT_ACTIVATION, "output_activation"},
    {RNN_LAYER_OUTPUT_ALPHA, "output_alpha"},
    {RNN_LAYER_OUTPUT_BETA, "output_beta"},
    {RNN_LAYER_CLIP, "clip"},
    {RNN_LAYER_COUPLED_GATES, "coupled_gates"},
    {RNN_LAYER_TOWERS, "towers"},
    {RNN_LAYER_EPSILON, "epsilon"},
    {RNN_SGD, "sgd"},
    {RNN_ADAMW, "adamw"},
    {RNN_OPTIMIZER_LEARNING_RATE, "learning_rate"},
    {RNN_OPTIMIZER_WEIGHT_DECAY, "weight_decay"},
    {RNN_OPTIMIZER_MAX_GRADIENT_NORM, "max_gradient_norm"},
    {RNN_OPTIMIZER_MOMENTUM, "momentum"},
    {RNN_OPTIMIZER_BETA1, "beta1"},
    {RNN_OPTIMIZER_BETA2, "beta2"},
    {RNN_OPTIMIZER_EPSILON, "epsilon"},
    {RNN_OPTIMIZER_STEP_COUNT, "step_count"},
    {RNN_OPTIMIZER_GRADIENT_NORM, "gradient_norm"},
    {RNN_OPTIMIZER_MOMENT_COUNT, "moment_count"},
    {RNN_TYPE_F32, "f32"},
    {RNN_TYPE_BF16, "bf16"},
    {RNN_TYPE_F16, "f16"},
    {RNN_TYPE_U8, "u8"},
    {RNN_TYPE_S8, "s8"},
    {RNN_TYPE_S16, "s16"},
    {RNN_TYPE_S32, "s32"},
});

} // namespace

const char *constant_name(int32_t constant) {
    for (const Named &entry : names)
        if (entry.constant == constant) return entry.name;
    for (const Cell *cell : all_cells())
        if (cell->constant == constant) return cell->name;
    return nullptr;
}

std::vector<int32_t> constants_of(Family family) {
    std::vector<int32_t> constants;
    for (auto constant = static_cast<int32_t>(family); constant_name(constant) != nullptr;
         ++constant)
        constants.push_back(constant);
    return constants;
}

std::optional<int32_t> find_constant(Family family, std::string_view name) {
    for (const int32_t constant : constants_of(family))
        if (constant_name(constant) == name) return constant;
    return std::nullopt;
}

int32_t check_constant(Family family, const char *argument, int64_t value) {
    const auto first = static_cast<int32_t>(family);
    const auto constant = static_cast<int32_t>(value);
    if (value >= first && value < first + family_size && constant_name(constant) != nullptr)
        return constant;
    std::vector<std::string> choices;
    for (const int32_t choice : constants_of(family))
        choices.push_back(concat(choice, " (", constant_name(choice), ")"));
    fail(RNN_INVALID_ARGUMENT, argument, " is ", value, "; expected one of ", join(choices, ", "));
}

void fail_unknown_key(int32_t key, const char *expected) {
    fail(RNN_INVALID_ARGUMENT, "key is ", key, "; expected ", expected);
}

} // namespace rnnc
