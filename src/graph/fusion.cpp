// The part of Builder that grows pending values, and writes each as one Stage. It copies whatever
// does not lie as program.hpp promises the engines.
#include "graph/builder.hpp"

#include <algorithm>

namespace rnnc::graph {
namespace {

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
    SmallVector<const View *, Stage::max_inputs> distinct;
    for (size_t index = 0; index < value.operands.size(); ++index) {
        const View &operand = value.operands[index];
        int moving = 0;
        for (size_t axis = 0; axis < value.rank(); ++axis)
            moving +=
                operand.strides[axis] != 0 && value.shape[axis] != 1 && axis != unit_axis ? 1 : 0;
        if (is_in_product(value, index) ||
            (operand.block->is_constant() && moving <= (unit_axis ? 0 : 1)))
            continue;
        if (std::ranges::none_of(
                distinct, [&](const View *other) { return share_a_pointer(*other, operand); }))
            distinct.push_back(&operand);
    }
    return distinct.size();
}

bool follows_state(const Value &value) {
    return std::ranges::any_of(value.operands,
                               [](const View &each) { return each.block->follows_state; });
}

bool fits_one_stage(const Value &value) {
    return value.operands.size() <= Stage::max_inputs &&
           value.operation_count <= most_fused_operations &&
           (value.operands.size() <= Stage::max_distinct_views ||
            distinct_views(value, std::nullopt) <= Stage::max_distinct_views);
}

// Each keeps its own operands, one after another.
Value joined(DataType type, const Shape &shape, const ValueRefs &values, const Formula &formula,
             const Node *node) {
    Value result;
    result.type = type;
    result.shape = shape;
    result.operation_count = 1;
    std::shared_ptr<Term> term = std::make_shared<Term>();
    term->formula = formula;
    term->node = node;
    size_t operand_count = 0;
    for (const ValueRef value : values) operand_count += value->operands.size();
    result.operands.reserve(operand_count);
    for (const ValueRef value : values) {
        if (value->product) {
            result.product = result.operands.size() + *value->product;
            result.depth = value->depth;
        }
        const bool is_whole = value->shape == shape;
        for (size_t index = 0; index < value->operands.size(); ++index)
            is_whole ? result.operands.emplace_back(value->operands[index])
                     : result.operands.emplace_back(value->view_over(shape, index));
        result.operation_count += value->operation_count;
        term->arguments.push_back({value->term, value->operands.size()});
    }
    result.term = std::move(term);
    return result;
}

// Returns the number of last loops over which the source moves evenly. The loops keep their order,
// so that a sum has the same bits wherever its source lies, and so in a chunk as in a whole run.
size_t order_depth(View &source, View &weights, Depth &depth) {
    auto &[sizes, source_steps, weight_steps, multiplies_codes, keeps_loops] = depth;
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
        if (source_steps[axis] >= 0) continue;
        source.offset += source_steps[axis] * (sizes[axis] - 1);
        weights.offset += weight_steps[axis] * (sizes[axis] - 1);
        source_steps[axis] *= -1;
        weight_steps[axis] *= -1;
    }
    Shape apart(sizes.size(), 1); // strides with which no loops merge
    if (keeps_loops) {
        merge_loops(sizes, in_order(sizes.size()),
                    std::array{&source_steps, &weight_steps, &apart});
        return 1;
    }
    merge_loops(sizes, in_order(sizes.size()), std::array{&source_steps, &weight_steps});
    size_t first = sizes.size() - 1;
    while (first > 0 && weights.block->is_constant() &&
           source_steps[first - 1] == source_steps[first] * sizes[first])
        --first;
    return sizes.size() - first;
}

