// What format 2 adds to a saved model: its graph, as one tensor of bytes, and the elements of the
// graph's constants, in one tensor for each type. The header could hold neither as many entries as
// a graph may have, nor names that are not UTF-8. docs/model-files.md has the layout.
#pragma once

#include "formats/safetensors.hpp"

namespace rnnc {

inline constexpr const char *graph_tensor = "graph";

struct SavedGraph {
    explicit SavedGraph(const Model &model);

    // They point into this object.
    std::vector<NamedTensor> tensors() const;

    std::vector<std::byte> structure;
    std::map<graph::DataType, std::vector<std::byte>> elements;
};

// It is not safe to run until it has passed check_graph().
graph::PortModel read_saved_graph(SafetensorsFile &file, Precision precision);

// Refuses a graph whose parts do not fit each other, or the layers of its model.
void check_graph(const graph::PortModel &ports, const Structure &structure);

} // namespace rnnc
