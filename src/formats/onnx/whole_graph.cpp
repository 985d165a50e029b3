#include "formats/onnx/whole_graph.hpp"

#include "formats/onnx/recurrent_layer.hpp"
#include "formats/onnx/scope.hpp"

#include <algorithm>
#include <utility>

namespace rnnc::onnx {
namespace {

const Integers &declared_shape(const Port &port) {
    if (!port.shape) refuse("it does not declare its shape");
    return *port.shape;
}

class WholeGraph {
public:
    WholeGraph(Context &context, const Graph &graph, graph::ChainLinks &links)
        : links_(links), context_(context), chain_(context.chain), graph_(graph),
          scope_(context, graph) {}

    // Drafts the layers, and returns the flags for their calls.
    int32_t follow() && {
        for (const Node &node : graph_.nodes) checked_operator(node);
        const auto first = std::ranges::find_if(graph_.nodes, &Node::is_recurrent);
        if (first == graph_.nodes.end()) refuse("the graph has no RNN, GRU or LSTM node");
        takes_states_ = takes_states(*first);
        trace_sequence(first->input(sequence_input));
        find_layout(*first);
        scope_.trace_input = [&](const Port &port) { return trace_other_input(port); };

        const Moment moment = follow_outputs();
        check_steps_are_free();
        return (batch_first_ ? RNN_BATCH_FIRST : 0) |
               (moment == Moment::last_step ? RNN_LAST_STEP : 0) |
               (moment == Moment::final_state ? RNN_FINAL_STATE : 0);
    }

private:
    bool takes_states(const Node &node) {
        const std::string_view state = node.input(initial_hidden_input);
        return !state.empty() &&
               std::ranges::any_of(scope_.roots_of(state), &Scope::Definition::port);
    }

    // The input from which the first recurrent node's sequence is computed.
    void trace_sequence(std::string_view sequence) {
        std::vector<Scope::Definition *> inputs = scope_.roots_of(sequence);
        std::erase_if(inputs, [](const Scope::Definition *root) { return root->port == nullptr; });
        if (inputs.size() != 1)
            refuse("the first recurrent node reads ", inputs.size(),
                   " of the graph's inputs; expected one");
        const Port &port = *inputs.front()->port;
        links_.sequence = port.name;
        // Keras declares token ids as floats, and casts them.
        chain_.tip_is_tokens = !is_floating(port.type) || is_cast_to_integers(port.name);
        inputs.front()->tensor = blame_file(concat("input ", in_quotes(port.name)),
                                            [&] { return trace_sequence(declared_shape(port)); });
    }

    bool is_cast_to_integers(std::string_view name) const {
        return std::ranges::any_of(graph_.nodes, [&](const Node &node) {
            const Attribute *to =
                node.is("Cast") && node.input(0) == name ? node.attribute("to") : nullptr;
            return to != nullptr && !to->integers.empty() &&
                   !is_floating(static_cast<DataType>(to->integers.back()));
        });
    }

    Symbolic trace_sequence(const Integers &shape) {
        leading_axes_ = std::ssize(shape) - (chain_.tip_is_tokens ? 0 : 1);
        if (leading_axes_ < 1 || leading_axes_ > symbol_count)
            refuse("it has rank ", shape.size(),
                   "; expected the steps and the rows, in either order",
                   chain_.tip_is_tokens ? "" : ", and then the features");
        Axes axes(leading_axes_);
        for (int symbol = 0; symbol < leading_axes_; ++symbol) {
            check_size("the size of an axis", shape[symbol], 0, max_steps_or_rows);
            context_.symbol_sizes.at(symbol) = shape[symbol];
            if (shape[symbol] != 1) axes[symbol].symbols = {symbol};
            // A file that takes its states may be meant for one step, which it can pick as it
            // likes.
            if (shape[symbol] != 1 || !takes_states_) axes[symbol].lineage = {symbol};
        }
        if (!chain_.tip_is_tokens) {
            if (shape.back() == 0)
                refuse("its last axis has no fixed size, but a model takes that one for the "
                       "features; export it with the features last, and their number fixed");
            check_size("its width", shape.back(), 1, max_width);
            axes.push_back({shape.back()});
        }
        return chain_.advance(std::move(axes), Moment::every_step);
    }

    void find_layout(const Node &first) {
        const Axes &axes = scope_.evaluate(first.input(sequence_input)).axes();
        const auto is_simple = [](const Axis &axis) {
            return axis.size == 1 && axis.symbols.size() <= 1;
        };
        if (axes.size() != 3 || !is_simple(axes[0]) || !is_simple(axes[1]) || axes[2].is_free())
            refuse("the ", first.mention(),
                   " does not take the input's first axes for its steps and its rows, and the last "
                   "for its features");
        const Axis &steps = axes[is_batch_first(first) ? 1 : 0];
        const Axis &batch = axes[is_batch_first(first) ? 0 : 1];
        if (leading_axes_ == 1 && !takes_states_ && steps.lineage.empty() && !batch.lineage.empty())
            refuse("the input has no axis of steps: the ", first.mention(),
                   " takes each of its rows for a sequence of one step, where a model would take "
                   "the rows for steps; export it with an input that has both axes");
        chain_.layout = {steps, batch, takes_states_ && !steps.is_free()};
        batch_ = batch;
        batch_first_ = leading_axes_ == 2 &&
                       (steps.sized_by() == std::vector{1} || batch.sized_by() == std::vector{0});
    }

