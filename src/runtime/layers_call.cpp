#include "runtime/layers_call.hpp"

namespace rnnc {

LayersCall::LayersCall(const graph::Layers &layers, std::shared_ptr<Executor> executor,
                       const std::function<void(Tensor &, const graph::View &)> &place)
    : layers_(layers), executor_(std::move(executor)),
      lengths_(layers.lengths.exists() ? layers.batch : 0),
      tokens_(layers.vocabulary_size != 0 ? std::max<int64_t>(layers.steps * layers.batch, 1) : 0),
      call_{layers.steps, layers.batch, (layers.flags & RNN_BATCH_FIRST) != 0,
            (layers.flags & RNN_LAST_STEP) != 0     ? Result::last_step
            : (layers.flags & RNN_FINAL_STATE) != 0 ? Result::final_state
                                                    : Result::every_step} {
    tensors_.reserve(2 + 2 * layers.states.size());
    const auto tensor = [&](const graph::View &view, int64_t steps, int64_t width,
                            bool batch_first) -> const Tensor & {
        Tensor &own = tensors_.emplace_back(ElementType::f32,
                                            std::array{batch_first ? call_.batch : steps,
                                                       batch_first ? steps : call_.batch, width});
        place(own, view);
        return own;
    };
    call_.output = OutputRows(tensor(layers.output, call_.output_steps(), layers.output_size,
                                     call_.batch_first && call_.result == Result::every_step));
    if (tokens_.empty())
        call_.input =
            InputRows(tensor(layers.input, call_.steps, layers.input_size, call_.batch_first));
    else
        call_.tokens = tokens_.data();
    for (const auto &[layer, direction_index, index, size, initial, final] : layers.states) {
        const StateRows rows{layer, direction_index, index, {0, call_.batch}};
        if (initial.exists()) initial_.emplace_back(rows, tensor(initial, 1, size, false));
        if (final.exists()) final_.emplace_back(rows, tensor(final, 1, size, false));
    }
    executor_->reserve(call_.steps, call_.batch);
}

void LayersCall::begin() {
    take_lengths();
    if (!tokens_.empty()) take_tokens();
    executor_->reserve_for(call_);
    executor_->reset_states({0, call_.batch});
    for (const auto &[rows, data] : initial_) executor_->write_state(rows, data);
}

void LayersCall::take_lengths() {
    call_.lengths = nullptr;
    for (size_t row = 0; row < lengths_.size(); ++row) {
        const int64_t length = layers_.lengths.start<int64_t>()[row];
        if (length < 0 || length > call_.steps)
            fail(RNN_INVALID_ARGUMENT, "the length of row ", row, " is ", length,
                 "; expected 0 to ", call_.steps);
        lengths_[row] = static_cast<int32_t>(length);
        if (length < call_.steps) call_.lengths = lengths_.data();
    }
}

// As for ONNX's Gather, an id may count from the end.
void LayersCall::take_tokens() {
    const int64_t size = layers_.vocabulary_size;
    for (int64_t at = 0; at < call_.steps * call_.batch; ++at) {
        const int64_t token = layers_.input.start<int64_t>()[at];
        if (token < -size || token >= size)
            fail(RNN_INVALID_ARGUMENT, "the index ", token, " is outside an embedding of size ",
                 size);
        tokens_[at] = static_cast<int32_t>(token < 0 ? token + size : token);
    }
}

} // namespace rnnc