// A product whose target is dense along the source's positions, and not along the units, would be
// transposed afterwards. Where that costs much of its time, its two sides change places instead.
bool gains_by_changing_sides(const Value &value, size_t product, const View &target) {
    constexpr int64_t most_lanes = 16;
    constexpr int64_t deepest = 128;
    const Depth &depth = *value.depth;
    const auto axis =
        static_cast<size_t>(std::ranges::find(target.strides, 1) - target.strides.begin());
    if (axis == value.rank() ||
        round_up(value.shape[axis], most_lanes) * 4 > value.shape[axis] * 5 ||
        value.operands[product].strides[axis] != 1 ||
        value.operands[product + 1].strides[axis] != 0)
        return false;
    int64_t runs = 1; // one for each turn of all but the last loop that has several
    for (int64_t all = 1; const int64_t size : depth.sizes) {
        if (size > 1) runs = all;
        all *= size;
    }
    // A sum keeps its bits only if no loop of the depth is turned round.
    const auto is_forward = [](const Shape &steps) { return std::ranges::min(steps) >= 0; };
    return !depth.sizes.empty() && !depth.multiplies_codes && count_of(depth.sizes) <= deepest &&
           runs <= Stage::max_runs && is_forward(depth.source_steps) &&
           is_forward(depth.weight_steps) &&
           std::ranges::all_of(value.operands, [&](const View &each) {
               return each.strides[axis] == 0 || each.strides[axis] == 1;
           });
}

void change_sides(Value &value, size_t product) {
    const auto depth = std::make_shared<Depth>(*value.depth);
    std::swap(depth->source_steps, depth->weight_steps);
    std::swap(value.operands[product], value.operands[product + 1]);
    value.depth = depth;
}

// One that cannot join a formula of so many elements as it is, or null.
const ValueRef *first_to_store(const ValueRefs &values, int64_t count, bool is_in_loop) {
    // A product that needs no state must stay apart from what does, so that it can leave its loop.
    const bool meets_state = is_in_loop && std::ranges::any_of(values, [](ValueRef each) {
                                 return follows_state(*each);
                             });
    for (const ValueRef &value : values)
        if (meets_state && value->product && !follows_state(*value)) return &value;
    for (bool has_product = false; const ValueRef &value : values) {
        // What is broadcast would be computed again for each use.
        if (value->is_pending() && (value->count() != count || (value->product && has_product)))
            return &value;
        has_product = has_product || value->product.has_value();
    }
    return nullptr;
}

} // namespace

// Counters and conditions are such numbers, in every turn of a loop.
Value Builder::folded_number(DataType type, const Shape &shape, const ValueRefs &values,
                             const Formula &formula) {
    Value result = allocate(type, shape, {}, true);
    Stage stage{{}, {}, {}, {result.view().block, 0, {0}}};
    SmallVector<Expr, 4> inputs;
    for (const ValueRef value : values)
        inputs.push_back(stage.graph.add_constant(*value->view().start<float>()));
    stage.graph.add_output(formula(inputs));
    emit({std::move(stage), {1}});
    return result;
}

Value Builder::combine(DataType type, const ValueRefs &values, const Formula &formula) {
    Shape shape;
    bool are_constants = true;
    for (const ValueRef value : values) {
        if (is_wide_integer(value->type))
            reject("its input is ", name_of(value->type), "; expected a floating-point type");
        if (value->shape != shape) shape = broadcast_shape(shape, value->shape);
        are_constants = are_constants && !value->is_pending() && value->is_constant();
    }
    const int64_t count = count_of(shape);
    if (count == 0) return allocate(type, shape, {}, true);
    if (count == 1 && are_constants) return folded_number(type, shape, values, formula);
    const auto after_storing = [&](const ValueRef &value) {
        const Value held = stored(*value);
        ValueRefs others = values;
        others[&value - values.data()] = held;
        return Builder::combine(type, others, formula);
    };
    if (const ValueRef *apart = first_to_store(values, count, turns != 0))
        return after_storing(*apart);
    const ValueRef &largest = *std::ranges::max_element(values, {}, [](ValueRef value) {
        return value->is_pending() ? value->operands.size() : 0;
    });
    // In a function with other returns, the result would be moved once more.
    return [&] {
        Value result = joined(type, shape, values, formula, node);
        if (result.is_constant())
            result = stored(result);
        else if (largest->is_pending() && !fits_one_stage(result))
            result = after_storing(largest);
        return result;
    }();
}

