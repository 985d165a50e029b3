// The states of a batch, or their gradients, on the device. Their rows are as Layout says.
#pragma once

#include "opencl/compiled_program.hpp"

namespace rnnc::opencl {

class States {
public:
    States(const CompiledProgram &program, const Queue &queue) : program_(program), queue_(queue) {}

    Address address() const { return buffer_.address(); }
    int64_t bytes() const { return buffer_.bytes(); }
    // Keeps the rows that it has.
    void reserve(int64_t rows);

    void reset(Range rows) const;
    void clear(int64_t rows) const {
        queue_.fill_with_zeros(buffer_.memory(), rows * stride() * float_bytes);
    }
    void read(const StateRows &which, OutputRows data) const;
    void write(const StateRows &which, InputRows data) const;

    // Says which copy of the states is the current one.
    int64_t parity() const { return parity_; }
    void advance(int64_t steps) { parity_ = (parity_ + steps) % 2; }
    // All of one direction's, or one of them.
    Matrix matrix_of(int layer, int direction_index, int state_index = View::whole) const;

private:
    int64_t stride() const { return program_.layout.session_stride; }

    const CompiledProgram &program_;
    const Queue &queue_;
    Buffer buffer_;
    int64_t parity_ = 0;
};

} // namespace rnnc::opencl
