#include "formats/module_chain.hpp"

#include "base/sizes.hpp"
#include "model/constants.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>

namespace rnnc {
namespace {

using Kind = TorchModule::Kind;

// One part of an item, between colons: "relu", "leaky_relu=0.2", "initial_hidden=h0".
struct Setting {
    explicit Setting(std::string_view text) : text(text), name(split(text, '=')[0]) {
        if (const size_t equals = text.find('='); equals != std::string_view::npos)
            value = split(text.substr(equals + 1), ':')[0];
    }

    double number(const char *example) const {
        const std::optional<double> parsed = parse_number<double>(value.value_or(""));
        if (!parsed || !(std::abs(*parsed) <= FLT_MAX))
            fail(RNN_INVALID_ARGUMENT, "the selection's ", in_quotes(text), " should be like ",
                 in_quotes(concat(name, "=", example)));
        return *parsed;
    }

    std::string_view text;
    std::string_view name;
    std::optional<std::string_view> value;
};

// Wrappers such as DataParallel add a prefix, which the user need not repeat.
template <class Items, class NameOf>
auto all_named(Items &items, std::string_view name, NameOf name_of_item) {
    std::vector<decltype(items.data())> found;
    const std::string ending = concat(".", name);
    for (auto &item : items) {
        const std::string &full_name = std::invoke(name_of_item, item);
        if (full_name == name) return decltype(found){&item};
        if (full_name.ends_with(ending)) found.push_back(&item);
    }
    return found;
}

TorchModule &find_module(std::vector<TorchModule> &modules, const TorchTensors &tensors,
                         std::string_view name) {
    const auto found = all_named(modules, name, &TorchModule::name);
    if (found.size() == 1) return *found.front();
    const std::vector<std::string> keys = tensors.keys_starting_with("");
    if (found.empty() && !all_named(keys, name, std::identity()).empty())
        fail(RNN_INVALID_ARGUMENT, "the selection's ", in_quotes(name),
             " is a tensor, not a module; an initial state follows its recurrent module, as in ",
             in_quotes(concat("lstm:initial_hidden=", name)));
    // Quantizing a module moves its weights to other names.
    if (found.empty())
        for (const std::string &key : keys) tensors.check_not_quantized(key);
    fail(RNN_INVALID_ARGUMENT, "the selection's ", in_quotes(name), " names ",
         found.empty() ? "none" : "several", " of the file's modules: ", describe_modules(modules));
}

std::string find_state(const TorchModule &module, const TorchTensors &tensors, Role state,
                       const Setting &setting) {
    if (module.state_size(state) == 0)
        fail(RNN_INVALID_ARGUMENT, module.describe(), " has no ", name_of(state), " state");
    const std::vector<std::string> keys = tensors.keys_starting_with("");
    const auto found = all_named(keys, setting.value.value_or(""), std::identity());
    if (found.size() != 1)
        fail(RNN_INVALID_ARGUMENT, "the selection's ", in_quotes(setting.text), " names ",
             found.empty() ? "none" : "several", " of the file's tensors; expected a key, as in ",
             in_quotes(concat(setting.name, "=encoder.start")));
    const std::string &key = *found.front();
    if (!module.takes_as_state(state, tensors.shape(key)))
        fail(RNN_INVALID_ARGUMENT, "tensor ", in_quotes(key), " is ",
             shape_text(tensors.shape(key)), "; expected [",
             module.layer_count * module.direction_count, ", 1, ", module.state_size(state),
             "] for the ", name_of(state), " state of ", module.describe(),
             ", which all rows of a batch share");
    return key;
}

// From "relu", "leaky_relu=0.2", or "affine=2" and "beta=1".
Activation parse_activation(std::span<const Setting> settings) {
    const Setting &first = settings.front();
    const std::optional<int32_t> constant = find_constant(Family::activation, first.name);
    if (!constant) {
        std::vector<std::string> names;
        for (const int32_t each : constants_of(Family::activation))
            names.emplace_back(constant_name(each));
        fail(RNN_INVALID_ARGUMENT, "the selection names the activation ", in_quotes(first.name),
             "; expected one of ", join(names, ", "));
    }
    Activation activation(static_cast<ActivationKind>(*constant));
    // The one default in which PyTorch differs from ONNX.
    if (activation.kind == ActivationKind::hard_sigmoid) activation.alpha = 1.0F / 6;
    if (first.value && activation.parameter_count() == 0)
        fail(RNN_INVALID_ARGUMENT, "the selection's ", in_quotes(first.text),
             " gives a number, but ", first.name, " has no parameter");
    if (first.value) activation.alpha = static_cast<float>(first.number("0.2"));
    for (const Setting &setting : settings.subspan(1)) {
        if (setting.name != "beta" || activation.parameter_count() < 2 || &setting != &settings[1])
            fail(RNN_INVALID_ARGUMENT, "the selection's ", in_quotes(setting.text),
                 " cannot follow ", in_quotes(first.text),
                 " with a colon; a further activation is ", "an item of its own, like \"+relu\"");
        activation.beta = static_cast<float>(setting.number("0.5"));
    }
    return activation;
}

// From nothing, "normalization" or "normalization=1e-3", where that is the keyword.
std::optional<double> parse_epsilon(std::span<const Setting> settings, std::string_view keyword) {
    if (settings.empty()) return pytorch_epsilon;
    if (settings.size() > 1 || settings[0].name != keyword) return std::nullopt;
    return settings[0].value ? settings[0].number("1e-5") : pytorch_epsilon;
}

Link norm_link(const TorchModule &module, std::span<const Setting> settings) {
    const bool is_batch = module.kind == Kind::batch_norm;
    const std::optional<double> epsilon =
        parse_epsilon(settings, is_batch ? "eps" : "normalization");
    if (is_batch && (!epsilon || *epsilon < 0))
        fail(RNN_INVALID_ARGUMENT, module.describe(), " takes only an epsilon of 0 or more, as in ",
             in_quotes(module.name + ":eps=1e-5"), "; for an activation after it, write ",
             in_quotes(module.name + ",+relu"));
    // Without a bias it is as likely an nn.RMSNorm or an nn.PReLU.
    if (!epsilon || (!is_batch && !module.has_bias && settings.empty()))
        fail(RNN_INVALID_ARGUMENT, module.describe(),
             " can only be a layer normalization; if it is one, select it as ",
             in_quotes(module.name + ":normalization"), ", or with its epsilon as ",
             in_quotes(module.name + ":normalization=1e-5"));
    return {.module = &module, .epsilon = epsilon};
}

Link module_link(const TorchModule &module, const TorchTensors &tensors,
                 const std::vector<Setting> &settings, bool is_first) {
    Link link{&module};
    std::vector<Setting> others;
    for (const Setting &setting : settings) {
        const bool is_hidden = setting.name == name_of(Role::initial_hidden);
        const Role state = is_hidden ? Role::initial_hidden : Role::initial_cell;
        if (setting.name != name_of(state))
            others.push_back(setting);
        else if (!link.initial_states.emplace(state, find_state(module, tensors, state, setting))
                      .second)
            fail(RNN_INVALID_ARGUMENT, "the selection gives the ", name_of(state), " state of ",
                 module.describe(), " twice");
    }
    if (module.is_norm()) return norm_link(module, others);
    if (others.empty()) return link;
    if (others[0].text == "embedding") {
        if (!is_first || module.kind != Kind::bare_matrix || others.size() > 1)
            fail(RNN_INVALID_ARGUMENT, module.describe(),
                 " cannot be an embedding, which comes first and has no bias or activation");
        link.is_embedding = true;
        return link;
    }
    const bool has_gates = module.kind == Kind::recurrent && module.cell != RNN_CELL_VANILLA;
    if (has_gates && !find_constant(Family::activation, others[0].name))
        fail(RNN_INVALID_ARGUMENT, module.describe(), " takes no ", in_quotes(others[0].text),
             ", only initial states, as in ", in_quotes(module.name + ":initial_hidden=h0"));
    if (has_gates)
        fail(RNN_INVALID_ARGUMENT, module.describe(),
             " takes no activation; for one after it, write ",
             in_quotes(concat(module.name, ",+", others[0].text)));
    link.activation = parse_activation(others);
    return link;
}

Link parse_item(std::vector<TorchModule> &modules, const TorchTensors &tensors,
                std::string_view item, bool is_first) {
    const bool has_weights = !item.starts_with('+');
    const std::vector<std::string_view> parts = split(item.substr(has_weights ? 0 : 1), ':');
    const std::vector<Setting> settings(parts.begin() + (has_weights ? 1 : 0), parts.end());
    if (!has_weights) {
        if (const auto epsilon = parse_epsilon(settings, "normalization"))
            return {.epsilon = epsilon};
        return {nullptr, parse_activation(settings)};
    }
    TorchModule &module = find_module(modules, tensors, parts[0]);
    for (const std::string &key : module.keys_within(tensors)) tensors.check_not_quantized(key);
    examine(module, tensors);
    if (module.kind == Kind::unknown)
        fail(RNN_UNSUPPORTED, "module ", in_quotes(module.name), ", with tensor ",
             in_quotes(module.keys.front()), " of ", shape_text(tensors.shape(module.keys.front())),
             ", is no recurrent, linear, embedding or normalization module");
    return module_link(module, tensors, settings, is_first);
}

// A bare matrix in first place is whichever of an embedding and a dense layer fits what follows.
void resolve_first_matrix(Chain &chain) {
    Link &first = chain.front();
    if (!first.is_dense() || !first.is(Kind::bare_matrix) || first.activation) return;
    const auto next = std::find_if(chain.begin() + 1, chain.end(),
                                   [](const Link &link) { return link.module != nullptr; });
    if (next == chain.end() || first.module->input_size == first.module->output_size)
        fail(RNN_INVALID_ARGUMENT, first.module->describe(),
             " may be an embedding or a dense layer; select it as ",
             in_quotes(first.module->name + ":embedding"), " or ",
             in_quotes(first.module->name + ":identity"));
    first.is_embedding = next->module->input_size != first.module->output_size;
}

void check_widths(const Chain &chain) {
    const Link *before = nullptr;
    for (const Link &link : chain) {
        if (link.module == nullptr) continue;
        if (before != nullptr && before->output_size() != link.module->input_size)
            fail(RNN_INVALID_ARGUMENT, link.module->describe(), " cannot follow ",
                 before->module->describe(), ", whose output has width ", before->output_size());
        before = &link;
    }
}

std::set<std::string> keys_used_by(const Chain &chain) {
    std::set<std::string> keys;
    for (const Link &link : chain) {
        if (link.module == nullptr) continue;
        keys.insert(link.module->used_keys.begin(), link.module->used_keys.end());
        for (const auto &[state, key] : link.initial_states) keys.insert(key);
    }
    return keys;
}

bool lacks_activation(const Chain &chain, size_t index) {
    const Link &link = chain[index];
    if (link.activation || link.module == nullptr) return false;
    if (link.module->cell == RNN_CELL_VANILLA) return true;
    if (!link.is_dense() || index + 1 == chain.size()) return false;
    return chain[index + 1].module != nullptr || !chain[index + 1].activation;
}

void check_activations(const Chain &chain, std::string_view selection, bool uses_whole_file) {
    const std::vector<std::string_view> given = split(selection, ',');
    std::vector<std::string> items(given.begin(), given.end());
    const Link *lacking = nullptr;
    for (size_t index = 0; index < chain.size(); ++index) {
        if (!lacks_activation(chain, index)) continue;
        items[index] += chain[index].is_dense() ? ":identity" : ":tanh";
        if (lacking == nullptr) lacking = &chain[index];
    }
    if (lacking == nullptr) return;
    // Only a selection that accounts for every tensor is offered with the words "such as".
    std::string example;
    if (const std::optional<std::string> quoted = copyable(items))
        example = concat(uses_whole_file ? ", in a selection such as " : ", as in ", *quoted);
    fail(RNN_INVALID_ARGUMENT, "a state dict does not record the activation of ",
         lacking->module->describe(), "; name it after a colon", example,
         lacking->is_dense() ? R"(. Write "identity" for none, or else "relu", "tanh" and so on)"
                             : R"(. Write "tanh" or "relu", whichever is its nonlinearity)");
}

} // namespace

Chain selected_chain(std::vector<TorchModule> &modules, const TorchTensors &tensors,
                     std::string_view selection) {
    check_size("the number of selected modules", std::ranges::count(selection, ',') + 1, 1,
               max_layers);
    Chain chain;
    for (const std::string_view item : split(selection, ','))
        chain.push_back(parse_item(modules, tensors, item, chain.empty()));
    if (std::ranges::all_of(chain, [](const Link &link) { return link.module == nullptr; }))
        fail(RNN_INVALID_ARGUMENT, "the selection ", in_quotes(selection), " names no module");
    resolve_first_matrix(chain);
    check_widths(chain);
    const std::set<std::string> used_keys = keys_used_by(chain);
    for (const Link &link : chain) {
        if (link.module == nullptr) continue;
        for (const std::string &key : link.module->keys_within(tensors))
            if (!used_keys.contains(key)) refuse_stray_tensor(*link.module, tensors, key);
    }
    check_activations(chain, selection, used_keys.size() == tensors.keys_starting_with("").size());
    return chain;
}

void refuse_stray_tensor(const TorchModule &module, const TorchTensors &tensors,
                         const std::string &key) {
    fail(RNN_UNSUPPORTED, "tensor ", in_quotes(key), " has no place in ", module.describe(),
         initial_state_hint(module, tensors, key),
         ". If forward does not use it, save the state dict without it; if it is an adapter's, "
         "merge that into the weights first");
}

std::string initial_state_hint(const TorchModule &module, const TorchTensors &tensors,
                               const std::string &key) {
    if (has_word(parameter_of(key), {"weight", "bias", "mean", "var", "std"})) return "";
    std::vector<std::string> settings;
    for (const Role state : {Role::initial_hidden, Role::initial_cell})
        if (module.takes_as_state(state, tensors.shape(key)))
            settings.push_back(in_quotes(concat(":", name_of(state), "=", key)));
    if (settings.empty()) return "";
    return concat(". If ", in_quotes(key), " is an initial state, add ", join(settings, " or "),
                  " to its recurrent module in the selection");
}

std::optional<std::string> copyable(const std::vector<std::string> &items) {
    // The C API cuts a message off at 2 KiB, and a path and the cause come first.
    constexpr size_t longest = 1200;
    std::string quoted = concat("\"", join(items, ","), "\"");
    const auto is_shown_unchanged = [](const std::string &item) {
        return item.find('"') == std::string::npos && in_quotes(item) == concat("\"", item, "\"");
    };
    if (quoted.size() > longest || !std::ranges::all_of(items, is_shown_unchanged))
        return std::nullopt;
    return quoted;
}

} // namespace rnnc
