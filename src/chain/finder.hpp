// Finds out whether a graph is a chain of layers, which rnn_execute can run and train at any number
// of steps and rows.
//
// No operator is read here. The graph is lowered as it is for a run, but at sizes that can be told
// from all others (probe.hpp), and by a Builder that makes layers in place of instructions
// (tracer.hpp).
#pragma once

#include "model/model.hpp"

namespace rnnc::chain {

// A model with these ports. If the graph is a chain the model has its layers, which take their
// weights from it. Otherwise the ports say why it is none.
Model model_with(graph::PortModel ports);

} // namespace rnnc::chain
