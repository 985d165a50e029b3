// Writes a graph node by node, for whatever turns layers into operators.
#pragma once

#include "graph/value.hpp"
#include "model/model.hpp"

namespace rnnc::graph {

using Name = std::string;
using Names = std::vector<Name>;

struct NodeWriter {
    Name new_name() { return concat(prefix, ++names_made); }

    // The attributes are as for rnn_model_add_node. Returns its first output, which gets a new name
    // unless the outputs are given.
    Name add(std::string_view operator_name, const Names &inputs, std::string_view attributes = "",
             const Names &outputs = {});
    // Takes the block of a dense constant.
    Name constant(const Value &value, const Shape &shape);
    Name integers(const Shape &values);
    Name numbers(const std::vector<float> &values, const Shape &shape);
    Name side_by_side(const Names &parts, int64_t axis);
    // A recurrent node's W, R and B, from the first layer of a model.
    Names recurrent_weights(const Model &model);

    PortModel graph;
    Name prefix{};    // of the new names; no other name may start with it
    Name node_name{}; // for the nodes from now on
    int64_t names_made = 0;
};

} // namespace rnnc::graph
