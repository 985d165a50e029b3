#include "formats/onnx/scope.hpp"

#include <algorithm>

namespace rnnc::onnx {

const Operator &checked_operator(const Node &node) {
    const Operator *found = find_operator(node);
    if (found == nullptr) refuse("the operator of the ", node.mention(), " is none of a layer's");
    if (node.inputs.size() > found->most_inputs)
        refuse("the ", node.mention(), " has ", node.inputs.size(), " inputs; expected at most ",
               found->most_inputs);
    return *found;
}

Scope::Scope(Context &context, const Graph &graph, Scope *outer)
    : context_(context), outer_(outer) {
    for (const Initializer &initializer : graph.initializers)
        define(initializer.name, {.scope = this, .initializer = &initializer});
    for (const Port &port : graph.inputs)
        definitions_.insert({port.name, {.scope = this, .port = &port}});
    for (const Node &node : graph.nodes)
        for (const std::string_view name : node.outputs)
            if (!name.empty()) define(name, {.scope = this, .node = &node});

    const auto add_reader = [&](std::string_view name) {
        if (Definition *read = try_find(name)) ++read->readers_left;
    };
    for (const Node &node : graph.nodes) std::ranges::for_each(node.inputs, add_reader);
    for (const Port &port : graph.outputs) add_reader(port.name);
}

void Scope::define(std::string_view name, const Definition &definition) {
    if (!definitions_.emplace(name, definition).second)
        fail(RNN_BAD_FILE, "the graph defines ", in_quotes(name), " twice");
}

Scope::Definition *Scope::try_find(std::string_view name) {
    for (Scope *scope = this; scope != nullptr; scope = scope->outer_)
        if (const auto found = scope->definitions_.find(name); found != scope->definitions_.end())
            return &found->second;
    return nullptr;
}

Scope::Definition &Scope::find(std::string_view name) {
    if (Definition *found = try_find(name)) return *found;
    fail(RNN_BAD_FILE, "the graph reads ", in_quotes(name), ", but nothing defines it");
}

// With a list of its own, since a long graph would overflow the stack.
const Symbolic &Scope::evaluate(Definition &wanted) {
    struct Visit {
        Definition *definition;
        size_t next_input = 0;
    };
    for (std::vector<Visit> stack{{&wanted}}; !stack.empty();) {
        auto &[definition, next_input] = stack.back();
        const Node *node = definition->node;
        if (!definition->tensor && node != nullptr && next_input < node->inputs.size()) {
            definition->is_awaited = true;
            const std::string_view input = node->inputs[next_input++];
            if (input.empty()) continue;
            Definition &needed = definition->scope->find(input);
            if (needed.is_awaited)
                fail(RNN_BAD_FILE, "the ", node->mention(), " is part of a cycle");
            stack.push_back({&needed});
            continue;
        }
        if (!definition->tensor) definition->scope->load(*definition);
        definition->is_awaited = false;
        stack.pop_back();
    }
    return *wanted.tensor; // NOLINT(bugprone-unchecked-optional-access): load gives one, or fails
}

void Scope::load(Definition &definition) {
    if (definition.initializer != nullptr) {
        definition.tensor =
            blame_file(concat("tensor ", in_quotes(definition.initializer->name)),
                       [&] { return context_.stored.read(definition.initializer->tensor); });
    } else if (definition.port != nullptr) {
        if (!trace_input) refuse("it depends on the input ", in_quotes(definition.port->name));
        definition.tensor = blame_file(concat("input ", in_quotes(definition.port->name)),
                                       [&] { return trace_input(*definition.port); });
    } else if (definition.node != nullptr) {
        run(*definition.node);
        if (!definition.tensor)
            refuse("a later output of the ", definition.node->mention(),
                   " is read, which is not supported");
    }
}

void Scope::run(const Node &node) {
    const Operator &known = checked_operator(node);
    std::vector<const Symbolic *> inputs;
    inputs.reserve(node.inputs.size());
    for (const std::string_view name : node.inputs) // NOLINTNEXTLINE(*-unchecked-optional-access)
        inputs.push_back(name.empty() ? nullptr : &*find(name).tensor);
    Outputs outputs = blame_file("the " + node.mention(), [&] {
        Operation operation(context_, node, std::move(inputs));
        Outputs results = known.run(operation);
        operation.check_all_taken();
        return results;
    });
    for (size_t index = 0; index < std::min(outputs.size(), node.outputs.size()); ++index)
        if (!node.outputs[index].empty())
            find(node.outputs[index]).tensor = std::move(outputs[index]);
    release_inputs(node);
}

// A node runs again if a subgraph that is entered later reads what had been dropped.
void Scope::release_inputs(const Node &node) {
    if (!released_.insert(&node).second) return;
    for (const std::string_view name : node.inputs) {
        if (name.empty()) continue;
        Definition &read = find(name);
        if (--read.readers_left == 0 && read.tensor &&
            read.tensor->kind() == Symbolic::Kind::numbers)
            read.tensor.reset();
    }
}

size_t Scope::inputs_with_values(const Node &node) {
    const bool has_graph = std::ranges::any_of(
        node.attributes, [](const Attribute &each) { return !each.graphs.empty(); });
    return has_graph || node.is("Shape") ? 0 : node.inputs.size();
}

std::vector<Scope::Definition *> Scope::roots_of(std::string_view name,
                                                 size_t (*followed)(const Node &)) {
    std::vector<Definition *> roots;
    std::set<const void *> seen;
    for (std::vector<Definition *> stack{&find(name)}; !stack.empty();) {
        Definition *definition = stack.back();
        stack.pop_back();
        context_.budget.spend(1, sizeof(Definition));
        const Node *node = definition->node;
        if (!seen.insert(node != nullptr ? static_cast<const void *>(node) : definition).second)
            continue;
        if (node != nullptr)
            context_.budget.spend(std::ssize(node->attributes) + std::ssize(node->inputs));
        const size_t count = node != nullptr ? followed(*node) : 0;
        if (count == 0) roots.push_back(definition);
        for (size_t index = 0; index < count; ++index)
            if (!node->input(index).empty())
                stack.push_back(&definition->scope->find(node->input(index)));
    }
    return roots;
}

} // namespace rnnc::onnx
