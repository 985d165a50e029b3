#include "chains.hpp"

#include "failure.hpp"

namespace {

constexpr auto convention = rnn::Convention::pytorch;

// Calls visit(layer, direction_index, role) for each array of weights that is set.
template <class Visit>
void for_each_weights(const rnn::Model &model, Visit visit) {
    for (int32_t layer = 0; layer < model.layer_count(); ++layer)
        for (int32_t side = 0; side < model.layer(layer).direction_count; ++side)
            for (const rnn::Role role : rnn::constants<rnn::Role>())
                if (model.has_weights(layer, side, role)) visit(layer, side, role);
}

void add_like(rnn::Model &model, const rnn::Layer &layer) {
    switch (layer.kind) {
    case rnn::LayerKind::recurrent:
        if (layer.projection_size != 0)
            return model.add_projected_lstm(layer.hidden_size, layer.projection_size,
                                            layer.direction.value_or(rnn::Direction::forward));
        return model.add_recurrent(layer.cell.value_or(rnn::Cell::lstm), layer.hidden_size,
                                   layer.direction.value_or(rnn::Direction::forward));
    case rnn::LayerKind::dense: return model.add_dense(layer.output_size);
    case rnn::LayerKind::activation: return model.add_activation(rnn::Activation::identity);
    case rnn::LayerKind::normalization: return model.add_normalization();
    case rnn::LayerKind::scaling: return model.add_scaling();
    case rnn::LayerKind::residual: return model.add_residual(layer.span);
    case rnn::LayerKind::embedding: fail("the model reads token ids, and not numbers");
    }
}

// In the order of their keys, in which an activation comes before its parameters.
void copy_options(const rnn::Model &from, int32_t layer, rnn::Model &to) {
    const int32_t last = to.layer_count() - 1;
    for (int32_t key = RNN_LAYER_GATE_ACTIVATION; rnn_constant_name(key) != nullptr; ++key) {
        const auto copy = [&](int32_t side) {
            double value = 0;
            const bool has_it =
                rnn_model_get_layer_option(from.raw(), layer, side, key, &value) == RNN_OK;
            const auto option = static_cast<rnn::LayerOption>(key);
            if (has_it && value != to.layer_option(last, std::max(side, 0), option))
                to.set_layer_option(last, side, option, value);
            return has_it;
        };
        if (!copy(rnn::all_directions) && copy(0)) copy(1);
    }
}

} // namespace

void append_layers(rnn::Model &to, const rnn::Model &from) {
    const int32_t first = to.layer_count();
    for (int32_t layer = 0; layer < from.layer_count(); ++layer) {
        add_like(to, from.layer(layer));
        copy_options(from, layer, to);
    }
    for_each_weights(from, [&](int32_t layer, int32_t side, rnn::Role role) {
        to.set_weights(first + layer, side, role, convention,
                       from.weights(layer, side, role, convention));
    });
}

std::vector<float> flat_weights(const rnn::Model &model) {
    std::vector<float> all;
    for_each_weights(model, [&](int32_t layer, int32_t side, rnn::Role role) {
        const std::vector<float> own = model.weights(layer, side, role, convention);
        all.insert(all.end(), own.begin(), own.end());
    });
    return all;
}

void set_flat_weights(rnn::Model &model, std::span<const float> weights) {
    for_each_weights(model, [&](int32_t layer, int32_t side, rnn::Role role) {
        const auto count = static_cast<size_t>(model.weight_count(layer, side, role));
        model.set_weights(layer, side, role, convention, weights.first(count));
        weights = weights.subspan(count);
    });
}

rnn::Activation last_activation(const rnn::Model &model) {
    for (int32_t layer = model.layer_count() - 1; layer >= 0; --layer) {
        const rnn::LayerKind kind = model.layer(layer).kind;
        if (kind != rnn::LayerKind::dense && kind != rnn::LayerKind::activation &&
            kind != rnn::LayerKind::scaling)
            break;
        const rnn::Activation own = model.activation(layer, 0, rnn::ActivationSlot::output);
        if (own != rnn::Activation::identity || kind != rnn::LayerKind::activation) return own;
    }
    return rnn::Activation::identity;
}
