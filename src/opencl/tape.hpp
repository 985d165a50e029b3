// What a call leaves on the device for its backward pass.
#pragma once

#include "opencl/caller_arrays.hpp"
#include "opencl/states.hpp"

namespace rnnc::opencl {

struct DeviceTape final : Tape {
    DeviceTape(const Device &device, const CompiledStack &stack, const Call &call);

    bool has_room_for(const CompiledStack &stack, const Call &call) const;
    int64_t bytes() const override;

    Call sizes; // without its arrays
    RowData rows;
    Dropout dropout;
    std::vector<Buffer> inputs; // of each layer, and then the last one's result
    std::vector<Buffer> kept;   // of each layer, unless the plan recomputes
    Buffer first_states;        // if it does
    int64_t first_parity = 0;
};

} // namespace rnnc::opencl
