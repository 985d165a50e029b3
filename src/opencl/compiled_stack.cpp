#include "opencl/compiled_stack.hpp"

namespace rnnc::opencl {
namespace {

// Each direction takes `size_of` it, after the one before.
template <class SizeOf>
void share_rows(std::vector<DirectionLayout> &directions, Columns DirectionLayout::*columns,
                SizeOf size_of) {
    int64_t width = 0;
    for (DirectionLayout &direction : directions)
        (direction.*columns).offset = width, width += size_of(direction);
    for (DirectionLayout &direction : directions) (direction.*columns).stride = width;
}

std::vector<DirectionLayout> lay_out(const Model &model, int index, int64_t input_width,
                                     Pass pass) {
    const Layer &sizes = model.structure().layers[index];
    std::vector<DirectionLayout> directions;
    for (int side = 0; side < sizes.direction_count(); ++side) {
        directions.push_back({.input = {input_width, sizes.towers ? side * sizes.input_size : 0},
                              .temporaries = Temporaries(model.record_step(index, side, pass), 1)});
        if (pass == Pass::recording)
            directions.back().deltas.emplace(model.record_step(index, side, Pass::backward), sizes);
    }
    using Direction = const DirectionLayout &;
    share_rows(directions, &DirectionLayout::output,
               [&](Direction) { return sizes.direction_size(); });
    share_rows(directions, &DirectionLayout::sums,
               [&](Direction) { return sizes.weight_shape(Role::input_weights).all_rows(); });
    share_rows(directions, &DirectionLayout::kept,
               [](Direction each) { return each.temporaries.size; });
    share_rows(directions, &DirectionLayout::delta_columns,
               [](Direction each) { return each.deltas ? each.deltas->size : 0; });
    return directions;
}

RowKernels::Normalization normalization_of(const Model &model, int index, const Weights &weights) {
    const Parameters &given = model.parameters(index, 0);
    const auto offset_of = [&](Role role) {
        return given.has(role) ? weights.vector_offset(index, 0, role) : -1;
    };
    return {weights.numbers.memory(), offset_of(Role::normalization_weights),
            offset_of(Role::normalization_bias), given.options.epsilon};
}

} // namespace

CompiledStack::CompiledStack(const Queue &queue, const Model &model, Precision precision,
                             const Options &options)
    : structure(model.structure()), precision(precision), recomputes(options.recompute),
      format(format_definitions(precision, precision == Precision::static_int8 ? model.data_coding()
                                                                               : Coding{})),
      weights(queue, model, precision, options.training), copier(queue.device),
      row_kernels(queue.device), by_matrix(queue.device, weights, format),
      widest_sequence(structure.input_size) {
    for (int index = 0; index < std::ssize(structure.layers); ++index) {
        const Layer &sizes = structure.layers[index];
        const int64_t input_width =
            index == 0 ? structure.input_size : layers.back().result_width();
        CompiledLayer &layer = layers.emplace_back(CompiledLayer{
            sizes, sizes.direction == Direction::sum && !structure.feeds_towers(index)});
        if (const Activation &output = model.parameters(index, 0).options.output;
            output.needs_whole_row())
            layer.softmax = output.kind;
        if (sizes.kind == LayerKind::normalization)
            layer.normalization = normalization_of(model, index, weights);

        const auto compile = [&](Pass pass, Pass recorded) {
            if (!sizes.has_step()) return;
            std::vector<LoweredPass> sides;
            sides.reserve(sizes.direction_count());
            for (int side = 0; side < sizes.direction_count(); ++side)
                sides.push_back(lower(model.record_step(index, side, recorded), pass, sizes, index,
                                      side, layer.directions[side], weights));
            layer.passes.try_emplace(pass, queue.device, weights, format, std::move(sides),
                                     pass == Pass::backward);
        };
        const Pass forward = precision == Precision::static_int8 ? Pass::quantized : Pass::forward;
        layer.directions = lay_out(model, index, input_width, forward);
        if (layer.softmax || layer.normalization)
            row_kernels.check_width(queue.device, layer.result_width());
        compile(Pass::forward, forward);
        widest_temporaries = std::max(widest_temporaries, layer.kept_width());
        if (options.training) {
            layer.directions = lay_out(model, index, input_width, Pass::recording);
            for (const Pass pass : {Pass::recording, Pass::backward}) compile(pass, pass);
        }
        widest_sequence = std::max(widest_sequence, layer.output_width());
        widest_sums = std::max(widest_sums, layer.directions.front().sums.stride);
        widest_deltas = std::max(widest_deltas, layer.directions.front().delta_columns.stride);
        widest_kept = std::max(widest_kept, layer.kept_width());
    }
}

int64_t CompiledStack::chunk_steps(int64_t steps, int64_t batch) const {
    constexpr int64_t most_floats = 8 << 20; // in one buffer
    // A reverse direction needs all of the layer below.
    if (!structure.is_forward_only()) return steps;
    return std::min(steps, divide_up(most_floats, batch * std::max(widest_sequence, widest_sums)));
}

void CompiledStack::run_layer(const Queue &queue, int index, Pass pass, const Positions &positions,
                              const PassBuffers &buffers) const {
    const CompiledLayer &layer = layers[index];
    if (positions.count() == 0) return;
    if (layer.sizes.kind == LayerKind::embedding)
        return row_kernels.look_up(queue, layer.sizes, buffers.input,
                                   weights.numbers.view() +
                                       weights.vector_offset(index, 0, Role::embedding_weights),
                                   buffers.output, positions);
    if (layer.normalization)
        return row_kernels.normalize(queue, *layer.normalization, buffers.input, buffers.output,
                                     positions, layer.sizes.unit_count);

    const WeightShape shape = layer.sizes.weight_shape(Role::input_weights);
    for (int side = 0; shape.count() != 0 && side < layer.sizes.direction_count(); ++side) {
        const DirectionLayout &direction = layer.directions[side];
        const PackedMatrix &matrix = weights.matrix(index, side, Role::input_weights);
        by_matrix.multiply(queue, {.rows = positions.count(),
                                   .units = shape.all_rows(),
                                   .depth = shape.columns,
                                   .source = buffers.input + direction.input.offset,
                                   .source_stride = direction.input.stride,
                                   .source_step = 1,
                                   .weights = {weights.matrices.get(), matrix.by_depth},
                                   .weight_step = shape.all_rows(),
                                   .target = {buffers.sums, direction.sums.offset},
                                   .target_stride = direction.sums.stride,
                                   .packed = &matrix});
    }
    layer.passes.at(pass).run(queue, positions, buffers);
}

} // namespace rnnc::opencl
