// Where a program's values lie on a device. Rows have no padding, and each block of the memory plan
// is a buffer of its own, since a device limits the size of one. A sequence is
// [steps][batch][width] whatever the lengths are, and every instruction leaves zeros past the end
// of a row.
#pragma once

#include "program/memory_plan.hpp"

#include <array>

namespace rnnc::opencl {

// Where a view lies within each row of its buffer.
struct Columns {
    int64_t stride = 0;
    int64_t offset = 0;
};

class Layout {
public:
    explicit Layout(const Program &program);

    // Of a state's first copy. The second lies half a stride further.
    Columns columns_of(View view) const;
    const MemoryPlan &plan(bool returns_every_step) const {
        return plans_[returns_every_step ? 0 : 1];
    }

    // A row of a session's states is all of them, and then a second copy of all.
    int64_t session_stride = 0;

private:
    const Program &program_;
    std::vector<Columns> values_;
    std::vector<MemoryPlan> plans_;
};

} // namespace rnnc::opencl
