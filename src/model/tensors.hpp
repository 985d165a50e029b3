// The weights that are set in a model, which are those that training changes, as one list: by
// layer, then direction, then role. Flat gradients and an optimizer's moments follow this order.
#pragma once

#include "model/model.hpp"

namespace rnnc {

struct Tensor {
    int layer;
    int direction_index;
    Role role;
    // A matrix has a row for each unit of each gate, and a vector a row for each gate.
    int64_t rows;
    int64_t columns;
    int64_t offset; // the counts of all before it
};

class Tensors {
public:
    explicit Tensors(const Model &model);

    const std::vector<Tensor> &list() const { return list_; }
    int64_t element_count() const { return element_count_; }
    std::optional<size_t> find(int layer, int direction_index, Role role) const;

private:
    std::vector<Tensor> list_;
    int64_t element_count_ = 0;
};

// Refuses a model that differs from the plan's in anything but its weights' values and metadata.
void check_same_design(const Model &given, const Model &planned);

} // namespace rnnc
