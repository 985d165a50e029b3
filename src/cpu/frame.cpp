#include "cpu/frame.hpp"

#include "cpu/normalization.hpp"
#include "cpu/row_passes.hpp"

namespace rnnc::cpu {

void run_frame(const Call &call, const CompiledStack &stack, const TeamScratch &scratch,
               States &states) {
    // No kernel stores to its input or its attention.
    auto *input = const_cast<float *>(call.input.plain());
    Sweep sweep{.rows = call.batch, .vectors = {}, .backward = states.is_odd(0)};
    sweep.buffers[attention_buffer] = const_cast<float *>(call.attention);
    sweep.buffers[temporary_buffer] = scratch.temporaries[0];
    sweep.buffers[encoded_buffer] = scratch.encoded;
    for (const CompiledLayer &layer : stack.layers) {
        float *output = scratch.sequence_other_than(input);
        if (layer.sizes.kind == LayerKind::normalization)
            normalize(stack.normalizations[&layer - stack.layers.data()], layer.strides, input,
                      output, {0, call.batch});
        for (const CompiledDirection &direction : layer.directions) {
            sweep.buffers[input_buffer] = input + direction.input_offset;
            sweep.buffers[output_buffer] = output + direction.output_offset;
            sweep.buffers[last_state_buffer] = states.row(direction, 0);
            sweep.buffers[next_state_buffer] = states.row(direction, 0, 1);
            for (const CompiledStage &stage : direction.stages) {
                sweep.buffers[weight_buffer] = stage.weights;
                sweep.vectors.last = stage.vector_count;
                stage.kernel->run(sweep);
            }
        }
        if (layer.row_pass != RowPass::none) run_row_pass(layer, output, {0, call.batch});
        input = output;
    }
    const int64_t stride = stack.layers.back().strides[output_buffer];
    for (int64_t row = 0; row < call.batch; ++row)
        call.output.write(row, stack.output_size, input + row * stride);
    states.advance(1);
}

} // namespace rnnc::cpu
