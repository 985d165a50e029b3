#include "cpu/training/backward_pass.hpp"

#include "cpu/normalization.hpp"
#include "cpu/row_passes.hpp"

namespace rnnc::cpu {

void BackwardPass::run() {
    if (!call_.accumulates) gradients_.clear(thread_);
    load_output_gradient();
    for (int64_t index = layer_count() - 1; index >= 0; --index) {
        const CompiledLayer &layer = layer_at(index);
        apply_dropout(index, above_);
        undo_row_pass(layer, above_, tape_.input_of(index + 1),
                      thread_.share(tape_.timeline_of(index + 1).positions()));
        if (tape_.is_picked(index)) unpick(index);
        thread_.meet();
        if (layer.sizes.kind == LayerKind::embedding) return scatter_to_embedding();
        if (layer.sizes.kind == LayerKind::normalization)
            undo_normalization(index);
        else
            for (int side = 0; side < layer.sizes.direction_count(); ++side)
                run_direction(index, side);
        std::swap(above_, below_);
    }
    if (call_.input_gradient.exists()) store_input_gradient();
}

void BackwardPass::load_output_gradient() const {
    const int64_t size = trained_.stack.output_size;
    const int64_t stride = trained_.layers.back().recording.strides[output_buffer];
    for_own_positions(tape_.timeline_of(layer_count()), [&](int64_t at, int64_t step, int64_t row) {
        call_.output_gradient.read(tape_.output_index_of(step, row), size, above_ + at * stride);
    });
}

// The gradient of final states waits in scratch, to join the one that the caller set.
void BackwardPass::unpick(int64_t index) {
    const int64_t stride = layer_at(index).strides[output_buffer];
    const Range rows = thread_.share(tape_.timeline_of(index + 1).positions());
    std::copy_n(above_ + rows.first * stride, rows.size() * stride,
                scratch_.picked + rows.first * stride);
    thread_.meet();
    for_own_positions(tape_.sequence, [&](int64_t at, int64_t step, int64_t row) {
        if (tape_.sizes.result == Result::last_step && step == tape_.lengths[row] - 1)
            std::copy_n(scratch_.picked + row * stride, stride, above_ + at * stride);
        else
            std::fill_n(above_ + at * stride, stride, 0.0F);
    });
}

// Each token belongs to one thread, which adds its positions in order.
void BackwardPass::scatter_to_embedding() const {
    const CompiledLayer &layer = layer_at(0);
    constexpr size_t table = 0; // the first layer's only tensor
    for (int64_t at = 0; at < tape_.sequence.positions(); ++at) {
        if (tape_.tokens[at] % thread_.count != thread_.index) continue;
        float *total = gradients_.row(table, tape_.tokens[at]);
        std::transform(total, total + layer.sizes.unit_count,
                       above_ + at * layer.strides[output_buffer], total, std::plus());
    }
}

// Each unit belongs to one thread, which adds its positions in order.
void BackwardPass::undo_normalization(int64_t index) {
    const RowStrides &strides = layer_at(index).strides;
    const int64_t positions = tape_.timeline_of(index).positions();
    const auto add_rows_to = [&](Role role) {
        if (const auto tensor = trained_.tensors.find(static_cast<int>(index), 0, role))
            add_rows(above_, strides[output_buffer], positions,
                     thread_.share(layer_at(index).sizes.unit_count), gradients_.row(*tensor, 0));
        thread_.meet();
    };
    add_rows_to(Role::normalization_bias);
    undo_normalize(trained_.stack.normalizations[index], strides, tape_.input_of(index), above_,
                   below_, thread_.share(positions));
    thread_.meet();
    add_rows_to(Role::normalization_weights);
}

void BackwardPass::run_direction(int64_t index, int side) {
    const CompiledLayer &layer = layer_at(index);
    if (layer.sizes.is_recurrent()) {
        load_final_gradients(index, side);
        thread_.meet();
    }
    const std::vector<Segment> &segments = tape_.timeline_of(index).segments();
    for (size_t taken = 0; taken < segments.size(); ++taken)
        run_segment(index, side,
                    segments[layer.directions[side].reverse ? taken : segments.size() - 1 - taken]);
    if (layer.sizes.is_recurrent()) store_initial_gradients(index, side);
}

void BackwardPass::run_segment(int64_t index, int side, const Segment &segment) {
    const CompiledLayer &layer = layer_at(index);
    const CompiledDirection &direction = layer.directions[side];
    const BackwardDirection &backward = trained_.layers[index].backward[side];
    const bool recomputes = trained_.recomputes && layer.sizes.is_recurrent();
    if (recomputes) recompute(index, side, segment);

    Buffers buffers{backward.strides};
    buffers.starts[output_gradient_buffer] = above_ + direction.output_offset;
    buffers.starts[input_gradient_buffer] = below_ + direction.input_offset;
    if (layer.sizes.is_recurrent()) buffers.starts[attention_buffer] = tape_.attention();
    if (!recomputes) buffers.starts[kept_buffer] = tape_.kept_by(index, side);
    buffers.starts = buffers.sweep_at(segment.positions.first).buffers;
    if (recomputes) buffers.starts[kept_buffer] = scratch_.kept;
    buffers.starts[delta_buffer] = scratch_.deltas;

    if (layer.sizes.is_recurrent()) {
        run_steps(index, {backward.stages, !direction.reverse, false, gradient_states(index, side)},
                  buffers, segment);
    } else {
        const CompiledStage &stage = backward.stages.front();
        run_on_positions(stage, *stage.kernel, buffers, segment.positions.size());
        thread_.meet();
    }
    take_products(index, side, segment, buffers);
    thread_.meet();
}

void BackwardPass::recompute(int64_t index, int side, const Segment &segment) {
    const StateCopies states = forward_states(index);
    const Range rows = thread_.share(tape_.sequence.rows_at(segment.steps.first));
    for (const int copy : {0, 1})
        std::copy_n(tape_.kept_by(index, side) +
                        (segment.checkpoint_row + rows.first) * states.stride,
                    rows.size() * states.stride, states.row(copy, rows.first));
    thread_.meet();
    run_forward_steps(index, side, segment, scratch_.kept, scratch_.output);
}

void BackwardPass::store_input_gradient() const {
    const int64_t size = trained_.stack.input_size;
    const int64_t stride = layer_at(0).strides[input_buffer];
    for_own_positions(tape_.sequence, [&](int64_t at, int64_t step, int64_t row) {
        call_.input_gradient.write(tape_.index_of(step, row), size, above_ + at * stride);
    });
    for (int64_t step = thread_.index; step < tape_.sizes.steps; step += thread_.count)
        for (int64_t row = tape_.sequence.rows_at(step); row < tape_.sizes.batch; ++row)
            call_.input_gradient.write_zeros(tape_.index_of(step, row), size);
}

} // namespace rnnc::cpu
