// A model's JSON as a tree of layers, each with its class and the weights that it must have. Every
// class is looked up here, so an unknown one is refused before any weight is read.
#pragma once

#include "formats/json.hpp"
#include "graph/value.hpp"

#include <tuple>

namespace rnnc::importer::keras {

using Release = std::tuple<int, int, int>;

// Of the Keras that wrote the file.
struct Version {
    // Refuses Keras 1, and what is no version.
    Version(std::string_view text, std::string_view backend);

    bool is_from(const Release &first) const { return release >= first; }
    bool is_keras_3() const { return is_from({3, 0, 0}); }

    Release release;
    bool is_tensorflows; // tf.keras, which went its own way from 2.2.4-tf on
    bool is_theanos;
};

struct Slot {
    std::string role;        // Keras's own name for the weight, such as "kernel"
    bool is_learned = true;  // by gradients, unless its layer is frozen
    std::string folder = {}; // of a part of the layer that has no description of its own
    std::string tensor = {}; // its place in the file, once that is known
};
using Slots = std::vector<Slot>;

struct LayerKind;

struct Layer {
    // "the LSTM \"encoder\""
    std::string mention() const;
    bool is_model() const { return class_name == "Sequential" || class_name == "Functional"; }
    // Keras 3 lists the operations on its tensors among the layers.
    bool is_operation() const { return !config["trainable"] && !is_model(); }

    std::string_view class_name;
    std::string_view name;
    Json entry; // with the config, and the calls of a layer of a Functional model
    Json config;
    const LayerKind *kind;
    Slots slots{};
    // A model's layers, a wrapper's layer or its two directions, or the cells.
    std::vector<Layer> parts{};
    std::string folder{}; // within that of the layer whose part it is, and without its number
};

Layer describe_model(const Json &entry, const Version &version);

// The items of a list, which Keras may have wrapped as a tuple or a TensorShape.
std::vector<Json> listed(const Json &list);
// Also takes a single number, which it repeats. `count` 0 takes any length.
graph::Shape integers_in(const Json &list, size_t count, int64_t least, int64_t most);
// An array of NumPy's, as the versions write them, or plain numbers.
FloatArray numbers_in(const Json &value);

using graph::refuse;

// For what the file gets wrong.
template <class... Parts>
[[noreturn]] void reject(const Parts &...parts) {
    fail_with(RNN_BAD_FILE, {parts...});
}

} // namespace rnnc::importer::keras
