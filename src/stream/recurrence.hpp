// What all the nodes with a state have in common.
#pragma once

#include "stream/follower.hpp"

namespace rnnc::stream {

// A node that takes some sequences and some states, and gives others of both.
struct Recurrence {
    using Lower = std::function<Values(graph::Call &)>;
    using Initial = std::function<Value(graph::Call &, size_t input)>; // none stands for zeros

    struct State {
        size_t input;
        size_t output;
        size_t memory;
        size_t gauge;
    };

    Values operator()(Chunk &chunk, graph::Call &call, const Lower &lower,
                      const Initial &initial) const;

    std::map<size_t, Track> sequences;
    Fact source{}; // their timing
    std::vector<State> states{};
    std::map<size_t, size_t> output_axes{};
    // The first step of a stream comes after so many periods, and then so many steps.
    int64_t start = 0;
    int64_t offset = 0;
};

} // namespace rnnc::stream
