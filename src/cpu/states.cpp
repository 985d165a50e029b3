#include "cpu/states.hpp"

namespace rnnc::cpu {
namespace {

void copy_row(const CompiledDirection &direction, const float *from, float *to) {
    std::copy_n(from, direction.initial_state.size(), to);
}

} // namespace

template <class Visit>
void States::for_each_row(Range rows, Visit visit) const {
    for (const CompiledLayer &layer : stack_.layers) {
        if (!layer.sizes.is_recurrent()) continue;
        for (const CompiledDirection &direction : layer.directions)
            for (int64_t index = rows.first; index < rows.last; ++index) visit(direction, index);
    }
}

// Calls copy(a row's hidden or cell state, its row in the caller's array, its size).
template <class Copy>
void States::for_each_part(const StateRows &which, Copy copy) const {
    const CompiledLayer &layer = stack_.layers[which.layer];
    const int64_t size = layer.sizes.state_size(which.state);
    const int64_t offset = which.state == State::cell ? layer.cell_offset : 0;
    for (int64_t index = which.rows.first; index < which.rows.last; ++index)
        copy(row(layer.directions[which.direction_index], index) + offset,
             which.first_in_data + index - which.rows.first, size);
}

void States::grow(int64_t rows) {
    States larger(stack_);
    larger.memory_ = AlignedBuffer(checked_product(2 * stack_.state_stride_sum, rows));
    larger.capacity_ = rows;
    larger.parity_ = parity_;
    for_each_row({0, capacity_}, [&](const CompiledDirection &direction, int64_t index) {
        copy_row(direction, row(direction, index), larger.row(direction, index));
    });
    memory_ = std::move(larger.memory_);
    capacity_ = rows;
}

void States::reset(Range rows) {
    for_each_row(rows, [&](const CompiledDirection &direction, int64_t index) {
        copy_row(direction, direction.initial_state.data(), row(direction, index));
    });
}

void States::read(const StateRows &which, OutputRows data) const {
    for_each_part(
        which, [&](const float *state, int64_t at, int64_t size) { data.write(at, size, state); });
}

void States::write(const StateRows &which, InputRows data) {
    for_each_part(which,
                  [&](float *state, int64_t at, int64_t size) { data.read(at, size, state); });
}

// Fills both copies, since in reverse a short row may join at an odd step or an even one.
void States::sort(const RowGroup &rows) {
    for_each_row({0, rows.size()}, [&](const CompiledDirection &direction, int64_t index) {
        copy_row(direction, row(direction, rows.caller_row(index)), row(direction, index, 1));
    });
    for_each_row({0, rows.size()}, [&](const CompiledDirection &direction, int64_t index) {
        copy_row(direction, row(direction, index, 1), row(direction, index));
    });
}

void States::unsort(const RowGroup &rows, int64_t steps) {
    for_each_row({0, rows.size()}, [&](const CompiledDirection &direction, int64_t index) {
        const int64_t steps_taken = direction.reverse ? steps : rows.length(index);
        if (steps_taken % 2 == 0)
            copy_row(direction, row(direction, index), row(direction, index, 1));
    });
    for_each_row({0, rows.size()}, [&](const CompiledDirection &direction, int64_t index) {
        copy_row(direction, row(direction, index, 1), row(direction, rows.caller_row(index)));
    });
}

} // namespace rnnc::cpu
