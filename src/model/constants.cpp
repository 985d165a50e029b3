#include "model/constants.hpp"

#include "base/error.hpp"
#include "cells/cell.hpp"

namespace rnnc {
namespace {

constexpr int32_t family_size = 100;

// A family's constants follow each other from its first.
struct Names {
    int32_t first;
    std::initializer_list<const char *> names;
};

constexpr Names families[] = {
    {RNN_OK,
     {"ok", "invalid_argument", "unsupported", "out_of_memory", "limit_exceeded", "bad_file",
      "io_error", "device_error", "internal_error", "invalid_state", "busy", "not_finite"}},
    {RNN_ENGINE_CPU, {"cpu", "opencl"}},
    {RNN_FORWARD, {"forward", "reverse", "bidirectional_concat", "bidirectional_sum"}},
    {RNN_IDENTITY,
     {"identity", "relu", "tanh", "sigmoid", "softmax", "log_softmax", "leaky_relu",
      "thresholded_relu", "elu", "hard_sigmoid", "scaled_tanh", "affine", "softsign", "softplus"}},
    {RNN_PYTORCH, {"pytorch", "onnx", "keras", "onednn"}},
    {RNN_INPUT_WEIGHTS,
     {"input_weights", "hidden_weights", "input_bias", "hidden_bias", "peephole_weights",
      "projection_weights", "embedding_weights", "initial_hidden", "initial_cell",
      "normalization_weights", "normalization_bias", "input_scale", "hidden_scale",
      "convolution_weights", "convolution_bias", "step_weights", "step_bias", "decay_weights",
      "skip_weights"}},
    {RNN_ISA_BEST, {"best", "portable", "avx2", "avx512", "amx"}},
    {RNN_F32, {"f32", "bf16", "f16", "int8", "int16", "static_int8"}},
    {RNN_HIDDEN,
     {"hidden", "cell", "final_hidden_gradient", "final_cell_gradient", "initial_hidden_gradient",
      "initial_cell_gradient"}},
    {RNN_RECURRENT_LAYER,
     {"recurrent", "dense", "activation", "embedding", "normalization", "scaling", "residual"}},
    {RNN_LAYER_GATE_ACTIVATION,
     {"gate_activation", "gate_alpha", "gate_beta", "candidate_activation", "candidate_alpha",
      "candidate_beta", "output_activation", "output_alpha", "output_beta", "clip", "coupled_gates",
      "towers", "epsilon", "taps", "heads", "expansion", "state_size", "rank"}},
    {RNN_SGD, {"sgd", "adamw"}},
    {RNN_OPTIMIZER_LEARNING_RATE,
     {"learning_rate", "weight_decay", "max_gradient_norm", "momentum", "beta1", "beta2", "epsilon",
      "step_count", "gradient_norm", "moment_count"}},
    {RNN_TYPE_F32, {"f32", "bf16", "f16", "u8", "s8", "s16", "s32", "s64", "bool"}},
    {RNN_INPUT_PORT, {"input_port", "output_port", "weight_port"}},
    {RNN_LOSS_MSE, {"mse", "l1", "huber", "quantile", "binary_cross_entropy"}},
};

} // namespace

const char *constant_name(int32_t constant) {
    for (const auto &[first, names] : families)
        if (constant >= first && constant - first < std::ssize(names))
            return std::data(names)[constant - first];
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
