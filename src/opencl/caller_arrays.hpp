// Brings some steps of a caller's array, wherever it is and however it lies, into a dense f32
// sequence on the device, and back.
#pragma once

#include "opencl/copy.hpp"
#include "runtime/backend.hpp"

namespace rnnc::opencl {

// What a call has for each row or position beside its input.
struct RowData {
    void assign(const Device &device, const Call &call);

    Positions positions(const Call &sizes, Range steps) const {
        return {steps, sizes.batch, sizes.steps, lengths.memory()};
    }
    // Of the one step that a call may return. Only an empty row has no last step.
    Positions picked_positions(const Call &sizes) const {
        return sizes.result == Result::last_step ? positions(sizes, {0, 1})
                                                 : Positions(1, sizes.batch);
    }

    Mirror<int32_t> lengths;
    Mirror<float> attention; // time-major
};

class CallerArrays {
public:
    // `sizes` gives the arrays' layout, of which these positions are wanted.
    CallerArrays(const Queue &queue, const Copier &copier, const Call &sizes, const RowData &rows,
                 const Positions &positions)
        : queue_(queue), copier_(copier), sizes_(sizes), rows_(rows), positions_(positions) {}

    // Where the positions lie, if the array is on the device and already such a sequence.
    std::optional<Address> in_place(const Tensor *tensor, int64_t width) const;

    // These two make the padding 0.
    void load(InputRows from, int64_t width, Address to) const;
    void load_tokens(const Call &call, Address to) const;
    void store(Address from, int64_t width, OutputRows to) const;

private:
    Strided by_step_and_row(const Tensor &tensor) const;
    std::optional<int64_t> first_of_dense_run() const;
    template <class Element, class Read>
    void gather(int64_t width, Address to, Read read) const;

    const Queue &queue_;
    const Copier &copier_;
    Call sizes_;
    const RowData &rows_;
    Positions positions_;
};

// The layout of a call's output, which may have only one step.
inline Call output_sizes(const Call &call) {
    return {call.output_steps(), call.batch, call.batch_first && call.result == Result::every_step};
}

} // namespace rnnc::opencl
