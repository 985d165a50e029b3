#include "formats/module_chain.hpp"

#include "base/sizes.hpp"
#include "model/constants.hpp"

#include <algorithm>
#include <utility>

namespace rnnc {
namespace {

using Kind = TorchModule::Kind;

constexpr double pytorch_epsilon = 1e-5;

std::string listing(const std::vector<TorchModule> &modules) {
    constexpr size_t most = 12;
    std::vector<std::string> shown;
    for (const TorchModule &module : std::span(modules).first(std::min(modules.size(), most)))
        shown.push_back(module.describe());
    if (modules.size() > most) shown.push_back(concat("and ", modules.size() - most, " more"));
    return join(shown, ", ");
}

// A dense module before a recurrent one often has an activation and often has none. Whoever wrote
// a selection has said which, but the widths alone cannot.
bool lacks_activation(const Chain &chain, size_t index, bool was_selected) {
    const Link &link = chain[index];
    if (link.activation || link.module == nullptr) return false;
    const bool is_followed =
        index + 1 < chain.size() && (!was_selected || chain[index + 1].is_dense());
    return link.module->cell == RNN_CELL_VANILLA || (link.is_dense() && is_followed);
}

// A selection that loads this chain, with an example wherever an activation is needed.
std::string example_selection(const Chain &chain, bool was_selected) {
    std::vector<std::string> items;
    for (const Link &link : chain) {
        const auto is = [&](Kind kind) {
            return link.module != nullptr && link.module->kind == kind;
        };
        std::string item = link.module == nullptr ? "+" : link.module->name;
        if (link.activation)
            item += concat(link.module == nullptr ? "" : ":", name_of(*link.activation));
        else if (link.epsilon || is(Kind::scaling))
            item += concat(link.module == nullptr ? "" : ":",
                           "normalization=", link.epsilon.value_or(pytorch_epsilon));
        else if (link.is_embedding)
            item += ":embedding";
        else if (lacks_activation(chain, items.size(), was_selected))
            item += link.is_dense() ? ":relu" : ":tanh";
        else if (items.empty() && is(Kind::bare_matrix))
            item += ":identity";
        items.push_back(item);
    }
    return in_quotes(join(items, ","));
}

// ---- From the widths alone ----

// Looks for orders that use every module, and stops at the second.
class OrderSearch {
public:
    explicit OrderSearch(const std::vector<TorchModule> &modules) {
        // The first order found is the one shown as an example, so try the usual one first.
        for (const Kind kind : {Kind::recurrent, Kind::scaling, Kind::linear, Kind::bare_matrix})
            for (const TorchModule &module : modules)
                if (module.kind == kind) unused_.push_back(&module);
        for (const bool as_embedding : {true, false})
            for (size_t index = 0; index < unused_.size(); ++index)
                if (!as_embedding || unused_[index]->kind == Kind::bare_matrix)
                    follow(index, as_embedding);
    }

    std::vector<Chain> found;
    bool gave_up() const { return budget_ <= 0; }

private:
    void follow(size_t index, bool as_embedding) { // NOLINT(misc-no-recursion): one level a module
        constexpr size_t deepest = 128;
        if (chain_.size() == deepest) budget_ = 0;
        if (found.size() == 2 || gave_up()) return;
        budget_ -= std::ssize(unused_);
        chain_.push_back({std::exchange(unused_[index], nullptr), std::nullopt, as_embedding});
        if (chain_.size() == unused_.size()) found.push_back(chain_);
        for (size_t next = 0; next < unused_.size(); ++next)
            if (unused_[next] != nullptr &&
                unused_[next]->input_size == chain_.back().output_size())
                follow(next, false);
        unused_[index] = chain_.back().module;
        chain_.pop_back();
    }

