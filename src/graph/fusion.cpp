// The part of Builder that grows pending values, and writes each as one Stage. It copies whatever
// does not lie as program.hpp promises the engines.
#include "graph/builder.hpp"

#include <algorithm>

namespace rnnc::graph {
namespace {

using Operand = Value::Operand;

// Past this a kernel's code outgrows what fusing saves.
constexpr int most_fused_operations = 12;

bool is_single_constant(const View &view) {
    return view.block->is_constant() &&
           std::ranges::count(view.strides, 0) == std::ssize(view.strides);
}

bool is_in_product(const Value &value, size_t index) {
    return value.product && (index == *value.product || index == *value.product + 1);
}

// Of the views that need a pointer of their own. Until the units are known, any constant vector may
// lie along them.
size_t distinct_views(const Value &value, std::optional<size_t> unit_axis) {
    std::vector<const Operand *> distinct;
    for (size_t index = 0; index < value.operands.size(); ++index) {
        const Operand &operand = value.operands[index];
        int moving = 0;
        for (size_t axis = 0; axis < value.rank(); ++axis)
            moving +=
                operand.strides[axis] != 0 && value.shape[axis] != 1 && axis != unit_axis ? 1 : 0;
        if (is_in_product(value, index) ||
            (operand.block->is_constant() && moving <= (unit_axis ? 0 : 1)))
            continue;
        if (std::ranges::none_of(distinct, [&](const Operand *other) {
                return other->block == operand.block && other->strides == operand.strides;
            }))
            distinct.push_back(&operand);
    }
    return distinct.size();
}

// Each keeps its own operands, one after another.
Value joined(DataType type, const Shape &shape, std::span<const Value> values,
             const Formula &formula) {
    Value result;
    result.type = type;
    result.shape = shape;
    result.operation_count = 1;
    std::vector<std::pair<std::shared_ptr<const Formula>, size_t>> parts;
    for (const Value &value : values) {
        const Value whole = value.broadcast_to(shape);
        if (whole.product) {
            result.product = result.operands.size() + *whole.product;
            result.depth = whole.depth;
            result.multiplies_codes = whole.multiplies_codes;
        }
        result.operands.insert(result.operands.end(), whole.operands.begin(), whole.operands.end());
        result.operation_count += whole.operation_count;
        parts.emplace_back(whole.formula, whole.operands.size());
    }
    result.formula = std::make_shared<Formula>(
        [formula, parts = std::move(parts)](std::span<const Expr> inputs) {
            std::vector<Expr> arguments;
            for (const auto &[inner, count] : parts) {
                arguments.push_back(inner ? (*inner)(inputs.first(count)) : inputs.front());
                inputs = inputs.subspan(count);
            }
            return formula(arguments);
        });
    return result;
}

// Puts the longest run of loops over which the source moves evenly last, and returns their number.
size_t order_depth(Value &value) {
    Operand &source = value.operands[*value.product]; // NOLINT(*-optional-access): callers have one
    Operand &weights = *(&source + 1);
    for (size_t axis = 0; axis < value.depth.size(); ++axis) {
        if (source.depth_steps[axis] >= 0) continue;
        for (Operand *side : {&source, &weights}) {
            side->offset += side->depth_steps[axis] * (value.depth[axis] - 1);
            side->depth_steps[axis] *= -1;
        }
    }
    const std::array steps{&source.depth_steps, &weights.depth_steps};
    Axes order = in_order(value.depth.size());
    std::ranges::sort(order, {},
                      [&](size_t axis) { return std::pair(-source.depth_steps[axis], axis); });
    merge_loops(value.depth, order, steps);

    Range longest;
    int64_t most = 0;
    for (int64_t first = 0, last = 1; first < std::ssize(value.depth); first = last++) {
        int64_t length = value.depth[first];
        for (; weights.block->is_constant() && last < std::ssize(value.depth) &&
               source.depth_steps[last - 1] == source.depth_steps[last] * value.depth[last];
             ++last)
            length *= value.depth[last];
        if (length >= most) most = length, longest = {first, last};
    }
    for (Shape *each : {&value.depth, steps[0], steps[1]})
        std::rotate(each->begin() + longest.first, each->begin() + longest.last, each->end());
    return longest.size();
}

} // namespace

Value Builder::combine(DataType type, std::vector<Value> values, const Formula &formula) {
    Shape shape;
    for (const Value &value : values) {
        if (is_wide_integer(value.type))
            reject("it is not defined for ", name_of(value.type), " beside such other inputs");
        shape = broadcast_shape(shape, value.shape);
    }
    const int64_t count = count_of(shape);
    if (count == 0) return allocate(type, shape, {}, true);
    bool has_product = false;
    for (Value &value : values) {
        // What is broadcast would be computed again for each use.
        if (value.count() != count || (value.product && has_product)) value = stored(value);
        has_product = has_product || value.product.has_value();
    }
    for (;;) {
        Value result = joined(type, shape, values, formula);
        if (result.is_constant()) return stored(result);
        const auto largest = std::ranges::max_element(values, {}, [](const Value &value) {
            return value.is_pending() ? value.operands.size() : 0;
        });
        if (!largest->is_pending() ||
            (result.operands.size() <= Stage::max_inputs &&
             result.operation_count <= most_fused_operations &&
             distinct_views(result, std::nullopt) <= Stage::max_distinct_views))
            return result;
        *largest = stored(*largest);
    }
}

Value Builder::contract(Value left, Value right, size_t depth_rank) {
    check_same_type(left, right);
    const Shape all = broadcast_shape(left.shape, right.shape);
    const auto rank = static_cast<int64_t>(all.size() - depth_rank);
    Value result;
    result.type = left.type;
    result.shape = {all.begin(), all.begin() + rank};
    result.depth = {all.begin() + rank, all.end()};
    result.multiplies_codes = left.type == DataType::centred_code;
    if (!is_floating(left.type) && !result.multiplies_codes) {
        Shape flat = result.shape;
        flat.push_back(count_of(result.depth));
        return cast(reduce(Reduce::Kind::sum,
                           reshaped(map(Map::Function::multiply, cast(left, DataType::s64),
                                        cast(right, DataType::s64)),
                                    flat)),
                    left.type);
    }
    if (result.count() == 0 || count_of(result.depth) == 0)
        return scalar(0, left.type).broadcast_to(result.shape);
    // Only the weights can be packed.
    if (left.is_constant() && !right.is_constant()) std::swap(left, right);
    for (const Value *side : {&left, &right}) {
        Operand &operand =
            result.operands.emplace_back(stored(*side).broadcast_to(all).operands.front());
        operand.depth_steps = {operand.strides.begin() + rank, operand.strides.end()};
        operand.strides.resize(rank);
    }
    result.product = 0;
    result.formula =
        std::make_shared<Formula>([](std::span<const Expr> inputs) { return inputs.front(); });
    return result.is_constant() ? stored(result) : result;
}

// A dense copy, with the axes in this order, that repeats what the operand repeats. `order` counts
// the loops of the depth after the others.
Operand Builder::relaid(const Operand &operand, const Shape &shape, const Shape &depth,
                        const Axes &order) {
    Value whole;
    whole.type = DataType::f32;
    whole.shape = shape;
    whole.shape.insert(whole.shape.end(), depth.begin(), depth.end());
    Shape &strides = whole.operands.emplace_back(operand).strides;
    strides.insert(strides.end(), operand.depth_steps.begin(), operand.depth_steps.end());
    for (size_t axis = 0; axis < shape.size(); ++axis)
        if (strides[axis] == 0) whole.shape[axis] = 1;
    Operand copy = copied(whole, order).operands.front();
    copy.depth_steps = {copy.strides.begin() + std::ssize(shape), copy.strides.end()};
    copy.strides.resize(shape.size());
    return copy;
}

// The units are the last of `order`, or with a `unit_axis` past the rank there is only one.
void Builder::prepare_product(Value &value, const Axes &order, size_t unit_axis) {
    const size_t run_rank = order_depth(value);
    Operand &source = value.operands[*value.product]; // NOLINT(*-optional-access): callers have one
    Operand &weights = *(&source + 1);
    const bool has_units = unit_axis < value.rank();
    const bool has_many_runs =
        count_of(std::span(value.depth).first(value.depth.size() - run_rank)) > Stage::max_runs;
    Axes all = order;
    for (size_t axis = 0; axis < value.depth.size(); ++axis) all.push_back(value.rank() + axis);
    if (has_many_runs) source = relaid(source, value.shape, value.depth, all);
    if (weights.block->is_constant()) return;
    if (!has_many_runs && (!has_units || weights.strides[unit_axis] == 1)) return;
    if (has_units) {
        std::erase(all, unit_axis);
        all.push_back(unit_axis);
    }
    weights = relaid(weights, value.shape, value.depth, all);
}

// One block then holds all the inputs, at the same strides.
void Builder::make_room_in_stage(Value &value, const Axes &order) {
    Shape shape = value.shape;
    shape.push_back(std::ssize(value.operands));
    Axes stacked{value.rank()};
    stacked.insert(stacked.end(), order.begin(), order.end());
    const Value all = allocate(DataType::f32, shape, stacked, value.is_constant());
    for (size_t index = 0; index < value.operands.size(); ++index) {
        if (is_in_product(value, index)) continue;
        const Value part = all.picked(value.rank(), static_cast<int64_t>(index));
        Value source = part;
        source.operands = {value.operands[index]};
        store(source, part);
        value.operands[index] = part.operands.front();
    }
}

// The units are the last of `order`. Inputs that are one view stay one.
void Builder::lay_inputs_along_units(Value &value, const Axes &order) {
    for (size_t index = 0; index < value.operands.size(); ++index) {
        const Operand old = value.operands[index];
        const int64_t stride = old.strides[order.back()];
        if (is_in_product(value, index) || stride == 0 || stride == 1) continue;
        const Operand copy = relaid(old, value.shape, {}, order);
        for (size_t later = index; later < value.operands.size(); ++later)
            if (!is_in_product(value, later) && View(value.operands[later]) == old)
                value.operands[later] = copy;
    }
}

void Builder::store_pending(Value value, const Value &target) {
    Axes order = value.order();
    const auto suits = [&](size_t axis) {
        if (value.shape[axis] == 1 || target.view().strides[axis] != 1) return false;
        if (value.product)
            return value.operands[*value.product].strides[axis] == 0 &&
                   value.operands[*value.product + 1].strides[axis] != 0;
        return axis == order.back() ||
               std::ranges::all_of(value.operands, [&](const Operand &each) {
                   return each.strides[axis] == 0 || each.strides[axis] == 1;
               });
    };
    const auto units = std::ranges::find_if(order, suits);
    const bool has_units = units != order.end();
    const bool could_have =
        value.count() > 1 &&
        (!value.product || (value.operands[*value.product].strides[order.back()] == 0 &&
                            value.operands[*value.product + 1].strides[order.back()] != 0));
    if ((!has_units && could_have) || target.view().block->holds_integers)
        return store(stored(value), target);
    if (has_units) std::rotate(units, units + 1, order.end());

    const size_t unit_axis = has_units ? order.back() : value.rank();
    if (value.product) prepare_product(value, order, unit_axis);
    if (has_units) lay_inputs_along_units(value, order);
    if (distinct_views(value, unit_axis) > Stage::max_distinct_views)
        make_room_in_stage(value, order);
    emit_stage(value, target, order, has_units);
}

void Builder::emit_stage(const Value &value, const Value &target, const Axes &order,
                         bool has_units) {
    Value own = value;
    View output = target.view();
    std::vector<Shape *> strides{&output.strides};
    for (Operand &operand : own.operands) strides.push_back(&operand.strides);
    merge_loops(own.shape, order, strides);
    if (!has_units) {
        own.shape.push_back(1);
        for (Shape *each : strides) each->push_back(each == &output.strides ? 1 : 0);
    }

    Stage stage{{}, {}, {}, std::move(output)};
    std::vector<View> views;
    std::vector<Expr> of_views;
    std::vector<Expr> inputs;
    for (size_t index = 0; index < own.operands.size(); ++index) {
        const View view = is_in_product(own, index) ? View{} : View(own.operands[index]);
        if (view.exists() && is_single_constant(view)) {
            inputs.push_back(stage.graph.add_constant(*view.start<float>()));
            continue;
        }
        const size_t known = std::ranges::find(views, view) - views.begin();
        if (known == views.size()) {
            views.push_back(view);
            of_views.push_back(stage.graph.add_input());
        }
        inputs.push_back(of_views[known]);
    }
    stage.graph.add_output((*own.formula)(inputs));
    for (const int kept : stage.graph.prune()) {
        stage.inputs.push_back(views[kept]);
        if (views[kept].exists() || !own.product) continue;
        const size_t run_rank = order_depth(own);
        const Operand &source = own.operands[*own.product];
        const Operand &weights = own.operands[*own.product + 1];
        stage.product = {source,
                         weights,
                         own.depth,
                         source.depth_steps,
                         weights.depth_steps,
                         run_rank,
                         own.multiplies_codes};
    }
    emit(std::move(stage), std::move(own.shape));
}

} // namespace rnnc::graph
