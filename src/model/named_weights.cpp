// The part of Model that finds weights by their names.
#include "model/weight_table.hpp"

#include <algorithm>

namespace rnnc {

void Model::change_weights(const std::function<void(size_t, graph::Constant &)> &change) {
    size_t index = 0;
    for_each_weights(own_ports().network,
                     [&](graph::Initializer &each) { change(index++, each.tensor); });
}

void Model::set_named_weights(std::string_view name, std::span<const float> data) {
    const WeightTable table(*this);
    const size_t wanted = table.index_of(name);
    const WeightEntry &entry = table.list()[wanted];
    if (is_chain())
        return set_weights(entry.layer, entry.direction_index, entry.role, Convention::pytorch,
                           data);
    change_weights([&](size_t index, graph::Constant &constant) {
        if (index == wanted) constant.replace(data);
    });
}

void Model::freeze(std::string_view name, bool is_frozen) {
    const WeightTable table(*this);
    const int layer = table.list()[table.index_of(name)].layer;
    if (!is_frozen && is_chain() && !structure_.layers[layer].op->is_trained)
        fail(RNN_UNSUPPORTED, structure_.mention(layer), " is never trained");
    frozen_.insert_or_assign(std::string(name), is_frozen);
}

} // namespace rnnc
