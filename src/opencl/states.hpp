// The states of a batch, or their gradients, on the device. Their rows are as StateLayout says.
#pragma once

#include "opencl/compiled_stack.hpp"

namespace rnnc::opencl {

class States {
public:
    States(const CompiledStack &stack, const Queue &queue) : stack_(stack), queue_(queue) {}

    cl_mem memory() const { return buffer_.memory(); }
    int64_t bytes() const { return buffer_.bytes(); }
    // Keeps the rows that it has.
    void reserve(int64_t rows);

    void reset(Range rows) const;
    void clear(int64_t rows) const {
        queue_.fill_with_zeros(memory(), rows * stride() * float_bytes);
    }
    void save(int64_t rows, View to) const;
    void restore(int64_t rows, View from, int64_t parity);
    void read(const StateRows &which, OutputRows data) const;
    void write(const StateRows &which, InputRows data) const;

    // Says which copy of the hidden states is the current one.
    int64_t parity() const { return parity_; }
    void advance(int64_t steps) { parity_ = (parity_ + steps) % 2; }
    Strided rows_of(int layer, int side, State state, int64_t first_row = 0) const;

private:
    int64_t stride() const { return stack_.weights.states.stride; }

    const CompiledStack &stack_;
    const Queue &queue_;
    Buffer buffer_;
    int64_t parity_ = 0;
};

} // namespace rnnc::opencl
