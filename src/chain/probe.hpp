// A chain takes any number of steps and rows, even where its file fixes them. So the graph is
// followed with a prime for each, which divides no number of the file's. An axis of any tensor then
// shows by its size whether it holds the steps or the rows, and so does a size that the graph
// computes.
#pragma once

#include "graph/operators.hpp"

namespace rnnc::chain {

using graph::Shape, graph::Value;

enum Free : size_t { steps, rows };

struct FreeAxis {
    bool is_in(int64_t size) const { return prime != 1 && size > 0 && size % prime == 0; }
    // A file may add, drop and move such an axis at will.
    bool is_single() const { return declared == 1; }

    int64_t prime = 1;    // or 1, for an axis that is left at its one step or row
    int64_t declared = 1; // 0 if the file leaves it open
};

struct Probe {
    bool is_free(int64_t size) const { return axes[steps].is_in(size) || axes[rows].is_in(size); }
    // What a size would be with those that the file declares.
    int64_t as_exported(int64_t size) const;
    // The same for a shape and for the sizes that a constant holds. Other elements are lost, unless
    // they repeat along the free axes.
    Value as_exported(Value value, graph::Builder &builder) const;

    // A file reshapes by the sizes that it was exported with, so this puts the primes back into
    // such a shape. `runs` are the old sizes in their order, with each free axis alone and none
    // of 1. A free axis that finds no place is turned negative there.
    Shape stretched(Shape exported, Shape &runs, bool ends_in_features) const;

    std::array<FreeAxis, 2> axes;
};

std::array<int64_t, 2> unused_primes(const graph::Network &network);

} // namespace rnnc::chain
