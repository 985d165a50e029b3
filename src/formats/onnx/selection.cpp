#include "formats/onnx/selection.hpp"

#include "formats/onnx/scope.hpp"
#include "graph/draft.hpp"
#include "graph/lowering.hpp"

#include <algorithm>

namespace rnnc::onnx {
namespace {

constexpr size_t most_listed = 12;

using graph::Value;

size_t inputs_with_values(const Node &node) { return node.is("Shape") ? 0 : node.inputs.size(); }

// Where the ways back from a name end.
std::vector<std::string_view> roots_of(const Scope &scope, std::string_view name,
                                       size_t (*followed)(const Node &)) {
    std::vector<std::string_view> roots = scope.sources_of(name, followed);
    std::erase_if(roots, [&](std::string_view each) {
        const Node *node = scope.find(each).node;
        return node != nullptr && followed(*node) != 0;
    });
    return roots;
}

bool is_stored(const Scope &scope, std::string_view name) {
    const auto [node, initializer] = scope.find(name);
    return initializer != nullptr || (node != nullptr && node->is("Constant"));
}

// Whether its values are the same in every call, whatever its shape. A subgraph may read any name.
bool is_constant(const Scope &scope, std::string_view name) {
    return std::ranges::all_of(scope.sources_of(name, inputs_with_values), [&](auto each) {
        const auto [node, initializer] = scope.find(each);
        return initializer != nullptr || (node != nullptr && !node->has_graphs());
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
bool is_zeros(const Scope &scope, std::string_view name) {
    const auto holds_zeros = [](const Value &value) {
        return std::ranges::count(graph::Builder().known_numbers(value), 0.0F) == value.count();
    };
    return std::ranges::all_of(roots_of(scope, name, inputs_only_moved), [&](auto root) {
        if (is_stored(scope, root)) return holds_zeros(scope.evaluate(root));
        const Node &node = *scope.find(root).node;
        const Attribute *value = node.attribute("value");
        return node.is("ConstantOfShape") &&
               (value == nullptr || holds_zeros(scope.value_of(value->tensor)));
    });
}

// It does not exist if the caller gives it: the sequence, and the lengths and states unless they
// are fixed.
Value selected_input(const Scope &scope, const Node &node, size_t index) {
    const std::string_view name = node.input(index);
    if (name.empty() || index == graph::sequence_input) return {};
    if (index == graph::lengths_input) {
        const std::vector<std::string_view> roots = roots_of(scope, name, inputs_only_moved);
        if (roots.size() != 1 || !is_stored(scope, roots[0])) return {};
        const graph::Shape lengths = graph::Builder().known_integers(scope.evaluate(roots[0]));
        if (std::ranges::adjacent_find(lengths, std::not_equal_to()) != lengths.end())
            refuse("its sequence_lens are constants, but a model takes them with each call");
        return {};
    }
    if (index != graph::initial_hidden_input && index != graph::initial_cell_input)
        return scope.evaluate(name);
    if (!is_constant(scope, name) || is_zeros(scope, name)) return {};
    const Node *spread = scope.find(name).node;
    return scope.evaluate(spread != nullptr && spread->is("Expand") ? spread->input(0) : name);
}

graph::LayerDraft read_selected(const Scope &scope, const Node &node) {
    blame_file("its graph", [&] { graph::operator_of(node); });
    return blame_file("the " + node.mention(), [&] {
        graph::Values inputs(std::max<size_t>(node.inputs.size(), graph::bias_input));
        for (size_t index = 0; index < inputs.size(); ++index)
            inputs[index] = selected_input(scope, node, index);
        const graph::Shape &hidden = inputs[graph::hidden_weights_input].shape;
        const graph::RecurrentSettings settings(graph::Attributes(node),
                                                hidden.empty() ? 1 : hidden.back());
        graph::LayerDraft layer = recurrent_draft(node, settings, inputs);
        add_initial_states(layer, node, settings, inputs);
        return layer;
    });
}

// Between a stack's layers, exporters only drop the axis of the directions or join it to the units.
bool only_joins_directions(const Node &node) {
    const Attribute *order = node.attribute("perm");
    if (node.is("Transpose"))
        return order != nullptr && order->integers == graph::Shape{0, 2, 1, 3};
    return node.is("Squeeze") || node.is("Reshape") || node.is("Identity") || node.is("Dropout");
}

// Both are nodes of one graph, which lists them in an order in which they can run.
bool feeds(const Node &earlier, const Node &later) {
    std::string_view name = later.input(graph::sequence_input);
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

Model RecurrentNodes::select(StoredTensors &stored, int64_t opset,
                             std::string_view selection) const {
    check_size("the number of selected nodes", std::ranges::count(selection, ',') + 1, 1,
               max_layers);
    std::map<const Graph *, Scope> scopes;
    std::vector<graph::LayerDraft> layers;
    const Node *first = nullptr;
    for (const std::string_view item : split(selection, ',')) {
        const Found &found = named(item);
        const auto enter = [&](const Graph *graph, Scope *outer) {
            return &scopes.try_emplace(graph, stored, opset, *graph, outer).first->second;
        };
        Scope *scope = enter(found.graphs.front(), nullptr);
        for (const Graph *graph : std::span(found.graphs).subspan(1)) scope = enter(graph, scope);
        graph::LayerDraft layer = read_selected(*scope, *found.node);
        if (first != nullptr && layer.input_size != layers.back().output_size())
            fail(RNN_INVALID_ARGUMENT, item, " reads ", layer.input_size,
                 " numbers, so it cannot follow a node that gives ", layers.back().output_size());
        if (first == nullptr) first = found.node;
        layers.push_back(std::move(layer));
    }
    Model model = blame_file("its layers", [&] { return model_of(std::move(layers)); });
    if (first != nullptr && graph::Attributes(*first).take_flag("layout"))
        model.set_call_flags(RNN_BATCH_FIRST);
    return model;
}

} // namespace rnnc::onnx
