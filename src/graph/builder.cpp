// All of Builder but the writing of a Stage, which is in fusion.cpp.
#include "graph/builder.hpp"

#include "base/sort_few.hpp"

#include <algorithm>
#include <cmath>

namespace rnnc::graph {
namespace {

using Function = Map::Function;

template <class Element>
Value constant_of(DataType type, std::span<const Element> values) {
    Value value(type, {std::ssize(values)}, Block::constant(type, std::ssize(values)));
    std::ranges::copy(values, value.view().start<Element>());
    return value;
}

// Only the axes along which it moves, so that what is made of it is not repeated.
Shape shape_without_repeats(const Value &value) {
    Shape shape = value.shape;
    for (size_t axis = 0; axis < value.rank(); ++axis)
        if (std::ranges::all_of(value.operands,
                                [&](const View &each) { return each.strides[axis] == 0; }))
            shape[axis] = std::min<int64_t>(shape[axis], 1);
    return shape;
}

Value without_repeats(const Value &value) {
    Value result = value;
    result.shape = shape_without_repeats(value);
    return result;
}

// Constant offsets that grow evenly along each axis only make another view. Exporters write a slice
// so.
std::optional<Value> as_view(Value far, const Value &offsets) {
    if (!offsets.is_constant() || far.count() == 0) return std::nullopt;
    const Value own = without_repeats(offsets.broadcast_to(far.shape));
    const int64_t *start = own.view().start<int64_t>();
    Shape steps(own.rank());
    for (size_t axis = 0; axis < own.rank(); ++axis)
        if (own.shape[axis] > 1) steps[axis] = start[own.view().strides[axis]] - *start;
    bool is_even = own.rank() < max_loops;
    if (is_even)
        for_each_index<2>(
            own.shape, own.rank(), {own.view().strides.data(), steps.data()},
            [&](const auto &at) { is_even = is_even && start[at[0]] == *start + at[1]; });
    if (!is_even) return std::nullopt;
    far.operands.front().offset += *start;
    for (size_t axis = 0; axis < own.rank(); ++axis)
        far.operands.front().strides[axis] += steps[axis];
    return far;
}

} // namespace

Value integer_constant(const Shape &values) { return constant_of<int64_t>(DataType::s64, values); }
Value float_constant(const std::vector<float> &values) {
    return constant_of<float>(DataType::f32, values);
}

Value scalar(double value, DataType type) {
    Value result(type, {}, Block::constant(type, 1));
    if (is_wide_integer(type))
        *result.view().start<int64_t>() = static_cast<int64_t>(value);
    else
        *result.view().start<float>() = static_cast<float>(value);
    return result;
}

Shape padded_shape(Shape shape, const Shape &before, const Shape &after) {
    for (size_t axis = 0; axis < shape.size(); ++axis) {
        for (const int64_t size : {before[axis], after[axis]})
            check_size("a size of padding", size, -max_tensor_elements, max_tensor_elements);
        shape[axis] += before[axis] + after[axis];
    }
    return shape;
}

void Builder::emit(Instruction &&instruction) {
    if (std::ranges::count(instruction.shape, 0) != 0) return;
    instruction.node = node;
    uint64_t ports = 0;
    bool follows_state = false;
    bool folds = false;
    const Instruction::Views views = instruction.views();
    for (const auto &[view, is_written] : views) {
        ports |= view->block->ports;
        follows_state = follows_state || view->block->follows_state;
        folds = folds || (is_written && view->block->is_constant() && view->block->count != 0);
    }
    if (folds) {
        int64_t operations = count_of(instruction.shape);
        if (const auto *reduce = std::get_if<Reduce>(&instruction.work))
            operations *= reduce->length;
        if (const auto *stage = std::get_if<Stage>(&instruction.work))
            operations *= std::ssize(stage->graph.nodes()) +
                          (stage->product ? count_of(stage->product->depth) : 0);
        check_size("the number of operations that fold constants", folded_operations_ += operations,
                   0, max_folded_operations);
        return evaluate(instruction);
    }
    check_size("the number of operations, with every turn of a loop", std::ssize(instructions), 0,
               max_instructions - 1);
    for (const auto &[view, is_written] : views) {
        Block &block = *view->block;
        if (is_written) block.ports |= ports, block.follows_state = follows_state;
        if (is_written && block.number < 0) block.number = written_blocks++;
        if (!block.is_constant()) ++block.emitted_views;
    }
    instructions.push_back(std::move(instruction));
}

Value Builder::allocate(DataType type, const Shape &shape, const Axes &order, bool is_constant) {
    const int64_t count = count_of(shape);
    const bool has_memory = is_constant || count == 0;
    if (has_memory)
        check_size("the size in bytes of the folded constants",
                   folded_bytes_ += Block(type, count).bytes(), 0, most_folded_bytes);
    Value value(type, shape,
                has_memory ? Block::constant(type, count) : std::make_shared<Block>(type, count));
    if (View &view = value.operands.front(); turns != 0 && !has_memory) {
        view.turn_step = view.block->turn_size = count;
        view.block->count *= turns;
    }
    if (order.size() > 1) value.operands.front().strides = dense_strides(shape, order);
    return value;
}

Value Builder::counting(int64_t count, int64_t repeats) {
    Value result = allocate(DataType::s64, {count}, {}, true);
    for (int64_t at = 0; at < count; ++at) result.view().start<int64_t>()[at] = at / repeats;
    return result;
}

// The loops follow the output, but for a copy's second last, which is where its source is densest.
void Builder::emit_map(Function function, const Value &first, const Value &second,
                       const Value &target) {
    // Most of what is folded is a single size or index.
    if (target.count() == 1 && first.count() == 1 && second.count() == 1) {
        const auto only = [](const Value &value) {
            return View{value.view().block, value.view().offset, {0}, value.view().turn_step};
        };
        return emit({Map{function, only(first), only(second), only(target)}, {1}});
    }
    Instruction instruction{
        Map{function, first.view_over(target.shape), second.view_over(target.shape), target.view()},
        target.shape};
    Map &map = std::get<Map>(instruction.work);
    Shape &shape = instruction.shape;
    const Shape &to = map.output.strides;
    Axes order = in_order(shape.size());
    sort_few(order, [&](size_t axis) { return std::pair(shape[axis] != 1, -std::abs(to[axis])); });
    const std::array strides{&map.first.strides, &map.second.strides, &map.output.strides};
    merge_loops(shape, order, strides);
    const size_t rank = shape.size();
    const size_t densest = std::ranges::find(map.first.strides, 1) - map.first.strides.begin();
    if (densest + 2 < rank)
        for (Shape *each : {&shape, strides[0], strides[1], strides[2]})
            std::swap((*each)[densest], (*each)[rank - 2]);
    // A loop of a few turns costs more inside than outside.
    constexpr int64_t short_loop = 4;
    if (rank > 1 && shape[rank - 1] < short_loop && shape[rank - 2] > shape[rank - 1])
        for (Shape *each : {&shape, strides[0], strides[1], strides[2]})
            std::swap((*each)[rank - 1], (*each)[rank - 2]);
    emit(std::move(instruction));
}

void Builder::store(const Value &value, const Value &target) {
    const int64_t count = target.count();
    if (count == 0) return;
    if (!value.is_pending()) return emit_map(Function::copy, value, value, target);
    // Folding is slow, and a constant's rows are often all the same, as those of a first state are.
    if (value.is_constant() && shape_without_repeats(value) != value.shape)
        return store(stored(without_repeats(value)), target);
    if (value.count() != count) return store(stored(value), target);
    store_pending(value.broadcast_to(target.shape), target);
}

Value Builder::copied(const Value &value, const Axes &order) {
    Value target = allocate(value.type, value.shape, order, value.is_constant());
    store(value, target);
    return target;
}

Value Builder::stored(const Value &value) {
    return value.is_pending() ? copied(value, value.order()) : value;
}

void Builder::settle(Value &value) {
    if (value.is_pending()) value = stored(value);
}

Value Builder::dense(const Value &value) {
    return !value.is_pending() && value.is_dense() ? value : copied(value, {});
}

Value Builder::writable(Value value, bool stays_constant) {
    const std::shared_ptr<Block> &block = value.view().block;
    // An input's block has an address already.
    if (!choices.differentiates && !value.is_pending() && block->address == nullptr &&
        block.use_count() == block->emitted_views + 1 &&
        count_of(shape_without_repeats(value)) == value.count() && block->count == value.count())
        return value;
    Value target =
        allocate(value.type, value.shape, value.order(), stays_constant && value.is_constant());
    store(value, target);
    return target;
}

Value Builder::reshaped(const Value &value, const Shape &shape) {
    if (count_of(shape) != value.count())
        reject("the shape ", shape_text(value.shape), " cannot become ", shape_text(shape));
    if (std::optional<Value> view = value.viewed_as(shape)) return *view;
    const Value whole = stored(value);
    if (std::optional<Value> view = whole.viewed_as(shape)) return *view;
    return reshaped(copied(whole, {}), shape);
}

Value Builder::sliced(const Value &value, size_t axis, Bounds bounds) {
    if (bounds.step == 0) reject("it has a step of 0");
    const int64_t size = value.shape[axis];
    const int64_t step = std::clamp(bounds.step, -max_tensor_elements, max_tensor_elements);
    const int64_t first = clamped(bounds.start, size, 0, step > 0 ? size : size - 1);
    const int64_t span = step > 0 ? clamped(bounds.end, size, 0, size) - first
                                  : first - clamped(bounds.end, size, -1, size - 1);
    return value.sliced(
        axis, first, size == 0 ? 0 : divide_up(std::max<int64_t>(span, 0), std::abs(step)), step);
}

Value Builder::activated(const Value &value, const Activation &activation) {
    Activation own = activation;
    own.is_fast = choices.has_fast_activations && !value.is_constant();
    return combine(value.type, {value}, [own](std::span<const Expr> x) { return own(x[0]); });
}

Value Builder::concatenated(std::span<const Value> parts, size_t axis) {
    Shape shape = parts.front().shape;
    shape[axis] = 0;
    for (const Value &part : parts) {
        Shape others = part.shape;
        if (part.rank() == shape.size()) others[axis] = shape[axis];
        check_same_type(parts.front(), part);
        if (others != shape)
            reject("it cannot join ", shape_text(parts.front().shape), " and ",
                   shape_text(part.shape), " along the axis ", axis);
        shape[axis] += part.shape[axis];
    }
    const Value &largest = *std::ranges::max_element(
        parts, {}, [](const Value &part) { return std::pair(!part.is_constant(), part.count()); });
    if (largest.shape == shape) return largest;
    Value whole = allocate(parts.front().type, shape, largest.order(),
                           std::ranges::all_of(parts, &Value::is_constant));
    int64_t done = 0;
    for (const Value &part : parts) {
        store(part, whole.sliced(axis, done, part.shape[axis]));
        done += part.shape[axis];
    }
    return whole;
}

Value Builder::padded(Value value, const Shape &before, const Shape &after, const Value &filler,
                      const Axes &order) {
    const Shape shape = padded_shape(value.shape, before, after);
    Shape starts(shape.size());
    for (size_t axis = 0; axis < shape.size(); ++axis) {
        const int64_t first = std::max<int64_t>(-before[axis], 0);
        const int64_t last = value.shape[axis] + std::min<int64_t>(after[axis], 0);
        value = value.sliced(axis, first, std::max<int64_t>(last - first, 0));
        starts[axis] = std::max<int64_t>(std::min(before[axis], shape[axis]), 0);
    }
    if (shape == value.shape) return value;
    const Value whole = allocate(value.type, shape, order.empty() ? value.order() : order,
                                 value.is_constant() && filler.is_constant());
    Value inner = whole;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
        const int64_t end = starts[axis] + value.shape[axis];
        store(filler, inner.sliced(axis, 0, starts[axis]));
        store(filler, inner.sliced(axis, end, shape[axis] - end));
        inner = inner.sliced(axis, starts[axis], value.shape[axis]);
    }
    store(value, inner);
    return whole;
}

