// Where a backward step leaves the gradients of its sums, within a row for each position. Those of
// one matrix lie gate by gate, so that each product with it, or for its gradient, is a single one.
#pragma once

#include "base/sizes.hpp"
#include "model/structure.hpp"

#include <map>

namespace rnnc::opencl {

struct Deltas {
    // Some gates of a matrix, and the source that they multiply.
    struct Use {
        Role role;
        Slot source;
        Range gates;
    };

    Deltas(const Step &backward, const Layer &layer);

    // Every place to which this output goes.
    std::set<int64_t> offsets_of(const Stage::Output &output, const Layer &layer) const;

    std::map<Role, int64_t> of_roles; // matrices whose deltas are the same share them
    std::map<Slot, int64_t> of_slots;
    std::vector<Use> uses;
    std::set<int64_t> unwritten; // gates that the cell leaves out, whose deltas must be 0
    int64_t size = 0;
};

// Widens the use of the term's matrix and source to take in its gate, or adds one.
void add_use(std::vector<Deltas::Use> &uses, const Term &term);

} // namespace rnnc::opencl
