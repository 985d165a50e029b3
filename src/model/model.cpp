#include "model/model.hpp"

#include "base/sizes.hpp"
#include "base/text.hpp"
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

int Model::add_layer(Layer layer, const CellOptions &options) {
    check_is_chain();
    const auto index = static_cast<int>(structure_.layers.size());
    check_size("the number of layers", index + 1, 1, max_layers);
    for (const int input : layer.more_inputs) check_size("an earlier layer", input, -1, index - 1);
    layer.declared = layer.op->declare(layer);
    for (const auto &[role, shape] : layer.declared.weights)
        checked_product(shape.all_rows(), shape.columns);
    // Reserved first, so that running out of memory cannot leave the two lists unequal.
    structure_.layers.reserve(std::bit_ceil(index + 1U));
    parameters_.emplace_back(layer.direction_count(), Parameters{options, {}});
    structure_.layers.push_back(std::move(layer));
    ports_ = nullptr;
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
    Layer layer{&recurrent_operator, structure_.output_size(),
                hidden_size,         found,
                projection_size,     direction};
    if (found->attributes != nullptr)
        for (const CellAttribute &attribute : found->attributes(layer.cell_sizes()))
            layer.attributes.push_back(attribute.first_value);
    return add_layer(std::move(layer), {.output = Activation(found->first_output_activation)});
}

int Model::add_dense(int64_t output_size, ActivationKind activation) {
    check_size("output_size", output_size, 1, max_width);
    return add_layer({&dense_operator, structure_.output_size(), output_size},
                     {.output = Activation(activation)});
}

int Model::add_activation(ActivationKind activation) {
    const int64_t size = structure_.output_size();
    return add_layer({&activation_operator, size, size}, {.output = Activation(activation)});
}

int Model::add_embedding(int64_t vocabulary_size, int64_t output_size) {
    check_is_chain();
    check_size("vocabulary_size", vocabulary_size, 1, max_vocabulary);
    check_size("output_size", output_size, 1, max_width);
    if (!structure_.layers.empty())
        fail(RNN_INVALID_STATE, "an embedding must be the first layer, but the model has ",
             counted(std::ssize(structure_.layers), "layer"), " already");
    if (structure_.input_size != 1)
        fail(RNN_INVALID_STATE, "the model's input_size is ", structure_.input_size,
             "; expected 1, since an embedding reads one token id per step");
    return add_layer({.op = &embedding_operator,
                      .input_size = 1,
                      .unit_count = output_size,
                      .vocabulary_size = vocabulary_size},
                     {});
}

int Model::add_normalization(double epsilon) {
    const int64_t size = structure_.output_size();
    return add_layer({&normalization_operator, size, size}, {.epsilon = checked_epsilon(epsilon)});
}

int Model::add_scaling(ActivationKind activation) {
    const int64_t size = structure_.output_size();
    return add_layer({&scaling_operator, size, size}, {.output = Activation(activation)});
}

int Model::add_residual(int64_t span) {
    check_is_chain();
    const int64_t count = std::ssize(structure_.layers);
    if (span < 1 || span > count)
        fail(RNN_INVALID_ARGUMENT, "span is ", span, ", but the model has ",
             counted(count, "layer"));
    const Layer &first = structure_.layers[count - span];
    const int64_t size = structure_.output_size();
    if (first.vocabulary_size != 0 || first.towers)
        fail(RNN_INVALID_ARGUMENT, structure_.mention(count - span), " reads ",
             first.towers ? "each direction by itself" : "token ids",
             ", so a residual cannot span it");
    if (first.input_size != size)
        fail(RNN_INVALID_ARGUMENT, structure_.mention(count - span), " reads ",
             counted(first.input_size, "number"), ", but the last layer writes ", size,
             ", so a residual cannot add the two");
    return add_layer({.op = &residual_operator,
                      .input_size = size,
                      .unit_count = size,
                      .attributes = {span},
                      .more_inputs = {static_cast<int>(count - span - 1)}},
                     {});
}

void Model::set_call_flags(int32_t flags) {
    check_is_chain();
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
        for (size_t direction_index = 0; direction_index < parameters_[layer].size();
             ++direction_index)
            for (auto &[role, weights] : parameters_[layer][direction_index].weights)
                std::ranges::copy(same_design.parameters_[layer][direction_index].find(role),
                                  weights.begin());
}

void Model::fail_unset(int layer, int direction_index, Role role) const {
    fail(RNN_INVALID_STATE, "the ", name_of(role), " of ", structure_.mention(layer),
         ", direction_index ", direction_index, ", were never set");
}

int Model::last_computing_layer() const {
    auto index = static_cast<int>(parameters_.size()) - 1;
    while (index >= 0 && structure_.layers[index].kind() == LayerKind::activation &&
           parameters_[index].front().options.output.kind == ActivationKind::identity)
        --index;
    return index;
}

Ending Model::ending() const {
    if (is_chain()) {
        const int last = last_computing_layer();
        if (last < 0 || !structure_.layers[last].op->has_activation) return Ending::scores;
        const ActivationKind kind = parameters_[last].front().options.output.kind;
        return kind == ActivationKind::softmax   ? Ending::softmax
               : kind == ActivationKind::sigmoid ? Ending::sigmoid
                                                 : Ending::scores;
    }
    const graph::Node *last = ports()->last_arithmetic();
    // A softmax may be spelled out, or taken back from its logarithm.
    if (last != nullptr && last->is("Div")) {
        last = ports()->arithmetic_behind(last->input(0));
        return last != nullptr && last->is("Exp") ? Ending::softmax : Ending::scores;
    }
    return last == nullptr                          ? Ending::scores
           : last->is("Softmax") || last->is("Exp") ? Ending::softmax
           : last->is("Sigmoid")                    ? Ending::sigmoid
                                                    : Ending::scores;
}

void Model::check_complete() const {
    check_is_chain();
    if (structure_.layers.empty()) fail(RNN_INVALID_STATE, "the model has no layers");
    for (int layer = 0; layer < std::ssize(parameters_); ++layer)
        for (const auto &[role, shape] : structure_.layers[layer].declared.weights)
            for (int direction = 0; direction < std::ssize(parameters_[layer]); ++direction)
                if (shape.is_matrix && !parameters_[layer][direction].has(role))
                    fail_unset(layer, direction, role);
}

int64_t Model::parameter_count() const {
    int64_t count = is_chain() ? 0 : graph::count_of_weights(ports_->network);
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
    case RNN_MODEL_FORWARD_ONLY: return is_chain() && structure_.is_forward_only() ? 1 : 0;
    case RNN_MODEL_PARAMETER_COUNT: return parameter_count();
    case RNN_MODEL_METADATA_COUNT: return std::ssize(metadata_);
    case RNN_MODEL_PRECISION: return static_cast<int32_t>(precision_);
    case RNN_MODEL_WEIGHT_BYTES: return weight_bytes();
    case RNN_MODEL_CALL_FLAGS: return structure_.call_flags;
    case RNN_MODEL_NODE_COUNT: return ports_ ? std::ssize(ports_->network.nodes) : 0;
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
