// The part of Model that maps RNN_LAYER_* keys and their numbers onto options.
#include "base/error.hpp"
#include "model/constants.hpp"
#include "model/model.hpp"

#include <algorithm>
#include <cfloat>

namespace rnnc {
namespace {

// The first nine keys are the kind, alpha and beta of the gate, candidate and output activations.
struct ActivationKey {
    enum Field { kind, alpha, beta };

    Activation CellOptions::*activation;
    Field field;
};

std::optional<ActivationKey> as_activation_key(int32_t key) {
    if (key > RNN_LAYER_OUTPUT_BETA) return std::nullopt;
    constexpr std::array activations{&CellOptions::gate, &CellOptions::candidate,
                                     &CellOptions::output};
    constexpr std::array fields{ActivationKey::kind, ActivationKey::alpha, ActivationKey::beta};
    const size_t index = key - RNN_LAYER_GATE_ACTIVATION;
    return ActivationKey{activations.at(index / fields.size()), fields.at(index % fields.size())};
}

bool has_activation(const Layer &layer, Activation CellOptions::*activation) {
    const bool is_output = activation == &CellOptions::output;
    if (!layer.is_recurrent()) return is_output && layer.op->has_activation;
    return is_output ? layer.cell->has_output_activation : layer.cell->has_gates;
}

// Where its cell keeps that option.
std::optional<size_t> attribute_of(const Layer &layer, int32_t key) {
    if (!layer.is_recurrent() || layer.cell->attributes == nullptr) return std::nullopt;
    const std::vector<CellAttribute> all = layer.cell->attributes(layer.cell_sizes());
    const auto found = std::ranges::find(all, key, &CellAttribute::key);
    return found != all.end() ? std::optional<size_t>(found - all.begin()) : std::nullopt;
}

bool applies(const Layer &layer, const CellOptions &options, int32_t key) {
    if (const auto part = as_activation_key(key))
        return has_activation(layer, part->activation) &&
               part->field <= (options.*part->activation).parameter_count();
    if (key == RNN_LAYER_TOWERS) return layer.direction_count() == 2;
    if (key == RNN_LAYER_EPSILON) return layer.kind() == LayerKind::normalization;
    if (key == RNN_LAYER_CLIP) return layer.is_recurrent() && layer.cell->takes_clip;
    if (key >= RNN_LAYER_TAPS) return attribute_of(layer, key).has_value();
    return key == RNN_LAYER_COUPLED_GATES && layer.is_recurrent() &&
           layer.cell->takes_coupled_gates;
}

bool as_flag(int32_t key, double value) {
    if (value != 0 && value != 1)
        fail(RNN_INVALID_ARGUMENT, constant_name(key), " is ", value, "; expected 0 or 1");
    return value == 1;
}

float as_finite(int32_t key, double value) {
    if (!(std::abs(value) <= FLT_MAX))
        fail(RNN_INVALID_ARGUMENT, constant_name(key), " is ", value, "; expected a finite f32");
    return static_cast<float>(value);
}

float as_clip(double value) {
    if (!(value >= FLT_MIN))
        fail(RNN_INVALID_ARGUMENT, "clip is ", value,
             "; expected a positive bound, or infinity for none");
    return value > FLT_MAX ? INFINITY : static_cast<float>(value);
}

Activation as_activation(const Layer &layer, int32_t key, double value) {
    if (value != std::trunc(value) || std::abs(value) > INT32_MAX)
        fail(RNN_INVALID_ARGUMENT, constant_name(key), " is ", value,
             "; expected an activation, such as RNN_TANH");
    const Activation activation(checked<ActivationKind>(Family::activation, constant_name(key),
                                                        static_cast<int64_t>(value)));
    if (layer.is_recurrent() && activation.needs_whole_row())
        fail(RNN_INVALID_ARGUMENT, constant_name(key), " is ", name_of(activation.kind),
             ", which cannot stand inside a cell; add it as a layer of its own");
    return activation;
}

void write_option(const Layer &layer, CellOptions &options, int32_t key, double value) {
    if (const auto part = as_activation_key(key)) {
        Activation &activation = options.*part->activation;
        if (part->field == ActivationKey::kind) activation = as_activation(layer, key, value);
        if (part->field == ActivationKey::alpha) activation.alpha = as_finite(key, value);
        if (part->field == ActivationKey::beta) activation.beta = as_finite(key, value);
    }
    if (key == RNN_LAYER_CLIP) options.clip = as_clip(value);
    if (key == RNN_LAYER_COUPLED_GATES) options.coupled_gates = as_flag(key, value);
    if (key == RNN_LAYER_EPSILON) options.epsilon = checked_epsilon(value);
}

double read_option(const Layer &layer, const CellOptions &options, int32_t key) {
    if (const auto part = as_activation_key(key)) {
        const Activation &activation = options.*part->activation;
        if (part->field == ActivationKey::kind) return static_cast<int32_t>(activation.kind);
        return part->field == ActivationKey::alpha ? activation.alpha : activation.beta;
    }
    if (const auto index = attribute_of(layer, key))
        return static_cast<double>(layer.attributes[*index]);
    if (key == RNN_LAYER_CLIP) return options.clip;
    if (key == RNN_LAYER_EPSILON) return options.epsilon;
    return (key == RNN_LAYER_TOWERS ? layer.towers : options.coupled_gates) ? 1 : 0;
}

} // namespace

// Subnormals are flushed, and with none a constant row would give NaN.
float checked_epsilon(double epsilon) {
    if (std::isnan(epsilon) || epsilon < FLT_MIN || epsilon > FLT_MAX)
        fail(RNN_INVALID_ARGUMENT, "epsilon is ", epsilon,
             "; expected a positive f32, such as 1e-5");
    return static_cast<float>(epsilon);
}

std::vector<int> Model::chosen_directions(int layer, int direction_index) const {
    if (direction_index != RNN_ALL_DIRECTIONS) return {direction_index};
    return structure_.layer(layer).direction_count() == 2 ? std::vector{0, 1} : std::vector{0};
}

void Model::check_option_applies(int layer, int direction_index, int32_t key) const {
    const CellOptions &options = parameters(layer, direction_index).options;
    const Layer &own = structure_.layers[layer];
    if (applies(own, options, key)) return;
    std::string hint;
    if (const auto part = as_activation_key(key); part && has_activation(own, part->activation))
        hint = concat(": that activation is ", name_of((options.*part->activation).kind),
                      ", which takes no such parameter");
    if (key == RNN_LAYER_TOWERS) hint = ": it is not bidirectional";
    fail(RNN_INVALID_ARGUMENT, structure_.mention(layer), " has no ", constant_name(key), hint);
}

void Model::set_option(int layer, int direction_index, int32_t key, double value) {
    const std::vector<int> directions = chosen_directions(layer, direction_index);
    for (const int direction : directions) check_option_applies(layer, direction, key);
    if (key == RNN_LAYER_TOWERS) return set_towers(layer, direction_index, as_flag(key, value));
    if (key >= RNN_LAYER_TAPS) return set_attribute(layer, direction_index, key, value);
    for (const int direction : directions)
        write_option(structure_.layers[layer], parameters_[layer][direction].options, key, value);
}

void Model::set_towers(int layer, int direction_index, bool towers) {
    if (direction_index != RNN_ALL_DIRECTIONS)
        fail(RNN_INVALID_ARGUMENT, "direction_index is ", direction_index,
             "; expected RNN_ALL_DIRECTIONS, since towers concern the whole layer");
    Layer &upper = structure_.layers[layer];
    if (upper.towers == towers) return;
    if (layer == 0 || structure_.layers[layer - 1].direction_count() != 2)
        fail(RNN_INVALID_ARGUMENT, "towers need a bidirectional layer below ",
             structure_.mention(layer));
    for (const Parameters &direction : parameters_[layer])
        if (direction.has(Role::input_weights))
            fail(RNN_INVALID_STATE, "towers change what ", structure_.mention(layer),
                 " reads, so set the option before its input_weights");
    const Layer &lower = structure_.layers[layer - 1];
    Layer changed = upper; // so that running out of memory changes nothing
    changed.towers = towers;
    changed.input_size = towers ? lower.direction_size() : lower.output_size();
    changed.declared = changed.op->declare(changed);
    upper = std::move(changed);
}

void Model::set_attribute(int layer, int direction_index, int32_t key, double value) {
    Layer changed = structure_.layers[layer];
    if (direction_index != RNN_ALL_DIRECTIONS && changed.direction_count() == 2)
        fail(RNN_INVALID_ARGUMENT, "direction_index is ", direction_index,
             "; expected RNN_ALL_DIRECTIONS, since ", constant_name(key),
             " concerns the whole layer");
    if (value != std::trunc(value) || std::abs(value) > INT32_MAX)
        fail(RNN_INVALID_ARGUMENT, constant_name(key), " is ", value, "; expected a whole number");
    changed.attributes[attribute_of(changed, key).value_or(0)] = static_cast<int64_t>(value);
    changed.declared = changed.op->declare(changed);
    for (const Parameters &direction : parameters_[layer])
        for (const auto &[role, weights] : direction.weights)
            if (changed.weight_shape(role) != structure_.layers[layer].weight_shape(role))
                fail(RNN_INVALID_STATE, constant_name(key), " changes the size of the ",
                     name_of(role), " of ", structure_.mention(layer),
                     ", so set the option before those");
    structure_.layers[layer] = std::move(changed);
}

double Model::option(int layer, int direction_index, int32_t key) const {
    std::vector<double> values;
    for (const int direction : chosen_directions(layer, direction_index)) {
        check_option_applies(layer, direction, key);
        values.push_back(
            read_option(structure_.layers[layer], parameters_[layer][direction].options, key));
    }
    if (values.front() != values.back())
        fail(RNN_INVALID_ARGUMENT, "the directions of ", structure_.mention(layer), " differ in ",
             constant_name(key), "; ask for direction_index 0 or 1");
    return values.front();
}

std::vector<int32_t> Model::option_keys(int layer, int direction_index) const {
    const CellOptions &options = parameters(layer, direction_index).options;
    std::vector<int32_t> keys = constants_of(Family::layer_option);
    std::erase_if(keys,
                  [&](int32_t key) { return !applies(structure_.layers[layer], options, key); });
    return keys;
}

} // namespace rnnc
