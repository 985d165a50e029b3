// Lowers a graph for one chunk of a stream, by the rewrites of its Form.
#pragma once

#include "stream/form.hpp"

namespace rnnc::stream {

// Where a session keeps all that a chunk's program reads, in the order of the form's lists.
struct ChunkPlaces {
    std::vector<graph::PortValue> inputs;
    std::vector<graph::Ring *> memories;
    std::vector<std::byte *> gauges; // none for a chunk that is far from both ends of its stream
};

// The program's outputs are the graph's, and then the next value of each memory that is a state.
graph::FixedProgram lower_chunk(graph::PlanMemory &plan, const Form &form, int64_t periods,
                                const ChunkPlaces &places);

class Chunk final : public graph::Lowering {
public:
    Chunk(graph::PlanMemory &plan, graph::Builder &builder, const Form &form, int64_t periods,
          const ChunkPlaces &places)
        : Lowering(plan, builder), form(form), periods(periods), places_(places) {}

    bool is_at_an_end() const { return !places_.gauges.empty(); }

    // The value's steps, after as much of its past as the memory's taps reach. Where they lie
    // further apart than the chunk is long, what is between is left out, so the dilation shrinks.
    struct WithPast {
        Value steps;
        int64_t dilation;
    };
    WithPast with_past(const Value &value, size_t memory);

    Value state(size_t memory) const;
    void keep(size_t memory, const Value &next) { next_states_[memory] = next; }
    // It broadcasts to a tensor of this layout.
    Value gauge(size_t index, const Layout &layout);

    const Form &form;
    const int64_t periods;

private:
    Values apply(const graph::Operator &op, graph::Call &call) override;
    void finish(Values &outputs) override;

    const ChunkPlaces &places_;
    std::map<size_t, Value> next_states_;
};

} // namespace rnnc::stream
