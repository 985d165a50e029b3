// Recurrent layers around their cells: directions, masks, states and stacks.
#include "importer/keras/cells.hpp"

namespace rnnc::importer::keras {
namespace {

// One direction of a layer.
struct Pass {
    Pass(const Layer &layer, const Version &version)
        : config(layer.config), goes_backwards(config["go_backwards"].flag()),
          zeroes_masked_steps(config["zero_output_for_mask"].flag()) {
        if (layer.class_name != "RNN") {
            cells.emplace_back(layer, version);
        } else if (const Layer &cell = layer.parts.front(); cell.class_name != "StackedRNNCells") {
            cells.emplace_back(cell, version);
        } else {
            for (const Layer &each : cell.parts) cells.emplace_back(each, version);
        }
        if (cells.empty()) reject("it has no cells");
    }

    Shape state_widths() const {
        Shape widths;
        for (const Cell &cell : cells) widths.insert(widths.end(), cell.state_count(), cell.units);
        return widths;
    }

    Json config;
    bool goes_backwards;
    bool zeroes_masked_steps;
    std::vector<Cell> cells;
};

struct PassResults {
    Tensor sequence; // in the order of the input's steps
    Tensor last;     // what the step that it took last gave
    Tensors states;
};

// Runs the cells in turn over whole sequences, which is what a stack does step by step.
PassResults run_cells(Writer &writer, const Pass &pass, bool is_reverse, Tensor x,
                      const Tensors &initial, const Name &lengths = "") {
    PassResults results;
    for (const Cell &cell : pass.cells) {
        const auto first = initial.begin() + std::ssize(initial.empty() ? initial : results.states);
        const Tensors own(first,
                          first + static_cast<int64_t>(initial.empty() ? 0 : cell.state_count()));
        const NodeResults node =
            write_node(writer, std::span(&cell, 1), is_reverse, x, own, lengths);
        x = results.sequence = node.sequence;
        results.last = node.states.front();
        results.states.insert(results.states.end(), node.states.begin(), node.states.end());
    }
    return results;
}

// A mask may have gaps anywhere, and a node takes only lengths. So each row's valid steps are moved
// to its front, and each step then takes the result of the last valid one so far.
PassResults run_masked(Writer &writer, const Pass &pass, Tensor x, const Tensors &initial) {
    Tensor mask = *x.mask;
    if (mask.rank() == 3) mask = writer.reshaped(mask, 2, {});
    check_shape("mask", mask.shape, {x.shape[0], x.shape[1]});
    if (pass.goes_backwards) {
        x = writer.reversed(x, 1);
        mask = writer.reversed(mask, 1);
    }
    const auto so_far = [&](const Tensor &bools) {
        return Tensor{writer.add("CumSum", {writer.floats(bools).name, writer.integers({1})}),
                      mask.shape};
    };
    const auto as_indices = [&](const Tensor &places, const Tensor &like) {
        return writer.spread_like(writer.with_new_axis(writer.as(DataType::s64, places), -1), like)
            .name;
    };
    const Tensor valid_so_far = so_far(mask);
    const Tensor lengths = writer.reduce("ReduceSum", writer.floats(mask), {1}, false);
    const Tensor behind =
        writer.map("Add", {so_far(writer.map("Not", {mask})), writer.with_new_axis(lengths, 1)});
    const Tensor places =
        writer.map("Sub", {writer.map("Where", {mask, valid_so_far, behind}), writer.scalar(1)});
    x.name = writer.add("ScatterElements", {x.name, as_indices(places, x), x.name}, "axis=1");
    PassResults results =
        run_cells(writer, pass, false, x, initial, writer.as(DataType::s32, lengths).name);

    // Before its first valid step a row gives zeros, or in old versions its initial state.
    Tensor &y = results.sequence;
    const bool starts_with_state =
        !initial.empty() && !writer.version.is_tensorflows && !writer.version.is_from({2, 2, 5});
    const Name table =
        starts_with_state
            ? writer.side_by_side({writer.with_new_axis(initial.front(), 1).name, y.name}, 1)
            : writer.add("Pad", {y.name, writer.integers({0, 1, 0, 0, 0, 0})});
    const Tensor taken = pass.zeroes_masked_steps
                             ? writer.map("Mul", {valid_so_far, writer.floats(mask)})
                             : valid_so_far;
    y.name = writer.add("GatherElements", {table, as_indices(taken, y)}, "axis=1");
    // Otherwise the final state is that output already, and the sequence need not be gathered.
    if (pass.zeroes_masked_steps || !initial.empty())
        results.last = writer.reshaped(writer.sliced(y, 1, -1, 1), 1, {open_size});
    if (pass.goes_backwards) y = writer.reversed(y, 1);
    return results;
}

PassResults run_pass(Writer &writer, const Pass &pass, const Tensor &x, const Tensors &initial) {
    return x.mask ? run_masked(writer, pass, x, initial)
                  : run_cells(writer, pass, pass.goes_backwards, x, initial);
}

// The parts of a call that are the same for one direction and for two.
class Recurrence {
public:
    Recurrence(const Call &call, const Pass &pass, const Shape &state_widths)
        : returns_sequences(pass.config["return_sequences"].flag()),
          x(call.writer.floats(call.argument(0, "sequences"))), call_(call), writer_(call.writer),
          config_(pass.config), mask_(x.mask) {
        if (x.rank() != 3) reject("its input has ", counted(x.rank(), "dimension"), "; expected 3");
        x = in_own_order(x);
        if (x.mask) x.mask = std::make_shared<Tensor>(in_own_order(*x.mask));

        if (call.inputs.size() > 1) initial.assign(call.inputs.begin() + 1, call.inputs.end());
        if (const auto named = call.by_name.find("initial_state"); named != call.by_name.end())
            initial = named->second;
        if (!initial.empty() && initial.size() != state_widths.size())
            reject("it gets ", counted(std::ssize(initial), "initial state"), "; expected ",
                   state_widths.size());
        // Keras 3 hands a mask on by itself only to a call of one tensor.
        if (!initial.empty() && writer_.version.is_keras_3() && !call.was_given_mask)
            x.mask = nullptr;
        const bool shows_states = !initial.empty() || config_["return_state"].flag();
        if (pass.cells.size() > 1 && shows_states && !writer_.version.is_from({2, 2, 3}))
            refuse("it shows the states of a stack, which old versions order differently");
        if (config_["stateful"].flag()) add_state_ports(state_widths);
    }

