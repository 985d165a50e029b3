#include "cpu/training/forward_pass.hpp"

#include "cpu/normalization.hpp"
#include "cpu/row_passes.hpp"

namespace rnnc::cpu {

void ForwardPass::run() {
    load_input();
    float *finished = nullptr;
    for (int64_t index = 0; index < layer_count(); ++index) {
        thread_.meet();
        finished = tape_.input_of(index + 1);
        if (finished == nullptr) finished = scratch_.sequences[0];
        run_layer(index, tape_.is_picked(index) ? scratch_.sequences[1] : finished);
        thread_.meet();
        // A thread's share of the positions is the same in each of these, and in the output's.
        if (tape_.is_picked(index)) pick(index, scratch_.sequences[1], finished);
        if (index + 1 == layer_count() && call_.scores.exists())
            store_output(finished, call_.scores);
        run_row_pass(layer_at(index), finished,
                     thread_.share(tape_.timeline_of(index + 1).positions()));
        apply_dropout(index, finished);
    }
    store_output(finished, call_.output);
}

void ForwardPass::load_input() const {
    const int64_t size = trained_.stack.input_size;
    const int64_t stride = layer_at(0).strides[input_buffer];
    for_own_positions(tape_.sequence, [&](int64_t at, int64_t step, int64_t row) {
        const int64_t index = tape_.index_of(step, row);
        if (call_.attention != nullptr) tape_.attention()[at] = call_.attention[index];
        if (call_.input.exists()) call_.input.read(index, size, tape_.input_of(0) + at * stride);
    });
}

void ForwardPass::run_layer(int64_t index, float *output) {
    const CompiledLayer &layer = layer_at(index);
    if (layer.sizes.is_recurrent()) {
        for (int side = 0; side < layer.sizes.direction_count(); ++side)
            run_direction(index, side, output);
    } else if (layer.sizes.kind == LayerKind::embedding) {
        const int64_t size = layer.sizes.unit_count;
        for_own_positions(tape_.sequence, [&](int64_t at, auto...) {
            std::copy_n(&trained_.stack.embedding[tape_.tokens[at] * size], size,
                        output + at * layer.strides[output_buffer]);
        });
    } else if (layer.sizes.kind == LayerKind::normalization) {
        normalize(trained_.stack.normalizations[index], layer.strides, tape_.input_of(index),
                  output, thread_.share(tape_.timeline_of(index).positions()));
    } else {
        const CompiledStage &stage = layer.directions.front().stages.front();
        Buffers buffers{layer.strides};
        buffers.starts[input_buffer] = tape_.input_of(index);
        buffers.starts[temporary_buffer] = tape_.kept_by(index, 0);
        buffers.starts[output_buffer] = output;
        run_on_positions(stage, *stage.kernel, buffers, tape_.timeline_of(index).positions());
    }
}

void ForwardPass::run_direction(int64_t index, int side, float *output) {
    const CompiledLayer &layer = layer_at(index);
    const CompiledDirection &direction = layer.directions[side];
    const StateCopies states = forward_states(index);
    const Range rows = thread_.share(call_.batch);
    for (int64_t row = rows.first; row < rows.last; ++row)
        for (const int copy : {0, 1})
            std::copy_n(states_.row(direction, tape_.caller_rows[row]), states.stride,
                        states.row(copy, row));
    thread_.meet();

    const std::array whole{tape_.sequence.whole()};
    const std::span<const Segment> segments = trained_.recomputes || hoists(index)
                                                  ? tape_.sequence.segments()
                                                  : std::span<const Segment>(whole);
    for (size_t taken = 0; taken < segments.size(); ++taken) {
        const Segment &segment = segments[direction.reverse ? segments.size() - 1 - taken : taken];
        const int64_t first = segment.positions.first;
        if (trained_.recomputes) save_checkpoint(index, side, segment);
        run_forward_steps(index, side, segment,
                          trained_.recomputes ? scratch_.kept
                                              : tape_.kept_by(index, side) +
                                                    first * layer.strides[temporary_buffer],
                          output + first * layer.strides[output_buffer]);
    }

    for (int64_t row = rows.first; row < rows.last; ++row)
        std::copy_n(states.row(direction.reverse ? 0 : tape_.lengths[row], row), states.stride,
                    states_.row(direction, tape_.caller_rows[row]));
}

void ForwardPass::save_checkpoint(int64_t index, int side, const Segment &segment) {
    const StateCopies states = forward_states(index);
    const bool reverse = layer_at(index).directions[side].reverse;
    const Range rows = thread_.share(tape_.sequence.rows_at(segment.steps.first));
    std::copy_n(states.row(reverse ? segment.steps.last : segment.steps.first, rows.first),
                rows.size() * states.stride,
                tape_.kept_by(index, side) + (segment.checkpoint_row + rows.first) * states.stride);
    thread_.meet();
}

void ForwardPass::pick(int64_t index, const float *output, float *picked) const {
    const CompiledLayer &layer = layer_at(index);
    const int64_t stride = layer.strides[output_buffer];
    for_own_positions(tape_.timeline_of(index + 1), [&](int64_t row, auto...) {
        if (call_.result == Result::last_step) {
            const int64_t position = tape_.sequence.start_of(tape_.lengths[row] - 1) + row;
            std::copy_n(output + position * stride, stride, picked + row * stride);
            return;
        }
        for (const CompiledDirection &direction : layer.directions)
            std::copy_n(states_.row(direction, tape_.caller_rows[row]),
                        layer.sizes.direction_size(),
                        picked + row * stride + direction.output_offset);
    });
}

void ForwardPass::store_output(const float *output, OutputRows to) const {
    const int64_t size = trained_.stack.output_size;
    const int64_t stride = trained_.layers.back().recording.strides[output_buffer];
    const Timeline &timeline = tape_.timeline_of(layer_count());
    for_own_positions(timeline, [&](int64_t at, int64_t step, int64_t row) {
        to.write(tape_.output_index_of(step, row), size, output + at * stride);
    });
    for (int64_t step = thread_.index; step < call_.output_steps(); step += thread_.count)
        for (int64_t row = timeline.rows_at(step); row < call_.batch; ++row)
            to.write_zeros(tape_.output_index_of(step, row), size);
}

} // namespace rnnc::cpu
