#include "model/model.hpp"

#include "base/sizes.hpp"
#include "base/utf8.hpp"
#include "cells/feed_forward.hpp"
#include "model/constants.hpp"

#include <algorithm>
#include <bit>

namespace rnnc {

std::span<const float> Parameters::find(Role role) const {
    const auto found = weights.find(role);
    return found == weights.end() ? std::span<const float>() : found->second;
}

Model::Model(int64_t input_size) {
    check_size("input_size", input_size, 1, max_width);
    structure_.input_size = input_size;
}

int Model::add_layer(const Layer &layer, const CellOptions &options) {
    const auto index = static_cast<int>(structure_.layers.size());
    check_size("the number of layers", index + 1, 1, max_layers);
    // Reserved first, so that running out of memory cannot leave the two lists unequal.
    structure_.layers.reserve(std::bit_ceil(index + 1U));
    parameters_.emplace_back(layer.direction_count(), Parameters{options, {}});
    structure_.layers.push_back(layer);
    return index;
}

int Model::add_recurrent(int32_t cell, int64_t hidden_size, int64_t projection_size,
                         Direction direction) {
    const Cell *found = *std::ranges::find(all_cells(), check_constant(Family::cell, "cell", cell),
                                           &Cell::constant);
    check_size("hidden_size", hidden_size, 1, max_width);
    check_size("projection_size", projection_size, 0, max_width);
    if (projection_size != 0 && !found->takes_projection)
        fail(RNN_INVALID_ARGUMENT, "projection_size is ", projection_size, "; expected 0, since ",
             found->name, " has no projection");
    return add_layer({LayerKind::recurrent, structure_.output_size(), hidden_size, found,
                      projection_size, direction},
                     {});
}

int Model::add_dense(int64_t output_size, ActivationKind activation) {
    check_size("output_size", output_size, 1, max_width);
    return add_layer({LayerKind::dense, structure_.output_size(), output_size},
                     {.output = Activation(activation)});
}

int Model::add_activation(ActivationKind activation) {
    const int64_t size = structure_.output_size();
    return add_layer({LayerKind::activation, size, size}, {.output = Activation(activation)});
}

int Model::add_embedding(int64_t vocabulary_size, int64_t output_size) {
    check_size("vocabulary_size", vocabulary_size, 1, max_vocabulary);
    check_size("output_size", output_size, 1, max_width);
    checked_product(vocabulary_size, output_size);
    if (!structure_.layers.empty())
        fail(RNN_INVALID_STATE, "an embedding must be the first layer, but the model has ",
             counted(std::ssize(structure_.layers), "layer"), " already");
    if (structure_.input_size != 1)
        fail(RNN_INVALID_STATE, "the model's input_size is ", structure_.input_size,
             "; expected 1, since an embedding reads one token id per step");
    return add_layer({.kind = LayerKind::embedding,
                      .input_size = 1,
                      .unit_count = output_size,
                      .vocabulary_size = vocabulary_size},
                     {});
}

int Model::add_normalization(double epsilon) {
    const int64_t size = structure_.output_size();
    return add_layer({LayerKind::normalization, size, size}, {.epsilon = checked_epsilon(epsilon)});
}

void Model::set_call_flags(int32_t flags) {
    const int32_t steps = flags & ~RNN_BATCH_FIRST;
    if (steps != 0 && steps != RNN_LAST_STEP && steps != RNN_FINAL_STATE)
        fail(RNN_INVALID_ARGUMENT, "flags is ", flags,
             "; a model keeps only RNN_BATCH_FIRST, and one of RNN_LAST_STEP and RNN_FINAL_STATE");
    if (steps == RNN_FINAL_STATE && !structure_.has_recurrent_layer())
        fail(RNN_INVALID_STATE, "flags has RNN_FINAL_STATE, but the model has no recurrent layer");
    structure_.call_flags = flags;
}

const Parameters &Model::parameters(int layer, int direction_index) const {
    structure_.check_direction(layer, direction_index);
    return parameters_[layer][direction_index];
}

void Model::set_weights(int layer, int direction_index, Role role, Convention convention,
                        std::span<const float> data) {
    std::vector<float> ours(
        structure_.checked_shape(layer, direction_index, role, std::ssize(data)).count());
    import_weights(structure_.layers[layer], role, convention, data, ours);
    parameters_[layer][direction_index].weights[role] = std::move(ours);
}

void Model::take_weights(int layer, int direction_index, Role role, Convention convention,
                         std::vector<float> data) {
    structure_.checked_shape(layer, direction_index, role, std::ssize(data));
    if (!is_own_layout(structure_.layers[layer], role, convention))
        return set_weights(layer, direction_index, role, convention, data);
    parameters_[layer][direction_index].weights[role] = std::move(data);
}

void Model::get_weights(int layer, int direction_index, Role role, Convention convention,
                        std::span<float> data) const {
    const WeightShape shape =
        structure_.checked_shape(layer, direction_index, role, std::ssize(data));
    const std::span<const float> ours = parameters_[layer][direction_index].find(role);
    if (!ours.empty())
        return export_weights(structure_.layers[layer], role, convention, ours, data);
    if (shape.is_matrix) fail_unset(layer, direction_index, role);
    std::ranges::fill(data, neutral_value(role));
}

void Model::copy_weights_from(const Model &same_design) {
    for (size_t layer = 0; layer < parameters_.size(); ++layer)
        for (size_t side = 0; side < parameters_[layer].size(); ++side)
            for (auto &[role, weights] : parameters_[layer][side].weights)
                std::ranges::copy(same_design.parameters_[layer][side].find(role), weights.begin());
}

void Model::fail_unset(int layer, int direction_index, Role role) const {
    fail(RNN_INVALID_STATE, "the ", name_of(role), " of ", structure_.mention(layer),
         ", direction_index ", direction_index, ", were never set");
}

void Model::check_complete() const {
    if (structure_.layers.empty()) fail(RNN_INVALID_STATE, "the model has no layers");
    for (const int32_t constant : constants_of(Family::role)) {
        const auto role = static_cast<Role>(constant);
        for (int layer = 0; layer < std::ssize(parameters_); ++layer) {
            const WeightShape shape = structure_.layers[layer].weight_shape(role);
            if (!shape.is_matrix || shape.count() == 0) continue;
            for (int direction = 0; direction < std::ssize(parameters_[layer]); ++direction)
                if (!parameters_[layer][direction].has(role)) fail_unset(layer, direction, role);
        }
    }
}

Model Model::one_direction(int layer, int direction_index) const {
    Layer sizes = structure_.layer(layer);
    sizes.direction =
        sizes.runs_in_reverse(direction_index) ? Direction::reverse : Direction::forward;
    sizes.towers = false;
    Model result(sizes.input_size);
    const Parameters &given = parameters(layer, direction_index);
    result.add_layer(sizes, given.options);
    result.parameters_[0][0].weights = given.weights;
    return result;
}

Step Model::record_step(int layer, int direction_index, Pass pass) const {
    const Layer &sizes = structure_.layer(layer);
    const Parameters &given = parameters(layer, direction_index);
    const auto record = [&](bool is_backward, std::set<Slot> kept) {
        Step step;
        if (pass == Pass::quantized) step.hidden_coding = data_coding();
        if (sizes.is_recurrent()) {
            (is_backward ? sizes.cell->backward : sizes.cell->forward)(
                step, {sizes.unit_count, sizes.projection_size, given.has(Role::peephole_weights),
                       given.options});
        } else if (sizes.has_step()) {
            const FeedForward equations{sizes.kind == LayerKind::dense, sizes.unit_count,
                                        given.options.output};
            is_backward ? equations.backward(step) : equations.forward(step);
        }
        step.finish(std::move(kept));
        return step;
    };
    if (pass == Pass::recording) return record(false, record(true, {}).slots_read());
    return record(pass == Pass::backward, {});
}

int64_t Model::parameter_count() const {
    int64_t count = 0;
    for (const auto &directions : parameters_)
        for (const Parameters &direction : directions)
            for (const auto &[role, weights] : direction.weights) count += std::ssize(weights);
    return count;
}

void Model::set_metadata(std::string_view key, std::string_view value) {
    if (key.starts_with(reserved_key_prefix))
        fail(RNN_INVALID_ARGUMENT, "metadata key ", in_quotes(key), " starts with ",
             in_quotes(reserved_key_prefix), ", which the file format reserves");
    for (const auto &[what, text] : {std::pair("key", key), std::pair("value", value)}) {
        check_size("the size of a metadata text", std::ssize(text), 0, max_header_bytes);
        if (const size_t valid = std::min(valid_utf8_length(text), text.find('\0'));
            valid != text.size())
            fail(RNN_INVALID_ARGUMENT, "the ", what, " of metadata ", in_quotes(key),
                 " is not UTF-8 text, at byte ", valid);
    }
    metadata_.insert_or_assign(std::string(key), std::string(value));
}

int64_t Model::query(int32_t key) const {
    switch (key) {
    case RNN_MODEL_INPUT_SIZE: return structure_.input_size;
    case RNN_MODEL_OUTPUT_SIZE: return structure_.output_size();
    case RNN_MODEL_LAYER_COUNT: return std::ssize(structure_.layers);
    case RNN_MODEL_VOCABULARY_SIZE: return structure_.vocabulary_size();
    case RNN_MODEL_USES_ATTENTION: return structure_.uses_attention() ? 1 : 0;
    case RNN_MODEL_FORWARD_ONLY: return structure_.is_forward_only() ? 1 : 0;
    case RNN_MODEL_PARAMETER_COUNT: return parameter_count();
    case RNN_MODEL_METADATA_COUNT: return std::ssize(metadata_);
    case RNN_MODEL_PRECISION: return static_cast<int32_t>(precision_);
    case RNN_MODEL_WEIGHT_BYTES: return weight_bytes();
    case RNN_MODEL_CALL_FLAGS: return structure_.call_flags;
    case RNN_MODEL_SOURCE_COUNT: return std::ssize(sources_);
    default: fail_unknown_key(key, "an RNN_MODEL_* constant");
    }
}

int64_t Model::query_weights(int layer, int direction_index, Role role, int32_t key) const {
    const Parameters &given = parameters(layer, direction_index);
    switch (key) {
    case RNN_WEIGHTS_COUNT: return structure_.layers[layer].weight_shape(role).count();
    case RNN_WEIGHTS_ARE_SET: return given.has(role) ? 1 : 0;
    default: fail_unknown_key(key, "an RNN_WEIGHTS_* constant");
    }
}

} // namespace rnnc
