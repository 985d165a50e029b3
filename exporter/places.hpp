// Where the blocks of a graph's program lie in the exported code: among the constants, at a port or
// in the state, or else in the scratch.
#pragma once

#include "exporter/matrices.hpp"
#include "graph/program.hpp"

namespace rnnc::exporter {

// A view, as a kernel sees it.
struct Operand {
    // Further loops may follow the instruction's own.
    std::string at(const Loops &loops, const Index &further = {}) const {
        return number.empty() ? start[loops.index(strides).add(further)] : number;
    }

    Argument start{""};
    graph::Shape strides{};
    std::string number{}; // in place of both, for a constant that is the same everywhere
};

class Places {
public:
    Places(SourceFile &file, bool has_int8_weights)
        : file(file), has_int8_weights(has_int8_weights) {}

    // For the blocks with that address.
    void set(const std::byte *address, const Argument &place) {
        places_.insert_or_assign(address, place);
    }
    Argument of(const std::shared_ptr<graph::Block> &block);
    Argument of(const graph::View &view) { return of(view.block) + view.offset; }

    // The view has a stride for each of the sizes.
    Operand read(Kernel &kernel, const graph::View &view, const graph::Shape &sizes,
                 const std::string &name);
    Operand write(Kernel &kernel, const graph::View &view, const std::string &name);

    // A constant view as [matrices, units, depth]. Each turn of a loop asks for the same again.
    const Matrices &matrices(const graph::View &view, const graph::Shape &sizes, int64_t units,
                             int64_t depth, WeightFormat format);

    SourceFile &file;
    const bool has_int8_weights;

private:
    std::map<const std::byte *, Argument> places_;
    std::map<std::pair<const graph::Block *, std::string>, Matrices> matrices_;
};

// The same sizes, but 1 where a view with these strides stands still.
graph::Shape without_repeats(graph::Shape sizes, const graph::Shape &strides);
// Those of a dense tensor, but 0 along an axis of size 1.
graph::Shape packed_strides(const graph::Shape &sizes);

} // namespace rnnc::exporter
