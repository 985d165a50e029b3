#include "formats/state_dict.hpp"

#include "formats/module_chain.hpp"

#include <algorithm>

namespace rnnc {
namespace {

void add_recurrent(Model &model, SafetensorsFile &file, const Link &link) {
    const TorchModule &module = *link.module;
    for (int index = 0; index < module.layer_count; ++index) {
        const int layer = model.add_recurrent(
            module.cell, module.hidden_size, module.projection_size,
            module.direction_count == 2 ? Direction::concat : Direction::forward);
        if (link.activation)
            model.set_option(layer, RNN_ALL_DIRECTIONS, RNN_LAYER_OUTPUT_ACTIVATION,
                             static_cast<int32_t>(*link.activation));
        for (int direction = 0; direction < module.direction_count; ++direction) {
            const auto read = [&](Role role, const char *parameter) {
                file.read_into(model, layer, direction, role,
                               module.recurrent_key(parameter, index, direction));
            };
            read(Role::input_weights, "weight_ih");
            read(Role::hidden_weights, "weight_hh");
            if (module.has_bias) read(Role::input_bias, "bias_ih");
            if (module.has_bias) read(Role::hidden_bias, "bias_hh");
            if (module.projection_size != 0) read(Role::projection_weights, "weight_hr");
        }
    }
}

void add_link(Model &model, SafetensorsFile &file, const Link &link) {
    const ActivationKind activation = link.activation.value_or(ActivationKind::identity);
    if (link.epsilon) {
        const int layer = model.add_normalization(*link.epsilon);
        if (link.module == nullptr) return;
        file.read_into(model, layer, 0, Role::normalization_weights, link.module->key("weight"));
        if (link.module->has_bias)
            file.read_into(model, layer, 0, Role::normalization_bias, link.module->key("bias"));
    } else if (link.module == nullptr) {
        model.add_activation(activation);
    } else if (link.is_embedding) {
        const int layer = model.add_embedding(link.module->output_size, link.output_size());
        file.read_into(model, layer, 0, Role::embedding_weights, link.module->key("weight"));
    } else if (link.is_dense()) {
        const int layer = model.add_dense(link.output_size(), activation);
        file.read_into(model, layer, 0, Role::input_weights, link.module->key("weight"));
        if (link.module->has_bias)
            file.read_into(model, layer, 0, Role::input_bias, link.module->key("bias"));
    } else {
        add_recurrent(model, file, link);
    }
}

// A tensor left over, such as an adapter's, means that the module computed something else.
void check_all_read(const SafetensorsFile &file, const TorchModule &module) {
    const auto check = [&](const std::string &key) {
        if (!file.was_read(key))
            fail(RNN_UNSUPPORTED, "tensor ", in_quotes(key), " has no place in ",
                 module.describe());
    };
    std::ranges::for_each(module.keys, check);
    if (module.name.empty()) return; // the root's children are modules in their own right
    const auto &tensors = file.header().tensors;
    const std::string prefix = module.key("");
    for (auto child = tensors.lower_bound(prefix);
         child != tensors.end() && child->first.starts_with(prefix); ++child)
        check(child->first);
}

} // namespace

Model read_state_dict(SafetensorsFile &file, std::string_view selection) {
    std::vector<TorchModule> modules = list_modules(file);
    const Chain chain = choose_chain(modules, file, selection);
    const Link &first =
        *std::ranges::find_if(chain, [](const Link &link) { return link.module != nullptr; });
    Model model(first.is_embedding ? 1 : first.module->input_size);
    for (const Link &link : chain) add_link(model, file, link);
    for (const Link &link : chain)
        if (link.module != nullptr) check_all_read(file, *link.module);
    return model;
}

} // namespace rnnc
