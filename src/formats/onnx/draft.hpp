// Layers as they are found. A later node may still change the last one, as an Add gives a MatMul
// its bias, so they become a Model only at the end.
#pragma once

#include "formats/onnx/formula.hpp"
#include "formats/onnx/symbolic.hpp"
#include "graph/attributes.hpp"

namespace rnnc::onnx {

struct LayerDraft {
    // Weights that no later node can change stay in their tensor until the model copies them.
    struct Part {
        int direction_index;
        Role role;
        Symbolic owner;
        std::span<const float> numbers;
    };

    LayerKind kind;
    int64_t input_size; // or an embedding's vocabulary
    int64_t unit_count;
    int32_t cell = 0;
    Direction direction = Direction::forward;
    std::vector<graph::LayerOption> options{};
    std::vector<Part> parts{};                    // in ONNX's convention
    std::map<Role, std::vector<float>> weights{}; // those into which later nodes may fold

    int64_t output_size() const { return unit_count * (direction == Direction::concat ? 2 : 1); }
};

class Drafts {
public:
    explicit Drafts(Budget &budget) : budget_(budget) {}

    void add(LayerDraft layer);
    // These two join the last layer where they can.
    void add_activation(const Activation &activation, int64_t width);
    void add_affine(const Formula::Affine &affine, int64_t width);
    // Returns false, and does nothing, unless the last layer ends in a softmax.
    bool take_logarithm();
    // Of the last layer, which is bidirectional.
    void add_directions() { layers_.back().direction = Direction::sum; }

    bool has_recurrent_layer() const;
    const LayerDraft &last() const { return layers_.back(); }
    Model finish() &&;

private:
    Model build();
    bool ends_linearly() const;
    bool can_fold() const;
    void fold(const Formula::Affine &affine);

    Budget &budget_;
    std::vector<LayerDraft> layers_;
};

} // namespace rnnc::onnx
