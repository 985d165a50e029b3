// The kernels that run a stage once, one for each method.
#pragma once

#include "opencl/device.hpp"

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

private:
    std::array<const Kernel *, method_names.size()> kernels_{};
};

} // namespace rnnc::opencl
