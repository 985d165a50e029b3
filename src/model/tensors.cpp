#include "model/tensors.hpp"

#include "base/error.hpp"
#include "model/constants.hpp"

#include <algorithm>

namespace rnnc {
namespace {

auto key_of(const Tensor &tensor) {
    return std::tuple(tensor.layer, tensor.direction_index, tensor.role);
}

void check_same_direction(const Model &given, const Model &planned, int layer, int side) {
    const std::string place =
        concat(planned.structure().mention(layer), ", direction_index ", side);
    // An activation's key comes before those of its parameters.
    for (const int32_t key : planned.option_keys(layer, side))
        if (given.option(layer, side, key) != planned.option(layer, side, key))
            fail(RNN_INVALID_ARGUMENT, "the ", constant_name(key), " of ", place, ", is ",
                 given.option(layer, side, key), " in the model, but ",
                 planned.option(layer, side, key), " in the plan");
    for (const int32_t constant : constants_of(Family::role)) {
        const auto role = static_cast<Role>(constant);
        const bool is_planned = planned.parameters(layer, side).has(role);
        if (given.parameters(layer, side).has(role) != is_planned)
            fail(RNN_INVALID_ARGUMENT, place, ", has ", name_of(role), " in the ",
                 is_planned ? "plan, but not in the model" : "model, but not in the plan");
    }
}

} // namespace

Tensors::Tensors(const Model &model) {
    const std::vector<Layer> &layers = model.structure().layers;
    for (int layer = 0; layer < std::ssize(layers); ++layer) {
        for (int side = 0; side < layers[layer].direction_count(); ++side) {
            for (const auto &[role, weights] : model.parameters(layer, side).weights) {
                const WeightShape shape = layers[layer].weight_shape(role);
                const int64_t columns = shape.is_matrix ? shape.columns : shape.rows;
                list_.push_back(
                    {layer, side, role, shape.count() / columns, columns, element_count_});
                element_count_ += shape.count();
            }
        }
    }
}

std::optional<size_t> Tensors::find(int layer, int direction_index, Role role) const {
    const auto wanted = std::tuple(layer, direction_index, role);
    const auto found = std::ranges::lower_bound(list_, wanted, {}, key_of);
    if (found == list_.end() || key_of(*found) != wanted) return std::nullopt;
    return found - list_.begin();
}

void check_same_design(const Model &given, const Model &planned) {
    const std::vector<Layer> &theirs = given.structure().layers;
    const std::vector<Layer> &ours = planned.structure().layers;
    if (theirs.size() != ours.size())
        fail(RNN_INVALID_ARGUMENT, "the model has ", counted(std::ssize(theirs), "layer"),
             ", but the plan has ", ours.size());
    for (int layer = 0; layer < std::ssize(ours); ++layer) {
        if (theirs[layer] != ours[layer])
            fail(RNN_INVALID_ARGUMENT, "layer ", layer, " is ", theirs[layer].describe(),
                 " in the model, but ", ours[layer].describe(), " in the plan");
        for (int side = 0; side < ours[layer].direction_count(); ++side)
            check_same_direction(given, planned, layer, side);
    }
}

} // namespace rnnc
