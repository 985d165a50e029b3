// A model's weights as one list. Flat gradients and an optimizer's moments follow its order. A
// chain has those that are set, by layer, then direction, then role. A graph that is no chain has
// its floating-point initializers, each as one vector of no layer.
#pragma once

#include "model/model.hpp"

namespace rnnc {

class WeightTable {
public:
    explicit WeightTable(const Model &model);

    const std::vector<WeightEntry> &list() const { return list_; }
    int64_t element_count() const { return element_count_; }
    std::optional<size_t> find(int layer, int direction_index, Role role) const;
    std::map<Role, int> entries_of(int layer, int direction_index) const;

    // These are for each entry too.
    struct Named {
        std::string name;
        graph::Shape shape;
        std::span<const float> values; // as long as the model does not change
    };
    const std::vector<Named> &named() const { return named_; }
    // Refuses a name that none has.
    size_t index_of(std::string_view name) const;

private:
    void add(const Model &model, WeightEntry entry, Named named);

    std::vector<WeightEntry> list_;
    std::vector<Named> named_;
    int64_t element_count_ = 0;
};

// "layers.0.1.input_weights", as in a saved model
std::string name_of_weights(int layer, int direction_index, Role role);

// Refuses a model that differs from the plan's in anything but its weights' values and metadata.
void check_same_design(const Model &given, const Model &planned);

} // namespace rnnc