void Builder::emit_indexed(Indexed indexed, Shape shape, const Axes &order) {
    if (count_of(shape) == 0) return;
    merge_loops(shape, order,
                std::array{&indexed.near.strides, &indexed.far.strides, &indexed.offsets.strides});
    emit({std::move(indexed), std::move(shape)});
}

Value Builder::offsets_along(const Value &data, size_t axis, const Value &indices) {
    if (!is_wide_integer(indices.type))
        reject("its indices are ", name_of(indices.type), "; expected s32 or s64");
    const auto integer = [](int64_t value) {
        return scalar(static_cast<double>(value), DataType::s64);
    };
    const Value checked = map(Function::checked_index, indices, integer(data.shape[axis]));
    const int64_t stride = data.view().strides[axis];
    return stride == 1 ? checked : map(Function::multiply, checked, integer(stride));
}

Value Builder::gathered_at(const Value &far, const Value &offsets) {
    if (std::optional<Value> view = as_view(far, offsets)) return *view;
    Value result = allocate(far.type, far.shape, {}, far.is_constant() && offsets.is_constant());
    emit_indexed(
        {Indexed::Kind::gather, result.view(), far.view(), offsets.broadcast_to(far.shape).view()},
        far.shape, in_order(far.rank()));
    return result;
}

