#include "cpu/layer_precision.hpp"

namespace rnnc::cpu {
namespace {

// Of one direction, in f32.
int64_t multiplied_bytes(const Layer &layer) {
    int64_t count = 0;
    for (const Role role : {Role::input_weights, Role::hidden_weights, Role::projection_weights})
        count += layer.weight_shape(role).count();
    return count * float_bytes;
}

bool gains(const Layer &layer, Precision precision, const KernelFactory &kernels) {
    // Encoding a number of the source must be spread over enough outputs. int16's costs the most.
    const int64_t least_outputs = precision == Precision::int16 ? 128 : 64;
    return layer.weight_shape(Role::input_weights).all_rows() >= least_outputs &&
           multiplied_bytes(layer) >= kernels.least_bytes_that_gain(precision);
}

// Weights that stay in a core's own cache are read faster than such a core widens them.
bool widening_costs_time(const Structure &structure, const ProductFormat &format,
                         const Machine &machine) {
    int64_t bytes = 0;
    for (const Layer &layer : structure.layers)
        bytes += layer.direction_count() * multiplied_bytes(layer);
    return machine.widening_holds_up_multiplies && !format.encodes_source() &&
           bytes <= machine.level2_bytes * 3 / 4;
}

} // namespace

std::vector<Precision> choose_precisions(const Structure &structure, Precision wanted, bool forced,
                                         const KernelFactory &kernels, const Machine &machine) {
    const bool may_gain = !widening_costs_time(structure, kernels.format_for(wanted), machine);
    std::vector<Precision> precisions;
    for (const Layer &layer : structure.layers) {
        const bool is_narrow = forced || wanted == Precision::static_int8 ||
                               (may_gain && gains(layer, wanted, kernels));
        precisions.push_back(is_narrow && multiplied_bytes(layer) != 0 ? wanted : Precision::f32);
    }
    return precisions;
}

} // namespace rnnc::cpu
