// The operators from which biases, scales and normalizations are made (formula.hpp).
#include "formats/onnx/operators.hpp"

#include <algorithm>

namespace rnnc::onnx {
namespace {

// A constant that is the same everywhere may be spelled out along an axis that the file fixes.
Symbolic fitted_to(const Context &context, const Symbolic &constant, const Axes &others) {
    const std::span<const float> numbers = constant.numbers();
    if (numbers.empty() || std::ranges::count(numbers, numbers.front()) != std::ssize(numbers))
        return constant;
    Axes axes = constant.axes();
    auto other = others.rbegin();
    for (auto axis = axes.rbegin(); axis != axes.rend() && other != others.rend(); ++axis, ++other)
        if (other->is_free() && context.exported_size(*other) == context.exported_size(*axis))
            *axis = {};
    return {axes, std::vector(count_of(axes), numbers.front())};
}

Formula constant_in(Context &context, const Symbolic &constant, const Axes &axes) {
    const Symbolic all = constant.broadcast_to(axes, context.budget);
    Factors factors(all.numbers().begin(), all.numbers().end());
    for (const Element &integer : all.elements())
        factors.push_back(static_cast<double>(fixed_value(integer)));
    if (context.chain.tip_is_tokens && factors.front() != std::trunc(factors.front()))
        refuse("it computes with token ids");
    return Formula::constant(factors);
}

// Whether it has the free axes of the result, in their places.
bool has_free_axes_of(const Symbolic &tensor, const Axes &axes) {
    const std::span<const Axis> all = axes;
    return !has_free_axis(all.first(all.size() - tensor.rank())) &&
           std::ranges::equal(all.last(tensor.rank()), tensor.axes(), {}, &Axis::symbols,
                              &Axis::symbols);
}

Formula combined(Arithmetic arithmetic, const Formula &left, const Formula &right) {
    switch (arithmetic) {
    case Arithmetic::add: return left + right;
    case Arithmetic::subtract: return left + right * Formula::constant({-1});
    case Arithmetic::multiply: return left * right;
    default: return left * right.inverse();
    }
}

template <Arithmetic arithmetic>
Outputs binary(Operation &operation) {
    return {compute(operation.context, arithmetic, operation.input(0), operation.input(1))};
}

Row row_of_numbers(Context &context, const Symbolic &tensor) {
    if (context.chain.tip_is_tokens) refuse("it computes with token ids");
    Row row = context.chain.row_of(tensor);
    context.budget.spend(row.width * row.formula.term_count(), sizeof(double));
    return row;
}

Symbolic root_of(Context &context, const Symbolic &tensor) {
    if (!tensor.is_traced())
        return fold_numbers(context, tensor, [](float value) { return std::sqrt(value); });
    const Row row = row_of_numbers(context, tensor);
    return context.chain.apply(row.formula.root(), tensor.axes(), row.moment);
}

Outputs root(Operation &operation) { return {root_of(operation.context, operation.input(0))}; }

Outputs reciprocal(Operation &operation) {
    return {compute(operation.context, Arithmetic::divide, scalar(1), operation.input(0))};
}

Outputs negate(Operation &operation) {
    const Symbolic &tensor = operation.input(0);
    const bool is_integer = tensor.kind() == Symbolic::Kind::integers;
    return {compute(operation.context, Arithmetic::multiply, tensor,
                    is_integer ? Symbolic(tensor.kind(), {}, {{-1}}) : scalar(-1))};
}

Outputs power(Operation &operation) {
    const Symbolic &base = operation.input(0);
    if (!is_scalar(operation.input(1), 2, base.rank())) refuse("its exponent is not 2");
    return {compute(operation.context, Arithmetic::multiply, base, base)};
}

// Keras keeps rounding from making a variance negative.
Outputs maximum(Operation &operation) {
    const Symbolic &tensor = operation.input(0);
    if (!is_scalar(operation.input(1), 0, tensor.rank()) ||
        !row_of_numbers(operation.context, tensor).formula.is_variance())
        refuse("it does more than keep a variance from being negative");
    return {tensor};
}

Symbolic mean_of(Context &context, const Symbolic &tensor, const Integers &reduced, bool keeps_axes,
                 bool adds) {
    const Row row = row_of_numbers(context, tensor);
    std::vector<bool> is_reduced(tensor.rank(), reduced.empty());
    for (const int64_t axis : reduced) is_reduced[checked_axis(axis, tensor.rank())] = true;
    Axes axes;
    for (size_t axis = 0; axis < tensor.rank(); ++axis) {
        if (is_reduced[axis] && tensor.axes()[axis].is_free())
            refuse("it pools across the steps or the rows");
        if (is_reduced[axis]) context.rely_on_size(tensor.axes()[axis]);
        if (!is_reduced[axis] || keeps_axes)
            axes.push_back(is_reduced[axis] ? Axis{} : tensor.axes()[axis]);
    }
    if (count_of(axes) != 1) refuse("it does not take all of a step's features");
    const Formula terms = Formula::constant({adds ? static_cast<double>(row.width) : 1});
    return context.chain.apply(row.formula.mean() * terms, axes, row.moment);
}

// Empty unless the axis is that of a bidirectional layer's directions.
std::optional<Symbolic> sum_of_directions(Context &context, const Symbolic &tensor, size_t axis,
                                          bool keeps_axis) {
    if (tensor.axes()[axis] != Axis{2}) return std::nullopt;
    Axes axes = tensor.axes();
    axes[axis] = {};
    if (!keeps_axis) axes.erase(axes.begin() + static_cast<int64_t>(axis));
    const auto half = [&](int64_t side) {
        return with_indices(context.budget, tensor, axis, {side}).with_axes(axes);
    };
    return context.chain.add_directions(half(0), half(1));
}

Outputs reduce(Operation &operation) {
    Symbolic tensor = operation.input(0);
    const Integers axes = operation.integers(1, "axes").value_or(Integers());
    const bool keeps_axes = operation.take_flag("keepdims", true);
    if (operation.take_flag("noop_with_empty_axes") && axes.empty()) refuse("it names no axis");
    if (operation.node.is("ReduceSumSquare"))
        tensor = compute(operation.context, Arithmetic::multiply, tensor, tensor);
    // With one unit in each direction, this may as well be the start of a normalization.
    if (axes.size() == 1 && tensor.count() > 2)
        if (const auto sum = sum_of_directions(
                operation.context, tensor, checked_axis(axes.front(), tensor.rank()), keeps_axes))
            return {operation.node.is("ReduceMean")
                        ? compute(operation.context, Arithmetic::divide, *sum, scalar(2))
                        : *sum};
    return {mean_of(operation.context, tensor, axes, keeps_axes, !operation.node.is("ReduceMean"))};
}

// tf2onnx's name for a mean over the axes after the second.
Outputs global_average_pool(Operation &operation) {
    Integers axes{2};
    while (axes.size() + 2 < operation.input(0).rank()) axes.push_back(axes.back() + 1);
    return {mean_of(operation.context, operation.input(0), axes, true, false)};
}

Outputs layer_normalization(Operation &operation) {
    Context &context = operation.context;
    const Symbolic &input = operation.input(0);
    if (context.chain.tip_is_tokens) refuse("it computes with token ids");
    const Moment moment = context.chain.moment_of_tip(input);
    check_features(context, input, checked_axis(operation.take_integer("axis", -1), input.rank()),
                   input.rank() - 1);
    operation.take_integer("stash_type", 0); // the precision of its sums
    context.chain.drafts.add_affine({{1}, {0}, operation.take_number("epsilon", 1e-5F)},
                                    input.count());
    const Symbolic output =
        compute(context, Arithmetic::multiply, context.chain.advance(input.axes(), moment),
                operation.weights(1));
    if (!operation.has_input(2)) return {output};
    return {compute(context, Arithmetic::add, output, operation.weights(2))};
}

// With constant statistics this is a scale and shift. Keras 2 gives it each step's own.
Outputs batch_normalization(Operation &operation) {
    using enum Arithmetic;
    Context &context = operation.context;
    const Symbolic &input = operation.input(0);
    operation.take_number("momentum", 0); // only for training
    if (operation.take_flag("training_mode") || operation.node.outputs.size() > 1)
        refuse(
            "it takes the batch's statistics; export the model for inference, after model.eval()");
    if (!operation.take_flag("spatial", true)) refuse("its spatial is 0");
    const auto vector = [&](size_t index) {
        return along_channels(operation.input(index), input.rank());
    };
    const Symbolic epsilon = scalar(operation.take_number("epsilon", 1e-5F));
    const Symbolic deviation = root_of(context, compute(context, add, vector(4), epsilon));
    const Symbolic scale = compute(context, divide, vector(1), deviation);
    const Symbolic centered = compute(context, subtract, input, vector(3));
    return {compute(context, add, compute(context, multiply, centered, scale), vector(2))};
}

} // namespace

Symbolic compute(Context &context, Arithmetic arithmetic, const Symbolic &left,
                 const Symbolic &right) {
    if (!left.is_traced() && !right.is_traced()) return fold(context, arithmetic, left, right);
    Chain &chain = context.chain;
    if (arithmetic == Arithmetic::add)
        if (std::optional<Symbolic> sum = chain.add_directions(left, right)) return std::move(*sum);
    if (arithmetic == Arithmetic::divide && chain.tip_is_tokens)
        refuse("it computes with token ids");

    const std::array operands{fitted_to(context, left, right.axes()),
                              fitted_to(context, right, left.axes())};
    const Axes axes = broadcast_axes(operands[0].axes(), operands[1].axes());
    const int64_t count = count_of(axes);
    std::optional<Moment> moment;
    for (const Symbolic &operand : operands) {
        if (!operand.is_traced()) continue;
        const Row row = chain.row_of(operand);
        if (!has_free_axes_of(operand, axes) || moment.value_or(row.moment) != row.moment)
            refuse("it combines different steps or rows");
        if (count != chain.width() && count != row.width)
            refuse("its inputs do not have one number for each feature");
        moment = row.moment;
    }
    const auto formula_of = [&](const Symbolic &operand) {
        return operand.is_traced() ? chain.row_of(operand).formula
                                   : constant_in(context, operand, axes);
    };
    const std::array formulas{formula_of(operands[0]), formula_of(operands[1])};
    context.budget.spend(count * (formulas[0].term_count() + 1) * (formulas[1].term_count() + 1),
                         sizeof(double));
    return chain.apply(combined(arithmetic, formulas[0], formulas[1]), axes,
                       moment.value_or(Moment::every_step));
}

Symbolic along_channels(const Symbolic &vector, size_t rank) {
    if (vector.rank() != 1 || rank < 2) fail(RNN_BAD_FILE, "it lacks a number for each channel");
    Axes axes = vector.axes();
    axes.resize(rank - 1);
    return vector.with_axes(std::move(axes));
}

void check_features(Context &context, const Symbolic &tensor, size_t first_axis, size_t last_axis) {
    const std::span axes = std::span(tensor.axes()).subspan(first_axis, last_axis + 1 - first_axis);
    if (has_free_axis(axes)) refuse("it works across the steps or the rows");
    if (axes.size() > 1)
        for (const Axis &axis : axes) context.rely_on_size(axis);
    if (count_of(axes) != tensor.count()) refuse("it does not take all of a step's features");
}

Operators arithmetic_operators() {
    static constexpr auto list = std::to_array<Operator>({
        {"Add", 2, binary<Arithmetic::add>},
        {"Sub", 2, binary<Arithmetic::subtract>},
        {"Mul", 2, binary<Arithmetic::multiply>},
        {"Div", 2, binary<Arithmetic::divide>},
        {"Neg", 1, negate},
        {"Sqrt", 1, root},
        {"Reciprocal", 1, reciprocal},
        {"Pow", 2, power},
        {"Max", 2, maximum},
        {"ReduceMean", 2, reduce},
        {"ReduceSum", 2, reduce},
        {"ReduceSumSquare", 2, reduce},
        {"GlobalAveragePool", 1, global_average_pool},
        {"LayerNormalization", 3, layer_normalization},
        {"BatchNormalization", 5, batch_normalization},
    });
    return list;
}

} // namespace rnnc::onnx
