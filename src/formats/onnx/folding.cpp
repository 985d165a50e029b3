// The operators that make constants, convert them and compute sizes.
#include "base/number_formats.hpp"
#include "formats/onnx/operators.hpp"

#include <algorithm>

namespace rnnc::onnx {
namespace {

using Kind = Symbolic::Kind;

// Of two constants of one kind, element by element.
template <class Item, class Combine>
auto combined(Context &context, const Axes &axes, const Symbolic &left, const Symbolic &right,
              std::span<const Item> (Symbolic::*items_of)() const, Combine combine) {
    if (left.kind() != right.kind() || left.is_traced())
        refuse("its inputs are not constants of one type");
    spend_on(context.budget, Kind::integers, axes);
    const Symbolic all_left = left.broadcast_to(axes, context.budget);
    const Symbolic all_right = right.broadcast_to(axes, context.budget);
    std::vector<decltype(combine(Item{}, Item{}))> items(count_of(axes));
    std::ranges::transform((all_left.*items_of)(), (all_right.*items_of)(), items.begin(), combine);
    return items;
}

float fold_pair(Arithmetic arithmetic, float left, float right) {
    switch (arithmetic) {
    case Arithmetic::add: return left + right;
    case Arithmetic::subtract: return left - right;
    case Arithmetic::multiply: return left * right;
    default: return left / right;
    }
}

Element fold_pair(Arithmetic arithmetic, Element left, Element right) {
    if (arithmetic == Arithmetic::multiply) return product_of(left, right);
    if (arithmetic == Arithmetic::divide) {
        if (const std::optional<Element> whole = quotient_of(left, right)) return *whole;
        if (fixed_value(right) <= 0) refuse("it divides integers by ", right.value);
        return {fixed_value(left) / right.value};
    }
    if (right == Element{0}) return left;
    if (arithmetic == Arithmetic::subtract) right = product_of(right, {-1});
    if (left.symbol_bits != 0 && !left.is_last_index && right == Element{-1})
        return {left.value, left.symbol_bits, true};
    if (__builtin_add_overflow(fixed_value(left), fixed_value(right), &left.value))
        fail(RNN_BAD_FILE, "its integers overflow");
    return left;
}

template <class Item, class Convert>
auto converted(Budget &budget, std::span<const Item> items, Convert convert) {
    std::vector<decltype(convert(Item{}))> results;
    budget.spend(std::ssize(items), sizeof results.front());
    results.resize(items.size());
    std::ranges::transform(items, results.begin(), convert);
    return results;
}

Outputs constant(Operation &operation) {
    using Type = Attribute::Type;
    if (const Attribute *given = operation.take("value", Type::tensor))
        return {operation.context.stored.read(given->tensor)};
    if (const Attribute *given = operation.take("value_floats", Type::numbers))
        return {{{{std::ssize(given->numbers)}}, given->numbers}};
    if (operation.node.attribute("value_float") != nullptr)
        return {scalar(operation.take_number("value_float", 0))};
    if (const auto sizes = operation.sizes(0, "value_ints"))
        return {{Kind::integers, {{std::ssize(*sizes)}}, *sizes}};
    if (operation.node.attribute("value_int") != nullptr)
        return {{Kind::integers, {}, {{operation.take_integer("value_int")}}}};
    refuse("it holds neither numbers nor integers");
}

Outputs identity(Operation &operation) { return {operation.input(0)}; }

Outputs dropout(Operation &operation) {
    // Outside training neither has an effect.
    operation.take_number("ratio", 0);
    operation.take_integer("seed", 0);
    if (operation.integers(2).value_or(Integers{0}) != Integers{0})
        refuse("it drops at random; export the model for inference, after model.eval()");
    return {operation.input(0)};
}

Element as_integer(DataType type, double value) {
    if (type == DataType::boolean) return {value != 0 ? 1 : 0};
    if (!(std::abs(value) < (type == DataType::s32 ? 0x1p31 : 0x1p63)))
        refuse("it casts ", value, " to integers that cannot hold it");
    return {static_cast<int64_t>(value)};
}

// The model computes in f32, whichever floating-point type its file does.
void check_cast_is_harmless(const Chain &chain, const Symbolic &tensor, DataType type) {
    using enum DataType;
    const bool holds_integers = chain.tip_is_tokens || chain.is_all(tensor, Origin::Kind::lengths);
    if (holds_integers ? type != s32 && type != s64 && type != f32 && type != f64
                       : !is_floating(type))
        refuse("it casts what the model computes to ONNX's data type ", static_cast<int32_t>(type));
}

Outputs cast(Operation &operation) {
    using enum DataType;
    Symbolic tensor = operation.input(0);
    const int64_t to = operation.take_integer("to");
    const auto type = static_cast<DataType>(std::clamp<int64_t>(to, 0, INT32_MAX));
    // These two are only for the 8-bit floats.
    operation.take_flag("saturate");
    operation.take_text("round_mode", "");
    if (tensor.is_traced())
        return check_cast_is_harmless(operation.chain, tensor, type), Outputs{tensor};

    Budget &budget = operation.budget;
    if (is_floating(type)) {
        if (tensor.kind() == Kind::integers)
            tensor = {tensor.axes(), converted(budget, tensor.elements(), [](const Element &each) {
                          return static_cast<float>(fixed_value(each));
                      })};
        if (type == f32 || type == f64) return {tensor};
        return {fold_numbers(
            operation.context, tensor,
            type == f16 ? +[](float value) { return widen_f16(narrow_to_f16(value)); }
                        : +[](float value) { return widen_bf16(narrow_to_bf16(value)); })};
    }
    if (type != s32 && type != s64 && type != boolean) refuse("it casts to ONNX's data type ", to);
    if (tensor.kind() == Kind::numbers)
        return {{Kind::integers, tensor.axes(),
                 converted(budget, tensor.numbers(),
                           [&](float each) { return as_integer(type, each); })}};
    return {{Kind::integers, tensor.axes(), converted(budget, tensor.elements(), [&](Element each) {
                 if (type == s64 || (type == s32 && each.symbol_bits != 0)) return each;
                 return as_integer(type, static_cast<double>(fixed_value(each)));
             })}};
}

template <class Compare>
Outputs compare_integers(Operation &operation, Compare compare) {
    const Symbolic &left = operation.input(0);
    const Symbolic &right = operation.input(1);
    if (left.kind() != Kind::integers) refuse("it compares what are not constant integers");
    const Axes axes = broadcast_axes(left.axes(), right.axes());
    return {{Kind::integers, axes,
             combined(operation.context, axes, left, right, &Symbolic::elements,
                      [&](Element one, Element other) { return Element{compare(one, other)}; })}};
}

Outputs equal(Operation &operation) {
    // PyTorch's expand looks for -1 among the sizes.
    return compare_integers(operation, [](Element left, Element right) {
        if (left == right || (left.value < 0) != (right.value < 0)) return left == right;
        return fixed_value(left) == fixed_value(right);
    });
}

Outputs less(Operation &operation) {
    // Keras counts negative token ids from the end, and a model refuses those.
    const Symbolic &left = operation.input(0);
    if (operation.chain.tip_is_tokens && left.is_traced() &&
        is_scalar(operation.input(1), 0, left.rank())) {
        operation.chain.moment_of_tip(left);
        return {{Kind::integers, left.axes(), {{0}}}};
    }
    return compare_integers(operation, [](Element one, Element other) {
        return fixed_value(one) < fixed_value(other);
    });
}

Outputs logical_not(Operation &operation) {
    const Symbolic &tensor = operation.input(0);
    return {fold(operation.context, Arithmetic::subtract, {Kind::integers, {}, {{1}}}, tensor)};
}

Outputs where(Operation &operation) {
    const Symbolic &condition = operation.input(0);
    if (condition.kind() != Kind::integers) refuse("its condition is not a constant");
    const std::array choices{&operation.input(2), &operation.input(1)};
    const Axes axes =
        broadcast_axes(condition.axes(), broadcast_axes(choices[0]->axes(), choices[1]->axes()));
    if (condition.count() == 1) {
        const Symbolic &chosen = *choices.at(condition.elements().front().value != 0 ? 1 : 0);
        if (chosen.axes() == axes) return {chosen};
    }
    if (choices[0]->kind() != Kind::integers) refuse("it chooses among what are not sizes");
    const Symbolic all = condition.broadcast_to(axes, operation.budget);
    auto flag = all.elements().begin();
    return {{Kind::integers, axes,
             combined(operation.context, axes, *choices[0], *choices[1], &Symbolic::elements,
                      [&](Element no, Element yes) { return (flag++)->value != 0 ? yes : no; })}};
}

Outputs reduce_product(Operation &operation) {
    const std::vector<Element> sizes = operation.sizes(0).value_or(std::vector<Element>());
    const Integers axes = operation.integers(1, "axes").value_or(Integers());
    const bool keeps_axis = operation.take_flag("keepdims", true);
    if (operation.take_flag("noop_with_empty_axes") && axes.empty()) return {operation.input(0)};
    if (operation.input(0).rank() != 1) refuse("it multiplies what is not a list of sizes");
    for (const int64_t axis : axes) checked_axis(axis, 1);
    Element product{1};
    for (const Element &size : sizes) product = product_of(product, size);
    return {{Kind::integers, Axes(keeps_axis ? 1 : 0), {product}}};
}

} // namespace

Symbolic fold(Context &context, Arithmetic arithmetic, const Symbolic &left,
              const Symbolic &right) {
    const Axes axes = broadcast_axes(left.axes(), right.axes());
    const auto combine = [&](auto one, auto other) { return fold_pair(arithmetic, one, other); };
    if (left.kind() == Kind::numbers)
        return {axes, combined(context, axes, left, right, &Symbolic::numbers, combine)};
    return {Kind::integers, axes,
            combined(context, axes, left, right, &Symbolic::elements, combine)};
}

Symbolic fold_numbers(Context &context, const Symbolic &tensor, float (*function)(float)) {
    if (tensor.kind() != Kind::numbers) refuse("its input is not of a floating-point type");
    return {tensor.axes(), converted(context.budget, tensor.numbers(), function)};
}

Operators folding_operators() {
    static constexpr auto list = std::to_array<Operator>({
        {"Constant", 0, constant},
        {"Identity", 1, identity},
        {"Dropout", 3, dropout},
        {"Cast", 1, cast},
        {"Equal", 2, equal},
        {"Less", 2, less},
        {"Not", 1, logical_not},
        {"Where", 3, where},
        {"ReduceProd", 2, reduce_product},
    });
    return list;
}

} // namespace rnnc::onnx
