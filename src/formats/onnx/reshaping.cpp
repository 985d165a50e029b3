// The operators that change a tensor's axes, and so must follow the free ones.
#include "formats/onnx/operators.hpp"

#include <algorithm>
#include <deque>
#include <numeric>

namespace rnnc::onnx {
namespace {

[[noreturn]] void refuse_mixing() {
    refuse("its shape mixes the steps or the rows with the features, or fixes an axis that the "
           "input leaves dynamic");
}

Element exported_size(const Context &context, std::span<const Axis> axes) {
    Element size{1};
    for (const Axis &axis : axes) size = product_of(size, context.exported_size(axis));
    return size;
}

// In memory's order: each symbol alone, and the fixed axes between symbols as one.
std::deque<Axis> runs_of(const Axes &axes) {
    std::deque<Axis> runs;
    for (const Axis &axis : axes) {
        for (const int symbol : axis.symbols) runs.push_back({1, {symbol}});
        if (axis.size == 1) continue;
        if (runs.empty() || runs.back().is_free()) runs.emplace_back();
        runs.back().size *= axis.size;
    }
    return runs;
}

Axis take_axis(const Context &context, std::deque<Axis> &runs, Element size) {
    Axis axis;
    while (size != Element{1}) {
        if (runs.empty()) refuse_mixing();
        Axis &run = runs.front();
        if (!run.is_free()) {
            const std::optional<Element> rest = quotient_of({run.size}, size);
            if (!rest || axis.is_free()) refuse_mixing();
            run.size = rest->value;
            if (run.size == 1) runs.pop_front();
            return {size.value};
        }
        const std::optional<Element> rest = quotient_of(size, context.exported_size(run));
        if (!rest) refuse_mixing();
        size = *rest;
        axis.symbols.push_back(run.symbols.front());
        runs.pop_front();
    }
    return axis;
}

// Hands the input's axes of size 1 on in their order, each to the next new axis of size 1. Where
// there is none before the features, it stays with the free axis beside it, from which a later
// Reshape may part it. Those that come after features are not followed.
void pass_on_lineage(const Context &context, const Axes &old, Axes &axes) {
    const auto leading = [](auto &all) {
        const auto is_features = [](const Axis &axis) { return axis.size != 1; };
        return std::span(all.begin(), std::ranges::find_if(all, is_features));
    };
    std::deque<int> lineage;
    for (const Axis &axis : leading(old))
        lineage.insert(lineage.end(), axis.lineage.begin(), axis.lineage.end());
    const auto next_is_single = [&] {
        return !lineage.empty() && context.symbol_sizes.at(lineage.front()) == 1;
    };
    std::span heirs = leading(axes);
    const bool ends_in_one_feature = !heirs.empty() && heirs.size() == axes.size() &&
                                     !old.empty() && old.back().lineage.empty() &&
                                     !axes.back().is_free();
    if (ends_in_one_feature) heirs = heirs.first(heirs.size() - 1);
    for (auto axis = heirs.begin(); axis != heirs.end(); ++axis) {
        const auto take_next = [&] {
            axis->lineage.push_back(lineage.front());
            lineage.pop_front();
        };
        if (axis->is_free())
            while (!lineage.empty() && std::ranges::count(axis->lineage, axis->symbols.back()) == 0)
                take_next();
        else if (next_is_single())
            take_next();
        if (std::find(axis + 1, heirs.end(), Axis{}) == heirs.end())
            while (next_is_single()) take_next();
    }
}

// A constant that equals a size which the file fixes is taken for that size, since exporters write
// x.size(0) so. A size that is read from a shape must go to the axis that it came from.
Symbolic reshaped(const Context &context, const Symbolic &tensor, std::span<const Element> sizes) {
    Axes axes;
    if (!has_free_axis(tensor.axes())) {
        for (const Element &size : sizes) axes.push_back({fixed_value(context.as_exported(size))});
    } else {
        std::deque<Axis> runs = runs_of(tensor.axes());
        for (const Element &size : sizes) {
            axes.push_back(take_axis(context, runs, context.as_exported(size)));
            const auto foreign =
                static_cast<uint8_t>(size.symbol_bits & ~size_of(axes.back()).symbol_bits);
            if (context.as_exported({1, foreign}) != Element{1}) refuse_mixing();
        }
        if (!runs.empty()) refuse_mixing();
    }
    pass_on_lineage(context, tensor.axes(), axes);
    return tensor.with_axes(std::move(axes));
}

std::vector<Element> shape_input(Operation &operation, size_t index) {
    std::optional<std::vector<Element>> sizes = operation.sizes(index);
    if (!sizes) fail(RNN_BAD_FILE, "it lacks its shape");
    check_size("a tensor's rank", std::ssize(*sizes), 0, max_rank);
    return std::move(*sizes);
}

// x.view(-1, 5, width) does nothing to an input of 5 steps, but cuts a longer one into more rows.
void note_regrouping(Context &context, const Symbolic &tensor, const Symbolic &result,
                     std::span<const Element> sizes, size_t open_axis) {
    if (context.chain.layout || !tensor.is_traced() || !has_free_axis(tensor.axes()) ||
        result.axes() != tensor.axes() || open_axis >= symbol_count ||
        tensor.axes()[open_axis].lineage.empty())
        return;
    for (size_t axis = 0; axis < sizes.size(); ++axis)
        if (axis != open_axis && sizes[axis].symbol_bits == 0)
            context.rely_on_size(tensor.axes()[axis]);
}

Outputs reshape(Operation &operation) {
    Context &context = operation.context;
    const Symbolic &tensor = operation.input(0);
    const bool zero_copies = !operation.take_flag("allowzero");
    std::vector<Element> sizes = shape_input(operation, 1);
    Element *open = nullptr;
    Element known{1};
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
        Element &size = sizes[axis];
        if (size.value == 0 && zero_copies && axis < tensor.rank())
            size = size_of(tensor.axes()[axis]);
        if (size == Element{-1} && open == nullptr) {
            open = &size;
            continue;
        }
        check_size("the size of an axis", size.value, 0, max_elements);
        known = product_of(known, context.as_exported(size));
    }
    if (open == nullptr) return {reshaped(context, tensor, sizes)};
    const auto rest = quotient_of(exported_size(context, tensor.axes()), known);
    if (!rest) refuse_mixing();
    *open = *rest;
    const Symbolic result = reshaped(context, tensor, sizes);
    note_regrouping(context, tensor, result, sizes, open - sizes.data());
    return {result};
}

Outputs flatten(Operation &operation) {
    const Symbolic &tensor = operation.input(0);
    const std::span<const Axis> axes = tensor.axes();
    const int64_t axis = operation.take_integer("axis", 1);
    const size_t split = axis == std::ssize(axes) ? axes.size() : checked_axis(axis, axes.size());
    const Context &context = operation.context;
    return {reshaped(context, tensor,
                     std::array{exported_size(context, axes.first(split)),
                                exported_size(context, axes.subspan(split))})};
}

std::vector<bool> marked_axes(const Integers &listed, size_t rank) {
    std::vector<bool> marked(rank);
    for (const int64_t axis : listed) marked[checked_axis(axis, rank)] = true;
    if (std::ranges::count(marked, true) != std::ssize(listed))
        fail(RNN_BAD_FILE, "it names an axis twice");
    return marked;
}

Outputs squeeze(Operation &operation) {
    const Symbolic &tensor = operation.input(0);
    const Integers listed = operation.integers(1, "axes").value_or(Integers());
    const std::vector<bool> marked = marked_axes(listed, tensor.rank());
    Axes axes;
    for (size_t index = 0; index < tensor.rank(); ++index) {
        const Axis &axis = tensor.axes()[index];
        if (marked[index] && axis != Axis{})
            refuse("it removes an axis whose size is not fixed at 1");
        if (listed.empty() ? axis != Axis{} : !marked[index]) axes.push_back(axis);
    }
    return {tensor.with_axes(std::move(axes))};
}

Outputs unsqueeze(Operation &operation) {
    const Symbolic &tensor = operation.input(0);
    const Integers listed = operation.integers(1, "axes").value_or(Integers());
    check_size("the number of new axes", std::ssize(listed), 1, max_rank);
    Axes axes;
    auto old = tensor.axes().begin();
    for (const bool is_new : marked_axes(listed, tensor.rank() + listed.size()))
        axes.push_back(is_new ? Axis{} : *old++);
    return {tensor.with_axes(std::move(axes))};
}

Outputs transpose(Operation &operation) {
    const Symbolic &tensor = operation.input(0);
    Integers reversed(tensor.rank());
    std::iota(reversed.rbegin(), reversed.rend(), 0);
    const Integers order = operation.take_integers("perm").value_or(reversed);
    if (order.size() != tensor.rank() || !std::ranges::is_permutation(order, reversed))
        fail(RNN_BAD_FILE, "its perm is no order of ", tensor.rank(), " axes");
    Symbolic::Offsets own = tensor.offsets(operation.budget);
    Symbolic::Offsets offsets;
    Axes axes;
    for (const int64_t axis : order) {
        axes.push_back(tensor.axes()[axis]);
        offsets.push_back(std::move(own[axis]));
    }
    return {tensor.gathered(std::move(axes), offsets, operation.budget)};
}

void check_not_repeated(const Symbolic &tensor, const Axes &axes) {
    const auto free_count = [](const Axes &each) {
        return std::ranges::count_if(each, &Axis::is_free);
    };
    if (tensor.is_traced() && free_count(axes) != free_count(tensor.axes()))
        refuse("it repeats what the model computes over the steps or the rows");
}

Outputs expand(Operation &operation) {
    const Symbolic &tensor = operation.input(0);
    const std::vector<Element> sizes = shape_input(operation, 1);
    Axes wanted(sizes.size());
    for (int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
        const int64_t own = axis + std::ssize(tensor.axes()) - std::ssize(sizes);
        const bool is_kept = own >= 0 && operation.context.exported_size(tensor.axes()[own]) ==
                                             operation.context.as_exported(sizes[axis]);
        if (!is_kept) wanted[axis] = operation.context.axis_of(sizes[axis]);
    }
    Axes axes = broadcast_axes(tensor.axes(), wanted);
    check_not_repeated(tensor, axes);
    return {tensor.broadcast_to(std::move(axes), operation.budget)};
}

Outputs tile(Operation &operation) {
    const Symbolic &tensor = operation.input(0);
    const std::vector<Element> repeats = shape_input(operation, 1);
    if (repeats.size() != tensor.rank()) fail(RNN_BAD_FILE, "it lacks a count for each axis");
    Axes axes = tensor.axes();
    Symbolic::Offsets offsets = tensor.offsets(operation.budget);
    for (size_t axis = 0; axis < axes.size(); ++axis) {
        if (operation.context.as_exported(repeats[axis]) == Element{1}) continue;
        if (axes[axis].is_free()) refuse("it repeats the steps or the rows");
        const int64_t period = axes[axis].size;
        axes[axis] = operation.context.axis_of(product_of({period}, repeats[axis]));
        operation.budget.spend(axes[axis].size, sizeof(int64_t));
        offsets[axis].resize(axes[axis].size);
        for (int64_t at = period; at < axes[axis].size; ++at)
            offsets[axis][at] = offsets[axis][at - period];
    }
    check_not_repeated(tensor, axes);
    return {tensor.gathered(std::move(axes), offsets, operation.budget)};
}

Outputs shape(Operation &operation) {
    const Axes &axes = operation.input(0).axes();
    const int64_t rank = std::ssize(axes);
    const auto bound = [&](const char *name, int64_t otherwise) {
        const int64_t axis = operation.take_integer(name, otherwise);
        return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
    };
    std::vector<Element> sizes;
    for (int64_t axis = bound("start", 0), end = bound("end", rank); axis < end; ++axis)
        sizes.push_back(axes[axis].is_free() || operation.chain.holds_steps(axes[axis])
                            ? size_of(axes[axis])
                            : Element{axes[axis].size});
    return {{Symbolic::Kind::integers, {{std::ssize(sizes)}}, sizes}};
}

Outputs constant_of_shape(Operation &operation) {
    const Attribute *given = operation.take("value", Attribute::Type::tensor);
    const Symbolic value =
        given != nullptr ? operation.context.stored.read(given->tensor) : scalar(0);
    Axes axes;
    for (const Element &size : shape_input(operation, 0))
        axes.push_back(operation.context.axis_of(size));
    return {value.with_axes({}).broadcast_to(std::move(axes), operation.budget)};
}

} // namespace

Operators reshaping_operators() {
    static constexpr auto list = std::to_array<Operator>({
        {"Reshape", 2, reshape},
        {"Flatten", 1, flatten},
        {"Squeeze", 2, squeeze},
        {"Unsqueeze", 2, unsqueeze},
        {"Transpose", 1, transpose},
        {"Expand", 2, expand},
        {"Tile", 2, tile},
        {"Shape", 1, shape},
        {"ConstantOfShape", 1, constant_of_shape},
    });
    return list;
}

} // namespace rnnc::onnx
