// In eval mode a batch normalization only scales and shifts each unit. That goes into the weights
// of a neighbour, where it costs nothing, or else becomes a scaling layer.
#pragma once

#include "formats/torch_module.hpp"

namespace rnnc {

class BatchNorm {
public:
    BatchNorm(const TorchModule &module, const TorchTensors &tensors, double epsilon);

    // False if the model's last layer cannot take it: none but a dense or scaling one without an
    // activation, a normalization or an embedding can.
    bool fold_into_last_layer(Model &model) const;
    // For a dense or recurrent layer that has its weights.
    void fold_into_inputs(Model &model, int layer) const;
    void add_as_layer(Model &model) const;

    // A model's raw inputs may lie far from zero, as a year or an air pressure does. Folding their
    // mean into a bias would then cancel most of f32's digits, so a layer subtracts it first.
    void subtract_large_means(Model &model);

private:
    // Each unit is (x - mean) * scale + bias.
    std::vector<float> means_;
    std::vector<double> scales_;
    std::vector<float> biases_;
    bool has_large_mean_ = false;
};

} // namespace rnnc
