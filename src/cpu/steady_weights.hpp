// Weights that are no constant, but serve every turn of a loop, are packed before its first turn.
// Those that are being trained then run as fast as a constant.
#pragma once

#include "base/transpose.hpp"
#include "cpu/kernel.hpp"
#include "graph/program.hpp"
#include "os/memory.hpp"

namespace rnnc::cpu {

class SteadyWeights {
public:
    SteadyWeights(const graph::Product &product, int64_t units, int64_t lanes)
        : product_(&product), units_(units), lanes_(lanes),
          column_size_(in_odd_lines(product.depth.back() * lanes)),
          memory_(divide_up(units, lanes) * product.sum_count * column_size_) {}

    float *data() const { return memory_.data(); }

    // Without its source.
    Product columns() const {
        Product own{.source = {},
                    .depth = product_->depth.back(),
                    .sums = {},
                    .column_stride = column_size_,
                    .column_step = lanes_};
        for (int sum = 0; sum < product_->sum_count; ++sum) own.sums.push_back(sum);
        return own;
    }

    // A few rows at a time, whose lines stay in cache from one column to the next.
    void pack(int member, int members) const {
        constexpr int64_t rows = 8;
        const int64_t depth = product_->depth.back();
        const int64_t step = product_->weight_steps.back();
        const Range vectors = share_of(divide_up(units_, lanes_), member, members);
        for (int64_t k = 0; k < depth; k += rows)
            for (int64_t sum = 0; sum < product_->sum_count; ++sum)
                for (int64_t vector = vectors.first; vector < vectors.last; ++vector)
                    copy_rows(
                        product_->weights.start<float>() + k * step + sum * units_ +
                            vector * lanes_,
                        step, std::min(rows, depth - k), std::min(lanes_, units_ - vector * lanes_),
                        data() + (vector * product_->sum_count + sum) * column_size_ + k * lanes_,
                        lanes_);
    }

private:
    const graph::Product *product_;
    int64_t units_;
    int64_t lanes_;
    int64_t column_size_;
    AlignedBuffer memory_;
};

} // namespace rnnc::cpu
