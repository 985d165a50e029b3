// The classes that are read. Each file of them has a table, and a function for each class that
// writes one call as nodes.
#pragma once

#include "importer/keras/call.hpp"

namespace rnnc::importer::keras {

// What becomes of its input's mask.
enum class Masks { dropped, passed, own };

struct LayerKind {
    std::string_view name;
    Tensors (*write)(const Call &);
    Masks masks = Masks::dropped;
    Slots (*slots)(const Layer &) = nullptr; // in the order in which Keras makes them
    Release since = {2, 0, 0};
};
using LayerKinds = std::span<const LayerKind>;

LayerKinds network_kinds();
LayerKinds core_kinds();
LayerKinds activation_kinds();
LayerKinds recurrent_kinds();
LayerKinds window_kinds();
LayerKinds normalization_kinds();
LayerKinds merging_kinds();
LayerKinds attention_kinds();
LayerKinds operation_kinds();

inline const LayerKind *find_kind(const Layer &layer) {
    const auto find_in = [&](LayerKinds kinds) -> const LayerKind * {
        const auto found = std::ranges::find(kinds, layer.class_name, &LayerKind::name);
        return found != kinds.end() ? &*found : nullptr;
    };
    // Add, Softmax and others are names of both, and an old cell may lack what marks a layer.
    if (const LayerKind *kind = layer.is_operation() ? find_in(operation_kinds()) : nullptr)
        return kind;
    for (const auto table : {network_kinds, core_kinds, activation_kinds, recurrent_kinds,
                             window_kinds, normalization_kinds, merging_kinds, attention_kinds})
        if (const LayerKind *kind = find_in(table())) return kind;
    return nullptr;
}

inline Slots kernel_and_bias(const Layer &layer) {
    return layer.config["use_bias"].flag(true) ? Slots{{"kernel"}, {"bias"}} : Slots{{"kernel"}};
}

inline bool has_channels_first(const Call &call) {
    return call.config["data_format"].text("") == "channels_first";
}

// In Keras 3.16 a recurrent layer and its wrappers use their input's mask, but do not pass it on.
inline bool passes_masks_through_time(const Version &version) {
    return !version.is_from({3, 16, 0});
}

// Keras 3.0 to 3.3 pass no mask through a layer that takes a list of tensors.
inline bool passes_masks_of_lists(const Version &version) {
    return !version.is_keras_3() || version.is_from({3, 4, 0});
}

// Applies the activation that a config names, or describes.
Tensor activated(const Call &call, const Json &activation, const Tensor &x);

// An activation as a recurrent node has it.
struct CellActivation {
    std::string_view name;
    std::vector<float> parameters;

    bool operator==(const CellActivation &) const = default;
};
CellActivation cell_activation(const Json &activation, const Version &version);

} // namespace rnnc::importer::keras
