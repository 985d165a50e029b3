// The part of BackwardPass that turns a segment's deltas into the gradients of the weights, the
// input and the attention. All are independent, so they make one phase.
#include "cpu/scratch.hpp"
#include "cpu/training/backward_pass.hpp"

#include <numeric>

namespace rnnc::cpu {

void BackwardPass::take_products(int64_t index, int side, const Segment &segment,
                                 const Buffers &buffers) {
    const BackwardDirection &backward = trained_.layers[index].backward[side];
    const int64_t positions = segment.positions.size();
    if (index > 0 || call_.input_gradient.exists())
        run_on_positions(backward.input_gradient, *backward.input_gradient.kernel, buffers,
                         positions);

    Buffers forward{layer_at(index).strides};
    forward.starts[input_buffer] =
        tape_.input_of(index) + segment.positions.first * forward.strides[input_buffer];
    forward.starts[temporary_buffer] = buffers.starts[kept_buffer];
    for (const GradientProduct &product : backward.products) {
        // Each task reads all of the source, so it takes many rows, unless threads would go idle.
        constexpr int64_t least_rows = 12;
        const int64_t rows = product.rows.size();
        const int64_t tasks =
            std::max(divide_up(rows, max_group_rows), std::min(thread_.count, rows / least_rows));
        for (int64_t task = 0; task < tasks; ++task)
            if (thread_.claims_next_task())
                add_to_gradient(product, share_of(rows, task, tasks), forward, buffers, positions);
    }
    if (backward.attention_offset)
        add_to_attention_gradient(index, segment, scratch_.deltas + *backward.attention_offset,
                                  backward.strides[delta_buffer]);
}

void BackwardPass::add_to_gradient(const GradientProduct &product, Range rows,
                                   const Buffers &forward, const Buffers &backward,
                                   int64_t positions) const {
    float one = 1;
    Sweep sweep{.rows = rows.size(), .vectors = {0, product.vector_count}};
    sweep.buffers[zeros_buffer] = trained_.zeros.data();
    sweep.buffers[total_buffer] = gradients_.row(product.tensor, product.rows.first + rows.first);
    // A segment ends with a whole step, so it may pass the best depth by a little.
    const int64_t parts = divide_up(positions, best_sweep_depth * 5 / 4);
    for (int64_t part = 0; part < parts; ++part) {
        const Range share = share_of(positions, part, parts);
        float *deltas = backward.sweep_at(share.first).buffers[delta_buffer] + product.delta_offset;
        sweep.depth = share.size();
        sweep.buffers[left_buffer] = product.source ? deltas + rows.first : &one;
        sweep.buffers[right_buffer] =
            product.source ? forward.sweep_at(share.first).buffers.at(product.source->buffer) +
                                 product.source->offset
                           : deltas;
        product.kernel->run(sweep);
    }
}

void BackwardPass::add_to_attention_gradient(int64_t index, const Segment &segment,
                                             const float *parts, int64_t stride) const {
    const int64_t first = segment.positions.first;
    const Range share = thread_.share(segment.positions.size());
    tape_.sequence.for_each_position(
        {first + share.first, first + share.last}, [&](int64_t at, int64_t step, int64_t row) {
            const float *units = parts + (at - first) * stride;
            found_.attention[tape_.index_of(step, row)] +=
                std::reduce(units, units + layer_at(index).sizes.unit_count);
        });
}

} // namespace rnnc::cpu
