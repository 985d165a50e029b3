// Softmax along a row, and its logarithm. The exponentials come from a kernel of the instruction
// set, and all the rest is plain code.
#pragma once

#include "cpu/kernel.hpp"

namespace rnnc::cpu {

class Softmax {
public:
    // Of the kernel that it needs.
    static KernelSpec spec(int64_t lanes);
    Softmax(const Kernel &kernel, int64_t lanes) : kernel_(kernel), lanes_(lanes) {}

    void apply(std::span<float> row) const;
    void apply_logarithm(std::span<float> row) const;
    // Turns the output's gradient into the input's.
    void take_back_logarithm(std::span<float> gradient, const float *output) const;

private:
    // Calls visit(where they start in the row, exp(x - shift) for some of its x).
    template <class Visit>
    void for_each_strip(std::span<const float> row, float shift, Visit visit) const;

    const Kernel &kernel_;
    int64_t lanes_;
};

} // namespace rnnc::cpu
