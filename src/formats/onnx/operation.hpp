// One node, with its inputs, as an operator's function sees it. Each attribute must be taken, so
// that none can be ignored by mistake.
#pragma once

#include "formats/onnx/chain.hpp"
#include "formats/onnx/stored_tensors.hpp"

namespace rnnc::onnx {

// In symbols, so that no constant can pass for it.
Element size_of(const Axis &axis);

// What all the nodes of a file share.
struct Context {
    Context(int64_t opset, const Source &model, const char *model_path)
        : opset(opset), stored(model, model_path, budget), chain(budget) {
        budget.allow_for_file(model.size);
    }

    // With the sizes that the file fixes in place of their symbols.
    Element as_exported(Element size) const;
    Element exported_size(const Axis &axis) const { return as_exported(size_of(axis)); }
    // The inverse, for a new axis.
    Axis axis_of(Element size) const;
    // Notes that the running node is right only while this axis has its exported size. That is
    // harmless for the rows, which are each run alone, but which axis holds them may not be known.
    void rely_on_size(const Axis &axis);

    const int64_t opset;
    Budget budget;
    StoredTensors stored;
    Chain chain;
    std::array<int64_t, symbol_count> symbol_sizes{}; // 0 unless the file fixes it
    std::array<const Node *, symbol_count> relies_on_size{};
    const Node *running = nullptr;
};

using Integers = std::vector<int64_t>;

class Operation : public graph::Attributes {
public:
    // An input that is left out is null.
    Operation(Context &context, const Node &node, std::vector<const Symbolic *> inputs);

    size_t input_count() const { return inputs_.size(); }
    bool has_input(size_t index) const {
        return index < inputs_.size() && inputs_[index] != nullptr;
    }
    const Symbolic &input(size_t index) const;
    // A constant of floating-point numbers.
    const Symbolic &weights(size_t index) const;
    // These two take a list that older opsets give as the attribute `name`, and newer ones as an
    // input. Only the first may hold sizes of free axes.
    std::optional<std::vector<Element>> sizes(size_t index, std::string_view name = "");
    std::optional<Integers> integers(size_t index, std::string_view name = "");

    Context &context;
    Chain &chain;
    Budget &budget;

private:
    std::vector<const Symbolic *> inputs_;
};

// Refuses the size of a free axis.
int64_t fixed_value(const Element &integer);

} // namespace rnnc::onnx
