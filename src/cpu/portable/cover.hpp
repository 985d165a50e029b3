// Divides a graph among the formulas that the library was built with: the cells' stages, the
// activations, and each primitive operation by itself. So any graph has a cover, and a common one
// is a single call.
#pragma once

#include "base/small_vector.hpp"
#include "expr/graph.hpp"

#include <span>

namespace rnnc::cpu::portable {

struct Piece {
    int formula;
    SmallVector<int, 8> inputs;  // nodes of the graph
    SmallVector<int, 2> results; // likewise
    bool repeats_first_result;   // in one more operand
};

// Each piece comes after those that compute its inputs. Together they compute the wanted nodes,
// but for any that are inputs or constants.
std::vector<Piece> cover(const Graph &graph, std::span<const int> wanted);

} // namespace rnnc::cpu::portable
