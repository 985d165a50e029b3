// A session's states. Each direction of each layer has two copies of its rows: a step reads one
// and writes the other, so that no thread overwrites what another is still reading.
#pragma once

#include "cpu/compiled_stack.hpp"
#include "cpu/row_order.hpp"

namespace rnnc::cpu {

class States {
public:
    explicit States(const CompiledStack &stack) : stack_(stack) {}

    int64_t capacity() const { return capacity_; }
    int64_t bytes() const { return memory_.bytes(); }
    void grow(int64_t rows);

    void reset(Range rows);
    void read(const StateRows &which, OutputRows data) const;
    void write(const StateRows &which, InputRows data);

    // Where a row's state lies once the direction has taken this many of the call's steps.
    float *row(const CompiledDirection &direction, int64_t index, int64_t steps_taken = 0) const {
        const int64_t stride = std::ssize(direction.initial_state);
        const int64_t copy = is_odd(steps_taken) ? stride : 0;
        return memory_.data() + (2 * direction.state_offset + copy) * capacity_ + index * stride;
    }
    // Alternates from each step to the next, across calls too.
    bool is_odd(int64_t steps_taken) const { return ((steps_taken + parity_) & 1) != 0; }
    void advance(int64_t steps) { parity_ = is_odd(steps) ? 1 : 0; }

    // Around a call with lengths, in place of advance(). `rows` is the whole batch.
    void sort(const RowGroup &rows);
    void unsort(const RowGroup &rows, int64_t steps);

private:
    template <class Visit>
    void for_each_row(Range rows, Visit visit) const;
    template <class Copy>
    void for_each_part(const StateRows &which, Copy copy) const;

    const CompiledStack &stack_;
    AlignedBuffer memory_;
    int64_t capacity_ = 0;
    int64_t parity_ = 0;
};

} // namespace rnnc::cpu
