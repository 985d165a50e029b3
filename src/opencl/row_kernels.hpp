// The launches of kernels/rows.cl and embedding_gradient.cl. Each sequence is dense, and `width` is
// that of its rows.
#pragma once

#include "expr/activation.hpp"
#include "opencl/copy.hpp"
#include "runtime/training_backend.hpp"

namespace rnnc::opencl {

class RowKernels {
public:
    explicit RowKernels(const Device &device);

    // Refuses a softmax or a normalization whose rows a group cannot take in one launch.
    void check_width(const Device &device, int64_t width) const;

    void look_up(const Queue &queue, const Layer &embedding, View tokens, View table, View output,
                 const Positions &positions) const;
    void add_to_table(const Queue &queue, const Layer &embedding, cl_mem tokens, cl_mem gradient,
                      View table, const Positions &positions) const;

    void pick_last_steps(const Queue &queue, cl_mem sequence, cl_mem picked,
                         const Positions &positions, int64_t width) const;
    void spread_last_steps(const Queue &queue, cl_mem picked, cl_mem sequence,
                           const Positions &positions, int64_t width) const;

    // The same on a layer's output and on its gradient, since it only multiplies.
    void drop_out(const Queue &queue, const Dropout &dropout, int64_t layer, cl_mem sequence,
                  const Positions &positions, int64_t width) const;

    // `kind` is softmax or log_softmax.
    void softmax(const Queue &queue, ActivationKind kind, View sequence, const Positions &positions,
                 int64_t width) const;
    void undo_softmax(const Queue &queue, ActivationKind kind, cl_mem gradient, cl_mem output,
                      const Positions &positions, int64_t width) const;

    // The two vectors lie in the plan's numbers, at these offsets, or at -1 if they are not set.
    struct Normalization {
        cl_mem numbers;
        int64_t weights;
        int64_t bias;
        float epsilon;
    };
    void normalize(const Queue &queue, const Normalization &layer, View input, View output,
                   const Positions &positions, int64_t width) const;
    // Leaves in `gradient` each position's part of the gradient of the weights.
    void undo_normalize(const Queue &queue, const Normalization &layer, cl_mem input,
                        cl_mem gradient, cl_mem input_gradient, const Positions &positions,
                        int64_t width) const;

private:
    const Kernel &look_up_, &add_to_table_, &pick_last_steps_, &spread_last_steps_, &drop_out_,
        &softmax_, &undo_softmax_, &normalize_, &undo_normalize_;
};

} // namespace rnnc::opencl
