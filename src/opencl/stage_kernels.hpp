// The kernels that run a stage once, one for each method, and the choice among them.
#pragma once

#include "opencl/device.hpp"
#include "opencl/tiling.hpp"

namespace rnnc::opencl {

// The text that gives a stage these kernels, once its own functions stand.
std::string stage_kernels_text();
// kernels/sliced.cl, as a function of this name.
std::string sliced_text(const char *name, const char *rows, const char *weights_space);

class StageKernels {
public:
    StageKernels(const Device &device, const std::string &source, size_t stage);

    const Kernel &operator[](Method method) const {
        return *kernels_.at(static_cast<size_t>(method));
    }
    Effort effort_of(Method method, ProductShape shape) const {
        return tiling_by(method, (*this)[method].tuning, shape, 1).group;
    }
    // The cheapest whose groups fit into a launch. Sliced has the shortest, and is the last resort.
    Tiling best_tiling(const Capacity &capacity, ProductShape shape, int64_t rows,
                       int64_t directions) const;

private:
    std::array<const Kernel *, method_names.size()> kernels_{};
};

} // namespace rnnc::opencl
