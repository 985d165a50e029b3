// The operators that become dense layers, activations and embeddings.
#include "formats/onnx/operators.hpp"

#include <algorithm>

namespace rnnc::onnx {
namespace {

Moment moment_of_input(const Operation &operation) {
    if (operation.chain.tip_is_tokens) refuse("it computes with token ids");
    return operation.chain.moment_of_tip(operation.input(0));
}

// `matrix` is [outputs, inputs].
Symbolic dense(Operation &operation, size_t axis, Symbolic matrix) {
    const Symbolic &input = operation.input(0);
    const Moment moment = moment_of_input(operation);
    check_features(operation.context, input, axis, axis);
    if (matrix.axes()[1].size != input.count())
        fail(RNN_BAD_FILE, "its weights read ", matrix.axes()[1].size,
             " numbers, but its input has ", input.count());
    spend_on(operation.budget, matrix.kind(), matrix.axes());
    LayerDraft layer{LayerKind::dense, input.count(), matrix.axes()[0].size};
    Axes axes = input.axes();
    axes[axis] = matrix.axes()[0];
    layer.weights[Role::input_weights] = std::move(matrix).take_numbers();
    operation.chain.drafts.add(std::move(layer));
    return operation.chain.advance(std::move(axes), moment);
}

Symbolic matrix_of(Operation &operation, bool has_rows_of_outputs) {
    const Symbolic &weights = operation.weights(1);
    if (weights.rank() != 2) refuse("its weights are not a matrix");
    if (has_rows_of_outputs) return weights;
    Symbolic::Offsets offsets = weights.offsets(operation.budget);
    std::swap(offsets[0], offsets[1]);
    return weights.gathered({weights.axes()[1], weights.axes()[0]}, offsets, operation.budget);
}

Outputs matrix_product(Operation &operation) {
    return {
        dense(operation, checked_axis(-1, operation.input(0).rank()), matrix_of(operation, false))};
}

Outputs general_matrix_product(Operation &operation) {
    Context &context = operation.context;
    const size_t rank = operation.input(0).rank();
    // Since opset 29 it takes any rank, as MatMul does.
    if (context.opset < 29 && rank != 2) fail(RNN_BAD_FILE, "its input is not a matrix");
    if (operation.take_integer("transA", 0) != 0 && rank > 1) refuse("it transposes its input");
    Symbolic output = dense(operation, checked_axis(-1, rank),
                            matrix_of(operation, operation.take_integer("transB", 0) != 0));
    if (const float alpha = operation.take_number("alpha", 1); alpha != 1)
        output = compute(context, Arithmetic::multiply, output, scalar(alpha));
    const float beta = operation.take_number("beta", 1);
    if (!operation.has_input(2) || beta == 0) return {output};
    return {compute(context, Arithmetic::add, output,
                    fold(context, Arithmetic::multiply, operation.weights(2), scalar(beta)))};
}

Outputs convolution(Operation &operation) {
    const Symbolic &weights = operation.weights(1);
    const auto all_are = [&](const char *name, int64_t value) {
        const Integers given = operation.take_integers(name).value_or(Integers());
        return std::ranges::count(given, value) == std::ssize(given);
    };
    if (weights.rank() < 3 || weights.rank() != operation.input(0).rank())
        fail(RNN_BAD_FILE, "its weights do not fit its input");
    if (count_of(std::span(weights.axes()).subspan(2)) != 1 || !all_are("kernel_shape", 1) ||
        !all_are("strides", 1) || !all_are("pads", 0) || operation.take_integer("group", 1) != 1)
        refuse("only a convolution with kernel 1, stride 1, one group and no padding is a dense "
               "layer");
    // With such a kernel, neither has an effect.
    operation.take_integers("dilations");
    operation.take_text("auto_pad", "");
    const Symbolic output =
        dense(operation, 1, weights.with_axes({weights.axes()[0], weights.axes()[1]}));
    if (!operation.has_input(2)) return {output};
    return {compute(operation.context, Arithmetic::add, output,
                    along_channels(operation.weights(2), output.rank()))};
}

Outputs activate(Operation &operation, ActivationKind kind) {
    const Symbolic &input = operation.input(0);
    const Moment moment = moment_of_input(operation);
    Activation activation(kind);
    if (activation.parameter_count() >= 1 && kind != ActivationKind::relu)
        activation.alpha = operation.take_number("alpha", activation.alpha);
    if (activation.parameter_count() == 2)
        activation.beta = operation.take_number("beta", activation.beta);
    if (activation.needs_whole_row()) {
        // Before opset 13 it took that axis and all after it.
        const bool takes_one_axis = operation.context.opset >= 13;
        const size_t axis =
            checked_axis(operation.take_integer("axis", takes_one_axis ? -1 : 1), input.rank());
        check_features(operation.context, input, axis, takes_one_axis ? axis : input.rank() - 1);
    }
    operation.chain.drafts.add_activation(activation, input.count());
    return {operation.chain.advance(input.axes(), moment)};
}

template <ActivationKind kind>
Outputs activation(Operation &operation) {
    return activate(operation, kind);
}

Outputs logarithm(Operation &operation) {
    const Moment moment = moment_of_input(operation);
    if (!operation.chain.drafts.take_logarithm()) refuse("it does not follow a softmax");
    return {operation.chain.advance(operation.input(0).axes(), moment)};
}

} // namespace

Symbolic look_up(Operation &operation, size_t axis) {
    Chain &chain = operation.chain;
    if (!chain.tip_is_tokens || operation.input(0).is_traced())
        refuse("it picks by indices that are no constants, and is not an embedding");
    const Symbolic &table = operation.weights(0);
    if (table.rank() != 2 || axis != 0) refuse("it does not take the rows of a matrix");
    const Moment moment = chain.moment_of_tip(operation.input(1));
    spend_on(operation.budget, table.kind(), table.axes());
    LayerDraft layer{LayerKind::embedding, table.axes()[0].size, table.axes()[1].size};
    layer.parts.push_back({0, Role::embedding_weights, table, table.numbers()});
    chain.drafts.add(std::move(layer));
    chain.tip_is_tokens = false;
    Axes axes = operation.input(1).axes();
    axes.push_back(table.axes()[1]);
    return chain.advance(std::move(axes), moment);
}

Operators feed_forward_operators() {
    using enum ActivationKind;
    static constexpr auto list = std::to_array<Operator>({
        {"MatMul", 2, matrix_product},
        {"Gemm", 3, general_matrix_product},
        {"Conv", 3, convolution},
        {"Relu", 1, activation<relu>},
        {"Tanh", 1, activation<tanh>},
        {"Sigmoid", 1, activation<sigmoid>},
        {"Softmax", 1, activation<softmax>},
        {"LogSoftmax", 1, activation<log_softmax>},
        {"LeakyRelu", 1, activation<leaky_relu>},
        {"ThresholdedRelu", 1, activation<thresholded_relu>},
        {"Elu", 1, activation<elu>},
        {"HardSigmoid", 1, activation<hard_sigmoid>},
        {"Softsign", 1, activation<softsign>},
        {"Softplus", 1, activation<softplus>},
        {"Log", 1, logarithm},
    });
    return list;
}

} // namespace rnnc::onnx
