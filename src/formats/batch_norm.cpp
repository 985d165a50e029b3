#include "formats/batch_norm.hpp"

#include "base/sizes.hpp"

#include <algorithm>
#include <cmath>

namespace rnnc {
namespace {

// A vector that was never set is given its neutral values first.
std::span<float> weights_to_change(Model &model, int layer, int direction_index, Role role) {
    if (!model.parameters(layer, direction_index).has(role))
        model.take_weights(layer, direction_index, role, Convention::pytorch,
                           std::vector(model.structure().layer(layer).weight_shape(role).count(),
                                       neutral_value(role)));
    return model.weights_in_place(layer, direction_index, role);
}

} // namespace

BatchNorm::BatchNorm(const TorchModule &module, const TorchTensors &tensors, double epsilon)
    : means_(tensors.read(module.key("running_mean"))) {
    const auto read_or = [&](const char *parameter, float absent) {
        const std::string key = module.key(parameter);
        return tensors.has(key) ? tensors.read(key) : std::vector(means_.size(), absent);
    };
    const std::vector<float> variances = tensors.read(module.key("running_var"));
    const std::vector<float> weights = read_or("weight", 1);
    biases_ = read_or("bias", 0);
    for (size_t unit = 0; unit < means_.size(); ++unit) {
        const double deviation = std::sqrt(variances[unit] + epsilon);
        if (!(deviation > 0))
            fail(RNN_BAD_FILE, "tensor ", in_quotes(module.key("running_var")), " holds ",
                 variances[unit], "; with the epsilon of ", epsilon, " it must be above 0");
        scales_.push_back(weights[unit] / deviation);
        has_large_mean_ |= std::abs(means_[unit]) > 16 * deviation;
    }
}

bool BatchNorm::fold_into_last_layer(Model &model) const {
    const int layer = static_cast<int>(model.structure().layers.size()) - 1;
    if (layer < 0) return false;
    const auto normalize = [&](std::span<float> rows) {
        for (size_t at = 0; at < rows.size(); ++at) {
            const size_t unit = at % means_.size();
            rows[at] = static_cast<float>((double{rows[at]} - means_[unit]) * scales_[unit] +
                                          biases_[unit]);
        }
    };
    const LayerKind kind = model.structure().layer(layer).kind();
    if (kind == LayerKind::embedding) {
        normalize(weights_to_change(model, layer, 0, Role::embedding_weights));
        return true;
    }
    const bool is_linear = kind == LayerKind::dense;
    if (kind != LayerKind::normalization &&
        ((!is_linear && kind != LayerKind::scaling) ||
         model.parameters(layer, 0).options.output.kind != ActivationKind::identity))
        return false;
    normalize(weights_to_change(model, layer, 0,
                                is_linear ? Role::input_bias : Role::normalization_bias));
    const std::span<float> weights = weights_to_change(
        model, layer, 0, is_linear ? Role::input_weights : Role::normalization_weights);
    for (int64_t unit = 0; unit < std::ssize(scales_); ++unit)
        for (float &weight : share_of(weights, unit, std::ssize(scales_)))
            weight = static_cast<float>(weight * scales_[unit]);
    return true;
}

void BatchNorm::fold_into_inputs(Model &model, int layer) const {
    for (int direction = 0; direction < model.structure().layer(layer).direction_count();
         ++direction) {
        const std::span<float> biases =
            weights_to_change(model, layer, direction, Role::input_bias);
        const std::span<float> weights =
            weights_to_change(model, layer, direction, Role::input_weights);
        for (size_t row = 0; row < biases.size(); ++row) {
            double bias = biases[row];
            for (size_t unit = 0; unit < scales_.size(); ++unit) {
                float &weight = weights[row * scales_.size() + unit];
                bias += weight * (biases_[unit] - means_[unit] * scales_[unit]);
                weight = static_cast<float>(weight * scales_[unit]);
            }
            biases[row] = static_cast<float>(bias);
        }
    }
}

void BatchNorm::add_as_layer(Model &model) const {
    model.add_scaling(ActivationKind::identity);
    fold_into_last_layer(model);
}

void BatchNorm::subtract_large_means(Model &model) {
    if (!has_large_mean_) return;
    const int layer = model.add_scaling(ActivationKind::identity);
    std::ranges::transform(means_,
                           weights_to_change(model, layer, 0, Role::normalization_bias).begin(),
                           std::negate());
    std::ranges::fill(means_, 0);
}

} // namespace rnnc
