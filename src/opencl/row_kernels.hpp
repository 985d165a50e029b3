// The launches of kernels/rows.cl and embedding_gradient.cl.
#pragma once

#include "opencl/weights.hpp"
#include "runtime/training_backend.hpp"

namespace rnnc::opencl {

class RowKernels {
public:
    explicit RowKernels(const Device &device);

    // Refuses a softmax or a normalization whose rows a group cannot take in one launch.
    void check_width(const Device &device, int64_t width) const;

    struct Table {
        Address start;
        int64_t rows = 0;
    };
    void gather(const Queue &queue, const Gather &gather, const Matrix &from, const Matrix &to,
                const Table &table, const Positions &positions) const;
    // The ids and the deltas each fill their buffer.
    void add_to_table(const Queue &queue, const Matrix &tokens, const Matrix &deltas,
                      const Table &table, const Positions &positions) const;
    void drop_out(const Queue &queue, const Dropout &dropout, int64_t layer, const Matrix &rows,
                  int64_t first_unit, const Positions &positions) const;
    // A softmax or a normalization, or its gradient. Those of a gradient each fill their buffer.
    void reduce(const Queue &queue, const RowFunction &function, const Matrix &from,
                const Matrix &to, const Matrix &saved, const Weights &weights,
                const Positions &positions) const;

private:
    const Kernel &gather_, &add_to_table_, &drop_out_, &softmax_, &softmax_gradient_, &normalize_,
        &normalization_gradient_;
};

} // namespace rnnc::opencl
