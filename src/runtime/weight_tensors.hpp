// A model's weights, to and from tensors of any type.
#pragma once

#include "model/model.hpp"
#include "runtime/tensor.hpp"

namespace rnnc {

struct WeightsName {
    int layer;
    int direction_index;
    Role role;
    Convention convention;
};

void check_weights_shape(const char *argument, const Tensor &tensor, const Structure &structure,
                         const WeightsName &name);

// An s8 tensor without a scale of its own holds static int8's codes.
void set_weights(Model &model, const WeightsName &name, const Tensor &tensor);
void get_weights(const Model &model, const WeightsName &name, const Tensor &tensor);

} // namespace rnnc
