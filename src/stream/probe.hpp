// Lowers a graph for one whole run that is never made, to see the shapes and constants at each
// node. What differs between two lengths holds the steps, and between two batches, the rows.
#pragma once

#include "stream/form.hpp"

namespace rnnc::stream {

struct Record {
    Values inputs;
    std::optional<Values> outputs{};                // none if the node failed
    Shape depths{};                                 // the lengths of its sums and other reductions
    std::map<const graph::Node *, int64_t> turns{}; // how often each node of its body has run
};

class Probe {
public:
    Probe(graph::PlanMemory &plan, std::span<const graph::PortValue> inputs, uint64_t known_ports);

    // Null for a node that was not reached, or that follows from the graph's constants alone.
    const Record *record_of(const graph::Node &node) const;
    // The node as it was lowered, for its operator's own reading of it.
    graph::Call call_of(const graph::Node &node);

    std::vector<graph::PortValue> outputs;
    std::optional<Error> failure;

private:
    class Recorder final : public graph::Builder, public graph::Lowering {
    public:
        explicit Recorder(graph::PlanMemory &plan) : Lowering(plan, *this) {
            needs_only_shapes = true;
        }

        std::map<const graph::Node *, Record> records;

    private:
        Values apply(const graph::Operator &op, graph::Call &call) override;
        Value contract(Value left, Value right, size_t depth_rank) override;
        Value reduce(graph::Reduce::Kind kind, const Value &value, int64_t kept) override;

        Record *record_ = nullptr;
        bool is_in_loop_ = false;
    };

    Recorder recorder_;
};

} // namespace rnnc::stream