    std::vector<const TorchModule *> unused_;
    Chain chain_;
    int64_t budget_ = 4'000'000;
};

Chain only_possible_chain(std::vector<TorchModule> &modules, const SafetensorsFile &file) {
    if (modules.empty()) fail(RNN_BAD_FILE, "the file holds no tensors");
    for (TorchModule &module : modules) examine(module, file);
    const OrderSearch search(modules);
    const auto unknown = std::ranges::find(modules, Kind::unknown, &TorchModule::kind);
    if (unknown == modules.end() && search.found.size() == 1 && !search.gave_up())
        return search.found.front();

    std::string advice = "; give a selection of those to run, in their order";
    if (!search.found.empty())
        advice += concat(", such as ", example_selection(search.found[0], false));
    if (unknown != modules.end())
        fail(RNN_UNSUPPORTED, "tensor ", in_quotes(unknown->keys.front()),
             " belongs to no recurrent, linear, embedding or layer normalization module", advice,
             ". The modules are ", listing(modules));
    fail(RNN_INVALID_ARGUMENT,
         search.found.empty() && !search.gave_up() ? "the modules' widths fit no single chain"
                                                   : "the order of the modules is ambiguous",
         advice, ". The modules are ", listing(modules));
}

// ---- From a selection ----

// Wrappers such as DataParallel add a prefix, which the user need not repeat.
TorchModule &find_module(std::vector<TorchModule> &modules, std::string_view name) {
    const auto exact = std::ranges::find(modules, name, &TorchModule::name);
    if (exact != modules.end()) return *exact;
    const std::string ending = concat(".", name);
    const auto ends_so = [&](const TorchModule &module) { return module.name.ends_with(ending); };
    const auto count = std::ranges::count_if(modules, ends_so);
    if (count != 1)
        fail(RNN_INVALID_ARGUMENT, "the selection's ", in_quotes(name), " names ",
             count == 0 ? "none" : "several", " of the file's modules: ", listing(modules));
    return *std::ranges::find_if(modules, ends_so);
}

ActivationKind activation_named(std::string_view name) {
    if (const auto constant = find_constant(Family::activation, name))
        return static_cast<ActivationKind>(*constant);
    std::vector<std::string> names;
    for (const int32_t constant : constants_of(Family::activation))
        names.emplace_back(constant_name(constant));
    fail(RNN_INVALID_ARGUMENT, "the selection names the activation ", in_quotes(name),
         "; expected one of ", join(names, ", "));
}

// From "normalization" or "normalization=1e-3".
std::optional<double> epsilon_in(std::string_view text) {
    const std::vector<std::string_view> parts = split(text, '=');
    if (parts[0] != "normalization") return std::nullopt;
    if (parts.size() == 1) return pytorch_epsilon;
    const std::optional<double> epsilon = parse_number<double>(parts[1]);
    if (!epsilon || parts.size() > 2)
        fail(RNN_INVALID_ARGUMENT, "the selection's ", in_quotes(text),
             " should be like \"normalization=1e-5\"");
    return epsilon;
}

Link scaling_link(const TorchModule &module, std::span<const std::string_view> parts) {
    // Without a bias it is as likely an nn.RMSNorm or an nn.PReLU.
    if (parts.size() == 1 && module.has_bias)
        return {.module = &module, .epsilon = pytorch_epsilon};
    const std::optional<double> epsilon = parts.size() == 2 ? epsilon_in(parts[1]) : std::nullopt;
    if (!epsilon)
        fail(RNN_INVALID_ARGUMENT, module.describe(),
             " can only be a layer normalization; if it is one, select it as ",
             in_quotes(concat(parts[0], ":normalization")));
    return {.module = &module, .epsilon = epsilon};
}

Link parse_item(std::vector<TorchModule> &modules, const SafetensorsFile &file,
                std::string_view item, bool is_first) {
    if (item.starts_with('+')) {
        if (const std::optional<double> epsilon = epsilon_in(item.substr(1)))
            return {.epsilon = epsilon};
        return {nullptr, activation_named(item.substr(1))};
    }
    const std::vector<std::string_view> parts = split(item, ':');
    if (parts.size() > 2)
        fail(RNN_INVALID_ARGUMENT, "the selection's ", in_quotes(item), " has more than one colon");
    TorchModule &module = find_module(modules, parts[0]);
    examine(module, file);
    if (module.kind == Kind::unknown)
        fail(RNN_UNSUPPORTED, "module ", in_quotes(module.name), ", with tensor ",
             in_quotes(module.keys.front()),
             ", is no recurrent, linear, embedding or layer normalization module");
    if (module.kind == Kind::scaling) return scaling_link(module, parts);
    if (parts.size() == 1) return {&module};
    if (parts[1] == "embedding") {
        if (!is_first || module.kind != Kind::bare_matrix)
            fail(RNN_INVALID_ARGUMENT, module.describe(),
                 " cannot be an embedding, which comes first and has no bias");
        return {&module, std::nullopt, true};
    }
    if (module.kind == Kind::recurrent && module.cell != RNN_CELL_VANILLA)
        fail(RNN_INVALID_ARGUMENT, module.describe(),
             " takes no activation; for one after it, write ",
             in_quotes(concat(parts[0], ",+", parts[1])));
    return {&module, activation_named(parts[1])};
}

// A bare matrix in first place is whichever of an embedding and a dense layer fits what follows.
void resolve_first_matrix(Chain &chain) {
    Link &first = chain.front();
    if (!first.is_dense() || first.module->kind != Kind::bare_matrix || first.activation) return;
    const auto next = std::find_if(chain.begin() + 1, chain.end(),
                                   [](const Link &link) { return link.module != nullptr; });
    if (next == chain.end() || first.module->input_size == first.module->output_size)
        fail(RNN_INVALID_ARGUMENT, first.module->describe(),
             " may be an embedding or a dense layer; select it as ",
             in_quotes(first.module->name + ":embedding"), " or ",
             in_quotes(first.module->name + ":identity"));
    first.is_embedding = next->module->input_size != first.module->output_size;
}

Chain selected_chain(std::vector<TorchModule> &modules, const SafetensorsFile &file,
                     std::string_view selection) {
    check_size("the number of selected modules", std::ranges::count(selection, ',') + 1, 1,
               max_layers);
    Chain chain;
    for (const std::string_view item : split(selection, ','))
        chain.push_back(parse_item(modules, file, item, chain.empty()));
    if (std::ranges::all_of(chain, [](const Link &link) { return link.module == nullptr; }))
        fail(RNN_INVALID_ARGUMENT, "the selection ", in_quotes(selection), " names no module");
    resolve_first_matrix(chain);

    const Link *before = nullptr;
    for (const Link &link : chain) {
        if (link.module == nullptr) continue;
        if (before != nullptr && before->output_size() != link.module->input_size)
            fail(RNN_INVALID_ARGUMENT, link.module->describe(), " cannot follow ",
                 before->module->describe(), ", whose output has width ", before->output_size());
        before = &link;
    }
    return chain;
}

} // namespace

Chain choose_chain(std::vector<TorchModule> &modules, const SafetensorsFile &file,
                   std::string_view selection) {
    Chain chain = selection.empty() ? only_possible_chain(modules, file)
                                    : selected_chain(modules, file, selection);
    for (size_t index = 0; index < chain.size(); ++index)
        if (lacks_activation(chain, index, !selection.empty()))
            fail(RNN_INVALID_ARGUMENT, "a state dict does not record the activation of ",
                 chain[index].module->describe(),
                 "; name it (tanh, relu, identity, ...) in a selection such as ",
                 example_selection(chain, !selection.empty()));
    for (const Link &link : chain)
        if (link.module != nullptr && link.module->kind == Kind::scaling && !link.epsilon)
            fail(RNN_INVALID_ARGUMENT, "a state dict does not record that ",
                 link.module->describe(),
                 " is a layer normalization, nor its epsilon; say so in a selection such as ",
                 example_selection(chain, false));
    return chain;
}

} // namespace rnnc