    void check_steps_are_free() const {
        const Node *node = context_.relies_on_size.at(batch_first_ ? 1 : 0);
        if (node != nullptr)
            refuse("the ", node->mention(),
                   " picks, pools or regroups steps, which has no effect "
                   "at the size that the file was exported with, but a model takes any number of "
                   "steps; leave it out of the export");
    }

    // Only a state or the lengths can be taken, and the recurrent nodes see to that.
    Symbolic trace_other_input(const Port &port) {
        const Integers &shape = declared_shape(port);
        if (std::ranges::count(shape, 0) > 1)
            refuse("it has more than one axis without a fixed size");
        Axes axes;
        for (const int64_t size : shape) axes.push_back(size == 0 ? batch_ : Axis{size});
        if (!is_floating(port.type) && std::exchange(has_lengths_, true))
            refuse("it is a second input of integers, but a call has one set of lengths");
        const int64_t count = count_of(axes);
        return chain_.trace(
            {is_floating(port.type) ? Origin::Kind::given_state : Origin::Kind::lengths, count},
            std::move(axes));
    }

    bool is_state(const Symbolic &tensor) const {
        return tensor.is_traced() &&
               std::ranges::all_of(tensor.elements(), [&](const Element &each) {
                   const Origin &origin = chain_.origin_of(each);
                   return origin.kind == Origin::Kind::final_cell ||
                          (origin.direction && each.moment == Moment::final_state);
               });
    }

    Moment follow_outputs() {
        for (const Port &port : graph_.outputs) scope_.evaluate(port.name);
        if (!chain_.drafts.has_recurrent_layer()) refuse("no output depends on a recurrent node");
        const Port *result = nullptr;
        for (const Port &port : graph_.outputs) {
            context_.budget.spend(scope_.evaluate(port.name).count(), sizeof(Element));
            if (is_state(scope_.evaluate(port.name))) continue;
            if (result != nullptr)
                refuse("the outputs ", in_quotes(result->name), " and ", in_quotes(port.name),
                       " are both results, but a model has one, and its final states");
            result = &port;
        }
        if (result == nullptr) return follow_states();
        links_.result = result->name;
        return blame_file(concat("output ", in_quotes(result->name)), [&] {
            const Symbolic &tensor = scope_.evaluate(result->name);
            const Moment moment = chain_.moment_of_tip(tensor);
            const Node *node = scope_.find(result->name).node;
            check_axes(tensor.axes(), node != nullptr && node->is_recurrent());
            return moment;
        });
    }

    // A bare node's directions lie before its rows, and come out beside its units.
    void check_axes(const Axes &axes, bool is_bare) const {
        std::vector<int> symbols;
        bool has_features = false;
        for (const Axis &axis : axes) {
            const bool has_any_size = axis.is_free() || chain_.holds_steps(axis);
            if (has_any_size && has_features && !is_bare)
                refuse("its features do not come after the steps and the rows");
            has_features |= axis.size != 1;
            if (has_any_size)
                symbols.insert(symbols.end(), axis.sized_by().begin(), axis.sized_by().end());
        }
        if (!std::ranges::is_sorted(symbols))
            refuse("it has the steps and the rows in another order than the input");
    }

    // With only states for outputs, the result is the last layer's hidden one.
    Moment follow_states() {
        for (const Port &port : graph_.outputs) {
            std::vector<Element> own;
            std::ranges::copy_if(scope_.evaluate(port.name).elements(), std::back_inserter(own),
                                 [&](const Element &each) { return chain_.is_tip(each); });
            if (std::ssize(own) != chain_.width()) continue;
            if (const Axes &axes = scope_.evaluate(port.name).axes();
                !takes_states_ && !axes.empty() && axes.back().size > chain_.width())
                refuse("the output ", in_quotes(port.name),
                       " joins several final states, but a model's result is its last layer's");
            return chain_.moment_of_tip({Symbolic::Kind::traced, {{chain_.width()}}, own});
        }
        refuse("no output holds all of the last layer's output, or of its final hidden state");
    }

    graph::ChainLinks &links_;
    Context &context_;
    Chain &chain_;
    const Graph &graph_;
    Scope scope_;
    int64_t leading_axes_ = 0;
    Axis batch_;
    bool batch_first_ = false;
    bool takes_states_ = false;
    bool has_lengths_ = false;
};

} // namespace

Model read_whole_graph(Context &context, const Graph &graph, graph::ChainLinks &links) {
    // The graph's tensors are gone before the model copies its weights.
    links.call_flags = WholeGraph(context, graph, links).follow();
    links.recurrent = std::move(context.chain.recurrent_outputs);
    Model model = std::move(context.chain.drafts).finish();
    model.set_call_flags(links.call_flags);
    return model;
}

} // namespace rnnc::onnx
