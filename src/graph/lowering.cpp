#include "graph/lowering.hpp"

#include "os/float_mode.hpp"

#include <algorithm>
#include <cstring>

namespace rnnc::graph {
namespace {

// An error that names its node already.
struct NodeError : Error {
    using Error::Error;
};

} // namespace

const Value &Call::operator[](size_t index) const {
    if (!has(index)) reject("it lacks its input ", index);
    return inputs[index];
}

bool Call::is_static() const {
    return std::ranges::all_of(inputs,
                               [](const Value &each) { return each.is_static || !each.exists(); });
}

const Value &Call::floating(size_t index) const {
    if (!is_floating((*this)[index].type))
        reject("its input ", in_quotes(node.input(index)), " is ", name_of(inputs[index].type),
               "; expected a floating-point type");
    return inputs[index];
}

std::optional<Shape> Call::integers(size_t index, std::string_view name) {
    if (has(index)) return builder.known_integers(inputs[index]);
    return name.empty() ? std::nullopt : take_integers(name);
}

std::optional<Axes> Call::axes(size_t index, std::string_view name, size_t rank) {
    const std::optional<Shape> given = integers(index, name);
    if (!given) return std::nullopt;
    Axes result;
    for (const int64_t axis : *given) {
        if (std::ranges::count(result, checked_axis(axis, rank)) != 0)
            reject("it names the axis ", axis, " twice");
        result.push_back(checked_axis(axis, rank));
    }
    return result;
}

int64_t Call::single_integer(size_t index) const {
    if ((*this)[index].count() != 1)
        reject("its input ", in_quotes(node.input(index)), " is ", shape_text(inputs[index].shape),
               "; expected one number");
    return builder.known_integers(inputs[index]).front();
}

Values Call::prepared(std::initializer_list<size_t> read, const std::function<Values()> &make) {
    if (std::ranges::any_of(read,
                            [&](size_t each) { return has(each) && !inputs[each].is_static; }))
        return make();
    Values &kept = lowering.plan.prepared[&node];
    if (kept.empty()) kept = make();
    return kept;
}

Value value_of(const Constant &constant) {
    Value value(constant.type, constant.shape,
                constant.block ? constant.block
                               : std::make_shared<Block>(
                                     constant.type, count_of(constant.shape, max_stored_elements)));
    value.is_static = constant.block != nullptr && constant.block->is_constant();
    return value;
}

Lowering::Lowering(PlanMemory &plan, Builder &builder)
    : plan(plan), builder(builder), tensors_(plan.resolved.readers.size()),
      readers_left_(tensors_.size()) {}

bool Lowering::is_static(int tensor) const {
    return tensor != ResolvedGraph::left_out && plan.statics[tensor] != nullptr;
}

// What several nodes read is computed once.
void Lowering::define(int tensor, Value &&value) {
    const ResolvedModel::Readers &readers = plan.resolved.readers[tensor];
    readers_left_[tensor] = readers.are_nested ? INT32_MAX : readers.all;
    if (readers.all == 0) return;
    if (value.is_static)
        plan.statics[tensor] = std::make_unique<Value>(std::move(value));
    else if (value.is_pending() && (readers.of_elements > 1 || readers.are_nested))
        tensors_[tensor].emplace(builder.stored(value));
    else
        tensors_[tensor].emplace(std::move(value));
}

Values Lowering::take(std::span<const int> tensors) {
    Values values;
    values.reserve(tensors.size());
    for (const int tensor : tensors) {
        if (tensor == ResolvedGraph::left_out) {
            values.emplace_back();
            continue;
        }
        std::optional<Value> &held = tensors_[tensor];
        if (is_static(tensor)) {
            values.emplace_back(*plan.statics[tensor]);
        } else if (!held) {
            values.emplace_back();
        } else if (--readers_left_[tensor] == 0) {
            values.emplace_back(std::move(*held));
            held.reset();
        } else {
            values.emplace_back(*held);
        }
    }
    return values;
}

void Lowering::run_step(const ResolvedGraph::Step &step) {
    const auto is_read = [&](int tensor) {
        return tensor != ResolvedGraph::left_out && plan.resolved.readers[tensor].all != 0;
    };
    if (std::ranges::all_of(step.outputs,
                            [&](int tensor) { return is_static(tensor) || !is_read(tensor); }))
        return;
    builder.node = step.node;
    const int64_t opset = opset_of(*step.node);
    Call call{Attributes(*step.node), builder, *this, opset, take(step.inputs), &step.graphs};
    if (const std::optional<ChainLinks> &chain = plan.model->chain;
        chain && step.node->is("Gather") && step.node->outputs.front() == chain->embedding)
        chain_tokens = call[1];
    const bool reads_statics = step.graphs.empty() && call.is_static();
    Values outputs = apply(*step.op, call);
    const bool stays = reads_statics && std::ranges::all_of(outputs, &Value::is_constant);
    for (Value &output : outputs) {
        output.is_static = stays;
        check_size("a tensor's rank", std::ssize(output.shape), 0, max_rank);
        if (!step.node->is("Constant")) count_of(output.shape);
    }
    call.inputs.clear();
    builder.node = step.node;
    for (size_t index = 0; index < step.outputs.size(); ++index) {
        if (!is_read(step.outputs[index])) continue;
        if (index >= outputs.size())
            refuse("its output ", in_quotes(step.node->outputs[index]), " is not supported");
        define(step.outputs[index], std::move(outputs[index]));
    }
}

Values Lowering::run_graph(const ResolvedGraph &graph, Values inputs) {
    if (inputs.size() != graph.inputs.size())
        reject("its graph has ", counted(std::ssize(graph.inputs), "input"), "; expected ",
               inputs.size());
    check_size("the number of nodes, with every turn of a loop",
               nodes_lowered_ += 1 + std::ssize(graph.steps) + std::ssize(inputs) +
                                 std::ssize(graph.initializers) + std::ssize(graph.outputs),
               0, max_lowered_nodes);
    for (size_t index = 0; index < inputs.size(); ++index) {
        if (!inputs[index].exists())
            reject("it lacks a value for the input ", in_quotes(graph.network->inputs[index].name),
                   " of its graph");
        inputs[index].is_static = false;
        define(graph.inputs[index], std::move(inputs[index]));
    }
    for (size_t index = 0; index < graph.initializers.size(); ++index)
        if (const int tensor = graph.initializers[index]; !is_static(tensor))
            define(tensor, value_of(graph.network->initializers[index].tensor));
    for (const ResolvedGraph::Step &step : graph.steps) {
        try {
            run_step(step);
        } catch (const NodeError &) {
            throw;
        } catch (const Error &error) {
            throw NodeError(error.status(),
                            concat("the ", step.node->mention(), ": ", error.what()));
        } catch (const NeedsValues &needed) {
            if (needed.ports != 0) throw;
            throw NodeError(
                RNN_UNSUPPORTED,
                concat("the ", step.node->mention(),
                       builder.choices.differentiates
                           ? " takes a shape or a branch from weights that are trained; freeze them"
                           : " takes a shape, a branch or its weights from the result of a "
                             "recurrent node, which is not supported"));
        }
    }
    return take(graph.outputs);
}

Passes Lowering::run(std::span<const PortValue> inputs, uint64_t known_ports,
                     const Wishes *wishes) {
    builder.instructions.reserve(plan.last_instruction_count); // they are costly to move
    builder.choices = plan.choices;
    builder.choices.finds_loops = plan.choices.finds_loops && !needs_only_shapes;
    Values given;
    given.reserve(inputs.size());
    for (const auto &[type, shape, block, offset] : inputs) {
        block->ports = bit_of_port(given.size());
        Value &value = given.emplace_back(type, shape, block);
        if ((known_ports & block->ports) == 0) continue;
        if (wishes != nullptr && wishes->inputs[given.size() - 1])
            refuse("a shape or a branch depends on the input ",
                   in_quotes(plan.model->network.inputs[given.size() - 1].name),
                   ", so it has no gradient");
        value = builder.allocate(type, shape, {}, true);
        std::memcpy(value.view().block->address, block->address, value.view().block->bytes());
    }
    Values outputs = run_graph(plan.resolved.graph, given);
    builder.node = nullptr;
    if (plan.model->chain)
        link_chain(*this, given[plan.model->input_named(plan.model->chain->sequence)], outputs);
    finish(outputs);

    FixedProgram program = finished(builder, outputs);
    program.known_ports = known_ports;
    plan.last_instruction_count = program.instructions.size();
    return passes_of(std::move(program), builder, inputs, plan.trained, wishes);
}

Passes lower(PlanMemory &plan, std::span<const PortValue> inputs, const Wishes *wishes) {
    const FloatMode mode;
    for (uint64_t known_ports = 0;;) {
        try {
            Builder builder;
            return Lowering(plan, builder).run(inputs, known_ports, wishes);
        } catch (const NeedsValues &needed) {
            known_ports |= needed.ports;
        }
    }
}

} // namespace rnnc::graph
