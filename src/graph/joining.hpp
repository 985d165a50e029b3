// Puts one model into another's graph, for rnn_model_add_model. Only nodes and constants are added,
// so nothing later needs to know that the graph was joined.
#pragma once

#include "model/model.hpp"

namespace rnnc::graph {

// Where a part goes. The lists are names with commas between.
struct Joint {
    std::string name;
    std::string inputs;
    std::string outputs;
    bool runs_each_step;
};

// The part may be the model itself. A refusal leaves the model as it was.
void add_model(Model &model, const Model &part, const Joint &joint);

// A graph with the chain's ports, whose nodes and constants compute what its layers do.
PortModel chain_as_graph(const Model &chain);

// Calls visit(name) for each tensor that the network defines, but not those of its nested graphs.
void for_each_definition(const Network &network,
                         const std::function<void(const std::string &)> &visit);

} // namespace rnnc::graph
