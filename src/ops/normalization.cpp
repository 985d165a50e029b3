// Layer normalization: each row is standardized, and then scaled and shifted unit by unit.
#include "ops/operator.hpp"

namespace rnnc {
namespace {

Declaration declare_normalization(const Layer &layer) {
    Declaration own;
    for (const Role role : {Role::normalization_weights, Role::normalization_bias})
        own.add_vector(role, 1, layer.unit_count);
    return own;
}

View write_normalization(LayerWriter &writer) {
    const auto &[options, weights] = writer.directions.front();
    RowFunction function{.kind = RowFunction::Kind::normalize,
                         .from = writer.inputs.front(),
                         .to = writer.add_value({writer.layer.unit_count}),
                         .epsilon = options.epsilon};
    for (const auto &[role, entry] : weights)
        (role == Role::normalization_weights ? function.weights : function.bias) = entry;
    writer.emit(function);
    return function.to;
}

} // namespace

const Operator normalization_operator{"normalization", LayerKind::normalization,
                                      declare_normalization, write_normalization};

} // namespace rnnc