void Builder::scatter(Indexed::Kind kind, const Value &updates, const Value &far,
                      const Value &offsets) {
    const std::optional<Value> view = kind == Indexed::Kind::scatter && !choices.differentiates
                                          ? as_view(far, offsets)
                                          : std::nullopt;
    if (view && count_of(shape_without_repeats(*view)) == view->count())
        return store(updates, *view);
    emit_indexed({kind, stored(updates).view(), far.view(), offsets.broadcast_to(far.shape).view()},
                 far.shape, in_order(far.rank()));
}

Value Builder::gathered(const Value &data, size_t axis, const Value &indices) {
    const Value source = stored(data);
    // Exporters take each size from a shape so.
    if (indices.rank() == 0 && is_wide_integer(indices.type) && indices.is_constant()) {
        const int64_t index = *indices.view().start<int64_t>();
        const int64_t size = data.shape[axis];
        if (index >= -size && index < size && data.count() != 0)
            return source.picked(axis, index < 0 ? index + size : index);
    }
    Value far = source.picked(axis, 0);
    for (size_t index = 0; index < indices.rank(); ++index)
        far = far.with_new_axis(axis + index, indices.shape[index]);
    count_of(far.shape);
    Value offsets = offsets_along(source, axis, indices);
    while (axis + offsets.rank() < far.rank()) offsets = offsets.with_new_axis(offsets.rank());
    return gathered_at(far, offsets);
}

