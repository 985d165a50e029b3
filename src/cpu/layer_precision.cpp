#include "cpu/layer_precision.hpp"

#include "base/aligned_buffer.hpp"

namespace rnnc::cpu {
namespace {

// Of one direction, in f32.
int64_t multiplied_bytes(const Layer &layer) {
    int64_t count = 0;
    for (const Role role : {Role::input_weights, Role::hidden_weights, Role::projection_weights})
        count += layer.weight_shape(role).count();
    return count * float_bytes;
}

bool gains(const Layer &layer, Precision precision, const Machine &machine) {
    (void)precision;
    return multiplied_bytes(layer) > machine.level1_bytes;
}

} // namespace

std::vector<Precision> choose_precisions(const Structure &structure, Precision wanted, bool forced,
                                         Isa isa, const Machine &machine) {
    std::vector<Precision> precisions;
    for (const Layer &layer : structure.layers) {
        const bool is_narrow = forced || wanted == Precision::static_int8 ||
                               (isa != Isa::portable && gains(layer, wanted, machine));
        precisions.push_back(is_narrow && multiplied_bytes(layer) != 0 ? wanted : Precision::f32);
    }
    return precisions;
}

} // namespace rnnc::cpu
