#include "formats/readers.hpp"

#include "formats/batch_norm.hpp"
#include "formats/suggestion.hpp"
#include "formats/torch_cells.hpp"

#include <algorithm>

namespace rnnc {
namespace {

using Kind = TorchModule::Kind;

void set_output_activation(Model &model, int layer, const Activation &activation) {
    const auto set = [&](int32_t key, double value) {
        model.set_option(layer, RNN_ALL_DIRECTIONS, key, value);
    };
    set(RNN_LAYER_OUTPUT_ACTIVATION, static_cast<int32_t>(activation.kind));
    if (activation.parameter_count() >= 1) set(RNN_LAYER_OUTPUT_ALPHA, activation.alpha);
    if (activation.parameter_count() == 2) set(RNN_LAYER_OUTPUT_BETA, activation.beta);
}

// The tensor has a state for each layer and direction, in that order, or one for them all.
void set_initial_states(Model &model, int first_layer, const TorchModule &module, Role state,
                        std::span<const float> values) {
    const auto size = static_cast<size_t>(module.state_size(state));
    for (int index = 0; index < module.layer_count * module.direction_count; ++index)
        model.set_weights(first_layer + index / module.direction_count,
                          index % module.direction_count, state, Convention::pytorch,
                          values.subspan(index * size % values.size(), size));
}

void add_recurrent(Model &model, const TorchTensors &tensors, const Link &link) {
    const TorchModule &module = *link.module;
    const auto first_layer = static_cast<int>(model.structure().layers.size());
    for (int index = 0; index < module.layer_count; ++index) {
        const int layer = model.add_recurrent(
            module.cell, module.hidden_size, module.projection_size,
            module.direction_count == 2 ? Direction::concat : Direction::forward);
        if (link.activation) set_output_activation(model, layer, *link.activation);
        for (int direction = 0; direction < module.direction_count; ++direction) {
            const auto read = [&](Role role, const char *parameter) {
                model.take_weights(layer, direction, role, Convention::pytorch,
                                   tensors.read(module.recurrent_key(parameter, index, direction)));
            };
            read(Role::input_weights, "weight_ih");
            read(Role::hidden_weights, "weight_hh");
            if (module.has_bias) read(Role::input_bias, "bias_ih");
            if (module.has_bias) read(Role::hidden_bias, "bias_hh");
            if (module.projection_size != 0) read(Role::projection_weights, "weight_hr");
        }
    }
    for (const auto &[state, key] : link.initial_states)
        set_initial_states(model, first_layer, module, state, tensors.read(key));
}

void add_link(Model &model, const TorchTensors &tensors, const Link &link) {
    const auto read = [&](int layer, Role role, const char *parameter) {
        if (link.module != nullptr && tensors.has(link.module->key(parameter)))
            model.take_weights(layer, 0, role, Convention::pytorch,
                               tensors.read(link.module->key(parameter)));
    };
    const Activation activation = link.activation.value_or(Activation(ActivationKind::identity));
    if (link.epsilon) {
        const int layer = model.add_normalization(*link.epsilon);
        read(layer, Role::normalization_weights, "weight");
        read(layer, Role::normalization_bias, "bias");
    } else if (link.module == nullptr) {
        set_output_activation(model, model.add_activation(activation.kind), activation);
    } else if (link.is_embedding) {
        read(model.add_embedding(link.module->output_size, link.output_size()),
             Role::embedding_weights, "weight");
    } else if (link.is_dense()) {
        const int layer = model.add_dense(link.output_size(), activation.kind);
        set_output_activation(model, layer, activation);
        read(layer, Role::input_weights, "weight");
        read(layer, Role::input_bias, "bias");
    } else if (TorchModule own = *link.module; !read_reference_cell(own, tensors, &model)) {
        add_recurrent(model, tensors, link);
    }
}

// Whether the first link that is no batch normalization begins with a product.
bool leads_to_product(std::span<const Link> links) {
    const auto next =
        std::ranges::find_if(links, [](const Link &link) { return !link.is(Kind::batch_norm); });
    return next != links.end() &&
           (next->is_dense() || (next->module != nullptr && next->module->is_of_torch_nn()));
}

Model build_chain(std::span<const Link> chain, const TorchTensors &tensors) {
    const Link &first =
        *std::ranges::find_if(chain, [](const Link &link) { return link.module != nullptr; });
    Model model(first.is_embedding ? 1 : first.module->input_size);
    std::vector<BatchNorm> waiting; // for the weights of the next product
    for (size_t index = 0; index < chain.size(); ++index) {
        const Link &link = chain[index];
        if (!link.is(Kind::batch_norm)) {
            const auto layer = static_cast<int>(model.structure().layers.size());
            add_link(model, tensors, link);
            for (; !waiting.empty(); waiting.pop_back())
                waiting.back().fold_into_inputs(model, layer);
            continue;
        }
        BatchNorm norm(*link.module, tensors, link.epsilon.value_or(pytorch_epsilon));
        if (waiting.empty() && norm.fold_into_last_layer(model)) continue;
        if (index == 0) norm.subtract_large_means(model);
        if (leads_to_product(chain.subspan(index)))
            waiting.push_back(std::move(norm));
        else
            norm.add_as_layer(model);
    }
    return model;
}

} // namespace

Model read_state_dict(SafetensorsFile &file, std::string_view selection) {
    const TorchTensors tensors(file);
    std::vector<TorchModule> modules = list_modules(tensors);
    return build_chain(selection.empty() ? chain_without_selection(modules, tensors)
                                         : selected_chain(modules, tensors, selection),
                       tensors);
}

} // namespace rnnc