Value Builder::map(Function function, const Value &first, const Value &second) {
    if (first.is_pending()) return Builder::map(function, stored(first), second);
    if (second.is_pending()) return Builder::map(function, first, stored(second));
    const Value &right = second.exists() ? second : first;
    if (first.view().block->holds_integers != right.view().block->holds_integers)
        reject("its inputs are ", name_of(first.type), " and ", name_of(right.type));
    const Shape whole = broadcast_shape(first.shape, right.shape);
    count_of(whole);
    const auto of = [&](const Value &a, const Value &b, const Shape &shape) {
        const Axes order = shape.size() < 2 ? Axes() : a.broadcast_to(shape).order();
        Value result = allocate(first.type, shape, order, a.is_constant() && b.is_constant());
        if (result.count() != 0) emit_map(function, a, b, result);
        return result;
    };
    if (shape_without_repeats(first) == first.shape && shape_without_repeats(right) == right.shape)
        return of(first, right, whole);
    const Value a = without_repeats(first);
    const Value b = without_repeats(right);
    return of(a, b, broadcast_shape(a.shape, b.shape)).broadcast_to(whole);
}

Value Builder::reduce(Reduce::Kind kind, const Value &value, int64_t kept) {
    const Value input = stored(value);
    const int64_t length = input.shape.back();
    const Value firsts = input.picked(input.rank() - 1, 0);
    const bool writes_rows = kind >= Reduce::Kind::running_sum;
    const bool orders = kind >= Reduce::Kind::largest_first;
    Shape shape = firsts.shape;
    Axes order = firsts.order();
    shape.push_back(writes_rows && (!orders || kept != 1) ? length : 1);
    order.push_back(firsts.rank());
    const Value rows =
        allocate(orders ? DataType::s64 : value.type, shape, order, input.is_constant());
    const Value result = rows.picked(firsts.rank(), 0);
    if (rows.count() != 0) {
        Reduce work{kind, firsts.view(), length, input.view().strides.back(), result.view(), kept};
        shape.pop_back();
        order.pop_back();
        merge_loops(shape, order, std::array{&work.input.strides, &work.output.strides});
        emit({std::move(work), std::move(shape)});
    }
    return !writes_rows ? result : orders ? rows.sliced(firsts.rank(), 0, kept) : rows;
}

