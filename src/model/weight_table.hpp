// The weights that are set in a model, as one list: by layer, then direction, then role. Flat
// gradients and an optimizer's moments follow this order.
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

private:
    std::vector<WeightEntry> list_;
    int64_t element_count_ = 0;
};

// Refuses a model that differs from the plan's in anything but its weights' values and metadata.
void check_same_design(const Model &given, const Model &planned);

} // namespace rnnc
