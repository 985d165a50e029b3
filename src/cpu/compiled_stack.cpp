#include "cpu/compiled_stack.hpp"

#include "cpu/lowering.hpp"

namespace rnnc::cpu {
namespace {

RowPass row_pass_of(const Model &model, int index, int64_t lanes) {
    const Layer &layer = model.structure().layers[index];
    if (layer.direction_count() == 2) {
        if (model.structure().feeds_towers(index)) return RowPass::none;
        if (layer.direction == Direction::sum) return RowPass::add_directions;
        return layer.direction_size() % lanes == 0 ? RowPass::none : RowPass::close_gap;
    }
    switch (model.parameters(index, 0).options.output.kind) {
    case ActivationKind::softmax: return RowPass::softmax;
    case ActivationKind::log_softmax: return RowPass::log_softmax;
    default: return RowPass::none;
    }
}

CompiledLayer compile_layer(const Model &model, int index, Precision precision,
                            const ProductFormat &format, int64_t input_stride, KernelCache &kernels,
                            std::vector<AlignedBuffer> &packed_weights) {
    const Layer &sizes = model.structure().layers[index];
    const int64_t direction_stride = round_up(sizes.direction_size(), kernels.lanes());
    CompiledLayer layer{.sizes = sizes,
                        .precision = precision,
                        .format = format,
                        .cell_offset = round_up(sizes.state_size(State::hidden), cache_line_floats),
                        .row_pass = row_pass_of(model, index, kernels.lanes())};
    layer.strides[input_buffer] = input_stride;
    layer.strides[attention_buffer] = 1;
    layer.strides[output_buffer] = direction_stride * sizes.direction_count();
    layer.strides[last_state_buffer] = layer.strides[next_state_buffer] =
        layer.cell_offset + round_up(sizes.state_size(State::cell), cache_line_floats);

    std::vector<Step> steps;
    for (int side = 0; side < sizes.direction_count(); ++side)
        make_room_for(steps.emplace_back(model.record_step(
                          index, side, format.data ? Pass::quantized : Pass::forward)),
                      layer);

    for (int side = 0; side < sizes.direction_count(); ++side) {
        CompiledDirection direction{.stages = {},
                                    .reverse = sizes.runs_in_reverse(side),
                                    .input_offset = sizes.towers ? side * input_stride / 2 : 0,
                                    .output_offset = side * direction_stride,
                                    .initial_state =
                                        std::vector<float>(layer.strides[last_state_buffer])};
        for (auto &[stage, packer] :
             compile_step(steps[side], layer, model.parameters(index, side), kernels)) {
            stage.weights = packed_weights.emplace_back(packer.size()).data();
            packer.pack(stage.weights, {0, stage.vector_count});
            layer.weight_bytes += packed_weights.back().bytes();
            direction.stages.push_back(stage);
        }
        layer.directions.push_back(std::move(direction));
    }
    return layer;
}

} // namespace

CompiledStack::CompiledStack(const Model &model, const KernelFactory &factory,
                             std::span<const Precision> precisions, bool for_training)
    : lanes(factory.lanes()), input_size(model.structure().input_size),
      output_size(model.structure().output_size()),
      forward_only(model.structure().is_forward_only()),
      first_head_layer(model.structure().first_head_layer()) {
    // Products read rows of any width, so the caller's input can serve as it is.
    const bool reads_vectors = model.structure().layers.front().kind == LayerKind::activation;
    int64_t input_stride = reads_vectors ? round_up(input_size, lanes) : input_size;
    KernelCache cache(factory);
    for (int index = 0; index < std::ssize(model.structure().layers); ++index) {
        const Precision precision = precisions[index];
        // Training leaves its sources in f32, so that its gradients are f32's.
        ProductFormat format =
            for_training ? ProductFormat{weight_type(precision)} : factory.format_for(precision);
        if (precision == Precision::static_int8) format.data = model.data_coding();
        CompiledLayer &layer = layers.emplace_back(
            compile_layer(model, index, precision, format, input_stride, cache, packed_weights));
        input_stride = layer.strides[output_buffer];
        weight_bytes += layer.weight_bytes;
        for (CompiledDirection &direction : layer.directions) {
            direction.state_offset = state_stride_sum;
            state_stride_sum += layer.strides[last_state_buffer];
        }
        for (int buffer = 0; buffer < buffer_count; ++buffer)
            widest.at(buffer) =
                std::max(widest.at(buffer), round_up(layer.strides.at(buffer), cache_line_floats));
    }
    kernels = std::move(cache).release();
    for (const auto &kernel : kernels)
        widest[encoded_buffer] = std::max(widest[encoded_buffer], kernel->encoded_stride());
    normalizations.resize(layers.size());
    copy_plain_weights(model);
}

void CompiledStack::copy_plain_weights(const Model &model) {
    const std::span<const float> table = model.parameters(0, 0).find(Role::embedding_weights);
    embedding.assign(table.begin(), table.end());
    for (int index = 0; index < std::ssize(layers); ++index) {
        if (layers[index].sizes.kind == LayerKind::normalization) {
            Normalization &own = normalizations[index];
            own.weights.resize(layers[index].sizes.unit_count);
            own.bias.resize(own.weights.size());
            model.get_weights(index, 0, Role::normalization_weights, Convention::pytorch,
                              own.weights);
            model.get_weights(index, 0, Role::normalization_bias, Convention::pytorch, own.bias);
            own.epsilon = model.parameters(index, 0).options.epsilon;
        }
        for (int side = 0; side < std::ssize(layers[index].directions); ++side) {
            const Parameters &parameters = model.parameters(index, side);
            float *state = layers[index].directions[side].initial_state.data();
            std::ranges::copy(parameters.find(Role::initial_hidden), state);
            std::ranges::copy(parameters.find(Role::initial_cell),
                              state + layers[index].cell_offset);
        }
    }
}

int64_t CompiledStack::bytes() const {
    int64_t total = weight_bytes + (std::ssize(embedding) + state_stride_sum) * float_bytes;
    for (const Normalization &each : normalizations)
        total += 2 * std::ssize(each.bias) * float_bytes;
    for (const auto &kernel : kernels) total += kernel->code_bytes();
    return total;
}

} // namespace rnnc::cpu
