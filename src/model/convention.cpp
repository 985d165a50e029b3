#include "model/convention.hpp"

#include <algorithm>

namespace rnnc {
namespace {

const GateOrder &block_order(const Layer &layer, Role role, Convention convention) {
    if (layer.weight_shape(role).blocks == 1) return same_order;
    if (role == Role::peephole_weights)
        return convention == Convention::onnx ? layer.cell->onnx_peephole_order : same_order;
    if (convention == Convention::onnx) return layer.cell->onnx_order;
    return convention == Convention::pytorch ? same_order : layer.cell->onednn_order;
}

// Calls visit(our index, their index) for every element.
template <class Visit>
void pair_elements(const Layer &layer, Role role, Convention convention, Visit visit) {
    const WeightShape shape = layer.weight_shape(role);
    const bool transposed = is_transposed(role, convention);
    const int64_t all_rows = shape.all_rows();
    for (int64_t row = 0; row < all_rows; ++row) {
        const int64_t their_row = row_in(convention, layer, role, row);
        for (int64_t column = 0; column < shape.columns; ++column)
            visit(row * shape.columns + column,
                  transposed ? column * all_rows + their_row : their_row * shape.columns + column);
    }
}

} // namespace

bool is_transposed(Role role, Convention convention) {
    return role != Role::embedding_weights &&
           (convention == Convention::keras || convention == Convention::onednn);
}

int64_t row_in(Convention convention, const Layer &layer, Role role, int64_t row) {
    const int64_t rows = layer.weight_shape(role).rows;
    return block_order(layer, role, convention).at(row / rows) * rows + row % rows;
}

bool is_own_layout(const Layer &layer, Role role, Convention convention) {
    return !is_transposed(role, convention) &&
           std::ranges::is_sorted(std::span(block_order(layer, role, convention))
                                      .first(layer.weight_shape(role).blocks));
}

void import_weights(const Layer &layer, Role role, Convention convention,
                    std::span<const float> theirs, std::span<float> ours) {
    pair_elements(layer, role, convention,
                  [&](int64_t our, int64_t their) { ours[our] = theirs[their]; });
}

void export_weights(const Layer &layer, Role role, Convention convention,
                    std::span<const float> ours, std::span<float> theirs) {
    pair_elements(layer, role, convention,
                  [&](int64_t our, int64_t their) { theirs[their] = ours[our]; });
}

} // namespace rnnc