// The same numbers, held as that type holds them.
Value Builder::held_as(const Value &value, DataType type) {
    if (is_wide_integer(value.type) == is_wide_integer(type)) return value.with_type(type);
    if (const auto twin = twins_.find(value.view().block); twin != twins_.end()) {
        Value numbers = value.with_type(type);
        numbers.operands.front().block = twin->second;
        return numbers;
    }
    if (value.is_pending()) return held_as(stored(value), type);
    if (shape_without_repeats(value) != value.shape)
        return held_as(without_repeats(value), type).broadcast_to(value.shape);
    Value target = allocate(type, value.shape, value.order(), value.is_constant());
    store(value, target);
    return target;
}

Value Builder::cast(const Value &value, DataType type) {
    if (value.type == type) return value;
    if (type == DataType::boolean)
        return combine(type, {held_as(value, DataType::f32)},
                       [](auto x) { return if_at_most(magnitude(x[0]), 0, 0, 1); });
    if (type == DataType::f16 || type == DataType::bf16)
        return map(type == DataType::f16 ? Function::round_to_f16 : Function::round_to_bf16,
                   held_as(value, type));
    if (is_floating(type) || value.type == DataType::boolean || type == DataType::s64)
        return held_as(value, type);
    const bool is_unsigned = type == DataType::u8 || type == DataType::u16;
    const int bits = type == DataType::s32                          ? 32
                     : type == DataType::u8 || type == DataType::s8 ? 8
                                                                    : 16;
    return held_as(map(is_unsigned ? Function::wrap_unsigned : Function::wrap_signed,
                       cast(value, DataType::s64), scalar(bits, DataType::s64)),
                   type);
}

Value Builder::whole_numbers_as_s32(const Value &numbers) {
    const Value source = copied(numbers, numbers.order());
    Value integers = allocate(DataType::s32, source.shape, numbers.order(), source.is_constant());
    store(source, integers);
    twins_[integers.view().block] = source.view().block;
    return integers;
}

Value Builder::known(const Value &value) {
    if (value.is_constant() || value.count() == 0) return dense(value);
    uint64_t ports = 0;
    for (const View &operand : value.operands) ports |= operand.block->ports;
    throw NeedsValues{ports};
}

Shape Builder::known_integers(const Value &value) {
    const auto elements = [](const Value &held) -> Shape {
        return {held.view().start<int64_t>(), held.view().start<int64_t>() + held.count()};
    };
    const bool is_ready = is_wide_integer(value.type) && value.is_constant() && value.is_dense();
    return is_ready ? elements(value) : elements(known(cast(value, DataType::s64)));
}

std::vector<float> Builder::known_numbers(const Value &value) {
    const Value held = known(cast(value, DataType::f32));
    return {held.view().start<float>(), held.view().start<float>() + held.count()};
}

FixedProgram finished(Builder &builder, std::span<const Value> outputs) {
    FixedProgram program{.instructions = {}, .outputs = {}};
    for (const Value &output : outputs) {
        // An input's memory may be a carried state, which changes while the outputs are still
        // wanted.
        const bool is_input = !output.is_constant() && output.view().block->address != nullptr;
        const Value own = is_input ? builder.copied(output, {}) : builder.dense(output);
        program.outputs.push_back({own.type, own.shape, own.view().block, own.view().offset});
    }
    program.instructions = std::move(builder.instructions);
    program.written_blocks = builder.written_blocks;
    program.folded_bytes = builder.folded_bytes();
    program.remove_unused_instructions();
    return program;
}

} // namespace rnnc::graph
