// What must be remembered of a call to read its arrays later, and the checks on such arrays.
#pragma once

#include "runtime/backend.hpp"

namespace rnnc {

struct CallShape {
    void assign(const Call &call) {
        lengths.assign(call.lengths, call.lengths + (call.lengths != nullptr ? call.batch : 0));
        sizes = {call.steps, call.batch, call.batch_first, call.result};
    }

    // Whether the output at this index, counted in rows of its width, is more than padding.
    bool has_output_at(int64_t index) const {
        if (sizes.result == Result::final_state) return true;
        const bool by_row = sizes.batch_first || sizes.result == Result::last_step;
        const int64_t row = by_row ? index / sizes.output_steps() : index % sizes.batch;
        const int64_t step = by_row ? index % sizes.output_steps() : index / sizes.batch;
        return step < (lengths.empty() ? sizes.steps : lengths[row]);
    }

    Call sizes; // without its arrays
    std::vector<int32_t> lengths;
};

inline void check_sequence(const char *name, const Tensor &tensor, const Call &call,
                           int64_t width) {
    tensor.check_holds_numbers(name);
    if (call.batch_first)
        return tensor.check_shape(name, std::array{call.batch, call.steps, width},
                                  "as [batch, steps, width]");
    tensor.check_shape(name, std::array{call.steps, call.batch, width}, "as [steps, batch, width]");
}

// Of an array like the call's output.
inline void check_result(const char *name, const Tensor &tensor, const Call &call, int64_t width) {
    if (call.result == Result::every_step) return check_sequence(name, tensor, call, width);
    tensor.check_holds_numbers(name);
    tensor.check_shape(name, std::array{call.batch, width}, "as [batch, width]");
}

inline void check_outside_scratch(const Executor &executor, std::span<const std::byte> read,
                                  std::span<const std::byte> written) {
    const std::span<const std::byte> scratch = executor.callers_scratch();
    if (overlap(scratch, read) || overlap(scratch, written))
        fail(RNN_INVALID_ARGUMENT, "an array overlaps the memory given to rnn_session_set_scratch");
}

} // namespace rnnc
