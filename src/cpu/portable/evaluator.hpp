// Interprets a graph one node at a time, over a strip of many values, so that the choice of
// operation is made rarely and the loops are vector code.
#pragma once

#include "expr/graph.hpp"

namespace rnnc::cpu::portable {

// The width that SSE2 and NEON share.
inline constexpr int lane_count = 4;
using Lanes = float __attribute__((vector_size(lane_count * sizeof(float))));

inline constexpr int strip_vectors = 32;
using Strip = std::array<Lanes, strip_vectors>;

inline Lanes broadcast(float value) { return Lanes{value, value, value, value}; }

class Evaluator {
public:
    // Strips are reused once their node is dead, so that they fit the L1 cache and a small stack.
    using Strips = std::array<Strip, 32>;

    explicit Evaluator(const Graph &graph);

    // Where the caller puts an input node's values, and finds an output node's.
    int strip_of(int node) const { return strip_of_[node]; }
    void evaluate(Strips &strips, int vectors) const;

private:
    std::vector<Node> nodes_;
    std::vector<int> strip_of_;
    std::vector<Lanes> constants_; // by node
    std::vector<int> constant_outputs_;
};

} // namespace rnnc::cpu::portable
