// What a recorded call leaves for backward: each layer's input, and what each direction kept at
// every position, or else its states between segments.
#pragma once

#include "cpu/training/timeline.hpp"
#include "cpu/training/trained_stack.hpp"

namespace rnnc::cpu {

class CpuTape final : public Tape {
public:
    // It has no memory yet.
    CpuTape(const TrainedStack &trained, const Call &call);

    // Takes the old tape's memory if that is enough.
    void allocate(CpuTape *old);
    int64_t bytes() const override;

    // Where a call returns one step, that step is picked from this layer's output, and the layers
    // after it see only that.
    bool is_picked(int64_t layer) const { return returns_one_step() && layer + 1 == first_head_; }
    // Of a layer's input; the index one past the last layer stands for the call's output.
    const Timeline &timeline_of(int64_t layer) const {
        return returns_one_step() && layer >= first_head_ ? head_ : sequence;
    }
    // Null for token ids, and for an output that backward does not need.
    float *input_of(int64_t layer) const { return at(inputs_[layer]); }
    float *kept_by(int64_t layer, int side) const { return at(kept_[layer].at(side)); }
    float *attention() const { return at(attention_); }

    // In the caller's arrays, counted in rows of their width.
    int64_t index_of(int64_t step, int64_t row) const {
        return sizes.index_of(step, caller_rows[row]);
    }
    int64_t output_index_of(int64_t step, int64_t row) const {
        return returns_one_step() ? caller_rows[row] : index_of(step, row);
    }
    bool returns_one_step() const { return sizes.result != Result::every_step; }

    const Call sizes; // without its arrays
    const std::vector<int32_t> caller_rows;
    const std::vector<int32_t> lengths; // in that order
    const Timeline sequence;
    std::vector<int32_t> tokens; // by position
    Dropout dropout;

private:
    static constexpr int64_t absent = -1;

    int64_t take(int64_t rows, int64_t stride);
    float *at(int64_t offset) const { return offset == absent ? nullptr : memory_.data() + offset; }

    Timeline head_;
    int64_t first_head_;
    std::vector<int64_t> inputs_;
    std::vector<std::array<int64_t, 2>> kept_;
    int64_t attention_ = absent;
    int64_t size_ = 0;
    AlignedBuffer memory_;
};

} // namespace rnnc::cpu
