#include "formats/suggestion.hpp"

#include "base/error.hpp"
#include "model/constants.hpp"

#include <algorithm>

namespace rnnc {
namespace {

using Kind = TorchModule::Kind;
using Modules = std::vector<const TorchModule *>;
using StatePlace = std::pair<const TorchModule *, Role>;

constexpr size_t max_ordered_modules = 128;

// The file's tensors, sorted by what a selection can do with them.
struct Inventory {
    Modules modules;
    std::map<StatePlace, std::string> initial_states;
    std::vector<std::string> left_over;
};

bool is_within(std::string_view key, const TorchModule &module) {
    return module.name.empty() ? owner_of(key).empty() : key.starts_with(module.key(""));
}

// An adapter works beside the module that holds it, an attention's projection is only a part of
// it, and a single slope is an nn.PReLU's.
bool is_whole_layer(const TorchModule &module, const Modules &known, const TorchTensors &tensors) {
    const auto holds_it = [&](const TorchModule *other) {
        return other != &module && is_within(module.keys.front(), *other);
    };
    const bool is_slope =
        module.kind == Kind::scaling && module.output_size == 1 && !module.has_bias;
    return std::ranges::none_of(known, holds_it) && !has_word(module.name, {"lora"}) &&
           !tensors.has(concat(owner_of(module.name), ".in_proj_weight")) && !is_slope;
}

// Which state a tensor's name says that it is, in a module with a cell state or in one without.
// "h0" and "init_cell" are names of states; "w_h" is one only with the rank that states have.
std::optional<Role> state_named(std::string_view name, size_t rank, bool has_cell_state) {
    const bool says_initial = has_word(name, {"init", "initial", "state", "start"});
    if (has_word(name, {"weight", "bias"}) ||
        (rank < 3 && !says_initial && words_in(name).size() > 1))
        return std::nullopt;
    const bool is_hidden = has_word(name, {"h", "hx", "hid", "hidden"});
    const bool is_cell = has_word(name, {"c", "cx", "cell"});
    if (is_hidden != is_cell) return is_hidden ? Role::initial_hidden : Role::initial_cell;
    if (has_word(name, {"state"}) && !has_cell_state) return Role::initial_hidden;
    return std::nullopt;
}

// The one state that the tensor fits. Of several modules, "encoder.h0" belongs to "encoder.lstm".
std::optional<StatePlace> place_as_state(const std::string &key, const Modules &modules,
                                         const TorchTensors &tensors) {
    const std::vector<int64_t> &shape = tensors.shape(key);
    const std::optional<Role> in_lstm = state_named(parameter_of(key), shape.size(), true);
    const std::optional<Role> in_others = state_named(parameter_of(key), shape.size(), false);
    std::vector<StatePlace> places;
    for (const TorchModule *module : modules) {
        const std::optional<Role> state = module->cell == RNN_CELL_LSTM ? in_lstm : in_others;
        if (!state || !module->takes_as_state(*state, shape)) continue;
        if (module->name == owner_of(key)) return StatePlace(module, *state);
        places.emplace_back(module, *state);
    }
    if (places.size() > 1)
        std::erase_if(places, [&](const StatePlace &place) {
            return owner_of(place.first->name) != owner_of(key);
        });
    return places.size() == 1 ? std::optional(places.front()) : std::nullopt;
}

Inventory take_inventory(const Modules &known, const TorchTensors &tensors) {
    Inventory inventory;
    std::set<std::string> used_keys;
    for (const TorchModule *module : known) {
        if (!is_whole_layer(*module, known, tensors)) continue;
        inventory.modules.push_back(module);
        used_keys.insert(module->used_keys.begin(), module->used_keys.end());
    }
    std::map<StatePlace, std::vector<std::string>> candidates;
    for (const std::string &key : tensors.keys_starting_with("")) {
        if (used_keys.contains(key)) continue;
        const std::optional<StatePlace> place = place_as_state(key, inventory.modules, tensors);
        (place ? candidates[*place] : inventory.left_over).push_back(key);
    }
    for (const auto &[place, keys] : candidates)
        if (keys.size() == 1)
            inventory.initial_states.emplace(place, keys.front());
        else
            inventory.left_over.insert(inventory.left_over.end(), keys.begin(), keys.end());
    return inventory;
}

// ---- The selection, and what it assumes ----

bool can_be_in_selection(const std::string &name) {
    return name.find_first_of(",:") == std::string::npos && !name.starts_with('+') &&
           split(name, ',').front() == name;
}

std::optional<std::string> selection_for(const Chain &chain, const Inventory &inventory) {
    std::vector<std::string> items;
    for (const Link &link : chain) {
        const TorchModule &module = *link.module;
        if (!can_be_in_selection(module.name)) return std::nullopt;
        std::string item = module.name;
        if (link.is_embedding)
            item += ":embedding";
        else if (link.is_dense() && (&link != &chain.back() || chain.size() == 1))
            item += ":identity";
        else if (module.is_norm())
            item += concat(link.is(Kind::scaling) ? ":normalization=" : ":eps=", pytorch_epsilon);
        else if (module.cell == RNN_CELL_VANILLA)
            item += ":tanh";
        for (const auto &[place, key] : inventory.initial_states) {
            if (place.first != &module) continue;
            if (!can_be_in_selection(key)) return std::nullopt;
            item += concat(":", name_of(place.second), "=", key);
        }
        items.push_back(item);
    }
    if (items == std::vector<std::string>{""})
        items.emplace_back("+identity"); // "" selects nothing
    return copyable(items);
}

std::string doubts_about_order(const Orders &orders) {
    if (orders.found.size() < 2)
        return orders.gave_up ? ". The widths may allow other orders, so check it against forward"
                              : "";
    const auto [ours, other] = std::ranges::mismatch(
        orders.found[0], orders.found[1], [](const Link &one, const Link &two) {
            return one.module == two.module && one.is_embedding == two.is_embedding;
        });
    const std::string name = in_quotes(ours->module->name);
    if (ours->module == other->module)
        return concat(". The role of ", name, " is ambiguous: it may be an embedding, with ",
                      R"(":embedding", or a dense layer, with ":identity")");
    return concat(
        ". The order is ambiguous, so check it against forward: the widths allow others, ",
        "for one with ", in_quotes(other->module->name), " before ", name);
}

std::string assumptions_of(const Chain &chain) {
    const auto has = [&](auto test) { return std::ranges::any_of(chain, test); };
    std::string text;
    if (chain.size() > 1)
        text += R"(. Add each activation that forward applies, as an item of its own like "+relu")";
    if (chain.size() > 1 &&
        std::any_of(chain.begin(), chain.end() - 1, std::mem_fn(&Link::is_dense)))
        text += R"(, or in place of "identity")";
    if (has([](const Link &link) { return link.module->cell == RNN_CELL_VANILLA; }))
        text += R"(. Write "relu" for "tanh" where that is an nn.RNN's nonlinearity)";
    if (has([](const Link &link) { return link.is(Kind::scaling); }))
        text += R"(. "normalization" stands for nn.LayerNorm)";
    if (has([](const Link &link) { return link.module->is_norm(); }))
        text += ". Change an epsilon that is not PyTorch's default";
    return text;
}

// A module that was given two names may run once or twice. So the second name is left out only if
// the widths have no place for it. A bare matrix is different: it is a tied embedding.
Orders orders_of(const Modules &modules, const TorchTensors &tensors, std::string &doubts) {
    std::map<std::set<std::string>, const TorchModule *> by_tensors;
    Modules distinct;
    std::vector<std::string> twins;
    for (const TorchModule *module : modules) {
        std::set<std::string> stored;
        for (const std::string &key : module->used_keys) stored.insert(tensors.stored_name(key));
        const auto [first, is_new] = by_tensors.emplace(std::move(stored), module);
        if (is_new || module->kind == Kind::bare_matrix)
            distinct.push_back(module);
        else
            twins.push_back(
                concat(in_quotes(module->name), " is ", in_quotes(first->second->name)));
    }
    Orders orders = find_orders(modules);
    if (!twins.empty()) {
        if (orders.found.empty()) orders = find_orders(distinct);
        doubts += concat(". Name a shared module as often as forward runs it: ", abridged(twins));
    }
    doubts += doubts_about_order(orders);
    return orders;
}

// ---- The refusals ----

// Other modules have the same tensors as a layer normalization.
bool may_be_no_layer_norm(const TorchModule *module) {
    return module->kind == Kind::scaling &&
           (!module->has_bias ||
            has_word(parameter_of(module->name),
                     {"bn", "batch", "batchnorm", "gn", "group", "groupnorm", "instance"}));
}

[[noreturn]] void refuse_left_over(const Inventory &inventory, const TorchTensors &tensors,
                                   const std::optional<std::string> &selection,
                                   const std::string &notes) {
    const std::vector<std::string> &keys = inventory.left_over;
    const std::set<std::string> is_left_over(keys.begin(), keys.end());
    std::string hint;
    for (const TorchModule *module : inventory.modules) {
        for (const std::string &key : module->keys_within(tensors))
            if (is_left_over.contains(key)) refuse_stray_tensor(*module, tensors, key);
        if (hint.empty()) hint = initial_state_hint(*module, tensors, keys.front());
    }
    std::vector<std::string> shown(keys.size());
    std::ranges::transform(keys, shown.begin(), [&](const std::string &key) {
        return concat(in_quotes(key), " ", shape_text(tensors.shape(key)));
    });
    std::string advice;
    if (!inventory.modules.empty())
        advice = concat(". If forward does not use what is left over, or you compute that part "
                        "yourself, give a selection of the rest",
                        selection ? concat(": ", *selection) : "");
    fail(RNN_UNSUPPORTED, counted(std::ssize(shown), "tensor"), shown.size() == 1 ? " is" : " are",
         " left over, with no sure place in a recurrent, linear, embedding or normalization "
         "module: ",
         abridged(shown), hint, advice, notes);
}

std::string what_is_unrecorded(const Chain &chain) {
    if (chain.size() > 1) return "the order of its modules, nor what lies between them";
    const TorchModule &module = *chain.front().module;
    return concat(module.cell == RNN_CELL_VANILLA  ? "the activation of "
                  : module.kind == Kind::recurrent ? "which tensors are the initial states of "
                  : module.is_norm()               ? "the epsilon of "
                                                   : "the role of ",
                  module.describe());
}

[[noreturn]] void ask_for_selection(const Inventory &inventory, const TorchTensors &tensors,
                                    const std::string &listing) {
    std::string notes;
    const Orders orders = orders_of(inventory.modules, tensors, notes);
    std::optional<std::string> selection;
    if (!orders.found.empty()) selection = selection_for(orders.found.front(), inventory);
    notes = selection ? concat(notes, assumptions_of(orders.found.front()), listing) : listing;

    if (!inventory.left_over.empty()) refuse_left_over(inventory, tensors, selection, notes);
    if (const auto doubtful = std::ranges::find_if(inventory.modules, may_be_no_layer_norm);
        doubtful != inventory.modules.end())
        fail(RNN_INVALID_ARGUMENT, "the role of ", (*doubtful)->describe(), " is ambiguous: ",
             (*doubtful)->has_bias
                 ? "nn.GroupNorm and a batch normalization without running statistics"
                 : "nn.RMSNorm and nn.PReLU",
             ", which cannot be selected, have the same tensors as nn.LayerNorm. If it is an "
             "nn.LayerNorm, say so in a selection",
             selection ? concat(": ", *selection) : R"(, with ":normalization")", notes);
    if (orders.found.empty())
        fail(RNN_INVALID_ARGUMENT,
             orders.gave_up ? "the modules have too many possible orders to try"
                            : "the modules' widths fit no single chain, so forward does more than "
                              "run each in turn",
             "; give a selection of those to run, in their order, with commas between", notes);
    fail(RNN_INVALID_ARGUMENT, "a state dict does not record ", what_is_unrecorded(orders.found[0]),
         "; say so in a selection",
         selection ? concat(" such as ", *selection)
                   : ". None can be shown, since the names are too long or hold signs that a "
                     "selection or this message cannot; save the modules under plainer names",
         notes);
}

} // namespace

Chain chain_without_selection(std::vector<TorchModule> &modules, const TorchTensors &tensors) {
    if (modules.empty()) fail(RNN_BAD_FILE, "the file holds no tensors");
    // First, since quantizing leaves modules that look incomplete.
    for (const std::string &key : tensors.keys_starting_with("")) tensors.check_not_quantized(key);
    Modules known;
    std::vector<std::string> descriptions;
    for (TorchModule &module : modules) {
        examine(module, tensors);
        if (module.kind == Kind::unknown) continue;
        known.push_back(&module);
        descriptions.push_back(module.describe());
    }
    const TorchModule &first = modules.front();
    if (modules.size() == 1 && first.used_keys.size() == first.keys.size() &&
        (first.kind == Kind::linear ||
         (first.kind == Kind::recurrent && first.cell != RNN_CELL_VANILLA)))
        return {Link{&first}};

    const std::string listing = known.empty() ? "" : ". The modules are " + abridged(descriptions);
    if (known.size() > max_ordered_modules)
        fail(RNN_INVALID_ARGUMENT, "a state dict does not record the order of its modules, and ",
             known.size(), " are too many to suggest one; give a selection of those to run",
             listing);
    ask_for_selection(take_inventory(known, tensors), tensors, listing);
}

} // namespace rnnc
