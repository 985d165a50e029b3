#include "model/weight_table.hpp"

#include "base/error.hpp"
#include "model/constants.hpp"

#include <algorithm>
#include <utility>

namespace rnnc {
namespace {

auto key_of(const WeightEntry &entry) {
    return std::tuple(entry.layer, entry.direction_index, entry.role);
}

// The tensors that a node takes as its statistics or its settings, also through an Identity.
void add_settings(const graph::Network &network, std::set<std::string_view> &names) {
    static constexpr std::array<std::pair<std::string_view, size_t>, 10> first_inputs{
        {{"BatchNormalization", 3},
         {"Clip", 1},
         {"DequantizeLinear", 1},
         {"Dropout", 1},
         {"Pad", 1},
         {"Pow", 1},
         {"QuantizeLinear", 1},
         {"Range", 0},
         {"Resize", 1},
         {"STFT", 1}}};
    for (size_t at = network.nodes.size(); at-- > 0;) {
        const graph::Node &node = network.nodes[at];
        const bool passes_setting =
            node.is("Identity") && !node.outputs.empty() && names.contains(node.outputs.front());
        const bool takes_codes = node.operator_name.starts_with("QLinear") || !node.domain.empty();
        size_t first = passes_setting ? 0 : takes_codes ? 1 : SIZE_MAX;
        for (const auto &[name, input] : first_inputs)
            if (node.is(name)) first = input;
        for (; first < node.inputs.size(); ++first) names.insert(node.inputs[first]);
        for (const graph::Attribute &attribute : node.attributes)
            for (const graph::Network &inner : attribute.graphs) add_settings(inner, names);
    }
}

void check_same_initializers(const WeightTable &given, const WeightTable &planned) {
    const auto text_of = [](const WeightTable &table, size_t index) {
        if (index >= table.named().size()) return std::string("absent");
        return concat(in_quotes(table.named()[index].name), " of ",
                      shape_text(table.named()[index].shape));
    };
    for (size_t index = 0; index < std::max(given.list().size(), planned.list().size()); ++index)
        if (text_of(given, index) != text_of(planned, index))
            fail(RNN_INVALID_ARGUMENT, "the weights ", index, " are ", text_of(given, index),
                 " in the model, but ", text_of(planned, index), " in the plan");
}

void check_same_direction(const Model &given, const Model &planned, int layer,
                          int direction_index) {
    const std::string place =
        concat(planned.structure().mention(layer), ", direction_index ", direction_index);
    // An activation's key comes before those of its parameters.
    for (const int32_t key : planned.option_keys(layer, direction_index))
        if (given.option(layer, direction_index, key) !=
            planned.option(layer, direction_index, key))
            fail(RNN_INVALID_ARGUMENT, "the ", constant_name(key), " of ", place, ", is ",
                 given.option(layer, direction_index, key), " in the model, but ",
                 planned.option(layer, direction_index, key), " in the plan");
    for (const int32_t constant : constants_of(Family::role)) {
        const auto role = static_cast<Role>(constant);
        const bool is_planned = planned.parameters(layer, direction_index).has(role);
        if (given.parameters(layer, direction_index).has(role) != is_planned)
            fail(RNN_INVALID_ARGUMENT, place, ", has ", name_of(role), " in the ",
                 is_planned ? "plan, but not in the model" : "model, but not in the plan");
    }
}

} // namespace

WeightTable::WeightTable(const Model &model) {
    const std::vector<Layer> &layers = model.structure().layers;
    for (int layer = 0; layer < std::ssize(layers); ++layer) {
        for (int direction_index = 0; direction_index < layers[layer].direction_count();
             ++direction_index) {
            for (const auto &[role, weights] : model.parameters(layer, direction_index).weights) {
                const WeightShape shape = layers[layer].weight_shape(role);
                const std::vector<int64_t> sizes = shape.dimensions();
                add(model, {layer, direction_index, role, shape, 0, layers[layer].op->is_trained},
                    {name_of_weights(layer, direction_index, role),
                     {sizes.begin(), sizes.end()},
                     weights});
            }
        }
    }
    if (model.is_chain()) return;
    const graph::Network &network = model.ports()->network;
    std::set<std::string_view> settings;
    add_settings(network, settings);
    for_each_weights(const_cast<graph::Network &>(network), [&](const graph::Initializer &each) {
        const auto &[type, shape, block, message] = each.tensor;
        add(model,
            {-1,
             0,
             Role::input_weights,
             {1, block->count},
             0,
             !shape.empty() && !settings.contains(each.name)},
            {each.name, shape, block->elements<const float>()});
    });
}

void WeightTable::add(const Model &model, WeightEntry entry, Named named) {
    if (const auto said = model.frozen().find(named.name); said != model.frozen().end())
        entry.is_trained = !said->second;
    entry.offset = std::exchange(element_count_, element_count_ + entry.shape.count());
    list_.push_back(entry);
    named_.push_back(std::move(named));
}

size_t WeightTable::index_of(std::string_view name) const {
    const auto found = std::ranges::find(named_, name, &Named::name);
    if (found == named_.end())
        fail(RNN_INVALID_ARGUMENT, "the model has no weights named ", in_quotes(name),
             named_.empty() ? "" : concat("; its first are ", in_quotes(named_.front().name)));
    return found - named_.begin();
}

std::string name_of_weights(int layer, int direction_index, Role role) {
    return concat("layers.", layer, ".", direction_index, ".", name_of(role));
}

std::optional<size_t> WeightTable::find(int layer, int direction_index, Role role) const {
    const auto wanted = std::tuple(layer, direction_index, role);
    const auto found = std::ranges::lower_bound(list_, wanted, {}, key_of);
    if (found == list_.end() || key_of(*found) != wanted) return std::nullopt;
    return found - list_.begin();
}

std::map<Role, int> WeightTable::entries_of(int layer, int direction_index) const {
    std::map<Role, int> entries;
    for (auto entry = std::ranges::lower_bound(list_, layer, {}, &WeightEntry::layer);
         entry != list_.end() && entry->layer == layer; ++entry)
        if (entry->direction_index == direction_index)
            entries[entry->role] = static_cast<int>(entry - list_.begin());
    return entries;
}

void check_same_design(const Model &given, const Model &planned) {
    const std::vector<Layer> &theirs = given.structure().layers;
    const std::vector<Layer> &ours = planned.structure().layers;
    if (theirs.size() != ours.size())
        fail(RNN_INVALID_ARGUMENT, "the model has ", counted(std::ssize(theirs), "layer"),
             ", but the plan has ", ours.size());
    if (!planned.is_chain()) check_same_initializers(WeightTable(given), WeightTable(planned));
    for (int layer = 0; layer < std::ssize(ours); ++layer) {
        if (theirs[layer] != ours[layer])
            fail(RNN_INVALID_ARGUMENT, "layer ", layer, " is ", describe(theirs[layer]),
                 " in the model, but ", describe(ours[layer]), " in the plan");
        for (int direction_index = 0; direction_index < ours[layer].direction_count();
             ++direction_index)
            check_same_direction(given, planned, layer, direction_index);
    }
}

} // namespace rnnc
