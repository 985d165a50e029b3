// Makes a ResolvedModel.
#include "base/heap_sort.hpp"
#include "graph/lowering.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace rnnc::graph {
namespace {

class Resolver {
public:
    Resolver(const Network &network, std::vector<ResolvedModel::Readers> &readers, Resolver *outer)
        : network_(network), readers_(readers), outer_(outer), graph_{&network},
          steps_(network.nodes.size()) {}

    ResolvedGraph run() && {
        for (const Port &port : network_.inputs) graph_.inputs.push_back(define(port.name));
        for (const Initializer &each : network_.initializers)
            graph_.initializers.push_back(define(each.name));
        for (size_t index = 0; index < steps_.size(); ++index)
            for (const std::string &name : network_.nodes[index].outputs)
                steps_[index].step.outputs.push_back(name.empty() ? ResolvedGraph::left_out
                                                                  : define(name, index));
        Pending outputs;
        reading_ = &outputs;
        for (const Port &port : network_.outputs)
            graph_.outputs.push_back(read(port.name, true, false));
        order_steps_for(std::move(outputs.needs));
        return std::move(graph_);
    }

private:
    struct Definition {
        int tensor;
        std::optional<size_t> node;
    };
    struct Pending {
        enum class Stage { unseen, open, placed };

        ResolvedGraph::Step step{};
        std::vector<size_t> needs; // the nodes whose outputs it reads, also from within its graphs
        Stage stage = Stage::unseen;
    };

    int define(std::string_view name, std::optional<size_t> node = {}) {
        const auto tensor = static_cast<int>(readers_.size());
        if (!names_.try_emplace(name, Definition{tensor, node}).second)
            reject("the graph defines ", in_quotes(name), " twice");
        readers_.emplace_back();
        return tensor;
    }

    int read(std::string_view name, bool reads_elements, bool is_nested) {
        const auto found = names_.find(name);
        if (found == names_.end()) {
            if (outer_ == nullptr)
                reject("the graph reads ", in_quotes(name), ", which nothing defines");
            return outer_->read(name, reads_elements, true);
        }
        const auto [tensor, node] = found->second;
        if (node) reading_->needs.push_back(*node);
        ResolvedModel::Readers &readers = readers_[tensor];
        readers = {readers.all + 1, readers.of_elements + (reads_elements ? 1 : 0),
                   readers.are_nested || is_nested};
        return tensor;
    }

    void open(size_t index) {
        const Node &node = network_.nodes[index];
        reading_ = &steps_[index];
        reading_->stage = Pending::Stage::open;
        ResolvedGraph::Step &step = reading_->step;
        step.node = &node;
        step.op = &operator_of(node);
        for (const std::string &name : node.inputs)
            step.inputs.push_back(name.empty()
                                      ? ResolvedGraph::left_out
                                      : read(name, !node.is("Shape") && !node.is("Size"), false));
        for (const Attribute &attribute : node.attributes)
            for (const Network &inner : attribute.graphs)
                step.graphs.push_back(Resolver(inner, readers_, this).run());
    }

    // Depth first, with a stack of its own, since a graph may be as deep as it is long. Where the
    // file's order serves, that is kept.
    void order_steps_for(std::vector<size_t> wanted) {
        std::vector<size_t> order;
        bool is_sorted = true;
        while (!wanted.empty()) {
            const size_t index = wanted.back();
            Pending &pending = steps_[index];
            if (pending.stage != Pending::Stage::unseen) {
                if (std::exchange(pending.stage, Pending::Stage::placed) == Pending::Stage::open)
                    order.push_back(index);
                wanted.pop_back();
                continue;
            }
            open(index);
            for (const size_t needed : pending.needs) {
                if (steps_[needed].stage == Pending::Stage::open)
                    reject("the ", network_.nodes[needed].mention(), " depends on its own output");
                is_sorted = is_sorted && needed < index;
                wanted.push_back(needed);
            }
        }
        if (is_sorted) heap_sort(order);
        for (const size_t index : order) graph_.steps.push_back(std::move(steps_[index].step));
    }

    const Network &network_;
    std::vector<ResolvedModel::Readers> &readers_;
    Resolver *outer_;
    ResolvedGraph graph_;
    std::vector<Pending> steps_;
    std::unordered_map<std::string_view, Definition> names_;
    Pending *reading_ = nullptr;
};

} // namespace

const Operator &operator_of(const Node &node) {
    static const auto by_name = [] {
        std::unordered_map<std::string_view, const Operator *> all;
        for (const Operators family :
             {elementwise_operators(), layout_operators(), indexing_operators(),
              reducing_operators(), product_operators(), window_operators(), quantizing_operators(),
              recurrent_operators(), control_operators(), spectral_operators(),
              overlapping_operators()})
            for (const Operator &each : family) all[each.name] = &each;
        return all;
    }();
    const auto found = by_name.find(
        node.domain.empty() ? node.operator_name : concat(node.domain, ".", node.operator_name));
    if (found == by_name.end()) refuse("the operator of the ", node.mention(), " is not supported");
    const Operator &op = *found->second;
    if (node.inputs.size() > op.most_inputs)
        reject("the ", node.mention(), " has ", node.inputs.size(), " inputs; expected at most ",
               op.most_inputs);
    for (const Attribute &attribute : node.attributes)
        if (attribute.name.empty() ||
            std::ranges::count(split(op.attributes, ' '), attribute.name) == 0 ||
            node.attribute(attribute.name) != &attribute)
            refuse("the attribute ", in_quotes(attribute.name), " of the ", node.mention(),
                   " is repeated, or not known to this version");
    // So that a file is refused when it is loaded, and not when it first runs.
    try {
        if (node.is_recurrent()) RecurrentSettings(Attributes(node), 1);
    } catch (const Error &error) {
        fail(error.status(), "the ", node.mention(), ": ", error.what());
    }
    return op;
}

ResolvedModel::ResolvedModel(const Network &network)
    : graph(Resolver(network, readers, nullptr).run()) {}

} // namespace rnnc::graph
