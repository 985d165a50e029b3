// The part of BackwardPass that takes a direction's gradient in at its final state, and out at its
// initial one.
#include "cpu/training/backward_pass.hpp"

namespace rnnc::cpu {
namespace {

void add_to(float *total, const float *values, int64_t count) {
    std::transform(total, total + count, values, total, std::plus());
}

int64_t offset_of(const CompiledLayer &layer, State state) {
    return state == State::cell ? layer.cell_offset : 0;
}

} // namespace

StateCopies BackwardPass::gradient_states(int64_t index, int side) const {
    return {scratch_.gradient_states,
            trained_.layers[index].backward[side].strides[last_state_buffer]};
}

void BackwardPass::load_final_gradients(int64_t index, int side) const {
    const CompiledLayer &layer = layer_at(index);
    const StateCopies states = gradient_states(index, side);
    const int64_t batch = tape_.sizes.batch;
    const Range rows = thread_.share(batch);
    for (int64_t row = rows.first; row < rows.last; ++row) {
        float *state = states.row(0, row);
        std::fill_n(state, states.stride, 0.0F);
        for (const State which : {State::hidden, State::cell}) {
            const std::vector<float> &given = call_.final_states[index].of(which);
            const int64_t size = layer.sizes.state_size(which);
            if (!given.empty())
                std::copy_n(&given[(side * batch + tape_.caller_rows[row]) * size], size,
                            state + offset_of(layer, which));
        }
        if (tape_.is_picked(index) && tape_.sizes.result == Result::final_state)
            add_to(state,
                   scratch_.picked + row * layer.strides[output_buffer] +
                       layer.directions[side].output_offset,
                   layer.sizes.direction_size());
        std::copy_n(state, states.stride, states.row(1, row));
    }
}

void BackwardPass::store_initial_gradients(int64_t index, int side) {
    const CompiledLayer &layer = layer_at(index);
    const BackwardDirection &backward = trained_.layers[index].backward[side];
    const StateCopies states = gradient_states(index, side);
    const int64_t batch = tape_.sizes.batch;
    const Range rows = thread_.share(batch);
    // A reverse direction's gradient ends in the copy of its row's length. All are brought to copy
    // 0, from which the closing kernel writes the hidden state's gradient, alone, to copy 1.
    for (int64_t row = rows.first; row < rows.last; ++row)
        if (layer.directions[side].reverse && tape_.lengths[row] % 2 == 1)
            std::copy_n(states.row(1, row), states.stride, states.row(0, row));
    thread_.meet();

    Buffers buffers{backward.strides};
    buffers.starts[last_state_buffer] = states.row(0, 0);
    buffers.starts[next_state_buffer] = states.row(1, 0);
    run_on_positions(backward.closing, *backward.closing.kernel, buffers, batch);
    thread_.meet();

    for (const State which : {State::hidden, State::cell}) {
        const int64_t size = layer.sizes.state_size(which);
        const auto gradient_of = [&](int64_t row) {
            return states.row(which == State::hidden ? 1 : 0, row) + offset_of(layer, which);
        };
        for (int64_t row = rows.first; row < rows.last && size != 0; ++row)
            std::copy_n(gradient_of(row), size,
                        &found_.initial_states[index].of(
                            which)[(side * batch + tape_.caller_rows[row]) * size]);
        const std::optional<size_t> tensor = trained_.tensors.find(
            static_cast<int>(index), side,
            which == State::hidden ? Role::initial_hidden : Role::initial_cell);
        if (tensor && call_.reaches_initial_weights && thread_.is_first())
            for (int64_t row = 0; row < batch; ++row)
                add_to(gradients_.row(*tensor, 0), gradient_of(row), size);
    }
    thread_.meet();
}

} // namespace rnnc::cpu
