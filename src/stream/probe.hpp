// Lowers a graph for one whole run that is never made, to see the shapes and constants at each
// node. What differs between two lengths holds the steps, and between two batches, the rows.
#pragma once

#include "stream/form.hpp"

namespace rnnc::stream {

struct Record {
    Values inputs;
    Values outputs{};
    bool has_failed = true;
    Shape depths{};                                 // the lengths of its sums and other reductions
    std::map<const graph::Node *, int64_t> turns{}; // how often each node of its body has run
};

// A file that was exported for one length has that in the shapes of its Reshape nodes. Where one
// leaves the steps' axis whole, the length is replaced by that axis's own.
struct OpenedReshape {
    size_t input_axis;
    size_t output_axis;
};
using OpenedReshapes = std::map<const graph::Node *, OpenedReshape>;

class Probe {
public:
    Probe(graph::PlanMemory &plan, std::span<const graph::PortValue> inputs, uint64_t known_ports,
          const OpenedReshapes &opened);

    // Null for a node that was not reached, or that follows from the graph's constants alone.
    const Record *record_of(const graph::Node &node) const;
    // The node as it was lowered, for its operator's own reading of it.
    graph::Call call_of(const graph::Node &node);

    std::vector<graph::PortValue> outputs;
    std::optional<Error> failure;

private:
    // It notes the depths in the record of the node at hand.
    struct DepthRecorder final : graph::Builder {
        Value contract(Value left, Value right, size_t depth_rank) override;
        Value reduce(graph::Reduce::Kind kind, const Value &value, int64_t kept) override;

        Record *record = nullptr;
    };

    class Recorder final : public graph::Lowering {
    public:
        Recorder(graph::PlanMemory &plan, DepthRecorder &depths, const OpenedReshapes &opened)
            : Lowering(plan, depths), depths_(depths), opened_(opened) {
            needs_only_shapes = true;
        }

        std::map<const graph::Node *, Record> records;

    private:
        Values apply(const graph::Operator &op, graph::Call &call) override;

        DepthRecorder &depths_;
        const OpenedReshapes &opened_;
        bool is_in_loop_ = false;
    };

    DepthRecorder builder_;
    Recorder recorder_;
};

} // namespace rnnc::stream
