#include "formats/onnx/draft.hpp"

#include "os/file.hpp"

#include <algorithm>
#include <cfloat>

namespace rnnc::onnx {
namespace {

float as_f32(double value) {
    if (std::isfinite(value) && std::abs(value) > FLT_MAX)
        fail(RNN_UNSUPPORTED, "it makes a weight of ", value, ", too large for f32");
    return static_cast<float>(value);
}

int add_to(Model &model, const LayerDraft &layer) {
    switch (layer.kind) {
    case LayerKind::recurrent:
        return model.add_recurrent(layer.cell, layer.unit_count, 0, layer.direction);
    case LayerKind::dense: return model.add_dense(layer.unit_count, ActivationKind::identity);
    case LayerKind::activation: return model.add_activation(ActivationKind::identity);
    case LayerKind::scaling: return model.add_scaling();
    case LayerKind::embedding: return model.add_embedding(layer.input_size, layer.unit_count);
    default: return model.add_normalization(1); // its options follow
    }
}

} // namespace

void Drafts::add(LayerDraft layer) {
    check_size("the number of layers", std::ssize(layers_) + 1, 1, max_layers);
    check_size("the layer's width", layer.unit_count, 1, max_width);
    layers_.push_back(std::move(layer));
}

void Drafts::add_activation(const Activation &activation, int64_t width) {
    if (!ends_linearly()) add({LayerKind::activation, width, width});
    graph::add_activation(layers_.back().options, 0, RNN_LAYER_OUTPUT_ACTIVATION, activation);
}

bool Drafts::has_recurrent_layer() const {
    return std::ranges::count(layers_, LayerKind::recurrent, &LayerDraft::kind) != 0;
}

bool Drafts::ends_linearly() const {
    return !layers_.empty() && last().options.empty() &&
           (last().kind == LayerKind::dense || last().kind == LayerKind::scaling);
}

bool Drafts::can_fold() const {
    if (layers_.empty()) return false;
    if (last().kind == LayerKind::normalization) return true;
    // In (x - mean) / deviation the difference is exact, and x / deviation - that would not be.
    const auto is_zero = [](float value) { return value == 0; };
    return ends_linearly() &&
           (last().kind == LayerKind::dense ||
            std::ranges::all_of(last().weights.at(Role::normalization_bias), is_zero));
}

void Drafts::fold(const Formula::Affine &affine) {
    LayerDraft &layer = layers_.back();
    const bool is_dense = layer.kind == LayerKind::dense;
    auto &weights = layer.weights[is_dense ? Role::input_weights : Role::normalization_weights];
    auto &bias = layer.weights[is_dense ? Role::input_bias : Role::normalization_bias];
    if (!is_dense) weights.resize(layer.unit_count, 1);
    bias.resize(layer.unit_count);
    const bool scales = affine.scale != Factors{1};
    if (scales) budget_.spend(std::ssize(weights));
    for (int64_t unit = 0; unit < layer.unit_count; ++unit) {
        const double scale = affine.scale[unit % affine.scale.size()];
        bias[unit] = as_f32(bias[unit] * scale + affine.shift[unit % affine.shift.size()]);
        if (!scales) continue;
        for (float &weight : share_of(std::span(weights), unit, layer.unit_count))
            weight = as_f32(weight * scale);
    }
}

void Drafts::add_affine(const Formula::Affine &affine, int64_t width) {
    const auto &[scale, shift, epsilon] = affine;
    if (epsilon)
        add({.kind = LayerKind::normalization,
             .input_size = width,
             .unit_count = width,
             .options = {{0, RNN_LAYER_EPSILON, *epsilon}}});
    if (can_fold()) return fold(affine);
    if (scale.size() == 1 && shift.size() == 1) {
        Activation activation(ActivationKind::affine);
        activation.alpha = as_f32(scale.front());
        activation.beta = as_f32(shift.front());
        if (activation.alpha != 1 || activation.beta != 0) add_activation(activation, width);
        return;
    }
    add({LayerKind::scaling, width, width});
    fold(affine);
}

bool Drafts::take_logarithm() {
    if (layers_.empty() || last().options.empty()) return false;
    graph::LayerOption &option = layers_.back().options.back();
    if (option.key != RNN_LAYER_OUTPUT_ACTIVATION || option.value != double{RNN_SOFTMAX})
        return false;
    option.value = RNN_LOG_SOFTMAX;
    return true;
}

Model Drafts::finish() && {
    return blame_file("its layers", [&] { return build(); });
}

Model Drafts::build() {
    const LayerDraft &first = layers_.front();
    Model model(first.kind == LayerKind::embedding ? 1 : first.input_size);
    for (LayerDraft &layer : layers_) {
        const int index = add_to(model, layer);
        for (const auto &[direction_index, key, value] : layer.options)
            model.set_option(index, direction_index, key, value);
        for (LayerDraft::Part &part : layer.parts) {
            Symbolic owner = std::move(part.owner); // freed once its last part is in the model
            if (part.numbers.size() == owner.numbers().size())
                model.take_weights(index, part.direction_index, part.role, Convention::onnx,
                                   std::move(owner).take_numbers());
            else
                model.set_weights(index, part.direction_index, part.role, Convention::onnx,
                                  part.numbers);
        }
        for (auto &[role, weights] : layer.weights)
            model.take_weights(index, 0, role, Convention::onnx, std::move(weights));
    }
    return model;
}

} // namespace rnnc::onnx
