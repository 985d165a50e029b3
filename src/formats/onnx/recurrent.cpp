// A recurrent node's place in a whole graph: what it reads, and what its outputs stand for.
#include "formats/onnx/operators.hpp"
#include "formats/onnx/recurrent_layer.hpp"

#include <algorithm>

namespace rnnc::onnx {
namespace {

// Returns whether they come with each call.
bool take_lengths(const Operation &operation, const Axis &steps) {
    if (!operation.has_input(lengths_input)) return false;
    const Symbolic &lengths = operation.input(lengths_input);
    if (lengths.is_traced()) {
        const auto is_in_place = [row = int64_t{0}](const Element &each) mutable {
            return each.value == row++;
        };
        if (operation.chain.is_all(lengths, Origin::Kind::lengths) &&
            std::ranges::all_of(lengths.elements(), is_in_place))
            return true;
    } else if (std::ranges::count(lengths.elements(), size_of(steps)) == lengths.count()) {
        return false;
    }
    refuse("its sequence_lens are neither an input of the graph nor taken from the input's shape, "
           "but a model takes any number of steps; leave them out, or make them an input");
}

Outputs recurrent(Operation &operation) {
    Chain &chain = operation.chain;
    const Symbolic &input = operation.input(sequence_input);
    const bool batch_first = is_batch_first(operation.node);
    if (chain.moment_of_tip(input) != Moment::every_step) refuse("it reads a step that was picked");
    if (chain.tip_is_tokens || !chain.layout) refuse("it reads token ids");
    const Axis &steps = chain.layout->steps;
    const Axis &batch = chain.layout->batch;
    const Axis features{input.count()};
    if (input.axes() !=
            (batch_first ? Axes{batch, steps, features} : Axes{steps, batch, features}) ||
        chain.holds_steps(input.axes()[batch_first ? 0 : 1]))
        refuse("it does not take the same axes for the steps and the rows as the first recurrent "
               "node");

    const bool uses_lengths = take_lengths(operation, steps);
    if (chain.uses_lengths.value_or(uses_lengths) != uses_lengths)
        refuse("only some of the recurrent nodes have sequence_lens");
    chain.uses_lengths = uses_lengths;

    LayerDraft layer = read_recurrent_layer(operation);
    if (layer.input_size != input.count())
        fail(RNN_BAD_FILE, "its weights read ", layer.input_size, " numbers, but its input has ",
             input.count());
    const Axis directions{layer.output_size() / layer.unit_count};
    const Axis units{layer.unit_count};
    const Direction direction = layer.direction;
    chain.drafts.add(std::move(layer));
    chain.recurrent_outputs.push_back(std::ranges::max(operation.node.outputs));

    const Axes state =
        batch_first ? Axes{batch, directions, units} : Axes{directions, batch, units};
    Outputs outputs{chain.advance(batch_first ? Axes{batch, steps, directions, units}
                                              : Axes{steps, directions, batch, units},
                                  Moment::every_step, direction)};
    outputs.push_back(chain.tip_at(state, Moment::final_state));
    if (operation.node.is("LSTM"))
        outputs.push_back(
            chain.trace({Origin::Kind::final_cell, chain.width()}, state, Moment::final_state));
    return outputs;
}

} // namespace

Operators recurrent_operators() {
    static constexpr auto list = std::to_array<Operator>({
        {"RNN", initial_hidden_input + 1, recurrent},
        {"GRU", initial_hidden_input + 1, recurrent},
        {"LSTM", peephole_input + 1, recurrent},
    });
    return list;
}

} // namespace rnnc::onnx
