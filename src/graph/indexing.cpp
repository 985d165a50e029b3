// The operators that take indices. Each first turns its indices into offsets, which checks them,
// and which is folded away where they are constants.
#include "graph/operators.hpp"

namespace rnnc::graph {
namespace {

// Each element of `data` that the indices could choose if they were all 0.
Value starts_of_elements(const Value &data, const Value &indices, size_t axis) {
    Value starts = data.picked(axis, 0).with_new_axis(
        axis, indices.rank() == data.rank() ? indices.shape[axis] : 0);
    for (size_t other = 0; other < data.rank(); ++other) {
        if (indices.rank() != data.rank() || indices.shape[other] > starts.shape[other])
            reject("its indices are ", shape_text(indices.shape), ", but its data is ",
                   shape_text(data.shape));
        starts = starts.sliced(other, 0, indices.shape[other]);
    }
    return starts;
}

// The same where the last axis of the indices holds a place in the axes after the first `shared`.
// Returns the offsets too.
std::pair<Value, Value> slices_at(Builder &builder, const Value &data, const Value &given,
                                  size_t shared) {
    const Value indices = builder.stored(given);
    if (shared >= indices.rank() || indices.shape.back() < 1 ||
        shared + indices.shape.back() > data.rank() ||
        !std::equal(data.shape.begin(), data.shape.begin() + static_cast<int64_t>(shared),
                    indices.shape.begin()))
        reject("its indices are ", shape_text(indices.shape), ", but its data is ",
               shape_text(data.shape));
    const size_t last = indices.rank() - 1;
    Value starts = data;
    Value offsets;
    for (int64_t index = 0; index < indices.shape.back(); ++index) {
        const Value along =
            builder.offsets_along(data, shared + index, indices.picked(last, index));
        offsets = index == 0 ? along : builder.map(Map::Function::add, offsets, along);
        starts = starts.picked(shared, 0);
    }
    for (size_t axis = shared; axis < last; ++axis)
        starts = starts.with_new_axis(axis, indices.shape[axis]);
    while (offsets.rank() < starts.rank()) offsets = offsets.with_new_axis(offsets.rank());
    return {starts, offsets};
}

Values gather_slices(Call &call) {
    const int64_t shared = call.take_integer("batch_dims", 0);
    check_size("its batch_dims", shared, 0, max_rank);
    const auto [starts, offsets] =
        slices_at(call.builder, call.builder.stored(call[0]), call[1], shared);
    return {call.builder.gathered_at(starts, offsets)};
}

Value neutral_of(Indexed::Kind kind) {
    return scalar(kind == Indexed::Kind::scatter_multiply  ? 1
                  : kind == Indexed::Kind::scatter_minimum ? INFINITY
                                                           : -INFINITY);
}

template <bool by_element>
Values scatter(Call &call) {
    constexpr std::array kinds{Indexed::Kind::scatter, Indexed::Kind::scatter_add,
                               Indexed::Kind::scatter_multiply, Indexed::Kind::scatter_minimum,
                               Indexed::Kind::scatter_maximum};
    const Indexed::Kind kind =
        kinds.at(call.take_choice("reduction", {"none", "add", "mul", "min", "max"}));
    Builder &builder = call.builder;
    const size_t axis = by_element ? call.take_axis(0) : 0;
    const DataType type = call[0].type;
    // Sums of narrow integers must wrap around.
    const DataType held =
        kind == Indexed::Kind::scatter || is_floating(type) ? type : DataType::s64;
    if (held != type) call.inputs[0] = builder.cast(call[0], held);
    const Value updates = builder.cast(call[2], held);
    // The derivative of these needs the data that a scatter overwrites. So in training the updates
    // are reduced by themselves, and then meet the data.
    const bool keeps_data =
        builder.choices.differentiates && is_floating(type) && kind > Indexed::Kind::scatter_add;
    const Value result =
        builder.writable(keeps_data ? neutral_of(kind).with_type(type).broadcast_to(call[0].shape)
                                    : std::move(call.inputs[0]),
                         call[1].is_constant() && updates.is_constant());
    const auto [starts, offsets] = by_element
                                       ? std::pair(starts_of_elements(result, call[1], axis),
                                                   builder.offsets_along(result, axis, call[1]))
                                       : slices_at(builder, result, call[1], 0);
    if (updates.shape != starts.shape)
        reject("its updates are ", shape_text(updates.shape), "; expected ",
               shape_text(starts.shape));
    builder.scatter(kind, updates, starts, offsets);
    if (!keeps_data) return {builder.cast(result, type)};
    using enum Map::Function;
    return {arithmetic(builder,
                       kind == Indexed::Kind::scatter_multiply  ? multiply
                       : kind == Indexed::Kind::scatter_minimum ? minimum
                                                                : maximum,
                       call[0], result)};
}

// Step t of a row comes from length - 1 - t, or past its length from t.
Values reverse_sequence(Call &call) {
    using Function = Map::Function;
    Builder &builder = call.builder;
    const Value &input = call[0];
    const size_t steps_axis = input.checked_axis(call.take_integer("time_axis", 0));
    const size_t rows_axis = input.checked_axis(call.take_integer("batch_axis", 1));
    if (steps_axis == rows_axis || call[1].shape != Shape{input.shape[rows_axis]})
        reject("its sequence_lens are ", shape_text(call[1].shape), ", but its input is ",
               shape_text(input.shape));
    const Value step =
        along_axis(builder.counting(input.shape[steps_axis]), steps_axis, input.rank());
    const Value last =
        builder.map(Function::subtract,
                    along_axis(builder.cast(call[1], DataType::s64), rows_axis, input.rank()),
                    scalar(1, DataType::s64));
    const Value indices = select(builder, arithmetic(builder, Function::less, last, step), step,
                                 builder.map(Function::subtract, last, step));
    return {gathered_elements(builder, input, indices.broadcast_to(input.shape), steps_axis)};
}

} // namespace

Value gathered_elements(Builder &builder, const Value &data, const Value &indices, size_t axis) {
    const Value source = builder.stored(data);
    const Value starts = starts_of_elements(source, indices, axis);
    return builder.gathered_at(starts, builder.offsets_along(source, axis, indices));
}

Operators indexing_operators() {
    static constexpr auto list = std::to_array<Operator>({
        {"Gather", 2, "axis",
         [](Call &call) {
             return Values{call.builder.gathered(call[0], call.take_axis(0), call[1])};
         }},
        {"GatherElements", 2, "axis",
         [](Call &call) {
             return Values{gathered_elements(call.builder, call[0], call[1], call.take_axis(0))};
         }},
        {"GatherND", 2, "batch_dims", gather_slices},
        {"Scatter", 3, "axis", scatter<true>},
        {"ScatterElements", 3, "axis reduction", scatter<true>},
        {"ScatterND", 3, "reduction", scatter<false>},
        {"ReverseSequence", 2, "batch_axis time_axis", reverse_sequence},
    });
    return list;
}

} // namespace rnnc::graph
