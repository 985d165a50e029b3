// The operators that take tensors apart and join them. Along the steps, that picks a step.
#include "formats/onnx/operators.hpp"

#include <algorithm>

namespace rnnc::onnx {
namespace {

[[noreturn]] void refuse_part() {
    refuse("it takes some of the steps or the rows; only the last step, or a final state, can be "
           "picked, and only after the last recurrent layer");
}

// An exporter writes x.size(1) as a number, so the file does not show which of the two was meant.
[[noreturn]] void refuse_coincidence(const char *what, int64_t number, int64_t size,
                                     const char *advice) {
    refuse("its ", what, " is ", number,
           ", which reaches the end of the steps or the rows only at "
           "the exported size of ",
           size, ", but a model takes any size; if the end is meant, ", advice);
}

// Whether it is free, or would be but for the file's having fixed it at 1. The axes of a final
// state are left out, since that of its rows is easily mistaken for that of its layers.
bool has_any_size(const Symbolic &tensor, size_t axis) {
    return tensor.axes()[axis].is_free() ||
           (!tensor.axes()[axis].lineage.empty() && tensor.is_traced() && tensor.count() != 0 &&
            tensor.elements().front().moment == Moment::every_step);
}

// Leaves the axis with a size of 1.
Symbolic picked(Context &context, const Symbolic &tensor, size_t axis, Element index) {
    const Axis &own = tensor.axes()[axis];
    const bool is_last =
        index == Element{-1} || index == Element{1, size_of(own).symbol_bits, true};
    if (!is_last && index != Element{0}) {
        const Element size = context.exported_size(own);
        if (size.symbol_bits == 0 && index == Element{size.value - 1})
            refuse_coincidence("index", index.value, size.value, "write the index as -1");
        refuse_part();
    }
    Axes axes = tensor.axes();
    axes[axis] = {};
    if (!tensor.is_traced()) return tensor.with_axes(std::move(axes));
    if (!context.chain.holds_steps(own)) {
        if (own.is_free()) refuse_part();
        // As in y[0], of a file's only row.
        context.rely_on_size(own);
        return tensor.with_axes(std::move(axes));
    }
    spend_on(context.budget, Symbolic::Kind::traced, axes);
    std::vector<Element> elements(tensor.elements().begin(), tensor.elements().end());
    for (Element &element : elements)
        element.moment = is_last ? Moment::last_step : Moment::first_step;
    return {Symbolic::Kind::traced, std::move(axes), std::move(elements)};
}

struct Bounds {
    Element start;
    Element end;
    int64_t step = 1;
};

Integers indices_within(Budget &budget, const Bounds &bounds, int64_t size) {
    if (bounds.step == 0) fail(RNN_BAD_FILE, "its step is 0");
    if (size == 0) return {};
    const int64_t step = std::clamp(bounds.step, -size, size);
    const auto within = [&](const Element &bound, int64_t least) {
        const int64_t index = fixed_value(bound);
        return std::clamp(index < 0 ? index + size : index, least, step > 0 ? size : size - 1);
    };
    const int64_t end = within(bounds.end, step > 0 ? 0 : -1);
    budget.spend(size, sizeof(int64_t));
    Integers indices;
    for (int64_t at = within(bounds.start, 0); step > 0 ? at < end : at > end; at += step)
        indices.push_back(at);
    return indices;
}

Symbolic sliced(Context &context, const Symbolic &tensor, size_t axis, const Bounds &bounds) {
    const Axis &own = tensor.axes()[axis];
    if (!has_any_size(tensor, axis))
        return with_indices(context.budget, tensor, axis,
                            indices_within(context.budget, bounds, own.size));

    if (bounds.step != 1) refuse_part();
    const bool from_start = bounds.start == Element{0};
    const bool is_number = bounds.end.symbol_bits == 0;
    if (bounds.end == size_of(own) || (is_number && bounds.end.value >= max_steps_or_rows))
        return from_start ? tensor : picked(context, tensor, axis, bounds.start);
    if (from_start && bounds.end == Element{1} && context.chain.holds_steps(own))
        return picked(context, tensor, axis, bounds.start);
    if (const Element size = context.exported_size(own);
        is_number && size.symbol_bits == 0 && bounds.end.value >= size.value)
        refuse_coincidence("end", bounds.end.value, size.value, "leave it open, as in x[:, -1:]");
    refuse_part();
}

Outputs slice(Operation &operation) {
    Symbolic tensor = operation.input(0);
    const auto starts = operation.sizes(1, "starts");
    const auto ends = operation.sizes(2, "ends");
    const auto axes = operation.integers(3, "axes");
    const auto steps = operation.integers(4);
    if (!starts || !ends || starts->size() > tensor.rank() || ends->size() != starts->size() ||
        (axes && axes->size() != starts->size()) || (steps && steps->size() != starts->size()))
        fail(RNN_BAD_FILE, "its starts, ends, axes and steps do not fit each other");
    for (int64_t at = 0; at < std::ssize(*starts); ++at)
        tensor =
            sliced(operation.context, tensor, checked_axis(axes ? (*axes)[at] : at, tensor.rank()),
                   {(*starts)[at], (*ends)[at], steps ? (*steps)[at] : 1});
    return {tensor};
}

Outputs split(Operation &operation) {
    const Symbolic &tensor = operation.input(0);
    const size_t axis = checked_axis(operation.take_integer("axis", 0), tensor.rank());
    if (tensor.axes()[axis].is_free()) refuse_part();
    const int64_t size = tensor.axes()[axis].size;
    const int64_t parts = std::ssize(operation.node.outputs);
    const std::optional<Integers> sizes = operation.integers(1, "split");
    if (parts == 0 || operation.take_integer("num_outputs", parts) != parts ||
        (sizes && std::ssize(*sizes) != parts))
        fail(RNN_BAD_FILE, "it lacks an output for each part");
    Outputs outputs;
    int64_t start = 0;
    for (int64_t part = 0; part < parts; ++part) {
        const int64_t taken =
            sizes ? (*sizes)[part] : std::min(divide_up(size, parts), size - start);
        if (taken < 0 || taken > size - start) fail(RNN_BAD_FILE, "its parts do not fit its input");
        outputs.push_back(
            with_indices(operation.budget, tensor, axis,
                         indices_within(operation.budget, {{start}, {start + taken}}, size)));
        start += taken;
    }
    return outputs;
}

Outputs gather(Operation &operation) {
    const Symbolic &tensor = operation.input(0);
    const size_t axis = checked_axis(operation.take_integer("axis", 0), tensor.rank());
    if (operation.input(1).is_traced()) return {look_up(operation, axis)};

    Axes axes = tensor.axes();
    const Axes &added = operation.input(1).axes();
    axes.insert(axes.erase(axes.begin() + static_cast<int64_t>(axis)), added.begin(), added.end());
    if (has_any_size(tensor, axis)) {
        const std::vector<Element> indices = operation.sizes(1).value_or(std::vector<Element>());
        if (indices.size() != 1) refuse_part();
        return {picked(operation.context, tensor, axis, indices.front()).with_axes(axes)};
    }
    const int64_t size = tensor.axes()[axis].size;
    Integers indices = operation.integers(1).value_or(Integers());
    for (int64_t &index : indices) {
        if (index < -size || index >= size)
            fail(RNN_BAD_FILE, "it takes index ", index, " of an axis of size ", size);
        if (index < 0) index += size;
    }
    return {with_indices(operation.budget, tensor, axis, std::move(indices)).with_axes(axes)};
}

template <class Item>
std::vector<Item> joined(const Operation &operation, int64_t count, int64_t blocks,
                         std::span<const Item> (Symbolic::*items_of)() const) {
    std::vector<Item> items;
    items.reserve(count);
    for (int64_t block = 0; block < blocks; ++block) {
        for (size_t index = 0; index < operation.input_count(); ++index) {
            const std::span part = share_of((operation.input(index).*items_of)(), block, blocks);
            items.insert(items.end(), part.begin(), part.end());
        }
    }
    return items;
}

Outputs concatenate(Operation &operation) {
    const Symbolic &first = operation.input(0);
    const size_t axis = checked_axis(operation.take_integer("axis"), first.rank());
    if (operation.input_count() == 1) return {first};
    Axes axes = first.axes();
    axes[axis] = {0};
    for (size_t index = 0; index < operation.input_count(); ++index) {
        const Symbolic &part = operation.input(index);
        if (part.kind() != first.kind()) refuse("it joins a constant to what the model computes");
        Axes others = part.axes();
        if (others.size() == axes.size()) {
            if (others[axis].is_free()) refuse("it joins tensors along the steps or the rows");
            axes[axis].size = others[axis].size += axes[axis].size;
            check_size("the size of an axis", axes[axis].size, 0, max_elements);
        }
        if (others != axes) refuse("the axes of its inputs do not fit each other");
    }
    spend_on(operation.budget, first.kind(), axes);
    const int64_t blocks = count_of(std::span(axes).first(axis));
    operation.budget.spend(blocks, static_cast<int64_t>(operation.input_count()));
    if (first.kind() == Symbolic::Kind::numbers)
        return {{axes, joined(operation, count_of(axes), blocks, &Symbolic::numbers)}};
    return {{first.kind(), axes, joined(operation, count_of(axes), blocks, &Symbolic::elements)}};
}

} // namespace

Symbolic with_indices(Budget &budget, const Symbolic &tensor, size_t axis, Integers indices) {
    Symbolic::Offsets offsets = tensor.offsets(budget);
    Axes axes = tensor.axes();
    axes[axis].size = std::ssize(indices);
    for (int64_t &index : indices) index = offsets[axis][index];
    offsets[axis] = std::move(indices);
    return tensor.gathered(std::move(axes), offsets, budget);
}

Operators slicing_operators() {
    static constexpr auto list = std::to_array<Operator>({
        {"Slice", 5, slice},
        {"Split", 2, split},
        {"Gather", 2, gather},
        {"Concat", max_entries, concatenate},
    });
    return list;
}

} // namespace rnnc::onnx
