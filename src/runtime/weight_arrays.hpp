// A model's weights, to and from arrays of any type.
#pragma once

#include "model/model.hpp"
#include "runtime/array.hpp"

namespace rnnc {

struct WeightsName {
    int layer;
    int direction_index;
    Role role;
    Convention convention;
};

void check_weights_shape(const char *argument, const Array &array, const Structure &structure,
                         const WeightsName &name);

// An s8 array without a scale of its own holds static int8's codes.
void set_weights(Model &model, const WeightsName &name, const Array &array);
void get_weights(const Model &model, const WeightsName &name, const Array &array);

} // namespace rnnc
