// The operators that take each element by itself. On floating-point numbers nearly all are
// formulas, which fuse; integers and a few functions are a Map.
#include "graph/operators.hpp"

#include <algorithm>
#include <numbers>

namespace rnnc::graph {
namespace {

using Function = Map::Function;
using Exprs = std::span<const Expr>;

// Comparisons give 1 or 0, and 0 for a NaN.
Expr is_less(Expr a, Expr b) { return if_at_most(b, a, 0, if_at_most(a, b, 1, 0)); }
Expr is_equal(Expr a, Expr b) { return if_at_most(a, b, if_at_most(b, a, 1, 0), 0); }
Expr sign(Expr x) {
    return if_at_most(x, 0, if_at_most(0, x, x, -1), if_at_most(0, x, 1, x)).as(Curve::flat, x);
}
Expr floored(Expr x) {
    const Expr nearest = rounded(x);
    return if_at_most(nearest, x, nearest, nearest - 1);
}
Expr activated(ActivationKind kind, Expr x) { return Activation(kind)(x); }

Expr on_numbers(Function function, Expr a, Expr b) {
    switch (function) {
    case Function::add: return a + b;
    case Function::subtract: return a - b;
    case Function::multiply: return a * b;
    case Function::divide: return a / b;
    // Either operand may be the NaN.
    case Function::minimum: return if_at_most(a, b, a, if_at_most(b, b, if_at_most(b, a, b, a), b));
    case Function::maximum: return if_at_most(b, a, a, if_at_most(b, b, if_at_most(a, b, b, a), b));
    case Function::less: return is_less(a, b);
    default: return is_equal(a, b);
    }
}

Value on_integers(Builder &builder, Function function, const Value &left, const Value &right) {
    if (left.type == DataType::s64 && right.type == DataType::s64)
        return builder.map(function, left, right);
    return builder.map(function, builder.cast(left, DataType::s64),
                       builder.cast(right, DataType::s64));
}

Values formula(Call &call, std::function<Expr(Expr)> function) {
    return {
        call.builder.combine(call[0].type, {call.floating(0)},
                             [function = std::move(function)](Exprs x) { return function(x[0]); })};
}

template <Expr (*function)(Expr)>
Values unary(Call &call) {
    return formula(call, function);
}

template <Function function>
Values mapped(Call &call) {
    return {call.builder.map(function, call.floating(0))};
}

template <ActivationKind kind>
Values activation(Call &call) {
    Activation own(kind);
    own.alpha = call.take_number("alpha", own.alpha);
    own.beta = call.take_number("beta", own.beta);
    return {call.builder.activated(call.floating(0), own)};
}

// Of any number of inputs, from the left.
template <Function function>
Values folding(Call &call) {
    Value result = call[0];
    for (size_t index = 1; index < call.inputs.size(); ++index)
        result = arithmetic(call.builder, function, result, call[index]);
    return {result};
}

template <Function function, size_t left = 0>
Values binary(Call &call) {
    return {arithmetic(call.builder, function, call[left], call[1 - left])};
}

Value with_number(Call &call, Function function, const Value &value, double number) {
    return arithmetic(call.builder, function, value, scalar(number, value.type));
}

Values negative(Call &call) {
    if (is_floating(call[0].type)) return {with_number(call, Function::multiply, call[0], -1)};
    return {arithmetic(call.builder, Function::subtract, scalar(0, call[0].type), call[0])};
}

Values absolute(Call &call) {
    if (is_floating(call[0].type)) return formula(call, magnitude);
    const Value wide = call.builder.cast(call[0], DataType::s64);
    return {call.builder.cast(
        call.builder.map(Function::maximum, wide, with_number(call, Function::multiply, wide, -1)),
        call[0].type)};
}

Values signum(Call &call) {
    if (is_floating(call[0].type)) return formula(call, sign);
    return {
        with_number(call, Function::maximum, with_number(call, Function::minimum, call[0], 1), -1)};
}

Values rectified(Call &call) {
    return is_floating(call[0].type) ? activation<ActivationKind::relu>(call)
                                     : Values{with_number(call, Function::maximum, call[0], 0)};
}

Values mean(Call &call) {
    return {with_number(call, Function::divide, folding<Function::add>(call).front(),
                        static_cast<double>(call.inputs.size()))};
}

template <size_t left>
Values at_most(Call &call) {
    check_same_type(call[0], call[1]);
    if (!is_wide_integer(call[0].type))
        return {call.builder.combine(DataType::boolean, {call[left], call[1 - left]},
                                     [](Exprs x) { return if_at_most(x[0], x[1], 1, 0); })};
    return {call.builder.combine(DataType::boolean, binary<Function::less, 1 - left>(call),
                                 [](Exprs x) { return 1 - x[0]; })};
}

template <size_t count, Expr (*function)(Exprs)>
Values logical(Call &call) {
    for (size_t index = 0; index < count; ++index)
        if (call[index].type != DataType::boolean)
            reject("its input is ", name_of(call[index].type), "; expected bool");
    return {call.builder.combine(DataType::boolean, call.inputs, function)};
}
Expr both(Exprs x) { return x[0] * x[1]; }
Expr either(Exprs x) { return at_least(x[0], x[1]); }
Expr differs(Exprs x) { return magnitude(x[0] - x[1]); }
Expr opposite(Exprs x) { return 1 - x[0]; }

Values remainder(Call &call) {
    check_same_type(call[0], call[1]);
    const bool truncates = call.take_flag("fmod");
    if (!is_floating(call[0].type))
        return {call.builder.cast(
            on_integers(call.builder,
                        truncates ? Function::truncated_remainder : Function::floored_remainder,
                        call[0], call[1]),
            call[0].type)};
    if (!truncates) refuse("its fmod is 0, which is defined only for integers");
    return {call.builder.map(Function::truncated_remainder, call[0], call[1])};
}

Values power(Call &call) {
    Builder &builder = call.builder;
    const DataType type = call[0].type;
    if (!is_floating(type) && !is_floating(call[1].type))
        return {builder.cast(on_integers(builder, Function::power, call[0], call[1]), type)};
    const Value base = is_floating(type) ? call[0] : builder.cast(call[0], DataType::f32);
    const Value exponent = builder.cast(call[1], DataType::f32);
    const float single = exponent.is_constant() && exponent.count() == 1
                             ? builder.known_numbers(exponent).front()
                             : 0;
    if (single != 0.5F && single != 1 && single != 2 && single != 3 && single != -1)
        return {builder.cast(builder.map(Function::power, base, exponent), type)};
    return {builder.cast(builder.combine(base.type, {base, exponent},
                                         [single](Exprs inputs) {
                                             const Expr x = inputs[0];
                                             return single == 0.5F ? square_root(x)
                                                    : single == 1  ? x
                                                    : single == 2  ? x * x
                                                    : single == 3  ? x * x * x
                                                                   : 1 / x;
                                         }),
                         type)};
}

Values clip(Call &call) {
    Value result = call[0];
    for (const size_t bound : {1, 2}) {
        const char *name = bound == 1 ? "min" : "max";
        if (!call.has(bound) && call.node.attribute(name) == nullptr) continue;
        const Value limit =
            call.has(bound) ? call[bound] : scalar(call.take_number(name, 0), result.type);
        check_same_type(result, limit);
        result = is_wide_integer(result.type)
                     ? arithmetic(call.builder, bound == 1 ? Function::maximum : Function::minimum,
                                  result, limit)
                     : call.builder.combine(result.type, {result, limit}, [bound](Exprs x) {
                           return bound == 1 ? at_least(x[1], x[0]) : rnnc::at_most(x[1], x[0]);
                       });
    }
    return {result};
}

Values parametric_relu(Call &call) {
    return {call.builder.combine(
        call[0].type,
        {call.floating(0), call.builder.stored(call.floating(1)).broadcast_to(call[0].shape)},
        [](Exprs x) { return if_at_most(x[0], 0, x[0] * x[1], x[0]); })};
}

Values gelu(Call &call) {
    if (call.take_choice("approximate", {"none", "tanh"}) == 0)
        return formula(call, [](Expr x) {
            return 0.5F * x * (1 + error_function(x * (1 / std::numbers::sqrt2_v<float>)));
        });
    // (1 + tanh u) / 2 is the sigmoid of 2u.
    constexpr float rate = 2 * std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
    return formula(call, [](Expr x) {
        return x * activated(ActivationKind::sigmoid, rate * x * (0.044715F * x * x + 1));
    });
}

Values selu(Call &call) {
    Activation elu(ActivationKind::elu);
    elu.alpha = call.take_number("alpha", 1.67326319F);
    return formula(call, [elu, gamma = call.take_number("gamma", 1.05070102F)](Expr x) {
        return gamma * elu(x);
    });
}

Values celu(Call &call) {
    const float alpha = call.take_number("alpha", 1);
    if (!(alpha > 0)) refuse("its alpha is ", alpha, "; only a positive one is supported");
    return formula(call, [alpha](Expr x) {
        return if_at_most(x, 0, alpha * activated(ActivationKind::elu, x / alpha), x);
    });
}

Expr hard_swish(Expr x) { return x * clamp(x * (1.0F / 6) + 0.5F, 0, 1); }
Expr mish(Expr x) {
    return x * activated(ActivationKind::tanh, activated(ActivationKind::softplus, x));
}
Expr ceiled(Expr x) { return -1 * floored(-1 * x); }
Expr without_gradient(Expr x) { return at_least(x, x).as(Curve::flat, x); }
Expr reciprocal(Expr x) { return 1 / x; }

Values is_nan(Call &call) {
    return {call.builder.combine(DataType::boolean, {call.floating(0)},
                                 [](Exprs x) { return if_at_most(x[0], x[0], 0, 1); })};
}

// As in inference.
Values dropout(Call &call) {
    if (call.has(2) && call.single_integer(2) != 0 &&
        (!call.has(1) || call.builder.known_numbers(call[1]) != std::vector{0.0F}))
        refuse("its training_mode is set; export the model in evaluation mode");
    return {
        call[0],
        scalar(1, call.opset < 10 ? call[0].type : DataType::boolean).broadcast_to(call[0].shape)};
}

} // namespace

Value arithmetic(Builder &builder, Function function, const Value &left, const Value &right) {
    check_same_type(left, right);
    const bool compares = function == Function::less || function == Function::equal;
    const DataType type = compares ? DataType::boolean : left.type;
    const bool is_exact =
        is_floating(left.type) || (!is_wide_integer(left.type) && function >= Function::minimum);
    if (!is_exact) return builder.cast(on_integers(builder, function, left, right), type);
    return builder.combine(type, {left, right},
                           [function](Exprs x) { return on_numbers(function, x[0], x[1]); });
}

Value applied(Builder &builder, Graph graph, const Values &values) {
    ValueRefs read;
    for (const int input : graph.prune()) read.push_back(values[input]);
    // A constant still has the values' shape.
    if (read.size() == 0) read.push_back(values.back());
    return builder.combine(DataType::f32, read,
                           [own = std::make_shared<Graph>(std::move(graph))](Exprs x) {
                               return x.front().graph()->add_graph(*own, x)[own->outputs().front()];
                           });
}

Value select(Builder &builder, const Value &condition, const Value &then, const Value &otherwise) {
    check_same_type(then, otherwise);
    if (condition.type != DataType::boolean)
        reject("its condition is ", name_of(condition.type), "; expected bool");
    if (!is_wide_integer(then.type))
        return builder.combine(then.type, {condition, then, otherwise},
                               [](Exprs x) { return if_at_most(x[0], 0, x[2], x[1]); });
    // Exact, since integers wrap around.
    const Value change = builder.map(Function::subtract, then, otherwise);
    return builder.map(
        Function::add, otherwise,
        builder.map(Function::multiply, change, builder.cast(condition, DataType::s64)));
}

Operators elementwise_operators() {
    using enum ActivationKind;
    static constexpr auto list = std::to_array<Operator>({
        {"Add", 2, "", binary<Function::add>},
        {"Sub", 2, "", binary<Function::subtract>},
        {"Mul", 2, "", binary<Function::multiply>},
        {"Div", 2, "", binary<Function::divide>},
        {"Mod", 2, "fmod", remainder},
        {"Pow", 2, "", power},
        {"Min", any_number, "", folding<Function::minimum>},
        {"Max", any_number, "", folding<Function::maximum>},
        {"Sum", any_number, "", folding<Function::add>},
        {"Mean", any_number, "", mean},
        {"Neg", 1, "", negative},
        {"Abs", 1, "", absolute},
        {"Sign", 1, "", signum},
        {"Floor", 1, "", unary<floored>},
        {"Ceil", 1, "", unary<ceiled>},
        {"Round", 1, "", unary<rounded>},
        {"Reciprocal", 1, "", unary<reciprocal>},
        {"Sqrt", 1, "", unary<square_root>},
        {"Exp", 1, "", unary<exponential_of>},
        {"Erf", 1, "", unary<error_function>},
        {"Log", 1, "", mapped<Function::logarithm>},
        {"Sin", 1, "", mapped<Function::sine>},
        {"Cos", 1, "", mapped<Function::cosine>},
        {"Clip", 3, "min max", clip},
        {"Where", 3, "",
         [](Call &call) { return Values{select(call.builder, call[0], call[1], call[2])}; }},
        {"Cast", 1, "to saturate round_mode",
         [](Call &call) {
             return Values{call.builder.cast(call[0], checked_type(call.take_integer("to")))};
         }},
        {"CastLike", 2, "saturate round_mode",
         [](Call &call) { return Values{call.builder.cast(call[0], call[1].type)}; }},
        {"Equal", 2, "", binary<Function::equal>},
        {"Less", 2, "", binary<Function::less>},
        {"Greater", 2, "", binary<Function::less, 1>},
        {"LessOrEqual", 2, "", at_most<0>},
        {"GreaterOrEqual", 2, "", at_most<1>},
        {"IsNaN", 1, "", is_nan},
        {"And", 2, "", logical<2, both>},
        {"Or", 2, "", logical<2, either>},
        {"Xor", 2, "", logical<2, differs>},
        {"Not", 1, "", logical<1, opposite>},
        {"Relu", 1, "", rectified},
        {"Tanh", 1, "", activation<tanh>},
        {"Sigmoid", 1, "", activation<sigmoid>},
        {"LeakyRelu", 1, "alpha", activation<leaky_relu>},
        {"ThresholdedRelu", 1, "alpha", activation<thresholded_relu>},
        {"Elu", 1, "alpha", activation<elu>},
        {"HardSigmoid", 1, "alpha beta", activation<hard_sigmoid>},
        {"ScaledTanh", 1, "alpha beta", activation<scaled_tanh>},
        {"Affine", 1, "alpha beta", activation<affine>},
        {"Softsign", 1, "", activation<softsign>},
        {"Softplus", 1, "", activation<softplus>},
        {"PRelu", 2, "", parametric_relu},
        {"Gelu", 1, "approximate", gelu},
        {"Selu", 1, "alpha gamma", selu},
        {"Celu", 1, "alpha", celu},
        {"HardSwish", 1, "", unary<hard_swish>},
        {"Mish", 1, "", unary<mish>},
        {"StopGradient", 1, "", unary<without_gradient>},
        {"Dropout", 3, "ratio seed", dropout},
    });
    return list;
}

} // namespace rnnc::graph
