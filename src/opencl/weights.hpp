// A plan's weights on the device, in two buffers. `numbers` is f32: vectors, embeddings and scales,
// after all the master weights if the plan trains. `matrices` is packed in the plan's precision.
#pragma once

#include "model/weight_table.hpp"
#include "opencl/copy.hpp"

namespace rnnc::opencl {

struct PackedMatrix {
    // With the biases and the scales of the units from this one on.
    PackedMatrix from_unit(int64_t unit) const {
        return {by_depth, by_unit, biases + unit, code_values + unit};
    }

    int64_t by_depth = 0; // [k][gates x units], within the matrices
    int64_t by_unit = 0;  // [gates x units][k], for backward
    int64_t biases = 0;   // within the numbers
    int64_t code_values = 0;
};

// What goes before product.cl.
std::string format_definitions(Precision precision, const Coding &static_data = {});

class Weights {
public:
    Weights(const Queue &queue, const Model &model, const Program &program, Precision precision,
            bool for_training);

    // By their entries in the table.
    int64_t vector_offset(int entry) const { return vectors_[entry]; }
    const PackedMatrix &matrix(int entry) const { return packed_[entry]; }
    int64_t bytes() const { return numbers.bytes() + matrix_count_ * size_of(type); }

    // For a training plan, once the master weights have changed.
    void repack(const Queue &queue) const;

    const ElementType type;
    const WeightTable table;
    Buffer numbers;
    Owned<cl_mem> matrices;
    // Within the numbers.
    int64_t zeros = 0; // as many as any product has columns
    int64_t one = 0;
    int64_t initial_states = 0; // one copy of one row

private:
    int64_t place_states(const Program &program);
    void place_matrices(const std::map<int, int> &biases, bool for_training);
    void pack_by_depth(const Queue &queue, size_t index, Address from, Range rows) const;
    // Integers have a scale for each row.
    void pack_from_host(const Queue &queue, size_t index, std::span<const float> values,
                        std::span<const float> scales) const;
    void gather_initial_states(const Queue &queue) const;

    Copier copier_;
    std::vector<int64_t> vectors_;
    std::vector<PackedMatrix> packed_;
    // Where each vector that is an initial state lies in the row of those.
    std::vector<std::pair<int, int64_t>> initial_columns_;
    int64_t state_width_ = 0;
    int64_t matrix_count_ = 0;
};

} // namespace rnnc::opencl