Value Builder::contract(Value left, Value right, size_t depth_rank) {
    check_same_type(left, right);
    const Shape all = broadcast_shape(left.shape, right.shape);
    const auto rank = static_cast<int64_t>(all.size() - depth_rank);
    Value result;
    result.type = left.type;
    result.shape = {all.begin(), all.begin() + rank};
    const auto depth = std::make_shared<Depth>();
    depth->sizes = {all.begin() + rank, all.end()};
    depth->multiplies_codes = left.type == DataType::centred_code;
    if (!is_floating(left.type) && !depth->multiplies_codes) {
        Shape flat = result.shape;
        flat.push_back(count_of(depth->sizes));
        return cast(reduce(Reduce::Kind::sum,
                           reshaped(map(Map::Function::multiply, cast(left, DataType::s64),
                                        cast(right, DataType::s64)),
                                    flat)),
                    left.type);
    }
    if (result.count() == 0 || count_of(depth->sizes) == 0)
        return scalar(0, left.type).broadcast_to(result.shape);
    result.operands.reserve(2);
    // Only the weights can be packed.
    if (left.is_constant() && !right.is_constant()) std::swap(left, right);
    for (const auto &[side, steps] :
         {std::pair(&left, &depth->source_steps), std::pair(&right, &depth->weight_steps)}) {
        settle(*side);
        Shape &strides = result.operands.emplace_back(side->view_over(all)).strides;
        *steps = {strides.begin() + rank, strides.end()};
        strides.resize(rank);
    }
    result.product = 0;
    result.depth = depth;
    result.term = std::make_shared<Term>(
        Term{[](std::span<const Expr> sum) { return sum.front(); }, {{nullptr, 2}}, node});
    // A derivative needs the sums themselves.
    if (result.is_constant() || choices.differentiates) result = stored(result);
    return result;
}

// Turns it into a dense copy, with the axes in this order, that repeats what it repeats. `order`
// counts the loops of the depth after the others.
void Builder::relay(View &operand, const Shape &shape, const Shape &depth, Shape &depth_steps,
                    const Axes &order) {
    Value whole;
    whole.type = DataType::f32;
    whole.shape = shape;
    whole.shape.insert(whole.shape.end(), depth.begin(), depth.end());
    Shape &strides = whole.operands.emplace_back(operand).strides;
    strides.insert(strides.end(), depth_steps.begin(), depth_steps.end());
    for (size_t axis = 0; axis < shape.size(); ++axis)
        if (strides[axis] == 0) whole.shape[axis] = 1;
    operand = copied(whole, order).view();
    depth_steps = {operand.strides.begin() + std::ssize(shape), operand.strides.end()};
    operand.strides.resize(shape.size());
}

// The units are the last of `order`, or with a `unit_axis` past the rank there is only one.
void Builder::prepare_product(Value &value, Depth &depth, const Axes &order, size_t unit_axis) {
    View &source = value.operands[*value.product]; // NOLINT(*-optional-access): callers have one
    View &weights = *(&source + 1);
    // In a narrow type each run is rounded by itself, and only if it is dense. The runs must then
    // follow from the sizes alone, so that a chunk has the bits of a whole run.
    depth.keeps_loops = choices.least_narrow_run != 0 && weights.block->is_constant() &&
                        !weights.block->stays_f32 && !depth.multiplies_codes;
    const size_t run_rank = order_depth(source, weights, depth);
    const bool has_units = unit_axis < value.rank();
    const bool has_many_runs =
        count_of(std::span(depth.sizes).first(depth.sizes.size() - run_rank)) > Stage::max_runs;
    Axes all = order;
    for (size_t axis = 0; axis < depth.sizes.size(); ++axis) all.push_back(value.rank() + axis);
    if (has_many_runs || (depth.keeps_loops && depth.source_steps.back() != 1 &&
                          depth.sizes.back() >= choices.least_narrow_run))
        relay(source, value.shape, depth.sizes, depth.source_steps, all);
    if (has_many_runs) depth.keeps_loops = false;
    if (weights.block->is_constant()) return;
    if (!has_many_runs && (!has_units || weights.strides[unit_axis] == 1)) return;
    if (has_units) {
        all.erase(std::ranges::find(all, unit_axis));
        all.push_back(unit_axis);
    }
    relay(weights, value.shape, depth.sizes, depth.weight_steps, all);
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
        const int64_t stride = value.operands[index].strides[order.back()];
        if (is_in_product(value, index) || stride == 0 || stride == 1) continue;
        const View old = value.operands[index];
        Shape no_steps;
        relay(value.operands[index], value.shape, {}, no_steps, order);
        for (size_t later = index + 1; later < value.operands.size(); ++later)
            if (!is_in_product(value, later) && value.operands[later] == old)
                value.operands[later] = value.operands[index];
    }
}

