#include "stream/probe.hpp"

#include <utility>

namespace rnnc::stream {

Probe::Probe(graph::PlanMemory &plan, std::span<const graph::PortValue> inputs,
             uint64_t known_ports, const OpenedReshapes &opened)
    : recorder_(plan, builder_, opened) {
    try {
        outputs = recorder_.run(inputs, known_ports).outputs;
    } catch (const Error &error) {
        failure = error;
    }
}

const Record *Probe::record_of(const graph::Node &node) const {
    const auto found = recorder_.records.find(&node);
    return found != recorder_.records.end() ? &found->second : nullptr;
}

graph::Call Probe::call_of(const graph::Node &node) {
    return {graph::Attributes(node), builder_, recorder_, recorder_.opset_of(node),
            recorder_.records.at(&node).inputs};
}

// A loop is recorded as one node, since those of its body run many times.
Values Probe::Recorder::apply(const graph::Operator &op, graph::Call &call) {
    if (is_in_loop_) {
        ++depths_.record->turns[&call.node];
        return op.lower(call);
    }
    if (const auto found = opened_.find(&call.node); found != opened_.end()) {
        const auto [from, to] = found->second;
        Shape sizes = builder.known_integers(call[1]);
        if (from < call[0].rank() && to < sizes.size()) sizes[to] = call[0].shape[from];
        call.inputs[1] = graph::integer_constant(sizes);
    }
    Record &record = records[&call.node] = {call.inputs};
    depths_.record = &record;
    is_in_loop_ = call.node.is("Loop") || call.node.is("Scan");
    Values outputs = op.lower(call);
    is_in_loop_ = false;
    record.outputs = outputs;
    record.has_failed = false;
    return outputs;
}

Value Probe::DepthRecorder::contract(Value left, Value right, size_t depth_rank) {
    const Shape all = graph::broadcast_shape(left.shape, right.shape);
    record->depths.push_back(graph::count_of(std::span(all).last(depth_rank)));
    return Builder::contract(std::move(left), std::move(right), depth_rank);
}

Value Probe::DepthRecorder::reduce(graph::Reduce::Kind kind, const Value &value, int64_t kept) {
    record->depths.push_back(value.shape.back());
    return Builder::reduce(kind, value, kept);
}

} // namespace rnnc::stream
