// A session's states. Each has two copies of its rows: a step reads one and writes the other, so
// that no thread overwrites what another is still reading.
#pragma once

#include "cpu/compiled_program.hpp"
#include "cpu/positions.hpp"

namespace rnnc::cpu {

class States {
public:
    explicit States(const CompiledProgram &program);

    int64_t capacity() const { return capacity_; }
    int64_t bytes() const { return memory_.bytes(); }
    void grow(int64_t rows);

    void reset(Range rows);
    void read(const StateRows &which, OutputRows data) const;
    void write(const StateRows &which, InputRows data);

    Memory::Region region(int64_t first_row) const {
        return {memory_.data(), capacity_, first_row};
    }
    // The copy that holds them. It alternates from each step to the next, across calls too.
    int64_t parity() const { return parity_; }
    void advance(int64_t steps) { parity_ = (parity_ + steps) & 1; }

    // Around a call on the whole batch. With lengths its rows are sorted for the time being.
    void begin_call(const RowGroup &rows);
    void end_call(const RowGroup &rows, int64_t steps);

private:
    // One direction's.
    struct Held {
        int64_t offset;
        int64_t stride;
        bool descends;
    };
    // One of its states, within a row.
    struct Part {
        const Held *held;
        int64_t offset;
        int64_t size;
        const float *initial; // null for zeros
    };

    float *row(const Held &held, int64_t index, int64_t other_copy = 0) const {
        return memory_.data() + (held.offset + (parity_ ^ other_copy) * held.stride) * capacity_ +
               index * held.stride;
    }
    Part part_of(const SessionState &state, int index) const;
    const Part &part_of(const StateRows &which) const;

    const CompiledProgram &program_;
    std::vector<Held> held_; // as the program's states
    std::vector<Part> parts_;
    std::vector<size_t> first_parts_; // [layer][2], for each direction
    AlignedBuffer memory_;
    int64_t capacity_ = 0;
    int64_t parity_ = 0;
};

} // namespace rnnc::cpu
