#include "model/weight_table.hpp"

#include "base/error.hpp"
#include "model/constants.hpp"

#include <algorithm>

namespace rnnc {
namespace {

auto key_of(const WeightEntry &entry) {
    return std::tuple(entry.layer, entry.direction_index, entry.role);
}

void check_same_direction(const Model &given, const Model &planned, int layer,
                          int direction_index) {
    const std::string place =
        concat(planned.structure().mention(layer), ", direction_index ", direction_index);
    // An activation's key comes before those of its parameters.
    for (const int32_t key : planned.option_keys(layer, direction_index))
        if (given.option(layer, direction_index, key) !=
            planned.option(layer, direction_index, key))
            fail(RNN_INVALID_ARGUMENT, "the ", constant_name(key), " of ", place, ", is ",
                 given.option(layer, direction_index, key), " in the model, but ",
                 planned.option(layer, direction_index, key), " in the plan");
    for (const int32_t constant : constants_of(Family::role)) {
        const auto role = static_cast<Role>(constant);
        const bool is_planned = planned.parameters(layer, direction_index).has(role);
        if (given.parameters(layer, direction_index).has(role) != is_planned)
            fail(RNN_INVALID_ARGUMENT, place, ", has ", name_of(role), " in the ",
                 is_planned ? "plan, but not in the model" : "model, but not in the plan");
    }
}

} // namespace

WeightTable::WeightTable(const Model &model) {
    const std::vector<Layer> &layers = model.structure().layers;
    for (int layer = 0; layer < std::ssize(layers); ++layer) {
        for (int direction_index = 0; direction_index < layers[layer].direction_count();
             ++direction_index) {
            for (const auto &[role, weights] : model.parameters(layer, direction_index).weights) {
                const WeightShape shape = layers[layer].weight_shape(role);
                list_.push_back({layer, direction_index, role, shape, element_count_,
                                 layers[layer].op->is_trained});
                element_count_ += shape.count();
            }
        }
    }
}

std::optional<size_t> WeightTable::find(int layer, int direction_index, Role role) const {
    const auto wanted = std::tuple(layer, direction_index, role);
    const auto found = std::ranges::lower_bound(list_, wanted, {}, key_of);
    if (found == list_.end() || key_of(*found) != wanted) return std::nullopt;
    return found - list_.begin();
}

std::map<Role, int> WeightTable::entries_of(int layer, int direction_index) const {
    std::map<Role, int> entries;
    for (auto entry = std::ranges::lower_bound(list_, layer, {}, &WeightEntry::layer);
         entry != list_.end() && entry->layer == layer; ++entry)
        if (entry->direction_index == direction_index)
            entries[entry->role] = static_cast<int>(entry - list_.begin());
    return entries;
}

void check_same_design(const Model &given, const Model &planned) {
    const std::vector<Layer> &theirs = given.structure().layers;
    const std::vector<Layer> &ours = planned.structure().layers;
    if (theirs.size() != ours.size())
        fail(RNN_INVALID_ARGUMENT, "the model has ", counted(std::ssize(theirs), "layer"),
             ", but the plan has ", ours.size());
    for (int layer = 0; layer < std::ssize(ours); ++layer) {
        if (theirs[layer] != ours[layer])
            fail(RNN_INVALID_ARGUMENT, "layer ", layer, " is ", describe(theirs[layer]),
                 " in the model, but ", describe(ours[layer]), " in the plan");
        for (int direction_index = 0; direction_index < ours[layer].direction_count();
             ++direction_index)
            check_same_direction(given, planned, layer, direction_index);
    }
}

} // namespace rnnc
