#include "runtime/weight_tensors.hpp"

#include "model/constants.hpp"

#include <algorithm>

namespace rnnc {
namespace {

bool holds_codes(const Model &model, const Tensor &tensor) {
    return tensor.type() == ElementType::s8 && tensor.lacks_quantization() &&
           model.precision() == Precision::static_int8;
}

// Replaces each value with combine(it, its output channel's scale).
template <class Combine>
void apply_scales(const Model &model, const WeightsName &name, std::span<float> values,
                  Combine combine) {
    const WeightShape shape = model.structure().layers[name.layer].weight_shape(name.role);
    std::vector<float> scales(shape.all_rows());
    model.get_scales(name.layer, name.direction_index, name.role, name.convention, scales);
    const bool transposed = is_transposed(name.role, name.convention);
    for (int64_t at = 0; at < std::ssize(values); ++at)
        values[at] =
            combine(values[at], scales[transposed ? at % shape.all_rows() : at / shape.columns]);
}

} // namespace

void check_weights_shape(const char *argument, const Tensor &tensor, const Structure &structure,
                         const WeightsName &name) {
    std::vector<int64_t> shape =
        structure.checked_shape(name.layer, name.direction_index, name.role, tensor.count())
            .dimensions();
    if (is_transposed(name.role, name.convention)) std::ranges::reverse(shape);
    tensor.check_shape(argument, shape, "in that convention");
}

void set_weights(Model &model, const WeightsName &name, const Tensor &tensor) {
    check_weights_shape("weights", tensor, model.structure(), name);
    const bool codes = holds_codes(model, tensor);
    if (!codes) tensor.check_holds_numbers("weights");
    if (codes && !model.parameters(name.layer, name.direction_index).scales.contains(name.role))
        fail(RNN_INVALID_STATE, "the ", name_of(name.role), " of ",
             model.structure().mention(name.layer),
             " have no scales for these codes; call rnn_model_set_weight_scales first");
    std::vector<float> values = tensor.read_all();
    if (codes) apply_scales(model, name, values, std::divides());
    model.take_weights(name.layer, name.direction_index, name.role, name.convention,
                       std::move(values));
}

void get_weights(const Model &model, const WeightsName &name, const Tensor &tensor) {
    check_weights_shape("weights", tensor, model.structure(), name);
    const bool codes = holds_codes(model, tensor);
    if (!codes) tensor.check_holds_numbers("weights");
    std::vector<float> values(tensor.count());
    model.get_weights(name.layer, name.direction_index, name.role, name.convention, values);
    if (codes) apply_scales(model, name, values, std::multiplies());
    tensor.write_all(values);
}

} // namespace rnnc
