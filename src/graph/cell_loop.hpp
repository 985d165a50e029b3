// Runs a built-in cell over a sequence in the Builder's terms, so that it is differentiated and
// fused as any Scan is. That serves the cells which only have equations, and any cell that is
// trained within a graph.
#pragma once

#include "graph/operators.hpp"

namespace rnnc::graph {

// One direction of a layer. Its sequences are [steps, batch, width].
struct CellCall {
    const Layer &layer;
    CellOptions options;
    std::map<Role, Value> weights; // those that are set, in their declared dimensions
    bool is_reversed;
    Value input;
    Values states;     // [batch, size], as they are declared
    Value is_valid{};  // 1 or 0; if it exists, a row's states stand still where it is 0
    Value attention{}; // if the cell takes it
};

struct CellResult {
    Value output; // finite, but of no meaning where a step is not valid
    Values states;
    bool outputs_its_state = true;
};

CellResult run_cell(Builder &builder, const CellCall &call);

// The product of the last axis with a matrix of [units, depth].
Value times_matrix(Builder &builder, const Value &source, const Value &matrix);

} // namespace rnnc::graph
