// The device memory that a session's calls work in. It only grows.
#pragma once

#include "opencl/compiled_stack.hpp"

namespace rnnc::opencl {

struct Scratch {
    // For a pass over this many steps at a time, whose sums and kept values are so wide.
    void reserve(const Device &device, const CompiledStack &stack, int64_t steps, int64_t batch,
                 int64_t sums_width, int64_t kept_size) {
        const int64_t positions = checked_product(std::max<int64_t>(steps, 1), batch);
        const int64_t sequence = checked_product(positions, stack.widest_sequence);
        const int64_t sums_size = checked_product(positions, sums_width);
        device.check_fits(std::max({sequence, sums_size, kept_size}), float_bytes);
        for (Buffer &each : sequences) each.reserve(device, sequence);
        picked.reserve(device, batch * stack.widest_sequence);
        sums.reserve(device, sums_size);
        kept.reserve(device, kept_size);
    }

    View other_than(View used) const {
        return sequences[used.memory == sequences[0].memory() ? 1 : 0].view();
    }
    int64_t bytes() const {
        return sequences[0].bytes() + sequences[1].bytes() + picked.bytes() + sums.bytes() +
               kept.bytes();
    }

    std::array<Buffer, 2> sequences; // layers write them in turn
    Buffer picked;                   // each row's last step or final state
    Buffer sums;
    Buffer kept;
};

} // namespace rnnc::opencl
