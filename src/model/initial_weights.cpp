// The part of Model that draws the weights from which training starts.
#include "base/random.hpp"
#include "model/model.hpp"

#include <algorithm>
#include <numbers>

namespace rnnc {
namespace {

// A layer that already has weights keeps its choice of biases and peepholes.
bool is_drawn(const Layer &layer, const Parameters &parameters, Role role,
              const WeightShape &shape) {
    if (!layer.op->is_trained) return false;
    if (std::ranges::count(layer.declared.states, role, &StateShape::initial) != 0) return false;
    if (shape.is_matrix || parameters.has(role)) return true;
    return role != Role::peephole_weights && !parameters.has(Role::input_weights) &&
           !parameters.has(Role::normalization_weights);
}

double standard_normal(uint64_t key, uint64_t index) {
    return std::sqrt(-2 * std::log(random_fraction(key, 2 * index))) *
           std::cos(2 * std::numbers::pi * random_fraction(key, 2 * index + 1));
}

std::vector<float> draw(const Layer &layer, Role role, int64_t count, uint64_t key) {
    const double bound =
        1 / std::sqrt(layer.is_recurrent() ? layer.unit_count
                                           : layer.weight_shape(Role::input_weights).columns);
    std::vector<float> weights(count, neutral_value(role));
    if (neutral_value(role) == 1 || role == Role::normalization_bias) return weights;
    const CellSizes sizes = layer.cell_sizes();
    const auto own = layer.is_recurrent() ? layer.cell->first_weight : nullptr;
    for (int64_t index = 0; index < count; ++index) {
        const double random = random_fraction(key, index);
        const double usual = layer.kind() == LayerKind::embedding ? standard_normal(key, index)
                                                                  : bound * (2 * random - 1);
        weights[index] = static_cast<float>(
            own != nullptr ? own(sizes, role, index, random).value_or(usual) : usual);
    }
    return weights;
}

} // namespace

void Model::initialize_weights(uint64_t seed) {
    auto drawn = parameters_; // so that running out of memory changes nothing
    for (size_t index = 0; index < drawn.size(); ++index) {
        const Layer &layer = structure_.layers[index];
        for (size_t direction_index = 0; direction_index < drawn[index].size(); ++direction_index) {
            for (const auto &[role, shape] : layer.declared.weights) {
                if (is_drawn(layer, parameters_[index][direction_index], role, shape))
                    drawn[index][direction_index].weights[role] =
                        draw(layer, role, shape.count(),
                             random_key(seed, index, direction_index, static_cast<int32_t>(role)));
            }
        }
    }
    parameters_ = std::move(drawn);
}

} // namespace rnnc
