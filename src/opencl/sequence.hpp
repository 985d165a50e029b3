// The kernel that takes many steps in one launch, with the recurrent weights in registers, and how
// its groups share a layer's units and a call's rows.
#pragma once

#include "opencl/lowering.hpp"

namespace rnnc::opencl {

class SequenceKernel {
public:
    // How a launch takes a batch. A team is the groups that have the same rows, and may be one.
    struct Sharing {
        int64_t teams; // of one direction
        int64_t rows_each;
        int64_t turn_rows;  // that a group takes at a time
        int64_t most_steps; // of a launch, or 0 if not even one fits
        double group_cost;  // of a step, like the next
        double cost;
    };

    // None if the device cannot hold the weights.
    static std::optional<SequenceKernel> create(const Device &device, const std::string &format,
                                                std::span<const LoweredStages> directions);

    const Kernel &kernel() const { return *kernel_; }
    int64_t team_size() const { return team_size_; }
    Sharing sharing_of(int64_t batch) const;
    int64_t local_bytes(int64_t rows) const;
    // Elements of four bytes, which must be zeros at each launch.
    int64_t mail_size(int64_t batch) const;

private:
    SequenceKernel(const Device &device, const LoweredStages &lowered, int64_t directions);

    // Finds the smallest team that holds the weights, if there is one.
    bool fit(const Tuning &tuning);
    int64_t slab_units(ProductShape shape) const { return divide_up(shape.units, team_size_); }
    int64_t columns_each(ProductShape shape) const;
    int64_t held() const;
    int64_t sources_width() const;
    int64_t most_turn_rows() const;
    int64_t step_turns(int64_t rows) const;
    std::string text(std::span<const LoweredStages> directions) const;

    const Device *device_;
    int64_t directions_;
    std::vector<ProductShape> shapes_;
    Tuning tuning_{};
    int64_t team_size_ = 0;
    const Kernel *kernel_ = nullptr;
};

} // namespace rnnc::opencl