void Builder::store_pending(Value value, const Value &target) {
    if (value.product && choices.products_commute && !target.view().block->holds_integers &&
        gains_by_changing_sides(value, *value.product, target.view()))
        change_sides(value, *value.product);
    Axes order = value.order();
    const auto suits = [&](size_t axis) {
        if (value.shape[axis] == 1 || target.view().strides[axis] != 1) return false;
        if (value.product)
            return value.operands[*value.product].strides[axis] == 0 &&
                   value.operands[*value.product + 1].strides[axis] != 0;
        return axis == order.back() || std::ranges::all_of(value.operands, [&](const View &each) {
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
    Depth depth = value.product ? *value.depth : Depth();
    if (value.product) prepare_product(value, depth, order, unit_axis);
    if (has_units) lay_inputs_along_units(value, order);
    if (value.operands.size() > Stage::max_distinct_views &&
        distinct_views(value, unit_axis) > Stage::max_distinct_views + (value.product ? 0 : 1))
        make_room_in_stage(value, order);
    emit_stage(value, depth, target, order, has_units);
}

// It uses the value and the depth up.
void Builder::emit_stage(Value &value, Depth &depth, const Value &target, const Axes &order,
                         bool has_units) {
    Instruction instruction{Stage{{}, {}, {}, target.view()}, {}};
    Stage &stage = std::get<Stage>(instruction.work);
    SmallVector<Shape *, Stage::max_inputs + 1> strides{&stage.output.strides};
    for (View &operand : value.operands) strides.push_back(&operand.strides);
    merge_loops(value.shape, order, strides);
    if (!has_units) {
        value.shape.push_back(1);
        for (Shape *each : strides) each->push_back(each == strides.front() ? 1 : 0);
    }

    View sum; // the input that stands for the product
    SmallVector<View *, Stage::max_inputs> views;
    SmallVector<Expr, Stage::max_inputs> of_views;
    SmallVector<Expr, Stage::max_inputs> inputs;
    for (size_t index = 0; index < value.operands.size(); ++index) {
        View &view = is_in_product(value, index) ? sum : value.operands[index];
        if (view.exists() && is_single_constant(view)) {
            inputs.push_back(stage.graph.add_constant(*view.start<float>()));
            continue;
        }
        size_t known = 0;
        while (known < views.size() && *views[known] != view) ++known;
        if (known == views.size()) {
            views.push_back(&view);
            of_views.push_back(stage.graph.add_input());
        }
        inputs.push_back(of_views[known]);
    }
    stage.graph.add_output(value.term->of(inputs));
    const std::vector<int> kept_inputs = stage.graph.prune();
    stage.inputs.reserve(kept_inputs.size());
    for (const int kept : kept_inputs) {
        if (stage.inputs.emplace_back(std::move(*views[kept])).exists() || !value.product) continue;
        View &source = value.operands[*value.product];
        View &weights = value.operands[*value.product + 1];
        const size_t run_rank = order_depth(source, weights, depth);
        stage.product = {std::move(source),     std::move(weights), depth.sizes,
                         depth.source_steps,    depth.weight_steps, run_rank,
                         depth.multiplies_codes};
    }
    value.term->add_nodes(stage.nodes);
    instruction.shape = value.shape;
    emit(std::move(instruction));
}

} // namespace rnnc::graph
