#include "cpu/states.hpp"

namespace rnnc::cpu {

States::States(const CompiledProgram &program) : program_(program) {
    for (const SessionState &state : program.source.states) {
        const ValuePlace &place = program.layout.placement(true).places[state.value];
        held_.push_back({place.offset, place.stride, program.layout.values[state.value].descends});
    }
    first_parts_.resize(2 * program.layers.size());
    for (const SessionState &state : program.source.states) {
        first_parts_[2 * state.layer + state.direction_index] = parts_.size();
        for (int index = 0; index < std::ssize(state.initial_weights); ++index)
            parts_.push_back(part_of(state, index));
    }
}

States::Part States::part_of(const SessionState &state, int index) const {
    const std::optional<int> initial = state.initial_weights[index];
    return {&held_[&state - program_.source.states.data()],
            program_.layout.offset_of({state.value, index}),
            program_.source.values[state.value].parts[index],
            initial ? program_.weights.values_of(*initial).data() : nullptr};
}

void States::grow(int64_t rows) {
    AlignedBuffer larger(checked_product(program_.layout.width_of(session_states), rows));
    for (const Held &held : held_)
        if (capacity_ != 0)
            std::copy_n(row(held, 0), capacity_ * held.stride,
                        larger.data() + (held.offset + parity_ * held.stride) * rows);
    memory_ = std::move(larger);
    capacity_ = rows;
}

// The padding too, so that nothing in it grows from call to call.
void States::reset(Range rows) {
    for (const Held &held : held_)
        std::fill_n(row(held, rows.first), rows.size() * held.stride, 0.0F);
    for (const Part &part : parts_)
        for (int64_t index = rows.first; part.initial != nullptr && index < rows.last; ++index)
            std::copy_n(part.initial, part.size, row(*part.held, index) + part.offset);
}

const States::Part &States::part_of(const StateRows &which) const {
    return parts_[first_parts_[2 * which.layer + which.direction_index] + which.state_index];
}

void States::read(const StateRows &which, OutputRows data) const {
    const Part &part = part_of(which);
    data.write(Range{which.first_in_data, which.first_in_data + which.rows.size()}, part.size,
               row(*part.held, which.rows.first) + part.offset, part.held->stride);
}

void States::write(const StateRows &which, InputRows data) {
    const Part &part = part_of(which);
    data.read(Range{which.first_in_data, which.first_in_data + which.rows.size()}, part.size,
              row(*part.held, which.rows.first) + part.offset, part.held->stride);
}

// Fills both copies, since in reverse a short row may join at an odd step or an even one.
void States::begin_call(const RowGroup &rows) {
    if (!rows.is_ragged()) return;
    for (const Held &held : held_) {
        for (int64_t index = 0; index < rows.size(); ++index)
            std::copy_n(row(held, rows.caller_row(index)), held.stride, row(held, index, 1));
        std::copy_n(row(held, 0, 1), rows.size() * held.stride, row(held, 0));
    }
}

void States::end_call(const RowGroup &rows, int64_t steps) {
    if (!rows.is_ragged()) return advance(steps);
    for (const Held &held : held_) {
        for (int64_t index = 0; index < rows.size(); ++index)
            if ((held.descends ? steps : rows.length(index)) % 2 == 0)
                std::copy_n(row(held, index), held.stride, row(held, index, 1));
        for (int64_t index = 0; index < rows.size(); ++index)
            std::copy_n(row(held, index, 1), held.stride, row(held, rows.caller_row(index)));
    }
}

} // namespace rnnc::cpu