    Tensors finish(Tensors outputs, const Tensors &states) const {
        for (Tensor &y : outputs) {
            if (returns_sequences) y = in_own_order(y);
            y.mask =
                returns_sequences && passes_masks_through_time(writer_.version) ? mask_ : nullptr;
        }
        if (config_["stateful"].flag())
            for (size_t at = 0; at < states.size(); ++at)
                writer_.states.emplace_back(initial[at], states[at]);
        if (config_["return_state"].flag())
            outputs.insert(outputs.end(), states.begin(), states.end());
        return outputs;
    }

    bool returns_sequences;
    Tensor x; // [batch, steps, width]
    Tensors initial;

private:
    Tensor in_own_order(const Tensor &steps) const {
        return config_["time_major"].flag() ? writer_.with_axis_moved(steps, 0, 1) : steps;
    }

    void add_state_ports(const Shape &widths) {
        if (!initial.empty()) refuse("it is stateful, and is also given initial states");
        for (const int64_t width : widths)
            initial.push_back(
                {concat(call_.layer.name, "/state_", initial.size()), {x.shape[0], width}});
    }

    const Call &call_;
    Writer &writer_;
    Json config_;
    std::shared_ptr<const Tensor> mask_;
};

// A layer that goes backwards gives its steps in the order in which it took them.
Tensors one_direction(const Call &call) {
    const Pass pass(call.layer, call.writer.version);
    const Recurrence recurrence(call, pass, pass.state_widths());
    const auto [sequence, last, states] =
        run_pass(call.writer, pass, recurrence.x, recurrence.initial);
    return recurrence.finish({!recurrence.returns_sequences ? last
                              : pass.goes_backwards         ? call.writer.reversed(sequence, 1)
                                                            : sequence},
                             states);
}

Tensors merged(const Call &call, const Tensor &forward, const Tensor &backward) {
    Writer &writer = call.writer;
    const Json given = call.config["merge_mode"];
    if (!given) return {forward, backward};
    const std::string_view mode = given.text();
    if (mode == "concat") return {writer.joined({forward, backward}, -1)};
    if (mode != "sum" && mode != "ave" && mode != "mul")
        given.refuse("concat, sum, ave, mul or None");
    const Tensor both = writer.map(mode == "mul" ? "Mul" : "Add", {forward, backward});
    return {mode == "ave" ? writer.map("Mul", {both, writer.scalar(0.5F)}) : both};
}

// As one node the layer can be part of a chain, and its directions can run side by side.
Tensors as_one_node(const Call &call, const Recurrence &recurrence,
                    const std::array<Cell, 2> &cells) {
    Writer &writer = call.writer;
    const size_t count = cells[0].state_count();
    Tensors initial;
    for (size_t at = 0; at < count && !recurrence.initial.empty(); ++at)
        initial.push_back(writer.joined(
            {writer.floats(recurrence.initial[at]), writer.floats(recurrence.initial[count + at])},
            -1));
    const NodeResults node = write_node(writer, cells, false, recurrence.x, initial);
    const auto half = [&](const Tensor &both, int64_t side) {
        return writer.sliced(both, -1, side * cells[0].units, cells[0].units);
    };
    Tensors states;
    for (const int64_t side : {0, 1})
        for (const Tensor &state : node.states) states.push_back(half(state, side));
    const Tensor &both = recurrence.returns_sequences ? node.sequence : node.states.front();
    return recurrence.finish(call.config["merge_mode"].text("") == "concat"
                                 ? Tensors{both}
                                 : merged(call, half(both, 0), half(both, 1)),
                             states);
}

Tensors bidirectional(const Call &call) {
    Writer &writer = call.writer;
    Pass forward(call.layer.parts[0], writer.version);
    Pass backward(call.layer.parts[1], writer.version);
    backward.goes_backwards = !forward.goes_backwards;
    Shape widths = forward.state_widths();
    const auto forward_count = std::ssize(widths);
    for (const int64_t width : backward.state_widths()) widths.push_back(width);
    const Recurrence recurrence(call, forward, widths);
    if (writer.version.is_tensorflows)
        forward.zeroes_masked_steps = backward.zeroes_masked_steps = recurrence.returns_sequences;
    if (!recurrence.x.mask && !forward.goes_backwards && forward.cells.size() == 1 &&
        backward.cells.size() == 1 && forward.cells[0].is_like(backward.cells[0]))
        return as_one_node(call, recurrence, {forward.cells[0], backward.cells[0]});

    const Tensors &initial = recurrence.initial;
    const auto middle = initial.begin() + (initial.empty() ? 0 : forward_count);
    PassResults first = run_pass(writer, forward, recurrence.x, {initial.begin(), middle});
    const PassResults second = run_pass(writer, backward, recurrence.x, {middle, initial.end()});
    first.states.insert(first.states.end(), second.states.begin(), second.states.end());
    const auto output = [&](const PassResults &results) {
        if (!recurrence.returns_sequences) return results.last;
        return forward.goes_backwards ? writer.reversed(results.sequence, 1) : results.sequence;
    };
    return recurrence.finish(merged(call, output(first), output(second)), first.states);
}

Tensors cell_alone(const Call & /*call*/) {
    refuse("it is called by itself, outside of an RNN layer");
}

} // namespace

LayerKinds recurrent_kinds() {
    using enum Masks;
    static constexpr auto kinds = std::to_array<LayerKind>({
        {"LSTM", one_direction, own, cell_slots},
        {"GRU", one_direction, own, cell_slots},
        {"SimpleRNN", one_direction, own, cell_slots},
        {"CuDNNLSTM", one_direction, own, cell_slots},
        {"CuDNNGRU", one_direction, own, cell_slots},
        {"RNN", one_direction, own},
        {"Bidirectional", bidirectional, own},
        {"LSTMCell", cell_alone, own, cell_slots},
        {"GRUCell", cell_alone, own, cell_slots},
        {"SimpleRNNCell", cell_alone, own, cell_slots},
        {"StackedRNNCells", cell_alone},
    });
    return kinds;
}

} // namespace rnnc::importer::keras
