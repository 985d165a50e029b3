// A session's weight gradients, and the optimizer's passes over them.
#pragma once

#include "cpu/team.hpp"
#include "runtime/descent.hpp"

namespace rnnc::cpu {

// The rows of a gradient are padded, since kernels store whole vectors.
inline int64_t gradient_stride(const WeightEntry &entry) {
    return entry.shape.is_table ? entry.columns() : in_whole_lines(entry.columns());
}

class Gradients {
public:
    explicit Gradients(const WeightTable &table);

    // A session that only runs forward never needs them.
    void allocate();
    int64_t bytes() const { return memory_.bytes(); }

    float *row(size_t entry, int64_t index) const {
        return memory_.data() + starts_[entry] + index * gradient_stride(table_.list()[entry]);
    }
    void read(size_t entry, float *data) const;
    void write(size_t entry, const float *data);
    void clear(const Team &team) const;

    // The norm is taken in two steps, so that its sum has one order on any number of threads.
    void sum_squares(const Team &team);
    double norm() const;
    StepOutcome try_step(std::span<const float> values, const HostMoments &moments,
                         const Descent &descent, size_t entry) const;
    void descend(const Team &team, Model &model, HostMoments &moments,
                 const Descent &descent) const;

private:
    // Some rows of an entry.
    struct Block {
        size_t entry;
        Range rows;
        double sum_of_squares = 0;
    };

    const WeightTable &table_;
    std::vector<int64_t> starts_; // for each entry, and one past the last
    std::vector<Block> blocks_;
    AlignedBuffer memory_;
};

} // namespace rnnc::cpu
