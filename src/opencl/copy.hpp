// The one kernel that converts, transposes and broadcasts arrays on the device.
#pragma once

#include "base/coding.hpp"
#include "opencl/queue.hpp"

namespace rnnc::opencl {

// As in kernels/basics.cl.
struct Extent {
    cl_int steps;
    cl_int batch;
    cl_int first_step;
    cl_int longest;
};

// Some steps of a batch, with what says which of their positions are padding.
struct Positions {
    Positions(int64_t steps, int64_t batch) : Positions({0, steps}, batch, steps, nullptr) {}
    Positions(Range steps, int64_t batch, int64_t longest, cl_mem lengths)
        : extent{static_cast<cl_int>(steps.size()), static_cast<cl_int>(batch),
                 static_cast<cl_int>(steps.first), static_cast<cl_int>(longest)},
          lengths(lengths) {}

    int64_t count() const { return int64_t{extent.steps} * extent.batch; }

    Extent extent;
    cl_mem lengths;
};

// Three axes, whose offset and strides count elements of its own type.
struct Strided {
    Address start;
    std::array<int64_t, 3> strides;
    Coding coding{};

    bool operator==(const Strided &) const = default;
};

// For one step of rows.
inline Strided rows_at(Address start, int64_t stride) { return {start, {0, stride, 1}}; }
inline Strided sequence_at(Address start, const Positions &positions, int64_t stride) {
    return {start, {positions.extent.batch * stride, stride, 1}};
}

class Copier {
public:
    explicit Copier(const Device &device);

    // The axes are the steps, the rows and the width. Padding becomes 0.
    void copy(const Queue &queue, const Strided &from, const Strided &to,
              const Positions &positions, int64_t width) const;

private:
    const Kernel &kernel_;
};

} // namespace rnnc::opencl
