#include "formats/onnx/selection.hpp"

#include "formats/onnx/recurrent_layer.hpp"
#include "formats/onnx/scope.hpp"

#include <algorithm>

namespace rnnc::onnx {
namespace {

constexpr size_t most_listed = 12;

// Whether its values are the same in every call, whatever its shape.
bool is_constant(Scope &scope, std::string_view name) {
    return std::ranges::all_of(scope.roots_of(name), [](const Scope::Definition *root) {
        return root->initializer != nullptr ||
               (root->node != nullptr && (root->node->is("Constant") || root->node->is("Shape")));
    });
}

size_t inputs_only_moved(const Node &node) {
    if (node.is("Concat")) return node.inputs.size();
    for (const char *name : {"Cast", "Expand", "Gather", "Identity", "Reshape", "Slice", "Split",
                             "Squeeze", "Tile", "Transpose", "Unsqueeze"})
        if (node.is(name)) return 1;
    return 0;
}

// Its shape need not be known, and with a dynamic batch it is not.
bool is_zeros(Context &context, Scope &scope, std::string_view name) {
    const auto holds_zeros = [&](const Symbolic &tensor) {
        context.budget.spend(tensor.count());
        return std::ranges::count(tensor.numbers(), 0.0F) == tensor.count();
    };
    return std::ranges::all_of(
        scope.roots_of(name, inputs_only_moved), [&](Scope::Definition *root) {
            if (root->node == nullptr || root->node->is("Constant"))
                return holds_zeros(Scope::evaluate(*root));
            if (!root->node->is("ConstantOfShape")) return false;
            const Attribute *value = root->node->attribute("value");
            return value == nullptr || holds_zeros(context.stored.read(value->tensor));
        });
}

// Null for what the caller gives: the sequence, and the lengths and states unless they are fixed.
const Symbolic *selected_input(Context &context, Scope &scope, const Node &node, size_t index) {
    const std::string_view name = node.input(index);
    if (name.empty() || index == sequence_input) return nullptr;
    if (index == lengths_input) {
        const std::vector<Scope::Definition *> roots = scope.roots_of(name, inputs_only_moved);
        if (roots.size() == 1 && (roots[0]->initializer != nullptr ||
                                  (roots[0]->node != nullptr && roots[0]->node->is("Constant")))) {
            const std::span<const Element> lengths = Scope::evaluate(*roots[0]).elements();
            context.budget.spend(std::ssize(lengths));
            if (std::ranges::adjacent_find(lengths, std::not_equal_to()) != lengths.end())
                refuse("its sequence_lens are constants, but a model takes them with each call");
        }
        return nullptr;
    }
    if (index != initial_hidden_input && index != initial_cell_input) return &scope.evaluate(name);
    if (!is_constant(scope, name) || is_zeros(context, scope, name)) return nullptr;
    const Node *spread = scope.find(name).node;
    return &scope.evaluate(spread != nullptr && spread->is("Expand") ? spread->input(0) : name);
}

LayerDraft read_selected(Context &context, Scope &scope, const Node &node) {
    checked_operator(node);
    return blame_file("the " + node.mention(), [&] {
        std::vector<const Symbolic *> inputs(node.inputs.size());
        for (size_t index = 0; index < inputs.size(); ++index)
            inputs[index] = selected_input(context, scope, node, index);
        Operation operation(context, node, std::move(inputs));
        LayerDraft layer = read_recurrent_layer(operation);
        operation.check_all_taken();
        return layer;
    });
}

// Between a stack's layers, exporters only drop the axis of the directions or join it to the units.
bool only_joins_directions(const Node &node) {
    const Attribute *order = node.attribute("perm");
    if (node.is("Transpose")) return order != nullptr && order->integers == Integers{0, 2, 1, 3};
    return node.is("Squeeze") || node.is("Reshape") || node.is("Identity") || node.is("Dropout");
}

// Both are nodes of one graph, which lists them in an order in which they can run.
bool feeds(const Node &earlier, const Node &later) {
    std::string_view name = later.input(sequence_input);
    for (const Node *node = &later; node != &earlier;) {
        --node;
        if (node->outputs.empty() || node->outputs.front() != name) continue;
        if (!only_joins_directions(*node)) return node == &earlier;
        name = node->input(0);
    }
    return false;
}

} // namespace

RecurrentNodes::RecurrentNodes(const Graph &graph) {
    std::vector<const Graph *> graphs{&graph};
    add_those_of(graphs);
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than max_nesting
void RecurrentNodes::add_those_of(std::vector<const Graph *> &graphs) {
    for (const Node &node : graphs.back()->nodes) {
        if (node.is_recurrent()) list_.push_back({&node, graphs});
        for (const Attribute &attribute : node.attributes) {
            for (const Graph &inner : attribute.graphs) {
                graphs.push_back(&inner);
                add_those_of(graphs);
                graphs.pop_back();
            }
        }
    }
}

std::string RecurrentNodes::listing() const {
    constexpr size_t longest_name = 60; // so that all fit in a message
    std::vector<std::string> shown;
    for (const auto &[node, graphs] : std::span(list_).first(std::min(list_.size(), most_listed))) {
        std::string text = concat("#", shown.size(), " (", node->operator_name);
        if (const std::string_view name = node->name; !name.empty())
            text += concat(" ",
                           in_quotes(name.size() <= longest_name
                                         ? name
                                         : concat("...", name.substr(name.size() - longest_name))));
        if (const Attribute *units = node->attribute("hidden_size");
            units != nullptr && !units->integers.empty())
            text += concat(", ", counted(units->integers.back(), "unit"));
        shown.push_back(concat(text, graphs.size() > 1 ? ", in a subgraph)" : ")"));
    }
    if (list_.size() > most_listed)
        shown.push_back(concat("and ", list_.size() - most_listed, " more"));
    return join(shown, ", ");
}

std::vector<std::string> RecurrentNodes::likely_selections() const {
    std::vector<std::string> selections;
    for (size_t first = 0; first < std::min(list_.size(), most_listed); ++first) {
        std::string stack = concat("#", first);
        size_t next = first + 1;
        for (; next < std::min(list_.size(), first + most_listed) &&
               list_[next].graphs == list_[first].graphs &&
               feeds(*list_[next - 1].node, *list_[next].node);
             ++next)
            stack += concat(",#", next);
        selections.push_back(stack);
        if (next > first + 1) selections.push_back(concat("#", first));
    }
    return selections;
}

const RecurrentNodes::Found &RecurrentNodes::named(std::string_view item) const {
    const auto index = item.starts_with('#') ? parse_number<size_t>(item.substr(1)) : std::nullopt;
    if (!index || *index >= list_.size())
        fail(RNN_INVALID_ARGUMENT, "the selection's ", in_quotes(item),
             " is none of the file's recurrent nodes: ", listing());
    return list_[*index];
}

Model RecurrentNodes::select(Context &context, std::string_view selection) const {
    check_size("the number of selected nodes", std::ranges::count(selection, ',') + 1, 1,
               max_layers);
    std::map<const Graph *, Scope> scopes;
    Drafts drafts(context.budget);
    const Node *first = nullptr;
    for (const std::string_view item : split(selection, ',')) {
        const Found &found = named(item);
        const auto enter = [&](const Graph *graph, Scope *outer) {
            return &scopes.try_emplace(graph, context, *graph, outer).first->second;
        };
        Scope *scope = enter(found.graphs.front(), nullptr);
        for (const Graph *graph : std::span(found.graphs).subspan(1)) scope = enter(graph, scope);
        LayerDraft layer = read_selected(context, *scope, *found.node);
        if (first != nullptr && layer.input_size != drafts.last().output_size())
            fail(RNN_INVALID_ARGUMENT, item, " reads ", layer.input_size,
                 " numbers, so it cannot follow a node that gives ", drafts.last().output_size());
        if (first == nullptr) first = found.node;
        drafts.add(std::move(layer));
    }
    scopes.clear(); // so that each tensor is freed as the model takes its weights
    Model model = std::move(drafts).finish();
    model.set_call_flags(first != nullptr && is_batch_first(*first) ? RNN_BATCH_FIRST : 0);
    return model;
}

} // namespace rnnc::onnx
